"""Taints and the tolerations that answer them."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from moorage.documents.faults import Json

_CANONICAL = re.compile("0|-?[1-9][0-9]{0,18}")


class Taint(NamedTuple):
    """A node's taint. A missing value is empty."""

    key: str
    value: str
    effect: str

    @classmethod
    def parse(cls, taint: Json) -> "Taint":
        """Read an entry of a valid node's `spec.taints`."""
        return cls(taint["key"], taint.get("value") or "", taint["effect"])

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        """Whether any of the tolerations matches this taint."""
        return any(toleration.tolerates(self) for toleration in tolerations)


class Toleration(NamedTuple):
    """A pod's toleration. An empty key or effect matches any."""

    key: str
    operator: str
    value: str
    effect: str

    @classmethod
    def parse(cls, toleration: Json) -> "Toleration":
        """Read an entry of a valid pod's `spec.tolerations`."""
        get = toleration.get
        return _toleration(get("key"), get("operator"), get("value"), get("effect"))

    def tolerates(self, taint: Taint) -> bool:
        """Whether this matches a taint's effect, key and value."""
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            number, bound = _integer(taint.value), _integer(self.value)
            if number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        return self.operator == "Exists" or self.value == taint.value


def _integer(value: str) -> int | None:
    """Unlike a node selector, a toleration takes no plus sign and no leading zero."""
    return int(value) if _CANONICAL.fullmatch(value) and -(2**63) <= int(value) < 2**63 else None


@lru_cache(maxsize=1024)  # Nearly every pod has the same two.
def _toleration(*fields: str | None) -> Toleration:
    return Toleration(*(field or "" for field in fields))


def repel(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> bool:
    """Whether some taint forbids scheduling a pod with these tolerations."""
    return any(
        taint.effect != "PreferNoSchedule" and not taint.tolerated_by(tolerations)
        for taint in taints
    )
