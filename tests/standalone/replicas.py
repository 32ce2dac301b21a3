"""Services in this process, each on a port of its own and all on one state."""

import asyncio
import json
import socket
from contextlib import AsyncExitStack, asynccontextmanager

import httpx

from moorage.api.server.server import http_server
from moorage.service.assembly import Options, assemble
from tests.harness.moorage import saved
from tests.standalone.clocks import DatabaseClock, FileClock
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

    async def waiting(self, *pods, seconds=300, **more):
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
        self._clock = DatabaseClock(location) if self.is_shared else FileClock()

    async def start(self, profile=None, *, alone=False):
        self._profile = profile
        self.a = self.b = await self._running.enter_async_context(self.replica())
        if self.is_shared and not alone:
            self.b = await self._running.enter_async_context(self.replica())
        return self.a, self.b

    async def stop(self):
        await self._running.aclose()

    async def restart(self, down_for=0):
        await self.stop()
        await self._clock.advance_while_down(down_for)
        return await self.start(self._profile)

    async def pass_time(self, seconds):
        """Let leases age while the service runs, and return once those that ended are released."""
        await self.age_leases(seconds)
        await (store := self.a.service.store).catch_up()
        await store.leases.lapsed()  # It may miss what another sweep marks at the same moment.
        while await store.leases.lapsed():
            await self.a.service.writer.expiry.sweep()

    async def age_leases(self, seconds):
        """Like `pass_time`, but leave the rest to the service's own sweeps."""
        store = self.a.service.store
        await store.leases.lapsed()  # The first look after a start gives each its deadline.
        await self._clock.advance(store, seconds)

    @asynccontextmanager
    async def replica(self):
        config = saved(self._folder, CONFIG | {"profiles": [self._profile or {}]})
        plugins = [ROOT / "examples" / "recipes"] if self._profile else []
        service = await assemble(Options(config, plugins, state=self.location))
        async with (
            service,
            serving(service) as url,
            httpx.AsyncClient(base_url=url, timeout=120, verify=False, trust_env=False) as http,
        ):
            await until(lambda: not service.health().unready)
            yield Replica(service, http)


@asynccontextmanager
async def serving(service):
    """Give a service's URL. uvicorn's own loop is left out, as it takes 0.2 s to stop."""
    server, listener = http_server(app_of(service)), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server.config.load()
    server.lifespan = server.config.lifespan_class(server.config)
    await server.startup([listener])
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        service.end_long_requests()
        server.servers[0].close()
        await until(lambda: not server.server_state.tasks)
        for connection in list(server.server_state.connections):
            connection.shutdown()
