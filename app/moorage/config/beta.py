"""The few fields in which the beta versions differ from v1."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from moorage.config.decode import Findings
from moorage.config.versions import V1BETA1, V1BETA2, Version
from moorage.documents.faults import FieldPath, Json

_ONLY_IN_V1 = (
    "delayCacheUntilActive",
    "profiles.*.percentageOfNodesToScore",
    "profiles.*.plugins.preEnqueue",
    "profiles.*.pluginConfig.*.args.ignorePreferredTermsOfExistingPods",
)
_ADDRESSES = ("healthzBindAddress", "metricsBindAddress")
_SWITCHED_OFF = re.compile(r"|(.*:)?0")


def with_v1_fields(written: Json, version: Version, findings: Findings) -> Json:
    """Return a copy of a beta document with only v1's fields, reporting those it may not have."""
    document = copy.deepcopy(written)
    for pattern in _ONLY_IN_V1:
        *around, field = pattern.split(".")
        for path, parent in _objects_at(document, around):
            if parent.pop(field, None) is not None:
                findings.fault((*path, field), f"{version.name} has no such field; use v1")
    for field in _ADDRESSES if version is V1BETA2 else ():
        address = document.pop(field, None)
        if address is not None and not (
            isinstance(address, str) and _SWITCHED_OFF.fullmatch(address)
        ):
            findings.fault((field,), "must be empty or have port 0; remove it")
    if version is V1BETA1:
        _update_v1beta1(document, findings)
    for _, election in _objects_at(document, ["leaderElection"]):
        if election.get("resourceLock") in ("endpointsleases", "configmapsleases"):
            election["resourceLock"] = "leases"
    return document


def _update_v1beta1(document: Json, findings: Findings) -> None:
    """Drop the fields that only v1beta1 has, and write out the defaults that only it has."""
    for field in _ADDRESSES:
        if document.pop(field, None):
            findings.warn((field,), "is dropped: kube-scheduler now serves on --secure-port only")
    for path, election in _objects_at(document, ["leaderElection"]):
        if election.get("resourceLock") in ("endpoints", "configmaps"):
            election["resourceLock"] = "leases"
            message = 'becomes "leases"; stop the old kube-scheduler first, or both will lead'
            findings.warn((*path, "resourceLock"), message)
    for _, entry in _objects_at(document, ["profiles", "*", "pluginConfig", "*"]):
        if not isinstance(args := entry.get("args"), dict):
            continue
        if entry.get("name") == "PodTopologySpread" and args.get("defaultConstraints"):
            args["defaultingType"] = args.get("defaultingType") or "List"
        elif entry.get("name") == "RequestedToCapacityRatio":
            args["resources"] = args.get("resources") or [{"name": "cpu"}, {"name": "memory"}]
            for _, resource in _objects_at(args, ["resources", "*"]):
                resource["weight"] = resource.get("weight") or 1


def _objects_at(
    value: Any, steps: list[str], path: FieldPath = ()
) -> Iterator[tuple[FieldPath, Json]]:
    if not steps and isinstance(value, dict):
        yield path, value
    elif steps and steps[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _objects_at(item, steps[1:], (*path, index))
    elif steps and isinstance(value, dict):
        yield from _objects_at(value.get(steps[0]), steps[1:], (*path, steps[0]))
