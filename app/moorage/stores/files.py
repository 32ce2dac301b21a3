"""State from manifests, such as `kubectl get -o yaml` writes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from moorage.documents.faults import Fault, InvalidInput
from moorage.documents.source import Source
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Parsed, parse_object, read_each


def read_cluster(paths: Iterable[Path], known: list[Kind]) -> Iterator[Parsed]:
    for path in paths:
        source = Source.read(path)
        if all(document is None for document in source.documents):
            raise InvalidInput([Fault((), "is empty; did the export fail?", str(path))])
        yield from filter(None, read_each(source, lambda each: parse_object(each, known)))
