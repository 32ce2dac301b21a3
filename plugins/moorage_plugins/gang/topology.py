"""The node labels that a gang's members must or should have in common."""

from collections.abc import Sequence
from typing import NamedTuple

from moorage.sdk import Json, Pod, Refusal
from moorage_plugins.gang.marks import list_at, text_at, value_at

REQUIRED = "kueue.x-k8s.io/podset-required-topology"
PREFERRED = "kueue.x-k8s.io/podset-preferred-topology"
UNREAD = ("kueue.x-k8s.io/podset-slice-required-topology",)


class Topology(NamedTuple):
    """Keys of node labels, each of which is to have one value for the whole gang."""

    required: frozenset[str] = frozenset()
    preferred: frozenset[str] = frozenset()

    def plus(self, other: "Topology") -> "Topology":
        """Return the rules of both."""
        return Topology(self.required | other.required, self.preferred | other.preferred)


def of_members(pods: Sequence[Pod]) -> Topology:
    """Return what Kueue's annotations ask for. One member's rule binds the whole gang."""

    def keys(annotation: str) -> frozenset[str]:
        return frozenset(key for pod in pods if (key := pod.annotations.get(annotation)))

    return Topology(keys(REQUIRED), keys(PREFERRED))


def of_group(description: Json, tiers: Sequence[str]) -> Topology | Refusal:
    """Return what a PodGroup asks for, or why that cannot be told."""
    constraints = list_at(description, ("spec", "schedulingConstraints", "topology"))
    if keys := frozenset(filter(None, (text_at(each, ("key",)) for each in constraints))):
        return Topology(keys)
    if not (network := value_at(description, ("spec", "networkTopology"))):
        return Topology()
    if text_at(network, ("mode",)) == "soft":
        return Topology(preferred=frozenset(tiers[:1]))
    tier = value_at(network, ("highestTierAllowed",)) or 1
    if value_at(network, ("highestTierName",)):
        return Refusal("its networkTopology names a tier; give highestTierAllowed instead")
    if not (isinstance(tier, int) and 1 <= tier <= len(tiers)):
        return Refusal("its networkTopology needs a node label for that tier in Gang's tiers")
    return Topology(frozenset([tiers[tier - 1]]), frozenset(tiers[:1]))
