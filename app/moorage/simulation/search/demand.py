"""The pods that a request needs nodes for."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple, Self

from moorage.cluster.state import Cluster
from moorage.framework.profile import Profile
from moorage.kube.compact import as_json
from moorage.kube.pod import Pod
from moorage.simulation.controllers.base import Controller
from moorage.simulation.placement import Placement
from moorage.simulation.search.assignment import revision_of


class Wanted(NamedTuple):
    """One pod that needs a node."""

    pod: Pod
    """It, or one like it."""
    profile: Profile
    slot: Hashable
    """What an Assignment knows it by."""
    family: Hashable
    """Shared by pods that differ only in their names and claims."""
    node: str | None = None
    """Where ordinary scheduling has put it."""
    workload: str = ""

    @classmethod
    def of(cls, placement: Placement) -> Self:
        """Describe a pod of a simulation or a commit."""
        pod, revision = placement.pod, revision_of(placement)
        family = revision or as_json([pod.namespace, {**pod.labels}, {**pod.annotations}, pod.spec])
        slot = revision if revision and not pod.claims else pod.key
        return cls(pod, placement.profile, slot, family, placement.node, placement.workload)


def demand_of(controllers: Iterable[Controller]) -> Iterator[Wanted]:
    """Yield the new pods of some workloads, with those that they would make once others run."""
    for controller in controllers:
        if controller.follows_nodes:
            continue
        members, workload = controller.up_to_date(), str(controller.top)
        waiting = None
        for member in members:
            if not member.was_running:
                yield (wanted := Wanted.of(member)._replace(workload=workload))
                if not member.node and (revision := revision_of(member)):
                    waiting = wanted._replace(slot=revision)
        if waiting and not controller.refusal:
            yield from [waiting] * (controller.wanted - len(members))


def emptied_of(controllers: Iterable[Controller], cluster: Cluster) -> Cluster:
    """Return a fork without these workloads' new pods, or the old ones that they replace."""
    fork = cluster.fork()
    for controller in controllers:
        if not controller.follows_nodes:
            staying = {each for each in controller.up_to_date() if each.was_running}
            for member in controller.members.keys() - staying:
                fork.remove_pod(member.pod.key)
    return fork
