"""Filter and prioritize, as kube-scheduler calls them."""

import json
import random

import numpy as np
import orjson
import pytest
from pydantic import TypeAdapter

from moorage.api.wire import extender_types as types
from moorage.api.wire.name_codec import NameCodec
from moorage.sdk import Plugin
from tests.support import CONFIG, DATA, Service, enabled, node, pod, with_plugins

MODELS = {
    "filter": (types.ExtenderArgs, types.ExtenderFilterResult),
    "prioritize": (types.ExtenderArgs, list[types.HostPriority]),
    "preempt": (types.ExtenderPreemptionArgs, types.ExtenderPreemptionResult),
    "bind": (types.ExtenderBindingArgs, types.ExtenderBindingResult),
}
WORKERS = ["worker-1", "worker-2", "worker-3"]
CLUSTER = [node("free"), node("busy"), node("off", unschedulable=True), pod("r", "4", on="busy")]


def wire(name):
    return (DATA / "wire" / f"{name}.json").read_bytes()


def workers():
    return [
        item | {"kind": "Node"} for item in json.loads(wire("filter-full-nodes"))["Nodes"]["items"]
    ]


async def send(service, verb, name):
    """Also check the quick readers and writers against the models that OpenAPI shows."""
    MODELS[verb][0].model_validate_json(wire(name))
    reply = await service.http.post(f"/{verb}", content=wire(name))
    TypeAdapter(MODELS[verb][1]).validate_json(reply.content, strict=True, extra="forbid")
    return reply.json()


async def test_recorded_filter_by_name():
    service = Service(workers())
    assert (await send(service, "filter", "filter-node-names"))["NodeNames"] == WORKERS
    retry = json.loads(wire("filter-node-names-nominated-retry"))["NodeNames"]
    assert (await send(service, "filter", "filter-node-names-nominated-retry"))[
        "NodeNames"
    ] == retry


async def test_recorded_filter_with_whole_nodes_returns_them_whole_and_keeps_none():
    service = Service()
    answer = await send(service, "filter", "filter-full-nodes")
    assert answer["Nodes"]["items"] == json.loads(wire("filter-full-nodes"))["Nodes"]["items"]
    assert service.cluster.table.nodes == []


async def test_recorded_prioritize_is_the_same_in_both_forms():
    by_name = await send(Service(workers()), "prioritize", "prioritize-node-names")
    whole = await send(Service(), "prioritize", "prioritize-full-nodes")
    assert sorted(by_name, key=str) == sorted(whole, key=str)
    assert sorted(row["Host"] for row in whole) == WORKERS


async def test_recorded_bind():
    service = Service(workers())
    await send(service, "filter", "filter-node-names")
    assert await send(service, "bind", "bind") == {"Error": ""}
    assert service.cluster.node("worker-1").requested["example.com/gpu-mem"] == 12000


async def test_both_failure_maps():
    assert await Service(CLUSTER).verb("filter", pod()) == {
        "Nodes": None,
        "NodeNames": ["free"],
        "FailedNodes": {"busy": "Insufficient cpu"},
        "FailedAndUnresolvableNodes": {"off": "node(s) were unschedulable"},
        "Error": "",
    }


@pytest.mark.parametrize("seed", range(6))
async def test_compact_and_spaced_bodies_get_the_same_reply(seed):
    """kube-scheduler's compact form takes a quicker path."""
    rng, odd = random.Random(seed), ['q"uote', "com,ma", "é", "x" * 200][: seed % 5]
    names = [f"{'ip-10-0' * rng.randrange(seed + 1)}-{i}" for i in range(2000)] + odd
    service = Service(
        [node(n, str(rng.randint(1, 9)), unschedulable=rng.random() < 0.1) for n in names]
    )
    for offered in (names, rng.sample(names[:2000], 700), names[:1], [names[0] + "0", "-"], []):
        service.cluster.table.by_membership(NameCodec).speed_up()
        body = {"Pod": pod(cpu="3"), "Nodes": None, "NodeNames": offered}
        for verb in ("/filter", "/prioritize"):
            compact = (await service.http.post(verb, content=orjson.dumps(body))).json()
            assert compact == (await service.http.post(verb, content=json.dumps(body))).json()
        assert sorted(row["Host"] for row in compact) == sorted(offered)
        service.cluster.remove_node(rng.choice(names[1:]))


@pytest.mark.parametrize("count", [300, 70_000])
def test_a_codec_answers_alike_before_and_after_it_builds_its_arrays(count):
    rng = random.Random(count)
    names = [f"{'ip-10-0' * rng.randrange(3)}-{i}" for i in range(count)] + ['q"uote', "é"]
    codec, row_of = NameCodec(names), {name: row for row, name in enumerate(names)}
    for _ in range(11):
        rows = rng.sample(range(len(names)), len(names))
        offered = [names[row] for row in rows]
        found = codec.rows_of(orjson.dumps(offered), row_of)
        assert found.tolist() == rows
        assert json.loads(codec.name_list(found[5:])) == offered[5:]
        hosts = json.loads(codec.host_priorities(found[:99], np.arange(99), []))
        assert hosts == [{"Host": name, "Score": i} for i, name in enumerate(offered[:99])]
        for odd in (b'"new"', b"7", b"[]", b"", b'"-1"x'):
            assert codec.rows_of(b"[%b,%b" % (odd, orjson.dumps(offered[:200])[1:]), row_of) is None
    assert codec._arrays


