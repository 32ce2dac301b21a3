"""Taints and the tolerations that answer them."""

from collections.abc import Iterable
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.kube.names import label_integer


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def parse(cls, taint: Json) -> "Taint":
        return cls(taint["key"], taint.get("value") or "", taint["effect"])

    def tolerated_by(self, tolerations: Iterable["Toleration"]) -> bool:
        return any(toleration.tolerates(self) for toleration in tolerations)


class Toleration(NamedTuple):
    key: str
    operator: str
    value: str
    effect: str

    @classmethod
    def parse(cls, toleration: Json) -> "Toleration":
        get = toleration.get
        return cls(get("key") or "", get("operator") or "", get("value") or "", get("effect") or "")

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            number, bound = label_integer(taint.value), label_integer(self.value)
            if number is None or bound is None:
                return False
            return number > bound if self.operator == "Gt" else number < bound
        return self.operator == "Exists" or self.value == taint.value


def repel(taints: Iterable[Taint], tolerations: tuple[Toleration, ...]) -> bool:
    """Whether some taint forbids scheduling a pod with these tolerations."""
    return any(
        taint.effect != "PreferNoSchedule" and not taint.tolerated_by(tolerations)
        for taint in taints
    )
