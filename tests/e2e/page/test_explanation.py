"""One pod's scores and refusals, below the verdict."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import ask, open_all, serving
from tests.harness.moorage import Moorage
from tests.support import ROOT, node, pod


def test_the_first_view_has_scores_and_refusals(visit, demo):
    page = visit(demo)
    answer = demo.http.post("/v1/explain", content=page.get_by_label("Manifest").input_value())
    answer = answer.json()
    best = answer["feasible"][0]
    expect(page.locator("#explanation")).to_contain_text(f"would go to {answer['node']}")

    row = page.locator("#scores .score").first
    expect(row.locator("summary")).to_have_text(re.compile(f"^{best['node']}.*{best['score']}$"))
    widths = row.locator(".bar i").evaluate_all(
        "parts => parts.map(part => [part.title, part.offsetWidth / part.parentNode.offsetWidth])"
    )
    shares = {f"{name}: {n}": n / best["score"] for name, n in best["plugins"].items() if n}
    assert dict(widths) == pytest.approx(shares, abs=0.01)
    row.locator("summary").press("Enter")
    expect(row.get_by_role("rowheader")).to_have_count(len(best["plugins"]))

    open_all(page, ".refusal")
    shown = page.locator(".refusal li").all_text_contents()
    assert sorted(shown) == [f"{r['node']} {r['detail']}".strip() for r in answer["rejected"]]
    tainted = page.locator(".refusal", has_text="TaintToleration")
    expect(tainted.locator(".name")).to_have_text([f"gpu-0{n}" for n in range(1, 7)])


def test_devices_are_named_for_the_first_pod_and_for_each_placed_one(visit, tmp_path):
    examples = ROOT / "examples" / "devices"
    with Moorage(tmp_path, "--cluster", examples / "cluster.yaml") as moorage:
        page = visit(moorage)
        ask(page, (examples / "training.yaml").read_text())
        expect(page.locator("#devices .name")).to_have_text(
            ["gpu.example.com/large/gpu-0", "gpu.example.com/large/gpu-2"]
        )
        open_all(page, "details.placed")
        expect(page.locator("details.placed li")).to_have_text(
            ["default/train-0 gpu-0, gpu-2", "default/train-1 gpu-1, gpu-3"]
        )


def test_another_profile_gives_another_answer(visit, demo):
    page = visit(demo)
    page.locator("#profile").select_option("low-carbon")
    expect(page.locator("#scores .legend")).to_contain_text("LowCarbon")
    expect(page.locator("#refusals")).to_contain_text("power that is too dirty")


def test_a_pod_that_fits_nowhere_shows_what_would_make_room(visit, demo):
    page = visit(demo)
    ask(page, pod("big", cpu="16", priorityClassName="urgent"))
    expect(page.locator("#explanation")).to_contain_text("default/big fits no node")
    expect(page.locator("#explanation")).to_contain_text(
        re.compile(r"Evicting \d+ pods? from high")
    )
    expect(page.locator("#scores")).to_be_empty()


@pytest.mark.parametrize("cpu", ["100m", "7"], ids=["with room", "behind a lack of cpu"])
def test_eviction_is_not_offered_for_nodes_on_dirty_power(visit, demo, cpu):
    nodes = [each["metadata"] for each in demo.http.get("/v1/nodes").json()["items"]]
    dirty = {each["name"] for each in nodes if int(each["labels"]["carbon"]) > 400}
    page = visit(demo)
    ask(page, pod("mine", cpu=cpu, schedulerName="low-carbon"))
    expect(page.locator("#explanation")).to_contain_text("default/mine")
    open_all(page, "#refusals .refusal")
    groups = page.locator("#refusals .refusal")
    assert dirty <= set(groups.locator(".name").all_text_contents())
    hopeful = groups.filter(has_text="eviction could help").locator(".name").all_text_contents()
    assert not dirty & set(hopeful)
    assert bool(hopeful) == (cpu == "7")


def test_a_tie_is_explained_and_a_clear_win_is_not(visit, tmp_path):
    nodes = [node(name, cpu="8", memory="32Gi") for name in "fedcba"]
    with serving(tmp_path, [*nodes, node("small", memory="16Gi", labels={"size": "s"})]) as moorage:
        page = visit(moorage)
        expect(page.locator("#scores .tie")).to_contain_text(
            re.compile("^6 nodes tie.*first by name, a; kube-scheduler takes one of them at random")
        )
        expect(page.locator("#scores .tag")).to_have_text(["tie"] * 6)

        ask(page, pod("mine", nodeSelector={"size": "s"}))
        expect(page.locator("#explanation")).to_contain_text("default/mine would go to small")
        expect(page.locator("#scores .tie, #scores .tag")).to_have_count(0)

        # The history keeps only the best five.
        moorage.post("/v1/placements", {"pods": [pod(cpu="3")], "commit": True})
        page.reload()
        open_all(page, ".decision")
        expect(page.locator(".decision .tie")).to_contain_text("At least 5 nodes tie")
        page.close()
