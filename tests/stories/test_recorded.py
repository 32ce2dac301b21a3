"""What-ifs against what a real cluster did. `python -m tests.stories` records more."""

import copy

import pytest

from tests.stories.compare import differences
from tests.stories.generate import FEATURES, story
from tests.support import recorded

CASES = recorded("stories")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
async def test_moorage_foresees_what_the_cluster_did(case):
    assert await differences(case) == []


def test_the_recordings_have_every_feature_and_both_verdicts():
    assert {name for case in CASES for name in case["story"].split(", ")} == set(FEATURES)
    assert {case["want"]["fits"] for case in CASES} == {True, False}


def test_a_seed_still_tells_the_story_that_was_recorded():
    for case in CASES:
        assert story(int(case["name"].removeprefix("story-"))).request == case["request"]


@pytest.mark.parametrize(
    ("tamper", "start"),
    [
        pytest.param(lambda want, _: want.update(fits=not want["fits"]), "fits", id="verdict"),
        pytest.param(lambda want, row: want["running"].update({row: 99}), "{}", id="running"),
        pytest.param(lambda want, row: want["wanted"].update({row: 99}), "{}", id="wanted"),
        pytest.param(lambda want, row: want["wanted"].pop(row), "{}", id="a row too many"),
    ],
)
async def test_a_difference_is_noticed(tamper, start):
    case = copy.deepcopy(CASES[0])
    row = next(iter(case["want"]["wanted"]))
    tamper(case["want"], row)
    [line] = await differences(case)
    assert line.startswith(start.format(row))
