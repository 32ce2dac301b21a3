"""Data from outside the cluster: refreshed in the background, or looked up for a pod."""

import asyncio
import inspect
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from moorage.cluster.state import Cluster
from moorage.errors import PluginError
from moorage.framework.hook import Step
from moorage.sdk import Plugin, Pod

LOOKUP_SECONDS = 2.0
REFRESH_SECONDS = 10.0
LOOKUPS_AT_ONCE = 16

# Their own, so that calls which hang cannot starve the state file's writes.
_THREADS = ThreadPoolExecutor(4 * LOOKUPS_AT_ONCE, "plugin")


def off_the_loop(method: Callable[..., Any]) -> Callable[..., Any]:
    """These two methods may be plain functions that block, so give those a thread."""
    return method if inspect.iscoroutinefunction(method) else partial(_in_thread, method)


async def _in_thread(method: Callable[..., Any], *arguments: object) -> Any:
    return await asyncio.get_running_loop().run_in_executor(_THREADS, method, *arguments)


class Feed:
    """One plugin's `refresh`, and how old its data is."""

    def __init__(self, plugin: Plugin, step: Step) -> None:
        self.plugin, self.refreshed_at = plugin, float("-inf")
        self._step, self._due = step, 0.0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() - self.refreshed_at > self.plugin.stale_after

    @property
    def blocks_decisions(self) -> bool:
        return self.is_stale and self.plugin.when_stale == "fail" and not self._step.is_optional

    def start_if_due(self, cluster: Cluster) -> asyncio.Task[None] | None:
        if time.monotonic() < self._due:
            return None
        self._due = float("inf")
        return asyncio.create_task(self._refresh(cluster))

    async def _refresh(self, cluster: Cluster) -> None:
        with suppress(PluginError):  # It is logged and counted, and the data grows stale.
            if await self._step.wait(asyncio.get_running_loop().time() + REFRESH_SECONDS):
                self.refreshed_at = time.monotonic()
        self._due = time.monotonic() + self.plugin.refresh_every
        cluster.forget_columns_of(self.plugin)


def refresh_due(feeds: Iterable[Feed], cluster: Cluster) -> list[asyncio.Task[None]]:
    return [task for feed in feeds if (task := feed.start_if_due(cluster))]


async def look_up(steps: list[tuple[Plugin, Step]], pod: Pod) -> None:
    """Run a profile's lookups together, and leave their results with the pod."""
    if not steps:
        return
    until = asyncio.get_running_loop().time() + LOOKUP_SECONDS
    results = await asyncio.gather(*(step.wait(until, pod) for _, step in steps))
    pod.looked_up = {
        plugin: result[0] for (plugin, _), result in zip(steps, results, strict=True) if result
    }
