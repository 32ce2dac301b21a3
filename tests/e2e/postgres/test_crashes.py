"""Replicas that are killed, frozen or stopped, and a database that crashes."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.e2e.postgres.processes import slots_per_node
from tests.harness.moorage import saved
from tests.harness.programs import wait_for
from tests.support import CONFIG, metric, node, pod, with_plugins

WRITES_OF_EACH_POD = """
    SELECT DISTINCT count(*) FROM moorage_changes,
        json_array_elements(nullif(change, '')::json -> 'put') put
    WHERE put ->> 0 = 'pods' GROUP BY put ->> 1
"""
GATE = """
import asyncio
from pathlib import Path

from moorage.sdk import Plugin

HERE = Path(__file__).parent


class Gate(Plugin):
    async def pre_bind(self, state, pod, node):
        (HERE / "entered").touch()
        while not (HERE / "open").exists():
            await asyncio.sleep(0.01)
"""


def waiting_commits(replica):
    replica.placed()
    return metric(replica.http.get("/metrics").text, "waiting_commits")


def test_300_pods_for_200_places_while_a_replica_and_the_database_crash(
    serve, postgres, location, tmp_path
):
    flags, failures = slots_per_node(tmp_path, 10), []
    replicas = [serve(*flags) for _ in range(3)]
    replicas[0].put_nodes(*(node(f"n{i}", "64") for i in range(20)))

    def commit(number):
        if number == 60:
            replicas[2].kill()
        if number == 130:
            with postgres.down():
                wait_for(lambda: not any(each.is_ready() for each in replicas[:2]), "outage")
        for attempt in range(number, number + 2000):
            with suppress(httpx.TransportError):
                reply = replicas[attempt % 3].commit(pod(f"p{number}"))
                if reply.status_code != 503:
                    return reply.raise_for_status().json()["placements"][0]["node"]
                failures.append(number)
                time.sleep(0.05)
        raise TimeoutError(f"no replica answered for p{number}")

    with ThreadPoolExecutor(12) as clients:
        answers = list(clients.map(commit, range(300)))

    acknowledged = {f"p{number}": name for number, name in enumerate(answers) if name}
    assert failures, "no client met the outage"
    assert Counter(acknowledged.values()) == {f"n{i}": 10 for i in range(20)}
    for replica in (*replicas[:2], serve(*flags)):
        wait_for(replica.is_ready, "recovery")
        assert replica.placed() == acknowledged
    assert postgres.sql(location, WRITES_OF_EACH_POD) == "1"


def test_a_replica_without_its_database_is_not_ready_and_recovers_alone(serve, postgres):
    with postgres.down():
        replica = serve(ready=False)
        assert replica.commit(pod()).status_code == 503
    wait_for(replica.is_ready, "first load")
    replica.put_nodes(node("n"))
    assert replica.node_for(pod("first")) == "n"
    with postgres.down():
        wait_for(lambda: not replica.is_ready(), "outage")
        assert replica.http.get("/healthz").is_success
        replies = [replica.commit(pod()), replica.http.get("/v1/pods")]
        replies += [replica.http.post("/v1/explain", json={"pod": pod()})]
        replies += [replica.http.post("/v1/nodes/n/renew")]
        assert [each.status_code for each in replies] == [503] * 4
    wait_for(replica.is_ready, "recovery")
    assert replica.node_for(pod("second")) == "n"
    assert replica.placed() == {"first": "n", "second": "n"}
    assert "Traceback" not in replica.log.read_text()


def test_nor_is_one_whose_database_falls_silent(serve, postgres):
    replica = serve(constants={"stores.postgres_client.READ_SECONDS": 2})
    replica.put_nodes(node("n"))
    with postgres.frozen():
        wait_for(lambda: "does not answer" in replica.http.get("/readyz").text, "outage")
        assert replica.commit(pod()).status_code == 503
    wait_for(replica.is_ready, "recovery")
    assert replica.node_for(pod()) == "n"
    assert "Traceback" not in replica.log.read_text()


def test_a_frozen_replica_loses_its_turn_and_cannot_write_afterwards(
    serve, postgres, location, tmp_path
):
    (gate := tmp_path / "gate").mkdir()
    (gate / "gate.py").write_text(GATE)
    config = saved(tmp_path, CONFIG | {"profiles": [with_plugins("Gate")]})
    constants = {"stores.postgres.FROZEN_SECONDS": 2, "framework.pacing.WAIT_SECONDS": 100}
    frozen, other = serve("--config", config, "--plugins", gate, constants=constants), serve()
    other.put_nodes(node("n"))
    asking = "SELECT 1 FROM pg_stat_activity WHERE state = 'idle' AND query LIKE '%pg_locks%'"
    with ThreadPoolExecutor() as clients:
        late = clients.submit(frozen.commit, pod("late", "4"))
        wait_for(lambda: (gate / "entered").exists() and postgres.sql(location, asking), "turn")
        frozen.popen.send_signal(signal.SIGSTOP)
        try:
            assert other.node_for(pod("prompt", "4")) == "n"
        finally:
            (gate / "open").touch()
            frozen.popen.send_signal(signal.SIGCONT)
        assert late.result().status_code == 503
        assert "nothing changed" in late.result().text
    assert frozen.node_for(pod("late", "4")) is None
    assert frozen.placed() == other.placed() == {"prompt": "n"}


def test_the_waiters_of_a_dead_replica_lose_their_places(serve):
    dying, other = serve(constants={"placement.waiting.waiting.LEASE_SECONDS": 2}), serve()
    other.put_nodes(node("n"))
    other.commit(pod("old", "1"))
    with ThreadPoolExecutor() as clients:
        clients.submit(dying.commit, pod("large", "4"), waitSeconds=100)
        wait_for(lambda: waiting_commits(other), "waiter")
        assert other.node_for(pod("small")) is None
        dying.kill()
    assert other.node_for(pod("small"), waitSeconds=100) == "n"
    assert waiting_commits(other) == 0


def test_sigterm_ends_watches_and_waiters_and_waits_for_neither(serve, postgres, location):
    # Without the limit on a shutdown, whatever held it up would do so for good.
    replica = serve(constants={"api.server.server.FINISH_SECONDS": None})

    def keep_watching():
        statuses = []
        with suppress(httpx.TransportError):
            while True:
                statuses.append(replica.http.get("/v1/pods?watch=true").status_code)
        return statuses

    with ThreadPoolExecutor(6) as clients:
        watchers = [clients.submit(keep_watching) for _ in range(3)]
        waiters = [clients.submit(replica.commit, pod(n), waitSeconds=300) for n in "abc"]
        with replica:
            wait_for(lambda: waiting_commits(replica) == 3, "waiters")
            wait_for(lambda: metric(replica.http.get("/metrics").text, "watches") == 3, "watches")
            replica.popen.terminate()
            assert replica.popen.wait(60) == 0
    assert [each.result()[0] for each in watchers] == [200] * 3
    assert [each.result().status_code for each in waiters] == [503] * 3
    assert postgres.sql(location, "SELECT count(*) FROM moorage_objects") == "0"
    assert "Traceback" not in replica.log.read_text()
