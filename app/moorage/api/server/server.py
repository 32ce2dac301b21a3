"""Serving the application with uvicorn, on one listener or two."""

import asyncio
import gc
import logging
import signal
import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from moorage.api.app import create_app
from moorage.api.metrics import Metrics
from moorage.api.server.listeners import Listener
from moorage.api.wire.name_codec import NameCodec
from moorage.service.reload import Reloader
from moorage.service.service import Service

MAX_HEAD = 64 * 1024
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


async def serve(service: Service, reloader: Reloader, listeners: list[Listener]) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in flight."""
    metrics, loop = Metrics(service), asyncio.get_running_loop()
    servers = [http_server(create_app(service, metrics, e.access), e.tls) for e in listeners]

    def stop(*_: object) -> None:
        for server in servers:
            server.force_exit, server.should_exit = server.should_exit, True
        loop.call_soon_threadsafe(service.end_long_requests)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    if hasattr(signal, "SIGHUP"):
        loop.add_signal_handler(signal.SIGHUP, reloader.request)
    async with asyncio.TaskGroup() as tasks:
        background = [tasks.create_task(each) for each in (reloader.run(), _warm_up(service))]
        pairs = zip(servers, listeners, strict=True)
        await asyncio.gather(*(server.serve([each.socket]) for server, each in pairs))
        for task in background:
            task.cancel()


async def _warm_up(service: Service) -> None:
    """Once the state is in, take over from an earlier run, and build what the first calls need."""
    gc.set_threshold(*_GC_WHILE_LISTING)
    while service.informer.health().unready:
        await asyncio.sleep(0.01)
    service.cluster.image("")
    service.cluster.table.by_membership(NameCodec).speed_up()
    service.inherit_parked_pods()
    gc.freeze()
    gc.set_threshold(*GC_THRESHOLDS)
    await service.informer.wait_for_first_lists()
    gc.freeze()


def http_server(app: FastAPI, tls: ssl.SSLContext | None = None) -> uvicorn.Server:
    """Return a uvicorn server for one listener's application."""
    logging.getLogger("uvicorn.error").addFilter(_is_not_about_upgrades)
    config = uvicorn.Config(
        app,
        # httptools drops the body of a request that offers an upgrade, and has no header limit.
        http="h11",
        h11_max_incomplete_event_size=MAX_HEAD,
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


def _is_not_about_upgrades(record: logging.LogRecord) -> bool:
    """Java's HttpClient offers HTTP/2 with every request, and declining that is no fault."""
    return not str(record.msg).startswith(("Unsupported upgrade", "No supported WebSocket"))
