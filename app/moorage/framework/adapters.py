"""What each plugin method may return, and the easy forms in terms of the columnar ones."""

import operator
from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from moorage.cluster.columns import Rows
from moorage.framework.hook import BadResult
from moorage.kube.kinds import NODE, POD, kept_whole
from moorage.kube.manifests import Resource
from moorage.kube.names import is_qualified_name
from moorage.sdk import (
    MAX_SCORE,
    SKIP,
    CycleState,
    Ints,
    Mask,
    Node,
    Nodes,
    Nomination,
    Only,
    Plugin,
    Pod,
    Refusal,
    ReplicaScope,
)


class Rejection(NamedTuple):
    """Nodes that one plugin refused for the same reasons."""

    plugin: str
    reasons: tuple[str, ...]
    resolvable: bool
    at: Rows
    """Positions among the offered nodes."""


Filter: TypeAlias = Callable[[CycleState, Pod, Nodes, Mask], list[Rejection]]
Score: TypeAlias = Callable[[CycleState, Pod, Nodes], Ints]


def filter_of(plugin: Plugin) -> Filter | None:
    """Return the plugin's filter, over the nodes that a mask says are still candidates."""
    name = type(plugin).__name__
    if whole := getattr(plugin, "filter", None):

        def at_once(state: CycleState, pod: Pod, nodes: Nodes, open_: Mask) -> list[Rejection]:
            state.candidates = open_
            result = whole(state, pod, nodes)
            return [] if result is None else _grouped(name, result, open_)

        return at_once
    if not (one := getattr(plugin, "filter_node", None)):
        return None

    def node_by_node(state: CycleState, pod: Pod, nodes: Nodes, open_: Mask) -> list[Rejection]:
        verdicts = _for_each(one, state, pod, nodes.where(open_))
        if verdicts.count(None) == len(verdicts):
            return []
        refused: dict[tuple[str, bool], list[int]] = {}
        for at, verdict in zip(open_.nonzero()[0].tolist(), verdicts, strict=True):
            if verdict is not None:
                refused.setdefault(_verdict(verdict), []).append(at)
        return [
            Rejection(name, (reason,), resolvable, np.array(at, np.intp))
            for (reason, resolvable), at in refused.items()
        ]

    def remembered(state: CycleState, pod: Pod, nodes: Nodes, open_: Mask) -> list[Rejection]:
        def judged(node: Node) -> tuple[str, bool] | None:
            return None if (verdict := one(state, None, node)) is None else _verdict(verdict)

        column = nodes.codes(one, judged, pods=True)
        return [
            Rejection(name, verdict[:1], verdict[1], at)
            for code, verdict in enumerate(column.values)
            if verdict and len(at := (open_ & (column.codes == code)).nonzero()[0])
        ]

    return remembered if hasattr(one, "is_node_only") else node_by_node


