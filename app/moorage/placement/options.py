"""A plan's own fields, as flags, query parameters and node-type documents give them."""

from dataclasses import replace
from itertools import islice

from moorage.documents.faults import Fault, InvalidInput, Json, invalid, shown
from moorage.documents.source import Source
from moorage.placement.bodies import NodeTypes
from moorage.placement.requests import node_types_in, request_in, validated

_FIELD = "nodeTypes"
_SHAPE = "a list of node types, each with a node and a price"


def number_in(text: str, field: str) -> float:
    """Read a number that is given as text. Its range is checked with the rest of the request."""
    try:
        return float(text)
    except ValueError:
        raise invalid(f"must be a number such as 2 or 0.5, not {shown(text)}", field) from None


def prices_in(entries: list[str]) -> dict[str, float]:
    """Read entries of the form TYPE=PRICE."""
    prices: dict[str, float] = {}
    for entry in entries:
        name, equals, price = (part.strip() for part in entry.partition("="))
        if not (name and equals):
            raise invalid(f"must be like m5.large=0.096, not {shown(entry)}", "prices")
        if name in prices:
            raise invalid(f"{shown(name)} is given twice", "prices")
        prices[name] = number_in(price, "prices")
    return prices


def read_node_types(source: Source) -> list[Json]:
    """Return the `nodeTypes` of a file that holds nothing else."""
    if len(numbers := _document_numbers(source)) != 1:
        cause = f"has {len(numbers)} documents, but must have one: {_SHAPE}"
        raise InvalidInput([Fault((), cause, source.file)])
    return _offers_in(source, numbers[0])


def take_node_types(source: Source) -> list[Json] | None:
    """Remove the node types that follow a body's manifests, as its last document, and return them.

    A body that is one whole request, or that ends with a manifest, is left as it is.
    """
    numbers = _document_numbers(source)
    if not numbers or request_in(source):
        return None
    last = source.documents[numbers[-1]]
    if _is_manifest(last[0] if isinstance(last, list) and last else last):
        return None
    offers = _offers_in(source, numbers[-1])
    source.documents[numbers[-1]] = None
    return offers


def _document_numbers(source: Source) -> list[int]:
    return [number for number, each in enumerate(source.documents) if each is not None]


def _is_manifest(value: object) -> bool:
    return isinstance(value, dict) and bool(value.keys() & {"kind", "items", "spec"})


def _offers_in(source: Source, number: int) -> list[Json]:
    """Check one document: a list of types, or an object that has them in `nodeTypes`."""
    # A forgotten dash repeats `node` and `price`, and would drop a type unseen.
    if repeat := next((each for each in source.repeats if each.path[0] == number), None):
        cause = "appears twice, so one would be lost; is a dash missing above?"
        raise InvalidInput([Fault(repeat.path[1:], cause, source.file, repeat.line)])
    document = source.documents[number]
    is_bare = isinstance(document, list)
    try:
        if not isinstance(document, list | dict) or _is_manifest(document):
            raise invalid(f"must be {_SHAPE}")
        body = (
            dict(islice(document.items(), 20)) if isinstance(document, dict) else {_FIELD: document}
        )
        node_types_in(validated(NodeTypes, body))
    except InvalidInput as error:
        faults = (replace(f, path=f.path[1:]) if is_bare else f for f in error.faults)
        raise InvalidInput(source.locate(fault, number) for fault in faults) from None
    return list(body[_FIELD])
