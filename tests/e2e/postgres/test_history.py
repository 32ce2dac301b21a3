"""Replicas whose place in the log is gone, and formats that they cannot use."""

import asyncio

import pytest

from moorage.sdk import Kind
from moorage.stores import postgres as store
from moorage.stores import standalone
from moorage.stores.locations import copy_state
from tests.e2e.postgres.processes import command
from tests.harness.programs import wait_for
from tests.support import node, pod, until

EMPTY = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"


async def version_of(replica):
    return (await replica.call("GET", "pods"))["metadata"]["resourceVersion"]


def is_gone(event):
    return (event["type"], event["object"].get("code")) == ("ERROR", 410)


async def test_a_replica_that_is_behind_the_log_loads_anew(state, postgres, location, monkeypatch):
    monkeypatch.setattr(store, "KEPT_CHANGES", 2)
    monkeypatch.setattr(store, "PRUNE_EVERY", 1)
    monkeypatch.setattr(store, "FROZEN_SECONDS", 1000)  # No time-out may end a deadlock.
    a, b = await state.start()
    await a.put_nodes(node("n"))
    await a.commit(pod("old"))
    since = await version_of(b)
    async with b.watch(resourceVersion=since) as event:
        async with b.service.store._writing:  # It reads no change meanwhile.
            await a.release("old")
            for name in "pqrs":
                await a.commit(pod(name, "1"))
            body = {"pods": [pod("late", "1")], "commit": True}
            late = asyncio.create_task(b.http.post("/v1/placements", json=body))
            await until(lambda: b.service.store._turns._holding)
        assert is_gone(await event())
    assert (await late).status_code == 503 or not (await late).json()["fits"]
    await until(lambda: not b.service.health().unready)
    assert await b.names() == list("pqrs")
    await b.call("GET", "pods", status=410, watch=True, resourceVersion=since)
    assert postgres.sql(location, "SELECT count(*) FROM moorage_changes") == "3"


@pytest.mark.parametrize("tool", ["copy-state", "pg_dump"])
async def test_replicas_wait_for_a_restore_and_then_load_it(
    state, postgres, location, tmp_path, monkeypatch, tool
):
    monkeypatch.setattr(standalone, "RETRY_SECONDS", 0.02)
    a, b = await state.start()
    backup = str(tmp_path / "backup")
    await a.put_nodes(node("n"))
    await a.commit(pod("kept"), leaseSeconds=1000)
    if tool == "pg_dump":
        await asyncio.to_thread(postgres.run, tool, location, "-f", backup)
    else:
        await copy_state(location, backup)
    await a.commit(pod("lost"))
    since = await version_of(b)

    async with b.watch(resourceVersion=since) as event:
        await asyncio.to_thread(postgres.sql, location, EMPTY)
        assert is_gone(await event())
    await until(lambda: all("restore it" in (e.service.health().unready or "") for e in (a, b)))
    await a.call("PUT", "nodes/m", node("m"), status=503)
    if tool == "pg_dump":
        restore = "psql", location, "-X", "-v", "ON_ERROR_STOP=1", "-1", "-f", backup
        await asyncio.to_thread(postgres.run, *restore)
    else:
        await copy_state(backup, location)

    await until(lambda: not (a.service.health().unready or b.service.health().unready))
    assert await a.names() == await b.names() == ["kept"]
    assert await b.call("POST", "pods/default/kept/renew") == {"leaseSeconds": 1000}
    restored = await version_of(b)
    await a.commit(pod("new"), pod("newer"))
    for replica in (a, b):
        async with replica.http.stream(
            "GET", f"/v1/pods?watch=true&resourceVersion={since}"
        ) as old:
            assert old.status_code == 410
        async with replica.watch(resourceVersion=restored) as event:
            assert (await event())["object"]["metadata"]["name"] == "new"


async def test_a_new_kind_is_loaded_during_a_turn(state):
    a, _ = await state.start()
    racks = Kind("example.com/v1", "Rack", "racks", namespaced=False)
    async with a.service.store.turn():
        await a.service.store.follow([racks])
        await a.put_nodes(node("n"))
    assert await a.names("nodes") == ["n"]


def test_a_newer_format_is_refused_and_left_alone(serve, postgres, location, tmp_path):
    serve().kill()
    postgres.sql(location, "UPDATE moorage_store SET format = 99")
    replica = serve(ready=False)
    wait_for(lambda: "from a newer Moorage" in replica.http.get("/readyz").text, "refusal")
    assert replica.commit(pod()).status_code == 503
    status, output = command("copy-state", location, tmp_path / "copy.db")
    assert (status, "from a newer Moorage" in output) == (2, True)
    assert postgres.sql(location, "SELECT format FROM moorage_store") == "99"
