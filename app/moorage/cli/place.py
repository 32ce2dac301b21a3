"""`moorage place` and `moorage explain`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from moorage.cli import tables
from moorage.cli.asking import (
    DOES_NOT_FIT,
    FILE,
    File,
    ProfileName,
    print_json,
    progress_bar,
    ready_service,
    require_nodes,
    source_of,
)
from moorage.cli.common import Config, Format, Output, run, with_state_flags
from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.kube.manifests import read_each
from moorage.placement.requests import read_explain, read_placements, typed_node
from moorage.placement.spec import PlacementSpec, checked
from moorage.service.assembly import Options


@with_state_flags
def place(
    options: Options,
    file: Annotated[str | None, FILE] = None,
    config: Config = None,
    profile: ProfileName = None,
    all_or_nothing: Annotated[
        bool, typer.Option("--all-or-nothing", help="Place none unless all fit.")
    ] = False,
    add_nodes: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="What if these Nodes were added?")
    ] = None,
    remove_node: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="What if this node were drained?")
    ] = None,
    commit: Annotated[bool, typer.Option("--commit", help="Keep the result in --state.")] = False,
    output: Output = Format.TEXT,
) -> None:
    """Say where pods would go. Exits 0 if all fit, 1 if not, and 2 on bad input."""

    async def ask() -> Json:
        if not (file or remove_node):
            raise invalid("give pods with -f FILE, or a node to drain with --remove-node NAME")
        options.config = config
        async with ready_service(options) as service:
            kinds = service.profiles.stored_kinds
            spec = read_placements(source_of(file), kinds) if file else PlacementSpec()
            spec.profile = profile or spec.profile
            spec.all_or_nothing |= all_or_nothing
            spec.commit |= commit
            spec.remove_nodes += remove_node or []
            for path in add_nodes or ():
                spec.add_nodes += read_each(Source.read(path), typed_node, "Node")
            if spec.commit and not options.state:
                raise invalid("needs --state FILE, or nothing would keep the result", "--commit")
            require_nodes(service, spec)
            with progress_bar() as progress:
                return await service.place(checked(spec), progress)

    answer = run(ask())
    _show(answer, output, tables.print_placements)
    if answer["placed"] < len(answer["placements"]):
        raise typer.Exit(DOES_NOT_FIT)


@with_state_flags
def explain(
    options: Options,
    file: File,
    config: Config = None,
    profile: ProfileName = None,
    output: Output = Format.TEXT,
) -> None:
    """Say where one pod would go, and why. Exits 0 if it fits, 1 if not, and 2 on bad input."""

    async def ask() -> Json:
        options.config = config
        async with ready_service(options) as service:
            spec = read_explain(source_of(file), service.profiles.stored_kinds)
            spec.profile = profile or spec.profile
            require_nodes(service, spec)
            return await service.explain(spec)

    answer = run(ask())
    _show(answer, output, tables.print_explanation)
    if not answer["node"]:
        raise typer.Exit(DOES_NOT_FIT)


def _show(answer: Json, output: Format, as_text: Callable[[Json], None]) -> None:
    if output is Format.JSON:
        print_json(answer)
    else:
        as_text(answer)
        tables.print_warnings(answer["warnings"])
