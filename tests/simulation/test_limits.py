"""What a request expands to is counted against limits, and long work yields."""

import pytest

from moorage.framework import pacing
from moorage.simulation import api_server
from moorage.simulation.admission import quota as quota_module
from moorage.simulation.admission.refused import LONGEST_REASON
from moorage.simulation.controllers import base
from moorage.simulation.limits import MAX_RULES
from moorage.simulation.template import Template
from tests.kube.operator_manifests import job_set
from tests.support import Service, node, pod, workload

CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def named(kind, name, namespace="default", **spec):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec}


def quotas(count, prefix="q", **hard):
    return [
        named("ResourceQuota", f"{prefix}{i}", hard=hard or {"pods": "99"}) for i in range(count)
    ]


def limit_ranges(count, entries=1):
    limits = [{"type": "Container", "max": {"cpu": "8"}}] * entries
    return [named("LimitRange", f"r{i}", limits=limits) for i in range(count)]


def with_claims(manifest, count):
    templates = [{"metadata": {"name": f"d{i}"}, "spec": CLAIM} for i in range(count)]
    return manifest | {"spec": manifest["spec"] | {"volumeClaimTemplates": templates}}


def padded(manifest, size=200_000):
    manifest["spec"]["template"]["metadata"]["annotations"] = {"note": "x" * size}
    return manifest


def with_ephemeral_volumes(manifest, count):
    ephemeral = {"volumeClaimTemplate": {"spec": CLAIM}}
    volumes = [{"name": f"v{i}", "ephemeral": ephemeral} for i in range(count)]
    manifest["spec"]["template"]["spec"]["volumes"] = volumes
    return manifest


def daemon_sets(count):
    return [workload("DaemonSet", name=f"agent-{i}") for i in range(count)]


def nodes(count):
    return [node(f"n{i}") for i in range(count)]


def owned_by(kind, name, manifest):
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}
    manifest["metadata"]["ownerReferences"] = [owner]
    return manifest


@pytest.fixture
def no_pod_is_made(monkeypatch):
    monkeypatch.delattr(Template, "pod_from")


async def refusal(service, body):
    reply = await service.http.post("/v1/placements", json=body)
    assert reply.status_code == 422, reply.text[:200]
    return reply.json()["detail"]


TOO_MUCH = {
    "replicas": ([workload(replicas=50_001)], "50,001 pods or more; the limit is 50,000"),
    "replicas together": (
        [workload(name=name, replicas=30_000) for name in "ab"],
        "60,000 pods or more; the limit is 50,000",
    ),
    "an operator's product": (
        [job_set(2**31 - 1, {"parallelism": 2**31 - 1, "completions": None})],
        "the limit is 50,000",
    ),
    "claims": (
        [with_claims(workload("StatefulSet", replicas=50_000), 100)],
        "5,000,000 claims to make; the limit is 200,000",
    ),
    "copies": ([padded(workload(replicas=3_000))], "MiB of copies; the limit is 512"),
    "quotas": ([pod(), *quotas(101)], '100 ResourceQuotas in the namespace "default"'),
    "LimitRanges": ([pod(), *limit_ranges(101)], '100 LimitRanges in the namespace "default"'),
    "a long quota": (
        [pod(), *quotas(1, **{f"requests.example.com/r{i}": "1" for i in range(2_000)})],
        "32 KiB for the specs of the ResourceQuotas",
    ),
    "a long LimitRange": ([pod(), *limit_ranges(1, 500)], "8 KiB for the specs of the LimitRanges"),
}


@pytest.mark.usefixtures("no_pod_is_made")
@pytest.mark.parametrize("commit", [False, True])
@pytest.mark.parametrize(("pods", "words"), TOO_MUCH.values(), ids=list(TOO_MUCH))
async def test_too_much_is_refused_before_any_pod_is_made(pods, words, commit):
    assert words in await refusal(Service(nodes(1)), {"pods": pods, "commit": commit})


@pytest.mark.usefixtures("no_pod_is_made")
@pytest.mark.parametrize(
    ("state", "body", "words"),
    [
        pytest.param(nodes(30), {"pods": daemon_sets(40)}, "limit is 1,000", id="applied"),
        pytest.param(daemon_sets(40), {"addNodes": nodes(30)}, "limit is 1,000", id="in the state"),
        pytest.param(
            nodes(900),
            {"pods": [with_ephemeral_volumes(workload("DaemonSet"), 300)]},
            "claims to make; the limit is 200,000",
            id="their claims",
        ),
    ],
)
async def test_so_are_daemon_sets_times_nodes(state, body, words, monkeypatch):
    monkeypatch.setattr(api_server, "MAX_PODS_MADE", 1_000)
    assert words in await refusal(Service(state), body)


async def test_daemon_pods_that_run_already_do_not_count(monkeypatch):
    monkeypatch.setattr(api_server, "MAX_PODS_MADE", 1)
    labels = {"app": "web"}
    pods = [owned_by("DaemonSet", "web", pod(f"p{i}", "1", labels, f"n{i}")) for i in range(3)]
    service = Service([*nodes(3), workload("DaemonSet"), *pods])
    answer = await service.post("/v1/placements", {"addNodes": [node("new")]})
    assert (answer["fits"], answer["workloads"][0]["running"]) == (True, 4)


