"""The options and the error handling that commands share."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from moorage.cli.logs import printable_lines
from moorage.documents.faults import InvalidInput
from moorage.errors import SchedulingError
from moorage.kube.features import NEWEST, OLDEST
from moorage.service.assembly import Options

T = TypeVar("T")

BAD_INPUT, FAILED = 2, 3


class Format(StrEnum):
    """The values of `--output`."""

    TEXT = "text"
    JSON = "json"


class WideFormat(StrEnum):
    """The values of `--output` where text sums up a long answer, and wide lists all of it."""

    TEXT = "text"
    WIDE = "wide"
    JSON = "json"


def option(flag: str, text: str, *more_flags: str, **settings: Any) -> Any:
    """Declare a flag together with its MOORAGE_* variable."""
    variable = "MOORAGE_" + flag.lstrip("-").replace("-", "_").upper()
    return typer.Option(flag, *more_flags, help=text, envvar=variable, **settings)


def _state(flag: str, text: str, **settings: Any) -> Any:
    return option(flag, text, rich_help_panel="State", **settings)


Config = Annotated[
    Path | None, option("--config", "A scheduler configuration. Default: kube-scheduler's own.")
]
Plugins = Annotated[
    list[Path] | None, option("--plugins", "A Python file, or a folder of them. Repeatable.")
]
KubernetesVersion = Annotated[
    str | None,
    option(
        "--kubernetes-version",
        f"Whose behaviour and defaults apply, {OLDEST.version} to {NEWEST.version}. "
        f"Default: the API server's if attached, else {OLDEST.version}.",
        metavar="VERSION",
    ),
]
Output = Annotated[Format, typer.Option("--output", "-o", help="How to print the result.")]
WideOutput = Annotated[
    WideFormat, typer.Option("--output", "-o", help="text sums up long tables; wide does not.")
]


def _state_flags(
    plugins: Plugins = None,
    kubernetes_version: KubernetesVersion = None,
    kubeconfig: Annotated[
        str | None, _state("--kubeconfig", "Attach to this kubeconfig's cluster.", metavar="FILE")
    ] = None,
    context: Annotated[
        str | None,
        _state(
            "--context",
            "Attach to this context of --kubeconfig, else of KUBECONFIG or ~/.kube/config.",
            metavar="NAME",
        ),
    ] = None,
    in_cluster: Annotated[
        bool, _state("--in-cluster", "Attach as the pod's service account.")
    ] = False,
    cluster: Annotated[
        list[Path] | None,
        _state("--cluster", "Objects as `kubectl get -o yaml` writes. Repeatable."),
    ] = None,
    demo: Annotated[bool, _state("--demo", "A made-up cluster with three profiles.")] = False,
    state: Annotated[
        str | None,
        _state(
            "--state",
            "Keep standalone state in this SQLite file, or at a postgresql:// URL.",
            metavar="FILE|URL",
        ),
    ] = None,
) -> Options:
    return Options(
        None,
        plugins or [],
        kubeconfig,
        in_cluster,
        cluster or [],
        demo,
        state,
        context,
        kubernetes_version=kubernetes_version,
    )


def with_flags(gather: Callable[..., object]) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Give a command the flags of `gather`, and pass it their result as its first argument."""
    shared = inspect.signature(gather).parameters

    def decorate(command: Callable[..., T]) -> Callable[..., T]:
        _, *own = inspect.signature(command).parameters.values()

        def whole(**values: Any) -> T:
            return command(gather(**{name: values.pop(name) for name in shared}), **values)

        # By keyword, a parameter without a default may follow one that has one.
        flags = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]
        whole.__name__, whole.__doc__ = command.__name__, command.__doc__
        whole.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
        whole.__annotations__ = {each.name: each.annotation for each in flags}
        return whole

    return decorate


def with_state_flags(command: Callable[..., T]) -> Callable[..., T]:
    """Give a command the flags above, and pass them to it as its first argument."""
    return with_flags(_state_flags)(command)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a message and an exit code, never a traceback, for what is not Moorage's bug."""
    try:
        yield
    except (InvalidInput, SchedulingError) as error:
        print(printable_lines(str(error)), file=sys.stderr)
        raise typer.Exit(BAD_INPUT if isinstance(error, InvalidInput) else FAILED) from None


def run(main: Coroutine[Any, Any, T]) -> T:
    """Run a command's coroutine on uvloop, and end plainly if it fails."""
    with plain_errors():
        if sys.platform == "win32":
            return asyncio.run(main)
        import uvloop

        return uvloop.run(main)
