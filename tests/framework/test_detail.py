"""The details behind refusals: the built-in plugins' words, and the hook that gives them."""

import logging

import numpy as np
import pytest

from moorage.framework.cycle import filter_nodes
from moorage.framework.detail import detail_of
from moorage.framework.registry import problems
from moorage.sdk import Detail, Plugin
from tests.plugins.test_device_share import AMOUNT, COUNT, NAMES, gpu_node, gpu_pod
from tests.support import (
    LOCAL,
    Service,
    affinity,
    claim,
    node,
    parsed,
    pod,
    recorded,
    spread,
    user,
    volume,
    with_plugins,
)

GPU_TAINT = {"key": "gpu", "value": "a100", "effect": "NoSchedule"}
WEB = {"app": "web"}


def summary(service, manifest):
    profile, asked = service.core.profiles.select(None), parsed(manifest)
    return detail_of(profile, asked, filter_nodes(profile, service.cluster, asked))


def with_container(manifest, **fields):
    manifest["spec"]["containers"][0].update(fields)
    return manifest


def on_port(name, **spec):
    return with_container(pod(name, **spec), ports=[{"containerPort": 80, "hostPort": 80}])


@pytest.mark.parametrize(
    ("cluster", "asked", "expected"),
    [
        pytest.param(
            [node("a"), node("b"), pod("x", "1500m", on="b"), pod("y", "3", on="a")],
            pod(cpu="6"),
            "wants 6 CPUs, 2.5 free on b, the nearest miss",
            id="cpu, on the node with the most",
        ),
        pytest.param(
            [node("a", memory="1Gi")],
            pod(limits={"memory": str(2**30 + 1)}),
            "wants 1.01Gi of memory, 1Gi free on a",
            id="one byte short never reads as enough",
        ),
        pytest.param(
            [node("a", cpu="1"), pod("x", "2", on="a")],
            pod(cpu="1"),
            "wants 1 CPU, 0 free on a",
            id="an overcommitted node has nothing free",
        ),
        pytest.param(
            [node("a")],
            pod(limits={"example.com/gpu": "2"}),
            "wants 2 example.com/gpu, 0 free on a",
            id="an extended resource",
        ),
        pytest.param(
            [node("a", room={"pods": "1"}), pod("x", on="a")],
            pod(),
            "all pod slots are taken (1)",
            id="pod slots",
        ),
        pytest.param(
            [node("a", taints=[GPU_TAINT, {"key": "spot", "effect": "NoExecute"}])],
            pod(tolerations=[{"key": "spot", "operator": "Exists"}]),
            "does not tolerate the taint gpu=a100:NoSchedule",
            id="only the taint that is not tolerated",
        ),
        pytest.param(
            [node("a", taints=[GPU_TAINT]), node("b", cpu="1")],
            pod(cpu="2"),
            "wants 2 CPUs, 1 free on b; does not tolerate the taint gpu=a100:NoSchedule",
            id="the node that got furthest comes first",
        ),
        pytest.param(
            [node("a", labels={"disk": "ssd"})],
            pod(nodeSelector={"disk": "ssd", "pool": "new"}),
            "needs a node with pool=new",
            id="only the label that is lacking",
        ),
        pytest.param(
            [node("a")], pod(on="b"), "its nodeName is b, which does not exist", id="a node name"
        ),
        pytest.param(
            [node("a"), on_port("x", on="a")],
            on_port("pod"),
            "another pod has the host port 80/TCP",
            id="a host port",
        ),
        pytest.param(
            [node("a")],
            pod(affinity=affinity(WEB)),
            "needs a pod with app=web in the same kubernetes.io/hostname",
            id="affinity",
        ),
        pytest.param(
            [node("a"), pod("x", labels=WEB, on="a")],
            pod(affinity=affinity(WEB, anti=True)),
            "must avoid a pod with app=web in the same kubernetes.io/hostname",
            id="anti-affinity",
        ),
        pytest.param(
            [node("a"), pod("x", on="a", affinity=affinity(WEB, anti=True))],
            pod(labels=WEB),
            "a pod in the same kubernetes.io/hostname has anti-affinity to it",
            id="another pod's anti-affinity",
        ),
        pytest.param(
            [node("a"), node("b", unschedulable=True), pod("x", labels=WEB, on="a")],
            pod(labels=WEB, topologySpreadConstraints=spread(WEB)),
            "would exceed maxSkew 1 over kubernetes.io/hostname (b has only 0)",
            id="spread names the domain that lags",
        ),
        pytest.param(
            [node("a")],
            pod(topologySpreadConstraints=spread(WEB, "rack")),
            "needs a node with the label rack",
            id="spread over a label that no node has",
        ),
        pytest.param(
            [node("a"), claim("data")],
            user("pod", "data"),
            "the claim data names the StorageClass local, which does not exist "
            "(no StorageClass is known; a dump needs `kubectl get storageclasses` too)",
            id="a dump without classes",
        ),
        pytest.param(
            [node("a"), claim("data"), LOCAL | {"metadata": {"name": "fast"}}],
            user("pod", "data"),
            "the claim data names the StorageClass local, which does not exist "
            "(the cluster has fast)",
            id="a misspelt class",
        ),
        pytest.param(
            [node("a"), LOCAL, volume("small", "1Gi", "a"), claim("data", "5Gi")],
            user("pod", "data"),
            "the claim data wants 5Gi of the StorageClass local",
            id="no volume is large enough",
        ),
        pytest.param([node("a", unschedulable=True)], pod(), "", id="a cordon needs no more"),
        pytest.param([], pod(), "", id="no nodes"),
    ],
)
def test_the_default_plugins(cluster, asked, expected):
    assert summary(Service(cluster), asked) == expected


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"amount": 800}, f"wants 800 {AMOUNT}, at most 700 free per device on a"),
        ({"count": 1}, f"wants 1 {COUNT}, 0 device(s) idle on a"),
        ({"amount": 1100}, f"wants 1100 {AMOUNT}, and one device holds 1000"),
    ],
)
def test_shared_devices(asked, expected):
    cluster = [gpu_node("a"), gpu_pod("x", 300, "a", "0"), gpu_pod("y", 400, "a", "1")]
    service = Service(cluster, with_plugins("DeviceShare", DeviceShare=NAMES))
    assert summary(service, gpu_pod(**asked)) == expected


