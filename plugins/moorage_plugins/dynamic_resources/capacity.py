"""Consumable capacity: how much of a device one request takes."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.sdk import Json
from moorage.sdk.kube import milli


class Capacity(NamedTuple):
    """One capacity of a device, what is left of it, and its request policy. All in thousandths."""

    name: str
    left: int
    default: int
    valid_values: tuple[int, ...] = ()
    least: int = 0
    step: int = 0
    most: int | None = None

    @classmethod
    def parse(cls, name: str, capacity: Json, used: int) -> "Capacity":
        """Read an entry of a device's `capacity`."""
        total, policy = milli(capacity["value"]), capacity.get("requestPolicy") or {}
        span = {key: milli(each) for key, each in (policy.get("validRange") or {}).items() if each}
        default = total if policy.get("default") is None else milli(policy["default"])
        values = tuple(sorted(map(milli, policy.get("validValues") or ())))
        least, step = span.get("min", 0), span.get("step", 0)
        return cls(name, total - used, default, values, least, step, span.get("max"))

    def share(self, asked: int | None) -> int | None:
        """Return what a request takes, or None if the policy has no share so large."""
        if asked is None:
            return self.default
        if self.valid_values:
            return next((value for value in self.valid_values if value >= asked), None)
        share = max(asked, self.least)
        if self.step:
            share += (self.least - share) % self.step
        return share if self.most is None or share <= self.most else None


def shares_of(
    room: tuple[Capacity, ...], asked: Iterable[tuple[str, int]]
) -> tuple[int, ...] | None:
    """Return what a request takes of each capacity, or None if the device has too little."""
    amounts, shares = dict(asked), []
    for each in room:
        share = each.share(amounts.pop(each.name, None))
        if share is None or share > each.left:
            return None
        shares.append(share)
    return None if amounts else tuple(shares)
