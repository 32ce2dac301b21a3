"""`moorage plan`: headroom, scale-up, scale-down and outage."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from moorage.api.wire import plan_answers
from moorage.cli import plan_text
from moorage.cli.asking import elapsed_bar, ready_service, require_nodes
from moorage.cli.common import run
from moorage.cli.question import Question, SearchSeconds
from moorage.cli.request_body import RequestBody
from moorage.cli.what_if import WhatIf, with_what_if_flags
from moorage.documents.faults import Json, invalid
from moorage.kube.names import ZONE
from moorage.service.assembly import Options

plan = typer.Typer(
    help="Say how many more fit, what to buy, what can go, or what survives. Changes nothing.",
    no_args_is_help=True,
)


@plan.command()
@with_what_if_flags
def headroom(
    start: WhatIf,
    at_least: Annotated[
        int, typer.Option("--at-least", metavar="N", min=0, help="Exit 1 if fewer fit.")
    ] = 1,
) -> None:
    """Count how many more copies of one pod fit. Exits 0 if enough do, and 1 if not."""
    answer = run(_ask(start, replace(start.question, plan="headroom"), plan_answers.Headroom))
    as_text = partial(plan_text.print_headroom, at_least=at_least)
    start.finish(answer, as_text, answer["replicas"] >= at_least)


@plan.command()
@with_what_if_flags
def scale_up(
    start: WhatIf,
    node_types: Annotated[
        Path | None,
        typer.Option("--node-types", metavar="FILE", help="A list of {node, price, max}."),
    ] = None,
    search_seconds: SearchSeconds = None,
) -> None:
    """Say which nodes to buy so that everything runs. Exits 0 if some do, and 1 if none do."""
    question = replace(
        start.question, plan="scale-up", node_types=node_types, search_seconds=search_seconds
    )
    answer = run(_ask(start, question, plan_answers.ScaleUp))
    start.finish(answer, plan_text.print_scale_up, answer["fits"])


@plan.command()
@with_what_if_flags
def scale_down(
    start: WhatIf,
    price: Annotated[
        list[str] | None,
        typer.Option(
            "--price", metavar="TYPE=PRICE", help="Of an instance type. Default: 1. Repeatable."
        ),
    ] = None,
    search_seconds: SearchSeconds = None,
) -> None:
    """Say which nodes can go. Exits 1 if not everything would run even with all of them."""
    question = replace(
        start.question, plan="scale-down", prices=price or (), search_seconds=search_seconds
    )
    answer = run(_ask(start, question, plan_answers.ScaleDown))
    start.finish(answer, plan_text.print_scale_down, answer["fits"])


@plan.command()
@with_what_if_flags
def outage(
    start: WhatIf,
    topology_key: Annotated[
        str | None,
        typer.Option(
            "--topology-key", metavar="LABEL", help=f"The domains' node label. Default: {ZONE}."
        ),
    ] = None,
) -> None:
    """Fail each zone, or other domain, in turn. Exits 0 if every loss is survived, and 1 if not."""
    question = replace(start.question, plan="outage", topology_key=topology_key)
    answer = run(_ask(start, question, plan_answers.Outage))
    start.finish(answer, plan_text.print_outage, answer["fits"])


async def _ask(start: WhatIf, question: Question, model: type[BaseModel]) -> Json:
    """Return the answer to a plan's question, which from a server must be a `model`."""
    with question.faults_by_flag():
        if question.plan == "headroom" and not question.files:
            raise invalid("give the pod or workload to count with -f FILE")
        if question.plan == "scale-up" and not question.has_node_types:
            raise invalid("give the nodes that can be bought with --node-types FILE")
        if not (server := start.server()):
            return await _plan_here(start.options, question)
        body = RequestBody.to_place(question)
        with elapsed_bar("Planning", body.fields.get("searchSeconds")):
            return await server.ask(f"/v1/plans/{question.plan}", body, model)


async def _plan_here(options: Options, question: Question) -> Json:
    assert question.plan
    async with ready_service(options) as service:
        spec = question.to_place(service.profiles.stored_kinds, service.profiles.operators)
        if not spec.node_types:  # A cluster may be planned from nothing.
            require_nodes(service, spec)
        with elapsed_bar("Planning", spec.search_seconds):
            return await service.plan(question.plan, spec)
