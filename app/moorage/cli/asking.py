"""What the commands that ask share: a service without a server, and its output."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, nullcontext

import orjson
from rich.console import Console
from rich.progress import BarColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar

from moorage.documents.faults import Json, invalid
from moorage.documents.source import Source
from moorage.framework.profile import Profiles
from moorage.placement.spec import PlacementSpec
from moorage.service.assembly import Options, assemble_with
from moorage.service.service import Service
from moorage.simulation.placement import Progress
from moorage.stores.locations import file_of

DOES_NOT_FIT = 1
LIST_SECONDS = 120
_LONG_BATCH = 200


@asynccontextmanager
async def ready_service(options: Options) -> AsyncIterator[Service]:
    """Run a service without a server, once its state is loaded or has failed to load."""
    async with ready_service_with(options) as (service, _):
        yield service


@asynccontextmanager
async def ready_service_with(
    options: Options, *others: Source
) -> AsyncIterator[tuple[Service, list[Profiles]]]:
    """Like `ready_service`, with the profiles of other configurations for the same state."""
    file = file_of(options.state) if options.state else None
    if file and not (file.exists() or options.demo or options.cluster):
        raise invalid(f"{file} does not exist; seed it with --cluster", "--state")
    service, beside = await assemble_with(options, others)
    async with service:
        for _ in range(LIST_SECONDS * 20):
            health = service.informer.health()
            if not health.unready or health.is_failing:
                break
            await asyncio.sleep(0.05)
        yield service, beside


def require_nodes(service: Service, spec: PlacementSpec) -> None:
    """Raise InvalidInput if there are no nodes: "does not fit" would hide a forgotten flag."""
    if spec.cluster is None and not spec.add_nodes:
        service.informer.health().require_ready()
        if not service.cluster.table.nodes:
            raise invalid("there are no nodes; give --cluster, --kubeconfig, --state or --demo")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar on stderr, if that is a terminal and the batch turns out long."""
    console = Console(stderr=True)
    bar = ProgressBar(console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Placing")

    def advance(done: int, total: int) -> None:
        if done == 1 and total >= _LONG_BATCH:
            bar.start()
        bar.update(task, completed=done, total=total)

    try:
        yield advance
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def elapsed_bar(doing: str, search_seconds: float | None) -> Iterator[None]:
    """Show a pulsing bar and the time so far on stderr, if that is a terminal.

    It shows no share, since neither a plan nor a search knows how much work is left.
    """
    console = Console(stderr=True)
    label = f"{doing}, with a search of up to {search_seconds:g} s" if search_seconds else doing
    columns = label, BarColumn(), TimeElapsedColumn()
    bar = ProgressBar(*columns, console=console, transient=True)
    bar.add_task(doing, total=None)
    with bar if console.is_terminal else nullcontext():
        yield


def print_json(answer: Json) -> None:
    """Print an answer as indented JSON."""
    print(orjson.dumps(answer, option=orjson.OPT_INDENT_2).decode())
