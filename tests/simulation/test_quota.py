"""ResourceQuotas bound what a what-if's controllers and a commit can make."""

import asyncio
import json

import pytest

from moorage.kube.compact import LAST_APPLIED
from tests.simulation.scenes import TWO, app, ask, quota, running, service, thing
from tests.support import Service, pod

NO_DOWNTIME = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
EXPOSURE = {"services.loadbalancers": "1", "services.nodeports": "3"}
FRONT = service("front", "NodePort", None, None)
NO_PORTS = {"allocateLoadBalancerNodePorts": False}
SERVICES = [  # Each list is applied beside FRONT, and gets the refusal after it.
    ([service("new", None, None, None)], ""),
    ([service("new", "NodePort")], ""),
    ([service("new", "NodePort", None, None)], "requested: services.nodeports=2"),
    ([service("new", "LoadBalancer", None, None)], "requested: services.nodeports=2"),
    # The API server hands out the ports below 30086 last, so these are free.
    ([service("new", "LoadBalancer", None, 30001, **NO_PORTS)], ""),
    ([service("new", "LoadBalancer", 30002, 30003, **NO_PORTS)], "requested: services.nodeports=2"),
    (
        [service(name, "LoadBalancer", **NO_PORTS) for name in ("new", "newer")],
        "requested: services.loadbalancers=1",
    ),
    ([service("front", "LoadBalancer", *[None] * 3)], ""),
    ([service("front", "NodePort", *[None] * 4)], "requested: services.nodeports=2"),
]


async def test_what_runs_counts_and_the_reason_is_the_api_servers():
    answer = await ask([*TWO, quota({"cpu": "3"}), pod(cpu="1", on="a")], app(replicas=4))
    assert (answer.fits, answer.counts) == (False, {"web": (2, 4)})
    assert "exceeded quota: team, requested: cpu=1, used: cpu=3, limited: cpu=3" in answer.message


async def test_a_pod_must_state_what_a_quota_bounds():
    answer = await ask([*TWO, quota({"limits.memory": "1Gi"})], pod())
    assert "must specify limits.memory for: main" in answer.message


async def test_overhead_counts():
    runtime = thing("RuntimeClass", "kata", overhead={"podFixed": {"cpu": "500m"}})
    sandboxed = app(replicas=3, each={"runtimeClassName": "kata"})
    assert (await ask([*TWO, runtime, quota({"cpu": "3"})], sandboxed)).counts == {"web": (2, 3)}


@pytest.mark.parametrize(("pods", "updated"), [("2", 0), ("3", 2)])
async def test_a_surge_pod_counts(pods, updated):
    objects = [*TWO, quota({"pods": pods}), *running(app(replicas=2), "ab")]
    answer = await ask(objects, app(cpu="500m", replicas=2, strategy=NO_DOWNTIME))
    assert answer.counts == {"web": (updated, 2)}


def of_class(operator, *values):
    term = {"scopeName": "PriorityClass", "operator": operator, "values": values}
    return {"scopeSelector": {"matchExpressions": [term]}}


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ({"scopes": ["BestEffort"]}, {"cpu": None}, {}),
        ({"scopes": ["NotBestEffort"]}, {}, {"cpu": None}),
        ({"scopes": ["Terminating"]}, {"activeDeadlineSeconds": 9}, {}),
        ({"scopes": ["NotTerminating"]}, {}, {"activeDeadlineSeconds": 9}),
        (of_class("In", "high"), {"priorityClassName": "high"}, {}),
        (of_class("NotIn", "high"), {}, {"priorityClassName": "high"}),
    ],
)
async def test_a_scope_chooses_the_pods(scope, inside, outside):
    objects = [*TWO, thing("PriorityClass", "high", value=1), quota({"pods": "0"}, **scope)]
    answer = await ask(objects, pod("in", **inside), pod("out", **outside))
    assert answer.counts == {"in": (0, 1), "out": (1, 1)}


async def test_the_quotas_own_count_covers_what_the_state_lacks():
    used = quota({"pods": "3"}) | {"status": {"used": {"pods": "2"}}}
    assert (await ask([*TWO, used], app(replicas=3))).counts == {"web": (1, 3)}


