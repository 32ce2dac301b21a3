"""Kubeconfigs, credential plugins, proxies, and a stand-in API server that answers on cue."""

import asyncio
import base64
import json
import socket
from contextlib import AsyncExitStack, suppress

import pytest
from aiohttp import web

from moorage.stores.kubernetes.client import connect

EXEC_VERSION = "client.authentication.k8s.io/v1"
HANG, DROP = object(), object()


def config(cluster, user=None, name="it"):
    return {
        "apiVersion": "v1", "kind": "Config", "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
    }  # fmt: skip


def kubeconfig(folder, cluster, user=None, name="it"):
    """Write a kubeconfig with one context, over any earlier one of that name."""
    (file := folder / f"{name}.kubeconfig").write_text(json.dumps(config(cluster, user, name)))
    return file


class Plugin:
    """An exec plugin that notes each request, then does what it was last told to."""

    def __init__(self, folder, **status):
        self.file, self._log = folder / "plugin", folder / "plugin.log"
        self.stanza = {
            "command": str(self.file), "apiVersion": EXEC_VERSION, "interactiveMode": "Never"
        }  # fmt: skip
        self._log.touch()
        self.gives(**status)

    def gives(self, **status):
        reply = {"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status}
        self.does(f"cat <<'END'\n{json.dumps(reply)}\nEND")

    def does(self, script):
        new = self.file.with_suffix(".new")
        new.write_text(f'#!/bin/sh\nprintenv KUBERNETES_EXEC_INFO >> "{self._log}"\n{script}\n')
        new.chmod(0o755)
        new.replace(self.file)

    def requests(self):
        return [json.loads(line) for line in self._log.read_text().splitlines() if line]


class StandIn:
    """Gives its `script` of replies, then 200 to an accepted token and 401 to another."""

    def __init__(self):
        self.script, self.seen, self.bodies = [], [], []
        self.accepts = self.url = None

    def tokens(self):
        return [each.headers.get("Authorization", "").removeprefix("Bearer ") for each in self.seen]

    async def answer(self, request):
        body = await request.text()
        self.seen.append(request)
        self.bodies.append(body)
        usual = 200 if self.accepts is None or self.tokens()[-1] in self.accepts else 401
        reply = self.script.pop(0) if self.script else usual
        if reply is DROP:
            request.transport.abort()
        if reply is DROP or reply is HANG:
            await asyncio.Future()
        if isinstance(reply, dict):
            return web.json_response(reply)
        status, pause = reply if isinstance(reply, tuple) else (reply, None)
        headers = {} if pause is None else {"Retry-After": str(pause)}
        return web.json_response({"message": f"reply {status}"}, status=status, headers=headers)


class Loopback:
    """Starts servers and clients that end with the test."""

    def __init__(self, folder, stack):
        self._folder, self._stack = folder, stack

    async def server(self, *script, tls=None):
        stand_in = StandIn()
        stand_in.script += script
        runner = web.ServerRunner(web.Server(stand_in.answer, handler_cancellation=True))
        await runner.setup()
        self._stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        stand_in.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
        return stand_in

    async def connect(self, files, context=None, in_cluster=False):
        api = await connect(files and str(files), context, in_cluster)
        self._stack.push_async_callback(api.close)
        return api

    async def client(self, server, user=None, cluster=None):
        where = {"server": server.url} | (cluster or {})
        return await self.connect(kubeconfig(self._folder, where, user))

    async def proxy(self, scheme, tls=None):
        """Start a CONNECT or SOCKS5 proxy to loopback. Return its URL and the ports asked for."""
        ports = []

        async def relay(reader, writer):
            with suppress(OSError):
                while data := await reader.read(65536):
                    writer.write(data)
            writer.close()

        async def tunnel(reader, writer):
            if scheme == "socks5":
                await reader.readexactly((await reader.readexactly(2))[1])
                writer.write(b"\5\0")
                asked = await reader.readexactly(10)
                assert socket.inet_ntoa(asked[4:8]) == "127.0.0.1"
                port, granted = int.from_bytes(asked[8:]), b"\5\0\0\1" + bytes(6)
            else:
                head = await reader.readuntil(b"\r\n\r\n")
                assert b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss") in head
                target = head.split()[1]
                port, granted = int(target.rpartition(b":")[2]), b"HTTP/1.1 200 OK\r\n\r\n"
            ports.append(port)
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(granted)
            await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer))

        server = await asyncio.start_server(tunnel, "127.0.0.1", 0, ssl=tls)
        self._stack.callback(server.close)
        login = "" if scheme == "socks5" else "me:p%40ss@"
        return f"{scheme}://{login}127.0.0.1:{server.sockets[0].getsockname()[1]}", ports


@pytest.fixture
async def loopback(tmp_path, monkeypatch):
    """Servers and clients, out of reach of the user's own kubeconfig."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    async with AsyncExitStack() as stack:
        yield Loopback(tmp_path, stack)
