"""NodeMetric on labels and annotations. tests/e2e has it on a real Prometheus."""

from datetime import UTC, datetime

import pytest

from moorage.documents.faults import InvalidInput
from moorage.testing import Harness, node, pod
from moorage_plugins.node_metric import NodeMetric
from tests.support import ROOT, Service, configured, with_plugins

LONG_AGO = "2001-01-01T00:00:00Z"


def harness(values, *rules, others=()):
    nodes = [
        node(name, annotations={"m": value} if value else {}) for name, value in values.items()
    ]
    rules = [{"name": "load", "annotation": "m"} | rule for rule in rules]
    return Harness([NodeMetric], [*nodes, *others], {"NodeMetric": {"rules": rules}})


def outcome(decision):
    scores = {name: plugins["NodeMetric"] for name, plugins in decision.scores.items()}
    return scores | {name: reasons[0] for name, reasons in decision.reasons.items()}


def test_thresholds_filter_and_the_rest_are_ranked():
    decision = harness(
        {"a": "1", "b": "2", "c": "5", "d": "6", "e": "-1"}, {"min": 0, "max": 5}
    ).decide(pod())
    assert outcome(decision) == {
        "a": 100,
        "b": 75,
        "c": 0,
        "d": "node(s) have load above the limit",
        "e": "node(s) have load below the limit",
    }


def test_rules_are_weighted():
    decision = harness({"a": "1", "b": "2"}, {"weight": 3}, {"prefer": "high"}).decide(pod())
    assert outcome(decision) == {"a": 75, "b": 25}


@pytest.mark.parametrize("value", [None, "NaN", "inf", "high", "1,yesterday", f"0,{LONG_AGO}"])
@pytest.mark.parametrize(
    ("policy", "expected"),
    [("worst", 0), ("neutral", 50), ("refuse", "node(s) have no current load")],
)
def test_missing_nan_and_stale_values(value, policy, expected):
    decision = harness({"a": "1", "b": value}, {"ifMissing": policy, "max": 2}).decide(pod())
    assert outcome(decision) == {"a": 100, "b": expected}


def test_a_stale_value_can_be_kept():
    decision = harness({"a": "1", "b": f"0,{LONG_AGO}"}, {"ifStale": "keep"}).decide(pod())
    assert outcome(decision) == {"a": 0, "b": 100}


@pytest.mark.parametrize("allowance", [{"perPod": 0.25}, {"perCpuShare": 1}])
def test_a_burst_does_not_stampede_onto_the_idlest_node(allowance):
    now = datetime.now(UTC).isoformat()
    values, burst = (
        {"idle": f"0,{now}", "busy": f"0.3,{now}"},
        [pod(f"p{i}", requests={"cpu": 1}) for i in range(5)],
    )
    settled = [pod("old", on="idle", requests={"cpu": "1m"})]
    placed = harness(values, {"max": 0.6} | allowance, others=settled).place(*burst)
    assert (placed.count("idle"), placed.count("busy")) == (3, 2)
    assert harness(values, {"max": 0.6}).place(*burst).count("idle") == 4


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"label": "also"}, "exactly one of"),
        ({"min": 2, "max": 1}, "min is above max"),
        (
            {"annotation": None, "prometheus": {"url": "http://127.0.0.1:1", "query": "up"}},
            "perPod: 0",
        ),
    ],
)
def test_a_bad_rule_is_refused(rule, words):
    with pytest.raises(InvalidInput, match=words):
        harness({}, rule)


def test_the_recipe_is_valid():
    (profile,) = configured((ROOT / "examples" / "recipes" / "metrics.yaml").read_text()).profiles
    assert [rule.name for rule in profile.args["NodeMetric"].rules] == [
        "cpu load",
        "price",
        "carbon",
    ]


async def test_a_rule_that_no_node_has_a_value_for_is_a_warning():
    rules = [{"name": "price", "label": "prcie"}, {"name": "host", "label": "n"}]
    service = Service(
        [node("a", labels={"n": "1"})], with_plugins("NodeMetric", NodeMetric={"rules": rules})
    )
    assert (await service.explain(pod()))["warnings"] == [
        "NodeMetric has no current price for any node"
    ]
