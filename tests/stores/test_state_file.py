"""The state file, with real processes, a real kill and a real write failure."""

import errno
import os
import resource
import sqlite3
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from moorage.kube import kinds
from moorage.sdk import Kind, Plugin
from moorage.service.assembly import Options, assemble
from moorage.stores.rows import Row
from moorage.stores.sqlite import MIGRATIONS
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import wait_for
from tests.support import (
    CONFIG,
    DATA,
    client_of,
    moorage,
    node,
    pod,
    profiles_of,
    with_plugins,
    workload,
)


def start(folder, nodes=()):
    return Moorage(folder, "--state", folder / "state.db", "--cluster", saved(folder, list(nodes)))


def commit(service, *pods, **more):
    return service.http.post("/v1/placements", json={"pods": pods, "commit": True, **more})


def residents(service):
    pods = service.http.get("/v1/pods").json()["items"]
    return {f"default/{each['metadata']['name']}": each["spec"]["nodeName"] for each in pods}


def acknowledged(reply):
    return {row["pod"]: row["node"] for row in reply.json()["placements"] if row["node"]}


def test_fifty_clients_fill_room_for_a_hundred_exactly(tmp_path):
    def client(number):
        batch = commit(service, workload(name=f"batch{number}", replicas=3))
        return acknowledged(batch) | acknowledged(commit(service, pod(f"lone{number}", "1")))

    with start(tmp_path, (node(f"n{i}", "10") for i in range(10))) as service:
        with ThreadPoolExecutor(50) as pool:
            placed = {key: at for each in pool.map(client, range(50)) for key, at in each.items()}
        assert Counter(placed.values()) == {f"n{i}": 10 for i in range(10)}
        assert residents(service) == placed


def test_a_kill_loses_nothing_acknowledged_and_leaves_no_half_batch(tmp_path):
    placed = {}

    def client(service, name):
        with suppress(httpx.TransportError):
            for number in range(500):
                batch = workload(cpu="1m", name=f"{name}.{number}", replicas=7)
                placed.update(acknowledged(commit(service, batch)))

    for life in range(3):
        with start(tmp_path, [node("a", "99", room={"pods": "99999"})]) as service:
            clients = [
                threading.Thread(target=client, args=(service, f"{life}.{i}")) for i in range(4)
            ]
            for each in clients:
                each.start()
            wait_for(lambda life=life: len(placed) > 200 * (life + 1), "commits", every=0.001)
        for each in clients:
            each.join()
    with start(tmp_path) as service:
        stored = residents(service)
    assert placed.items() <= stored.items()
    assert set(Counter(key.rpartition("-")[0] for key in stored).values()) == {7}


def test_a_full_disk_is_an_error_and_memory_agrees_with_the_file(tmp_path):
    with start(tmp_path, [node("a")]) as service:
        assert commit(service, pod("before")).is_success
        pid, usual = service.popen.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(
            pid, resource.RLIMIT_FSIZE, ((tmp_path / "state.db-wal").stat().st_size, usual[1])
        )
        for reply in (
            commit(service, pod("x"), pod("y")),
            service.http.put("/v1/nodes/b", json=node("b")),
            service.http.delete("/v1/pods/default/before"),
        ):
            assert (reply.status_code, "nothing changed" in reply.json()["detail"]) == (507, True)
        assert service.http.get("/v1/nodes/b").status_code == 404
        resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
        assert commit(service, pod("after")).is_success
        in_memory = residents(service)
    with start(tmp_path) as service:
        assert residents(service) == in_memory == {"default/before": "a", "default/after": "a"}


