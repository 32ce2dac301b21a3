"""The extension points, and the plugin methods that serve each."""

from typing import NamedTuple

from moorage.sdk import GroupPlugin, Plugin


class Method(NamedTuple):
    """A plugin method: its extension point, its parameters, and whether it may be async."""

    point: str
    parameters: str
    may_wait: bool = False


METHODS = {
    "pre_enqueue": Method("preEnqueue", "pod"),
    "queue_sort": Method("queueSort", "pod"),
    "pre_filter": Method("preFilter", "state, pod, nodes"),
    "filter": Method("filter", "state, pod, nodes"),
    "filter_node": Method("filter", "state, pod, node"),
    "post_filter": Method("postFilter", "state, pod, trial", may_wait=True),
    "pre_score": Method("preScore", "state, pod, nodes"),
    "score": Method("score", "state, pod, nodes"),
    "score_node": Method("score", "state, pod, node"),
    "normalize_score": Method("score", "state, pod, scores"),
    "annotate": Method("reserve", "state, pod, node"),
    "assumed_objects": Method("reserve", "state, pod, node"),
    "reserve": Method("reserve", "state, pod, node", may_wait=True),
    "unreserve": Method("reserve", "state, pod, node", may_wait=True),
    "permit": Method("permit", "state, pod, node", may_wait=True),
    "pre_bind": Method("preBind", "state, pod, node", may_wait=True),
    "bind": Method("bind", "state, pod, binding", may_wait=True),
    "post_bind": Method("postBind", "state, pod, node", may_wait=True),
}
POINTS = tuple(dict.fromkeys(method.point for method in METHODS.values()))
GROUP_POINTS = ("placementGenerate", "placementScore", "podGroupPostFilter")
"""Newer versions have these for groups of pods. A file may name them, and nothing runs there."""


def points_served(plugin: type[Plugin]) -> frozenset[str]:
    """Return the extension points for which a plugin class has a method."""
    points = frozenset(method.point for name, method in METHODS.items() if hasattr(plugin, name))
    return points | {"permit"} if issubclass(plugin, GroupPlugin) else points
