"""Taints and the tolerations that answer them."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.kube.names import label_integer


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
            number, bound = label_integer(taint.value), label_integer(self.value)
            if number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        return self.operator == "Exists" or self.value == taint.value


@lru_cache(maxsize=1024)  # Nearly every pod has the same two.
def _toleration(*fields: str | None) -> Toleration:
    return Toleration(*(field or "" for field in fields))


def repel(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> bool:
    """Whether some taint forbids scheduling a pod with these tolerations."""
    return any(
        taint.effect != "PreferNoSchedule" and not taint.tolerated_by(tolerations)
        for taint in taints
    )
