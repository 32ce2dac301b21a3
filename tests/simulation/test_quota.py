"""ResourceQuotas bound what a what-if's controllers and a commit can make."""

import asyncio

import pytest

from tests.simulation.scenes import TWO, app, ask, quota, running, thing
from tests.support import Service, pod

NO_DOWNTIME = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}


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
