"""What is wrong with an input, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]
FieldPath: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True, slots=True)
class Fault:
    path: FieldPath
    message: str
    file: str | None = None
    line: int | None = None

    @property
    def field(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def under(self, *path: str | int) -> "Fault":
        return replace(self, path=(*path, *self.path))

    def __str__(self) -> str:
        place = self.file
        if self.line:
            place = f"{self.file}:{self.line}" if self.file else f"line {self.line}"
        return ": ".join(part for part in (place, self.field, self.message) if part)


class InvalidInput(Exception):
    """Every fault found in one input."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))

    def under(self, *path: str | int) -> "InvalidInput":
        return InvalidInput(fault.under(*path) for fault in self.faults)


def invalid(message: str, *path: str | int) -> InvalidInput:
    return InvalidInput([Fault(path, message)])


class within:
    """Report faults raised in the block as lying under `path`."""

    def __init__(self, *path: str | int) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, InvalidInput):
            raise error.under(*self._path) from None


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known name that `word` is most likely a misspelling of."""
    by_lowercase = {name.lower(): name for name in known}
    matches = get_close_matches(word[:100].lower(), by_lowercase, n=1, cutoff=cutoff)
    return by_lowercase[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return the remedy for an unknown name: the nearest known one, else all of them."""
    names = list(known)
    if match := nearest(word, names):
        return f'did you mean "{match}"?'
    return f"choose from {', '.join(names)}" if names else "remove it"


def shown(value: object) -> str:
    """Describe a value for a message. Objects are never quoted: they may hold secrets."""
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int() | float():
            return str(value)
        case str():
            return f'"{value}"' if len(value) <= 80 else f"a string of {len(value)} characters"
        case list() | tuple():
            return "a list"
    return "an object"
