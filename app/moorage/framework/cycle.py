"""The scheduling cycle: which nodes can take a pod, and which of them is best.

Nothing here waits, so each decision sees one state.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moorage.cluster.columns import Rows, every
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.adapters import Rejection
from moorage.framework.profile import Profile
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.volumes import held_volumes
from moorage.sdk import SKIP, CycleState, Ints, Mask, Node, Nodes, Only, Pod, Refusal

_LOWEST = np.iinfo(np.int64).min


@dataclass(slots=True)
class Filtered:
    """The result of filtering: which of the offered nodes pass, and why the others do not."""

    state: CycleState
    nodes: Nodes
    """The nodes that were offered."""
    passing: Mask
    rejections: list[Rejection]
    refused_outright: str | None = None
    """The reason, if the pod was refused before any node was looked at."""

    def count_passing(self) -> int:
        """Return how many nodes no filter refused."""
        count = len(self.passing)
        for rejection in self.rejections:
            count -= len(rejection.at)
        return count

    def refuse(self, plugin: str, reason: str, at: Rows) -> None:
        """Refuse the nodes at these positions for good. They must not be refused already."""
        if len(at):
            self.rejections.append(Rejection(plugin, (reason,), False, at))
            self.passing[at] = False

    def resolvable(self) -> Mask:
        """Return the nodes whose refusal might be mended by evicting pods."""
        hopeful = np.zeros(len(self.passing), bool)
        for rejection in self.rejections:
            hopeful[rejection.at] = rejection.resolvable
        return hopeful

    def reasons(self) -> dict[str, int]:
        """Return each reason for a refusal, with the number of nodes that gave it."""
        counted: dict[str, int] = {}
        for rejection in self.rejections:
            for reason in rejection.reasons:
                counted[reason] = counted.get(reason, 0) + len(rejection.at)
        return counted

    def message(self) -> str:
        """Return kube-scheduler's sentence for a pod that fits nowhere."""
        if not len(self.nodes):
            return "no nodes available to schedule pods"
        counted = sorted(f"{count} {reason}" for reason, count in self.reasons().items())
        why = self.refused_outright or ", ".join(counted)
        return f"0/{len(self.nodes)} nodes are available: {why}."


class Scored(NamedTuple):
    """The result of scoring: each node's total, and each plugin's part in it."""

    nodes: Nodes
    totals: Ints
    by_plugin: dict[str, Ints]
    """Weighted."""

    def top(self, count: int) -> list[int]:
        """Return the positions of the best nodes, best first; of equals, the first by name."""
        ranks = self.nodes.everywhere.name_ranks()
        merit = self.totals * len(ranks)
        merit -= self.nodes.take(ranks)
        positions = []
        for _ in range(min(count, len(merit))):
            positions.append(at := int(merit.argmax()))
            merit[at] = _LOWEST
        return positions

    def ranking(self) -> Rows:
        """Return the positions of all the nodes, in the order of `top`."""
        return np.lexsort((self.nodes.name_ranks(), -self.totals))


class Decision(NamedTuple):
    """The result of a whole scheduling cycle. It has no node if none passed."""

    filtered: Filtered
    scored: Scored | None = None
    node: Node | None = None
    score: int | None = None
    top: Sequence[int] = ()
    """The positions in `scored` of that node and the runners-up."""


def without_self(cluster: Cluster, pod: Pod) -> Cluster:
    """Return the state without a pod's own hold or binding, which must not count against it.

    Rows keep their numbers.
    """
    known = cluster.pod(pod.key)
    if known and known.node_name:
        cluster = cluster.fork()
        cluster.remove_pod(pod.key)
    return cluster


def decide(profile: Profile, cluster: Cluster, pod: Pod, ranked: int = 1) -> Decision:
    """Filter and score all nodes for a pod, and rank so many of the best."""
    return choose(profile, pod, filter_nodes(profile, cluster, pod), ranked)


