"""`moorage compare`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.cli import tables
from moorage.cli.asking import print_json, progress_bar, ready_service_with, require_nodes
from moorage.cli.common import WideFormat, WideOutput, run, with_state_flags
from moorage.cli.comparison import SIDES, Outcome, compared, print_comparison
from moorage.cli.question import (
    AddNodes,
    FailNodes,
    Files,
    Namespace,
    Question,
    RemoveNodes,
)
from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.framework.lifecycle import running_plugins
from moorage.kube.kinds import with_built_in
from moorage.placement.placer import what_if
from moorage.service.assembly import Options

_Configuration = Annotated[Path, typer.Argument(help="A scheduler configuration.")]


@with_state_flags
def compare(
    options: Options,
    before: _Configuration,
    after: _Configuration,
    files: Files,
    namespace: Namespace = None,
    profile: Annotated[
        list[str] | None, typer.Option(help="The profile to use; give it twice for one of each.")
    ] = None,
    add_nodes: AddNodes = None,
    remove_node: RemoveNodes = None,
    fail_node: FailNodes = None,
    output: WideOutput = WideFormat.TEXT,
) -> None:
    """Ask one question under two configurations, and say which did better, and on what."""
    nodes = add_nodes or (), remove_node or (), fail_node or ()
    question, profiles = Question(files, namespace, None, *nodes), profile or []

    async def ask() -> Json:
        if len(profiles) > 2:
            raise invalid("give it once, or twice", "--profile")
        options.config = before
        with question.faults_by_flag():
            return await _under_both(options, after, question, profiles)

    comparison = run(ask())
    if output is WideFormat.JSON:
        print_json(comparison)
    else:
        print_comparison(
            comparison, _names(before, after, profiles), wide=output is WideFormat.WIDE
        )
        tables.print_warnings(comparison["warnings"])


async def _under_both(options: Options, after: Path, question: Question, asked: list[str]) -> Json:
    async with (
        ready_service_with(options, Source.read(after)) as (service, (other,)),
        running_plugins(other, service.cluster),
    ):
        known, sides = with_built_in([*service.profiles.watches, *other.watches]), []
        for profiles, names in ((service.profiles, asked[:1]), (other, asked[-1:])):
            spec = question.to_place(known, profiles.operators)  # Each may define its own kinds.
            spec.commit, spec.profile = False, names[0] if names else spec.profile
            profiles.select(spec.profile)
            sides.append((profiles, spec))
        require_nodes(service, spec)
        # Both start from one simulation, so that they see one moment of a live cluster.
        start, outcomes = await service.simulation(sides[0][1]), []
        for profiles, spec in sides:
            simulation = start.again(profiles, spec.profile)
            with progress_bar() as progress:
                outcomes.append(
                    Outcome(await what_if(simulation, spec, progress), simulation.cluster)
                )
        return compared(start.cluster, *outcomes)


def _names(before: Path, after: Path, profiles: list[str]) -> list[str]:
    """Return what tells the two sides apart."""
    if len(set(profiles)) == 2:
        return (
            profiles if before == after else [f"{before}:{profiles[0]}", f"{after}:{profiles[1]}"]
        )
    return [*SIDES] if before == after else [str(before), str(after)]
