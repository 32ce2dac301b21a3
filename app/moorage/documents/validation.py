"""Pydantic's findings, as faults that name the field, the cause and the remedy."""

import types
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from itertools import islice
from typing import Annotated, Any, Required, Union, get_args, get_origin, get_type_hints

import orjson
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
from moorage.documents.lookalikes import lookalike_in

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
_MOST_UNKNOWN_FIELDS, _MOST_SLIPS = 1000, 20
_FREE_TEXT = ("annotations", "conditions")


def check(schema: type, value: object, *, typed: bool = False) -> Json:
    """Validate an object against a TypedDict, and return just the fields that it names.

    An object `typed` by a person is also searched for misspelt and misplaced fields, and for
    pasted characters. Any other unknown field passes, since a newer Kubernetes may have added it.
    Null labels and quantities, and integers with a decimal point, are mended in place.
    """
    try:
        known: Json = _validator(schema).validate_python(value, strict=True)
    except ValidationError as error:
        given = [details["input"] for details in error.errors(include_url=False)]
        if any(each is None or _is_whole_float(each) for each in given) and _mend(schema, value):
            return check(schema, value, typed=typed)
        raise InvalidInput(_error_faults(schema, error)) from None
    if typed and (faults := list(islice(_slips(schema, value, known), _MOST_SLIPS))):
        raise InvalidInput(faults)
    return known


def model_faults(model: type[BaseModel], error: ValidationError) -> list[Fault]:
    """Return a fault for each thing that a model found wrong."""
    return [describe(model, details) for details in error.errors(include_url=False)]


def describe(schema: type, details: ErrorDetails) -> Fault:
    """Put one of Pydantic's findings in plain words."""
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
            yield Fault((*around, typed), _misspelt(typed, str(field)))
        else:
            yield describe(schema, details)


def _mend(schema: Any, value: object) -> bool:
    """Read nulls in lists and maps, and 3.0 for 3, as kubectl does. Return whether any changed."""
    schema, changed = _bare(schema), False
    if not isinstance(value, dict | list):
        return False
    is_collection = get_origin(schema) is type(value)
    for key, item in list(_entries(value)):
        wanted = _bare(get_args(schema)[-1] if is_collection else _fields(schema).get(key))
        if wanted is int and _is_whole_float(item):
            value[key] = int(item)
        elif item is None and is_collection and wanted is str:
            value[key] = ""
        elif item is None and is_collection and wanted is object:
            # A quantity. `create` makes it 0, but `apply` drops it, and its limit is requested.
            del value[key]
        elif not (wanted and _mend(wanted, item)):
            continue
        changed = True
    return changed


def _is_whole_float(value: object) -> bool:
    return isinstance(value, float) and value.is_integer()


def _slips(schema: type, value: object, known: Json) -> Iterator[Fault]:
    if known != value:
        for path in islice(_unknown_fields(value, known, ()), _MOST_UNKNOWN_FIELDS):
            if slip := _slip(schema, _shape(path)):
                yield Fault(path, slip)
    if not orjson.dumps(known).isascii():
        yield from _pasted(known, ())


def _pasted(value: Any, path: FieldPath) -> Iterator[Fault]:
    """Yield the names and values that look right, but would match nothing."""
    for key, item in _entries(value):
        if odd := lookalike_in(f"{key} {item}" if isinstance(item, str) else str(key)):
            yield Fault((*path, key), _retype(odd))
        elif isinstance(item, dict | list) and key not in _FREE_TEXT:
            yield from _pasted(item, (*path, key))


def _entries(value: Json | list[Any]) -> Iterable[tuple[Any, Any]]:
    return value.items() if isinstance(value, dict) else enumerate(value)


def _unknown_fields(value: Any, known: Any, path: FieldPath) -> Iterator[FieldPath]:
    """Yield where validation left something out."""
    for key, item in _entries(value):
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
        return _misspelt(name, meant)
    if odd := lookalike_in(name):
        return _retype(odd)
    return f"does nothing here; it belongs in {_HOMES[name]}" if name in _HOMES else None


def _misspelt(name: str, meant: str) -> str:
    odd = lookalike_in(name)
    return _retype(odd) if odd else f'unknown field; did you mean "{meant}"?'


def _retype(character: str) -> str:
    return f"has {character}; retype it in plain characters"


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
    while get_origin(annotation) in (Annotated, Required, Union, types.UnionType):
        annotation = get_args(annotation)[0]
    return annotation


@cache
def _fields(schema: Any) -> dict[str, Any]:
    if is_typeddict(schema):
        return get_type_hints(schema)
    fields = getattr(schema, "model_fields", {})
    return {field.alias or name: field.annotation for name, field in fields.items()}
