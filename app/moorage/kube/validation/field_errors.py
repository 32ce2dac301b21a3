"""The API server's kinds of field error, and careful reading of fields that no schema checked."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeAlias

from moorage.documents.faults import Fault, FieldPath, Json, shown

Faults: TypeAlias = Iterator[Fault]

_MOST_FAULTS = 20


def first_few(faults: Iterable[Fault]) -> list[Fault]:
    """Return as many faults as a person will read, without looking for the rest."""
    return list(islice(faults, _MOST_FAULTS))


def invalid_value(path: FieldPath, value: object, why: str) -> Fault:
    """Return the fault for a wrong value. None stands for one that is not worth quoting."""
    quoted = "" if value is None else f"{shown(value)}: "
    return Fault(path, f"Invalid value: {quoted}{why}")


def required(path: FieldPath, why: str = "") -> Fault:
    """Return the fault for a missing field."""
    return Fault(path, f"Required value: {why}" if why else "Required value")


def forbidden(path: FieldPath, why: str) -> Fault:
    """Return the fault for a field that may not be set here."""
    return Fault(path, f"Forbidden: {why}")


def duplicate(path: FieldPath, value: object) -> Fault:
    """Return the fault for a value that an earlier entry has."""
    return Fault(path, f"Duplicate value: {shown(value)}")


def not_found(path: FieldPath, value: object) -> Fault:
    """Return the fault for a name that refers to nothing."""
    return Fault(path, f"Not found: {shown(value)}")


def unsupported(path: FieldPath, value: object, *supported: str) -> Fault:
    """Return the fault for a value that is none of the choices."""
    choices = ", ".join(map(shown, supported))
    return Fault(path, f"Unsupported value: {shown(value)}: supported values: {choices}")


def one_of(holder: Json, field: str, path: FieldPath, *supported: str) -> Faults:
    """Refuse a field that is set, but to none of the choices."""
    if (value := holder.get(field)) and value not in supported:
        yield unsupported((*path, field), value, *supported)


def not_negative(holder: Json, path: FieldPath, *fields: str) -> Faults:
    """Refuse each of these fields that is below zero."""
    for field in fields:
        if (value := integer(holder, field)) is not None and value < 0:
            yield invalid_value((*path, field), value, "must be greater than or equal to 0")


def integer(holder: Json, field: str) -> int | None:
    """Return a field if it is a whole number."""
    value = holder.get(field)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if type(value) is int else None


def text(holder: Json, field: str) -> str:
    """Return a field if it is a string, and otherwise an empty one."""
    return value if isinstance(value := holder.get(field), str) else ""


def part(holder: Json, field: str) -> Json:
    """Return a field if it is an object, and otherwise an empty one."""
    return value if isinstance(value := holder.get(field), dict) else {}


def entries(holder: Json, field: str, path: FieldPath) -> list[tuple[FieldPath, Json]]:
    """Return the objects in a field that should be a list of them, each with its path."""
    if not isinstance(items := holder.get(field), list):
        return []
    return [((*path, field, n), each) for n, each in enumerate(items) if isinstance(each, dict)]
