"""An attached service follows the version of its API server."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from moorage.service import reload
from moorage.service.assembly import Options, assemble
from moorage.stores.kubernetes.server_version import ServerVersion
from tests.harness.moorage import saved
from tests.stores.api_server import DROP, kubeconfig
from tests.support import CONFIG, client_of, enabled, until


@pytest.mark.parametrize(
    ("reply", "version", "has_answered"),
    [
        ({"major": "1", "minor": "35", "gitVersion": "v1.35.1"}, "1.35", True),
        ({"major": "1", "minor": "36+", "gitVersion": "v1.36.1-eks-abc"}, "1.36", True),
        ({"major": "", "minor": "", "gitVersion": "v1.36.4+k0s"}, "1.36", True),
        (
            {"major": "1", "minor": "37", "emulationMajor": "1", "emulationMinor": "35"},
            "1.35",
            True,
        ),
        ({"major": "1", "minor": "29"}, "1.34", True),
        ({"major": "1", "minor": "41"}, "1.37", True),
        ({"gitVersion": "v0.0.0-master"}, None, True),
        (403, None, True),
        (503, None, False),
        (DROP, None, False),
    ],
)
async def test_the_reply_is_read(loopback, reply, version, has_answered):
    server = ServerVersion(await loopback.client(await loopback.server(reply, reply)))
    await server.ask()
    assert (server.features and server.features.version) == version
    assert server.has_answered == has_answered


class EmptyCluster:
    """An API server with no objects, which is down while it has no `minor`."""

    def __init__(self, minor):
        self.minor, self.times_asked = minor, 0

    async def answer(self, request):
        if not self.minor:
            return web.json_response({}, status=503)
        if request.path == "/version":
            self.times_asked += 1
            return web.json_response({"major": "1", "minor": self.minor})
        if request.query.get("watch"):
            await asyncio.Future()
        return web.json_response({"metadata": {"resourceVersion": "1"}, "items": []})


@asynccontextmanager
async def attached(cluster, folder, **flags):
    runner = web.ServerRunner(web.Server(cluster.answer, handler_cancellation=True))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    file = kubeconfig(folder, {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"})
    options = Options(kubeconfig=str(file), **flags)
    try:
        async with await assemble(options) as service, asyncio.TaskGroup() as tasks:
            reloader = reload.Reloader(service, options, reload.fingerprint(options))
            reloading = tasks.create_task(reloader.run())
            yield service
            reloading.cancel()
    finally:
        await runner.cleanup()


async def shown(service):
    return (await client_of(service).get("/v1/status")).json()["kubernetesVersion"]


async def test_it_starts_with_the_servers_version_and_follows_an_upgrade(tmp_path, monkeypatch):
    monkeypatch.setattr(reload, "VERSION_SECONDS", 0)
    async with attached(cluster := EmptyCluster("35+"), tmp_path) as service:
        assert await shown(service) == "1.35"
        cluster.minor = "36+"
        await until(lambda: service.reloads["ok"])
        assert await shown(service) == "1.36"
        assert "NodeDeclaredFeatures" in service.profiles.select(None).plugins


async def test_the_flag_comes_first(tmp_path):
    async with attached(cluster := EmptyCluster("37"), tmp_path, kubernetes_version="1.35") as it:
        assert (await shown(it), cluster.times_asked) == ("1.35", 0)


async def test_a_newer_file_starts_while_the_server_is_down(tmp_path, caplog):
    profile = {"plugins": {"placementScore": enabled("NodeResourcesFit")}}
    config = saved(tmp_path, CONFIG | {"profiles": [profile]})
    async with attached(cluster := EmptyCluster(None), tmp_path, config=config) as service:
        assert await shown(service) == "1.36"
        assert "has not told its version, so Moorage decides as Kubernetes 1.36" in caplog.text
        cluster.minor = "37"
        await until(lambda: service.reloads["ok"])
        assert await shown(service) == "1.37"