@pytest.mark.parametrize(
    "edit",
    [
        lambda items: None,
        lambda items: items.clear(),
        lambda items: items.append(items[0]),
        lambda items: items.insert(1, node("kind-comes-first")),
        lambda items: items[1].update(extra=[0, {"metadata": {"name": "nested"}}]),
        lambda items: items[1]["metadata"]["annotations"].update(a=',{"metadata":{"name":"'),
        lambda items: items[2]["status"]["allocatable"].update(cpu="lots"),
        lambda items: items.insert(0, 7),
    ],
)
async def test_whole_nodes_get_the_same_reply_compact_or_spaced(edit):
    service, body = Service(), json.loads(wire("filter-full-nodes"))
    await service.http.post("/filter", content=orjson.dumps(body))
    edit(body["Nodes"]["items"])
    for verb in ("/filter", "/prioritize"):
        compact = (await service.http.post(verb, content=orjson.dumps(body))).json()
        assert compact == (await Service().http.post(verb, content=json.dumps(body))).json()


async def test_a_node_that_changes_between_calls_is_read_again():
    service = Service()
    for cpu, passed in (("4", 1), ("4", 1), ("1", 0)):
        answer = await service.post(
            "/filter", {"Pod": pod(cpu="2"), "Nodes": {"items": [node("a", cpu)]}}
        )
        assert len(answer["Nodes"]["items"]) == passed


async def test_keys_match_in_any_case():
    answer = await Service(CLUSTER).post("/filter", {"pod": pod(), "NODENAMES": ["free"]})
    assert answer["NodeNames"] == ["free"]


async def test_a_sent_node_is_judged_as_sent_and_carries_the_cached_pods():
    service = Service(CLUSTER)
    sent = [node("busy", cpu="4050m"), node("off"), node("free", unschedulable=True)]
    answer = await service.post("/filter", {"Pod": pod(), "Nodes": {"items": sent}})
    assert answer["Nodes"]["items"] == [node("off")]
    assert answer["FailedNodes"] == {"busy": "Insufficient cpu"}
    assert await service.feasible(pod()) == ["free"]


async def test_an_unknown_node_never_parks_the_pod():
    service = Service(CLUSTER)
    some = await service.verb("filter", pod(), ["new", "free"])
    assert (some["NodeNames"], some["Error"]) == (["free"], "")
    assert (await service.verb("filter", pod(), ["new", "busy"]))["Error"]
    assert await service.verb("prioritize", pod(), ["new"]) == [{"Host": "new", "Score": 0}]


@pytest.mark.parametrize(
    ("totals", "settings", "expected"),
    [
        pytest.param([0, 50, 99, 100], {}, [0, 5, 9, 10], id="only the best get 10"),
        pytest.param([7, 7], {}, [0, 0], id="equal nodes all get 0"),
        pytest.param([10, 15, 30], {"maxScore": 100}, [0, 25, 100], id="maxScore widens the scale"),
    ],
)
async def test_prioritize_scale(totals, settings, expected):
    class Given(Plugin):
        def score_node(self, state, pod, node):
            return totals[int(node.name)]

    profile = with_plugins(Moorage=settings) | {
        "plugins": {"score": enabled("Given", disabled=["*"])}
    }
    service = Service([node(str(i)) for i in range(len(totals))], profile, [Given])
    assert [row["Score"] for row in await service.verb("prioritize", pod())] == expected


async def test_the_profile_comes_from_the_path_else_the_pod_else_is_the_first():
    lax = {"schedulerName": "lax", "plugins": {"filter": enabled(disabled=["*"])}}
    service = Service(CLUSTER, config=CONFIG | {"profiles": [{"schedulerName": "strict"}, lax]})

    async def passed(prefix, name):
        body = {"Pod": pod(schedulerName=name), "NodeNames": ["off"]}
        answer = await service.post(f"{prefix}/filter", body)
        return answer["Error"] or answer["NodeNames"]

    assert await passed("", "lax") == ["off"]
    assert await passed("", "other") == []
    assert await passed("/profiles/strict", "lax") == []
    assert "choose from strict, lax" in await passed("/profiles/nope", "lax")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"Pod": {"spec"', "line 1: not valid JSON at column 16: it ends too early"),
        (b"[]", "must be a JSON object, not a list"),
        ({"NodeNames": []}, "Pod: is required"),
        ({"Pod": pod()}, "NodeNames or Nodes is required"),
        ({"Pod": pod(), "NodeNames": ["a", None]}, "NodeNames[1]: must be a string, not null"),
        ({"Pod": pod(), "Nodes": {"items": [{}]}}, "Nodes.items[0].metadata.name: is required"),
        (
            {"Pod": pod(cpu="2GB"), "NodeNames": []},
            "Pod.spec.containers[0].resources.requests.cpu: "
            '"2GB" is not a quantity; write 2G or 2Gi',
        ),
    ],
)
async def test_bad_input_is_named(body, expected):
    content = body if isinstance(body, bytes) else json.dumps(body)
    service = Service(CLUSTER)
    reply = await service.http.post("/filter", content=content)
    assert (reply.status_code, reply.json()) == (200, {"Error": expected})
    reply = await service.http.post("/prioritize", content=content)
    assert (reply.status_code, reply.json()["detail"]) == (422, expected)
