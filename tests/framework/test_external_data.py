"""Data from outside: refreshes and lookups."""

import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from examples.recipes.inventory import Inventory
from moorage import testing
from moorage.errors import NotReady, PluginError
from moorage.sdk import Plugin, node_only
from tests.support import (
    CONFIG,
    Service,
    node,
    pod,
    profiles_of,
    until,
    with_plugins,
)

NODES = [node("a"), node("b")]


class Closures(Plugin):
    refresh_every, stale_after = 0.01, 0.3
    source = None

    async def refresh(self):
        self.closed = set(self.source)

    @node_only
    def filter_node(self, state, pod, node):
        return "closed" if node.name in self.closed else None


async def test_a_refresh_reaches_remembered_results_and_wakes_the_refused():
    mine = type("Mine", (Closures,), {"source": ["a", "b"], "stale_after": 60})
    async with Service([*NODES, pod()], plugins=[mine], attached=True) as service:
        assert (await service.verb("filter", pod()))["NodeNames"] == []
        mine.source = ["a"]
        await until(lambda: service.store.woken)
        assert await service.feasible(pod()) == ["b"]


@pytest.mark.parametrize(
    ("policy", "expected"),
    [("fail", 'plugin "Mine" has no fresh data at filter'), ("skip", ["a", "b"]), ("keep", ["b"])],
)
async def test_stale_data_has_the_stated_effect(policy, expected):
    mine = type("Mine", (Closures,), {"source": ["a"], "when_stale": policy})
    async with Service(NODES, plugins=[mine]) as service:
        mine.source = None
        await until(lambda: service.core.profiles.refreshers[0].is_stale)
        answer = await service.verb("filter", pod())
    assert (answer["Error"] or answer["NodeNames"]) == expected


async def test_a_lookup_blocks_no_other_request_and_has_a_deadline():
    release = threading.Event()

    class Slow(Plugin):
        def lookup(self, pod):
            return release.wait(30) if pod.name == "stuck" else "b"

        def filter_node(self, state, pod, node):
            return None if node.name == state.looked_up[self] else "not there"

    service = Service(NODES, plugins=[Slow])
    stuck = asyncio.create_task(service.verb("filter", pod("stuck")))
    assert (await service.verb("filter", pod()))["NodeNames"] == ["b"]
    assert await service.bind(pod(), "b") == ""
    assert not stuck.done()
    assert await stuck == {"Error": 'plugin "Slow" did not answer in time at lookup'}
    release.set()


@contextmanager
def serving(replies):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in replies else 404)
            self.end_headers()
            self.wfile.write(json.dumps(replies.get(self.path)).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_the_inventory_recipe():
    with serving({"/maintenance": ["a"], "/data-sets/faces": "c"}) as url:
        harness = testing.Harness([Inventory], [*NODES, node("c")], {"Inventory": {"url": url}})
        assert harness.place(pod("x", labels={"data-set": "faces"}), pod("y")) == ["c", "b"]
        with pytest.raises(PluginError, match="failed at lookup") as caught:
            harness.decide(pod(labels={"data-set": "unknown"}))
        assert "404" in str(caught.value.__cause__)


async def test_a_reload_waits_for_the_new_plugins_first_data():
    mine = type("Mine", (Closures,), {"source": ["a"], "stale_after": 60})
    async with Service(NODES, plugins=[mine]) as service:
        mine.source = None
        with pytest.raises(NotReady, match="has no data yet"):
            await service.core.adopt(
                profiles_of(CONFIG | {"profiles": [with_plugins("Mine")]}, [mine])
            )
        assert await service.feasible(pod()) == ["b"]


async def test_hung_lookups_starve_no_other_plugin_and_then_fail_at_once(monkeypatch, caplog):
    monkeypatch.setattr("moorage.framework.external_data.LOOKUP_SECONDS", 0.5)
    monkeypatch.setattr("moorage.framework.external_data.THREADS_PER_METHOD", 3)
    release, calls = threading.Event(), []

    class Hangs(Plugin):
        def lookup(self, pod):
            calls.append(pod.name)
            release.wait(60)

        def filter_node(self, state, pod, node): ...

    class Healthy(Plugin):
        def lookup(self, pod):
            return "b"

        def filter_node(self, state, pod, node):
            return None if node.name == state.looked_up[self] else "not there"

    profile = with_plugins("Hangs", "Healthy", Moorage={"optionalPlugins": ["Hangs"]})
    service = Service(NODES, profile, [Hangs, Healthy])
    for _ in "12":
        answers = await asyncio.gather(*(service.verb("filter", pod(f"p{i}")) for i in range(8)))
        assert [each["NodeNames"] for each in answers] == [["b"]] * 8
    assert (len(calls), 'plugin "Hangs" has every thread stuck' in caplog.text) == (3, True)
    release.set()
    async with asyncio.timeout(20):
        while "recovered" not in calls:
            await service.verb("filter", pod("recovered"))
