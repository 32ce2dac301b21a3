"""What `moorage plan` prints, and how it exits."""

import json
import re

import pytest

from moorage.cli.plan_text import print_scale_up
from moorage.documents.yaml_text import as_yaml
from moorage.kube.names import ZONE
from tests.cli.test_place import replica, words
from tests.harness.moorage import Moorage, saved
from tests.support import ROOT, moorage, node, pod, workload

TYPE = "node.kubernetes.io/instance-type"
CLUSTER = [
    node("a", labels={ZONE: "east", TYPE: "old", "rack": "1"}),
    node("b", labels={ZONE: "west", TYPE: "new", "rack": "1"}),
    replica("r1", on="a"),
    replica("r2", on="b"),
]
TYPES = [{"node": node("small"), "price": 1.5}, {"node": node("big", cpu="16"), "price": 9}]
ONE_TYPE = """\
- price: 1
  node:
    metadata: {name: small}
    status: {allocatable: {cpu: 4, memory: 8Gi, pods: 110}}
"""


@pytest.fixture
def run(tmp_path):
    def command(line, *documents, cluster=CLUSTER, types=TYPES):
        flags = ["--cluster", saved(tmp_path, cluster)] if cluster else []
        if "scale-up" in line and types is not None:
            (file := tmp_path / "types.yaml").write_text(
                types if isinstance(types, str) else as_yaml(types)
            )
            flags += ["--node-types", file]
        for each in documents:
            flags += ["-f", saved(tmp_path, each)]
        return moorage(*line.split(), *flags)

    return command


def test_headroom_counts_copies_and_says_what_stops_the_next(run):
    lines = words(run("plan headroom", pod(cpu="1500m")))
    assert lines[0] == "Headroom: 4 more copies fit."
    assert lines[2].startswith("What stops the next: 0/2 nodes are available: 2 Insufficient cpu")
    assert lines[4:7] == ["USAGE BEFORE AFTER", "nodes 2 2", "cpu 2 of 8 (25%) 8 of 8 (100%)"]


@pytest.mark.parametrize(
    ("cpu", "flags", "code", "verdict"),
    [
        ("3", "--at-least 2", 0, "Headroom: 2 more copies fit."),
        ("3", "--at-least 3", 1, "Too little headroom: 2 more copies fit, and 3 must."),
        ("3", "--remove-node a", 1, "No headroom: not one more copy fits."),
    ],
)
def test_headroom_fails_below_the_least_that_is_wanted(run, cpu, flags, code, verdict):
    result = run(f"plan headroom {flags}", pod(cpu=cpu))
    assert (result.exit_code, words(result)[0]) == (code, verdict)


@pytest.mark.parametrize("types", [TYPES, {"nodeTypes": TYPES}], ids=["a list", "an object"])
def test_scale_up_from_nothing(run, types):
    result = run("plan scale-up", workload(cpu="2", replicas=4), cluster=None, types=types)
    assert result.exit_code == 0
    assert words(result) == [
        "Buy 2 nodes for 3: 4 pods of 1 workload would run.",
        "",
        "TYPE COUNT PRICE",
        "small 2 3",
        "",
        "Lower bound: 3, so no plan is cheaper.",
        "",
        "USAGE BEFORE AFTER",
        "nodes 0 2",
        "cpu - 8 of 8 (100%)",
        "memory - 0 of 16 GiB (0%)",
    ]


def test_scale_up_shows_the_gap_to_the_lower_bound(capsys):
    bought = {"addNodes": [{}], "nodeTypes": [], "price": 1.5, "lowerBound": 1.2}
    print_scale_up({"fits": True, "workloads": [], "usage": []} | bought, None)
    assert "Lower bound: 1.2. This plan costs 0.3 (25.0%) more." in capsys.readouterr().out


def test_scale_up_says_what_no_node_helps(run):
    result = run("plan scale-up", pod("huge", cpu="64"), pod("fair", cpu="4"))
    lines = words(result)
    assert result.exit_code == 1
    assert lines[0] == (
        "No plan found: 1 of 2 pods would not run, in 1 of 2 workloads, "
        "even with 1 new node at a price of 1.5."
    )
    assert lines[-2] == "WORKLOAD RUNNING NOTE"
    assert lines[-1].startswith("Pod/default/huge 0 of 1 ")


def test_scale_up_without_manifests_is_for_the_pending_pods(run):
    assert words(run("plan scale-up"))[0] == "Buy nothing: no pod needs a node."
    result = run("plan scale-up", cluster=[*CLUSTER, pod("waits", cpu="10")])
    assert words(result)[0] == "Buy 1 node for 9: 1 pod of 1 workload would run."


def test_a_file_may_hold_the_whole_request_and_a_flag_outranks_it(run):
    request = {"pods": [pod(cpu="4")], "nodeTypes": [{"node": node("own"), "price": 7}]}
    assert "own 1 7" in words(run("plan scale-up", request, types=None))
    assert "small 1 1.5" in words(run("plan scale-up", request))
    assert "small 1 1.5" in words(run("plan scale-up", {"pods": request["pods"]}))


