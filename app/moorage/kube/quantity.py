"""Resource quantities such as `500m`, `1.5Gi` and `1e9`."""

import re
from fractions import Fraction
from functools import lru_cache

from moorage.documents.faults import shown

MAX_AMOUNT = 2**63 - 1

_NANOS = 10**9
# In billionths, so that the usual quantities need no fractions.
_SUFFIXES = {
    **{suffix: 1000**i for i, suffix in enumerate([*"num", "", *"kMGTPE"])},
    **{f"{prefix}i": _NANOS * 1024 ** (i + 1) for i, prefix in enumerate("KMGTPE")},
}
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|\s*([A-Za-z]*))", re.ASCII)
_PERCENTAGE = re.compile(r"[0-9]{1,10}%")
_LONGEST = 64


def milli(quantity: object) -> int:
    """Return a quantity in thousandths, rounded up as the API server stores it."""
    if isinstance(quantity, bool) or not isinstance(quantity, str | int | float):
        raise ValueError(f"must be a quantity such as 500m or 2Gi, not {shown(quantity)}")
    return milli_of_scalar(quantity)


def amount(resource: str, thousandths: int) -> int:
    """Convert to the scheduler's unit: millicores for cpu, whole units for the rest."""
    return min(thousandths if resource == "cpu" else -(-thousandths // 1000), MAX_AMOUNT)


def units(quantity: object) -> int:
    """Return a quantity in whole units, rounded up: `"1Ki"` gives 1024."""
    return -(-milli(quantity) // 1000)


def written(resource: str, thousandths: int) -> str:
    """Return an amount as the API server would most likely write it, such as 1500m or 2Gi."""
    whole, rest = divmod(thousandths, 1000)
    if rest:
        return f"{thousandths}m"
    if whole and any(word in resource for word in ("memory", "storage", "hugepages")):
        for suffix in ("Ti", "Gi", "Mi", "Ki", "T", "G", "M"):
            if not whole % (size := _SUFFIXES[suffix] // _NANOS):
                return f"{whole // size}{suffix}"
    return str(whole)


def count_or_percentage(value: object) -> object:
    """Return a value such as 2 or "25%", or raise ValueError."""
    is_count = isinstance(value, int | float) and not isinstance(value, bool) and not value % 1
    if not (is_count or (isinstance(value, str) and _PERCENTAGE.fullmatch(value))):
        raise ValueError(f'must be an integer or a percentage such as "25%", not {shown(value)}')
    return value


def share_of(total: int, amount: float | str, *, round_up: bool) -> int:
    """Return how many of `total` a valid count or percentage stands for."""
    if not isinstance(amount, str):
        return int(amount)
    return (total * int(amount[:-1]) + 99 * round_up) // 100


@lru_cache(maxsize=16384, typed=True)
def milli_of_scalar(quantity: str | float) -> int:
    """Like `milli`, and quicker, for what is known to be a string or a number."""
    text = str(quantity)
    match = _QUANTITY.fullmatch(text.strip()) if len(text) <= _LONGEST else None
    if not match:
        raise ValueError(f"{shown(text)} is not a quantity; write one such as 500m, 0.5 or 2Gi")
    number, exponent, suffix = match.groups(default="")
    if suffix not in _SUFFIXES or " " in match[0]:
        raise ValueError(f'"{text}" is not a quantity; {_remedy(number, suffix)}')
    # Clamping keeps 1e999999999 cheap, and leaves it out of range all the same.
    power = max(-2 * _LONGEST, min(int(exponent or 0), 2 * _LONGEST))
    value = (int(number) if number.isdigit() else Fraction(number)) * _SUFFIXES[suffix]
    if power:
        value *= Fraction(10) ** power
    if value < 0:
        raise ValueError(f'"{text}" must not be negative')
    if value > (MAX_AMOUNT + 1) * _NANOS:
        raise ValueError(f'"{text}" is too large; the limit is 8Ei')
    return -int(-value // (_NANOS // 1000))


def _remedy(number: str, suffix: str) -> str:
    if suffix in _SUFFIXES:
        return f"write {number}{suffix}, without the space"
    if (prefix := suffix[0].upper()) in "KMGTPE":
        return f"write {number}{prefix.replace('K', 'k')} or {number}{prefix}i"
    return "the suffixes are m, k, M, G, T, P, E and Ki, Mi, Gi, Ti, Pi, Ei"
