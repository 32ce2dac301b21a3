"""`moorage place` and `moorage explain`."""

from dataclasses import replace
from typing import Annotated

import typer

from moorage.api.wire import answers
from moorage.cli import remote, tables
from moorage.cli.asking import (
    DOES_NOT_FIT,
    elapsed_bar,
    print_json,
    progress_bar,
    ready_service,
    require_nodes,
)
from moorage.cli.common import Config, Format, Output, run, with_state_flags
from moorage.cli.question import Files, Namespace, ProfileName, Question, SearchSeconds
from moorage.cli.request_body import RequestBody
from moorage.cli.verdict import print_placements
from moorage.cli.what_if import WhatIf, with_what_if_flags
from moorage.documents.faults import Json, invalid
from moorage.service.assembly import Options


@with_what_if_flags
def place(
    start: WhatIf,
    all_or_nothing: Annotated[
        bool, typer.Option("--all-or-nothing", help="Place none unless all fit.")
    ] = False,
    commit: Annotated[
        bool, typer.Option("--commit", help="Keep the result in --state, or in the --server.")
    ] = False,
    search_seconds: SearchSeconds = None,
) -> None:
    """Say whether workloads, or a drain, would fit. Exits 0 if so, 1 if not, and 2 on bad input."""
    question = replace(
        start.question, all_or_nothing=all_or_nothing, commit=commit, search_seconds=search_seconds
    )

    async def ask() -> Json:
        question.require_subject()
        with question.faults_by_flag():
            if server := start.server():
                body = RequestBody.to_place(question)
                return await server.ask("/v1/placements", body, answers.Placements)
            return await _place_here(start.options, question)

    answer = run(ask())
    start.finish(answer, print_placements, answer["fits"])


@with_state_flags
def explain(
    options: Options,
    invocation: typer.Context,
    files: Files,
    namespace: Namespace = None,
    config: Config = None,
    profile: ProfileName = None,
    output: Output = Format.TEXT,
    server: remote.ServerUrl = None,
    token_file: remote.TokenFile = None,
    ca_file: remote.CaFile = None,
    timeout: remote.Timeout = remote.DEFAULT_SECONDS,
) -> None:
    """Say where one pod would go, and why. Exits 0 if it fits, 1 if not, and 2 on bad input."""
    question = Question(files, namespace, profile)

    async def ask() -> Json:
        options.config = config
        with question.faults_by_flag():
            if service := remote.chosen_server(invocation, server, token_file, ca_file, timeout):
                body = RequestBody.to_explain(question)
                return await service.ask("/v1/explain", body, answers.Explanation)
            return await _explain_here(options, question)

    answer = run(ask())
    if output is Format.JSON:
        print_json(answer)
    else:
        tables.print_explanation(answer)
        tables.print_warnings(answer["warnings"])
    if not answer["node"]:
        raise typer.Exit(DOES_NOT_FIT)


async def _place_here(options: Options, question: Question) -> Json:
    async with ready_service(options) as service:
        spec = question.to_place(service.profiles.stored_kinds, service.profiles.operators)
        if spec.commit and not options.state:
            raise invalid("needs --state FILE, or nothing would keep the result", "--commit")
        require_nodes(service, spec)
        if spec.search_seconds:
            with elapsed_bar("Placing", spec.search_seconds):
                return await service.place(spec)
        with progress_bar() as progress:
            return await service.place(spec, progress)


async def _explain_here(options: Options, question: Question) -> Json:
    async with ready_service(options) as service:
        spec = question.to_explain(service.profiles.stored_kinds, service.profiles.operators)
        require_nodes(service, spec)
        return await service.explain(spec)
