"""Reading the bodies of /v1/explain, /v1/placements and /v1/plans, as the command line does too."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from moorage.documents.faults import Fault, FieldPath, InvalidInput, Json, invalid, shown, within
from moorage.documents.source import Source
from moorage.documents.validation import model_faults
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import (
    Parsed,
    Resource,
    objects_in,
    parse_as,
    parse_object,
    read_all,
    read_each,
    reject_joined_objects,
    repeated_key_warnings,
)
from moorage.kube.names import is_dns_label
from moorage.kube.node import Node
from moorage.kube.operators import Operators
from moorage.kube.type_meta import WORKLOADS, describe, holds_pods, identify, wrong_api_version
from moorage.kube.validation.formats import DNS_SUBDOMAIN
from moorage.placement.bodies import (
    PLAN_REQUESTS,
    ExplainRequest,
    NodesByLabel,
    NodeTypes,
    OutageRequest,
    PlacementRequest,
    Prices,
    ScaleDownRequest,
    ScaleUpRequest,
    WhatIf,
)
from moorage.placement.spec import (
    MAX_CHANGED_NODES,
    NodeSelection,
    NodeType,
    PlacementSpec,
    checked,
)
from moorage.simulation.admission import is_about_naming
from moorage.simulation.limits import MAX_PODS
from moorage.simulation.workloads import Workload

M = TypeVar("M", bound=BaseModel)

MAX_OBJECTS = 500_000

_MOST_WARNINGS, _MOST_INVALID, _MOST_SELECTORS = 100, 20, 100
_NOT_SIMULATED = frozenset((
    "HorizontalPodAutoscaler", "VerticalPodAutoscaler", "ScaledObject",
    "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
    "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy",
))  # fmt: skip


def read_explain(
    source: Source,
    known: Sequence[Kind],
    operators: Operators | None = None,
    *,
    namespace: str | None = None,
) -> PlacementSpec:
    """Read the body of /v1/explain. Objects of the `known` kinds are kept."""
    reader = _Reader(known, operators, namespace)
    return reader.read(source, ExplainRequest, reader.take_explain, {})


def read_placements(
    source: Source,
    known: Sequence[Kind],
    operators: Operators | None = None,
    *,
    namespace: str | None = None,
    changes_nodes: bool = False,
    plan: str | None = None,
    options: Json | None = None,
) -> PlacementSpec:
    """Read the body of /v1/placements, or of a `plan`. Objects of the `known` kinds are kept.

    If the caller `changes_nodes` by other means, the body need hold no pod. `options` are fields
    such as `searchSeconds` that it has from flags or a query, and they outrank the body's.
    """
    needs_pods = plan == "headroom" or not (plan or changes_nodes)
    reader = _Reader(known, operators, namespace, needs_pods=needs_pods)
    model = PLAN_REQUESTS[plan] if plan else PlacementRequest
    if options and not request_in(source):
        reader.take_options(validated(model, options))
    return checked(reader.read(source, model, reader.take_what_if, options or {}))


def node_types_in(body: NodeTypes) -> list[NodeType]:
    """Read the nodes that can be bought."""
    types: dict[str, NodeType] = {}
    for index, each in enumerate(body.node_types):
        with within("nodeTypes", index, "node"):
            if len(nodes := read_all(each.node, typed_node, (), "Node")) != 1:
                raise invalid("must be one Node")
            if (name := nodes[0].name) in types:
                raise invalid(f"{shown(name)} is the name of an earlier type", "metadata", "name")
            if rule := DNS_SUBDOMAIN.problem(name):
                raise invalid(f"{shown(name)} is not a node's name: {rule}", "metadata", "name")
        types[name] = NodeType(nodes[0], each.price, each.most)
    return list(types.values())


def request_in(source: Source) -> tuple[int, Json] | None:
    """Return the only document and its number, if it is a whole request and not a manifest."""
    match [(number, each) for number, each in enumerate(source.documents) if each is not None]:
        case [(number, dict() as body)] if not body.keys() & {"kind", "items", "spec"}:
            return number, body
    return None


def typed_node(manifest: Json) -> Node:
    """Read a Node that a caller wants added."""
    if manifest["kind"] == "Node" and not kinds.NODE.describes(manifest.get("apiVersion"), "Node"):
        raise wrong_api_version(manifest, kinds.NODE.api_version)
    return Node.parse(manifest, typed=True, limited=True)


class _Reader:
    """Fills one PlacementSpec from one source."""

    def __init__(
        self,
        known: Sequence[Kind],
        operators: Operators | None,
        namespace: str | None,
        *,
        needs_pods: bool = True,
    ) -> None:
        self._spec = PlacementSpec()
        self._known, self._operators, self._needs_pods = known, operators, needs_pods
        self._among_pods = [*WORKLOADS, *self._known]
        self._objects = 0
        self._use_namespace(namespace)

    def read(
        self, source: Source, model: type[M], take: Callable[[M], None], options: Json
    ) -> PlacementSpec:
        """Read a request object or, as a convenience, bare manifests."""
        spec = self._spec
        if source.repeats:
            spec.warnings += repeated_key_warnings(source)
        if not (request := request_in(source)):
            read_each(source, self._take_manifest, "Pod")
            if self._needs_pods and not spec.workloads:
                causes = "; ".join(["holds no pod and no workload", *spec.warnings[:3]])
                raise InvalidInput([source.locate(Fault((), causes))])
            self._note_invalid(source, [(at, (), each) for at, each in enumerate(source.documents)])
            return spec
        number, body = request
        if source.repeats:
            reject_joined_objects(source)
            # These are not manifests, and a second `pods` would drop the first.
            if repeats := [each for each in source.repeated_keys() if len(each.path) == 1]:
                raise InvalidInput(repeats[:1])
        try:
            # Beyond its own fields, a few more are enough to report.
            take(validated(model, dict(islice(body.items(), 20)) | options))
        except InvalidInput as error:
            raise InvalidInput(
                fault if fault.path and fault.path[0] in options else source.locate(fault, number)
                for fault in error.faults
            ) from None
        self._note_invalid(source, [(number, (f,), body.get(f)) for f in ("pod", "pods")])
        return spec

    def take_explain(self, body: ExplainRequest) -> None:
        self._spec.profile = body.profile
        self._use_namespace(body.namespace)
        read_all(body.pod, self._take_manifest, ("pod",), "Pod")

    def take_what_if(self, body: WhatIf) -> None:
        spec = self._spec
        spec.remove_nodes = _node_entries(body.remove_nodes, "removeNodes")
        spec.fail_nodes = _node_entries(body.fail_nodes, "failNodes")
        if body.pods is None and self._needs_pods and not (spec.changes_nodes or body.add_nodes):
            raise invalid("is required", "pods")
        spec.profile = body.profile
        self.take_options(body)
        self._use_namespace(body.namespace)
        read_all(body.pods, self._take_manifest, ("pods",), "Pod")
        if body.add_nodes is not None:
            read_all(body.add_nodes, self._take_node, ("addNodes",), "Node")
        if body.cluster is not None:
            objects = read_all(body.cluster, self._cluster_object, ("cluster",))
            spec.cluster = [each for each in objects if each]

    def take_options(self, body: WhatIf) -> None:
        spec = self._spec
        if isinstance(body, PlacementRequest | ScaleUpRequest | ScaleDownRequest):
            spec.search_seconds = body.search_seconds or 0
        match body:
            case PlacementRequest():
                spec.commit, spec.all_or_nothing = bool(body.commit), bool(body.all_or_nothing)
                spec.lease_seconds = body.lease_seconds or 0
                spec.wait_seconds = body.wait_seconds or 0
            case NodeTypes():
                spec.node_types = node_types_in(body)
            case Prices():
                spec.prices = body.prices or {}
            case OutageRequest():
                spec.topology_key = body.topology_key

    def _use_namespace(self, name: str | None) -> None:
        if name and not is_dns_label(name):
            rule = 'up to 63 lowercase letters, digits and "-"'
            raise invalid(f"{shown(name)} is not a namespace's name: {rule}", "namespace")
        self._spec.namespace = self._spec.namespace or name

    def _take_manifest(self, manifest: Json) -> None:
        self._count()
        spec = self._spec
        if len(spec.workloads) > MAX_PODS:
            raise invalid(f"is past the limit of {MAX_PODS:,} pods; split the batch")
        if spec.namespace and isinstance(metadata := manifest.get("metadata") or {}, dict):
            manifest["metadata"] = metadata | {
                "namespace": metadata.get("namespace") or spec.namespace
            }
        doubts: list[str] = []
        kind = identify(manifest, self._among_pods, doubts.append)
        if kind is kinds.POD:
            spec.workloads.append(Workload.of_pod(manifest, f"unnamed-{len(spec.workloads)}"))
        elif kind in WORKLOADS:
            spec.workloads.append(Workload.of_built_in(manifest))
        elif kind is kinds.NODE:
            raise invalid("a Node is no pod; it belongs in the cluster, or in addNodes", "kind")
        else:
            doubts = self._take_other(manifest, doubts)
            if kind:
                resource = parse_as(kind, manifest, typed=True, limited=True)
                assert isinstance(resource, Resource)
                spec.objects.append(resource)
        for doubt in doubts:
            self._warn(doubt)

    def _take_other(self, manifest: Json, doubts: list[str]) -> list[str]:
        """Take the pods of a kind that is not Kubernetes' own, and return the doubts about it."""
        api_version = manifest.get("apiVersion")
        self._operators = self._operators or Operators()
        if kind := self._operators.find(str(api_version or ""), manifest["kind"]):
            self._spec.workloads.append(workload := Workload.of_operator(manifest, kind))
            return [f"{workload.ref}: {doubt}" for doubt in kind.doubts(manifest)]
        if holds_pods(manifest):
            self._spec.workloads.append(workload := Workload.of_custom(manifest))
            workload.unknown = "Moorage does not know how many pods this kind makes"
            return [f"the pods of {describe(manifest)} were not placed; add it to workloadKinds"]
        if manifest["kind"] in _NOT_SIMULATED:
            return [f"what {describe(manifest)} would do is not simulated"]
        return doubts

    def _note_invalid(self, source: Source, parts: list[tuple[int, FieldPath, object]]) -> None:
        refused = {id(each.manifest): each for each in self._spec.workloads if each.refusals}

        def located() -> Iterator[Fault]:
            for number, path, part in parts:
                for at, manifest in objects_in(part, path, "Pod"):
                    if workload := refused.get(id(manifest)):
                        faults = (each for each in workload.refusals if not is_about_naming(each))
                        yield from (source.locate(each.under(*at), number) for each in faults)

        if refused:
            self._spec.invalid = list(islice(located(), _MOST_INVALID))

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


def validated(model: type[M], value: object) -> M:
    """Return a value as a model, or raise InvalidInput."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        raise InvalidInput(model_faults(model, error)) from None


def _node_entries(listed: object, field: str) -> list[str | NodeSelection]:
    if not isinstance(listed, list | None):
        raise invalid(f"must be a list, not {shown(listed)}", field)
    entries: list[str | NodeSelection] = []
    selectors = 0
    for index, each in enumerate(listed or ()):
        if isinstance(each, dict):
            if (selectors := selectors + 1) > _MOST_SELECTORS:
                raise invalid(f"is past the limit of {_MOST_SELECTORS} selectors", field, index)
            with within(field, index):
                text = validated(NodesByLabel, dict(islice(each.items(), 5))).label_selector
                with within("labelSelector"):
                    each = NodeSelection.parse(text)
        elif not isinstance(each, str):
            expected = "a node's name or an object with a labelSelector"
            raise invalid(f"must be {expected}, not {shown(each)}", field, index)
        entries.append(each)
    return entries
