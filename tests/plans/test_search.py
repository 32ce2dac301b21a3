"""What `searchSeconds` adds. Its process is slow to start, so each test asks several things."""

import http.client
import json
import random
from contextlib import closing
from pathlib import Path

import pytest

from tests.harness.moorage import Moorage, saved
from tests.harness.programs import wait_for
from tests.plans.scenes import bought, offer, rows
from tests.simulation.scenes import app, running
from tests.support import Service, node, pod

TWO = [node("a", "10"), node("b", "10")]
AWKWARD = [pod(f"p{i}", cpu) for i, cpu in enumerate("233444")]
"""They fill two nodes as 2+4+4 and 3+3+4, which spreading misses."""
SEARCH = {"searchSeconds": 2}


def is_warned(answer):
    return any("holds only if the pods go where" in each for each in answer["warnings"])


async def test_a_what_if_and_a_commit_fit_more():
    service = Service(TWO)
    assert (await service.post("/v1/placements", {"pods": AWKWARD}))["placed"] == 5
    answer = await service.post("/v1/placements", {"pods": AWKWARD, **SEARCH})
    assert (answer["fits"], is_warned(answer)) == (True, True)
    assert not is_warned(await service.post("/v1/placements", {"pods": AWKWARD[:4], **SEARCH}))

    sets = [
        app("StatefulSet", f"s{cpu}", cpu, replicas=n)
        for cpu, n in zip("234", (1, 2, 3), strict=True)
    ]
    assert (await service.post("/v1/placements", {"pods": sets, **SEARCH}))["fits"]

    # Two small pods would fit in place of the large one, but it matters more.
    ranked = [pod("large", "10", priority=9), *(pod(f"small-{i}", "5") for i in range(4))]
    answer = await service.post("/v1/placements", {"pods": ranked, **SEARCH})
    assert (rows(answer)["large"], answer["placed"]) == ("a", 3)

    request = {"pods": AWKWARD, "commit": True, "allOrNothing": True}
    assert not (await service.post("/v1/placements", request))["committed"]
    answer = await service.post("/v1/placements", request | SEARCH)
    assert {
        name: service.cluster.pod(f"default/{name}").node_name for name in rows(answer)
    } == rows(answer)
    assert [each.requested["cpu"] for each in service.cluster.table.nodes] == [10_000] * 2


async def test_plans_are_cheaper():
    request = {"pods": AWKWARD, "nodeTypes": [offer("new", 10, 1)]}
    plain = await Service().post("/v1/plans/scale-up", request)
    answer = await Service().post("/v1/plans/scale-up", request | SEARCH)
    assert (bought(plain), bought(answer), is_warned(answer)) == ({"new": 3}, {"new": 2}, True)
    assert set(rows(answer).values()) == {"new-1", "new-2"}

    cluster = [*(node(name, "10") for name in "ab"), node("old", "20", labels={"type": "old"})]
    cluster += [pod(f"pin-{name}", None, on=name) for name in "ab"]
    for index, cpu in enumerate("233444"):
        cluster += running(app(name=f"w{index}", cpu=cpu, replicas=1), ["old"])
    service = Service(cluster)
    assert (await service.post("/v1/plans/scale-down", {}))["removeNodes"] == []
    answer = await service.post("/v1/plans/scale-down", SEARCH)
    assert (answer["removeNodes"], answer["fits"], is_warned(answer)) == (["old"], True, True)


async def test_the_time_has_a_limit():
    reply = await Service(TWO).http.post("/v1/placements", json={"pods": [], "searchSeconds": 61})
    assert (reply.status_code, reply.json()["detail"][:14]) == (422, "searchSeconds:")


@pytest.mark.parametrize("more", [{}, {"commit": True}], ids=["a what-if", "a commit"])
def test_a_search_ends_when_its_client_leaves_and_the_verbs_answer_meanwhile(tmp_path, more):
    draw = random.Random(0)
    nodes = [node(f"n{i}", "100", "100Gi") for i in range(60)]
    pods = [pod(f"p{i}", str(draw.randint(20, 45))) for i in range(180)]
    for each in pods:
        each["spec"]["containers"][0]["resources"]["requests"]["memory"] = (
            f"{draw.randint(20, 45)}Gi"
        )
    body = json.dumps({"pods": pods, "searchSeconds": 60, **more})
    with Moorage(tmp_path, "--cluster", saved(tmp_path, nodes)) as moorage:
        threads = Path(f"/proc/{moorage.popen.pid}/task")

        def workers():
            return [pid for each in threads.glob("*/children") for pid in each.read_text().split()]

        with closing(http.client.HTTPConnection("127.0.0.1", moorage.port)) as connection:
            connection.request("POST", "/v1/placements", body)
            wait_for(workers, "a process for the search")
            assert moorage.post("/filter", {"Pod": pod(), "NodeNames": ["n0"]})["NodeNames"]
        wait_for(lambda: not workers(), "the end of the search", 20)
        assert moorage.http.get("/v1/status").json()["pods"] == 0