def test_the_example_types_serve_the_demo(run):
    types = (ROOT / "examples/plans/node-types.yaml").read_text()
    result = run(
        "plan scale-up --demo",
        workload(name="wide", cpu="16", replicas=2),
        cluster=None,
        types=types,
    )
    assert (result.exit_code, words(result)[3]) == (0, "highmem 2 2.02")


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (ONE_TYPE.replace("price: 1", "price: -1"), ":1: [0].price: must be at least 0"),
        (ONE_TYPE.replace("cpu: 4", "cpu: lots"), ":4: [0].node.status.allocatable.cpu: "),
        (ONE_TYPE + "  maks: 3\n", ":5: [0].maks: unknown field"),
        (ONE_TYPE * 2, ':7: [1].node.metadata.name: "small" is the name of an earlier type'),
        (ONE_TYPE + ONE_TYPE.replace("- ", "  "), ":5: [0].price: appears twice"),
        (f"nodeTypes:\n{ONE_TYPE}  max: x\n", ":6: nodeTypes[0].max: must be an integer"),
        ("kind: Node\nmetadata: {name: a}\n", ":1: must be a list of node types"),
        (f"{ONE_TYPE}---\n{ONE_TYPE}", ": has 2 documents, but must have one"),
        ("# nothing\n", ": is empty"),
    ],
)
def test_a_fault_in_the_node_types_names_the_file_and_line(run, text, fault):
    result = run("plan scale-up", types=text)
    assert result.exit_code == 2
    assert f"types.yaml{fault}" in result.stderr


@pytest.mark.parametrize(("old", "goes", "stays"), [(5, "a", "b"), (0.25, "b", "a")])
def test_scale_down_removes_the_dearer_node(run, old, goes, stays):
    result = run(f"plan scale-down --price old={old} --price new=2")
    lines = words(result)
    assert result.exit_code == 0
    assert lines[:6] == [
        f"Remove 1 of 2 nodes to save {max(old, 2)}.",
        *("", "REMOVE PODS", f"{goes} 1", "", "KEEP BECAUSE"),
    ]
    assert lines[6].startswith(f"{stays} without it, default/r")
    assert "cpu 2 of 8 (25%) 2 of 4 (50%)" in lines


def test_scale_down_fails_if_the_starting_point_does(run):
    result = run("plan scale-down", pod(cpu="5"))
    verdict = "No plan found: 1 of 1 pod would not run, even if no more nodes go."
    assert (result.exit_code, words(result)[0]) == (1, verdict)


def test_long_lists_are_cut_unless_wide(run):
    cluster = [node(f"n{number:03}") for number in range(103)]
    assert "... and 3 more, which -o wide lists" in words(run("plan scale-down", cluster=cluster))
    assert "n102 0" in words(run("plan scale-down -o wide", cluster=cluster))


def test_an_outage_is_of_each_zone_by_default(run):
    result = run("plan outage")
    assert result.exit_code == 0
    assert words(result) == [
        "Survives: everything would run again after the loss of any one of 2 domains.",
        *("", "DOMAIN NODES SURVIVED PODS-DOWN", "east 1 yes 0", "west 1 yes 0"),
    ]


def test_an_outage_that_is_not_survived_comes_first_with_its_workloads(run):
    result = run("plan outage", cluster=[*CLUSTER, pod("bare", on="b")])
    lines = words(result)
    assert result.exit_code == 1
    assert lines[0] == "Does not survive: for 1 of 2 domains, not everything would run again."
    assert lines[3:5] == ["west 1 no 1", "east 1 yes 0"]
    assert lines[-1].startswith("west Pod/default/bare 0 of 1 lost with b")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("plan headroom", "give the pod or workload to count with -f FILE"),
        ("plan scale-up", "give the nodes that can be bought with --node-types FILE"),
        ("plan scale-down --price old", '--price: must be like m5.large=0.096, not "old"'),
        ("plan scale-down --price old=0,5", "--price: must be a number such as 2 or 0.5"),
        ("plan scale-down --price old=-1", "--price: must be at least 0"),
        ("plan scale-down --price a=1 --price a=2", '--price: "a" is given twice'),
        ("plan scale-down --search-seconds 61", "--search-seconds: must be at most 60"),
        ("place --fail-node a --search-seconds nan", "--search-seconds: "),
        ("plan outage --topology-key rak", '--topology-key: no node has the label "rak"; did you'),
        ("plan outage --fail-node z", "--fail-node: "),
    ],
)
def test_bad_input_names_the_flag(run, line, fault):
    result = run(line, types=None)
    assert (result.exit_code, result.stderr[: len(fault)]) == (2, fault)


def test_only_scale_up_takes_an_empty_state(run):
    result = run("plan scale-down", cluster=None)
    assert (result.exit_code, result.stderr[:18]) == (2, "there are no nodes")


def test_place_can_search_for_what_one_by_one_misses(run):
    pods = [pod("p1", cpu="1"), pod("p2", cpu="2"), pod("p3", cpu="3")]
    assert run("place", pods).exit_code == 1
    result = run("place --search-seconds 5", pods)
    assert (result.exit_code, "comes from a search" in result.stderr) == (0, True)


def test_a_terminal_gets_a_bar_with_the_time_so_far(run, monkeypatch):
    assert "Planning" not in run("plan scale-down").stderr
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert re.search(r"Planning.*\d:\d\d:\d\d", run("plan scale-down").stderr)


def test_a_server_gives_the_same_answers(run, tmp_path):
    questions = [
        ("plan headroom -n shop --fail-node a", pod(cpu="1")),
        ("plan scale-up --search-seconds 0", workload(cpu="4", replicas=2), pod()),
        ("plan scale-down --price old=0.5 --price new=3",),
        ("plan outage --topology-key rack",),
    ]
    with Moorage(tmp_path, "--cluster", saved(tmp_path, CLUSTER)) as service:
        for line, *documents in questions:
            here = run(f"{line} -o json", *documents)
            there = run(f"{line} -o json --server {service.url}", *documents, cluster=None)
            assert json.loads(there.stdout) == json.loads(here.stdout)
            assert there.exit_code == here.exit_code
