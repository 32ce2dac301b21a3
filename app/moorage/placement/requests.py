"""The bodies of /v1/explain and /v1/placements, which the command line reads too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError
from pydantic.alias_generators import to_camel

from moorage.documents.faults import Fault, InvalidInput, Json, invalid
from moorage.documents.source import Source
from moorage.documents.validation import model_faults
from moorage.kube import kinds, object_schema, schema
from moorage.kube.kinds import Kind
from moorage.kube.limits import too_many
from moorage.kube.manifests import (
    Parsed,
    Resource,
    parse_as,
    parse_object,
    read_all,
    read_each,
    reject_joined_objects,
    repeated_key_warnings,
)
from moorage.kube.node import Node
from moorage.kube.type_meta import WORKLOADS, describe, holds_pods, identify, wrong_api_version
from moorage.simulation.workloads import Template

M = TypeVar("M", bound=BaseModel)

MAX_PODS = 50_000
MAX_OBJECTS = 500_000
MAX_CHANGED_NODES = 20_000
MAX_CLAIMS = 200_000
MAX_EXPANDED_BYTES = 512 * 2**20

_MOST_WARNINGS = 100
_NOT_EXPANDED = ("DaemonSet", "CronJob", "ReplicationController")
_Placeable = schema.Pod | object_schema.Workload


@dataclass(slots=True)
class PlacementSpec:
    """A placement request, read and valid."""

    templates: list[Template] = field(default_factory=list)
    objects: list[Resource] = field(default_factory=list)
    """What came among the pods, such as a chart's claims and Services."""
    profile: str | None = None
    commit: bool = False
    all_or_nothing: bool = False
    cluster: list[Parsed] | None = None
    add_nodes: list[Node] = field(default_factory=list)
    remove_nodes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class _Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)

    profile: str | None = Field(
        None, description="Default: the pod's schedulerName, else the first."
    )


class ExplainRequest(_Body):
    """One pod, or a workload whose first pod is meant, to explain."""

    pod: SkipValidation[_Placeable]


class PlacementRequest(_Body):
    """Pods to place, and what to suppose about the cluster."""

    pods: Annotated[list[_Placeable] | None, SkipValidation] = Field(
        None, description="Pods, Deployments, StatefulSets, ReplicaSets and Jobs."
    )
    commit: bool | None = Field(False, description="Hold the capacity. Standalone only.")
    all_or_nothing: bool | None = False
    cluster: Annotated[list[Json] | Json | None, SkipValidation] = Field(
        None, description="Objects, or a List, to use in place of the service's own state."
    )
    add_nodes: Annotated[list[schema.Node] | None, SkipValidation] = None
    remove_nodes: Annotated[list[str], Field(fail_fast=True)] | None = Field(
        None, description="Their pods are placed too."
    )


def read_explain(source: Source, known: Sequence[Kind]) -> PlacementSpec:
    """Read the body of /v1/explain. Objects of the `known` kinds are kept."""
    reader = _Reader(known)
    return reader.read(source, ExplainRequest, reader.take_explain)


def read_placements(source: Source, known: Sequence[Kind]) -> PlacementSpec:
    """Read the body of /v1/placements. Objects of the `known` kinds are kept."""
    reader = _Reader(known)
    return checked(reader.read(source, PlacementRequest, reader.take_placements))


def typed_node(manifest: Json) -> Node:
    """Read a Node that a caller wants added."""
    if manifest["kind"] == "Node" and not kinds.NODE.describes(manifest.get("apiVersion"), "Node"):
        raise wrong_api_version(manifest, kinds.NODE.api_version)
    return Node.parse(manifest, typed=True, limited=True)


