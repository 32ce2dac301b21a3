"""How kube-scheduler's behaviour differs from one version of Kubernetes to the next."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from moorage.documents.faults import invalid, shown

log = logging.getLogger("moorage")

_VERSION = re.compile(r"v?([1-9][0-9]{0,3})\.([0-9]{1,4})(\.[0-9]+)?([-+].*)?")


@dataclass(frozen=True, kw_only=True)
class Features:
    """The behaviour of one version of Kubernetes, with its default feature gates.

    The defaults are 1.34's. Test a feature, and not `version`, which is there to be shown.
    """

    version: str = "1.34"

    added_points: Mapping[str, str] = field(default_factory=dict, compare=False)
    """By in-tree plugin, the extension points that it has gained since 1.34."""
    added_defaults: tuple[str, ...] = ()
    """The plugins that have joined the end of the default profile since 1.34."""
    node_name_filters_first: bool = False
    """NodeName comes before NodeUnschedulable in the default profile."""

    balance_scores_change: bool = False
    """NodeResourcesBalancedAllocation scores what the pod does to a node's balance."""
    image_volumes_count: bool = False
    """ImageLocality adds the images of volumes to those of containers."""
    image_volumes_raise_ceiling: bool = False
    """Each such volume also raises the size at which a node scores 100."""
    bind_mount_options: bool = False
    """A mount's `bindMountOptions` need a node that declares them."""
    storage_capacity_scoring: bool = False
    """VolumeBinding scores, and takes a `shape`."""
    volume_limit_scaling: bool = False
    """A CSIDriver can keep its pods from the nodes that lack it."""
    pod_level_resize: bool = False
    """A pod's own `status.resources` count while it is resized."""
    resize_by_totals: bool = False
    """A resizing pod takes the largest of its totals, not the sum of each container's largest."""
    reports_preemption: bool = False
    """kube-scheduler's message names the node where it preempts."""

    claim_owner_noun: str = "pod"
    """How the reason for a ResourceClaim with another owner spells the word."""
    dra_skips_unsound_pools: bool = False
    """Incomplete and invalid device pools are passed over."""
    dra_implicit_extended_resources: bool = False
    """A DeviceClass can back an extended resource."""
    dra_backs_zero_allocatable: bool = False
    """Devices also stand in for an extended resource that a node lists with the amount 0."""
    dra_reuses_init_devices: bool = False
    """An init container's extended resources take devices that later containers get again."""
    dra_claims_listed_resources: bool = True
    """A fault: a pod that needs any claim also claims the extended resources that its node has."""
    dra_timeout_is_error: bool = False
    """A search for devices that runs out of time fails the attempt, and not just the node."""
    dra_binding_conditions: bool = False
    """Binding waits for a device's conditions, so `bindingTimeout` may be set."""
    dra_repeats_shared_devices: bool = True
    """One request can get several shares of one device."""
    dra_confuses_alternatives: bool = True
    """A fault: after one device, a later `firstAvailable` entry for All goes on as the first."""
    dra_taint_rules: bool = False
    """DeviceTaintRules taint devices."""

    pod_group_api: str = "scheduling.k8s.io/v1alpha2"
    """The version under which Kubernetes' own PodGroup is served, where it is."""


# Each version's changes from the one before it. An entry of `added_points` lasts until a later
# one for the same plugin replaces it.
_CHANGES: Mapping[str, Mapping[str, Any]] = {
    "1.34": {},
    "1.35": {
        "added_points": {
            "DynamicResources": "score",
            "GangScheduling": "preEnqueue reserve permit",
            "NodeDeclaredFeatures": "preFilter filter",
        },
        "dra_skips_unsound_pools": True,
        "dra_backs_zero_allocatable": True,
        "dra_reuses_init_devices": True,
        "dra_claims_listed_resources": False,
    },
    "1.36": {
        "added_points": {
            "GangScheduling": "preEnqueue permit",
            "NodeResourcesFit": "placementScore",
            "PodGroupPodsCount": "placementScore",
            "TopologyPlacementGenerator": "placementGenerate",
        },
        "added_defaults": ("NodeDeclaredFeatures",),
        "balance_scores_change": True,
        "image_volumes_count": True,
        "pod_level_resize": True,
        "claim_owner_noun": "Pod",
        "dra_implicit_extended_resources": True,
        "dra_timeout_is_error": True,
        "dra_repeats_shared_devices": False,
        "dra_binding_conditions": True,
    },
    "1.37": {
        "added_points": {
            "DefaultPreemption": "podGroupPostFilter",
            "DeferredPodScheduling": "preFilter filter permit",
            "DynamicResources": "score podGroupPostFilter",
            "NodeName": "preFilter",
            "NodeUnschedulable": "preFilter",
            "TaintToleration": "preFilter",
        },
        "node_name_filters_first": True,
        "image_volumes_raise_ceiling": True,
        "bind_mount_options": True,
        "storage_capacity_scoring": True,
        "volume_limit_scaling": True,
        "resize_by_totals": True,
        "reports_preemption": True,
        "dra_confuses_alternatives": False,
        "dra_taint_rules": True,
        "pod_group_api": "scheduling.k8s.io/v1beta1",
    },
}


def _accumulated() -> dict[str, Features]:
    features, by_version = Features(), {}
    for version, changes in _CHANGES.items():
        points = {**features.added_points, **changes.get("added_points", {})}
        features = replace(features, version=version, **{**changes, "added_points": points})
        by_version[version] = features
    return by_version


FEATURES: Mapping[str, Features] = _accumulated()
"""By version, oldest first."""
OLDEST, *_, NEWEST = FEATURES.values()


def minor_version(text: str) -> tuple[int, int] | None:
    """Return the numbers of a version such as `1.36`, `1.36+` or `v1.36.2-eks-1`, or None."""
    found = _VERSION.fullmatch(text)
    return (int(found[1]), int(found[2])) if found else None


def features_for(version: str | None, given_as: str = "--kubernetes-version") -> Features:
    """Return the features of the nearest known version, or of the oldest if none is given.

    It logs a warning for a newer version, and raises InvalidInput for what is no version.
    """
    if version is None:
        return OLDEST
    if not (numbers := minor_version(version)):
        raise invalid(f"must be a version such as {NEWEST.version}, not {shown(version)}", given_as)
    known = {_numbers(each): each for each in FEATURES.values()}
    if numbers > max(known):
        message = "Kubernetes %d.%d is newer than Moorage knows, so it decides as %s does"
        log.warning(message, *numbers, NEWEST.version)
        return NEWEST
    return known.get(numbers, OLDEST)


def _numbers(features: Features) -> tuple[int, ...]:
    return tuple(map(int, features.version.split(".")))
