"""Input that is too large, too deep, or of the wrong type anywhere."""

import copy
import json
import random

import pytest

from moorage.api.wire import examples
from tests.support import Service, claim, node, pod, recorded, with_plugins, workload


def nested(depth):
    return json.dumps({"pods": [pod(extra="@")], "commit": True}).replace(
        '"@"', "[" * depth + "]" * depth
    )


@pytest.mark.parametrize(
    ("body", "words"),
    [
        pytest.param(nested(400), "nested more than 250", id="deep JSON"),
        pytest.param(nested(100_000), "not valid JSON", id="very deep JSON"),
        pytest.param("a: " + "[" * 500 + "]" * 500, "nested more than 100", id="deep YAML"),
        pytest.param(
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(20)),
            "aliases expand to more than 1,000,000",
            id="aliases",
        ),
        pytest.param(json.dumps(pod(cpu="9" * 30)), "the limit is 8Ei", id="quantity"),
        pytest.param(json.dumps(workload(replicas=2**31 - 1)), "the limit is 50,000", id="batch"),
        pytest.param(
            json.dumps(pod(tolerations=[None] * 10**5)), "tolerations[0]", id="many faults"
        ),
        pytest.param("a: b\n" * 7_000_000, "32 MiB at most", id="long YAML"),
        pytest.param(b"\xff\x00\xfe\xfd\x80", "not UTF-8", id="binary"),
        pytest.param("", "holds no pod", id="empty"),
    ],
)
async def test_past_a_limit_the_refusal_is_clear(body, words):
    service = Service([node("a")])
    reply = await service.http.post("/v1/placements", content=body)
    assert (reply.status_code, words in reply.text, len(reply.text) < 1000) == (422, True, True)
    assert len(service.cluster.pods) == 0


POD = json.dumps(pod())
EMPTY = ",".join(["{}"] * 2_000_000)
NAMED = ",".join(['{"metadata":{"name":"a"}}'] * 50_001)


@pytest.mark.parametrize("mode", ["advise", "shadow"])
@pytest.mark.parametrize(
    "body",
    [
        pytest.param(f'{{"Pod":{POD},"NodeNames":[{EMPTY}]}}', id="plain"),
        pytest.param(f'{{"Pod":{POD},"NodeNames":[{EMPTY},"a"]}}', id="among names"),
        pytest.param(f'{{"Pod":{POD},"x":[{EMPTY}],"Nodes":null,"NodeNames":["a"]}}', id="before"),
        pytest.param(
            f'{{"Pod":{POD},"Nodes":{{"items":[[{EMPTY}]]}},"NodeNames":null}}', id="node"
        ),
    ],
)
async def test_no_way_of_reading_a_verb_builds_too_many_values(mode, body):
    http = Service([node("a")], with_plugins(Moorage={"mode": mode})).http
    assert "has too many values" in (await http.post("/filter", content=body)).json()["Error"]


async def test_too_many_whole_nodes_are_refused():
    body = f'{{"Pod":{POD},"Nodes":{{"items":[{NAMED}]}},"NodeNames":null}}'
    error = (await Service().http.post("/filter", content=body)).json()["Error"]
    assert error == "Nodes.items: has 50,001 nodes; the limit is 50,000"


async def test_a_body_past_the_limit_is_not_read_to_its_end(monkeypatch):
    monkeypatch.setattr("moorage.api.server.access.MAX_BODY", 2**20)
    sent = []

    async def chunks():
        for number in range(1000):
            sent.append(number)
            yield b" " * 2**16

    http = Service().http
    assert (await http.post("/filter", content=chunks())).status_code == 413
    assert len(sent) == 17
    assert (await http.put("/v1/nodes/a", content=b" " * (2**20 + 1))).status_code == 413


async def test_five_thousand_whole_nodes_in_one_request():
    images = [{"names": [f"example.com/{'x' * 90}-{i}"] * 2, "sizeBytes": 1} for i in range(50)]
    nodes = [node(f"n{i}") for i in range(5000)]
    for each in nodes:
        each["status"]["images"] = images
    answer = await Service().post("/filter", {"Pod": pod(), "Nodes": {"items": nodes}})
    assert len(answer["Nodes"]["items"]) == 5000


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize("seed", range(4))
async def test_a_wrong_value_anywhere_is_never_a_fault_of_the_service(seed):
    rng, case = random.Random(seed), recorded("differential")[seed]
    service, outcomes = Service(case["cluster"], case["profile"]), set()
    whole = [each for each in case["cluster"] if each["kind"] == "Node"][:2]
    names, others = [each["metadata"]["name"] for each in whole], case["cluster"]
    stateful = workload("StatefulSet", volumeClaimTemplates=[claim("data")])
    for _ in range(600):
        ask = rng.choice(case["asks"])["manifest"]
        path, body = rng.choice([
            ("/v1/explain", {"pod": ask}),
            ("/v1/placements", {"pods": [stateful], "addNodes": whole}),
            ("/v1/placements", {"pods": [ask], "cluster": [*whole, *rng.sample(others, 3)]}),
            ("/filter", {"Pod": ask, "Nodes": {"items": whole}}),
            ("/prioritize", {"Pod": ask, "NodeNames": names}),
            ("/preempt", examples.PREEMPT),
            ("/bind", examples.BIND),
        ])  # fmt: skip
        parent, key = rng.choice(list(places(body := copy.deepcopy(body))))
        parent[key] = rng.choice(
            [None, None, "", "x", -1, 2**63, 0.5, True, [], {}, [None], {"a": None}]
        )
        reply = await service.http.post(path, json=body)
        assert reply.status_code in (200, 422), (path, key, parent[key], reply.text)
        outcomes.add(reply.status_code)
    assert outcomes == {200, 422}