def checked(spec: PlacementSpec) -> PlacementSpec:
    """Return a request if it is within the limits, and its options can go together."""
    pods = claims = size = 0
    all_named = True
    for each in spec.templates:
        pods, claims, size = pods + len(each), claims + each.claim_count, size + each.expanded_bytes
        all_named &= each.named
    if pods > MAX_PODS:
        raise invalid(f"stands for {pods:,} pods; the limit is {MAX_PODS:,}, so split it", "pods")
    if claims > MAX_CLAIMS:
        raise too_many(claims, "claims to make", MAX_CLAIMS, "pods")
    if size > MAX_EXPANDED_BYTES:
        raise too_many(-(-size // 2**20), "MiB of copies", MAX_EXPANDED_BYTES // 2**20, "pods")
    for name, nodes in (("addNodes", spec.add_nodes), ("removeNodes", spec.remove_nodes)):
        if len(nodes) > MAX_CHANGED_NODES:
            raise too_many(len(nodes), "nodes", MAX_CHANGED_NODES, name)
    if spec.commit:
        if spec.cluster is not None or spec.add_nodes or spec.remove_nodes:
            raise invalid(
                "cannot go with cluster, addNodes or removeNodes: a what-if is not real", "commit"
            )
        if not all_named:
            raise invalid("each needs a metadata.name to be committed, and later released", "pods")
    return spec


class _Reader:
    """Fills one PlacementSpec from one source."""

    def __init__(self, known: Sequence[Kind]) -> None:
        self._spec = PlacementSpec()
        self._known = known
        self._among_pods = [*WORKLOADS, *self._known]
        self._objects = 0

    def read(self, source: Source, model: type[M], take: Callable[[M], None]) -> PlacementSpec:
        """Read a request object or, as a convenience, bare manifests."""
        spec = self._spec
        if source.repeats:
            spec.warnings += repeated_key_warnings(source)
        found = [(at, each) for at, each in enumerate(source.documents) if each is not None]
        number, body = found[0] if len(found) == 1 else (0, None)
        if not isinstance(body, dict) or body.keys() & {"kind", "items", "spec"}:
            read_each(source, self._take_manifest, "Pod")
            if not spec.templates:
                causes = "; ".join(["holds no pod and no workload", *spec.warnings[:3]])
                raise InvalidInput([source.locate(Fault((), causes))])
            return spec
        if source.repeats:
            reject_joined_objects(source)
            # These are not manifests, and a second `pods` would drop the first.
            if repeats := [each for each in source.repeated_keys() if len(each.path) == 1]:
                raise InvalidInput(repeats[:1])
        try:
            try:
                # Beyond its own fields, a few more are enough to report.
                take(model.model_validate(dict(islice(body.items(), 20))))
            except ValidationError as error:
                raise InvalidInput(model_faults(model, error)) from None
        except InvalidInput as error:
            raise InvalidInput(source.located(error, number)) from None
        return spec

    def take_explain(self, body: ExplainRequest) -> None:
        self._spec.profile = body.profile
        read_all(body.pod, self._take_manifest, ("pod",), "Pod")

    def take_placements(self, body: PlacementRequest) -> None:
        spec = self._spec
        if body.pods is None and not body.remove_nodes:
            raise invalid("is required", "pods")
        spec.profile, spec.remove_nodes = body.profile, body.remove_nodes or []
        spec.commit, spec.all_or_nothing = bool(body.commit), bool(body.all_or_nothing)
        read_all(body.pods, self._take_manifest, ("pods",), "Pod")
        if body.add_nodes is not None:
            read_all(body.add_nodes, self._take_node, ("addNodes",), "Node")
        if body.cluster is not None:
            objects = read_all(body.cluster, self._cluster_object, ("cluster",))
            spec.cluster = [each for each in objects if each]

    def _take_manifest(self, manifest: Json) -> None:
        self._count()
        spec = self._spec
        if len(spec.templates) > MAX_PODS:
            raise invalid(f"is past the limit of {MAX_PODS:,} pods; split the batch")
        doubts: list[str] = []
        kind = identify(manifest, self._among_pods, doubts.append)
        if kind is kinds.POD:
            name = f"unnamed-{len(spec.templates)}"
            spec.templates.append(Template.of_pod(manifest, name))
        elif kind in WORKLOADS:
            spec.templates.append(template := Template.of_workload(manifest))
            if not template.selects_its_pods:
                doubts.append(
                    f"the selector of {describe(manifest)} does not match its template's labels; "
                    "a cluster refuses that"
                )
        elif kind is kinds.NODE:
            raise invalid("a Node is no pod; it belongs in the cluster, or in addNodes", "kind")
        else:
            is_not_expanded = manifest["kind"] in _NOT_EXPANDED
            if is_not_expanded or holds_pods(manifest):
                doubts = [f"the pods of {describe(manifest)} were not placed"]
            if kind and not is_not_expanded:
                resource = parse_as(kind, manifest, typed=True, limited=True)
                assert isinstance(resource, Resource)
                spec.objects.append(resource)
        for doubt in doubts:
            self._warn(doubt)

    def _take_node(self, manifest: Json) -> None:
        if len(self._spec.add_nodes) >= MAX_CHANGED_NODES:
            raise invalid(f"is past the limit of {MAX_CHANGED_NODES:,} nodes")
        self._spec.add_nodes.append(typed_node(manifest))

    def _cluster_object(self, manifest: Json) -> Parsed | None:
        self._count()
        return parse_object(manifest, self._known, self._warn, limited=True)

    def _count(self) -> None:
        self._objects += 1
        if self._objects > MAX_OBJECTS:
            raise invalid(f"is past the limit of {MAX_OBJECTS:,} objects")

    def _warn(self, warning: str) -> None:
        warnings = self._spec.warnings
        if warning not in warnings:
            if len(warnings) >= _MOST_WARNINGS:
                raise invalid(f"{warning}; that is past the limit of {_MOST_WARNINGS} warnings")
            warnings.append(warning)
