"""Real pods, scheduled by a real kube-scheduler through Moorage."""

import time
from collections import Counter

from moorage.kube.names import ZONE
from tests.e2e.conftest import all_bound, why_pending
from tests.harness.moorage import saved
from tests.harness.programs import wait_for
from tests.support import affinity, metric, node, pod, spread, with_plugins

STAMP = """
from pathlib import Path
from moorage.sdk import Plugin

class Stamp(Plugin):
    def filter_node(self, state, pod, node):
        return "closed for the night" if Path(__file__).with_name("closed").exists() else None

    def annotate(self, state, pod, node):
        return {"example.com/bound-by": "moorage"}
"""


def test_pods_land_where_a_users_plugin_says(plane, attach, tmp_path):
    prices = {"cheap": "10", "fair": "40", "dear": "90"}
    plane.create_all(node(name, labels={"price": price}) for name, price in prices.items())
    attach(with_plugins("CheapFirst:10", "Stamp"), "--plugins", saved(tmp_path, STAMP, ".py"))
    plane.create_all(pod(f"p{i}") for i in range(6))
    assert set(all_bound(plane, 6).values()) == {"cheap"}
    assert {p["metadata"]["annotations"]["example.com/bound-by"] for p in plane.pods()} == {
        "moorage"
    }

    plane.create(picky := pod("picky", nodeSelector={"price": "90"}))
    assert "1 node(s) cost too much" in wait_for(lambda: why_pending(plane, picky), "a refusal")


def test_a_burst_fills_every_slot_and_no_more(plane, attach):
    plane.create_all(node(f"n{i}") for i in range(20))
    attach(with_plugins("PodsPerNode"))
    pods = plane.create_all(pod(f"p{i}") for i in range(80))
    bound = all_bound(plane, 60)
    waiting = [each for each in pods if each["metadata"]["name"] not in bound]
    wait_for(lambda: all("no slot" in (why_pending(plane, p) or "") for p in waiting), "refusals")
    assert Counter(plane.bound().values()) == {f"n{i}": 3 for i in range(20)}

    for name in list(bound)[:3]:
        plane.delete(pod(name))
        assert len(all_bound(plane, 60, seconds=5)) == 60


def test_a_burst_with_affinity_and_spread_binds_fully(plane, attach):
    plane.create_all(node(f"n{i}", labels={ZONE: f"z{i % 3}", "site": "one"}) for i in range(9))
    attach({})
    app = {"app": "web"}
    wishes = {"affinity": affinity(app, "site"), "topologySpreadConstraints": spread(app, ZONE)}
    plane.create_all(pod(f"p{i}", labels=app, **wishes) for i in range(60))
    zones = Counter(int(name[1:]) % 3 for name in all_bound(plane, 60).values())
    assert zones == {0: 20, 1: 20, 2: 20}


def test_a_change_that_only_a_plugin_sees_wakes_the_pod(plane, attach, tmp_path):
    plane.create(node("a"))
    (tmp_path / "closed").touch()
    attach(with_plugins("Stamp"), "--plugins", saved(tmp_path, STAMP, ".py"))
    plane.create(pod())
    wait_for(lambda: "closed" in (why_pending(plane, pod()) or ""), "a refusal")
    time.sleep(2)
    assert plane.scheduler_metric(r"scheduler_schedule_attempts_total\S*") <= 3, "it spins"
    (tmp_path / "closed").unlink()
    assert all_bound(plane, 1, seconds=10) == {"pod": "a"}


def test_a_pod_refused_before_a_restart_is_still_woken(plane, attach, start_moorage, tmp_path):
    plane.create(node("a"))
    (tmp_path / "closed").touch()
    how = (with_plugins("Stamp"), "--plugins", saved(tmp_path, STAMP, ".py"))
    first = attach(*how)
    plane.create(pod())
    wait_for(lambda: "closed" in (why_pending(plane, pod()) or ""), "a refusal")
    time.sleep(2)  # Its own status write makes kube-scheduler try once more.
    first.kill()
    start_moorage(*how, port=first.port)
    (tmp_path / "closed").unlink()
    assert all_bound(plane, 1, seconds=15) == {"pod": "a"}


def test_bind_after_a_restart_and_twice(plane, start_moorage):
    plane.create_all([node("a"), node("b")])
    uid = plane.create(pod())["metadata"]["uid"]
    body = {"PodName": "pod", "PodNamespace": "default", "PodUID": uid, "Node": "a"}
    moorage = start_moorage({})
    assert [moorage.post("/bind", body)["Error"] for _ in "12"] == ["", ""]
    assert "another node" in moorage.post("/bind", body | {"Node": "b"})["Error"]
    assert plane.bound() == {"pod": "a"}


def test_the_state_follows_pages_and_events(plane, start_moorage):
    plane.create(node("a", room={"pods": "601"}))
    plane.create_all(pod(f"p{i}", None, on="a") for i in range(600))
    moorage = start_moorage({})

    def fits():
        return moorage.post("/v1/explain", {"pod": pod()})["node"]

    assert fits()
    odd = pod("odd", None, on="a")
    odd["metadata"]["annotations"] = {"note": "a line\u0085break"}
    plane.create(odd)
    wait_for(lambda: not fits(), "a full node")
    plane.patch(odd, {"status": {"phase": "Succeeded"}}, "/status")
    wait_for(fits, "room after a pod finished")
    text = moorage.http.get("/metrics").text
    names = ("lists_total", "skipped_objects_total", "state_age_seconds")
    lists, skipped, age = (metric(text, name, resource="pods") for name in names)
    assert (lists >= 1, skipped, 0 <= age < 60) == (True, 0, True)
