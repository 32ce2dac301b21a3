"""The scheduling cycle, through users' plugins."""

import numpy as np
import pytest

from moorage.sdk import SKIP, Only, Plugin, Refusal, node_only, normalize
from tests.support import Service, enabled, node, parsed, pod, recorded, with_plugins

NODES = [node(name, labels={"price": price}) for name, price in zip("abc", "124", strict=True)]


def plugin(name="Mine", **methods):
    return type(name, (Plugin,), methods)


def never(*_):
    raise AssertionError("this must not run")


async def test_every_point_runs_in_order_on_one_state():
    calls = []

    def noting(point, result=None):
        def method(self, state, pod, *_):
            state[point] = True
            calls.append((point, "pre_filter" in state))
            return result

        return method

    points = ["pre_filter", "filter_node", "pre_score", "annotate", "reserve", "permit"]
    methods = {point: noting(point) for point in [*points, "pre_bind", "post_bind"]}
    mine = plugin(**methods, score_node=noting("score_node", 1), bind=noting("bind", SKIP))
    profile = with_plugins("Mine")
    profile["plugins"]["bind"] = enabled("Mine")
    service = Service(NODES[:1], profile, [mine])
    await service.explain(pod())
    assert calls == [(p, True) for p in ("pre_filter", "filter_node", "pre_score", "score_node")]
    calls.clear()
    assert await service.bind(pod(), "a") == ""
    assert [point for point, _ in calls[2:]] == [
        *("pre_filter", "filter_node", "annotate", "reserve"),
        *("permit", "pre_bind", "bind", "post_bind"),
    ]
    assert all(shared for _, shared in calls)


async def test_state_does_not_outlive_its_cycle():
    def pre_filter(self, state, pod, nodes):
        state[self] = state.get(self, 0) + 1

    mine = plugin(pre_filter=pre_filter, score_node=lambda self, state, *_: state[self])
    service = Service(NODES, plugins=[mine])
    scores = [(await service.explain(pod()))["feasible"][0]["plugins"]["Mine"] for _ in "12"]
    assert scores == [1, 1]


async def test_prioritize_gives_a_plugin_what_it_saved_in_pre_filter():
    def pre_filter(self, state, pod, nodes):
        state[self] = "b"

    def score_node(self, state, pod, node):
        return 100 * (node.name == state[self])

    service = Service(NODES, plugins=[plugin(pre_filter=pre_filter, score_node=score_node)])
    assert [row["Score"] for row in await service.verb("prioritize", pod())] == [0, 10, 0]


async def test_scores_are_normalized_then_weighted():
    mine = plugin(
        score=lambda self, state, pod, nodes: nodes.column(self, lambda n: int(n.labels["price"])),
        normalize_score=lambda self, state, pod, scores: normalize(scores, reverse=True),
    )
    answer = await Service(NODES, with_plugins("Mine:3"), [mine]).explain(pod())
    scores = [(row["node"], row["plugins"]["Mine"]) for row in answer["feasible"]]
    assert scores == [("a", 225), ("b", 150), ("c", 0)]


async def test_the_easy_form_sees_only_nodes_that_are_still_candidates():
    seen = []
    mine = plugin(filter_node=lambda self, state, pod, node: seen.append(node.name))
    await Service([*NODES, node("off", unschedulable=True)], plugins=[mine]).explain(pod())
    assert seen == ["a", "b", "c"]


async def test_a_node_only_result_is_reused_until_the_node_changes():
    seen = []

    class Mine(Plugin):
        @node_only
        def filter_node(self, state, pod, node):
            seen.append(node.name)
            return "taken" if node.pods else None

        @node_only
        def score_node(self, state, pod, node):
            return int(node.labels["price"]) * 20

    service = Service(NODES, plugins=[Mine])
    assert (await service.explain(pod()))["node"] == "c"
    service.cluster.put(parsed(pod("resident", on="c")))
    answer = await service.explain(pod("another"))
    assert (answer["node"], answer["rejected"][0]["reasons"], seen) == ("b", ["taken"], [*"abcc"])