def choose(profile: Profile, pod: Pod, filtered: Filtered, ranked: int) -> Decision:
    """Score the nodes that passed, and rank so many of the best."""
    feasible = filtered.nodes.where(filtered.passing)
    if not len(feasible):
        return Decision(filtered)
    scored = score_nodes(profile, filtered.state, pod, feasible)
    top = scored.top(ranked)
    return Decision(filtered, scored, feasible[top[0]], scored.totals.item(top[0]), top)


def filter_nodes(
    profile: Profile, cluster: Cluster, pod: Pod, rows: Rows | None = None
) -> Filtered:
    """Run preEnqueue, preFilter and filter on these rows, or on all nodes."""
    cluster = without_self(cluster, pod)
    filtered = _filter(profile, cluster, pod, rows)
    if cluster.nominated:
        respect_nominations(profile, cluster, pod, filtered)
    return filtered


def filter_one(profile: Profile, cluster: Cluster, pod: Pod, node_name: str) -> Filtered:
    """Filter one node, which must be in the state."""
    return filter_nodes(profile, cluster, pod, np.array([cluster.table.row_of[node_name]]))


def score_nodes(profile: Profile, state: CycleState, pod: Pod, nodes: Nodes) -> Scored:
    """Run preScore and score on one or more nodes, and add up the weighted scores."""
    totals, by_plugin = np.zeros(len(nodes), np.int64), {}
    for plugin, scores in run_scorers(profile, state, pod, nodes):
        if (weight := profile.resolved.weights[plugin]) != 1:
            scores = scores * weight
        by_plugin[plugin] = scores
        totals += scores
    return Scored(nodes, totals, by_plugin)


def run_scorers(
    profile: Profile, state: CycleState, pod: Pod, nodes: Nodes
) -> Iterator[tuple[str, Ints]]:
    """Run preScore, and yield each scorer's name with its normalized scores."""
    skipped = set()
    for pre_score in profile.pre_score:
        if pre_score.run(state, pod, nodes) is SKIP:
            skipped.add(pre_score.plugin)
    for hook in profile.score:
        if hook.plugin not in skipped and (scores := hook.run(state, pod, nodes)) is not None:
            yield hook.plugin, scores


def score_alone(profile: Profile, cluster: Cluster, pod: Pod, rows: Rows) -> Scored:
    """Score nodes that were filtered elsewhere. A scorer still finds what its preFilter saved."""
    cluster = without_self(cluster, pod)
    state, nodes = CycleState(cluster, pod), Nodes(cluster, rows)
    for hook in profile.pre_filter:
        hook.run(state, pod, nodes)
    return score_nodes(profile, state, pod, nodes)


def hold_for(profile: Profile, cluster: Cluster, state: CycleState, pod: Pod, node: Node) -> Hold:
    """Return the hold that a pod needs on a node that has passed filter. Nothing is held yet."""
    annotations: dict[str, str] = {}
    for hook in profile.annotate:
        annotations |= hook.run(state, pod, node) or {}
    objects = list(_assumed_storage(cluster, pod, annotations)) if pod.claims else []
    for assuming in profile.assumed_objects:
        objects += assuming.run(state, pod, node) or ()
    return Hold(pod.on(node.name, annotations), tuple(objects), annotations)


def warnings_for(profile: Profile, state: CycleState, pod: Pod) -> list[str]:
    """Return what the plugins want the person asking to know about this pod."""
    return [text for hook in profile.warning if (text := hook.run(state, pod))]


def _assumed_storage(cluster: Cluster, pod: Pod, annotations: dict[str, str]) -> Iterator[Resource]:
    """Yield the claims, volumes and classes that a pod uses and that are only assumed so far."""
    used = [(kinds.VOLUME, name) for name in held_volumes(annotations).values()]
    for claim in pod.claims:
        spec = (cluster.get(kinds.CLAIM, claim.key) or {}).get("spec") or {}
        used += [
            (kinds.CLAIM, claim.key),
            (kinds.VOLUME, spec.get("volumeName") or ""),
            (kinds.STORAGE_CLASS, spec.get("storageClassName") or ""),
        ]
    return filter(None, (cluster.assumed.newest(kind, key) for kind, key in used))


