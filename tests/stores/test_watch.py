"""Faults that a real API server cannot be made to show on cue."""

import asyncio
import json
from urllib.parse import parse_qs, urlsplit

import pytest

from moorage.cluster.state import Cluster
from moorage.kube import kinds
from moorage.stores.kubernetes.client import connect
from moorage.stores.kubernetes.reflector import Reflector
from tests.harness.programs import free_port
from tests.stores.api_server import kubeconfig
from tests.support import node, parsed, pod, until

SILENCE, DROP = object(), object()


def listing(*names, version="1", more=None):
    return 200, [
        {"metadata": {"resourceVersion": version, "continue": more}, "items": [*map(node, names)]}
    ]


def event(what, item, version="2"):
    return {
        "type": what,
        "object": item | {"metadata": item["metadata"] | {"resourceVersion": version}},
    }


def watching(*events, then=SILENCE):
    return 200, [*events, then]


@pytest.fixture
async def mirror(tmp_path):
    """Run a reflector of nodes against a server that gives these replies in turn, then idles."""
    tasks, servers, clients = [], [], []

    async def start(*replies, max_age=60, kind=kinds.NODE, as_proxy=False):
        script, cluster, asked = list(replies), Cluster(), []

        async def answer(reader, writer):
            tasks.append(asyncio.current_task())
            target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            query = {key: value for key, (value,) in parse_qs(urlsplit(target).query).items()}
            asked.append((query, sorted(cluster.table.row_of)))
            status, parts = script.pop(0) if script else watching()
            writer.write(
                b"HTTP/1.1 %d x\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n" % status
            )
            for part in parts:
                if part is SILENCE:
                    await reader.read()
                if part is SILENCE or part is DROP:
                    break
                line = (part if isinstance(part, bytes) else json.dumps(part).encode()) + b"\n"
                writer.write(b"%x\r\n%b\r\n" % (len(line), line))
            else:
                writer.write(b"0\r\n\r\n")
            writer.close()

        servers.append(server := await asyncio.start_server(answer, "127.0.0.1", 0))
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        proxied = {"server": f"http://127.0.0.1:{free_port()}", "proxy-url": url}
        file = kubeconfig(tmp_path, proxied if as_proxy else {"server": url})
        clients.append(api := await connect(str(file), None, False))
        reflector = Reflector(api, cluster, kind, max_age)
        reflector.asked, reflector.names = asked, lambda: sorted(cluster.table.row_of)
        reflector.cluster = cluster
        tasks.append(asyncio.create_task(reflector.run()))
        return reflector

    yield start
    for task in tasks:
        task.cancel()
    for server in servers:
        server.close()
    for api in clients:
        await api.close()


async def test_an_expired_watch_lists_again(mirror):
    expired = {"type": "ERROR", "object": {"code": 410, "message": "too old"}}
    reflector = await mirror(listing("a", "b"), watching(expired), listing("b", "c", version="9"))
    await until(lambda: len(reflector.asked) == 4)
    assert (reflector.names(), reflector.asked[3][0]["resourceVersion"]) == (["b", "c"], "9")


async def test_an_expired_list_starts_over_and_half_of_it_is_never_used(mirror):
    pages = [listing("old", more="x"), (410, [{}]), listing("a", more="y"), listing("b")]
    reflector = await mirror(*pages)
    await until(lambda: not reflector.unready())
    assert [(query.get("continue"), seen) for query, seen in reflector.asked[:4]] == [
        *((None, []), ("x", []), (None, []), ("y", []))
    ]
    assert reflector.names() == ["a", "b"]


@pytest.mark.parametrize(
    "failure", [(429, [{}]), (500, [b"<html>"]), (200, [b"<html>"]), (200, [{}])]
)
async def test_a_refused_or_garbled_list_is_retried(mirror, failure):
    reflector = await mirror(failure, failure, listing("a"))
    await until(lambda: not reflector.unready())
    assert reflector.names() == ["a"]


@pytest.mark.parametrize("end", [DROP, SILENCE], ids=["dropped", "silently dead"])
async def test_a_broken_watch_resumes_where_it_was(mirror, end):
    first, second = event("ADDED", node("b"), "5"), event("DELETED", node("a"), "6")
    reflector = await mirror(listing("a"), watching(first, then=end), watching(second), max_age=3)
    await until(lambda: reflector.names() == ["b"])
    assert (reflector.asked[2][0]["resourceVersion"], reflector.lists) == ("5", 1)


async def test_state_that_is_too_old_is_not_ready(mirror):
    reflector = await mirror(listing("a"), *[(503, [{}])] * 99, max_age=0.5)
    await until(reflector.names)
    await until(reflector.unready)
    assert reflector.unready() == "the API server answers 503"


async def test_a_malformed_object_never_stops_a_watch(mirror):
    bad = [
        event("ADDED", node("bad", cpu="lots")),
        {"type": "ADDED", "object": {"metadata": None}},
        b"{]",
    ]
    reflector = await mirror(listing(), watching(*bad, event("ADDED", node("good"))))
    await until(reflector.names)
    assert (reflector.names(), reflector.skipped, len(reflector.asked)) == (["good"], 3, 2)


RESIZED = {"name": "main", "resources": {}, "allocatedResources": {"cpu": "3"}}


@pytest.mark.parametrize(
    ("labels", "status", "cpu", "changes"),
    [
        ({}, {"conditions": [{"type": "Ready", "status": "True"}]}, 100, False),
        ({}, {"conditions": [{"type": "Ready", "status": "False"}]}, 100, True),
        ({"app": "x"}, {}, 100, True),
        ({}, {"containerStatuses": [RESIZED]}, 3000, True),
    ],
)
async def test_a_pod_event_changes_the_state_only_if_scheduling_can_tell(
    mirror, labels, status, cpu, changes
):
    running = {"phase": "Running"}
    added = event("ADDED", pod(on="a") | {"status": running})
    modified = event("MODIFIED", pod(on="a", labels=labels) | {"status": running | status}, "3")
    cluster = (await mirror(listing(), watching(added, modified), kind=kinds.POD)).cluster
    await until(lambda: (known := cluster.pod("default/pod")) and known.resource_version == "3")
    known = cluster.pod("default/pod")
    assert (known.labels, known.requests["cpu"], cluster.version > 1) == (labels, cpu, changes)
    assert parsed(known.manifest).requests == known.requests


async def test_lists_and_watches_go_through_the_kubeconfigs_proxy(mirror):
    reflector = await mirror(listing("a"), watching(event("ADDED", node("b"))), as_proxy=True)
    await until(lambda: reflector.names() == ["a", "b"])
    assert "watch" in reflector.asked[1][0]