async def test_a_plugin_that_skips_is_not_run():
    mine = plugin(pre_filter=lambda *_: SKIP, pre_score=lambda *_: SKIP, filter=never, score=never)
    answer = await Service(NODES, plugins=[mine]).explain(pod())
    assert ["Mine" in row["plugins"] for row in answer["feasible"]] == [False] * 3


async def test_when_all_scorers_skip_all_nodes_are_equal():
    mine = plugin(pre_score=lambda *_: SKIP, score=never)
    profile = {"plugins": {"multiPoint": enabled("Mine"), "score": enabled("Mine", disabled=["*"])}}
    service = Service(NODES, profile, [mine])
    assert [row["score"] for row in (await service.explain(pod()))["feasible"]] == [0, 0, 0]
    assert [row["Score"] for row in await service.verb("prioritize", pod())] == [0, 0, 0]


async def test_skips_by_plugins_that_do_not_score_change_nothing():
    idle = [plugin(f"Idle{i}", pre_score=lambda *_: SKIP) for i in range(3)]
    mine = plugin(score_node=lambda self, state, pod, node: int(node.labels["price"]))
    plugins = {
        "preScore": enabled("Idle0", "Idle1", "Idle2", disabled=["*"]),
        "score": enabled("Mine", disabled=["*"]),
    }
    answer = await Service(NODES, {"plugins": plugins}, [*idle, mine]).explain(pod())
    assert [row["score"] for row in answer["feasible"]] == [4, 2, 1]


async def test_built_in_plugins_work_without_their_pre_steps():
    case = next(case for case in recorded("decisions") if not case["profile"])
    off = dict.fromkeys(["preFilter", "preScore"], enabled(disabled=["*"]))
    service = Service(case["cluster"], {"plugins": off})
    for ask in case["asks"]:
        rows = {row["node"]: row for row in (await service.explain(ask["pod"]))["feasible"]}
        assert sorted(rows) == ask["feasible"]
        for name, scores in ask.get("scores", {}).items():
            assert {each: rows[each]["plugins"][name] for each in rows} == scores


@pytest.mark.parametrize(
    ("methods", "message", "resolvable"),
    [
        ({"pre_enqueue": lambda *_: "not yet"}, "not yet", False),
        ({"pre_filter": lambda *_: "no quota"}, "no quota", True),
        ({"pre_filter": lambda *_: Refusal("never", resolvable=False)}, "never", False),
        (
            {"pre_filter": lambda *_: Only(frozenset())},
            "3 node(s) didn't satisfy plugin(s) [Mine]",
            False,
        ),
        ({"filter_node": lambda *_: "full"}, "3 full", True),
        ({"filter": lambda *_: [Refusal("x"), Refusal("w", resolvable=False)]}, "3 w, 3 x", False),
    ],
)
async def test_a_refusal_is_explained(methods, message, resolvable):
    answer = await Service(NODES, plugins=[plugin(**methods)]).explain(pod())
    assert (answer["node"], answer["message"]) == (None, f"0/3 nodes are available: {message}.")
    assert [(r["plugin"], r["resolvable"]) for r in answer["rejected"]] == [
        ("Mine", resolvable)
    ] * 3


async def test_pre_filter_can_narrow_the_nodes():
    mine = plugin(pre_filter=lambda *_: Only(frozenset(["b", "gone"])))
    assert await Service(NODES, plugins=[mine]).feasible(pod()) == ["b"]


async def test_a_request_larger_than_the_node_is_not_resolvable():
    cluster = [node("small", cpu="1"), node("busy"), pod("resident", "3", on="busy")]
    answer = await Service(cluster).explain(pod(cpu="2"))
    assert answer["message"].startswith("0/2 nodes are available: 2 Insufficient cpu.")
    assert {r["node"]: r["resolvable"] for r in answer["rejected"]} == {
        "busy": True,
        "small": False,
    }


async def test_a_gated_pod_waits():
    answer = await Service(NODES).explain(pod(schedulingGates=[{"name": "a"}, {"name": "b"}]))
    assert answer["message"].endswith("waiting for scheduling gates: [a b].")


