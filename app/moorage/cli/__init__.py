"""The `moorage` command."""

import io
import sys

import typer

from moorage.cli import logs
from moorage.cli.check import check
from moorage.cli.compare import compare
from moorage.cli.convert import convert
from moorage.cli.copy_state import copy_state
from moorage.cli.place import explain, place
from moorage.cli.plan import plan
from moorage.cli.scheduler_config import scheduler_config
from moorage.cli.serve import serve

app = typer.Typer(
    help="kube-scheduler's decisions behind HTTP, extensible in Python.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.callback()
def _prepare_output() -> None:
    logs.escape_unconfigured()
    # JSON and YAML are UTF-8 whatever the locale says.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")


for command in (serve, explain, place, compare, check, convert, scheduler_config, copy_state):
    app.command()(command)
app.add_typer(plan, name="plan")
