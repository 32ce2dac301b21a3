"""Swapping in new profiles when a file, or the API server's version, changes."""

import asyncio
import logging
import math
import time
from contextlib import suppress
from pathlib import Path

from moorage.documents.faults import InvalidInput
from moorage.errors import NotReady, SchedulingError
from moorage.service.assembly import Options, load_profiles
from moorage.service.service import Service
from moorage.stores.kubernetes.server_version import ServerVersion

log = logging.getLogger("moorage.reload")

POLL_SECONDS, RETRY_SECONDS = 0.5, 15
VERSION_SECONDS = 60


def fingerprint(options: Options) -> dict[Path, bytes | None]:
    """Return the watched files' contents, which unlike their times show a ConfigMap's swap."""
    plugins = (sorted(path.glob("*.py")) if path.is_dir() else [path] for path in options.plugins)
    files = [*filter(None, [options.config]), *(file for found in plugins for file in found)]
    return {file: _contents(file) for file in files}


class Reloader:
    """Watches the configuration and plugin files, and gives the service new profiles."""

    def __init__(
        self, service: Service, options: Options, loaded: dict[Path, bytes | None]
    ) -> None:
        """`loaded` is the fingerprint from before the service's files were read."""
        self._service, self._options, self._loaded = service, options, loaded
        self._requested, self._retry_at = asyncio.Event(), math.inf

    def request(self) -> None:
        """Reload now, even if no file has changed."""
        self._requested.set()

    async def run(self) -> None:
        """Poll the files, and the API server's version if that is followed, until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            if server := self._service.server_version:
                tasks.create_task(self._follow_version(server))
            await self._follow_files()

    async def _follow_version(self, server: ServerVersion) -> None:
        asked_at = time.monotonic()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            # After an outage at the start, the watches show when it is worth asking again.
            is_back = not (server.has_answered or self._service.informer.health().is_failing)
            if is_back or time.monotonic() > asked_at + VERSION_SECONDS:
                before = server.features or self._service.profiles.features
                await server.ask()
                asked_at = time.monotonic()
                if server.features not in (None, before):
                    self.request()

    async def _follow_files(self) -> None:
        previous = self._loaded
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._requested.wait(), POLL_SECONDS)
            now = fingerprint(self._options)
            # Half a file can be valid, so wait for it to stop changing.
            asked = self._requested.is_set() or time.monotonic() > self._retry_at
            if asked or self._loaded != now == previous:
                self._requested.clear()
                self._loaded, self._retry_at = now, math.inf
                await self._reload()
            previous = now

    async def _reload(self) -> None:
        service, options = self._service, self._options
        server = service.server_version
        features = (server.features if server else None) or service.profiles.features
        try:
            await service.adopt(load_profiles(options.source(), options.catalogue(), features))
        except Exception as error:
            explained = isinstance(error, InvalidInput | SchedulingError)
            log.error("keeping the old profiles: %s", error, exc_info=not explained)
            service.reload_error = str(error) or type(error).__name__
            if isinstance(error, NotReady):  # The files are fine, and what they need may come.
                self._retry_at = time.monotonic() + RETRY_SECONDS
        else:
            log.info("reloaded; the configuration is %s", service.profiles.configuration.hash)
            service.reload_error = None
        service.reloads["error" if service.reload_error else "ok"] += 1


def _contents(file: Path) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() else None  # A pipe can be read only once.
    except OSError:
        return None
