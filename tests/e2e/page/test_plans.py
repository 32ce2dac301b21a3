"""Asking for each plan on the page, and reading it."""

import json
import re

import pytest
from playwright.sync_api import expect

from moorage.documents.yaml_text import as_yaml
from moorage.kube.names import ZONE
from tests.e2e.page.steps import ask, serving, settled
from tests.e2e.page.test_phone import TOO_WIDE
from tests.support import node, pod, workload

TYPE = "node.kubernetes.io/instance-type"
TYPES = [{"node": node("small"), "price": 1.5}, {"node": node("big", cpu="16"), "price": 9}]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """Three nodes of 4 CPUs, of which `a` has a pod that nothing would make again."""
    items = [
        node("a", labels={ZONE: "east", TYPE: "old", "rack": "r1"}),
        node("b", labels={ZONE: "west", TYPE: "old", "rack": "r1"}),
        node("c", labels={ZONE: "west", TYPE: "new", "rack": "r1"}),
        pod("bare", cpu="1", on="a"),
    ]
    with serving(tmp_path_factory.mktemp("three"), items) as moorage:
        yield moorage


def plan(page, name, *manifests, types=None, **fields):
    page.get_by_label("Question").select_option(name)
    if types:
        page.get_by_label("Node types").fill(types if isinstance(types, str) else as_yaml(types))
    ask(page, *manifests, **fields)


def expect_verdict(page, tone, headline):
    expect(page.locator(f"#verdict .notice.{tone} .headline")).to_have_text(headline)


def expect_words(locator, *texts):
    """Each match must read as its text, whatever elements lie between the words."""
    patterns = [r"\s*".join(map(re.escape, text.split())) for text in texts]
    expect(locator).to_have_text([re.compile(rf"^\s*{each}\s*$") for each in patterns])


def test_headroom(visit, three):
    page = settled(visit(three))
    plan(page, "headroom", pod(cpu="2"))
    expect_verdict(page, "good", "5 more copies fit")
    expect(page.locator("#verdict")).to_contain_text("3 Insufficient cpu")
    cpu = page.locator("#usage-change .tile").first
    expect_words(cpu, "cpu 8% → 92% before 1 / 12 after 11 / 12")
    expect(page.locator("#explanation")).to_be_empty()
    plan(page, "headroom", pod(cpu="5"))
    expect_verdict(page, "bad", "Not one more copy fits")
    plan(page, "headroom")
    expect(page.locator("#verdict")).to_have_text("Paste the pod or workload to count.")


@pytest.mark.parametrize(
    "types", [TYPES, json.dumps({"nodeTypes": TYPES})], ids=["a YAML list", "a JSON object"]
)
def test_scale_up(visit, three, types):
    page = settled(visit(three))
    plan(page, "scale-up", workload(cpu="4", replicas=4), types=types)
    expect_verdict(page, "good", "Buy 2 nodes for 3")
    expect_words(page.locator("#plan tr"), "Type Nodes Price", "small 2 3", "Total 2 3")
    expect(page.locator("#plan")).to_contain_text(re.compile("lower bound is 3|less than [0-2]"))
    expect(page.locator("#usage-change")).to_contain_text("Nodes: 3 → 5")
    expect_words(page.locator(".change > p"), "small-1 added", "small-2 added", "b", "c", "a")
    page.get_by_label("Find a node in the plan").fill("b")
    expect_words(page.locator(".change"), "b cpu 0% → 100% memory 0% → 0% pods 0 → 1")


def test_the_gap_to_the_lower_bound(visit, three):
    def with_bound(route):
        route.fulfill(json=route.fetch().json() | {"lowerBound": 1.2})

    page = settled(visit(three, routes={"v1/plans/scale-up": with_bound}))
    plan(page, "scale-up", workload(cpu="4", replicas=3), types=TYPES)
    gap = "No plan can cost less than 1.2. This one costs 0.3 (25%) more."
    expect(page.locator("#plan > p")).to_have_text(gap)


def test_scale_up_says_what_no_node_helps(visit, three):
    page = settled(visit(three))
    plan(page, "scale-up", pod("huge", cpu="64"), types=TYPES)
    expect_verdict(page, "bad", "No plan found")
    expect(page.locator(".workload.bad")).to_contain_text("default/huge")
    expect(page.locator(".workload.bad .message")).to_contain_text("Insufficient cpu")
    plan(page, "scale-up", types=TYPES)
    expect_verdict(page, "good", "Buy nothing")


def test_the_default_node_types_serve_the_demo(visit, demo):
    page = settled(visit(demo))
    plan(page, "scale-up", workload(name="wide", cpu="16", replicas=2))
    expect_verdict(page, "good", "Buy 2 nodes for 2.02")


