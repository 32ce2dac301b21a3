"""Reading a manifest by the dotted fields that the table of operators' kinds is written in."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from moorage.documents.faults import FieldPath, InvalidInput, Json, invalid, shown
from moorage.kube.operator_schema import EACH, KEY, PLACEHOLDER, ROOT, steps_of


class Place(NamedTuple):
    """A value in a manifest, which is None if absent, with its path."""

    value: Any
    path: FieldPath
    manifest: Json

    @classmethod
    def top(cls, manifest: Json) -> "Place":
        """Return the place of a whole manifest."""
        return cls(manifest, (), manifest)

    def all(self, field: str) -> Iterator["Place"]:
        """Yield the places that a field names, starting from here."""
        steps = steps_of(field)
        if steps[0] == ROOT:
            return Place.top(self.manifest)._walk(steps[1:])
        return self._walk(steps)

    def one(self, field: str) -> "Place":
        """Return the place that a field without `[*]` names."""
        return next(self.all(field))

    def wrong(self, expected: str) -> InvalidInput:
        """Return the error for a value that is not what was expected."""
        return invalid(f"must be {expected}, not {shown(self.value)}", *self.path)

    def fields(self) -> Json:
        """Return the value, which must be an object or absent."""
        if not isinstance(self.value, dict | None):
            raise self.wrong("an object")
        return self.value or {}

    def integer(self) -> int | None:
        """Return the value, which must be a count or absent."""
        value = self.value
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 <= value < 2**31 or value % 1:
            raise self.wrong(f"an integer from 0 to {2**31 - 1}")
        return int(value)

    def holds(self, condition: str, *, flag: bool = False) -> bool:
        """Whether `field=value` holds, or `field` is set. A `flag` must be true or false."""
        field, equals, wanted = condition.partition("=")
        if field == KEY:
            return self.filled(f"{{{KEY}}}") == wanted.lower()
        found = self.one(field)
        if equals:
            return wanted == (found.value if isinstance(found.value, str) else shown(found.value))
        if flag and not isinstance(found.value, bool | None):
            raise found.wrong("true or false")
        return found.is_set

    @property
    def is_set(self) -> bool:
        """Whether there is a value, other than false or zero."""
        return self.value not in (None, False)

    def filled(self, text: str) -> str | None:
        """Return a text with its `{fields}` replaced, or None if one is absent."""
        parts = PLACEHOLDER.split(text)
        for index in range(1, len(parts), 2):
            if parts[index] == KEY:
                parts[index] = str(self.path[-1]).lower() if self.path else ""
            elif (found := self.one(parts[index])).value is None:
                return None
            elif type(found.value) in (str, int):
                parts[index] = str(found.value)
            else:
                raise found.wrong("a string")
        return "".join(parts)

    def _walk(self, steps: tuple[str, ...]) -> Iterator["Place"]:
        if not steps:
            yield self
            return
        entries: Iterable[tuple[str | int, Any]]
        if steps[0] != EACH:
            entries = [(steps[0], self.fields().get(steps[0]))]
        elif isinstance(self.value, list):
            entries = enumerate(self.value)
        elif isinstance(self.value, dict | None):
            entries = self.fields().items()
        else:
            raise self.wrong("a list or a map")
        for key, value in entries:
            yield from Place(value, (*self.path, key), self.manifest)._walk(steps[1:])
