"""The files that `-f` names, read as one request."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from moorage.documents.faults import Fault, InvalidInput, Json, invalid
from moorage.documents.source import Source
from moorage.placement.spec import PlacementSpec

_SUFFIXES = (".yaml", ".yml", ".json")


def sources_of(names: Iterable[str]) -> Iterator[Source]:
    """Read each name as kubectl does: a file, a folder's own manifests, or `-` for stdin."""
    for name in dict.fromkeys(names):
        if not name:  # To Path, an unset shell variable is the current folder.
            raise invalid("is empty; give a file, a folder or -", "-f")
        if name == "-":
            yield Source(sys.stdin.buffer.read(), "<stdin>")
        else:
            yield from map(Source.read, _files_at(Path(name)))


def request_in(source: Source) -> tuple[int, Json] | None:
    """Return the only document and its number, if it is a whole request and not a manifest."""
    match [(number, each) for number, each in enumerate(source.documents) if each is not None]:
        case [(number, dict() as body)] if not body.keys() & {"kind", "items", "spec"}:
            return number, body
    return None


def read_together(
    sources: Sequence[Source], read: Callable[[Source], PlacementSpec]
) -> PlacementSpec:
    """Return one request for the manifests of several files."""
    whole = PlacementSpec()
    for source in sources:
        if request_in(source):
            cause = "has no kind; a file may hold a whole request only if it is the only one"
            raise InvalidInput([Fault((), cause, source.file)])
        part = read(source)
        whole.namespace = part.namespace
        whole.workloads += part.workloads
        whole.objects += part.objects
        whole.warnings += part.warnings
        whole.invalid += part.invalid
    return whole


def _files_at(path: Path) -> list[Path]:
    try:
        files = sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES)
    except OSError:  # It is a file, or reading it as one will say what is wrong.
        return [path]
    if not files:
        raise InvalidInput([Fault((), "holds no .yaml, .yml or .json file", str(path))])
    return files
