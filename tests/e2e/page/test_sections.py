"""The nodes, the decisions, the profiles and the status, and what holds for all of the page."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import REFRESH_MS, answering, ask, open_all, refresh, serving, settled
from tests.harness.moorage import Moorage, saved
from tests.support import CONFIG, node, pod, with_plugins, workload

MARKUP = "<img src=x class=injected><b class=injected>&amp;</b>"
TIME = "2025-01-01T00:00:00Z"


def test_profiles_are_pipelines(visit, demo):
    page = visit(demo)
    expect(page.locator(".profile h3")).to_have_text(
        ["default-scheduler", "bin-packing", "low-carbon"]
    )
    profile = page.locator(".profile").last
    profile.locator("summary").press("Enter")
    filters = demo.http.get("/v1/profiles").json()["profiles"][-1]["plugins"]["filter"]
    stage = profile.locator(".pipeline > li", has_text="Which nodes fit?")
    expect(stage.get_by_role("button")).to_have_text(filters)
    expect(stage.locator(".idle")).to_have_count(0)
    profile.get_by_role("button", name=re.compile("LowCarbon .5")).press("Enter")
    expect(profile.locator(".about")).to_contain_text(re.compile("clean power.*maxGrams", re.S))


def test_a_plugin_that_is_not_evaluated_looks_idle(visit, tmp_path):
    config = saved(tmp_path, CONFIG | {"profiles": [with_plugins("GangScheduling")]})
    flags = ("--config", config, "--kubernetes-version", "1.35")
    with serving(tmp_path, [node("a")], *flags) as moorage:
        expect(visit(moorage).locator(".pipeline .idle").first).to_have_text("GangScheduling")


def test_each_verb_says_when_it_was_last_called(visit, demo):
    demo.post("/filter", {"Pod": pod(), "NodeNames": ["general-01"]})
    assert demo.http.get("/v1/status").json()["lastCalled"]["filter"]
    called = visit(demo).locator("#verbs dd")
    expect(called).to_have_text([re.compile("ago|just now"), *["never called"] * 3])


def test_decisions_appear_without_a_reload(visit, tmp_path):
    with Moorage(tmp_path, "--demo") as moorage:
        page = visit(moorage)
        expect(page.locator("#history")).to_contain_text("None yet")

        huge = pod("huge", cpu="100")
        huge["metadata"]["uid"] = "uid-of-huge"
        for _ in range(2):
            moorage.post("/filter", {"Pod": huge, "NodeNames": ["general-01", "general-02"]})
        moorage.post("/v1/placements", {"pods": [pod("placed")], "commit": True})
        page.clock.fast_forward(REFRESH_MS)
        expect(page.locator(".decision > summary")).to_have_text(
            [re.compile("default/placed.*bound to"), re.compile("huge.*2 attempts.*fits no node")]
        )
        open_all(page, ".decision")
        expect(page.locator(".decision").first.locator(".bar").first).to_be_visible()
        expect(page.locator(".decision").last).to_contain_text("2 nodes: Insufficient cpu")
        page.close()


def test_decisions_are_found_by_part_of_a_name_and_paged(visit, tmp_path):
    with Moorage(tmp_path, "--demo") as moorage:

        def decide(namespace, name):
            asked = pod() | {"metadata": {"namespace": namespace, "name": name}}
            moorage.post("/filter", {"Pod": asked, "NodeNames": ["general-01"]})

        decide("billing", "invoices-7d9f-x2k")
        for number in range(60):
            decide("default", f"web-{number:02}")
        page = settled(visit(moorage))
        section, names = page.locator("#decisions"), page.locator(".decision > summary .name")
        expect(section).to_contain_text("1\N{EN DASH}25 of 61")
        for first in ("default/web-34", "default/web-09"):
            section.get_by_label("Next page").click()
            expect(names.first).to_have_text(first)
        decide("default", "newcomer")
        refresh(page)
        expect(names).to_have_count(11)

        search = section.get_by_role("searchbox")
        search.fill("Voice")
        expect(names).to_have_text(["billing/invoices-7d9f-x2k"])
        search.fill("web-")
        expect(section).to_contain_text("1\N{EN DASH}25 of 60")
        search.fill("nobody")
        expect(section).to_contain_text("No recent decision matches")
        page.close()


def test_usage_is_as_current_as_the_count_of_pods(visit, tmp_path):
    with serving(tmp_path, [node("a")]) as moorage:
        page = settled(visit(moorage))
        page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
        (drain := page.get_by_label("What if a were drained?")).focus()
        moorage.post("/v1/placements", {"pods": [pod(cpu="3")], "commit": True})
        refresh(page)
        expect(page.locator("#facts")).to_contain_text("1 pod")
        expect(page.locator("#nodes tbody td").first).to_have_text("3 / 4")
        expect(drain).to_be_focused()
        page.close()


@pytest.mark.parametrize(
    ("change", "notice"),
    [
        pytest.param({"state": "attached"}, "scheduler-config --check FILE", id="never called"),
        pytest.param({"unready": "listing pods"}, "Not ready: listing pods", id="not ready"),
        pytest.param({"reloadError": "line 3: no"}, "still runs: line 3: no", id="a bad reload"),
    ],
)
def test_what_needs_attention_is_in_sight(visit, demo, change, notice):
    # Other tests call the verbs of this demo.
    status = demo.http.get("/v1/status").json() | {"lastCalled": {"filter": None}} | change
    page = visit(demo, routes={"v1/status": answering(status)})
    expect(page.get_by_text(notice)).to_be_in_viewport()


def test_markup_stays_text(visit, demo):
    # Made-up replies, because the service would refuse most of these names.
    text = MARKUP
    ranking = [{"node": text, "score": n, "plugins": {text: n}} for n in (2, 2, 1)]
    replies = {
        "status": {
            "version": text, "state": text, "unready": text, "nodes": 1, "pods": 1, "holds": 1,
            "configHash": text, "reloadError": text, "lastCalled": {text: TIME},
        },
        "placements": {
            "fits": False, "warnings": [text],
            "workloads": [
                {"workload": f"{text}/{text}", "wanted": 2, "running": 1, "message": text},
            ],
            "placements": [
                {"pod": text, "node": on, "message": text, "detail": text, "workload": text,
                 "devices": []}
                for on in (text, None)
            ],
        },
        "explain": {
            "pod": text, "profile": text, "node": text, "message": text, "warnings": [text],
            "feasible": ranking, "devices": [],
            "rejected": [{
                "node": text, "plugin": text, "reasons": [text], "detail": text, "resolvable": True,
            }],
            "preemption": {
                "node": text, "victims": [{"pod": text, "priority": 0}], "budgetViolations": 1,
            },
        },
        "usage": {"nodes": [
            {"name": text, "unschedulable": True, "allocatable": {text: 2}, "requested": {text: 1}},
        ]},
        "decisions*": {"total": 1, "decisions": [{
            "time": TIME, "source": text, "pod": text, "uid": text, "profile": text,
            "configHash": text, "attempts": 2, "offered": 3, "feasible": 2, "reasons": {text: 1},
            "message": text, "best": ranking, "bind": {"node": text, "error": text}, "error": text,
            "shadow": {"differs": True, "note": text},
        }]},
        "profiles": {"profiles": [
            {"name": text, "plugins": {text: [text]}, "pluginConfig": {text: {text: text}}},
        ]},
        "plugins": {"plugins": [{"name": text, "description": text, "evaluated": True}]},
    }  # fmt: skip
    routes = {f"v1/{path}": answering(body) for path, body in replies.items()}
    page = settled(visit(demo, routes=routes, refusals=[422]))
    for rows in (".refusal", ".placed", ".decision", ".score"):
        open_all(page, rows)
    page.locator(".chip").click()
    for part in (
        "#facts", "#notices", "#verdict", "#scores table", ".names", "#totals", "#nodes tbody",
        "#verbs", ".particulars", ".about", ".workload", "#unplaced", ".placed", "#explanation",
        ".tie",
    ):  # fmt: skip
        expect(page.locator(part).first).to_contain_text(text)
    expect(page.locator("#verbs dd")).to_contain_text("days ago")
    expect(page.locator(".injected")).to_have_count(0)

    page.unroute(f"{demo.url}/v1/placements")
    ask(page, pod(cpu=text))
    expect(page.locator("#verdict")).to_contain_text("cannot be used")
    expect(page.locator("#verdict")).to_contain_text("<img src=x")
    expect(page.locator(".injected")).to_have_count(0)


def test_five_thousand_nodes_stay_small_and_searchable(visit, tmp_path):
    nodes = [node(f"node-{n:04}", cpu="8" if n % 2 else "1") for n in range(5000)]
    items = [*nodes, pod("heavy", cpu="900m", on="node-3000")]
    with serving(tmp_path, items) as moorage:
        page = visit(moorage)
        ask(page, workload(cpu="7", replicas=2600))
        expect(page.locator("#placements")).to_contain_text("2,500 pods on 2,500 nodes")
        scores, refusals, usage = map(page.locator, ("#scores", "#refusals", "#nodes"))
        placed = page.locator("#placements")
        expect(scores).to_contain_text("2,500 nodes fit")
        expect(usage).to_contain_text("of 5,000")
        open_all(page, ".refusal")
        expect(refusals).to_contain_text("2,440 others")
        assert page.locator("*").count() < 2000

        usage.get_by_label("Next page").press("Enter")
        expect(usage.get_by_role("rowheader").first).to_have_text("node-0012")
        usage.get_by_label("Order").select_option("cpu")
        expect(usage.get_by_role("rowheader").first).to_have_text("node-3000")
        for part, name in ((scores, "node-4999"), (usage, "node-4321"), (placed, "node-0777")):
            part.get_by_role("searchbox").fill(name)
            expect(part.locator(".name")).to_have_text([name])
        refusals.get_by_role("searchbox").fill("node-4998")
        open_all(page, "#refusals .refusal")
        expect(refusals.locator(".name")).to_have_text(["node-4998"])
        page.close()
