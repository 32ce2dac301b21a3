"""Reloading, failing plugins, metrics, logs, and the check of kube-scheduler's side."""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from moorage.config.attachment import attachment
from moorage.documents.faults import InvalidInput
from moorage.sdk import Plugin
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import wait_for
from tests.support import CONFIG, ROOT, Service, metric, moorage, node, pod, with_plugins, workload


def test_reload(tmp_path):
    def publish(name, config, reason="closed"):
        """As a kubelet updates a ConfigMap."""
        (folder := tmp_path / name).mkdir()
        (folder / "config.json").write_text(json.dumps(CONFIG | {"profiles": [config]}))
        (folder / "mine.py").write_text(
            "from moorage.sdk import *\nclass Mine(Plugin):\n"
            f"  def pre_enqueue(self, pod): return {reason!r}"
        )
        (tmp_path / "next").symlink_to(folder)
        (tmp_path / "next").rename(tmp_path / "data")

    publish("1", {})
    flags = ["--config", tmp_path / "data/config.json", "--plugins", tmp_path / "data"]
    with Moorage(tmp_path, *flags, "--cluster", saved(tmp_path, node("a"))) as service:

        def message():
            return service.post("/v1/explain", {"pod": pod()})["message"]

        def count(name, **labels):
            return metric(service.http.get("/metrics").text, name, **labels)

        service.post("/v1/placements", {"pods": [pod("kept")], "commit": True})
        publish("2", with_plugins("Mine"))
        wait_for(lambda: "closed" in message(), "the new profile")
        publish("3", with_plugins("Mien"))
        wait_for(lambda: count("config_valid") == 0, "a failed reload")
        assert "closed" in message()
        publish("4", with_plugins("Mine"), "gone!!")
        wait_for(lambda: "gone" in message(), "the new plugin")
        service.popen.send_signal(signal.SIGHUP)
        wait_for(lambda: count("reloads_total", outcome="ok") == 3, "a reload on SIGHUP")
        assert (count("config_valid"), count("reloads_total", outcome="error"), count("pods")) == (
            1,
            1,
            1,
        )
    (error,) = (
        e for e in map(json.loads, service.log.read_text().splitlines()) if e["level"] == "error"
    )
    assert 'did you mean "Mine"' in error["message"]


def test_a_long_question_does_not_stall_the_verbs_or_the_probes(tmp_path):
    cluster = saved(tmp_path, node("a", room={"pods": "1"}))
    with Moorage(tmp_path, "--cluster", cluster) as service, ThreadPoolExecutor(1) as pool:
        asking, answered = pool.submit(service.post, "/v1/placements", workload(replicas=50_000)), 0
        while not asking.done():
            assert service.post("/filter", {"Pod": pod(), "NodeNames": ["a"]})["NodeNames"] == ["a"]
            answered += service.http.get("/readyz").is_success
        assert (len(asking.result()["placements"]), answered > 20) == (50_000, True)


@pytest.mark.parametrize("method", ["pre_enqueue", "pre_filter", "filter_node", "score", "permit"])
async def test_a_failing_optional_plugin_is_skipped_and_counted(method):
    broken = type("Broken", (Plugin,), {method: lambda *_: 1 / 0})
    profile = with_plugins("Broken", Moorage={"optionalPlugins": ["Broken"]})
    service = Service([node("a")], profile, [broken])
    assert (await service.post("/v1/placements", {"pods": [pod()], "commit": True}))["placed"] == 1
    assert (
        metric((await service.http.get("/metrics")).text, "plugin_failures_total", plugin="Broken")
        == 1
    )


def test_an_optional_plugin_must_be_enabled():
    with pytest.raises(InvalidInput, match=r'optionalPlugins\[0\].*did you mean "NodePorts"'):
        Service(profile=with_plugins(Moorage={"optionalPlugins": ["NodePort"]}))


async def test_a_slow_plugin_is_named(caplog):
    class Sleepy(Plugin):
        def filter_node(self, state, pod, node):
            time.sleep(0.11)

    service = Service([node("a")], plugins=[Sleepy])
    await service.verb("filter", pod())
    assert 'plugin "Sleepy" held up every request' in caplog.text
    assert (
        metric(
            (await service.http.get("/metrics")).text, "plugin_slow_calls_total", plugin="Sleepy"
        )
        == 1
    )


async def test_metrics_count_outcomes_with_bounded_labels():
    service = Service([node("a")])
    for cpu in ("1", "9", "9"):
        await service.verb("filter", pod(cpu=cpu))
    await service.post("/profiles/invented/filter", {"Pod": pod(), "NodeNames": []})
    text = (await service.http.get("/metrics")).text
    counts = [
        metric(text, "request_duration_seconds_count", outcome=o)
        for o in ("ok", "refused", "invalid")
    ]
    assert (counts, "invented" in text) == ([1, 2, 1], False)
    assert metric(text, "plugin_refusals_total", plugin="NodeResourcesFit") == 2
    called = [
        metric(text, "last_called_timestamp_seconds", verb=verb) > 0 for verb in ("filter", "bind")
    ]
    assert called == [True, False]
    alerted = set(re.findall(r"moorage_(\w+)", (ROOT / "examples" / "alerts.yaml").read_text()))
    assert [name for name in alerted if metric(text, name) is None] == []


@pytest.mark.parametrize(
    ("change", "extender", "field"),
    [
        ({}, {}, None),
        ({}, {"urlPrefix": "http://127.0.0.1:8888/profiles/batch/"}, None),
        ({"extenders": []}, {}, "extenders"),
        ({}, {"bindVerb": None}, "extenders[0].bindVerb"),
        ({}, {"filterVerb": "predicates"}, "extenders[0].filterVerb"),
        ({}, {"urlPrefix": "http://127.0.0.1:8888/scheduler"}, "extenders[0].urlPrefix"),
        ({}, {"urlPrefix": "http://127.0.0.1:88"}, "extenders[0].urlPrefix"),
        ({}, {"urlPrefix": "127.0.0.1:8888"}, "extenders[0].urlPrefix"),
        ({}, {"enableHTTPS": True}, "extenders[0].urlPrefix"),
        ({}, {"nodeCacheCapable": False}, "extenders[0].nodeCacheCapable"),
        ({}, {"ignorable": True}, "extenders[0].ignorable"),
        ({"percentageOfNodesToScore": None}, {}, "percentageOfNodesToScore"),
        (
            {"profiles": [{"percentageOfNodesToScore": 5}]},
            {},
            "profiles[0].percentageOfNodesToScore",
        ),
    ],
)
def test_checking_kube_schedulers_side(tmp_path, change, extender, field):
    document = attachment(url := "http://127.0.0.1:8888", ["default-scheduler"], 5, {})
    document["extenders"][0] |= extender
    file = saved(tmp_path, yaml.safe_dump(document | change))
    result = moorage("scheduler-config", "--check", file, "--url", url)
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == (
        [field] if field else []
    )
    assert result.exit_code == bool(field)


@pytest.mark.parametrize(("tls", "safe"), [({"caFile": "/on/another/machine"}, True), ({}, False)])
def test_https_needs_a_ca(tmp_path, tls, safe):
    document = attachment("https://127.0.0.1", ["default-scheduler"], 5, {"caFile": "x"})
    document["extenders"][0]["tlsConfig"] = tls
    result = moorage("scheduler-config", "--check", saved(tmp_path, document))
    assert (result.exit_code == 0, "without a CA" in result.stderr) == (safe, not safe)
