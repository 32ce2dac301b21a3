"""The few fields in which the beta versions differ from v1."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from moorage.config.decode import Findings
from moorage.config.versions import V1BETA2, Version
from moorage.documents.faults import FieldPath, Json

_ONLY_IN_V1 = (
    "delayCacheUntilActive",
    "profiles.*.percentageOfNodesToScore",
    "profiles.*.plugins.preEnqueue",
    "profiles.*.pluginConfig.*.args.ignorePreferredTermsOfExistingPods",
)
_SWITCHED_OFF = re.compile(r"|(.*:)?0")


def with_v1_fields(written: Json, version: Version, findings: Findings) -> Json:
    document = copy.deepcopy(written)
    for pattern in _ONLY_IN_V1:
        *around, field = pattern.split(".")
        for path, parent in _objects_at(document, around):
            if parent.pop(field, None) is not None:
                findings.fault((*path, field), f"{version.name} has no such field; use v1")
    for field in ("healthzBindAddress", "metricsBindAddress") if version is V1BETA2 else ():
        address = document.pop(field, None)
        if address is not None and not (
            isinstance(address, str) and _SWITCHED_OFF.fullmatch(address)
        ):
            findings.fault((field,), "must be empty or have port 0; remove it")
    for _, election in _objects_at(document, ["leaderElection"]):
        if election.get("resourceLock") in ("endpointsleases", "configmapsleases"):
            election["resourceLock"] = "leases"
    return document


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
