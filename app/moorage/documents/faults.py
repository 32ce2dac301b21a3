"""What is wrong with an input, and where."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeAlias

from moorage.documents.lookalikes import lookalike_in

Json: TypeAlias = dict[str, Any]
FieldPath: TypeAlias = tuple[str | int, ...]

_LONGEST_STEP = 320  # A label key has 317 characters at most.
_CONTINUED = "\n  "


def printable(text: str) -> str:
    """Return text with its control and invisible characters escaped, for a terminal or a log."""
    if text.isprintable():
        return text
    return "".join([each if each.isprintable() else ascii(each)[1:-1] for each in text])


@dataclass(frozen=True, slots=True)
class Fault:
    """One thing wrong with an input, and its place. Its text is safe to print."""

    path: FieldPath
    message: str
    file: str | None = None
    line: int | None = None

    def __post_init__(self) -> None:
        # Only indented lines may follow the first, so that none can pass for another fault.
        safe = _CONTINUED.join(map(printable, self.message.split(_CONTINUED)))
        object.__setattr__(self, "message", safe)

    @property
    def field(self) -> str:
        """The path as people write it, such as `spec.containers[0].name`."""
        steps = (
            f"[{step}]" if isinstance(step, int) else f".{str(step)[:_LONGEST_STEP]}"
            for step in self.path
        )
        return printable("".join(steps).removeprefix("."))

    def under(self, *path: str | int) -> "Fault":
        """Return this fault as seen from a document that holds its own at `path`."""
        return replace(self, path=(*path, *self.path))

    def __str__(self) -> str:
        place = printable(self.file or "")
        if self.line:
            place = f"{place}:{self.line}" if place else f"line {self.line}"
        return ": ".join(part for part in (place, self.field, self.message) if part)


class InvalidInput(Exception):
    """Every fault found in one input."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = list(faults)

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))

    def under(self, *path: str | int) -> "InvalidInput":
        """Return these faults as seen from a document that holds their own at `path`."""
        return InvalidInput(fault.under(*path) for fault in self.faults)


def invalid(message: str, *path: str | int) -> InvalidInput:
    """Return the error for a single fault in the field at `path`."""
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
            is_short = len(value) <= 80
            text = f'"{printable(value)}"' if is_short else f"a string of {len(value)} characters"
            return f"{text} with {odd}" if (odd := lookalike_in(value)) else text
        case list() | tuple():
            return "a list"
    return "an object"
