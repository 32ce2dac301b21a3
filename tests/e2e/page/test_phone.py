"""The page on a narrow screen."""

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import REFRESH_MS, answering, ask, open_all, serving, settled
from tests.support import node, pod, workload

PHONE = (360, 640)
# A text field scrolls by design. Anything else that is too wide is cut off or must be dragged.
TOO_WIDE = """() => [...document.querySelectorAll("html, body *:not(textarea, input)")]
    .filter((e) => e.getBoundingClientRect().right > innerWidth
        || (getComputedStyle(e).overflowX === "auto" && e.scrollWidth > e.clientWidth))
    .map((e) => e.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """A cluster with names as long as a cloud's, and more resources than fit side by side."""
    names = [f"ip-10-120-133-{n}.ap-southeast-2.compute.internal" for n in range(14)]
    room = {"nvidia.com/gpu": "4", "vpc.amazonaws.com/pod-eni": "9", "ephemeral-storage": "90Gi"}
    items = [*(node(name, room=room) for name in names), pod(on=names[0], limits=room)]
    with serving(tmp_path_factory.mktemp("wordy"), items) as moorage:
        moorage.post("/v1/placements", {"pods": [pod("x" * 60)], "commit": True})
        yield moorage


@pytest.mark.parametrize("width", [320, 390, 768])
def test_nothing_is_wider_than_the_screen(visit, wordy, width):
    page = settled(visit(wordy, size=(width, 640)))
    ask(page, workload(name="checkoutservice" * 3, cpu="3900m", replicas=20))
    expect(page.locator("#explanation")).to_contain_text("checkoutservice")
    for rows in (".refusal", "#scores .score", ".placed", ".decision", ".decision .score"):
        open_all(page, rows)
    page.get_by_role("button", name="NodeResourcesFit").first.click()
    assert page.evaluate(TOO_WIDE) == []
    expect(page.locator("#nodes tbody tr").first.locator(".meter:visible")).to_have_count(6)


@pytest.mark.parametrize(
    ("manifest", "headline"),
    [(workload(cpu="99"), "It does not fit"), ("kind: [", "This question cannot be used")],
    ids=["a verdict", "an error"],
)
def test_the_answer_comes_into_sight(visit, demo, manifest, headline):
    page = settled(visit(demo, size=PHONE, refusals=[422]))
    ask(page, manifest)
    expect(page.get_by_text(headline)).to_be_in_viewport(ratio=1)


def test_a_notice_is_in_sight_wherever_the_reader_is(visit, demo):
    page = settled(visit(demo, size=PHONE, refusals=[503]))
    page.route("**/v1/**", answering({"title": "Unavailable", "detail": "lost the watch"}, 503))
    page.clock.fast_forward(REFRESH_MS)
    for part in ("#profiles-title", "#usage-title", "h1"):
        page.locator(part).evaluate("part => part.scrollIntoView()")
        expect(page.locator("#notices").get_by_text("lost the watch")).to_be_in_viewport(ratio=1)
