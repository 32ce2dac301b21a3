"""Writes that race, or whose reply is lost."""

import asyncio

import asyncpg
import pytest

from moorage.service.assembly import Options, assemble
from moorage.stores import leases, standalone
from moorage.stores import postgres as store
from tests.harness.moorage import saved
from tests.support import node, pod, until, with_plugins, with_uid

# What a write does, to be caught before it commits, or between that and its reply.
BEFORE, AFTER = "pg_sleep(100)", "set_config('synchronous_commit', 'on', true)"
CAUGHT = "FROM pg_stat_activity WHERE wait_event IN ('PgSleep', 'SyncRep')"


async def caught_commit(postgres, location, replica, when, **more):
    """Start a commit, and return its task once the server is holding up its write."""
    trigger = f"""
        CREATE FUNCTION hold_up() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM {when.replace("'", "''")}; RETURN NEW; END';
        CREATE TRIGGER hold_up BEFORE INSERT ON moorage_objects FOR EACH ROW
            WHEN (NEW.key = 'default/caught') EXECUTE FUNCTION hold_up()
    """
    postgres.sql(location, trigger)
    task = asyncio.create_task(replica.commit(pod("caught", "4"), **more))
    await until(lambda: postgres.sql(location, f"SELECT 1 {CAUGHT}"))
    return task


async def until_ready(*replicas):
    for each in replicas:
        await each.service.store.catch_up()
    await until(lambda: not any(each.service.health().unready for each in replicas))


@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
async def test_a_write_that_was_made_is_acknowledged_though_its_reply_was_lost(
    state, postgres, location, isolation
):
    name = location.rpartition("/")[2]
    postgres.sql(
        location, f"ALTER DATABASE {name} SET default_transaction_isolation = '{isolation}'"
    )
    a, b = await state.start()
    await a.put_nodes(node("n"))
    task = await caught_commit(postgres, location, a, AFTER)
    postgres.sql(location, f"SELECT pg_terminate_backend(pid) {CAUGHT}")
    assert (await task)["placements"][0]["node"] == "n"
    assert await a.names() == await b.names() == ["caught"]
    assert await a.node_for(pod("next", "4")) is None


async def test_one_that_was_not_made_holds_nothing(state, postgres, location):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    task = await caught_commit(postgres, location, a, BEFORE, status=503)
    postgres.sql(location, f"SELECT pg_terminate_backend(pid) {CAUGHT}")
    assert "nothing changed" in (await task)["detail"]
    assert await a.names() == await b.names() == []
    assert await a.node_for(pod("next", "4")) == "n"


async def test_one_that_cannot_be_settled_says_so_and_is_safe_to_repeat(
    state, postgres, location, monkeypatch
):
    monkeypatch.setattr(store, "SETTLE_SECONDS", 0.3)
    a, b = await state.start()
    await a.put_nodes(node("n"))
    task = await caught_commit(postgres, location, a, AFTER, status=503)
    with postgres.down():
        assert "safe to repeat" in (await task)["detail"]
    await until_ready(a, b)
    assert await a.node_for(pod("next", "4")) is None
    assert (await a.commit(pod("caught", "4")))["placements"][0]["message"] == "already placed"


async def test_a_write_that_the_database_refuses_changes_nothing(state, postgres, location):
    a, b = await state.start()
    await a.put_nodes(node("n"))
    postgres.sql(location, "ALTER TABLE moorage_objects ADD CHECK (key <> 'default/refused')")
    await a.commit(pod("fellow"), pod("refused"), status=507)
    assert await a.node_for(pod("next", "4")) == "n"
    assert await b.names() == ["next"]


