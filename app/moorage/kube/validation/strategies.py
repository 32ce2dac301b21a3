"""The rules for how Deployments, DaemonSets and StatefulSets replace their pods."""

import re

from moorage.documents.faults import FieldPath, Json
from moorage.kube.validation.field_errors import (
    Faults,
    forbidden,
    integer,
    invalid_value,
    not_negative,
    one_of,
    part,
    required,
)

_PERCENTAGE = re.compile(r"[0-9]{1,18}%")
_DEFAULT_DEADLINE = 600


def deployment_strategy_faults(spec: Json) -> Faults:
    """Check a Deployment's `strategy` and its deadline."""
    strategy, path = part(spec, "strategy"), ("spec", "strategy")
    rolling, at = part(strategy, "rollingUpdate"), (*path, "rollingUpdate")
    yield from one_of(strategy, "type", path, "Recreate", "RollingUpdate")
    if strategy.get("type") != "Recreate":
        yield from _bound(rolling, "maxUnavailable", at, is_share=True)
        yield from _bound(rolling, "maxSurge", at, is_share=False)
        if _is_zero(rolling.get("maxSurge")) and _is_zero(rolling.get("maxUnavailable")):
            why = "may not be 0 when `maxSurge` is 0"
            yield invalid_value((*at, "maxUnavailable"), rolling["maxUnavailable"], why)
    elif strategy.get("rollingUpdate") is not None:
        yield forbidden(at, "may not be specified when strategy `type` is 'Recreate'")
    deadline = integer(spec, "progressDeadlineSeconds")
    deadline = _DEFAULT_DEADLINE if deadline is None else deadline
    if deadline <= (integer(spec, "minReadySeconds") or 0):
        why = "must be greater than minReadySeconds"
        yield invalid_value(("spec", "progressDeadlineSeconds"), deadline, why)


def daemon_set_strategy_faults(spec: Json) -> Faults:
    """Check a DaemonSet's `updateStrategy`, which may surge or go short, but not both."""
    strategy, path = part(spec, "updateStrategy"), ("spec", "updateStrategy")
    yield from one_of(strategy, "type", path, "RollingUpdate", "OnDelete")
    if strategy.get("type") == "OnDelete":
        return
    rolling, at = part(strategy, "rollingUpdate"), (*path, "rollingUpdate")
    faults = [
        *_bound(rolling, "maxUnavailable", at, is_share=True),
        *_bound(rolling, "maxSurge", at, is_share=True),
    ]
    yield from faults
    surge = rolling.get("maxSurge") or 0
    if faults or _is_zero(surge) != _is_zero(rolling.get("maxUnavailable")):
        return
    if _is_zero(surge):
        yield required((*at, "maxUnavailable"), "cannot be 0 when maxSurge is 0")
    else:
        why = "may not be set when maxUnavailable is non-zero"
        yield invalid_value((*at, "maxSurge"), surge, why)


def stateful_set_strategy_faults(spec: Json) -> Faults:
    """Check a StatefulSet's `updateStrategy` and `podManagementPolicy`."""
    if (policy := spec.get("podManagementPolicy")) and policy not in ("OrderedReady", "Parallel"):
        why = "must be 'OrderedReady' or 'Parallel'"
        yield invalid_value(("spec", "podManagementPolicy"), policy, why)
    strategy, path = part(spec, "updateStrategy"), ("spec", "updateStrategy")
    chosen, at = strategy.get("type") or "RollingUpdate", (*path, "rollingUpdate")
    if chosen == "RollingUpdate":
        yield from not_negative(part(strategy, "rollingUpdate"), at, "partition")
    elif chosen != "OnDelete":
        yield invalid_value((*path, "type"), chosen, "must be 'RollingUpdate' or 'OnDelete'")
    elif strategy.get("rollingUpdate") is not None:
        yield invalid_value(at, None, "only allowed for updateStrategy 'RollingUpdate'")


def _bound(rolling: Json, field: str, path: FieldPath, *, is_share: bool) -> Faults:
    """Check a count or a percentage. A share cannot be more than the whole."""
    value, at = rolling.get(field), (*path, field)
    if value is None or integer(rolling, field) is not None:
        yield from not_negative(rolling, path, field)
    elif not (isinstance(value, str) and _PERCENTAGE.fullmatch(value)):
        why = "a valid percent string must be a numeric string followed by an ending '%'"
        yield invalid_value(at, value, why)
    elif is_share and int(value[:-1]) > 100:
        yield invalid_value(at, value, "must not be greater than 100%")


def _is_zero(bound: object) -> bool:
    return bound == 0 or (isinstance(bound, str) and bound.lstrip("0") == "%" and bound != "%")
