"""The flags that `place` and the plans share, and how their answers are printed."""

from collections.abc import Callable
from dataclasses import dataclass

import typer

from moorage.cli import remote, tables
from moorage.cli.asking import DOES_NOT_FIT, print_json
from moorage.cli.common import Config, WideFormat, WideOutput, with_flags, with_state_flags
from moorage.cli.question import (
    AddNodes,
    FailNodes,
    Namespace,
    OptionalFiles,
    ProfileName,
    Question,
    RemoveNodes,
)
from moorage.documents.faults import Json
from moorage.service.assembly import Options


@dataclass(frozen=True)
class WhatIf:
    """What the shared flags say: the question to start from, whom to ask, and how to print."""

    options: Options
    question: Question
    server: Callable[[], remote.Server | None]
    output: WideFormat

    def finish(self, answer: Json, as_text: Callable[[Json, int | None], None], ok: bool) -> None:
        """Print an answer, and exit with 1 unless it is `ok`. `as_text` is told the most rows."""
        if self.output is WideFormat.JSON:
            print_json(answer)
        else:
            as_text(answer, None if self.output is WideFormat.WIDE else tables.MOST_ROWS)
            tables.print_warnings(answer["warnings"])
        if not ok:
            raise typer.Exit(DOES_NOT_FIT)


@with_state_flags
def _flags(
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
) -> WhatIf:
    options.config = config
    nodes = add_nodes or (), remove_node or (), fail_node or ()
    return WhatIf(
        options,
        Question(files or (), namespace, profile, *nodes),
        lambda: remote.chosen_server(invocation, server, token_file, ca_file, timeout),
        output,
    )


with_what_if_flags = with_flags(_flags)
"""Gives a command these flags, and passes them to it as its first argument."""
