"""An explanation says that eviction could help only where no plugin refuses the node for good."""

import pytest

from moorage.sdk import Only, Plugin, Refusal
from moorage.service.assembly import Options, assemble
from tests.support import Service, affinity, client_of, node, pod

FULL = [
    *(node(name, labels={"zone": name}) for name in "ab"),
    pod("on-a", cpu="4", labels={"app": "db"}, on="a"),
    pod("on-b", cpu="4", on="b"),
]


def hopes(answer):
    return {row["node"]: (row["plugin"], row["resolvable"]) for row in answer["rejected"]}


async def test_a_later_filter_that_refuses_for_good_rules_eviction_out():
    answer = await Service(FULL).explain(pod(cpu="1", affinity=affinity({"app": "db"}, "zone")))
    assert hopes(answer) == {"a": ("NodeResourcesFit", True), "b": ("NodeResourcesFit", False)}


async def test_a_later_filter_that_eviction_would_also_mend_does_not():
    answer = await Service(FULL).explain(pod(cpu="1", affinity=affinity({"app": "db"}, anti=True)))
    assert hopes(answer) == dict.fromkeys("ab", ("NodeResourcesFit", True))


@pytest.mark.parametrize(
    "methods",
    [
        pytest.param({"pre_filter": lambda *_: Only(frozenset("a"))}, id="by narrowing"),
        pytest.param(
            {"filter": lambda _, state, pod, nodes: Refusal("no", nodes.named("b"), False)},
            id="by a filter",
        ),
    ],
)
async def test_a_refusal_of_the_whole_pod_hides_no_refusal_for_good(methods):
    class Busy(Plugin):
        def pre_filter(self, state, pod, nodes):
            return "busy"

        def filter_node(self, state, pod, node):
            raise AssertionError("its preFilter has prepared nothing")

    service = Service(FULL, plugins=[Busy, type("Picky", (Plugin,), methods)])
    assert hopes(await service.explain(pod())) == {"a": ("Busy", True), "b": ("Busy", False)}


@pytest.mark.parametrize("cpu", ["100m", "7"], ids=["with room", "behind a lack of cpu"])
async def test_no_eviction_makes_the_demos_power_cleaner(cpu):
    http = client_of(await assemble(Options(demo=True)))
    nodes = (await http.get("/v1/nodes")).json()["items"]
    dirty = [n["metadata"]["name"] for n in nodes if int(n["metadata"]["labels"]["carbon"]) > 400]
    body = {"pod": pod(cpu=cpu), "profile": "low-carbon"}
    refused = hopes((await http.post("/v1/explain", json=body)).json())
    assert [refused[name][1] for name in dirty] == [False] * 12


async def test_a_filter_that_relies_on_an_earlier_one_does_not_fail_the_explanation():
    class Trusting(Plugin):
        def filter_node(self, state, pod, node):
            assert not node.pods

    answer = await Service(FULL, plugins=[Trusting]).explain(pod(cpu="1"))
    assert hopes(answer) == dict.fromkeys("ab", ("NodeResourcesFit", True))
