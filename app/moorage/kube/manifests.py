"""Kubernetes objects out of documents as people have them: lists, streams, Helm output."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, TypeVar

from moorage.documents.faults import Fault, FieldPath, InvalidInput, Json, invalid, shown
from moorage.documents.packed import Packed, unpack
from moorage.documents.source import Source
from moorage.documents.validation import check
from moorage.kube import kinds, limits, object_schema
from moorage.kube.kinds import Kind
from moorage.kube.node import Node
from moorage.kube.pod import Pod, is_finished
from moorage.kube.type_meta import Warn, identify
from moorage.kube.validation import device_refusals

T = TypeVar("T")

_MOST_FAULTS, _DEEPEST_LIST = 20, 12
_BUILT_IN = {kind.resource for kind in kinds.BUILT_IN}
_EMPTY_LIST = {"apiVersion", "kind", "metadata"}


class Resource(NamedTuple):
    """An object that is neither a pod nor a node, with its kind."""

    kind: Kind
    manifest: Json

    @property
    def key(self) -> str:
        """Its `namespace/name`, or its name alone if the kind has no namespaces."""
        return self.kind.key(self.manifest)


Parsed: TypeAlias = Node | Pod | Resource


def objects_in(
    document: object, path: FieldPath = (), default_kind: str | None = None
) -> Iterator[tuple[FieldPath, Json]]:
    """Yield each object of a document with its path, giving list items their list's kind."""
    if isinstance(document, Packed):
        document = unpack(document, path)
    if document is None:
        if path and isinstance(path[-1], int):  # Skipping it would shift the answers after it.
            raise invalid("must be a Kubernetes object, not null", *path)
        return
    if len(path) > _DEEPEST_LIST:
        raise invalid("lists are nested too deeply", *path)
    if isinstance(document, list):
        for index, item in enumerate(document):
            yield from objects_in(item, (*path, index), default_kind)
        return
    if not isinstance(document, dict):
        raise invalid(f"must be a Kubernetes object, not {shown(document)}", *path)
    kind = document.get("kind") or ("List" if "items" in document else None)
    if not kind and not (kind := _implied_kind(document, default_kind)):
        raise invalid("is required, such as Deployment, Pod or Node", *path, "kind")
    if not isinstance(kind, str):
        raise invalid(f"must be a string, not {shown(kind)}", *path, "kind")
    if kind == "List" and "items" not in document and document.keys() - _EMPTY_LIST:
        raise invalid("is required in a List", *path, "items")
    if kind == "List" or _is_list(document, kind):
        item_kind = kind.removesuffix("List") if kind.endswith("List") else None
        yield from objects_in(document.get("items"), (*path, "items"), item_kind or default_kind)
    else:
        document["kind"] = kind
        yield path, document


def _implied_kind(document: Json, default_kind: str | None) -> str | None:
    """A pod or a node may leave out its kind, but a workload that does is neither."""
    spec = document.get("spec")
    is_workload = isinstance(spec, dict) and ("template" in spec or "jobTemplate" in spec)
    return None if is_workload and default_kind in ("Pod", "Node") else default_kind


def _is_list(document: Json, kind: str) -> bool:
    """kubectl opens whatever has items, however its kind is spelt."""
    if kind.endswith("List"):
        return "items" in document
    return isinstance(document.get("items"), list) and "spec" not in document


def read_all(
    document: object,
    read: Callable[[Json], T],
    path: FieldPath = (),
    default_kind: str | None = None,
) -> list[T]:
    """Apply `read` to each object of a document, and raise the faults of all of them."""
    results: list[T] = []
    faults: list[Fault] = []
    try:
        for at, manifest in objects_in(document, path, default_kind):
            try:
                results.append(read(manifest))
            except InvalidInput as error:
                faults += error.under(*at).faults
            if len(faults) >= _MOST_FAULTS:
                break
    except InvalidInput as error:
        faults += error.faults
    if faults:
        raise InvalidInput(faults[:_MOST_FAULTS])
    return results


def read_each(
    source: Source, read: Callable[[Json], T], default_kind: str | None = None
) -> list[T]:
    """Like `read_all`, for every document of a source, with each fault's line."""
    reject_joined_objects(source)
    results, faults = [], []
    for number, document in enumerate(source.documents):
        try:
            results += read_all(document, read, (), default_kind)
        except InvalidInput as error:
            faults += source.located(error, number)
        if len(faults) >= _MOST_FAULTS:
            break
    if faults:
        raise InvalidInput(faults[:_MOST_FAULTS])
    return results


def reject_joined_objects(source: Source) -> None:
    """Refuse two objects with no `---` between them, of which kubectl silently drops the first."""
    repeated = {fault.path for fault in source.repeats}
    for fault in source.repeats:
        around, key = fault.path[:-1], fault.path[-1]
        is_object = any((*around, other) in repeated for other in ("kind", "spec", "status"))
        if (key == "metadata" and is_object) or fault.path[1:] == ("items",):
            missing = "---" if len(around) == 1 else "a dash"
            message = f"appears twice, so an object would be lost; is {missing} missing above?"
            raise InvalidInput([Fault(fault.path[1:], message, source.file, fault.line)])


def repeated_key_warnings(source: Source) -> list[str]:
    """Return a warning for each of the first few keys that a later one overrides."""
    return list(map(str, source.repeated_keys()[:_MOST_FAULTS]))


def parse_object(
    manifest: Json, known: Sequence[Kind], warn: Warn = lambda _: None, *, limited: bool = False
) -> Parsed | None:
    """Read an object that a person supplied. None means that scheduling has no use for it."""
    kind = identify(manifest, known, warn)
    return parse_as(kind, manifest, typed=True, limited=limited) if kind else None


def parse_as(
    kind: Kind, manifest: Json, *, typed: bool = False, limited: bool = False
) -> Parsed | None:
    """Read an object of a known kind as the state keeps it. A finished pod gives None.

    `typed` looks for a person's slips, and `limited` refuses an object past `kube.limits`.
    """
    if kind is kinds.NODE:
        return Node.parse(manifest, typed=typed, limited=limited)
    if kind is kinds.POD:
        pod = Pod.parse(manifest, typed=typed, limited=limited, name="")
        if not pod.name:
            raise invalid("is required", "metadata", "name")
        return None if is_finished(manifest) else pod.compacted()
    if limited:
        limits.check_size(manifest)
    is_device = kind.group == kinds.DEVICE_CLASS.group
    if typed and is_device and (faults := device_refusals(kind.name, manifest)):
        raise InvalidInput(faults)
    kept = kind.parse(manifest, typed=typed)
    if limited and kind.fields and kind.resource in _BUILT_IN:
        limits.check_selectors(_selecting(kind, check(kind.fields, manifest)))
    return Resource(kind, kept)


def _selecting(kind: Kind, known: Json) -> Json:
    """A Service's selector is a bare map of labels, as a nodeSelector is."""
    if kind.fields is object_schema.MapSelecting:
        return {"matchLabels": (known.get("spec") or {}).get("selector")}
    return known
