"""The amounts, taints and labels behind a refusal, from the plugins' `refusal_detail`.

Reasons keep kube-scheduler's fixed words. Details are worked out afterwards and only on request,
so the extender verbs never pay for them. The state must not have changed since the decision.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

import numpy as np

from moorage.cluster.columns import Array, Rows
from moorage.errors import SchedulingError
from moorage.framework.cycle import Filtered
from moorage.framework.hook import BadResult
from moorage.framework.profile import Profile
from moorage.sdk import Detail, Nodes, Pod

T = TypeVar("T")

LONGEST_TEXT = 200
TEXTS_PER_REASON = 3
LONGEST_SUMMARY = 500


def detail_of(profile: Profile, pod: Pod, filtered: Filtered) -> str:
    """Return one short sentence on why a pod fits nowhere, or "" if no plugin has more to say.

    It gives each reason's nearest miss, or else its commonest causes. The nodes that passed the
    most filters come first.
    """
    by_plugin: defaultdict[str, list[str]] = defaultdict(list)
    for plugin, _, texts in _asked(profile, pod, filtered, _summary):
        by_plugin[plugin] += texts
    clauses = dict.fromkeys(text for texts in reversed(by_plugin.values()) for text in texts)
    return _cut("; ".join(filter(None, clauses)), LONGEST_SUMMARY)


def details_by_node(profile: Profile, pod: Pod, filtered: Filtered) -> Array:
    """Return the detail of each offered node, which is "" for one that has none."""
    details = np.full(len(filtered.nodes), "", object)
    for _, at, texts in _asked(profile, pod, filtered, _text_by_node):
        earlier = details[at]
        earlier[earlier.astype(bool) & texts.astype(bool)] += "; "
        details[at] = earlier + texts
    return details


def _asked(
    profile: Profile, pod: Pod, filtered: Filtered, word: Callable[[Detail, Nodes], T]
) -> Iterator[tuple[str, Rows, T]]:
    """Yield for each reason its plugin, the positions that it refused, and its worded detail."""
    refused: defaultdict[tuple[str, str], list[Rows]] = defaultdict(list)
    for plugin, reasons, _, at in filtered.rejections:
        if plugin in profile.refusal_detail and len(at):
            for reason in reasons:
                refused[plugin, reason].append(at)

    def checked(result: object, nodes: Nodes) -> T:
        return word(_detail(result, len(nodes)), nodes)

    for (plugin, reason), groups in refused.items():
        mask, worded = np.zeros(len(filtered.nodes), bool), None
        mask[np.concatenate(groups)] = True
        nodes = filtered.nodes.where(mask)
        with suppress(SchedulingError):  # The one fault that a hook passes on.
            worded = profile.refusal_detail[plugin].run(checked, filtered.state, pod, nodes, reason)
        if worded is not None:
            yield plugin, mask.nonzero()[0], worded


def _detail(result: object, size: int) -> Detail:
    if isinstance(result, str):
        return Detail(np.zeros(size, np.int64), lambda _: result)
    if isinstance(result, Detail):
        values = np.asarray(result.values)
        if values.shape == (size,) and values.dtype.kind in "iub":
            return result._replace(values=values)
    raise BadResult("gave neither text nor a Detail with one integer for each node")


def _text_by_node(detail: Detail, nodes: Nodes) -> Array:
    distinct, index = np.unique(detail.values, return_inverse=True)
    return np.array([_text(detail, value) for value in distinct.tolist()], object).take(index)


def _summary(detail: Detail, nodes: Nodes) -> list[str]:
    if not detail.ranked:
        distinct, counts = np.unique(detail.values, return_counts=True)
        commonest = distinct[np.argsort(-counts, kind="stable")[:TEXTS_PER_REASON]]
        return [_text(detail, value) for value in commonest.tolist()]
    best = detail.values.max()
    if not (text := _text(detail, int(best))):
        return []
    nearest = nodes.where(detail.values == best)
    name = nearest[int(nearest.name_ranks().argmin())].name
    return [f"{text} on {name}" + (", the nearest miss" if len(nodes) > 1 else "")]


def _text(detail: Detail, value: int) -> str:
    text: object = detail.text(value)
    if not isinstance(text, str):
        raise BadResult("gave a Detail whose text is no string")
    if not text.isascii():  # A lone surrogate would fail the whole reply.
        text = text.encode(errors="replace").decode()
    return _cut(text, LONGEST_TEXT)


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
