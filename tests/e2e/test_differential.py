"""A few seeds of the differential test; `python -m tests.differential` runs any number."""

import pytest

from tests.differential.device_runner import DeviceRunner
from tests.differential.extender import Extender
from tests.differential.runner import Runner


@pytest.fixture
def runner(control_plane):
    with Extender() as extender:
        yield Runner(control_plane, extender, rounds=3, asks=20)


@pytest.mark.parametrize("seed", [0, 1, 3])
def test_moorage_decides_as_kube_scheduler_does(runner, seed):
    runner.run(seed)
    assert runner.report.differences == []
    assert runner.report.compared == 60
    assert runner.report.reasons
    assert runner.report.scorers


def test_a_different_profile_is_noticed(runner):
    def tampered(profile):
        profile["plugins"]["filter"] = {"disabled": [{"name": "NodeResourcesFit"}]}
        profile["plugins"]["score"] = {"enabled": [{"name": "TaintToleration", "weight": 11}]}
        return profile

    runner.run(0, tampered)
    for part in ("feasible", "reasons", "message", "TaintToleration"):
        assert any(f": {part}: " in line for line in runner.report.differences), part


def test_moorage_decides_on_claims_as_kube_scheduler_does(control_plane):
    with Extender() as extender:
        (runner := DeviceRunner(control_plane, extender, rounds=2, asks=20)).run(0)
    assert (runner.report.compared, runner.report.differences) == (40, [])
    assert runner.report.split["request: selectors"]


def test_devices_that_are_not_judged_are_noticed(control_plane):
    def tampered(profile):
        return profile | {"plugins": {"multiPoint": {"disabled": [{"name": "DynamicResources"}]}}}

    with Extender() as extender:
        (runner := DeviceRunner(control_plane, extender, rounds=1, asks=20)).run(0, tampered)
    for part in (": feasible: ", ": kube-scheduler failed with "):
        assert any(part in line for line in runner.report.differences), part