def test_a_metric_past_either_limit():
    values = {"a": "9", "b": "5.5", "c": "-3", "d": "0.5"}
    rules = [{"name": "load", "label": "load", "min": 1, "max": 5}]
    service = Service(
        [node(name, labels={"load": value}) for name, value in values.items()],
        with_plugins("NodeMetric", NodeMetric={"rules": rules}),
    )
    assert set(summary(service, pod()).split("; ")) == {
        "load may not be above 5, and is 5.5 on b, the nearest miss",
        "load may not be below 1, and is 0.5 on d, the nearest miss",
    }


def test_labels_that_a_policy_insists_on():
    args = {"presentLabels": ["rack"], "absentLabels": ["old"]}
    service = Service([node("a", labels={"old": ""})], with_plugins("NodeLabel", NodeLabel=args))
    assert summary(service, pod()) == "its profile needs a node with rack and without old"


async def test_explain_has_each_nodes_own_detail_beside_the_fixed_words():
    service = Service([node("b", "1", "1Gi"), node("a", "2"), node("c", taints=[GPU_TAINT])])
    answer = await service.explain(pod(cpu="3", limits={"memory": "2Gi"}))
    assert [(row["node"], row["reasons"], row["detail"]) for row in answer["rejected"]] == [
        ("a", ["Insufficient cpu"], "wants 3 CPUs, 2 free"),
        (
            "b",
            ["Insufficient cpu", "Insufficient memory"],
            "wants 3 CPUs, 1 free; wants 2Gi of memory, 1Gi free",
        ),
        (
            "c",
            ["node(s) had untolerated taint(s)"],
            "does not tolerate the taint gpu=a100:NoSchedule",
        ),
    ]


@pytest.mark.parametrize("file", ["decisions", "volumes"])
async def test_no_built_in_detail_fails_or_is_blank_on_recorded_refusals(file, caplog):
    blank, seen = set(), 0
    for case in recorded(file)[::4]:
        service = Service(case["cluster"], case["profile"])
        for ask in case["asks"]:
            for row in (await service.explain(ask["pod"]))["rejected"]:
                seen += 1
                if not row["detail"] and row["reasons"][0].startswith(("node(s)", "Insuff")):
                    blank.update(row["reasons"])
    assert seen > 100
    assert blank <= {"node(s) were unschedulable", "node(s) had no available disk"}
    assert [r.message for r in caplog.records if r.levelno >= logging.ERROR] == []


def refusing(detail):
    class Picky(Plugin):
        def filter_node(self, state, pod, node):
            return "node(s) were not liked"

        def refusal_detail(self, state, pod, nodes, reason):
            return detail(nodes)

    return Service([node(name) for name in "abcde"], plugins=[Picky])


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        pytest.param(lambda nodes: "too blue", "too blue", id="one text for all"),
        pytest.param(lambda nodes: None, "", id="nothing to add"),
        pytest.param(
            lambda nodes: Detail(np.array([1, 2, 4, 4, 3]), str), "4; 1; 2", id="the commonest"
        ),
        pytest.param(
            lambda nodes: Detail(np.array([1, 2, 4, 4, 3]), str, ranked=True),
            "4 on c, the nearest miss",
            id="the highest",
        ),
        pytest.param(lambda nodes: "x" * 999, "x" * 197 + "...", id="a long text is cut"),
        pytest.param(lambda nodes: "\ud800", "?", id="a lone surrogate"),
    ],
)
def test_a_users_plugin(detail, expected):
    assert summary(refusing(detail), pod()) == expected


@pytest.mark.parametrize(
    "detail",
    [
        pytest.param(lambda nodes: 1 / 0, id="it raises"),
        pytest.param(lambda nodes: 7, id="a number"),
        pytest.param(lambda nodes: Detail(np.array([1]), str), id="too few values"),
        pytest.param(lambda nodes: Detail(np.arange(5), lambda v: 1 / 0), id="its text raises"),
        pytest.param(lambda nodes: Detail(np.arange(5), int), id="its text is no string"),
    ],
)
async def test_a_broken_detail_is_logged_and_costs_no_answer(detail, caplog):
    answer = await refusing(detail).explain(pod())
    assert [row["detail"] for row in answer["rejected"]] == [""] * 5
    assert 'plugin "Picky"' in caplog.text


async def test_the_extender_verbs_never_ask():
    asked = []
    service = refusing(asked.append)
    assert len((await service.verb("filter", pod()))["FailedNodes"]) == 5
    assert "not liked" in await service.bind(pod(), "a")
    assert asked == []
    await service.explain(pod())
    assert len(asked) == 1


def test_a_wrong_signature_is_refused_at_load():
    class Picky(Plugin):
        def filter_node(self, state, pod, node): ...

        def refusal_detail(self, state, pod, node): ...

    assert list(problems(Picky)) == ["write def refusal_detail(self, state, pod, nodes, reason)"]
