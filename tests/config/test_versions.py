"""What each version of Kubernetes takes in a configuration, through the commands."""

import json

import pytest
import yaml

from tests.harness.moorage import saved
from tests.support import CONFIG, enabled, moorage, node, pod, with_plugins

VERSIONS = ("1.34", "1.35", "1.36", "1.37")
SHAPE = [{"utilization": 20, "score": 3}, {"utilization": 80, "score": 7}]


def at(point, *names, **more):
    return {"plugins": {point: enabled(*names, **more)}}


def written(tmp_path, profile, **fields):
    return saved(tmp_path, CONFIG | {"profiles": [profile], **fields})


def checked(tmp_path, profile, version, *flags):
    file = written(tmp_path, profile)
    return json.loads(
        moorage("check", file, "-ojson", "--kubernetes-version", version, *flags).stdout
    )


@pytest.mark.parametrize(
    ("profile", "since"),
    [
        (at("score", "DynamicResources:7"), "1.35"),
        (at("multiPoint", "GangScheduling"), "1.35"),
        (at("multiPoint", "NodeDeclaredFeatures"), "1.35"),
        (at("placementGenerate", "TopologyPlacementGenerator"), "1.36"),
        (at("placementScore", "PodGroupPodsCount:4", "NodeResourcesFit"), "1.36"),
        (at("placementScore"), "1.36"),
        (with_plugins(DynamicResources={"bindingTimeout": "90s"}), "1.36"),
        (at("podGroupPostFilter", "DynamicResources", disabled=["*"]), "1.37"),
        (at("preFilter", "NodeName", "NodeUnschedulable", "TaintToleration"), "1.37"),
        (at("multiPoint", "DeferredPodScheduling"), "1.37"),
        (with_plugins(VolumeBinding={"shape": SHAPE}), "1.37"),
    ],
)
def test_an_addition_is_taken_from_its_version_on(tmp_path, profile, since):
    for version in VERSIONS:
        errors = checked(tmp_path, profile, version).get("errors", [])
        assert bool(errors) == (version < since), (version, errors)
        # Each fault points at the version, in one way or the other.
        assert all(since in each["message"] or version in each["message"] for each in errors)


def test_gang_scheduling_loses_its_reserve(tmp_path):
    assert "errors" not in checked(tmp_path, at("reserve", "GangScheduling"), "1.35")
    (error,) = checked(tmp_path, at("reserve", "GangScheduling"), "1.36")["errors"]
    assert error["message"].endswith(
        "does not implement reserve; its points are preEnqueue, permit"
    )


@pytest.mark.parametrize(
    ("args", "field", "message"),
    [
        ({"VolumeBinding": {"shape": SHAPE[::-1]}}, "shape", "utilization must rise"),
        ({"VolumeBinding": {"shape": [{"score": 11}]}}, "shape[0].score", "must be at most 10"),
        ({"VolumeBinding": {"shape": [{"utilisation": 1}]}}, "shape[0].utilisation", "unknown"),
        ({"VolumeBinding": {"shape": [{"score": "1"}]}}, "shape[0].score", "must be an integer"),
        ({"DynamicResources": {"bindingTimeout": "999ms"}}, "bindingTimeout", "at least 1s"),
    ],
)
def test_new_arguments_are_validated(tmp_path, args, field, message):
    (error,) = checked(tmp_path, with_plugins(**args), "1.37")["errors"]
    assert error["path"] == f"profiles[0].pluginConfig[0].args.{field}"
    assert message in error["message"]


def test_the_defaults_follow_the_version(tmp_path):
    results = [checked(tmp_path, {}, version) for version in VERSIONS]
    points = [each["profiles"]["default-scheduler"] for each in results]
    args = [each["pluginConfig"]["default-scheduler"] for each in results]
    scorer = {"name": "DynamicResources", "weight": 2}
    assert [scorer in each["score"] for each in points] == [False, True, True, True]
    last_filters = ["DynamicResources"] * 2 + ["NodeDeclaredFeatures"] * 2
    assert [each["filter"][-1] for each in points] == last_filters
    assert [each["filter"][0] for each in points] == ["NodeUnschedulable"] * 3 + ["NodeName"]
    assert ["placementScore" in each for each in points] == [False, False, True, True]
    timeouts = [each["DynamicResources"].get("bindingTimeout") for each in args]
    assert timeouts == [None, None, "10m", "10m"]
    shape = [{"utilization": 0, "score": 10}, {"utilization": 100, "score": 0}]
    assert [each["VolumeBinding"].get("shape") for each in args] == [None, None, None, shape]
    assert not any(each["warnings"] for each in results)


