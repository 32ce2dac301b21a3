"""DynamicResources: devices by ResourceClaim."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from moorage.sdk import (
    SKIP,
    CycleState,
    Detail,
    Ints,
    Json,
    Kind,
    Mask,
    Node,
    Nodes,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
    normalize,
)
from moorage.sdk.kube import allocated_devices, allocation_of, kinds, may_use_devices, node_selector
from moorage_plugins.dynamic_resources.allocator import CLAIM, Failure, Result
from moorage_plugins.dynamic_resources.args import DynamicResourcesArgs
from moorage_plugins.dynamic_resources.attempt import Attempt
from moorage_plugins.dynamic_resources.claims import Claim, Unknown
from moorage_plugins.dynamic_resources.demand import MOST_ALTERNATIVES, Unsatisfiable

UNAVAILABLE = "resourceclaim not available on the node"
_ERROR = 'running "DynamicResources" filter plugin: '


class DynamicResources(Plugin):
    """Refuses nodes where a pod's claims cannot get devices, and prefers its first choices."""

    Args = DynamicResourcesArgs
    watches: Sequence[Kind] = kinds.DEVICES

    def __init__(self, args: DynamicResourcesArgs) -> None:
        super().__init__(args)
        if not self.features.dra_taint_rules:  # An older API server has none to list.
            self.watches = tuple(each for each in self.watches if each != kinds.DEVICE_TAINT_RULE)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if may_use_devices(pod) else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | Refusal | None:
        attempt = state.once(self._attempt, state, pod)
        return None if isinstance(attempt, Attempt) else attempt

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> list[Refusal]:
        attempt = state.once(self._attempt, state, pod)
        if not isinstance(attempt, Attempt):
            return [] if attempt is SKIP else [attempt]
        groups, results = attempt.outcomes(nodes, state.candidates)
        by_reason: dict[str, list[int]] = {}
        for group, result in enumerate(results):
            if isinstance(result, Failure):
                if result.is_error:
                    state[self] = attempt.worded(result, result.detail)
                    return [Refusal(_ERROR + attempt.worded(result, result.reason), None, False)]
                by_reason.setdefault(result.reason, []).append(group)
        refusals, is_met = [], np.ones(len(nodes), bool)
        for reason, failing in by_reason.items():
            is_failing = np.zeros(len(results), bool)
            is_failing[failing] = True
            refusals.append(Refusal(reason, where := is_failing.take(groups), resolvable=False))
            is_met &= ~where
        for claim in attempt.allocated:
            refusals.append(Refusal(UNAVAILABLE, is_met & ~_reach(claim, nodes), resolvable=False))
        return refusals

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        attempt = state.once(self._attempt, state, pod)
        if not isinstance(attempt, Attempt):
            return np.zeros(len(nodes), np.int64)
        settled = sum(_merit_of_allocated(each.manifest) for each in attempt.allocated)
        if not attempt.has_alternatives:
            return np.full(len(nodes), settled)
        groups, results = attempt.outcomes(nodes)
        return np.array([settled + _merit(each) for each in results], np.int64).take(groups)

    def normalize_score(self, state: CycleState, pod: Pod, scores: Ints) -> Ints:
        return normalize(scores)

    def assumed_objects(self, state: CycleState, pod: Pod, node: Node) -> list[tuple[Kind, Json]]:
        attempt = state.once(self._attempt, state, pod)
        claims = attempt.claims_on(node) if isinstance(attempt, Attempt) else ()
        return [(kinds.RESOURCE_CLAIM, each) for each in claims]

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | str | None:
        """Say which request fails and why, or which claim is tied to other nodes."""
        attempt = state.once(self._attempt, state, pod)
        if not isinstance(attempt, Attempt) or reason.startswith(_ERROR):
            return state.get(self)
        if reason == UNAVAILABLE:
            reached = np.array([_reach(each, nodes) for each in attempt.allocated])
            return Detail(reached.argmin(0), lambda at: _whereabouts(attempt.allocated[at]))
        groups, results = attempt.outcomes(nodes)
        texts = [
            attempt.worded(each, f"{CLAIM}: {each.detail}")
            if isinstance(each, Failure) and each.detail
            else ""
            for each in results
        ]
        first_with = {text: group for group, text in reversed(list(enumerate(texts)))}
        return Detail(
            np.array([first_with[text] for text in texts]).take(groups), texts.__getitem__
        )

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        attempt = state.get(self._attempt)
        if isinstance(attempt, Attempt) and attempt.mixes_modes:
            return (
                "kube-scheduler can confuse a firstAvailable entry that asks for All with the "
                "others, and allocate the wrong devices; give All a request of its own"
            )
        if isinstance(attempt, Refusal) and not any(state.cluster.all(kinds.DEVICE_CLASS)):
            listed = ",".join(each.plural for each in self.watches)
            return f"the state has no DeviceClass; `kubectl get {listed} -A` gives the devices"
        return None

    def _attempt(self, state: CycleState, pod: Pod) -> Attempt | Skip | Refusal:
        """kube-scheduler has chosen the devices of a pod that it sends, and the watch lags."""
        if not may_use_devices(pod) or (pod.is_from_scheduler and state.cluster.is_attached):
            return SKIP
        try:
            attempt = Attempt(pod, state.cluster, self.features)
        except Unsatisfiable as reason:
            if pod.is_from_scheduler and isinstance(reason, Unknown):
                return SKIP
            return Refusal(str(reason), resolvable=False)
        return SKIP if attempt.is_empty else attempt


def _reach(claim: Claim, nodes: Nodes) -> Mask:
    if selector := (allocation_of(claim.manifest) or {}).get("nodeSelector"):
        return nodes.matching_any(node_selector(selector))
    return np.ones(len(nodes), bool)


def _whereabouts(claim: Claim) -> str:
    pools = dict.fromkeys(each["pool"] for each in allocated_devices(claim.manifest))
    return f"{claim.title} has devices of the pool {', '.join(pools)}"


def _merit(result: Result | None) -> int:
    if not result or isinstance(result, Failure):
        return 0
    return _sum_of_ranks(
        {(each.claim, each.option.name): each.option.rank for each in result}.values()
    )


def _merit_of_allocated(claim: Json) -> int:
    return _sum_of_ranks(_ranks_chosen(claim))


def _ranks_chosen(claim: Json) -> Iterator[int]:
    chosen = {each["request"] for each in allocated_devices(claim)}
    for request in (claim["spec"].get("devices") or {}).get("requests") or ():
        for rank, each in enumerate(request.get("firstAvailable") or ()):
            if f"{request['name']}/{each['name']}" in chosen:
                yield rank


def _sum_of_ranks(ranks: Iterable[int | None]) -> int:
    return sum(MOST_ALTERNATIVES - rank for rank in ranks if rank is not None)