def score_of(plugin: Plugin) -> Score | None:
    """Return the plugin's score, normalized and checked."""
    raw: Any = getattr(plugin, "score", None) or _score_node_of(plugin)
    normalize = getattr(plugin, "normalize_score", None)
    if not raw:
        return None

    def score(state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        scores = _integers(raw(state, pod, nodes), len(nodes))
        if normalize:
            scores = _integers(normalize(state, pod, scores), len(nodes))
        at = int(scores.view(np.uint64).argmax())  # Unsigned, a negative score looks huge.
        if not 0 <= scores[at] <= MAX_SCORE:
            detail = f"{scores[at]} for node {nodes[at].name}"
            raise BadResult(f"gave a score outside 0..{MAX_SCORE}", detail)
        return scores

    return score


def assumed_objects_of(plugin: Plugin) -> Callable[[CycleState, Pod, Node], list[Resource]] | None:
    """Return the plugin's `assumed_objects`, with each object checked as one that was sent is."""
    if not (method := getattr(plugin, "assumed_objects", None)):
        return None

    def checked(state: CycleState, pod: Pod, node: Node) -> list[Resource]:
        objects = []
        for kind, manifest in method(state, pod, node) or ():
            if kind not in plugin.watches or kind.resource in (POD.resource, NODE.resource):
                raise BadResult("assumed a pod, a node or a kind that it does not watch")
            (whole,) = kept_whole([kind])
            objects.append(Resource(whole, whole.parse(manifest)))
        return objects

    return checked


def _score_node_of(plugin: Plugin) -> Callable[[CycleState, Pod, Nodes], object] | None:
    if not (one := getattr(plugin, "score_node", None)):
        return None
    if not hasattr(one, "is_node_only"):
        return partial(_for_each, one)
    return lambda state, pod, nodes: nodes.column(
        one, lambda node: operator.index(one(state, None, node)), pods=True
    )


def _for_each(one: Callable[..., Any], state: CycleState, pod: Pod, nodes: Nodes) -> list[Any]:
    results: list[Any] = []
    try:
        results.extend(map(one, repeat(state), repeat(pod), nodes))
    except Exception as error:
        error.add_note(f"for pod {pod.key} on node {nodes[len(results)].name}")
        raise
    return results


def _refusal_or_none(result: object) -> Refusal | None:
    if result is None:
        return None
    reason, resolvable = _verdict(result)
    return Refusal(reason, None, resolvable)


def _pre_filter_result(result: object) -> object:
    return result if result is SKIP or isinstance(result, Only) else _refusal_or_none(result)


def _skip_or_none(result: object) -> object:
    if result is not None and result is not SKIP:
        raise BadResult("returned neither SKIP nor None")
    return result


def _nomination_or_none(result: object) -> object:
    if result is not None and not isinstance(result, Nomination):
        raise BadResult("returned neither a Nomination nor None")
    return result


def _scope(result: object) -> object:
    if not isinstance(result, ReplicaScope):
        raise BadResult("returned neither a ReplicaScope nor None")
    return result


def _annotations(result: object) -> object:
    # The API server would store a malformed key, and then refuse every later change to the pod.
    if result is not None and not (
        isinstance(result, Mapping)
        and all(isinstance(k, str) and is_qualified_name(k) for k in result)
        and all(isinstance(value, str) for value in result.values())
    ):
        raise BadResult("returned annotations that are not strings under qualified names")
    return result


READERS: dict[str, Callable[[Any], Any]] = {
    "pre_enqueue": _refusal_or_none,
    "pre_filter": _pre_filter_result,
    "post_filter": _nomination_or_none,
    "pre_score": _skip_or_none,
    "annotate": _annotations,
    "reserve": _refusal_or_none,
    "permit": _refusal_or_none,
    "pre_bind": _refusal_or_none,
    "bind": lambda result: result if result is SKIP else _refusal_or_none(result),
    "replica_scope": _scope,
    "warning": lambda text: text and str(text),
}
# What an optional plugin is taken to have returned when it fails. For other methods, None.
AS_IF_ABSENT: dict[str, object] = {
    "queue_sort": 0,
    "pre_filter": SKIP,
    "filter": (),
    "pre_score": SKIP,
    "bind": SKIP,
}


def _verdict(result: object) -> tuple[str, bool]:
    if isinstance(result, str) and result:
        return result, True
    if isinstance(result, Refusal) and result.where is None and isinstance(result.reason, str):
        return result.reason, bool(result.resolvable)
    raise BadResult("returned neither a reason nor None", f"a {type(result).__name__}")


def _integers(scores: object, size: int) -> Ints:
    array = np.asarray(scores)
    if array.shape != (size,) or array.dtype.kind not in "iub":
        raise BadResult(
            "did not give one integer for each node", f"{array.dtype}, shape {array.shape}"
        )
    return array.astype(np.int64, copy=False)


def _grouped(plugin: str, result: object, open_: Mask) -> list[Rejection]:
    """Split the refused candidates into groups whose members have the same reasons."""
    hits = []
    single = isinstance(result, Refusal) or not hasattr(result, "__iter__")
    for refusal in [result] if single else result:  # type: ignore[attr-defined]
        hit = open_ & _mask(refusal, open_)
        if len(at := hit.nonzero()[0]):
            hits.append((refusal, hit, at))
    if not hits:
        return []
    if len(hits) == 1:
        refusal, _, at = hits[0]
        return [Rejection(plugin, (refusal.reason,), refusal.resolvable, at)]
    refused = reduce(np.logical_or, [hit for _, hit, _ in hits])
    groups = [Rejection(plugin, (), True, refused.nonzero()[0])]
    for refusal, hit, _ in hits:
        groups = [part for group in groups for part in _split(group, refusal, hit)]
    return groups


def _split(group: Rejection, refusal: Refusal, hit: Mask) -> list[Rejection]:
    inside = hit.take(group.at)
    reasons = tuple(dict.fromkeys((*group.reasons, refusal.reason)))
    parts = (
        Rejection(group.plugin, reasons, group.resolvable and refusal.resolvable, group.at[inside]),
        group._replace(at=group.at[~inside]),
    )
    return [part for part in parts if len(part.at)]


def _mask(refusal: object, open_: Mask) -> Mask:
    if isinstance(refusal, Refusal) and isinstance(refusal.reason, str):
        where = open_ if refusal.where is None else np.asarray(refusal.where)
        if where.dtype.kind == "b" and where.shape == open_.shape:
            return where
    raise BadResult("did not give Refusals with one flag for each node")
