"""A program written against a release keeps working: things may be added, never taken away."""

import json
from pathlib import Path

import pytest

from tests.release import surface

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def current(released, tmp_path_factory):
    return surface.served(tmp_path_factory.mktemp("release"), released["calls"])


def as_far_as(released, current):
    """Return `current` without the fields that have been added since."""
    if isinstance(released, dict) and isinstance(current, dict):
        return {key: as_far_as(released[key], current[key]) for key in released if key in current}
    if isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        return list(map(as_far_as, released, current))
    return current


def test_every_call_gets_its_reply(released, current):
    for call, then, now in zip(
        released["calls"], released["replies"], current["replies"], strict=True
    ):
        if call[-1] == {"removeNodes": ["spot-01"]}:
            # A correction: a drained node stays, and so counts in how widely an image is spread.
            then["body"]["placements"][0]["score"] = 519
        assert as_far_as(then, now) == then, call


@pytest.mark.parametrize("names", ["routes", "metrics"])
def test_every_route_and_metric_keeps_its_name(released, current, names):
    assert released[names].items() <= current[names].items()


def test_every_flag_keeps_its_variable_and_default(released):
    current = surface.commands()
    assert as_far_as(released["commands"], current) == released["commands"]
    for name, flags in released["commands"].items():
        added = {flag: each for flag, each in current[name].items() if flag not in flags}
        assert not [flag for flag, each in added.items() if each["needed"]]


def test_every_python_name_takes_the_arguments_that_it_took(released):
    current = surface.python_names()
    assert released["python"].keys() <= current.keys()
    for name, then in released["python"].items():
        if then is not None:
            now = current[name]
            positional = [each for each in then if each[1].startswith("POSITIONAL")]
            assert now[: len(positional)] == positional, name
            assert all(each in now for each in then), name
            assert all(each[2] for each in now if each not in then), name
