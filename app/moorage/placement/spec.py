"""A placement request once it has been read, whether from a body or from flags."""

from dataclasses import dataclass, field
from typing import NamedTuple

from moorage.documents.faults import Fault, invalid
from moorage.kube.limits import too_many
from moorage.kube.manifests import Parsed, Resource
from moorage.kube.names import ZONE
from moorage.kube.node import Node
from moorage.kube.selector_text import parse_selector
from moorage.kube.selectors import Selector
from moorage.simulation.limits import Expansion, check_rules
from moorage.simulation.workloads import Workload

MAX_CHANGED_NODES = 20_000
MAX_SEARCH_SECONDS = 60
MAX_WAIT_SECONDS = 3600
MAX_LEASE_SECONDS = 365 * 86_400

_SELECTOR_PREFIX = "labelSelector:"


class NodeSelection(NamedTuple):
    """The nodes that a label selector matches."""

    text: str
    selector: Selector

    @classmethod
    def parse(cls, text: str) -> "NodeSelection":
        """Read a selector such as `pool=old`, or raise InvalidInput."""
        return cls(text, parse_selector(text))


class NodeType(NamedTuple):
    """A kind of node that a scale-up plan may buy."""

    node: Node
    price: float
    most: int


@dataclass(slots=True)
class PlacementSpec:
    """A placement request, read and valid."""

    workloads: list[Workload] = field(default_factory=list)
    objects: list[Resource] = field(default_factory=list)
    """What came among the pods, such as a chart's claims and Services."""
    profile: str | None = None
    namespace: str | None = None
    """The one that was given to the manifests that named none."""
    commit: bool = False
    all_or_nothing: bool = False
    cluster: list[Parsed] | None = None
    add_nodes: list[Node] = field(default_factory=list)
    remove_nodes: list[str | NodeSelection] = field(default_factory=list)
    fail_nodes: list[str | NodeSelection] = field(default_factory=list)
    lease_seconds: float = 0
    wait_seconds: float = 0
    search_seconds: float = 0
    node_types: list[NodeType] = field(default_factory=list)
    """For a scale-up plan."""
    prices: dict[str, float] = field(default_factory=dict)
    """For a scale-down plan, by instance type."""
    topology_key: str = ZONE
    """For an outage plan."""
    warnings: list[str] = field(default_factory=list)
    invalid: list[Fault] = field(default_factory=list)
    """What the API server's validation would refuse, with its places in the source."""

    @property
    def changes_nodes(self) -> bool:
        """Whether it adds, drains or fails any node."""
        return bool(self.add_nodes or self.remove_nodes or self.fail_nodes)


def node_entry(text: str) -> str | NodeSelection:
    """Read a flag or a query parameter that names a node, or selects some by their labels."""
    if text.startswith(_SELECTOR_PREFIX) or any(mark in text for mark in "=! "):
        return NodeSelection.parse(text.removeprefix(_SELECTOR_PREFIX))
    return text


def checked(spec: PlacementSpec) -> PlacementSpec:
    """Return a request if it is within the limits, and its options can go together."""
    pods = claims = size = 0
    for workload in spec.workloads:
        for copies in workload.copies:
            pods, claims = pods + copies.size, claims + copies.size * copies.template.claim_count
            size += 0 if workload.is_pod else copies.size * copies.template.size
    Expansion().add(pods, claims, size)
    check_rules(spec.objects, "pods")
    check_rules((each for each in spec.cluster or () if isinstance(each, Resource)), "cluster")
    changed = len(spec.add_nodes), len(spec.remove_nodes), len(spec.fail_nodes)
    for name, count in zip(("addNodes", "removeNodes", "failNodes"), changed, strict=True):
        if count > MAX_CHANGED_NODES:
            raise too_many(count, "nodes", MAX_CHANGED_NODES, name)
    for name, seconds in (("leaseSeconds", spec.lease_seconds), ("waitSeconds", spec.wait_seconds)):
        if seconds and not spec.commit:
            raise invalid("needs commit, since a question holds nothing", name)
    if spec.wait_seconds and spec.search_seconds:
        raise invalid("cannot go with searchSeconds", "waitSeconds")
    if spec.commit:
        if spec.cluster is not None or spec.changes_nodes:
            others = "cluster, addNodes, removeNodes or failNodes"
            raise invalid(f"cannot go with {others}: a what-if is not real", "commit")
        if not all(each.is_named for each in spec.workloads):
            raise invalid("each needs a metadata.name to be committed, and later released", "pods")
    return spec
