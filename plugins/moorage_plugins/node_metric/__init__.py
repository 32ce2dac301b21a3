"""NodeMetric: placement by a number that is measured for each node."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from moorage.sdk import MAX_SCORE, CycleState, Detail, Ints, Mask, Node, Nodes, Plugin, Pod, Refusal
from moorage.sdk.kube import seconds
from moorage_plugins.node_metric.args import NodeMetricArgs, Rule
from moorage_plugins.node_metric.samples import Sample, query, written_on


class Reading(NamedTuple):
    """One rule's value for each node, and which of those values are current."""

    values: Any
    known: Mask
    by_policy: Sequence[tuple[str, Mask]]
    """The other nodes, with what to do about them."""


class NodeMetric(Plugin):
    """Filters and scores by a number per node, from Prometheus, a label or an annotation."""

    Args = NodeMetricArgs
    when_stale = "keep"  # Each rule has a policy of its own.

    def __init__(self, args: NodeMetricArgs) -> None:
        super().__init__(args)
        self.rules, self.refresh_every = args.rules, seconds(args.interval)
        self.samples: list[dict[str, Sample]] = [{} for _ in args.rules]

    async def refresh(self) -> None:
        results = await asyncio.gather(*map(self._query, self.rules), return_exceptions=True)
        failures = []
        for index, result in enumerate(results):
            if isinstance(result, BaseException):
                failures.append(f"rule {self.rules[index].name}: {result!r}")
            else:
                self.samples[index] = result
        if failures:
            raise ValueError("; ".join(failures))

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        for index, rule in enumerate(self.rules):
            values, known, by_policy = self._read(index, nodes)
            refusals = [(f"no current {rule.name}", mask) for p, mask in by_policy if p == "refuse"]
            if rule.max is not None:
                refusals.append((f"{rule.name} above the limit", known & (values > rule.max)))
            if rule.min is not None:
                refusals.append((f"{rule.name} below the limit", known & (values < rule.min)))
            for what, mask in refusals:
                yield Refusal(f"node(s) have {what}", mask, resolvable=False)

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        total, weights = np.zeros(len(nodes)), sum(rule.weight for rule in self.rules)
        for index, rule in enumerate(self.rules):
            if rule.weight:
                total += rule.weight * _merit(rule, self._read(index, nodes))
        return (total * MAX_SCORE / max(weights, 1)).astype(np.int64)

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | None:
        """Give the value, and the limit that it is past."""
        for index, rule in enumerate(self.rules):
            for side, limit, sign in (("above", rule.max, -1), ("below", rule.min, 1)):
                if limit is not None and reason == f"node(s) have {rule.name} {side} the limit":
                    values = self._read(index, nodes).values
                    return _past_limit(f"{rule.name} may not be {side} {limit:g}", values, sign)
        return None

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        nodes = Nodes(state.cluster)
        blind = [r.name for i, r in enumerate(self.rules) if not self._read(i, nodes).known.any()]
        return f"NodeMetric has no current {' or '.join(blind)} for any node" if blind else None

    async def _query(self, rule: Rule) -> dict[str, Sample]:
        source = rule.prometheus
        return await query(source, prefer_low=rule.prefer == "low") if source else {}

    def _read(self, index: int, nodes: Nodes) -> Reading:
        rule = self.rules[index]

        def sample(node: Node) -> Sample:
            if rule.prometheus:
                value, taken = self.samples[index].get(node.name, Sample())
            else:
                value, taken = written_on(node, rule)
            return Sample(value + _allowance(rule, node, taken), taken)

        values, taken = nodes.column((self, index), sample, float, pods=True).reshape(-1, 2).T
        missing = ~np.isfinite(values)
        stale = (
            ~missing & (taken < time.time() - seconds(rule.stale_after)) & (rule.if_stale != "keep")
        )
        by_policy = [(rule.if_missing, missing), (rule.if_stale or rule.if_missing, stale)]
        return Reading(values, ~(missing | stale), by_policy)


def _allowance(rule: Rule, node: Node, taken: float) -> float:
    """Return what the pods that the sample does not show yet are expected to add."""
    if not (rule.per_pod or rule.per_cpu_share):
        return 0
    since = min(taken, time.time()) - seconds(rule.settle)
    unseen = [pod for pod in node.pods if pod.placed_at > since]
    cpu = sum(pod.scoring_requests.get("cpu", 0) for pod in unseen)
    share = cpu / max(node.allocatable.get("cpu", 0), 1)
    return len(unseen) * (rule.per_pod or 0) + share * (rule.per_cpu_share or 0)


def _past_limit(rule_text: str, values: Any, sign: int) -> Detail:
    """Return a detail of real values. `sign` is 1 if a higher one is a nearer miss, or else -1."""
    distinct, ranks = np.unique(values * sign, return_inverse=True)
    return Detail(ranks, lambda at: f"{rule_text}, and is {distinct[at] * sign:g}", ranked=True)


def _merit(rule: Rule, reading: Reading) -> Any:
    """Return 1 for the best of these nodes and 0 for the worst, in proportion between."""
    merit = np.zeros(len(reading.known))
    if len(known := reading.values[reading.known] / 2):  # Halved, their span cannot overflow.
        behind = known - known.min() if rule.prefer == "low" else known.max() - known
        merit[reading.known] = 1 - behind / (behind.max() or 1)
    for policy, mask in reading.by_policy:
        if policy == "neutral":
            merit[mask] = 0.5
    return merit