async def test_room_that_one_workload_frees_goes_to_another():
    objects = [*TWO, quota({"pods": "3"}), *running(app(replicas=3), "aab")]
    answer = await ask(objects, app(name="api", replicas=2), app(replicas=1))
    assert (answer.fits, answer.counts) == (True, {"api": (2, 2), "web": (1, 1)})


async def test_commits_at_once_never_pass_a_quota():
    service = Service([*TWO, quota({"pods": "3"})])
    bodies = [{"pods": [pod(f"p{number}")], "commit": True} for number in range(8)]
    answers = await asyncio.gather(*(service.post("/v1/placements", body) for body in bodies))
    assert sum(answer["fits"] for answer in answers) == len(service.cluster.pods) == 3


@pytest.mark.parametrize(
    ("asked", "fits"),
    [(app(replicas=2), True), (app(cpu="2"), False), (app(name="other"), False)],
)
async def test_a_deployments_new_replica_set_counts(asked, fits):
    objects = [*TWO, quota({"count/replicasets.apps": "1"}), *running(app(), "a")]
    answer = await ask(objects, asked)
    assert (answer.fits, "requested: count/replicasets.apps=1" in answer.message) == (
        fits,
        not fits,
    )


@pytest.mark.parametrize(("cpu", "fits"), [("2000m", True), ("3", False)])
async def test_a_rollback_uses_its_old_replica_set_again(cpu, fits):
    _, retired = running(app(cpu="2", replicas=0), "")
    retired["metadata"]["name"] = "web-older"
    objects = [*TWO, quota({"count/replicasets.apps": "2"}), *running(app(), "a"), retired]
    answer = await ask(objects, app(cpu=cpu))
    assert (answer.fits, answer.warnings) == (fits, "")


async def test_a_quota_that_is_applied_twice_has_the_later_limits():
    answer = await ask(TWO, quota({"pods": "1"}), quota({"cpu": "8"}), app(replicas=3))
    assert (answer.fits, answer.warnings) == (True, "")


@pytest.mark.parametrize(("how", "fits"), [("removeNodes", True), ("failNodes", False)])
async def test_a_pod_on_a_dead_node_keeps_its_ephemeral_claim(how, fits):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec["storageClassName"] = "disk"
    scratch = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}}
    objects = [
        *(*TWO, quota({"requests.storage": "1Gi"}), thing("StorageClass", "disk", provisioner="x")),
        thing("PersistentVolumeClaim", "web-0-tmp", spec=spec),
        *running(app(each={"volumes": [scratch]}), "a"),
    ]
    answer = await ask(objects, **{how: ["a"]})
    assert (answer.fits, "exceeded quota" in answer.message) == (fits, not fits)


@pytest.mark.parametrize("was_applied", [True, False])
async def test_applying_a_quota_removes_only_the_limits_that_were_applied(was_applied):
    old = quota({"pods": "1"})
    if was_applied:
        old["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(old)}
    answer = await ask([*TWO, old], quota({"requests.cpu": "8"}), app(replicas=3))
    assert answer.counts == {"web": (3 if was_applied else 1, 3)}
    assert ("keeps its limit on pods" in answer.warnings) != was_applied


@pytest.mark.parametrize(("applied", "refusal"), SERVICES)
async def test_load_balancers_and_node_ports_count(applied, refusal):
    answer = await ask([*TWO, quota(EXPOSURE), FRONT], *applied, app())
    assert (answer.fits, refusal in answer.message) == (not refusal, True)


@pytest.mark.parametrize("ports", [[{"nodePort": "30080"}], [80], {"port": 80}, None])
async def test_a_service_with_a_slip_in_its_ports_still_loads_and_counts(ports):
    old = service("old", "LoadBalancer", ports=ports)
    answer = await ask([*TWO, quota(EXPOSURE), old], service("new", "LoadBalancer"), app())
    assert (answer.fits, "used: services.loadbalancers=1" in answer.message) == (False, True)