def _filter(profile: Profile, cluster: Cluster, pod: Pod, rows: Rows | None) -> Filtered:
    nodes = Nodes(cluster, rows)
    filtered = Filtered(CycleState(cluster, pod), nodes, every(len(nodes)), [])
    run_filters(profile, pod, filtered, run_pre_filters(profile, pod, filtered))
    return filtered


def run_filters(profile: Profile, pod: Pod, filtered: Filtered, skipped: set[str]) -> None:
    """Take out the nodes that each filter refuses, until none is left."""
    remaining = filtered.count_passing()
    for hook in profile.filter:
        if remaining and hook.plugin not in skipped:
            for rejection in hook.run(filtered.state, pod, filtered.nodes, filtered.passing):
                filtered.rejections.append(rejection)
                filtered.passing[rejection.at] = False
                remaining -= len(rejection.at)


def run_pre_filters(profile: Profile, pod: Pod, filtered: Filtered) -> set[str]:
    """Refuse the pod or narrow its nodes, and return the plugins that skip it."""
    state, nodes = filtered.state, filtered.nodes
    for gating in profile.pre_enqueue:
        if gate := gating.run(pod):
            _refuse_outright(filtered, gating.plugin, gate._replace(resolvable=False))
            return set()
    skipped, narrowed = set(), {}
    refused: tuple[str, Refusal] | None = None
    for hook in profile.pre_filter:
        result = hook.run(state, pod, nodes)
        if result is SKIP:
            skipped.add(hook.plugin)
        elif isinstance(result, Only):
            narrowed[hook.plugin] = nodes.named(*result.names)
        elif result:
            refused = hook.plugin, result
            if not result.resolvable:  # Otherwise a later plugin may yet rule out preemption.
                break
    if refused:
        _refuse_outright(filtered, *refused)
    elif narrowed:
        filtered.passing = np.logical_and.reduce(list(narrowed.values()))
        reason = f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(narrowed))}]"
        if len(others := (~filtered.passing).nonzero()[0]):
            filtered.rejections.append(Rejection(next(iter(narrowed)), (reason,), False, others))
    return skipped


def _refuse_outright(filtered: Filtered, plugin: str, refusal: Refusal) -> None:
    everyone = np.arange(len(filtered.passing))
    filtered.rejections.append(Rejection(plugin, (refusal.reason,), refusal.resolvable, everyone))
    filtered.passing[:] = False
    filtered.refused_outright = refusal.reason


def respect_nominations(profile: Profile, cluster: Cluster, pod: Pod, filtered: Filtered) -> None:
    """Refuse the nodes that fail with the pods that were promised them, unless those rank lower."""
    if filtered.refused_outright:
        return
    promised: dict[int, list[Pod]] = {}
    for other in cluster.nominated.values():
        row = cluster.table.row_of.get(other.nominated_node_name)
        if row is not None and other.priority >= pod.priority and other.key != pod.key:
            promised.setdefault(row, []).append(other)
    rows, fork = filtered.nodes.rows, None
    for row, others in promised.items():
        at = np.array([row]) if rows is None else (rows == row).nonzero()[0]
        if not len(at):
            continue
        fork = fork or cluster.fork()
        for other in others:
            fork.put_pod(other.on(other.nominated_node_name))
        crowded = _filter(profile, fork, pod, np.array([row]))
        for other in others:
            fork.remove_pod(other.key)
        if crowded.rejections:
            kept = (r._replace(at=r.at[r.at != at[0]]) for r in filtered.rejections)
            filtered.rejections = [rejection for rejection in kept if len(rejection.at)]
            filtered.rejections.append(crowded.rejections[0]._replace(at=at))
            filtered.passing[at] = False