async def test_downtime_of_the_database_expires_no_lease(state, postgres, location, monkeypatch):
    monkeypatch.setattr(leases, "DOWN_AFTER", 1.0)
    a, b = await state.start()
    await a.put_nodes(node("n"), leaseSeconds=1000)
    await a.commit(pod("job"), leaseSeconds=1000)
    await a.service.store.leases.lapsed()
    # No sweep runs between this and the crash, so the deadlines are past when the server returns.
    overdue = "SELECT FROM moorage_store FOR UPDATE; UPDATE moorage_leases SET ends_at = now()"
    postgres.sql(location, overdue)
    with postgres.down():
        await asyncio.sleep(1.1)
    await until_ready(a, b)
    await state.pass_time(0)
    assert await b.names() == ["job"]
    assert await b.node_for(pod("next")) == "n"
    await state.pass_time(1000)
    assert await b.names() == []


async def test_a_lease_that_is_locked_is_renewed_in_the_end_and_holds_up_no_other(state, location):
    a, _ = await state.start()
    await a.put_nodes(node("locked"), node("free"), leaseSeconds=1000)
    await (store := a.service.store).leases.lapsed()
    connection = await asyncpg.connect(location)
    await connection.execute("BEGIN; SELECT FROM moorage_leases WHERE key = 'locked' FOR UPDATE")
    locked, free, unknown = (
        asyncio.create_task(store.leases.renew([("nodes", name)]))
        for name in ("locked", "free", "unknown")
    )
    assert (await free, await unknown, locked.done()) == ({("nodes", "free"): 1000}, {}, False)
    await connection.close()
    assert await locked == {("nodes", "locked"): 1000}


async def test_binds_through_two_replicas_break_no_rule(state):
    a, b = await state.start(with_plugins("LicenceSeats", LicenceSeats={"seats": 3}))
    await a.put_nodes(node("m"), node("n"))
    asks = [((a, b)[i % 2], f"p{i}", "mn"[i // 6]) for i in range(12)]
    for replica, name, _ in asks:
        asked = with_uid(pod(name, labels={"example.com/seats": "1"}), name)
        reply = await replica.http.post("/filter", json={"Pod": asked, "NodeNames": ["m", "n"]})
        assert reply.json()["NodeNames"] == ["m", "n"]

    async def is_bound(replica, name, on):
        body = {"PodName": name, "PodNamespace": "default", "PodUID": name, "Node": on}
        return not (await replica.http.post("/bind", json=body)).json()["Error"]

    outcomes = await asyncio.gather(*(is_bound(*each) for each in asks))
    bound = sorted(name for (_, name, _), outcome in zip(asks, outcomes, strict=True) if outcome)
    assert len(bound) == 3
    assert await a.names() == await b.names() == bound


async def test_one_pod_committed_through_two_replicas_is_placed_once(state):
    a, b = await state.start()
    await a.put_nodes(*(node(f"n{i}") for i in range(4)))
    answers = await asyncio.gather(*(each.commit(pod()) for each in (a, b) * 4))
    rows = [each["placements"][0] for each in answers]
    assert len({row["node"] for row in rows}) == 1
    assert [row.get("message") for row in rows].count("already placed") == 7


async def test_a_request_that_is_stopped_leaves_no_change_half_applied(state, monkeypatch):
    monkeypatch.setattr(standalone, "POLL_SECONDS", 1000)
    a, b = await state.start()
    await a.put_nodes(node("n", room={"pods": "2000"}))
    async with b.watch() as event:
        await a.commit(*(pod(f"p{i}", "1m") for i in range(1000)))
        request = asyncio.create_task(b.service.store.catch_up())
        while not b.service.cluster.pods:
            await asyncio.sleep(0)
        request.cancel()
        assert len(await b.names()) == 1000
        assert {(await event())["type"] for _ in range(1000)} == {"ADDED"}


async def test_replicas_that_start_at_once_seed_once(postgres, location, tmp_path, caplog):
    files = [saved(tmp_path, node(name)) for name in "mn"]
    a, b = [await assemble(Options(cluster=[file], state=location)) for file in files]
    async with a, b:
        await until(lambda: not (a.health().unready or b.health().unready))
        stored = postgres.sql(location, "SELECT key FROM moorage_objects")
        assert list(a.cluster.table.row_of) == list(b.cluster.table.row_of) == [stored]
    assert caplog.text.count("is not seeded again") == 1
