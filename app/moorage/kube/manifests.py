"""Kubernetes objects out of documents as people have them: lists, streams, Helm output."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias, TypeVar

from moorage.documents.faults import Fault, FieldPath, InvalidInput, Json, invalid, nearest, shown
from moorage.documents.source import Source
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.node import Node
from moorage.kube.pod import Pod, is_finished

T = TypeVar("T")

_MOST_FAULTS, _DEEPEST_LIST = 20, 12


class Resource(NamedTuple):
    """Any object but a pod or a node."""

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
    kind = document.get("kind") or ("List" if "items" in document else default_kind)
    if not kind:
        raise invalid("is required, such as Node or Pod", *path, "kind")
    if not isinstance(kind, str):
        raise invalid(f"must be a string, not {shown(kind)}", *path, "kind")
    if kind == "List" or (kind.endswith("List") and "items" in document):
        item_kind = kind.removesuffix("List") or default_kind
        yield from objects_in(document.get("items"), (*path, "items"), item_kind)
    else:
        document["kind"] = kind
        yield path, document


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
    results, faults = [], source.repeated_keys()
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


def parse_object(manifest: Json, known: Iterable[Kind]) -> Parsed | None:
    """Read an object that a person supplied. None means that scheduling has no use for it."""
    for kind in known:
        if kind.describes(manifest.get("apiVersion"), manifest["kind"]):
            return parse_as(kind, manifest, typed=True)
    reject_misspelt_kind(manifest, [kind.name for kind in known])
    return None


def parse_as(kind: Kind, manifest: Json, *, typed: bool = False) -> Parsed | None:
    if kind is kinds.NODE:
        return Node.parse(manifest, typed=typed)
    if kind is not kinds.POD:
        return Resource(kind, kind.parse(manifest, typed=typed))
    pod = Pod.parse(manifest, typed=typed, name="")
    if not pod.name:
        raise invalid("is required", "metadata", "name")
    return None if is_finished(manifest) else pod.compacted()


def reject_misspelt_kind(manifest: Json, names: list[str]) -> None:
    """Refuse `kind: node`, which would otherwise be passed over as an unrelated kind."""
    built_in = manifest.get("apiVersion") in (None, "v1", "apps/v1", "batch/v1")
    kind = manifest["kind"]
    if built_in and kind not in names and (meant := nearest(kind, names, cutoff=0.84)):
        raise invalid(f'unknown kind {shown(kind)}; did you mean "{meant}"?', "kind")