def test_what_is_not_evaluated_is_warned_of(tmp_path):
    profile = at("multiPoint", "GangScheduling")
    (warning,) = checked(tmp_path, profile, "1.36")["warnings"]
    assert warning["message"] == "Moorage does not evaluate GangScheduling"
    member = saved(tmp_path, pod(schedulingGroup={"podGroupName": "trainers"}))
    flags = "--cluster", saved(tmp_path, node("a")), "--config", written(tmp_path, profile)
    result = moorage("explain", "-f", member, "-ojson", "--kubernetes-version=1.36", *flags)
    assert json.loads(result.stdout)["warnings"] == [
        "GangScheduling is not evaluated, so the pod's group was not considered"
    ]


@pytest.mark.parametrize("version", ["1.34", "1.37"])
def test_an_own_plugin_keeps_a_name_that_kubernetes_took_later(tmp_path, version):
    (file := tmp_path / "mine.py").write_text(
        "from moorage.sdk import Plugin\n"
        "class GangScheduling(Plugin):\n"
        "    def filter_node(self, state, pod, node): ...\n"
    )
    result = checked(tmp_path, at("multiPoint", "GangScheduling"), version, "--plugins", file)
    assert result["profiles"]["default-scheduler"]["filter"][-1] == "GangScheduling"
    assert result["warnings"] == []


def test_an_older_format_has_none_of_it(tmp_path):
    old = "kubescheduler.config.k8s.io/v1beta3"
    file = written(tmp_path, at("placementScore"), apiVersion=old)
    result = moorage("check", file, "--kubernetes-version=1.37")
    assert "placementScore: v1beta3 has no such field; use v1" in result.stderr


def test_convert_writes_for_the_version(tmp_path):
    file = written(tmp_path, {}, apiVersion="kubescheduler.config.k8s.io/v1beta2")
    result = moorage("convert", file, "--kubernetes-version=1.37")
    assert "added SchedulingGates, DynamicResources and NodeDeclaredFeatures," in result.stderr
    assert "will not run" not in result.stderr
    plugins = yaml.safe_load(result.stdout)["profiles"][0]["plugins"]
    assert {"name": "DynamicResources", "weight": 2} in plugins["score"]["enabled"]
    assert {"name": "NodeDeclaredFeatures"} in plugins["filter"]["enabled"]


def test_convert_keeps_the_weights_of_placements(tmp_path):
    profile = {
        "plugins": {
            "score": enabled("SelectorSpread"),
            "placementScore": enabled("NodeResourcesFit:4"),
        }
    }
    result = moorage("convert", written(tmp_path, profile), "--kubernetes-version=1.36")
    plugins = yaml.safe_load(result.stdout)["profiles"][0]["plugins"]
    assert plugins["placementScore"] == {"enabled": [{"name": "NodeResourcesFit", "weight": 4}]}


@pytest.mark.parametrize(
    ("plugins", "version", "fault"),
    [
        ({"placementScore": enabled("NodeResourcesFit")}, "1.36", None),
        ({"placementScore": enabled("NodeResourcesFit")}, "1.35", "unknown field in Kubernetes"),
        ({"placementScore": None}, "1.35", "unknown field in Kubernetes"),
        ({"placementScore": None}, "1.36", None),
        ({"preFilter": enabled(disabled=["NodeDeclaredFeatures"])}, "1.36", "fails every pod"),
    ],
)
def test_kube_schedulers_own_file_is_checked_for_its_version(tmp_path, plugins, version, fault):
    attached = yaml.safe_load(moorage("scheduler-config", "--kubernetes-version", version).stdout)
    attached["profiles"][0]["plugins"] = plugins
    file = saved(tmp_path, attached)
    result = moorage("scheduler-config", "--check", file, "--kubernetes-version", version)
    assert result.exit_code == bool(fault)
    assert fault in result.stderr if fault else not result.stderr


def test_the_variable_serves_both_sides_of_compare(tmp_path, monkeypatch):
    file = written(tmp_path, at("placementScore"))
    question = "-f", saved(tmp_path, pod()), "--cluster", saved(tmp_path, node("a"))
    assert moorage("compare", file, file, *question).exit_code == 2
    monkeypatch.setenv("MOORAGE_KUBERNETES_VERSION", "1.36")
    assert moorage("compare", file, file, *question).exit_code == 0


@pytest.mark.parametrize(
    "command", ["check F", "convert F", "scheduler-config", "place -f F", "serve"]
)
def test_every_command_refuses_what_is_no_version(tmp_path, command):
    words = [saved(tmp_path, pod()) if word == "F" else word for word in command.split()]
    result = moorage(*words, "--kubernetes-version=newest")
    assert result.exit_code == 2
    assert '--kubernetes-version: must be a version such as 1.37, not "newest"' in result.stderr
