"""Pydantic's findings, as faults that name the field, the cause and the remedy."""

import types
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails, SchemaValidator
from typing_extensions import is_typeddict

from moorage.documents.faults import (
    Fault,
    FieldPath,
    InvalidInput,
    Json,
    nearest,
    shown,
    suggestion,
)

_EXPECTED = {
    "string_type": "a string",
    "int_type": "an integer",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "an object",
    "model_type": "an object",
}
_BOUNDS = {"gt": "above {}", "ge": "at least {}", "lt": "below {}", "le": "at most {}"}
# A slip of indentation puts these where they would silently do nothing.
_HOMES = {
    **dict.fromkeys(
        ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"), "the pod's spec"
    ),
    **dict.fromkeys(("nodeAffinity", "podAffinity", "podAntiAffinity"), "affinity"),
    **dict.fromkeys(("requests", "limits"), "resources"),
    "taints": "the node's spec",
    "allocatable": "the node's status",
    "labels": "metadata",
    "matchLabels": "a label selector",
}
_ALIKE = 0.84  # Any lower, and real fields pass for misspellings of one another.
_MOST_UNKNOWN_FIELDS = 1000


def check(schema: type, value: object, *, typed: bool = False) -> Json:
    """Validate an object against a TypedDict, and return just the fields that it names.

    An object `typed` by a person is also searched for misspelt and misplaced fields. Any other
    unknown field passes, since a newer Kubernetes may have added it.
    """
    try:
        known: Json = _validator(schema).validate_python(value, strict=True)
    except ValidationError as error:
        raise InvalidInput(_error_faults(schema, error)) from None
    if typed and known != value:
        unknown = islice(_unknown_fields(value, known, ()), _MOST_UNKNOWN_FIELDS)
        if faults := [
            Fault(path, slip) for path in unknown if (slip := _slip(schema, _shape(path)))
        ]:
            raise InvalidInput(faults)
    return known


def model_faults(model: type[BaseModel], error: ValidationError) -> list[Fault]:
    return [describe(model, details) for details in error.errors(include_url=False)]


def describe(schema: type, details: ErrorDetails) -> Fault:
    path, kind, given = details["loc"], details["type"], shown(details["input"])
    context = details.get("ctx", {})
    if kind == "extra_forbidden":
        message = f"unknown field; {suggestion(str(path[-1]), _fields_at(schema, path[:-1]))}"
    elif kind == "missing":
        message = "is required"
    elif kind in _EXPECTED:
        message = f"must be {_EXPECTED[kind]}, not {given}"
        if kind == "string_type" and isinstance(details["input"], int | float):
            message += "; put it in quotes"
    elif kind in ("literal_error", "enum"):
        message = f"must be {context['expected']}, not {given}".replace("'", '"')
    elif bound := next((name for name in _BOUNDS if name in context), None):
        message = f"must be {_BOUNDS[bound].format(context[bound])}, not {given}"
    elif kind == "value_error":
        message = str(context["error"])
    elif kind == "string_pattern_mismatch":
        message = f"{given} must match {context['pattern']}"
    else:
        message = details["msg"][:1].lower() + details["msg"][1:]
    return Fault(path, message)


def _error_faults(schema: type, error: ValidationError) -> Iterator[Fault]:
    for details in error.errors(include_url=False):
        *around, field = details["loc"] or ("",)
        siblings = islice(details["input"], 100) if details["type"] == "missing" else ()
        if typed := nearest(str(field), siblings, _ALIKE):
            yield Fault((*around, typed), f'unknown field; did you mean "{field}"?')
        else:
            yield describe(schema, details)


def _unknown_fields(value: Any, known: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield where validation left something out."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(known, dict) and key not in known:
            yield (*path, key)
        elif isinstance(item, dict | list) and item != known[key]:
            yield from _unknown_fields(item, known[key], (*path, key))


def _shape(path: FieldPath) -> FieldPath:
    return tuple([0 if isinstance(step, int) else step for step in path])


@lru_cache(maxsize=4096)
def _slip(schema: type, path: FieldPath) -> str | None:
    name = str(path[-1])
    if meant := nearest(name, _fields_at(schema, path[:-1]), _ALIKE):
        return f'unknown field; did you mean "{meant}"?'
    return f"does nothing here; it belongs in {_HOMES[name]}" if name in _HOMES else None


@cache
def _validator(schema: type) -> SchemaValidator:
    return SchemaValidator(_failing_fast(TypeAdapter(schema).core_schema))


def _failing_fast(core: Any) -> Any:
    """Stop each list and map at its first bad entry: a report on millions would fill memory."""
    if isinstance(core, list):
        return list(map(_failing_fast, core))
    if not isinstance(core, dict):
        return core
    stop = {"fail_fast": True} if core.get("type") in ("list", "dict") else {}
    return {key: _failing_fast(item) for key, item in core.items()} | stop


def _fields_at(schema: Any, path: FieldPath) -> list[str]:
    schema = _bare(schema)
    for step in path:
        inner = get_args(schema)[-1] if get_args(schema) else _fields(schema).get(str(step))
        schema = _bare(inner)
    return list(_fields(schema))


def _bare(annotation: Any) -> Any:
    while get_origin(annotation) in (Annotated, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation


def _fields(schema: Any) -> dict[str, Any]:
    if is_typeddict(schema):
        return get_type_hints(schema)
    fields = getattr(schema, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}
