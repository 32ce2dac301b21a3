"""The section on gangs."""

import re

import pytest
from playwright.sync_api import expect

from tests.e2e.page.steps import refresh, serving, settled
from tests.gangs.scenes import PROFILE, RACK, REQUIRED, gang, racks
from tests.harness.moorage import saved
from tests.support import CONFIG


@pytest.fixture
def start(tmp_path):
    config = saved(tmp_path, CONFIG | {"profiles": [PROFILE]})
    return lambda *objects: serving(tmp_path, [*racks(a=2, b=3), *objects], "--config", config)


def test_a_gang_appears_with_its_rack_and_is_partial_once_it_loses_a_member(visit, start):
    with start() as moorage:
        page = settled(visit(moorage))
        expect(page.get_by_role("link", name="Gangs")).to_be_hidden()
        members = gang("red", [4] * 3, annotations={REQUIRED: RACK})
        moorage.post("/v1/placements", {"pods": members, "commit": True})
        refresh(page)
        expect(page.get_by_role("link", name="Gangs")).to_be_visible()
        expect(page.locator(".gang")).to_have_text(
            f"default/red Running3 bound · minimum 3 · 3 of 3 members seen · in {RACK}=b"
        )
        moorage.http.delete("/v1/pods/default/red-0").raise_for_status()
        refresh(page)
        expect(page.locator(".gang .tag.bad")).to_have_text("Partial")
        expect(page.locator(".gang .message")).to_contain_text("2 of the 3 members exist")


def test_a_waiting_gang_says_what_is_short_and_fits_a_phone(visit, start):
    with start() as moorage:
        names = ["a0", "a1", "b0", "b1", "b2"]
        for member in gang("r" * 60, [4] * 4, annotations={REQUIRED: RACK}):
            moorage.post("/filter", {"Pod": member, "NodeNames": names})
        page = visit(moorage, size=(360, 700))
        expect(page.locator(".gang .tag")).to_have_text("Waiting")
        expect(page.locator(".gang .message")).to_have_text(
            re.compile(f"there is no room for all of it: .*{RACK}=b.*Insufficient cpu")
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
