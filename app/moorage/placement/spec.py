"""A placement question, read and valid."""

from dataclasses import dataclass, field

from moorage.kube.manifests import Parsed, Resource
from moorage.kube.node import Node
from moorage.simulation.workloads import Template

MAX_PODS = 50_000


@dataclass(slots=True)
class PlacementSpec:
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
