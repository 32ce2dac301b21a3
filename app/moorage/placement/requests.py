"""The bodies of /v1/explain and /v1/placements, which the command line reads too."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, ValidationError
from pydantic.alias_generators import to_camel

from moorage.documents.faults import InvalidInput, Json, invalid
from moorage.documents.source import Source
from moorage.documents.validation import model_faults
from moorage.kube import kinds, object_schema, schema
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource, parse_object, read_all, read_each, reject_misspelt_kind
from moorage.kube.node import Node
from moorage.placement.spec import MAX_PODS, PlacementSpec
from moorage.simulation.workloads import WORKLOADS, Template

M = TypeVar("M", bound=BaseModel)

_NOT_EXPANDED = ("DaemonSet", "CronJob", "ReplicationController")
_Take = Callable[[Json], None]
_Placeable = schema.Pod | object_schema.Workload


class _Body(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", strict=True)

    profile: str | None = Field(
        None, description="Default: the pod's schedulerName, else the first."
    )


class ExplainRequest(_Body):
    pod: SkipValidation[_Placeable]


class PlacementRequest(_Body):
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


def read_explain(source: Source, watches: Iterable[Kind]) -> PlacementSpec:
    def fill(question: PlacementSpec, body: ExplainRequest, take: _Take) -> None:
        question.profile = body.profile
        read_all(body.pod, take, ("pod",), "Pod")

    return _read(source, watches, ExplainRequest, fill)


def read_placements(source: Source, watches: Iterable[Kind]) -> PlacementSpec:
    def fill(question: PlacementSpec, body: PlacementRequest, take: _Take) -> None:
        if body.pods is None and not body.remove_nodes:
            raise invalid("is required", "pods")
        question.profile, question.remove_nodes = body.profile, body.remove_nodes or []
        question.commit, question.all_or_nothing = bool(body.commit), bool(body.all_or_nothing)
        read_all(body.pods, take, ("pods",), "Pod")
        if body.add_nodes is not None:
            question.add_nodes = read_all(body.add_nodes, typed_node, ("addNodes",), "Node")
        if body.cluster is not None:
            known = kinds.with_built_in(watches)
            objects = read_all(body.cluster, lambda each: parse_object(each, known), ("cluster",))
            question.cluster = [each for each in objects if each]

    return checked(_read(source, watches, PlacementRequest, fill))


def typed_node(manifest: Json) -> Node:
    return Node.parse(manifest, typed=True)


def checked(question: PlacementSpec) -> PlacementSpec:
    if (count := sum(map(len, question.templates))) > MAX_PODS:
        raise invalid(f"stands for {count:,} pods; the limit is {MAX_PODS:,}, so split it", "pods")
    if question.commit:
        if question.cluster is not None or question.add_nodes or question.remove_nodes:
            raise invalid(
                "cannot go with cluster, addNodes or removeNodes: a what-if is not real", "commit"
            )
        if not all(template.named for template in question.templates):
            raise invalid("each needs a metadata.name to be committed, and later released", "pods")
    return question


def _read(
    source: Source,
    watches: Iterable[Kind],
    model: type[M],
    fill: Callable[[PlacementSpec, M, _Take], None],
) -> PlacementSpec:
    """Read a request object or, as a convenience, bare manifests."""
    question = PlacementSpec()

    def take(manifest: Json) -> None:
        if len(question.templates) > MAX_PODS:
            raise invalid(f"is past the limit of {MAX_PODS:,} pods; split the batch")
        _take(manifest, question, watches)

    documents: list[Any] = source.documents
    body = documents[0] if len(documents) == 1 else None
    if not isinstance(body, dict) or body.keys() & {"kind", "items", "spec"}:
        read_each(source, take, "Pod")
        if not question.templates:
            raise InvalidInput(source.located(invalid("holds no pod and no workload")))
        return question
    try:
        if repeats := source.repeated_keys():
            raise InvalidInput(repeats)
        try:
            # Beyond its own fields, a few more are enough to report.
            fill(question, model.model_validate(dict(islice(body.items(), 20))), take)
        except ValidationError as error:
            raise InvalidInput(model_faults(model, error)) from None
    except InvalidInput as error:
        raise InvalidInput(source.located(error)) from None
    return question


def _take(manifest: Json, question: PlacementSpec, watches: Iterable[Kind]) -> None:
    kind, api_version = manifest["kind"], manifest.get("apiVersion")
    if kinds.POD.describes(api_version, kind):
        name = f"unnamed-{len(question.templates)}"
        question.templates.append(Template.of_pod(manifest, name))
    elif kind in WORKLOADS and _is_built_in(api_version, WORKLOADS[kind]):
        question.templates.append(Template.of_workload(manifest))
    elif kind in (*WORKLOADS, *_NOT_EXPANDED):
        question.warnings.append(f"the pods of a {api_version} {kind} were not placed")
    elif kinds.NODE.describes(api_version, kind):
        raise invalid("a Node is no pod; it belongs in the cluster, or in addNodes", "kind")
    else:
        reject_misspelt_kind(manifest, [*WORKLOADS, *(each.name for each in kinds.BUILT_IN)])
        if isinstance(parsed := parse_object(manifest, kinds.with_built_in(watches)), Resource):
            question.objects.append(parsed)


def _is_built_in(api_version: object, group: str) -> bool:
    return not isinstance(api_version, str) or api_version.partition("/")[0] in (
        group,
        "extensions",
    )
