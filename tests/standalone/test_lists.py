"""Selecting, paging and watching."""

import pytest

from moorage.stores import events
from tests.support import node, pod, until


def brief(event):
    return event["type"], event["object"]["metadata"]["name"]


def version(item):
    return item["metadata"]["resourceVersion"]


async def filled(state):
    a, b = await state.start()
    await a.put_nodes(node("m", labels={"pool": "old"}), node("n", unschedulable=True))
    await a.commit(
        *(pod(f"{app}-{i}", labels={"app": app}) for app in ("web", "db") for i in (1, 2))
    )
    return a, b


async def test_selectors(state):
    _, b = await filled(state)
    assert await b.names(labelSelector="app=web") == ["web-1", "web-2"]
    assert await b.names(labelSelector="app notin (web)", fieldSelector="metadata.name!=db-1") == [
        "db-2"
    ]
    assert len(await b.names(fieldSelector="spec.nodeName=m,status.phase=Running")) == 4
    assert await b.names(node="n") == await b.names(fieldSelector="metadata.namespace=lab") == []
    assert await b.names("nodes", labelSelector="!pool") == ["n"]
    assert await b.names("nodes", fieldSelector="spec.unschedulable=false") == ["m"]


async def test_a_parameter_that_cannot_be_heeded_is_an_error(state):
    a, _ = await filled(state)
    for method, path, query in (
        ("GET", "pods", {"labelSelctor": "app=web"}),
        ("GET", "pods", {"labelSelector": "app=(web"}),
        ("GET", "pods", {"fieldSelector": "spec.node=m"}),
        ("GET", "pods", {"continue": "nonsense"}),
        ("GET", "pods", {"limit": "1", "watch": "true"}),
        ("GET", "nodes", {"node": "m"}),
        ("GET", "decisions", {"name": "web-1"}),
        ("GET", "status", {"verbose": "1"}),
        ("DELETE", "pods/default/web-1", {"dryRun": "All"}),
        ("PUT", "nodes/m", {"lease": "5"}),
    ):
        problem = await a.call(method, path, status=422, **query)
        assert problem["errors"][0]["path"] == list(query)[-1]
    assert len(await a.names()) == 4


async def test_a_watch_from_a_paged_list_misses_nothing(state):
    a, b = await filled(state)
    first = await a.call("GET", "pods", limit=3)
    await a.commit(pod("aaa"))
    await b.release("db-1")
    rest = await b.call("GET", "pods", limit=3, **{"continue": first["metadata"]["continue"]})
    assert [e["metadata"]["name"] for e in first["items"] + rest["items"]] == [
        *("db-1", "db-2", "web-1", "web-2")
    ]
    assert rest["metadata"] == {"resourceVersion": version(first)}
    async with b.watch(resourceVersion=version(rest)) as event:
        added = await event()
    async with a.watch(resourceVersion=version(added["object"])) as event:
        deleted = await event()
    assert (brief(added), brief(deleted)) == (("ADDED", "aaa"), ("DELETED", "db-1"))
    assert deleted["object"]["status"]["reason"] == "Released"
    await until(lambda: not a.service.store.events.watch_count)


async def test_a_node_comes_and_goes_with_its_labels(state):
    a, b = await filled(state)
    async with b.watch("nodes", labelSelector="pool=old") as event:
        assert brief(await event()) == ("ADDED", "m")
        await a.put_nodes(node("m", "8", labels={"pool": "old"}), node("m"))
        await a.put_nodes(node("n", labels={"pool": "old"}))
        await a.call("DELETE", "nodes/n")
        assert [brief(await event()) for _ in range(4)] == [
            *(("MODIFIED", "m"), ("DELETED", "m"), ("ADDED", "n"), ("DELETED", "n"))
        ]


async def test_a_watch_ends_at_its_time_out_and_a_forgotten_version_is_gone(state):
    a, _ = await filled(state)
    old = version(await a.call("GET", "pods"))
    await a.commit(pod())
    reply = await a.http.get("/v1/pods?watch=true&timeoutSeconds=1")
    assert len(reply.text.splitlines()) == 5
    a, _ = await state.restart()
    await a.call("GET", "pods", status=410, watch=True, resourceVersion=old)


async def test_a_slow_watcher_is_dropped(state, monkeypatch):
    a, _ = await filled(state)
    monkeypatch.setattr(events, "KEPT_EVENTS", 2)
    log = a.service.store.events
    with log.watching(log.version, lambda _: True, None) as watch:
        for index in range(4):
            await a.commit(pod(f"more-{index}"))
        with pytest.raises(events.Expired):
            await anext(aiter(watch))


async def test_a_service_that_stops_takes_no_new_watch(state):
    a, _ = await state.start()
    a.service.end_long_requests()
    assert "is stopping" in (await a.call("GET", "pods", status=503, watch=True))["detail"]
