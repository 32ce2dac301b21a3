"""Which configuration `moorage compare` finds better, and on what."""

import json

import pytest

from tests.cli.test_place import replica, words
from tests.harness.moorage import saved
from tests.support import CONFIG, enabled, moorage, node, pod, with_plugins, workload

TWO = [node("a"), node("b")]
PACKING = with_plugins(
    "NodeResourcesFit:9", NodeResourcesFit={"scoringStrategy": {"type": "MostAllocated"}}
)
GENTLE = {"plugins": {"postFilter": enabled(disabled=["*"])}}
PROFILES = {"spread.json": {}, "pack.json": PACKING, "gentle.json": GENTLE}


@pytest.fixture
def compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, profile in PROFILES.items():
        (tmp_path / name).write_text(json.dumps(CONFIG | {"profiles": [profile]}))

    def run(arguments, *manifests, cluster=TWO):
        given = ["-f", saved(tmp_path, manifests)] if manifests else []
        result = moorage(
            "compare", *arguments.split(), "--cluster", saved(tmp_path, cluster), *given
        )
        assert result.exit_code == 0, result.stderr
        return json.loads(result.stdout) if "-o json" in arguments else words(result)

    return run


def test_json_has_each_measure_beside_the_released_fields(compare):
    same = {"fits": True, "running": 2, "placed": 2, "displaced": 0}
    assert compare("spread.json pack.json -o json", workload(replicas=2)) == {
        "better": "after",
        "betterOn": {
            "before": ["mostOnOneNode", "fullestNodePercent"],
            "after": ["nodesUsed", "emptyNodes"],
        },
        "pods": 2,
        "before": same
        | {"nodesUsed": 2, "emptyNodes": 0, "mostOnOneNode": 1, "fullestNodePercent": 25},
        "after": same
        | {"nodesUsed": 1, "emptyNodes": 1, "mostOnOneNode": 2, "fullestNodePercent": 50},
        "moved": [{"pod": "default/web-1", "before": "b", "after": "a"}],
        "warnings": [],
    }


@pytest.mark.parametrize("files", ["spread.json pack.json", "pack.json spread.json"])
def test_the_winner_leads_in_either_order_and_the_trade_is_named(compare, files):
    lines = compare(files, workload(replicas=2))
    assert lines[:2] == [
        "pack.json did better: fewer nodes are used (1 against 2), "
        "more nodes are left empty (1 against 0).",
        "spread.json was ahead on lesser measures: fewer replicas share a node (1 against 2), "
        "the fullest node is less full (25% against 50%).",
    ]
    assert lines[-1] == "1 of 2 pods moved."


def test_fitting_outweighs_the_rest(compare):
    lines = compare("spread.json pack.json", pod("x", "1"), pod("y", "1"), pod("z", "4"))
    assert lines[0].startswith(
        "pack.json did better: everything fits (yes against no), more pods run (3 against 2)"
    )


def test_the_node_flags_apply_to_both_sides(compare):
    result = compare("spread.json pack.json --fail-node a -o json", workload(replicas=5))
    assert (result["before"]["running"], result["after"]["running"]) == (4, 4)


def test_a_tie(compare):
    lines = compare("spread.json gentle.json", workload(replicas=3))
    assert lines[0] == "They tie, with every pod in the same place."


def test_a_victim_on_one_side_only_is_a_move(compare):
    cluster = [node("a"), node("b", "2"), replica("old-x", "a", "2")]
    result = compare("gentle.json spread.json -o json", pod(cpu="3", priority=9), cluster=cluster)
    assert (result["better"], result["betterOn"]["before"][0]) == ("after", "displaced")
    assert result["moved"] == [
        {"pod": "default/pod", "before": None, "after": "a"},
        {"pod": "default/old-x", "before": "a", "after": "b"},
    ]


def test_a_victims_other_replicas_do_not_count_as_pods_gained(compare):
    cluster = [node("a"), node("b", "2"), *(replica(f"old-{n}", "b", "0") for n in range(5))]
    cluster.append(replica("old-x", "a", "2"))
    result = compare("gentle.json spread.json -o json", pod(cpu="3", priority=9), cluster=cluster)
    assert (result["before"]["running"], result["after"]["running"]) == (0, 1)


def test_it_is_said_when_neither_fits(compare):
    assert compare("spread.json pack.json", pod(cpu="9"))[1].startswith("It does not fit under")


def test_two_profiles_of_one_file_on_a_drain(compare, tmp_path):
    profiles = [{"schedulerName": "even"}, PACKING | {"schedulerName": "tight"}]
    (tmp_path / "both.json").write_text(json.dumps(CONFIG | {"profiles": profiles}))
    cluster = [*TWO, node("c"), replica("old-x", "c"), replica("old-y", "c")]
    (tmp_path / "drain.yaml").write_text("removeNodes: [c]")
    arguments = "both.json both.json --profile even --profile tight -f drain.yaml"
    assert compare(arguments, cluster=cluster)[0].startswith("tight did better: fewer nodes")