async def test_a_rule_that_is_not_evaluated_says_so():
    service = Service(NODES, with_plugins("GangScheduling"), version="1.35")
    assert (await service.explain(pod()))["warnings"] == []
    (warning,) = (await service.explain(pod(workloadRef={"name": "job"})))["warnings"]
    assert warning.startswith("GangScheduling is not evaluated")
    listed = {
        p["name"]: p["evaluated"] for p in (await service.http.get("/v1/plugins")).json()["plugins"]
    }
    assert (listed["GangScheduling"], listed["NodePorts"]) == (False, True)


async def test_scores_do_not_overflow():
    cluster = [node("a", memory="7Ei"), pod("big", None, on="a", limits={"memory": "3584Pi"})]
    answer = await Service(cluster).explain(pod(cpu="1900m", limits={"memory": "0"}))
    assert answer["feasible"][0]["plugins"]["NodeResourcesFit"] == 50


@pytest.mark.parametrize(
    ("method", "result", "expected"),
    [
        ("filter_node", lambda: {}["secret"], "failed at filter"),
        ("filter_node", lambda: True, "returned neither a reason nor None at filter"),
        (
            "filter",
            lambda: np.ones(3, bool),
            "did not give Refusals with one flag for each node at filter",
        ),
        ("pre_filter", lambda: exit(), "failed at preFilter"),
        ("score_node", lambda: 101, "gave a score outside 0..100 at score"),
        ("score_node", lambda: -1, "gave a score outside 0..100 at score"),
        ("score_node", lambda: 0.5, "did not give one integer for each node at score"),
    ],
)
async def test_a_broken_plugin_fails_that_request_alone(method, result, expected):
    fine = 0 if method == "score_node" else None
    mine = plugin(**{method: lambda self, state, pod, _: result() if pod.name == "bad" else fine})
    service = Service(NODES, plugins=[mine])
    reply = await service.http.post("/v1/explain", json={"pod": pod("bad")})
    assert (reply.status_code, reply.json()["detail"]) == (500, f'plugin "Mine" {expected}')
    if method != "score_node":
        assert await service.verb("filter", pod("bad")) == {"Error": f'plugin "Mine" {expected}'}
    assert await service.feasible(pod()) == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("score", "logged"),
    [
        (lambda node: 1 // (node.name != "b"), "on node b"),
        (lambda node: int(node.labels["price"]) * 30, "120 for node c"),
    ],
)
async def test_the_log_names_the_node_that_a_plugin_broke_on(caplog, score, logged):
    mine = plugin(score_node=lambda self, state, pod, node: score(node))
    await Service(NODES, plugins=[mine]).http.post("/v1/explain", json={"pod": pod()})
    assert logged in caplog.text


async def test_a_remembered_result_lasts_until_a_node_changes():
    worked_out = []

    def dearer_than(nodes, limit):
        worked_out.append(limit)
        return np.array([int(each.labels["price"]) > limit for each in nodes])

    def refuse(self, state, pod, nodes):
        return Refusal("dear", nodes.take(nodes.remembered(dearer_than, int(pod.labels["limit"]))))

    service = Service(NODES, plugins=[plugin(filter=refuse)])
    assert await service.feasible(pod(labels={"limit": "2"})) == ["a", "b"]
    service.cluster.put(parsed(pod("resident", on="a")))
    assert await service.feasible(pod("other", labels={"limit": "2"})) == ["a", "b"]
    assert await service.feasible(pod(labels={"limit": "1"})) == ["a"]
    service.cluster.put(parsed(node("c", labels={"price": "0"})))
    assert await service.feasible(pod(labels={"limit": "2"})) == ["a", "b", "c"]
    assert worked_out == [2, 1, 2]
    service.cluster.forget_columns_of(service.core.profiles.select(None).plugins["Mine"])
    await service.feasible(pod(labels={"limit": "2"}))
    assert worked_out == [2, 1, 2, 2]
