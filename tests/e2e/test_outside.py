"""Live metrics, custom resources and the modes, through the real kube-scheduler."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.e2e.conftest import all_bound, attachment
from tests.e2e.test_extender import why_pending
from tests.harness.moorage import saved
from tests.harness.programs import conda_program, free_port, wait_for
from tests.sdk.test_ledger import disk, scratch
from tests.support import ROOT, metric, node, pod, with_plugins

ALERTS = ROOT / "examples" / "alerts.yaml"


@pytest.fixture
def prometheus(plane, tmp_path):
    """A real Prometheus that scrapes `load`. Yields its URL and that dict."""
    load = {"a": 0.9, "b": "NaN"}

    class Exporter(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write("".join(f'load{{node="{n}"}} {v}\n' for n, v in load.items()).encode())

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Exporter) as exporter:
        threading.Thread(target=exporter.serve_forever, daemon=True).start()
        job = {
            "job_name": "x",
            "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}],
        }
        config = saved(
            tmp_path,
            {
                "global": {"scrape_interval": "500ms"},
                "scrape_configs": [job],
                "rule_files": [str(ALERTS)],
            },
        )
        address = f"127.0.0.1:{free_port()}"
        flags = [f"--config.file={config}", f"--web.listen-address={address}"]
        flags += [f"--storage.tsdb.path={tmp_path}/data"]
        plane.spawn("prometheus", conda_program("prometheus", "prometheus"), *flags).wait_until(
            lambda: '"0.9"' in httpx.get(f"http://{address}/api/v1/query?query=load").text,
            "a sample",
        )
        yield f"http://{address}", load
        exporter.shutdown()


def test_a_pod_held_back_by_a_metric_binds_soon_after_its_recovery(plane, attach, prometheus):
    url, load = prometheus
    rule = {"name": "load", "prometheus": {"url": url, "query": "load"}, "max": 0.5, "perPod": 0.3}
    rule |= {"ifMissing": "refuse", "staleAfter": "5s"}
    plane.create_all([node("a"), node("b")])
    moorage = attach(with_plugins("NodeMetric", NodeMetric={"rules": [rule], "interval": "500ms"}))
    plane.create_all(pod(f"p{i}") for i in range(5))
    why = wait_for(lambda: why_pending(plane, pod("p0")), "a refusal")
    assert "1 node(s) have load above the limit, 1 node(s) have no current load" in why
    load["a"] = 0.1
    assert set(all_bound(plane, 2, seconds=10).values()) == {"a"}

    plane.stop("prometheus")
    wait_for(
        lambda: (
            "2 node(s) have no current" in moorage.post("/v1/explain", {"pod": pod()})["message"]
        ),
        "stale samples",
    )
    assert len(plane.bound()) == 2, "the allowance for new pods holds the rest back"
    assert metric(moorage.http.get("/metrics").text, "plugin_failures_total", point="refresh") > 0


def test_prometheus_loads_the_alert_rules(prometheus):
    (group,) = httpx.get(f"{prometheus[0]}/api/v1/rules").json()["data"]["groups"]
    assert len(group["rules"]) == ALERTS.read_text().count("- alert:")


def test_a_ledger_on_a_custom_resource(plane, attach):
    plane.create_custom(disk("a", "10Gi"))
    plane.create_all([node("a"), node("b")])
    attach(with_plugins("LocalDisk"), "--plugins", ROOT / "examples" / "recipes")
    pods = plane.create_all(scratch(f"p{i}", "3Gi") for i in range(8))
    bound = all_bound(plane, 3)
    waiting = [each for each in pods if each["metadata"]["name"] not in bound]
    wait_for(
        lambda: all("local disk" in (why_pending(plane, p) or "") for p in waiting), "refusals"
    )
    plane.patch(disk("a", ""), {"status": {"capacity": "15Gi"}})
    assert list(all_bound(plane, 5, seconds=10).values()) == ["a"] * 5


def test_in_decide_mode_each_pod_lands_where_moorage_chose(plane, attach):
    plane.create_all(node(f"n{i}") for i in range(8))
    packing = {"scoringStrategy": {"type": "MostAllocated"}}
    moorage = attach(
        with_plugins("NodeResourcesFit:9", NodeResourcesFit=packing, Moorage={"mode": "decide"})
    )
    plane.create_all(pod(f"p{i}", "400m") for i in range(30))
    bound = all_bound(plane, 30)
    decisions = moorage.http.get("/v1/decisions?limit=1000").json()["decisions"]
    chosen = {each["pod"]: each["best"][0]["node"] for each in reversed(decisions) if each["best"]}
    assert chosen == {f"default/{name}": at for name, at in bound.items()}
    assert len(set(bound.values())) == 3, "kube-scheduler alone would have spread them"


@pytest.mark.parametrize("bind_verb", ["bind", ""])
def test_shadow_mode_only_takes_note(plane, start_moorage, bind_verb):
    plane.create_all(node(name, labels={"price": "90"}) for name in "ab")
    moorage = start_moorage(with_plugins("CheapFirst", Moorage={"mode": "shadow"}))
    config = attachment(moorage.url)
    config["extenders"][0]["bindVerb"] = bind_verb
    plane.start_scheduler(config)
    plane.create_all(pod(f"p{i}") for i in range(4))
    assert len(all_bound(plane, 4)) == 4
    wait_for(
        lambda: (
            metric(moorage.http.get("/metrics").text, "shadow_outcomes_total", outcome="refused")
            == 4
        ),
        "four recorded differences",
    )
