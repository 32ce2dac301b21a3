"""Standalone state on SQLite and PostgreSQL: the rate of commits, and the cost of renewals."""

import asyncio
import random
import re
import statistics
import time
from contextlib import ExitStack, contextmanager
from itertools import count

import uvloop

from benchmarks.cluster import node, pod
from benchmarks.connection import connection_to
from moorage.stores.locations import open_database
from moorage.stores.rows import Row
from tests.harness.moorage import Moorage, saved
from tests.harness.postgres import Postgres
from tests.support import parsed

CLIENTS, WARM_UP_SECONDS, SECONDS = 16, 1, 4
NODES, RENEW_EVERY, RENEWERS = 5000, 10, 50


def measure(folder):
    with Postgres() as postgres:
        files = (str(folder / f"{number}.db") for number in count())
        new_file, new_database = files.__next__, postgres.new_database
        sqlite = _commit_rate(folder, new_file(), 1)
        one, three = (_commit_rate(folder, new_database(), replicas) for replicas in (1, 3))
        return {
            "commits": {
                "sqlite_per_second": sqlite,
                "one_replica_per_second": one,
                "three_replicas_per_second": three,
                "pgbench_inserts_per_second": _insert_rate(folder, postgres),
                "one_replica_to_sqlite": one / sqlite,
                "three_replicas_to_one": three / one,
            },
            "renewals": {
                "sqlite": _cost_of_renewals(folder, new_file),
                "postgres": _cost_of_renewals(folder, new_database),
            },
        }


def _commit_rate(folder, location, replicas):
    with _serving(folder, location, nodes=500, replicas=replicas) as servers:
        return uvloop.run(_commit(servers))


def _insert_rate(folder, postgres):
    postgres.sql(url := postgres.new_database(), "CREATE TABLE t (key serial PRIMARY KEY, v text)")
    script = saved(folder, "INSERT INTO t (v) VALUES (repeat('x', 400))", ".sql")
    options = "--no-vacuum", "--protocol=prepared", "-c", CLIENTS, "-T", SECONDS, "-f", script
    return float(re.search(r"tps = ([\d.]+)", postgres.run("pgbench", *options, url))[1])


def _cost_of_renewals(folder, new_location):
    with _serving(folder, new_location(), NODES) as [server]:
        quiet = uvloop.run(_decide(server))
    with _serving(folder, new_location(), NODES, lease_seconds=60) as [server]:
        busy, rate = uvloop.run(_decide_among_renewals(server))
    return {"without_ms": quiet, "with_ms": busy, "per_second": rate, "ratio": busy / quiet}


@contextmanager
def _serving(folder, location, nodes, replicas=1, lease_seconds=0):
    rows = [Row.of(parsed(node(i)))._replace(lease_seconds=lease_seconds) for i in range(nodes)]
    uvloop.run(_seed(location, rows))
    with ExitStack() as running:
        yield [running.enter_context(Moorage(folder, "--state", location)) for _ in range(replicas)]


async def _seed(location, rows):
    database = open_database(location, lambda: rows)
    await database.load([])
    await database.close()


async def _commit(servers):
    """Return the commits a second."""
    rng, numbers, begins = random.Random(1), count(), time.perf_counter() + WARM_UP_SECONDS

    async def client(server):
        made = 0
        async with connection_to(server) as post:
            while time.perf_counter() < begins + SECONDS:
                request = {"pods": [pod(f"p{next(numbers)}", "plain", rng)], "commit": True}
                assert (await post("/v1/placements", request))["fits"]
                made += begins < time.perf_counter() < begins + SECONDS
        return made

    clients = (client(servers[i % len(servers)]) for i in range(CLIENTS))
    return sum(await asyncio.gather(*clients)) / SECONDS


async def _decide(server):
    """Return a decision's median milliseconds."""
    rng, times, begins = random.Random(2), [], time.perf_counter() + WARM_UP_SECONDS
    async with connection_to(server) as post:
        while time.perf_counter() < begins + SECONDS:
            await asyncio.sleep(rng.uniform(0, 0.02))  # Out of step with the renewals.
            request, began = {"pods": [pod("asked", "plain", rng)]}, time.perf_counter()
            assert (await post("/v1/placements", request))["fits"]
            if began > begins:
                times.append((time.perf_counter() - began) * 1000)
    return statistics.median(times)


async def _decide_among_renewals(server):
    """Return that median, and the renewals a second that were answered meanwhile."""
    deciding, began = asyncio.create_task(_decide(server)), time.perf_counter()

    async def renewer(number):
        made = 0
        async with connection_to(server) as post:
            while not deciding.done():
                due = number + made * RENEWERS
                await asyncio.sleep(began + due * RENEW_EVERY / NODES - time.perf_counter())
                await post(f"/v1/nodes/node-{due % NODES:05}/renew")
                made += 1
        return made

    made = sum(await asyncio.gather(*map(renewer, range(RENEWERS))))
    return await deciding, made / (time.perf_counter() - began)
