"""Swagger UI's examples."""

import json

from playwright.sync_api import expect

from tests.harness.moorage import Moorage


def test_every_example_in_swagger_ui_works_as_given(visit, tmp_path):
    with Moorage(tmp_path, "--demo") as moorage:
        paths = moorage.http.get("/openapi.json").json()["paths"]
        page = visit(moorage, "/docs")
        blocks = page.locator(".opblock")
        expect(blocks).to_have_count(sum(map(len, paths.values())))
        failures = {}
        for block in blocks.all():
            name = block.get_attribute("id")
            # Real clicks would each scroll, and wait for an animation to end.
            for button in (".opblock-summary-control", ".try-out__btn", ".execute"):
                block.locator(button).dispatch_event("click")
            reply = block.locator(".live-responses-table tbody")
            expect(reply, f"{name} was not sent").to_be_visible()
            if not (text := reply.text_content()).startswith("2"):
                failures[name] = text
            block.locator(".opblock-summary-control").dispatch_event("click")
        assert not failures


def test_the_prioritize_example_gets_the_reply_that_is_shown_beside_it(visit, demo):
    block = visit(demo, "/docs").locator("#operations-extender-prioritize")
    block.locator(".opblock-summary-control").click()
    asked, shown = (
        json.loads(block.locator(f"{part} pre").first.text_content())
        for part in (".opblock-section-request-body", ".responses-table")
    )
    assert demo.post("/prioritize", asked) == shown
    assert [row["Host"] for row in shown] == demo.post("/filter", asked)["NodeNames"]
