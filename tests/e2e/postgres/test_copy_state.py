"""`moorage copy-state`, between files and databases."""

import asyncio
from itertools import count, product

import pytest

from tests.e2e.postgres.processes import command
from tests.standalone.replicas import State
from tests.support import node, pod

DIRECTIONS = list(product(("file", "database"), repeat=2))


@pytest.fixture
async def new_state(postgres, tmp_path, unhurried):
    made = []

    def new(kind):
        file = str(tmp_path / f"{len(made)}.db")
        made.append(State(file if kind == "file" else postgres.new_database(), tmp_path))
        return made[-1]

    yield new
    for each in made:
        await each.stop()
        if each.is_shared:
            postgres.drop_database(each.location)


@pytest.mark.parametrize(("from_", "to"), DIRECTIONS)
async def test_a_copy_of_a_busy_state_is_of_one_moment_and_overwrites_nothing(new_state, from_, to):
    source, target = new_state(from_), new_state(to)
    a, _ = await source.start()
    await a.put_nodes(node("n", room={"pods": "100000"}), leaseSeconds=1000)
    await a.commit(pod("0-a"), pod("0-b"), leaseSeconds=2000)
    waiter = await a.waiting(pod("huge", "64"))

    def copy():
        return asyncio.to_thread(command, "copy-state", source.location, target.location)

    copying = asyncio.create_task(copy())
    for number in count(1):
        assert (await a.commit(pod(f"{number}-a", None), pod(f"{number}-b", None)))["fits"]
        if copying.done():
            break
    waiter.cancel()
    await a.commit(pod("later"))
    (status, output), (refused, why) = await copying, await copy()
    assert (refused, "overwrites nothing" in why) == (2, True)

    _, b = await target.start()
    names = await b.names()
    assert (status, output) == (0, f"Copied 1 node, {len(names)} pods and 0 other objects.\n")
    assert set(names) == {f"{i}-{half}" for i in range(len(names) // 2) for half in "ab"}
    assert (await b.commit(pod("0-a")))["placements"][0]["message"] == "already placed"
    assert await b.call("POST", "nodes/n/renew") == {"leaseSeconds": 1000}
    assert await b.call("POST", "pods/default/0-a/renew") == {"leaseSeconds": 2000}
    await target.pass_time(1000)
    assert await b.names() == []


def test_a_database_without_state_is_no_source(location, tmp_path):
    status, output = command("copy-state", location, copy := tmp_path / "copy.db")
    assert (status, "holds no state" in output, copy.exists()) == (2, True, False)
