"""The answer to a what-if: whole, and always that of the question on the screen."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import ask, open_all, serving, settled
from tests.support import node, pod, workload

NODES = [node(f"n{n}", memory="32Gi", labels={"pool": "old" if n < 3 else "new"}) for n in range(5)]


def replica(app, on):
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": app}
    manifest = pod(f"{app}-{on}", labels={"app": app}, on=on)
    manifest["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return manifest | {"status": {"phase": "Running"}}


def replica_set(app, *nodes):
    owner = workload("ReplicaSet", "100m", app, replicas=len(nodes)) | {"apiVersion": "apps/v1"}
    owner["metadata"]["uid"] = app
    return [owner, *(replica(app, name) for name in nodes)]


BUDGET = {
    "apiVersion": "policy/v1",
    "kind": "PodDisruptionBudget",
    "metadata": {"name": "keep-db"},
    "spec": {"maxUnavailable": 0, "selector": {"matchLabels": {"app": "db"}}},
}


@pytest.fixture(scope="module")
def five(tmp_path_factory):
    """Nodes of 4 CPUs. `api` may leave n0 to n2, `db` may not leave n3, and n4 has a bare pod."""
    residents = [*replica_set("api", "n0", "n1", "n2"), *replica_set("db", "n3"), pod(on="n4")]
    with serving(tmp_path_factory.mktemp("five"), [*NODES, *residents, BUDGET]) as moorage:
        yield moorage


def expect_verdict(page, tone, *texts):
    verdict = page.locator("#verdict > .notice").first
    for text in texts:
        expect(verdict).to_contain_text(text)
    expect(verdict).to_have_class(f"notice {tone}")


def test_five_of_twenty_is_not_green(visit, five):
    deployment = workload(cpu="3", replicas=20)
    answer = five.post("/v1/placements", {"pods": [deployment]})
    page = visit(five)
    ask(page, deployment)
    expect_verdict(page, "bad", "It does not fit", "5 of 20 pods would run")
    expect(page.locator("#explanation")).to_contain_text("5 nodes fit")
    expect(page.locator("#answer .good")).to_have_count(0)
    row = page.locator(".workload")
    expect(row).to_contain_text("Deployment default/web5 of 20 running")
    expect(row.locator(".message")).to_have_text(answer["workloads"][0]["message"])

    expect(page.locator("#unplaced h3")).to_have_text("15 pods not placed")
    detail = answer["placements"][-1]["detail"]
    assert "free" in detail
    expect(page.get_by_text(detail)).to_have_count(1)
    open_all(page, ".placed")
    shown = [each.locator(".name").all_text_contents() for each in page.locator(".placed").all()]
    assert sorted(shown) == sorted([r["node"], r["pod"]] for r in answer["placements"] if r["node"])


def test_each_workload_has_a_line_and_those_in_trouble_come_first(visit, five):
    page = visit(five)
    ask(page, workload(name="small", replicas=2), workload(name="wide", cpu="5"), namespace="shop")
    expect_verdict(page, "bad", "2 of 3 pods would run, and 1 of 2 workloads would fall short")
    expect(page.locator(".workload")).to_have_text(
        [re.compile("shop/wide0 of 1 running.*Insufficient cpu"), re.compile("shop/small2 of 2")]
    )
    expect(page.locator("#explanation")).to_contain_text("shop/small")


def test_a_stuck_rollout_tells_its_waiting_pods_from_those_never_made(visit, demo):
    page = visit(demo)
    ask(page, workload(name="api", cpu="30", replicas=30))
    expect_verdict(page, "bad", "0 of 30 pods would run")
    expect(page.locator("#unplaced .reason")).to_contain_text(["CPUs, 15 free", "rollout is stuck"])


def test_a_refusal_by_admission_is_a_verdict(visit, five):
    page = visit(five)
    ask(page, pod("mine", cpu="2", limits={"cpu": "1"}))
    expect_verdict(page, "bad", "It does not fit", "0 of 1 pod would run")
    expect(page.locator(".workload")).to_contain_text("less than or equal to cpu limit")
    expect(page.locator("#explanation")).to_contain_text("default/mine is not tried on any node")


def test_a_kind_that_cannot_be_read_is_neither_a_yes_nor_a_no(visit, five):
    page = visit(five, refusals=[422])
    with page.expect_request_finished(lambda request: "Thing" in explained(request)):
        ask(page, workload("Thing") | {"apiVersion": "example.com/v1"})
    expect_verdict(page, "bad", "Moorage cannot say that it fits")
    expect(page.locator(".warnings")).to_contain_text("example.com/v1 Thing")
    expect(page.locator("#answer")).not_to_contain_text(re.compile("0 of 0|scores"))


def explained(request):
    return request.post_data if "v1/explain" in request.url else ""


def test_scaling_to_nothing_fits(visit, demo):
    page = visit(demo, refusals=[422])
    ask(page, workload(name="api", replicas=0) | {"apiVersion": "apps/v1"})
    expect(page.locator("#verdict")).to_contain_text(re.compile("It fits.*no pod to place"))
    expect(page.locator(".workload")).to_have_text("Deployment default/apino pods")


def test_a_workload_that_is_preempted_has_a_line(visit, demo):
    page = visit(demo)
    ask(page, pod("big", cpu="16", priorityClassName="urgent"))
    expect_verdict(page, "warn", "It fits, with 1 warning", "in 2 workloads")
    expect(page.locator(".workload")).to_contain_text(["default/big1 of 1", "· 1 new pod"])
    expect(page.locator("#explanation")).to_contain_text("until pods of lower priority are evicted")


def test_the_demo_outlives_the_loss_of_a_gpu_node(visit, demo):
    page = visit(demo)
    ask(page, fail="gpu-01")
    expect_verdict(page, "good", "Everything would recover")
    expect(page.locator(".workload")).to_contain_text(re.compile(r"Job default/trainer · \d new"))


def test_only_a_yes_without_warnings_is_green(visit, five):
    page = visit(five)
    deployment = workload(replicas=15) | {"apiVersion": "apps/v1"}
    ask(page, deployment)
    expect_verdict(page, "good", "It fits", "15 of 15 pods would run")
    twice = "kind: Pod\nmetadata: {name: a, name: b}\nspec: " + json.dumps(pod()["spec"])
    [warning] = five.http.post("/v1/placements", content=twice).json()["warnings"]
    ask(page, twice)
    expect_verdict(page, "warn", "It fits, with 1 warning")
    expect(page.locator("#explanation")).not_to_be_empty()
    expect(page.get_by_text(warning)).to_have_count(1)


@pytest.mark.parametrize(
    ("fields", "tone", "headline", "summary"),
    [
        pytest.param({"drain": "n0"}, "good", "The drain is safe", "draining n0,", id="a name"),
        pytest.param({"drain": "n0, n1 n2,"}, "good", "is safe", "n0, n1 and n2,", id="names"),
        pytest.param({"drain": "pool=old"}, "good", "is safe", "match pool=old,", id="a selector"),
        pytest.param(
            {"drain": "pool in (old, new), pool!=new"}, "good", "is safe", "3 of 3 pods",
            id="a comma in a selector means and",
        ),
        pytest.param(
            {"drain": "pool=old, n4"}, "bad", "not safe", "n4 and the nodes that match pool=old",
            id="a selector, and the name of a node whose bare pod is lost",
        ),
        pytest.param({"drain": "n3"}, "bad", "not safe", "draining n3", id="a budget blocks"),
        pytest.param({"fail": "n3"}, "good", "would recover", "losing n3", id="but not a failure"),
        pytest.param(
            {"fail": "labelSelector:pool"}, "bad", "Not everything", "the nodes that match pool, 0",
            id="every node fails",
        ),
    ],
)  # fmt: skip
def test_nodes_are_drained_or_failed_without_a_manifest(
    visit, five, fields, tone, headline, summary
):
    page = visit(five)
    ask(page, **fields)
    expect_verdict(page, tone, headline, summary)
    expect(page.locator("#explanation")).to_be_empty()


def test_a_manifest_is_judged_with_the_drain(visit, five):
    page = visit(five)
    ask(page, workload(cpu="3", replicas=5), drain="n0", fail="n1")
    expect_verdict(page, "bad", "applying the manifest, draining n0 and losing n1")
    expect(page.locator(".workload", has_text="default/web")).to_contain_text("3 of 5 running")
    expect(page.locator("#explanation")).to_contain_text("with no node drained or failed")


def test_a_nodes_row_offers_its_drain_and_keeps_the_manifest(visit, five):
    page = settled(visit(five))
    manifest = page.get_by_label("Manifest").input_value()
    page.get_by_label("What if n3 were drained?").click()
    expect_verdict(page, "bad", "The drain is not safe", "After draining n3,")
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator("#answer")).to_contain_text("keep-db")
    expect(page.get_by_label("Manifest")).to_have_value(manifest)


def test_an_unknown_node_is_blamed_on_its_field(visit, five):
    page = visit(five, refusals=[422])
    ask(page, drain="n0", fail="n9")
    expect(page.locator("#verdict li")).to_have_text(re.compile('^Fail: .*"n9"'))


def test_an_empty_form_says_what_it_needs(visit, five):
    page = settled(visit(five))
    ask(page, " ")
    expect(page.locator("#answer")).to_have_text(re.compile(r"drain or fail\.\s*$"))


@pytest.mark.parametrize(
    "wrong",
    [
        pytest.param('cpu: "three"', id="a bad quantity"),
        pytest.param('cpu: "3" ]', id="bad YAML"),
    ],
)
def test_a_bad_manifest_shows_its_line_and_message(visit, demo, wrong):
    page = visit(demo, refusals=[422])
    box = page.get_by_label("Manifest")
    manifest = box.input_value().replace('cpu: "3"', wrong)
    [fault] = demo.http.post("/v1/placements", content=manifest).json()["errors"]
    ask(page, manifest)
    expect(page.locator("#verdict")).to_contain_text(fault["message"])
    expect(page.locator(".workload, .score")).to_have_count(0)
    page.get_by_role("button", name=f"Line {fault['line']}").press("Enter")
    assert wrong in box.evaluate("box => box.value.slice(box.selectionStart, box.selectionEnd)")


def test_back_shows_the_answer_to_the_question_in_the_form(visit, demo):
    page = settled(visit(demo))
    page.locator("#profile").select_option("bin-packing")
    ask(page, pod("mine", cpu="100"), drain="spot-09")
    expect_verdict(page, "bad", "It does not fit")
    page.get_by_role("link", name="Nodes").click()
    page.get_by_role("navigation").get_by_role("link", name="API").click()
    expect(page.locator(".opblock").first).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Manifest")).to_have_value(re.compile('"mine"'))
    expect_verdict(page, "bad", "draining spot-09")
    expect(page.locator("#explanation")).to_contain_text(re.compile("bin-packing.*default/mine"))
    expect(page.locator(".workload").first).to_contain_text("default/mine0 of 1")
    expect(page.locator("#profile")).to_have_value("bin-packing")
    expect(page.locator("#outdated")).to_be_hidden()


def test_an_answer_is_marked_once_the_form_asks_something_else(visit, demo):
    page = settled(visit(demo))
    page.get_by_label("Manifest").fill(json.dumps(pod("mine", cpu="100")))
    expect(page.get_by_text("This answers an earlier question")).to_be_visible()
    expect(page.locator("#verdict")).to_have_css("filter", "grayscale(1)")
    page.get_by_role("button", name="Ask the new one").click()
    expect(page.locator("#workloads")).to_contain_text("default/mine")
    expect(page.locator("#outdated")).to_be_hidden()


@pytest.mark.parametrize("slow", ["placements", "explain"])
def test_a_new_question_aborts_the_one_before(visit, demo, slow):
    page = settled(visit(demo))
    page.route(f"**/v1/{slow}", lambda route: None, times=1)
    with page.expect_request(f"**/v1/{slow}"):
        ask(page, pod("first"))
    expect(page.locator("#answer")).not_to_contain_text("shop")
    with page.expect_event("requestfailed") as aborted:
        ask(page, pod("second"))
    assert "first" in aborted.value.post_data
    expect(page.locator("#explanation")).to_contain_text("default/second")
    expect(page.locator("#answer")).not_to_contain_text(re.compile("default/first|No answer"))


def test_a_question_can_be_stopped(visit, demo):
    page = visit(demo, routes={"v1/placements": lambda route: None})
    with page.expect_event("requestfailed"):
        page.get_by_role("button", name="Stop").click()
    expect(page.locator("#verdict")).to_have_text("Stopped before there was an answer.")
