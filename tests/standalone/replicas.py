"""Services in this process, each on a port of its own and all on one state."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from moorage.api.server.server import http_server
from moorage.service.assembly import Options, assemble
from tests.harness.moorage import saved
from tests.support import CONFIG, ROOT, app_of, until


class Replica:
    def __init__(self, service, http):
        self.service, self.http = service, http

    async def call(self, method, path, body=None, status=200, **query):
        reply = await self.http.request(method, f"/v1/{path}", json=body, params=query)
        assert reply.status_code == status or (status, reply.status_code) == (200, 201), reply.text
        return reply.json()

    async def put_nodes(self, *nodes, **query):
        for each in nodes:
            await self.call("PUT", f"nodes/{each['metadata']['name']}", each, **query)

    async def commit(self, *pods, status=200, **more):
        return await self.call("POST", "placements", {"pods": pods, "commit": True, **more}, status)

    async def node_for(self, pod, **more):
        return (await self.commit(pod, **more))["placements"][0]["node"]

    async def release(self, name):
        await self.call("DELETE", f"pods/default/{name}")

    async def names(self, path="pods", **query):
        return [
            each["metadata"]["name"] for each in (await self.call("GET", path, **query))["items"]
        ]

    async def waiting(self, *pods, seconds=20, **more):
        """Start a commit, and return its task once it is in line."""
        before = len(line := self.service.writer.line)
        task = asyncio.create_task(self.commit(*pods, waitSeconds=seconds, **more))
        await until(lambda: len(line) > before)
        return task

    @asynccontextmanager
    async def watch(self, path="pods", **query):
        """Give a function that returns the next event."""
        async with self.http.stream("GET", f"/v1/{path}", params={"watch": True, **query}) as reply:
            assert reply.status_code == 200, await reply.aread()
            lines = reply.aiter_lines()

            async def next_event():
                return json.loads(await anext(lines))

            yield next_event


class State:
    """`a` and `b` are two replicas if the store can have them, and else the same one."""

    def __init__(self, location, folder):
        self.location, self._folder, self._running = location, folder, AsyncExitStack()
        self.is_shared = location.startswith("postgresql:")

    async def start(self, profile=None):
        self._profile = profile
        self.a = await self._running.enter_async_context(self.replica())
        self.b = (
            await self._running.enter_async_context(self.replica()) if self.is_shared else self.a
        )
        return self.a, self.b

    async def stop(self):
        await self._running.aclose()

    async def restart(self, pause=0):
        await self.stop()
        await asyncio.sleep(pause)
        return await self.start(self._profile)

    @asynccontextmanager
    async def replica(self):
        config = saved(self._folder, CONFIG | {"profiles": [self._profile or {}]})
        plugins = [ROOT / "examples" / "recipes"] if self._profile else []
        service = await assemble(Options(config, plugins, state=self.location))
        server, listener = http_server(app_of(service)), socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        async with service:
            serving = asyncio.create_task(server.serve([listener]))
            try:
                async with httpx.AsyncClient(base_url=url, timeout=30, verify=False) as http:
                    await until(lambda: not service.health().unready)
                    yield Replica(service, http)
            finally:
                service.end_long_requests()
                server.should_exit = True
                await serving
