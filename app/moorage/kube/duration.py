"""Durations as Go writes them, such as `1m30s`."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"([0-9]+\.?[0-9]*|\.[0-9]+)({'|'.join(_UNITS)})")


def seconds(duration: str) -> float:
    """Return a duration in seconds, or raise ValueError."""
    size = duration[1:] if duration[:1] in "+-" else duration
    if size != "0" and (not size or len(size) > 64 or _PART.sub("", size)):
        raise ValueError(f'"{duration}" is not a duration; write one such as 5s or 1m30s')
    total = sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(size))
    if total >= 2**63 / 1e9:
        raise ValueError(f'"{duration}" is too long; a duration is at most 292 years')
    return -total if duration.startswith("-") else total


def _checked(duration: str) -> str:
    seconds(duration)
    return duration


Duration: TypeAlias = Annotated[str, AfterValidator(_checked)]
