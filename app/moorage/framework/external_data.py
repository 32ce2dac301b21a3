"""Data from outside the cluster: refreshed in the background, or looked up for a pod."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias

from moorage.cluster.state import Cluster
from moorage.errors import PluginError
from moorage.framework.hook import BadResult, Hook
from moorage.framework.pacing import deadline_in
from moorage.sdk import Plugin, Pod

LOOKUP_SECONDS = 2.0
REFRESH_SECONDS = 10.0
LOOKUPS_AT_ONCE = 16
THREADS_PER_METHOD = 64

Fetched: TypeAlias = tuple[object] | None
"""A method's result in a tuple, or None if an optional plugin failed."""
Lookup: TypeAlias = tuple[Plugin, Hook[[Pod], Fetched]]


def off_the_loop(method: Callable[..., Any]) -> Callable[..., Awaitable[Any]]:
    """Return `lookup` or `refresh` as a coroutine function. One that blocks runs in threads."""
    return method if inspect.iscoroutinefunction(method) else _InThreads(method).call


class _InThreads:
    """One blocking method with threads of its own, so that if it hangs it starves no other."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method, self._threads = method, ThreadPoolExecutor(THREADS_PER_METHOD, "plugin")
        self._hung: set[Future[Any]] = set()

    async def call(self, *arguments: object) -> Any:
        if len(self._hung) >= THREADS_PER_METHOD:
            raise BadResult("has every thread stuck in an earlier call")
        running = self._threads.submit(self._method, *arguments)
        try:
            return await asyncio.wrap_future(running)
        finally:
            if not (running.done() or running.cancel()):
                self._hung.add(running)
                running.add_done_callback(self._hung.discard)


class Refresher:
    """One plugin's `refresh`, and how old the data that it fetched is."""

    def __init__(self, plugin: Plugin, hook: Hook[[], Fetched]) -> None:
        self.plugin, self._hook = plugin, hook
        self._refreshed_at = float("-inf")

    @property
    def is_stale(self) -> bool:
        """Whether the last success is older than the plugin's `stale_after`."""
        return time.monotonic() - self._refreshed_at > self.plugin.stale_after

    @property
    def blocks_decisions(self) -> bool:
        """Whether every decision would now fail for want of this data."""
        return self.is_stale and self.plugin.when_stale == "fail" and not self._hook.is_optional

    async def refresh(self, cluster: Cluster) -> None:
        """Fetch the data once, and drop the columns that were made from the old."""
        with suppress(PluginError):  # It is logged and counted, and the data grows stale.
            if await self._hook.wait(deadline_in(REFRESH_SECONDS)):
                self._refreshed_at = time.monotonic()
        cluster.forget_columns_of(self.plugin)

    async def run(self, cluster: Cluster) -> None:
        """Refresh at the plugin's own interval until cancelled."""
        while True:
            await asyncio.sleep(self.plugin.refresh_every)
            await self.refresh(cluster)


async def look_up(lookups: Sequence[Lookup], pod: Pod, deadline: float = float("inf")) -> None:
    """Run a profile's lookups together, and leave their results with the pod."""
    if not lookups:
        return
    until = min(deadline_in(LOOKUP_SECONDS), deadline)
    results = await asyncio.gather(*(hook.wait(until, pod) for _, hook in lookups))
    pod.looked_up = {
        plugin: result[0] for (plugin, _), result in zip(lookups, results, strict=True) if result
    }
