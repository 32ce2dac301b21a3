"""The `moorage` command."""

import io
import re
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from moorage.cli import logs
from moorage.cli.check import check
from moorage.cli.compare import compare
from moorage.cli.convert import convert
from moorage.cli.copy_state import copy_state
from moorage.cli.place import explain, place
from moorage.cli.plan import plan
from moorage.cli.scheduler_config import scheduler_config
from moorage.cli.serve import serve

_DATABASE = re.compile(r"(--[\w-]+=)?postgres(ql)?://")


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a database's URL out of its place, where an error would show its password."""
        words = [arg for arg in args if arg != "--"]
        copied = words[1:3] if words[:1] == ["copy-state"] else []
        for at, arg in enumerate(args):
            has_flag = arg.startswith("--state=") or args[at - 1 : at] == ["--state"]
            if _DATABASE.match(arg) and not (has_flag or arg in copied):
                ctx.fail(
                    f"Argument {at + 1} is a PostgreSQL URL, which belongs after --state, "
                    "or as the FROM or TO of copy-state."
                )
        return super().parse_args(ctx, args)


app = typer.Typer(
    cls=_Commands,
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
