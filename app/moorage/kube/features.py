"""How kube-scheduler's behaviour differs from one version of Kubernetes to the next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Features:
    """The behaviour of one version of Kubernetes, with its default feature gates.

    The defaults are 1.34's. Test a feature, and not `version`, which is there to be shown.
    """

    version: str = "1.34"

    claim_owner_noun: str = "pod"
    """How the reason for a claim with another owner spells the word."""
    dra_skips_unsound_pools: bool = False
    """Incomplete and invalid device pools are passed over."""
    dra_implicit_extended_resources: bool = False
    """A DeviceClass can back an extended resource."""
    dra_timeout_is_error: bool = False
    """A search for devices that runs out of time fails the attempt, and not just the node."""
    dra_binding_conditions: bool = False
    """Binding waits for a device's conditions, so `bindingTimeout` may be set."""
    dra_taint_rules: bool = False
    """DeviceTaintRules taint devices."""


# Each version's changes from the one before it.
_CHANGES: Mapping[str, Mapping[str, Any]] = {
    "1.34": {},
    "1.35": {
        "dra_skips_unsound_pools": True,
    },
    "1.36": {
        "claim_owner_noun": "Pod",
        "dra_implicit_extended_resources": True,
        "dra_timeout_is_error": True,
        "dra_binding_conditions": True,
    },
    "1.37": {
        "dra_taint_rules": True,
    },
}


def _accumulated() -> dict[str, Features]:
    features, by_version = Features(), {}
    for version, changes in _CHANGES.items():
        features = by_version[version] = replace(features, version=version, **changes)
    return by_version


FEATURES: Mapping[str, Features] = _accumulated()
"""By version, oldest first."""
OLDEST, *_, NEWEST = FEATURES.values()