def test_a_fault_leads_to_its_line_in_the_right_box(visit, three):
    page = settled(visit(three, refusals=[422]))
    types = "- price: 1\n  max: many\n  node: {metadata: {name: a}}"
    plan(page, "scale-up", as_yaml(pod()), types=types)
    page.get_by_role("button", name="Node types, line 2").click()
    selected = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.get_by_label("Node types").evaluate(selected) == "  max: many"
    plan(page, "scale-up", "# mine\nkind: 7", types=TYPES)
    page.get_by_role("button", name="Line 2", exact=True).click()
    assert page.get_by_label("Manifest").evaluate(selected) == "kind: 7"


@pytest.mark.parametrize(
    ("name", "fields", "fault"),
    [
        ("scale-down", {"prices": "old"}, 'Prices: must be like m5.large=0.096, not "old"'),
        ("scale-down", {"search": "61"}, "Search: must be at most 60"),
        ("scale-up", {"search": "soon"}, 'Search: must be a number such as 2 or 0.5, not "soon"'),
        ("outage", {"label": "rak"}, 'Label: no node has the label "rak"; did you mean "rack"?'),
    ],
)
def test_a_fault_names_its_field(visit, three, name, fields, fault):
    page = settled(visit(three, refusals=[422]))
    plan(page, name, **fields)
    expect(page.locator("#verdict li")).to_contain_text(fault)


def test_scale_down(visit, three):
    page = settled(visit(three))
    plan(page, "scale-down", prices="old = 0.5, new=2")
    expect_verdict(page, "good", "Remove 2 of 3 nodes to save 2.5")
    expect(page.locator(".going li")).to_have_text(["b", "c"])
    cause = "the pod default/bare has no controller to make it again"
    expect_words(page.locator(".kept"), f"a {cause}")
    expect_words(page.locator(".change > p"), "b removed", "c removed", "a")
    cpu = page.locator("#usage-change .tile").first
    expect_words(cpu, "cpu 8% → 25% before 1 / 12 after 1 / 4")
    plan(page, "scale-down", prices="old=0.5")
    expect_verdict(page, "warn", "Remove 2 of 3 nodes to save 1.5, with 1 warning")


def test_outage(visit, three):
    page = settled(visit(three))
    plan(page, "outage")
    expect_verdict(page, "bad", "Not every outage is survived")
    expect_words(
        page.locator(".domain summary"),
        "east 1 node lost: 0 of 1 pod would run not survived",
        "west 2 nodes lost: there is no pod to place survived",
    )
    expect(page.locator(".domain .message")).to_be_visible()
    expect(page.locator(".domain .message")).to_contain_text("lost with a")
    plan(page, "outage", label="rack")
    expect(page.locator(".domain summary .name")).to_have_text(["r1"])


def test_a_plan_greys_is_kept_for_a_reload_and_gives_way_to_a_drain(visit, three):
    page = settled(visit(three))
    expect(page.get_by_label("Prices")).to_be_hidden()
    page.get_by_label("Question").select_option("scale-down")
    expect(page.locator("#outdated")).to_be_visible()
    plan(page, "scale-down", prices="old=1, new=3")
    expect_verdict(page, "good", "Remove 2 of 3 nodes to save 4")
    expect(page.locator("#outdated")).to_be_hidden()
    page.get_by_label("Prices").fill("old=1, new=4")
    expect(page.locator("#outdated")).to_be_visible()
    page.reload()
    expect_verdict(page, "good", "Remove 2 of 3 nodes to save 5")
    page.get_by_label("What if b were drained?").click()
    expect_verdict(page, "good", "The drain is safe")
    expect(page.get_by_label("Prices")).to_be_hidden()
    expect(page.locator("#usage-change")).to_be_empty()


def test_a_search_can_be_stopped(visit, three):
    page = settled(visit(three, routes={"v1/plans/**": lambda route: None}))
    with page.expect_request("**/v1/plans/scale-down?searchSeconds=30"):
        plan(page, "scale-down", search="30")
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Stop").click()
    expect(page.locator("#verdict")).to_have_text("Stopped before there was an answer.")


def test_no_plan_is_wider_than_a_phone(visit, tmp_path):
    names = [f"ip-10-120-133-{n}.ap-southeast-2.compute.internal" for n in range(3)]
    room = {"nvidia.com/gpu": "4", "vpc.amazonaws.com/pod-eni": "9", "ephemeral-storage": "90Gi"}
    nodes = [node(name, room=room, labels={ZONE: name}) for name in names]
    types = [{"node": node("m7i-flex-" * 6 + "x", cpu="8"), "price": 1234.5678}]
    with serving(tmp_path, [*nodes, pod(on=names[0], limits=room)]) as moorage:
        page = settled(visit(moorage, size=(320, 640)))
        for name, manifests, headline in (
            ("headroom", [pod("more", cpu="1")], "more copies fit"),
            ("scale-up", [pod("more", cpu="6")], "Buy 1 node"),
            ("scale-down", [], "Remove 2"),
            ("outage", [], "Not every outage"),
        ):
            plan(page, name, *manifests, types=name == "scale-up" and types)
            expect(page.locator("#verdict")).to_contain_text(headline)
            assert page.evaluate(TOO_WIDE) == [], name
