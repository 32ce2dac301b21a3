"""`moorage compare`."""

from pathlib import Path
from typing import Annotated

import typer

from moorage.cli import tables
from moorage.cli.asking import (
    File,
    print_json,
    progress_bar,
    ready_service,
    require_nodes,
    source_of,
)
from moorage.cli.common import Format, Output, run, with_state_flags
from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.framework.lifecycle import running_plugins
from moorage.kube.kinds import with_built_in
from moorage.placement.placer import what_if
from moorage.placement.requests import read_placements
from moorage.service.assembly import Options, load_profiles

_Configuration = Annotated[Path, typer.Argument(help="A scheduler configuration.")]


@with_state_flags
def compare(
    options: Options,
    before: _Configuration,
    after: _Configuration,
    file: File,
    profile: Annotated[
        list[str] | None, typer.Option(help="The profile to use; give it twice for one of each.")
    ] = None,
    output: Output = Format.TEXT,
) -> None:
    """Place the same pods under two configurations, and show what differs."""

    async def ask() -> list[Json]:
        if profile and len(profile) > 2:
            raise invalid("give it once, or twice", "--profile")
        options.config, answers = before, []
        other = load_profiles(Source.read(after), options.catalogue())
        async with (
            ready_service(options, other) as service,
            running_plugins(other, service.cluster),
        ):
            known = with_built_in([*service.profiles.watches, *other.watches])
            spec = read_placements(source_of(file), known)
            spec.commit = False
            require_nodes(service, spec)
            names: list[str | None] = [*profile] if profile else [spec.profile]
            spec.profile = names[0]
            other.select(names[-1])
            # Forks of one simulation, so that both see one moment of a live cluster.
            start = await service.simulation(spec)
            for profiles, name in ((service.profiles, names[0]), (other, names[-1])):
                simulation = start.again(profiles, name)
                with progress_bar() as progress:
                    answers.append(await what_if(simulation, spec, progress))
        return answers

    comparison = _comparison(*run(ask()))
    if output is Format.JSON:
        print_json(comparison)
        return
    if moved := comparison["moved"]:
        tables.print_table(("POD", "BEFORE", "AFTER"), [[*row.values()] for row in moved])
        print()
    sides = ((before, comparison["before"]), (after, comparison["after"]))
    tables.print_table(
        ("CONFIGURATION", "PODS THAT FIT", "NODES USED"),
        [(path, side["placed"], side["nodesUsed"]) for path, side in sides],
    )
    print(f"\n{len(moved)} of {comparison['pods']} pods moved.")
    tables.print_warnings(comparison["warnings"])


def _comparison(before: Json, after: Json) -> Json:
    def summary(answer: Json) -> Json:
        used = {row["node"] for row in answer["placements"]} - {None}
        return {"placed": answer["placed"], "nodesUsed": len(used)}

    pairs = zip(before["placements"], after["placements"], strict=True)
    return {
        "pods": len(before["placements"]),
        "before": summary(before),
        "after": summary(after),
        "moved": [
            {"pod": old["pod"], "before": old["node"], "after": new["node"]}
            for old, new in pairs
            if old["node"] != new["node"]
        ],
        "warnings": list(dict.fromkeys(before["warnings"] + after["warnings"])),
    }
