"""`moorage plan`: headroom, scale-up, scale-down and outage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from moorage.api.wire import plan_answers
from moorage.cli import plan_text, remote, tables
from moorage.cli.asking import DOES_NOT_FIT, elapsed_bar, print_json, ready_service, require_nodes
from moorage.cli.common import Config, WideFormat, WideOutput, run, with_flags, with_state_flags
from moorage.cli.question import (
    AddNodes,
    FailNodes,
    Namespace,
    OptionalFiles,
    ProfileName,
    Question,
    RemoveNodes,
    SearchSeconds,
)
from moorage.cli.request_body import RequestBody
from moorage.documents.faults import Json, invalid
from moorage.kube.names import ZONE
from moorage.service.assembly import Options

plan = typer.Typer(
    help="Say how many more fit, what to buy, what can go, or what survives. Changes nothing.",
    no_args_is_help=True,
)


@dataclass(frozen=True)
class _Start:
    """What every plan's flags say: the what-if to start from, whom to ask, and how to print."""

    options: Options
    question: Question
    server: Callable[[], remote.Server | None]
    output: WideFormat

    async def ask(self, question: Question, model: type[BaseModel]) -> Json:
        """Return the answer to a plan's question, which from a server must be a `model`."""
        with question.faults_by_flag():
            if question.plan == "headroom" and not question.files:
                raise invalid("give the pod or workload to count with -f FILE")
            if question.plan == "scale-up" and not question.has_node_types:
                raise invalid("give the nodes that can be bought with --node-types FILE")
            if not (server := self.server()):
                return await self._ask_here(question)
            body = RequestBody.to_place(question)
            with elapsed_bar("Planning", body.fields.get("searchSeconds")):
                return await server.ask(f"/v1/plans/{question.plan}", body, model)

    async def _ask_here(self, question: Question) -> Json:
        assert question.plan
        async with ready_service(self.options) as service:
            spec = question.to_place(service.profiles.stored_kinds, service.profiles.operators)
            if not spec.node_types:  # A cluster may be planned from nothing.
                require_nodes(service, spec)
            with elapsed_bar("Planning", spec.search_seconds):
                return await service.plan(question.plan, spec)

    def finish(self, answer: Json, as_text: Callable[[Json, int | None], None], ok: bool) -> None:
        """Print an answer, and exit with 1 unless it is `ok`."""
        if self.output is WideFormat.JSON:
            print_json(answer)
        else:
            as_text(answer, None if self.output is WideFormat.WIDE else tables.MOST_ROWS)
            tables.print_warnings(answer["warnings"])
        if not ok:
            raise typer.Exit(DOES_NOT_FIT)


@with_state_flags
def _start(
    options: Options,
    invocation: typer.Context,
    files: OptionalFiles = None,
    namespace: Namespace = None,
    config: Config = None,
    profile: ProfileName = None,
    add_nodes: AddNodes = None,
    remove_node: RemoveNodes = None,
    fail_node: FailNodes = None,
    output: WideOutput = WideFormat.TEXT,
    server: remote.ServerUrl = None,
    token_file: remote.TokenFile = None,
    ca_file: remote.CaFile = None,
    timeout: remote.Timeout = remote.DEFAULT_SECONDS,
) -> _Start:
    options.config = config
    nodes = add_nodes or (), remove_node or (), fail_node or ()
    return _Start(
        options,
        Question(files or (), namespace, profile, *nodes),
        lambda: remote.chosen_server(invocation, server, token_file, ca_file, timeout),
        output,
    )


@plan.command()
@with_flags(_start)
def headroom(
    start: _Start,
    at_least: Annotated[
        int, typer.Option("--at-least", metavar="N", min=0, help="Exit 1 if fewer fit.")
    ] = 1,
) -> None:
    """Count how many more copies of one pod fit. Exits 0 if enough do, and 1 if not."""
    answer = run(start.ask(replace(start.question, plan="headroom"), plan_answers.Headroom))
    as_text = partial(plan_text.print_headroom, at_least=at_least)
    start.finish(answer, as_text, answer["replicas"] >= at_least)


@plan.command()
@with_flags(_start)
def scale_up(
    start: _Start,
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
    answer = run(start.ask(question, plan_answers.ScaleUp))
    start.finish(answer, plan_text.print_scale_up, answer["fits"])


@plan.command()
@with_flags(_start)
def scale_down(
    start: _Start,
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
    answer = run(start.ask(question, plan_answers.ScaleDown))
    start.finish(answer, plan_text.print_scale_down, answer["fits"])


@plan.command()
@with_flags(_start)
def outage(
    start: _Start,
    topology_key: Annotated[
        str | None,
        typer.Option(
            "--topology-key", metavar="LABEL", help=f"The domains' node label. Default: {ZONE}."
        ),
    ] = None,
) -> None:
    """Fail each zone, or other domain, in turn. Exits 0 if every loss is survived, and 1 if not."""
    question = replace(start.question, plan="outage", topology_key=topology_key)
    answer = run(start.ask(question, plan_answers.Outage))
    start.finish(answer, plan_text.print_outage, answer["fits"])
