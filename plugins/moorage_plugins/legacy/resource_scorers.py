"""The scorers that became NodeResourcesFit's strategies."""

from pydantic import Field

from moorage.sdk import CycleState, Ints, Nodes, Plugin, PluginArgs, Pod, ReplicaScope
from moorage_plugins.node_resources.strategies import Shape, least_allocated, most_allocated, ratio
from moorage_plugins.node_resources.usage import CPU_AND_MEMORY, Resource, Resources, Scoring


class _ResourceArgs(PluginArgs):
    resources: Resources = CPU_AND_MEMORY


class _ByResources(Plugin):
    scoring: Scoring

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        return self.scoring.scores(pod, nodes)


class NodeResourcesLeastAllocated(_ByResources):
    """Prefers empty nodes."""

    Args = _ResourceArgs

    def __init__(self, args: _ResourceArgs) -> None:
        super().__init__(args)
        self.scoring = Scoring(least_allocated, args.resources, assuming=True)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.REQUESTS


class NodeResourcesMostAllocated(_ByResources):
    """Prefers full nodes."""

    Args = _ResourceArgs

    def __init__(self, args: _ResourceArgs) -> None:
        super().__init__(args)
        self.scoring = Scoring(most_allocated, args.resources, assuming=True)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.REQUESTS


class _UncappedResource(Resource):
    weight: int = Field(default=1, ge=1, lt=2**31)


class RequestedToCapacityRatio(_ByResources):
    """Scores how full nodes would be, along a curve. With no `resources`, every node gets 0."""

    class Args(PluginArgs):
        shape: Shape
        resources: list[_UncappedResource] | None = None

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self.scoring = Scoring(ratio(args.shape), args.resources or [], assuming=True)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.REQUESTS