def test_a_second_process_is_refused_and_a_restart_remembers(tmp_path):
    with start(tmp_path, [node("a"), node("b")]) as service:
        commit(service, pod("kept", "3"), pod("released"))
        service.http.delete("/v1/pods/default/released")
        service.http.delete("/v1/nodes/b")
        service.post("/filter", {"Pod": pod("bound"), "NodeNames": ["a"]})
        service.post("/bind", {"PodName": "bound", "Node": "a"})
        assert (
            "in use by another process" in moorage("serve", "--state", tmp_path / "state.db").stderr
        )
    with start(tmp_path, [node("ignored")]) as service:
        assert residents(service) == {"default/kept": "a", "default/bound": "a"}
        assert [each["name"] for each in service.http.get("/v1/usage").json()["nodes"]] == ["a"]
        assert [commit(service, pod("kept", cpu)).status_code for cpu in "32"] == [200, 409]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("CREATE TABLE mine (x)", "another program's database"),
        (
            f"PRAGMA application_id = {int.from_bytes(b'Moor')}; PRAGMA user_version = 99",
            "newer Moorage",
        ),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, script, words):
    (file := tmp_path / "state.db").write_text("" if script else "my notes\n" * 50)
    if script:
        with closing(sqlite3.connect(file)) as database:
            database.executescript(script)
    before = file.read_bytes()
    assert words in moorage("serve", "--state", file).stderr
    assert file.read_bytes() == before


FORMATS = range(1, len(MIGRATIONS) + 1)


def frozen(file, version):
    with closing(sqlite3.connect(file)) as database:
        database.executescript((DATA / f"state-{version}.sql").read_text())
    return file


def format_and_rows(file):
    with closing(sqlite3.connect(file)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        return version, sorted(Row(*each) for each in database.execute("SELECT * FROM objects"))


@pytest.mark.parametrize("version", FORMATS)
def test_a_file_of_every_format_is_copied_whole_and_left_as_it_is(tmp_path, version):
    before = (file := frozen(tmp_path / "state.db", version)).read_bytes()
    result = moorage("copy-state", file, tmp_path / "copy.db")
    assert result.stdout == "Copied 1 node, 1 pod and 3 other objects.\n"
    assert format_and_rows(tmp_path / "copy.db") == (FORMATS[-1], format_and_rows(file)[1])
    assert file.read_bytes() == before


@pytest.mark.parametrize("version", FORMATS)
async def test_a_file_of_every_format_opens_whole(tmp_path, version):
    _, rows = format_and_rows(file := frozen(tmp_path / "state.db", version))
    async with await assemble(Options(state=str(file))) as service:
        http = client_of(service)
        (usage,) = (await http.get("/v1/usage")).json()["nodes"]
        body = (DATA / "state-commit.json").read_text()
        again = (await http.post("/v1/placements", content=body)).json()
        leases = [
            (await http.post(f"/v1/{path}/renew")).json().get("leaseSeconds")
            for path in ("nodes/a", "pods/default/web-0")
        ]
    assert format_and_rows(file) == (FORMATS[-1], rows)
    assert leases == ([None, None] if version == 1 else [3600, 1800])
    assert usage["requested"] == {"cpu": 1000, "pods": 1}
    assert again["placements"][0]["message"] == "already placed"
    assert again["placements"][0]["annotations"] == {"moorage.io/volumes": "data-web-0=disk"}


async def test_pods_that_the_release_acknowledged_and_could_not_load_keep_their_room(tmp_path):
    with closing(sqlite3.connect(tmp_path / "state.db")) as database:
        database.executescript((DATA / "state-1-unloadable.sql").read_text())
    async with await assemble(Options(state=str(tmp_path / "state.db"))) as service:
        http = client_of(service)
        (usage,) = (await http.get("/v1/usage")).json()["nodes"]
        assert usage["requested"] == {"cpu": 3000, "pods": 2}
        assert (await http.delete(f"/v1/pods/default/{'x' * 253}-0")).is_success


async def test_what_was_acknowledged_is_the_same_after_a_restart(tmp_path):
    options = Options(state=str(tmp_path / "state.db"), cluster=[saved(tmp_path, node("a"))])
    long = workload(replicas=2) | {"metadata": {"name": "x" * 253}}
    batch, lives = [long, pod("failed") | {"status": {"phase": "Failed"}}], []
    for _ in "12":
        async with await assemble(options) as service:
            http = client_of(service)
            if not lives:
                await http.post("/v1/placements", json={"pods": batch, "commit": True})
            lives.append((await http.get("/v1/pods")).json()["items"])
    assert lives[0] == lives[1]
    assert [each.get("status") for each in lives[0]] == [None] * 3


@pytest.mark.parametrize("manifest", ["{", "[]", '{"metadata": {}}'])
def test_a_damaged_row_is_named(tmp_path, manifest):
    with closing(sqlite3.connect(tmp_path / "state.db")) as database, database:
        database.executescript((DATA / "state-1.sql").read_text())
        database.execute("UPDATE objects SET manifest = ? WHERE resource = 'pods'", [manifest])
    result = moorage("serve", "--state", tmp_path / "state.db")
    assert (result.exit_code, "pods default/web-0 is damaged" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("missing/state.db", "its folder cannot be written: No such file or directory"),
        (".", "it cannot be written: Is a directory"),
    ],
)
def test_a_place_that_cannot_be_written_is_explained(tmp_path, path, words):
    assert words in moorage("serve", "--state", tmp_path / path).stderr


