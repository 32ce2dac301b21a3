"""The commits that wait, through any replica, and the room that later ones must leave to them."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import orjson

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.framework.adapters import Rejection
from moorage.framework.cycle import filter_nodes
from moorage.framework.external_data import look_up
from moorage.framework.hook import Hook, HookStats
from moorage.framework.profile import Profile, Profiles
from moorage.sdk import CycleState, Mask, Nodes, Pod
from moorage.simulation.placement import Placement
from moorage.stores.standalone import WAITER

KEPT = "node(s) are kept for a commit that waits"
QUOTA_KEPT = "node(s) are barred while a commit waits for the namespace's quota"

_MOST_SAMPLES, _MOST_JUDGED = 8, 32
_PLUGIN = "Moorage"


class Rank(NamedTuple):
    """A place in line. The smaller is the earlier."""

    minus_priority: int
    revision: float = float("inf")
    """The store's, when it began to wait."""
    number: int = 0

    @classmethod
    def of_newcomer(cls, placements: Sequence[Placement]) -> Self:
        """Return the rank of a commit that has not waited."""
        return cls(-max((each.pod.priority for each in placements), default=0))


class Sample(NamedTuple):
    """One of a commit's pods, which stands for those like it."""

    pod: Pod
    profile: str

    @property
    def likeness(self) -> Hashable:
        """What it shares with the pods that the same nodes would take."""
        pod = self.pod
        return (
            self.profile,
            pod.namespace,
            pod.spec_hash,
            *pod.labels.items(),
            *pod.annotations.items(),
        )


def samples_of(placements: Sequence[Placement]) -> tuple[Sample, ...]:
    """Return the first few different pods of a commit."""
    distinct: dict[Hashable, Sample] = {}
    for each in placements:
        if len(distinct) < _MOST_SAMPLES:
            sample = Sample(each.pod, each.profile.name)
            distinct.setdefault(sample.likeness, sample)
    return tuple(distinct.values())


@dataclass(frozen=True)
class Waiter:
    """What one waiting commit asks of later ones. One that waiting cannot help asks nothing."""

    name: str
    rank: Rank
    samples: tuple[Sample, ...] = ()
    """Any node that one of them fits is the waiter's."""
    nodes: frozenset[str] = frozenset()
    """So are these, as they empty."""
    namespaces: frozenset[str] = frozenset()
    """Those whose quota it waits for."""

    @classmethod
    def parse(cls, manifest: Json) -> Self:
        """Read what `manifest` wrote."""
        spec, samples = manifest["spec"], []
        for each in spec["samples"]:
            samples.append(Sample(Pod(each["pod"]), each["profile"]))
            samples[-1].pod.spec_hash = each["specHash"]
        kept = frozenset(spec["nodes"]), frozenset(spec["namespaces"])
        return cls(manifest["metadata"]["name"], Rank(*spec["rank"]), tuple(samples), *kept)

    @property
    def manifest(self) -> Json:
        """It as an object of the kind WAITER."""
        samples = [
            {"pod": orjson.loads(pod.as_json()), "specHash": pod.spec_hash, "profile": profile}
            for pod, profile in self.samples
        ]
        spec = {"rank": list(self.rank), "samples": samples, "nodes": sorted(self.nodes)}
        spec["namespaces"] = sorted(self.namespaces)
        return WAITER.parse({"metadata": {"name": self.name}, "spec": spec})


class Line:
    """Reads the waiters from the state, so every replica holds commits to the same order."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._parsed: dict[str, tuple[Json, Waiter]] = {}

    def __len__(self) -> int:
        return len(self._cluster.keys(WAITER))

    async def guard(self, placements: Sequence[Placement], rank: Rank, profiles: Profiles) -> None:
        """Have each pod refused the room that belongs to the waiters before this rank."""
        if not (
            ahead := sorted((w for w in self._waiters() if w.rank < rank), key=lambda w: w.rank)
        ):
            return
        kept = {name for waiter in ahead for name in waiter.nodes}
        samples = {each.likeness: each for waiter in ahead for each in waiter.samples}
        for sample in list(samples.values())[:_MOST_JUDGED]:
            kept.update(await self.room_for(sample, profiles))
        hook = _refusing(kept, {name for waiter in ahead for name in waiter.namespaces})
        guarded: dict[Profile, Profile] = {}
        for each in placements:
            if each.profile not in guarded:
                guarded[each.profile] = each.profile.with_hooks(filter=[*each.profile.filter, hook])
            each.profile = guarded[each.profile]

    async def room_for(self, sample: Sample, profiles: Profiles) -> list[str]:
        """Return the nodes that would take a pod now."""
        if sample.profile not in profiles:
            return []
        await look_up((profile := profiles.select(sample.profile)).lookups, sample.pod)
        filtered = filter_nodes(profile, self._cluster, sample.pod)
        return filtered.nodes.names_at(filtered.passing.nonzero()[0])

    def _waiters(self) -> Iterator[Waiter]:
        earlier, self._parsed = self._parsed, {}
        for manifest in self._cluster.all(WAITER):
            known = earlier.get(name := manifest["metadata"]["name"])
            if not (known and known[0] is manifest):
                known = manifest, Waiter.parse(manifest)
            self._parsed[name] = known
            yield known[1]


def unguarded(placement: Placement, profiles: Profiles) -> Placement:
    """Return a copy of a pod that is yet to be decided, as if nobody waited."""
    profile = profiles.select(placement.profile.name)
    return replace(
        placement, profile=profile, node=None, message="", is_recorded=False, quorum=None
    )


def _refusing(names: set[str], namespaces: set[str]) -> Hook[..., list[Rejection]]:
    def refuse(state: CycleState, pod: Pod, nodes: Nodes, open_: Mask) -> list[Rejection]:
        is_barred = pod.namespace in namespaces
        at = (open_ if is_barred else open_ & nodes.named(*names)).nonzero()[0]
        return [Rejection(_PLUGIN, (QUOTA_KEPT if is_barred else KEPT,), False, at)] * bool(len(at))

    return Hook(_PLUGIN, "filter", refuse, None, HookStats())
