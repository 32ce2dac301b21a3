"""A placement question as flags put it, and the request that it stands for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any

import typer

from moorage.cli.manifest_files import filled, read_together, sources_of
from moorage.documents.faults import InvalidInput, Json, invalid, within
from moorage.documents.source import Source
from moorage.kube.kinds import Kind
from moorage.kube.manifests import read_each
from moorage.kube.operators import Operators
from moorage.placement.options import prices_in, read_node_types
from moorage.placement.requests import read_explain, read_placements, request_in, typed_node
from moorage.placement.spec import MAX_SEARCH_SECONDS, PlacementSpec, checked, node_entry


def _what_if(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="What if (repeatable)")


_FILES = typer.Option(
    "--filename", "-f", metavar="FILE", help="Manifests, or a folder; - is stdin. Repeatable."
)
Files = Annotated[list[str], _FILES]
OptionalFiles = Annotated[list[str] | None, _FILES]
Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", metavar="NAME", help="For manifests that name none."),
]
ProfileName = Annotated[
    str | None, typer.Option("--profile", help="Default: each pod's schedulerName, else the first.")
]
AddNodes = Annotated[list[Path] | None, _what_if("--add-nodes", "FILE", "These Nodes are added.")]
RemoveNodes = Annotated[
    list[str] | None,
    _what_if("--remove-node", "NODE", "It is drained. A name, or a selector such as pool=old."),
]
FailNodes = Annotated[
    list[str] | None, _what_if("--fail-node", "NODE", "It dies. A name, or a selector.")
]

SearchSeconds = Annotated[
    float | None,
    typer.Option(
        "--search-seconds",
        metavar="SECONDS",
        help=f"Search so long, up to {MAX_SEARCH_SECONDS}, for a better answer than the "
        "cluster would reach unaided.",
    ),
]


@dataclass(frozen=True)
class Question:
    """The flags that say what to place, and what to suppose about the cluster."""

    files: Sequence[str]
    namespace: str | None = None
    profile: str | None = None
    add_nodes: Sequence[Path] = ()
    remove_nodes: Sequence[str] = ()
    fail_nodes: Sequence[str] = ()
    all_or_nothing: bool = False
    commit: bool = False
    search_seconds: float | None = None
    plan: str | None = None
    """The name of the plan that is asked for, which the flags below are for."""
    node_types: Path | None = None
    prices: Sequence[str] = ()
    topology_key: str | None = None

    @cached_property
    def sources(self) -> list[Source]:
        """The documents of each `-f`, read once, since standard input cannot be read again."""
        return list(sources_of(self.files))

    @cached_property
    def node_sources(self) -> list[Source]:
        """The documents of each `--add-nodes`."""
        return [filled(Source.read(path)) for path in self.add_nodes]

    @cached_property
    def options(self) -> Json:
        """The request's fields that flags set, in place of those in a whole request."""
        types = self.node_types and read_node_types(filled(Source.read(self.node_types)))
        fields = {
            "searchSeconds": self.search_seconds,
            "nodeTypes": types,
            "prices": prices_in(list(self.prices)) or None,
            "topologyKey": self.topology_key,
        }
        return {name: value for name, value in fields.items() if value is not None}

    @property
    def has_node_types(self) -> bool:
        """Whether they are given by the flag, or may be in a whole request."""
        return bool(self.node_types or any(map(request_in, self.sources)))

    @property
    def changes_nodes(self) -> bool:
        """Whether a flag adds, drains or fails any node."""
        return bool(self.add_nodes or self.remove_nodes or self.fail_nodes)

    def require_subject(self) -> None:
        """Raise InvalidInput if the flags ask nothing."""
        if not (self.files or self.changes_nodes):
            raise invalid("give manifests with -f FILE, or nodes with --remove-node or --fail-node")

    def to_place(self, known: Sequence[Kind], operators: Operators | None = None) -> PlacementSpec:
        """Return the request. Raise InvalidInput also for what the API server would refuse."""
        if len(self.sources) == 1:
            spec = read_placements(
                self.sources[0],
                known,
                operators,
                namespace=self.namespace,
                changes_nodes=self.changes_nodes,
                plan=self.plan,
                options=self.options,
            )
        else:
            spec = self._read_several(known, operators)
        spec.all_or_nothing |= self.all_or_nothing
        spec.commit |= self.commit
        with within("removeNodes"):
            spec.remove_nodes += map(node_entry, self.remove_nodes)
        with within("failNodes"):
            spec.fail_nodes += map(node_entry, self.fail_nodes)
        for source in self.node_sources:
            spec.add_nodes += read_each(source, typed_node, "Node")
        return checked(self._finished(spec))

    def to_explain(
        self, known: Sequence[Kind], operators: Operators | None = None
    ) -> PlacementSpec:
        """Return the request about one pod, with the same faults as `to_place`."""
        if len(self.sources) == 1:
            spec = read_explain(self.sources[0], known, operators, namespace=self.namespace)
        else:
            spec = self._read_several(known, operators)
        return self._finished(spec)

    def _read_several(self, known: Sequence[Kind], operators: Operators | None) -> PlacementSpec:
        # Any one file may lack pods, as one that holds only a Service does.
        read = partial(
            read_placements,
            known=known,
            operators=operators,
            namespace=self.namespace,
            changes_nodes=True,
        )
        # The headroom plan has no options, and would refuse a source without a pod.
        plan = self.plan if self.options else None
        spec = read_together(self.sources, read, read(Source(b""), plan=plan, options=self.options))
        if not (spec.workloads or self.changes_nodes or self.plan):
            raise invalid("; ".join(["no file holds a pod or workload", *spec.warnings[:3]]), "-f")
        return spec

    def _finished(self, spec: PlacementSpec) -> PlacementSpec:
        if spec.invalid:
            raise InvalidInput(spec.invalid)
        spec.profile = self.profile or spec.profile
        return spec

    @contextmanager
    def faults_by_flag(self) -> Iterator[None]:
        """Name the flag, in place of the request's field, in a fault that a flag caused."""
        given = (
            ("pod", "-f", self.files),
            ("pods", "-f", self.files),
            ("profile", "--profile", self.profile),
            ("namespace", "--namespace", self.namespace),
            ("addNodes", "--add-nodes", self.add_nodes),
            ("removeNodes", "--remove-node", self.remove_nodes),
            ("failNodes", "--fail-node", self.fail_nodes),
            ("commit", "--commit", self.commit),
            ("searchSeconds", "--search-seconds", self.search_seconds),
            ("nodeTypes", "--node-types", self.node_types),
            ("prices", "--price", self.prices),
            ("topologyKey", "--topology-key", self.plan == "outage"),
        )
        flags = {field: flag for field, flag, value in given if value}
        try:
            yield
        except InvalidInput as error:
            raise InvalidInput(
                replace(fault, path=(flag,))
                if fault.path and not fault.file and (flag := flags.get(str(fault.path[0])))
                else fault
                for fault in error.faults
            ) from None
