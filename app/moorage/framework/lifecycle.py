"""The life of a configuration's plugins: entered, refreshed, and exited after their last use."""

import asyncio
import inspect
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.framework.profile import Profile, Profiles
from moorage.framework.registry import fault_from
from moorage.sdk import Plugin

log = logging.getLogger("moorage.plugins")

ENTER_SECONDS, EXIT_SECONDS = 10.0, 4.0


@asynccontextmanager
async def running_plugins(profiles: Profiles, cluster: Cluster) -> AsyncIterator[None]:
    """Keep some profiles' plugins open and refreshed. Raise InvalidInput if one cannot start."""
    async with AsyncExitStack() as running:
        for profile in profiles:
            for plugin in profile.plugins.values():
                await running.enter_async_context(_open(plugin, profile))
        await asyncio.gather(*(each.refresh(cluster) for each in profiles.refreshers))
        for each in profiles.refreshers:
            running.push_async_callback(_stop, asyncio.create_task(each.run(cluster)))
        yield


@asynccontextmanager
async def _open(plugin: Plugin, profile: Profile) -> AsyncIterator[None]:
    """Give a plugin a task of its own: a task group that it opens belongs to the one it is in."""
    entered, closing = asyncio.Event(), asyncio.Event()
    task = asyncio.create_task(_live(plugin, profile, entered, closing))
    task.add_done_callback(lambda _: entered.set())
    try:
        await entered.wait()
        if task.done():
            task.result()
        yield
    finally:
        closing.set()
        await asyncio.wait([task])


async def _live(
    plugin: Plugin, profile: Profile, entered: asyncio.Event, closing: asyncio.Event
) -> None:
    name = type(plugin).__name__
    try:
        async with asyncio.timeout(ENTER_SECONDS):
            await plugin.__aenter__()
    except (Exception, SystemExit) as error:
        what = f"{name} failed to start in profile {profile.name}"
        raise InvalidInput([fault_from(error, inspect.getfile(type(plugin)), what)]) from error
    entered.set()
    try:
        await closing.wait()
    finally:
        try:
            async with asyncio.timeout(EXIT_SECONDS):
                await plugin.__aexit__(None, None, None)
        except (Exception, SystemExit):
            what = "failed to stop" if closing.is_set() else "was closed by a task that failed"
            log.exception('plugin "%s" %s', name, what, extra={"plugin": name})


async def _stop(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
