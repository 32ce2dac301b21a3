"""What each version of the configuration knows: its plugins, their points, and its defaults."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from moorage.config.points import GROUP_POINTS, POINTS, points_served
from moorage.kube.features import NEWEST, OLDEST, Features
from moorage.sdk import Plugin

GROUP = "kubescheduler.config.k8s.io"
KIND = "KubeSchedulerConfiguration"
CLOUD_LIMITS = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")

Catalogue: TypeAlias = Mapping[str, type[Plugin]]

_BOTH = "preFilter filter preScore score"

# As 1.34 has them, in the default order of multiPoint.
V1_POINTS = {
    "SchedulingGates": "preEnqueue",
    "PrioritySort": "queueSort",
    "NodeUnschedulable": "filter",
    "NodeName": "filter",
    "TaintToleration": "filter preScore score",
    "NodeAffinity": _BOTH,
    "NodePorts": "preFilter filter",
    "NodeResourcesFit": _BOTH,
    "VolumeRestrictions": "preFilter filter",
    "NodeVolumeLimits": "preFilter filter",
    "VolumeBinding": f"{_BOTH} reserve preBind",
    "VolumeZone": "preFilter filter",
    "PodTopologySpread": _BOTH,
    "InterPodAffinity": _BOTH,
    "DynamicResources": "preEnqueue preFilter filter postFilter reserve preBind",
    "DefaultPreemption": "preEnqueue postFilter",
    "NodeResourcesBalancedAllocation": "preScore score",
    "ImageLocality": "score",
    "DefaultBinder": "bind",
}
_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "DynamicResources": 2,
}
NEWER_PLUGINS = frozenset(NEWEST.added_points.keys() - V1_POINTS.keys())
"""The in-tree plugins that 1.34 lacks."""


@dataclass(frozen=True)
class Version:
    """A format of the configuration: its in-tree plugins with their points, and its defaults."""

    name: str
    in_tree: Mapping[str, str]
    defaults: Mapping[str, Mapping[str, int]]
    """By section of `plugins`, each default plugin with its weight."""
    features: Features = OLDEST
    is_kube_scheduler: bool = False
    """Whether the file is read as kube-scheduler would read it, and not as Moorage does."""

    def under(self, features: Features) -> "Version":
        """Return this format as a version of Kubernetes has it. Only v1 has changed."""
        if self.name != "v1":
            return replace(self, features=features)
        in_tree, names = dict(self.in_tree), [*V1_POINTS, *features.added_defaults]
        for name, points in features.added_points.items():
            in_tree[name] = f"{in_tree.get(name, '')} {points}"
        if features.node_name_filters_first:
            names.remove("NodeName")
            names.insert(names.index("NodeUnschedulable"), "NodeName")
        defaults = {"multiPoint": _weighted(names)}
        return replace(self, in_tree=in_tree, defaults=defaults, features=features)

    @property
    def points(self) -> tuple[str, ...]:
        """The extension points that a file of this version may configure."""
        served = " ".join(self.in_tree.values()).split()
        return (*POINTS, *(point for point in GROUP_POINTS if point in served))

    @property
    def api_version(self) -> str:
        """The `apiVersion` that a file of this version has."""
        return f"{GROUP}/{self.name}"

    def known_plugins(self, catalogue: Catalogue) -> dict[str, frozenset[str]]:
        """Return each plugin that a file of this version may enable, with its points."""
        own = {name: points_served(cls) for name, cls in catalogue.items() if not is_in_tree(cls)}
        return {name: frozenset(points.split()) for name, points in self.in_tree.items()} | own


def is_in_tree(plugin: type[Plugin]) -> bool:
    """Return whether a plugin is one of kube-scheduler's.

    A name that Kubernetes took after 1.34 may already be that of somebody's own plugin.
    """
    if plugin.__name__ in NEWER_PLUGINS:
        return plugin.__module__.startswith("moorage_plugins.")
    return plugin.__name__ in IN_TREE


def _weighted(names: Iterable[str], weights: Mapping[str, int] = _WEIGHTS) -> dict[str, int]:
    return {name: weights.get(name, 0) for name in names}


def _by_point(defaults: Mapping[str, str]) -> dict[str, dict[str, int]]:
    weights = {"PodTopologySpread": 2, "NodePreferAvoidPods": 10000}
    return {point: _weighted(names.split(), weights) for point, names in defaults.items()}


_SELECTOR_SPREAD = {"SelectorSpread": "preScore score"}
_BETA_POINTS = {
    **{n: p for n, p in V1_POINTS.items() if n not in ("SchedulingGates", "DynamicResources")},
    "NodeResourcesFit": "preFilter filter score",
    "NodeVolumeLimits": "filter",
    "VolumeBinding": "preFilter filter score reserve preBind",
    "VolumeZone": "filter",
    "DefaultPreemption": "postFilter",
    "NodeResourcesBalancedAllocation": "score",
    **dict.fromkeys(CLOUD_LIMITS, "filter"),
    **_SELECTOR_SPREAD,
}
_BETA_FILTERS = (
    "NodeUnschedulable NodeName TaintToleration NodeAffinity NodePorts NodeResourcesFit "
    "VolumeRestrictions EBSLimits GCEPDLimits NodeVolumeLimits AzureDiskLimits VolumeBinding "
    "VolumeZone PodTopologySpread InterPodAffinity"
)
_V1BETA3_DEFAULTS = (
    f"PrioritySort {_BETA_FILTERS} DefaultPreemption NodeResourcesBalancedAllocation "
    "ImageLocality DefaultBinder"
)
_V1BETA2_DEFAULTS = {
    "queueSort": "PrioritySort",
    "preFilter": "NodeResourcesFit NodePorts VolumeRestrictions PodTopologySpread "
    "InterPodAffinity VolumeBinding NodeAffinity",
    "filter": _BETA_FILTERS,
    "postFilter": "DefaultPreemption",
    "preScore": "InterPodAffinity PodTopologySpread TaintToleration NodeAffinity",
    "score": "NodeResourcesBalancedAllocation ImageLocality InterPodAffinity NodeResourcesFit "
    "NodeAffinity PodTopologySpread TaintToleration",
    "reserve": "VolumeBinding",
    "preBind": "VolumeBinding",
    "bind": "DefaultBinder",
}
_V1BETA1_DEFAULTS = _V1BETA2_DEFAULTS | {
    "score": "NodeResourcesBalancedAllocation ImageLocality InterPodAffinity "
    "NodeResourcesLeastAllocated NodeAffinity NodePreferAvoidPods PodTopologySpread TaintToleration"
}

# A current kube-scheduler has none of these. Moorage's v1 keeps them, so old files can move up.
LEGACY_POINTS = {
    "NodeLabel": "filter score",
    "ServiceAffinity": "preFilter filter score",
    "NodePreferAvoidPods": "score",
    "NodeResourcesLeastAllocated": "score",
    "NodeResourcesMostAllocated": "score",
    "RequestedToCapacityRatio": "score",
    **_SELECTOR_SPREAD,
}

V1 = Version("v1", V1_POINTS | LEGACY_POINTS, {"multiPoint": _weighted(V1_POINTS)})
V1BETA3 = Version("v1beta3", _BETA_POINTS, {"multiPoint": _weighted(_V1BETA3_DEFAULTS.split())})
V1BETA2 = Version("v1beta2", _BETA_POINTS, _by_point(_V1BETA2_DEFAULTS))
V1BETA1 = Version("v1beta1", _BETA_POINTS | LEGACY_POINTS, _by_point(_V1BETA1_DEFAULTS))
KUBE_SCHEDULER = Version("v1", V1_POINTS, V1.defaults, is_kube_scheduler=True)
"""v1 as a current kube-scheduler reads it, without the legacy plugins."""
POLICY = Version("Policy", _BETA_POINTS | LEGACY_POINTS, {})
"""What a Policy is translated to: no defaults, and every plugin that one can ask for."""

VERSIONS = {version.api_version: version for version in (V1, V1BETA3, V1BETA2, V1BETA1)}
IN_TREE = NEWER_PLUGINS.union(*(version.in_tree for version in VERSIONS.values()))
