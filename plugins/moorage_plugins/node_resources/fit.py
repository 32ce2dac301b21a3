"""The NodeResourcesFit plugin, and its `pluginConfig`."""

from collections.abc import Callable
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from moorage.sdk import (
    CycleState,
    Detail,
    Ints,
    Mask,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    ReplicaScope,
)
from moorage.sdk.kube import is_extended_resource, kinds, qualified_name
from moorage_plugins.details import cpus, size
from moorage_plugins.dynamic_resources.extended import backed_requests, left_to_devices
from moorage_plugins.node_resources.room import Room
from moorage_plugins.node_resources.strategies import STRATEGIES, Shape
from moorage_plugins.node_resources.usage import CPU_AND_MEMORY, Resources, Scoring

USUAL = ("cpu", "memory")


def _strategy(name: str) -> str:
    if name not in STRATEGIES:
        given = f'"{name}" is not a strategy' if name else "is required"
        raise ValueError(f"{given}; choose from {', '.join(STRATEGIES)}")
    return name


def _group(name: str) -> str:
    if "/" in name:
        raise ValueError(f'"{name}" is not a group; write the part before the "/"')
    return qualified_name(name)


class Ratio(PluginArgs):
    """The curve of the RequestedToCapacityRatio strategy."""

    shape: Shape


class ScoringStrategy(PluginArgs):
    """How nodes are scored by their fullness, and which resources count."""

    type: Annotated[str, AfterValidator(_strategy)] = Field(
        "", validate_default=True, json_schema_extra={"enum": [*STRATEGIES]}
    )
    resources: Resources = CPU_AND_MEMORY
    requested_to_capacity_ratio: Ratio | None = None

    @model_validator(mode="after")
    def _ratio_has_shape(self) -> Self:
        if self.type == "RequestedToCapacityRatio" and not self.requested_to_capacity_ratio:
            raise ValueError("this type needs requestedToCapacityRatio.shape")
        return self


class NodeResourcesFit(Plugin):
    """Refuses nodes that lack room for the pod's requests, and scores by how full they would be."""

    class Args(PluginArgs):
        ignored_resources: list[Annotated[str, AfterValidator(qualified_name)]] | None = None
        ignored_resource_groups: list[Annotated[str, AfterValidator(_group)]] | None = None
        scoring_strategy: ScoringStrategy = ScoringStrategy(type="LeastAllocated")

    args: Args
    watches = (kinds.DEVICE_CLASS,)

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        strategy, ratio = args.scoring_strategy, args.scoring_strategy.requested_to_capacity_ratio
        scorer = STRATEGIES[strategy.type](ratio.shape if ratio else [])
        self.scoring = Scoring(scorer, strategy.resources, self.features, assuming=True)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        may_be_backed = any("/" in name for name in pod.requests)
        return ReplicaScope.CLUSTER if may_be_backed else ReplicaScope.REQUESTS

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> list[Refusal]:
        requests, refusals = pod.requests, []
        room = nodes.remembered(Room, USUAL)
        left = room.places_and_free(nodes.everywhere)
        if nodes.rows is not None:
            left = left.take(nodes.rows, 1, mode="clip")
        needed = [[1], [requests.get("cpu", 0)], [requests.get("memory", 0)]]
        short = left < np.array(needed, room.dtype)
        if np.count_nonzero(short):
            refusals.append(Refusal("Too many pods", short[0]))
            for name, lacking in zip(USUAL, short[1:], strict=True):
                refusals += _insufficient(name, requests.get(name, 0), lacking, nodes)
        for name in sorted(requests.keys() - USUAL, key=_storage_first):
            if requests[name] and not self._ignores(name):
                lacking = nodes.free(name) < requests[name]
                if "/" in name and name in backed_requests(pod, state.cluster, self.features):
                    lacking &= ~left_to_devices(nodes, name, self.features)
                refusals += _insufficient(name, requests[name], lacking, nodes)
        return refusals

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        return self.scoring.scores(pod, nodes)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Give the amount that the pod wants, and the amount that is free."""
        if reason == "Too many pods":
            return Detail(nodes.allocatable("pods"), _slots_taken)
        name = reason.removeprefix("Insufficient ")
        return _shortfall(name, pod.requests[name], nodes) if name in pod.requests else None

    def _ignores(self, resource: str) -> bool:
        return is_extended_resource(resource) and (
            resource in (self.args.ignored_resources or ())
            or resource.partition("/")[0] in (self.args.ignored_resource_groups or ())
        )


def _insufficient(name: str, request: int, lacking: Mask, nodes: Nodes) -> list[Refusal]:
    if not np.count_nonzero(lacking):
        return []
    reason, too_small = f"Insufficient {name}", lacking & (nodes.allocatable(name) < request)
    return [Refusal(reason, too_small, resolvable=False), Refusal(reason, lacking)]


def _storage_first(name: str) -> tuple[bool, str]:
    return name != "ephemeral-storage", name


def _slots_taken(slots: int) -> str:
    return f"all pod slots are taken ({slots})" if slots else "the node has no allocatable pods"


def _shortfall(name: str, request: int, nodes: Nodes) -> Detail:
    amount: Callable[[int], str]
    if name == "cpu":
        amount, wanted = cpus, f"{cpus(request)} CPU{'' if request == 1000 else 's'}"
    elif name in ("memory", "ephemeral-storage") or name.startswith("hugepages-"):
        amount, wanted = size, f"{size(request, round_up=True)} of {name}"
    else:
        amount, wanted = str, f"{request} {name}"

    def text(free: int) -> str:
        promised = " but promised to a nominated pod" if free >= request else ""
        return f"wants {wanted}, {amount(free)} free{promised}"

    return Detail(nodes.free(name), text, ranked=True)
