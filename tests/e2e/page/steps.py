"""What a user does on the page, and the clusters to do it on."""

import json

from playwright.sync_api import expect

from tests.harness.moorage import Moorage, saved

REFRESH_MS = 5000


def serving(folder, items, *flags, **options):
    cluster = saved(folder, {"apiVersion": "v1", "kind": "List", "items": items})
    return Moorage(folder, "--cluster", cluster, *flags, **options)


def answering(body, status=200):
    return lambda route: route.fulfill(json=body, status=status)


def ask(page, *manifests, **fields):
    """Fill the form, by the labels of its `fields`, and send it."""
    texts = [each if isinstance(each, str) else json.dumps(each) for each in manifests]
    for label, text in fields.items():
        page.get_by_label(label.capitalize(), exact=True).fill(text)
    page.get_by_label("Manifest").fill("\n---\n".join(texts))
    page.keyboard.press("Control+Enter")


def open_all(page, selector):
    expect(page.locator(selector).first).to_be_visible()
    for summary in page.locator(f"{selector} > summary").all():
        summary.press("Enter")
    # A row's body is built by an event that comes a moment after it opens.
    expect(page.locator(f"{selector}[open]:not(:has(> :nth-child(2)))")).to_have_count(0)


def settled(page):
    """Wait for the first answer and the first refresh, and return the page."""
    for part in ("#explanation", "#nodes", "#history", "#pipelines"):
        expect(page.locator(part)).not_to_be_empty()
    return page


def refresh(page):
    """Skip to the next refresh, and wait for its replies."""
    with (
        page.expect_request_finished(lambda request: "v1/status" in request.url),
        page.expect_request_finished(lambda request: "v1/usage" in request.url),
    ):
        page.clock.fast_forward(REFRESH_MS)
