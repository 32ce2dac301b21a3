"""Replacing the plugins that Kubernetes has removed with those that do their work today."""

import copy
from collections.abc import Iterator
from math import gcd

from moorage.config.resolve import ResolvedProfile
from moorage.config.schema import Profile
from moorage.config.versions import CLOUD_LIMITS, LEGACY_POINTS
from moorage.documents.faults import Json
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.names import is_qualified_name

_FIT = "NodeResourcesFit"
_RATIO = "RequestedToCapacityRatio"
_STRATEGIES = {
    "NodeResourcesLeastAllocated": "LeastAllocated",
    "NodeResourcesMostAllocated": "MostAllocated",
    _RATIO: _RATIO,
}
_LARGEST_WEIGHT = 100
"""Of a resource in a strategy, and of a pod's preferred term."""


class Draft:
    """A profile being rewritten: its plugins by point, their weights, and their args as written."""

    def __init__(self, written: Profile, resolved: ResolvedProfile) -> None:
        self.points = {point: list(names) for point, names in resolved.points.items()}
        self.weights = dict(resolved.weights)
        self.args = {entry.name: copy.deepcopy(entry.args or {}) for entry in written.plugin_config}
        self.defaulted = resolved.plugin_config()

    def runs(self, name: str) -> bool:
        """Return whether the plugin is at any point."""
        return any(name in names for names in self.points.values())

    def add(self, name: str, point: str, before: str | None = None) -> None:
        """Put a plugin at a point unless it is there: ahead of `before`, or else last."""
        names = self.points[point]
        if name not in names:
            names.insert(names.index(before) if before in names else len(names), name)

    def remove(self, name: str) -> None:
        """Take a plugin from every point, with its args."""
        self.points = {p: [n for n in names if n != name] for p, names in self.points.items()}
        self.args.pop(name, None)

    def score_with(self, name: str, instead_of: str) -> None:
        """Let one plugin score for another, with the greater weight if both scored."""
        weight = self.weights[instead_of]
        self.weights[name] = max(weight, self.weights.get(name, weight))
        self.add(name, "score", before=instead_of)


def replace_legacy_plugins(draft: Draft, named: frozenset[str]) -> Iterator[str]:
    """Rewrite the draft, and yield a note on each change that can alter a decision.

    A plugin with no successor stays if the file `named` it.
    """
    if dropped := [name for name in CLOUD_LIMITS if draft.runs(name)]:
        yield f"dropped {', '.join(dropped)}: v1 leaves volume limits to NodeVolumeLimits"
    for name in dropped:
        if name in named:
            draft.add("NodeVolumeLimits", "filter", before=name)
        draft.remove(name)
    if draft.runs("NodePreferAvoidPods") and "NodePreferAvoidPods" not in named:
        yield "dropped the default NodePreferAvoidPods: taints have replaced its node annotation"
        draft.remove("NodePreferAvoidPods")
    yield from _resource_scorers(draft, named)
    yield from _selector_spread(draft)
    yield from _node_label(draft)
    for name in (*CLOUD_LIMITS, *LEGACY_POINTS):
        if not draft.runs(name):
            draft.remove(name)


def _resource_scorers(draft: Draft, named: frozenset[str]) -> Iterator[str]:
    scorers = [name for name in draft.points["score"] if name in (*_STRATEGIES, _FIT)]
    if not scorers:
        return
    # A Policy's shape without `resources` gives every node 0.
    idle = [
        name for name in scorers if name == _RATIO and not draft.defaulted[name].get("resources")
    ]
    chosen = max(scorers, key=lambda name: (name not in idle, draft.weights[name], name in named))
    if others := [name for name in scorers if name != chosen]:
        yield f"dropped the scores of {', '.join(others)} for {chosen}: {_FIT} has one strategy"
    if chosen in idle:
        yield f"{_RATIO} named no resources, and so scored nothing; it now scores cpu and memory"
    if chosen != _FIT:
        args = draft.defaulted[chosen]
        strategy: Json = {"type": _STRATEGIES[chosen]}
        if resources := args.get("resources"):
            strategy["resources"] = resources
            yield from _scale_weights(resources)
        if chosen == _RATIO:
            strategy["requestedToCapacityRatio"] = {"shape": args["shape"]}
        draft.args.setdefault(_FIT, {})["scoringStrategy"] = strategy
        draft.score_with(_FIT, instead_of=chosen)
        draft.weights[_FIT] = draft.weights[chosen]
    for name in _STRATEGIES:
        draft.remove(name)


def _scale_weights(resources: list[Json]) -> Iterator[str]:
    weights = [resource["weight"] for resource in resources]
    if max(weights) <= _LARGEST_WEIGHT:
        return
    divisor: float = gcd(*weights)
    if max(weights) > divisor * _LARGEST_WEIGHT:
        divisor = max(weights) / _LARGEST_WEIGHT
        yield f"rounded the resources' weights: {_FIT} takes none above {_LARGEST_WEIGHT}"
    for resource in resources:
        resource["weight"] = max(round(resource["weight"] / divisor), 1)


def _selector_spread(draft: Draft) -> Iterator[str]:
    if "SelectorSpread" in draft.points["score"]:
        yield "replaced SelectorSpread with PodTopologySpread's defaults, whose scores differ"
        draft.score_with("PodTopologySpread", instead_of="SelectorSpread")
        args = draft.args.get("PodTopologySpread", {})
        if not args.get("defaultConstraints"):  # An empty list switches the system's off.
            args.pop("defaultingType", None)
    draft.remove("SelectorSpread")


def _node_label(draft: Draft) -> Iterator[str]:
    labels = draft.defaulted.get("NodeLabel", {})
    if not all(is_qualified_name(key) for keys in labels.values() for key in keys):
        return  # NodeAffinity would refuse the key.
    if "NodeLabel" in draft.points["filter"] and (required := _expressions(labels, "Labels")):
        yield "replaced NodeLabel's filter with NodeAffinity's addedAffinity" + (
            ""
            if "NodeAffinity" in draft.points["filter"]
            else "; pods' own selectors now count too"
        )
        draft.add("NodeAffinity", "filter", before="NodeLabel")
        selector = _added_affinity(draft).get(REQUIRED)
        if selector is None:
            _added_affinity(draft)[REQUIRED] = {
                "nodeSelectorTerms": [{"matchExpressions": required}]
            }
        # Terms are alternatives, so each must ask for the labels. An empty one matches no node.
        for term in (selector or {}).get("nodeSelectorTerms", ()):
            if any(term.values()):
                term["matchExpressions"] = [*term.get("matchExpressions", ()), *required]
    preferred = _expressions(labels, "LabelsPreference")
    if "NodeLabel" in draft.points["score"] and preferred:
        yield (
            "replaced NodeLabel's score with NodeAffinity's addedAffinity, "
            "which shares one weight with pods' own preferences"
        )
        draft.score_with("NodeAffinity", instead_of="NodeLabel")
        weight = max(_LARGEST_WEIGHT // len(preferred), 1)
        _added_affinity(draft).setdefault(PREFERRED, []).extend(
            {"weight": weight, "preference": {"matchExpressions": [each]}} for each in preferred
        )
    draft.remove("NodeLabel")


def _expressions(labels: Json, suffix: str) -> list[Json]:
    return [
        {"key": key, "operator": operator}
        for prefix, operator in (("present", "Exists"), ("absent", "DoesNotExist"))
        for key in labels.get(prefix + suffix, ())
    ]


def _added_affinity(draft: Draft) -> Json:
    added: Json = draft.args.setdefault("NodeAffinity", {}).setdefault("addedAffinity", {})
    return added