@pytest.mark.usefixtures("no_pod_is_made")
async def test_a_drain_does_not_set_off_a_huge_workload_of_the_state():
    running = owned_by("ReplicaSet", "web", pod(labels={"app": "web"}, on="n0"))
    service = Service([*nodes(2), workload("ReplicaSet", replicas=2**31 - 1), running])
    assert "the limit is 200,000" in await refusal(service, {"removeNodes": ["n0"]})


async def test_quotas_are_counted_by_namespace_and_wherever_they_come():
    spread = [named("ResourceQuota", "q", f"team-{i}", hard={"pods": "1"}) for i in range(300)]
    service = Service(nodes(1))
    assert (await service.post("/v1/placements", {"pods": [pod(), *spread]}))["fits"]
    body = {"pods": [pod()], "cluster": [*nodes(1), *quotas(MAX_RULES + 1)]}
    assert (await refusal(service, body)).startswith("cluster: is past the limit of 100")


async def test_commits_cannot_pile_up_quotas():
    service = Service(nodes(1))
    first = {"pods": [pod("a"), *quotas(MAX_RULES)], "commit": True}
    for _ in range(2):
        assert (await service.post("/v1/placements", first))["fits"]
    second = {"pods": [pod("b"), *quotas(1, "more")], "commit": True}
    assert "limit of 100 ResourceQuotas" in await refusal(service, second)
    assert service.pods_on("n0") == ["a"]


async def test_a_reason_that_every_replica_repeats_is_cut():
    wide = workload(replicas=2)
    containers = [{"name": f"container-{i}", "image": "app"} for i in range(400)]
    wide["spec"]["template"]["spec"]["containers"] = containers
    body = {"pods": [*quotas(1, cpu="1"), wide]}
    answer = await Service(nodes(1)).post("/v1/placements", body)
    for row in answer["placements"]:
        assert "must specify cpu for: container-0," in row["message"]
        assert len(row["message"]) == LONGEST_REASON + len("...")
    assert len(answer["placements"]) == 2


async def test_only_a_few_of_a_pods_budgets_are_named():
    selector = {"matchLabels": {"app": "web"}}
    budgets = [
        named("PodDisruptionBudget", f"b{i}", selector=selector, minAvailable=0) for i in range(99)
    ]
    service = Service([*nodes(2), *budgets, pod(labels={"app": "web"}, on="n0")])
    answer = await service.post("/v1/placements", {"removeNodes": ["n0"]})
    assert answer["placements"][0]["detail"].endswith(" and 94 more")


async def test_unnamed_workloads_each_get_a_name():
    unnamed = workload(cpu="1m") | {"metadata": {"generateName": "web-"}}
    answer = await Service(nodes(1)).post("/v1/placements", {"pods": [unnamed] * 3})
    names = [row["workload"].rpartition("/")[2] for row in answer["workloads"]]
    assert names == ["web", "web-1", "web-2"]


@pytest.mark.parametrize(
    ("module", "function", "body"),
    [
        pytest.param(base, "is_made_from", {"pods": [workload("StatefulSet")]}, id="comparing"),
        pytest.param(quota_module, "pod_charge", {"pods": [pod()]}, id="a quota's use"),
        pytest.param(quota_module, "pod_charge", {"removeNodes": ["n0"]}, id="in a drain"),
        pytest.param(quota_module, "pod_charge", {"failNodes": ["n0"]}, id="in a failure"),
        pytest.param(quota_module, "pod_charge", {"pods": [pod()], "commit": True}, id="a commit"),
    ],
)
async def test_work_for_each_running_pod_yields(module, function, body, monkeypatch):
    """Count the calls between two chances to yield, which no clock affects."""
    runs, real = [0], getattr(module, function)

    def counted(*arguments):
        runs[-1] += 1
        return real(*arguments)

    async def could_yield(_):
        runs.append(0)

    monkeypatch.setattr(module, function, counted)
    monkeypatch.setattr(pacing.TimeSlice, "yield_if_spent", could_yield)
    pods = [pod(f"web-{i}", "1m", {"app": "web"}, f"n{i % 2}") for i in range(40)]
    await Service([*nodes(2), *quotas(1), *pods]).post("/v1/placements", body)
    assert sum(runs) >= len(pods)
    assert max(runs) <= 2


async def test_a_commit_yields_while_it_settles_its_pods(monkeypatch):
    service, still_held = Service(nodes(1)), []

    async def could_yield(_):
        if len(service.cluster.pods) == 4:
            still_held.append(len(service.cluster.holds))

    monkeypatch.setattr(pacing.TimeSlice, "yield_if_spent", could_yield)
    await service.post("/v1/placements", {"pods": [workload(replicas=4)], "commit": True})
    assert list(dict.fromkeys(still_held)) == [4, 3, 2, 1, 0]