def test_so_is_a_read_only_disk(tmp_path, monkeypatch):
    """Only root can mount one, so SQLite and the system are made to answer as they do there."""
    (file := tmp_path / "state.db").touch()
    monkeypatch.setattr(
        sqlite3,
        "connect",
        lambda *_, real=sqlite3.connect, **__: real(f"file:{file}?mode=ro", uri=True),
    )

    def read_only(**_):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    assert "cannot be written: Read-only file system" in moorage("serve", "--state", file).stderr


def test_a_second_sigterm_during_a_write_ends_cleanly(tmp_path):
    (tmp_path / "mine.py").write_text(SIGNALS_ITSELF)
    flags = ["--config", saved(tmp_path, CONFIG | {"profiles": [with_plugins("SignalsItself")]})]
    flags += ["--plugins", tmp_path / "mine.py", "--state", tmp_path / "state.db"]
    with Moorage(tmp_path, *flags, "--cluster", saved(tmp_path, node("a"))) as service:
        with suppress(httpx.TransportError):
            commit(service, workload(replicas=3))
        assert service.popen.wait(60) == 0
    with start(tmp_path) as service:
        assert len(residents(service)) == 3


SIGNALS_ITSELF = """
import os, signal, time
from moorage.sdk import Plugin
from moorage.stores.rows import Row

def slow_row(parsed, row_of=Row.of):
    if getattr(parsed, "name", "") == "web-1":  # In the middle of the write.
        for _ in "12":
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.5)
    return row_of(parsed)

Row.of = slow_row

class SignalsItself(Plugin):
    def permit(self, state, pod, node): ...
"""


class ReadsPorts(Plugin):
    watches = (Kind("v1", "Service", "services"),)

    def pre_filter(self, state, pod, nodes):
        ports = [each["spec"].get("ports") for each in state.cluster.all(self.watches[0])]
        return None if ports == [[{"port": 80}]] * 2 else f"saw {ports}"


@pytest.mark.parametrize("how", ["reload", "reload with a file", "restart"])
async def test_a_new_plugin_gets_whole_objects_of_a_kind_that_was_trimmed(tmp_path, how):
    def web(name):
        spec = {"selector": {"app": "web"}, "ports": [{"port": 80}]}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}

    async def adopt_and_ask(service):
        config = CONFIG | {"profiles": [with_plugins("ReadsPorts")]}
        await service.adopt(profiles_of(config, [ReadsPorts]))
        answer = (await client_of(service).post("/v1/explain", json={"pod": pod()})).json()
        assert answer["node"] == "a", answer["message"]

    options = Options(cluster=[saved(tmp_path, [node("a"), web("seeded")])])
    options.state = None if how == "reload" else str(tmp_path / "state.db")
    async with await assemble(options) as service:
        assert "ports" not in service.cluster.get(kinds.SERVICE, "default/seeded")["spec"]
        body = {"pods": [pod("x"), web("sent")], "commit": True}
        await client_of(service).post("/v1/placements", json=body)
        if how != "restart":
            await adopt_and_ask(service)
    if how == "restart":
        async with await assemble(options) as service:
            await adopt_and_ask(service)
