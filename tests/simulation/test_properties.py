"""What holds for every what-if, on seeded mixes of workloads, budgets and node changes."""

import random
from collections import Counter

import pytest

from tests.simulation.scenes import app, budget, quota, running
from tests.support import Service, node

KINDS = ["Deployment", "StatefulSet", "ReplicaSet"]


def scene(seed):
    """Return a cluster of four nodes with four CPUs each, its workloads, and a request."""
    rng, free = random.Random(seed), dict.fromkeys("abcd", 4)
    objects, present = [node(name) for name in free], []
    for name in ("web", "api"):
        cpu, homes = rng.randint(1, 2), []
        for home in rng.choices("abcd", k=rng.randint(1, 4)):
            if free[home] >= cpu:
                free[home] -= cpu
                homes.append(home)
        present.append(app(rng.choice(KINDS), name, str(cpu), replicas=len(homes)))
        objects += running(present[-1], homes)
    objects += rng.sample([budget(maxUnavailable=rng.randint(0, 1)), quota({"cpu": "14"})], 1)
    pods = [
        app(
            each["kind"],
            each["metadata"]["name"],
            str(rng.randint(1, 3)),
            replicas=rng.randint(0, 5),
        )
        for each in [*present, app("Deployment", "new")]
    ]
    return objects, present, {"pods": pods, rng.choice(["removeNodes", "failNodes"]): ["a"]}


@pytest.mark.parametrize("seed", range(40))
async def test_an_answer_adds_up_repeats_and_changes_nothing(seed):
    objects, _, request = scene(seed)
    service = Service(objects)
    before = service.cluster.version
    answer = await service.post("/v1/placements", request)
    assert (await service.post("/v1/placements", request), service.cluster.version) == (
        answer,
        before,
    )

    placed = [row for row in answer["placements"] if row["node"]]
    assert "a" not in {row["node"] for row in placed}
    assert len({row["pod"] for row in answer["placements"]}) == len(answer["placements"])
    assert Counter(row["workload"] for row in placed) == +Counter(
        {row["workload"]: row["running"] for row in answer["workloads"]}
    )
    assert answer["fits"] == (not any(row["message"] for row in answer["workloads"]))
    assert all(row["message"] for row in answer["workloads"] if row["running"] < row["wanted"])


@pytest.mark.parametrize("seed", range(20))
async def test_applying_what_runs_moves_nothing(seed):
    objects, present, _ = scene(seed)
    answer = await Service(objects).post("/v1/placements", {"pods": present})
    homes = {o["metadata"]["name"]: o["spec"]["nodeName"] for o in objects if o["kind"] == "Pod"}
    assert {row["pod"].partition("/")[2]: row["node"] for row in answer["placements"]} == homes
    assert answer["fits"]
