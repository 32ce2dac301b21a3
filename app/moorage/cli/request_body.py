"""A request body made from files, with the way back from a field of it to a file and a line."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from moorage.cli.question import Question
from moorage.documents.faults import Fault, FieldPath, Json
from moorage.documents.source import Source
from moorage.kube.kinds import with_built_in
from moorage.kube.manifests import objects_in, repeated_key_warnings
from moorage.placement.requests import request_in
from moorage.placement.spec import NodeSelection, PlacementSpec


class _Origin(NamedTuple):
    source: Source
    document: int
    path: FieldPath


class RequestBody:
    """The body of a what-if, a plan or `/v1/explain`, for a service that never sees the files.

    The files are read here first, because to the service what the API server would refuse is an
    answer, without a line. Faults in the kinds that only the service knows come back to `locate`.
    """

    def __init__(self, sources: Sequence[Source], field: str, spec: PlacementSpec) -> None:
        """`sources` hold one whole request, or else manifests to go in `field`."""
        self.fields: Json = {}
        self.warnings = [each for source in sources for each in repeated_key_warnings(source)]
        """What the service cannot warn of, since it shows only in the text."""
        self._origins: dict[FieldPath, _Origin] = {}
        for source in sources:
            if found := request_in(source):
                number, self.fields = found
                self._origins = {(name,): _Origin(source, number, (name,)) for name in self.fields}
            else:
                self._add_objects(source, field, "Pod")
        self._set(profile=spec.profile, namespace=spec.namespace)

    @classmethod
    def to_explain(cls, question: Question) -> Self:
        """Return the body of `/v1/explain`, or raise InvalidInput."""
        return cls(question.sources, "pod", question.to_explain(with_built_in(())))

    @classmethod
    def to_place(cls, question: Question) -> Self:
        """Return the body of `/v1/placements` or of a plan, or raise InvalidInput."""
        spec = question.to_place(with_built_in(()))
        body = cls(question.sources, "pods", spec)
        for source in question.node_sources:
            body._add_objects(source, "addNodes", "Node")
        body._set(
            commit=spec.commit,
            allOrNothing=spec.all_or_nothing,
            removeNodes=list(map(_entry, spec.remove_nodes)),
            failNodes=list(map(_entry, spec.fail_nodes)),
        )
        for name, value in question.options.items():
            body.fields[name] = value
            body._origins.pop((name,), None)
        return body

    def locate(self, field: str, message: str) -> Fault:
        """Return a fault that the service reported, with the file and line that it came from."""
        path = _steps(field, self.fields)
        for depth in (2, 1):
            if origin := self._origins.get(path[:depth]):
                fault = Fault((*origin.path, *path[depth:]), message)
                return origin.source.locate(fault, origin.document)
        return Fault(path, message)

    def _add_objects(self, source: Source, field: str, default_kind: str) -> None:
        """Secrets, which a chart often holds and scheduling never reads, stay here."""
        objects = [each for _, each in objects_in(self.fields.get(field), (), default_kind)]
        for number, document in enumerate(source.documents):
            for path, manifest in objects_in(document, (), default_kind):
                if manifest["kind"] != "Secret":
                    self._origins[field, len(objects)] = _Origin(source, number, path)
                    objects.append(manifest)
        self.fields[field] = objects

    def _set(self, **fields: object) -> None:
        for name, value in fields.items():
            if value and value != self.fields.get(name):  # A flag changed it, so it has no line.
                self.fields[name] = value
                self._origins.pop((name,), None)


def _entry(nodes: str | NodeSelection) -> str | Json:
    return nodes if isinstance(nodes, str) else {"labelSelector": nodes.text}


def _steps(field: str, value: object) -> FieldPath:
    """Split a path such as `pods[0].metadata.labels.a.io/b`. Only the body shows where keys end."""
    if not field:
        return ()
    if isinstance(value, list):
        index, bracket, rest = field.removeprefix("[").partition("]")
        if bracket and index.isdecimal() and int(index) < len(value):
            return (int(index), *_steps(rest.removeprefix("."), value[int(index)]))
    elif isinstance(value, dict):
        keys = [key for key in value if f"{field}.".startswith((f"{key}.", f"{key}["))]
        if keys:
            key = max(keys, key=len)
            return (key, *_steps(field[len(key) :].removeprefix("."), value[key]))
    return (field,)
