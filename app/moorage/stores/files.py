"""State from manifests, such as `kubectl get -o yaml` writes."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

from moorage.documents.faults import Fault, InvalidInput, printable
from moorage.documents.source import Source
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, parse_object, read_each, repeated_key_warnings

log = logging.getLogger("moorage.state")


def read_cluster(paths: Iterable[Path], known: list[Kind]) -> Iterator[Parsed]:
    """Yield the files' objects of the known kinds, and log what was passed over in doubt.

    They are the cluster as it is, so the limits on what callers send do not apply.
    """
    for path in paths:
        yield from filter(None, _read_file(path, known))


def _read_file(path: Path, known: list[Kind]) -> list[Parsed | None]:
    source = Source.read(path, packed=True)
    if all(document is None for document in source.documents):
        raise InvalidInput([Fault((), "is empty; did the export fail?", str(path))])
    warnings: dict[str, None] = {}
    objects = read_each(source, lambda each: parse_object(each, known, warnings.setdefault))
    for warning in repeated_key_warnings(source):
        log.warning("%s", warning)
    for warning in warnings:
        log.warning("%s: %s", printable(str(path)), warning)
    return objects
