"""A service that hangs, goes away, is busy or wants a token, and the page once that is over."""

import signal

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import REFRESH_MS, answering, ask, refresh, settled
from tests.harness.moorage import Moorage
from tests.support import pod


def test_a_hung_service_times_out_and_the_errors_go_when_it_recovers(visit, tmp_path):
    with Moorage(tmp_path, "--demo") as moorage:
        page = settled(visit(moorage))
        moorage.popen.send_signal(signal.SIGSTOP)
        with page.expect_request("**/v1/placements"):
            ask(page, pod("mine"))
        expect(page.locator("#verdict")).to_contain_text("Working it out")
        with page.expect_request("**/v1/status"):
            page.clock.fast_forward(REFRESH_MS)
        page.clock.fast_forward(10_000)
        expect(page.locator("#notices")).to_contain_text("did not answer within 10 seconds")
        expect(page.locator("#notices")).to_contain_text("may be out of date")
        expect(page.locator("#verdict")).to_contain_text("did not answer within 10 seconds")

        moorage.popen.send_signal(signal.SIGCONT)
        expect(page.locator("#workloads")).to_contain_text("default/mine")
        expect(page.locator("#notices")).to_be_empty()
        expect(page.locator(".notice.bad:visible")).to_have_count(0)
        page.close()


def test_no_error_outlasts_a_restart(visit, tmp_path):
    with Moorage(tmp_path, "--demo") as moorage:
        page = settled(visit(moorage, refusals=["ERR_"]))
    ask(page, pod("mine"))
    page.get_by_label("Find decisions").fill("mine")
    page.clock.fast_forward(REFRESH_MS)
    for part in ("#verdict", "#history", "#notices"):
        expect(page.locator(part)).to_contain_text("cannot be reached")
    with Moorage(tmp_path, "--demo", port=moorage.port):
        page.clock.fast_forward(REFRESH_MS)
        expect(page.locator("#workloads")).to_contain_text("default/mine")
        expect(page.locator(".notice.bad:visible")).to_have_count(0)
        page.close()


def test_a_search_that_a_failing_refresh_overtakes_shows_the_failure(visit, demo):
    page = settled(visit(demo, refusals=[503, "ERR_"]))
    handlers = iter([lambda route: None])  # The first request gets no reply.
    page.route("**/v1/decisions?search=mine*", lambda route: next(handlers, busy(503))(route))
    with page.expect_request("**/v1/decisions?search=mine*"):
        page.get_by_label("Find decisions").fill("mine")
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("#history")).to_contain_text("too many questions")


def busy(status):
    return answering({"status": status, "title": "Busy", "detail": "too many questions"}, status)


@pytest.mark.parametrize("path", ["placements", "explain"])
@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_service_is_asked_again(visit, demo, path, status):
    page = visit(demo, routes={f"v1/{path}": busy(status)}, refusals=[status])
    expect(page.locator("#answer")).to_contain_text("too many questions")
    page.unroute(f"{demo.url}/v1/{path}")
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("#explanation")).to_contain_text("would go to")
    expect(page.locator("#answer")).not_to_contain_text("too many questions")


@pytest.mark.parametrize(
    ("handler", "shown", "sent"),
    [
        pytest.param(busy(503), "too many questions", 4, id="refused: three more tries"),
        pytest.param(lambda route: None, "within 130 seconds", 1, id="timed out: no more"),
        pytest.param(busy(504), "too many questions", 1, id="past the service's limit: no more"),
    ],
)
def test_a_healthy_service_is_not_asked_for_ever(visit, demo, handler, shown, sent):
    page = settled(visit(demo, refusals=[503, 504]))
    page.route("**/v1/placements", handler)
    asked = []
    page.on("request", lambda request: "placements" in request.url and asked.append(request))
    with page.expect_request("**/v1/placements"):
        ask(page, pod("mine"))
    if "seconds" in shown:
        page.clock.fast_forward(130_000)
    for _ in range(5):
        expect(page.locator("#verdict")).to_contain_text(shown)
        refresh(page)
    assert len(asked) == sent
    page.unroute("**/v1/placements")
    page.get_by_role("button", name="Ask again").click()
    expect(page.locator("#workloads")).to_contain_text("default/mine")


@pytest.mark.parametrize("status", [200, 502])
def test_a_proxys_own_page_is_no_answer(visit, demo, status):
    routes = {"v1/**": lambda route: route.fulfill(status=status, body="<h1>Proxy</h1>")}
    page = visit(demo, routes=routes, refusals=[status])
    for part in ("#verdict", "#notices"):
        expect(page.locator(part)).to_contain_text(f"(HTTP {status}) is not Moorage's")


def test_the_page_recovers_when_the_service_becomes_ready(visit, demo):
    problem = {"status": 503, "title": "Service Unavailable", "detail": "still loading"}
    page = visit(demo, routes={"v1/**": answering(problem, 503)}, refusals=[503])
    expect(page.locator("#notices")).to_have_text("still loading")
    expect(page.locator("#verdict")).to_contain_text("still loading")
    page.unroute(f"{demo.url}/v1/**")
    page.clock.fast_forward(REFRESH_MS)
    expect(page.locator("#nodes")).to_contain_text("general-01")
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#verdict")).to_contain_text("It fits")


def test_a_token_is_asked_for_and_kept_for_the_tab(visit, demo):
    def guard(route):
        if route.request.headers.get("authorization") == "Bearer right":
            route.continue_()
        else:
            route.fulfill(json={"status": 401, "title": "Unauthorized"}, status=401)

    page = visit(demo, routes={"v1/**": guard}, refusals=[401])
    field = page.get_by_label("Bearer token")
    expect(field).to_be_focused()
    expect(page.get_by_text("That token was refused")).to_be_hidden()
    field.fill("wrong")
    field.press("Enter")
    expect(page.get_by_text("That token was refused")).to_be_visible()
    field.fill("right")
    field.press("Enter")
    expect(page.locator("#verdict")).to_contain_text("It fits")
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("It fits")
    expect(field).to_be_hidden()
    assert page.evaluate("[sessionStorage.length, localStorage.length]") == [1, 0]
