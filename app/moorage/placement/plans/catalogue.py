"""The nodes that a scale-up plan may buy, and what comes with each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple, TypeAlias

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.names import LONGEST_LABEL
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.placement.plans.trials import Trials
from moorage.simulation.controllers.daemon_set import node_of
from moorage.simulation.nodes import new_like

Mix: TypeAlias = tuple[int, ...]
"""How many nodes of each type."""

_LONGEST_STEM = LONGEST_LABEL - len("-00000")  # A node's name goes in its hostname label.


class NewNode(NamedTuple):
    """One node to buy."""

    type: int
    node: Node
    objects: list[Resource]
    """Its ResourceSlices and its CSINode."""


class Catalogue:
    """Makes nodes of the request's types, under names that are free."""

    def __init__(self, trials: Trials) -> None:
        self._trials, spec = trials, trials.spec
        self.types = spec.node_types
        self._taken = {node.name for node in (*trials.state.table.nodes, *spec.add_nodes)}
        self._makers = [self._make(at) for at in range(len(self.types))]
        self._made: list[list[NewNode]] = [[] for _ in self.types]
        self._samples: list[tuple[Node, list[Pod], list[Resource]]] = []
        self.unusable: dict[int, str] = {}
        """By type, why a node of it cannot run its DaemonSets."""

    @property
    def samples(self) -> list[str]:
        """For each type, the name of its node in a cluster `with_samples`."""
        return [node.name for node, _, _ in self._samples]

    def price(self, mix: Sequence[int]) -> float:
        """Return what a mix costs."""
        return round(sum(n * each.price for n, each in zip(mix, self.types, strict=True)), 9)

    def nodes(self, mix: Mix) -> list[NewNode]:
        """Return the nodes of a mix. A smaller mix has the same first ones."""
        for made, maker, number in zip(self._made, self._makers, mix, strict=True):
            made += (next(maker) for _ in range(number - len(made)))
        return [each for made, n in zip(self._made, mix, strict=True) for each in made[:n]]

    async def take_samples(self) -> None:
        """Add one node of each type to the cluster, to see which DaemonSets' pods it gets."""
        new, spec = [next(self._make(at, "-0")) for at in range(len(self.types))], self._trials.spec
        spec = replace(
            spec,
            workloads=[each for each in spec.workloads if each.is_daemon_set],
            objects=[*spec.objects, *(each for sample in new for each in sample.objects)],
            add_nodes=[sample.node for sample in new],
            remove_nodes=[],
            fail_nodes=[],
        )
        simulation = self._trials.simulation()
        simulation.ignore_pending()
        await self._trials.settle(spec, simulation)
        daemons = [m for c in simulation.involved if c.follows_nodes for m in c.up_to_date()]
        for at, node, objects in new:
            own = [each for each in daemons if node_of(each) == node.name]
            if stuck := next((each for each in own if not each.node), None):
                cause = stuck.detail.partition(f" on {node.name}")[0]
                self.unusable[at] = f"the pod of {stuck.workload} would not run on it ({cause})"
            joined = simulation.cluster.node(node.name)
            assert joined
            self._samples.append((Node.parse(joined.manifest), list(joined.pods), objects))

    def with_samples(self, cluster: Cluster) -> Cluster:
        """Return a fork with a new node of each type, which runs only its DaemonSets' pods."""
        fork = cluster.fork()
        for node, pods, objects in self._samples:
            fork.put_node(node)
            for each in pods:
                fork.put_pod(each)
            for resource in objects:
                fork.put(resource)
        return fork

    def _make(self, at: int, mark: str = "") -> Iterator[NewNode]:
        model = self.types[at].node
        slices = self._sent_or_stored(kinds.RESOURCE_SLICE)
        slices = [each for each in slices if each["spec"].get("nodeName") == model.name]
        drivers = [e for e in self._sent_or_stored(kinds.CSI_NODE) if _name(e) == model.name]
        stem = model.name[:_LONGEST_STEM].rstrip(".")
        for number in count(1):
            if (name := f"{stem}{mark}-{number}") not in self._taken:
                self._taken.add(name)
                objects = [Resource(kinds.CSI_NODE, _renamed(each, name)) for each in drivers]
                objects += (_slice_for(name, *pair) for pair in enumerate(slices))
                yield NewNode(at, new_like(model, name), objects)

    def _sent_or_stored(self, kind: kinds.Kind) -> list[Json]:
        sent = (e.manifest for e in self._trials.spec.objects if e.kind.resource == kind.resource)
        by_name = {_name(each): each for each in (*self._trials.state.all(kind), *sent)}
        return [by_name[name] for name in sorted(by_name)]


def _slice_for(node: str, number: int, model: Json) -> Resource:
    spec, old = model["spec"], model["spec"]["pool"]["name"]
    pool = spec["pool"] | {"name": node if old == spec["nodeName"] else f"{node}/{old}"}
    manifest = _renamed(model, f"{node}-{number}") | {
        "spec": spec | {"nodeName": node, "pool": pool}
    }
    return Resource(kinds.RESOURCE_SLICE, manifest)


def _renamed(manifest: Json, name: str) -> Json:
    return manifest | {"metadata": {"name": name}}


def _name(manifest: Json) -> str:
    return str(manifest["metadata"]["name"])
