"""Serving the application beside the scheduler's background work."""

import asyncio
import gc
import signal
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from moorage.api.app import Api
from moorage.api.server.front import Front
from moorage.api.server.listeners import Listener
from moorage.api.server.protocol import DirectProtocol
from moorage.api.wire.name_codec import NameCodec
from moorage.service.reload import Reloader
from moorage.service.service import Scheduler

# kube-scheduler reuses an idle connection for 90 s, and does not resend if it was just closed.
KEEP_ALIVE = 120
# Longer than any bind, and shorter than the 30 s after which a kubelet kills.
FINISH_SECONDS = 20
# The state is millions of objects and holds no cycles, so a full collection would stall every
# request to find next to nothing.
GC_THRESHOLDS = (10_000, 10, 100)
# More than a page of a list is made of, so that pages come and go without being searched.
_GC_WHILE_LISTING = (500_000, 10, 100)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # One signal must stop every listener, so `serve` handles them.


async def serve(scheduler: Scheduler, reloader: Reloader, listeners: list[Listener]) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in flight."""
    api, loop = Api(scheduler), asyncio.get_running_loop()
    servers = [http_server(api.front(each.access), each.tls) for each in listeners]

    def stop(*_: object) -> None:
        for server in servers:
            server.force_exit, server.should_exit = server.should_exit, True

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    if hasattr(signal, "SIGHUP"):
        loop.add_signal_handler(signal.SIGHUP, reloader.request)
    try:
        async with asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(each.run()) for each in (scheduler, reloader)]
            background.append(tasks.create_task(_warm_up(scheduler)))
            pairs = zip(servers, listeners, strict=True)
            await asyncio.gather(*(server.serve([each.socket]) for server, each in pairs))
            for task in background:
                task.cancel()
    finally:
        scheduler.store.close()


async def _warm_up(scheduler: Scheduler) -> None:
    """Once the state is in, take over from an earlier run, and build what the first calls need."""
    gc.set_threshold(*_GC_WHILE_LISTING)
    while scheduler.store.unready():
        await asyncio.sleep(0.01)
    scheduler.cluster.image("")
    scheduler.cluster.table.by_membership(NameCodec).speed_up()
    scheduler.inherit_parked_pods()
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)


def http_server(front: Front, tls: ssl.SSLContext | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        front,
        http=DirectProtocol,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE,
        timeout_graceful_shutdown=FINISH_SECONDS,
        ssl_context_factory=(lambda *_: tls) if tls else None,
    )
    return _Server(config)
