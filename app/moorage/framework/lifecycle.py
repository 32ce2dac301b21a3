"""The life of a configuration's plugins: entered, refreshed, and exited after their last use."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.framework.profile import Profile, Profiles
from moorage.framework.registry import fault_from
from moorage.sdk import Plugin

log = logging.getLogger("moorage.plugins")

ENTER_SECONDS, EXIT_SECONDS = 10.0, 4.0


class RunningPlugins:
    """An async context in which the plugins of some profiles are open and kept refreshed.

    One task of its own enters and exits them, since a plugin may open a task group or a cancel
    scope, which must end in the task that began it.
    """

    def __init__(self, profiles: Profiles, cluster: Cluster) -> None:
        self._profiles, self._cluster = profiles, cluster
        self._started, self._stopping = asyncio.Event(), asyncio.Event()

    async def __aenter__(self) -> Self:
        """Enter each plugin and give it its first data. Raise InvalidInput if one fails."""
        self._task = asyncio.create_task(self._run())
        self._task.add_done_callback(lambda _: self._started.set())
        try:
            await self._started.wait()
        except asyncio.CancelledError:
            self._task.cancel()
            raise
        if self._task.done():
            self._task.result()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop refreshing, and exit each plugin in reverse order."""
        self._stopping.set()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        refreshers = self._profiles.refreshers
        async with AsyncExitStack() as entered:
            for profile in self._profiles:
                for plugin in profile.plugins.values():
                    await entered.enter_async_context(_entered(plugin, profile))
            await asyncio.gather(*(each.refresh(self._cluster) for each in refreshers))
            async with asyncio.TaskGroup() as tasks:
                refreshing = [tasks.create_task(each.run(self._cluster)) for each in refreshers]
                self._started.set()
                await self._stopping.wait()
                for task in refreshing:
                    task.cancel()


@asynccontextmanager
async def _entered(plugin: Plugin, profile: Profile) -> AsyncIterator[None]:
    name = type(plugin).__name__
    try:
        async with asyncio.timeout(ENTER_SECONDS):
            await plugin.__aenter__()
    except (Exception, SystemExit) as error:
        what = f"{name} failed to start in profile {profile.name}"
        raise InvalidInput([fault_from(error, inspect.getfile(type(plugin)), what)]) from error
    try:
        yield
    finally:
        try:
            async with asyncio.timeout(EXIT_SECONDS):
                await plugin.__aexit__(None, None, None)
        except (Exception, SystemExit):  # The others must still be closed.
            log.exception('plugin "%s" failed to stop', name, extra={"plugin": name})
