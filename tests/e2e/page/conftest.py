"""The page and Swagger UI in headless Chromium, against the real command."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness.moorage import Moorage

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "these tests need chromium on PATH"
    # Not the session's scope: while Playwright runs, no other event loop can.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    with Moorage(tmp_path_factory.mktemp("demo"), "--demo") as moorage:
        yield moorage


@pytest.fixture
def visit(browser):
    """Open a page. The test fails if it logs an error or asks another origin for anything."""
    context = browser.new_context()
    complaints = []

    def open_page(moorage, path="/", routes=None, refusals=(), size=(1360, 900)):
        """`refusals` are statuses or network errors that the test provokes, and Chromium logs."""

        def logged(message):
            provoked = any(re.search(f"(status of |net::){r}", message.text) for r in refusals)
            if message.type == "error" and not provoked:
                complaints.append(f"{message.text} at {message.location['url']}")

        def stopped(route):
            complaints.append(f"a request for {route.request.url}")
            route.abort()

        page = context.new_page()
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.on("console", logged)
        page.on("pageerror", complaints.append)
        page.route(lambda url: not url.startswith(f"{moorage.url}/"), stopped)
        for pattern, handler in (routes or {}).items():
            page.route(f"{moorage.url}/{pattern}", handler)
        page.clock.install()  # So that a test can skip ahead to the next refresh.
        page.goto(moorage.url + path)
        return page

    yield open_page
    context.close()
    assert not complaints
