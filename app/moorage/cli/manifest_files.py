"""The files that `-f` names, read as one request."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from moorage.documents.faults import Fault, InvalidInput, invalid
from moorage.documents.source import Source
from moorage.placement.requests import request_in
from moorage.placement.spec import PlacementSpec

_SUFFIXES = (".yaml", ".yml", ".json")


def sources_of(names: Iterable[str]) -> Iterator[Source]:
    """Read each name as kubectl does: a file, a folder's own manifests, or `-` for stdin."""
    for name in dict.fromkeys(names):
        if not name:  # To Path, an unset shell variable is the current folder.
            raise invalid("is empty; give a file, a folder or -", "-f")
        if name == "-":
            yield filled(Source(sys.stdin.buffer.read(), "<stdin>"))
        elif os.path.isdir(name):
            yield from map(Source.read, _files_in(Path(name)))
        else:
            yield filled(Source.read(Path(name)))


def filled(source: Source) -> Source:
    """Return a source unless it is empty, for then the rest of the question could give a yes."""
    if all(each is None for each in source.documents):
        cause = "is empty; did the command that wrote it fail?"
        raise InvalidInput([Fault((), cause, source.file)])
    return source


def read_together(
    sources: Sequence[Source], read: Callable[[Source], PlacementSpec], whole: PlacementSpec
) -> PlacementSpec:
    """Add the manifests of several files to one request, and return it."""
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


def _files_in(folder: Path) -> list[Path]:
    try:
        if files := sorted(each for each in folder.iterdir() if each.suffix in _SUFFIXES):
            return files
        cause = "holds no .yaml, .yml or .json file"
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    raise InvalidInput([Fault((), cause, str(folder))])
