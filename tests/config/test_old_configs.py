"""Policy files, the beta versions, and `moorage convert`."""

import pytest
import yaml

from moorage.config.policy import names
from moorage.config.versions import CLOUD_LIMITS
from moorage.documents.faults import InvalidInput
from moorage.sdk import Plugin
from tests.harness.moorage import saved
from tests.support import CONFIG, DATA, configured, enabled, moorage, recorded

POLICY = {"apiVersion": "v1", "kind": "Policy"}
SAMPLES = {file.stem: yaml.safe_load(file.read_text()) for file in (DATA / "policies").iterdir()}
GENERAL = "NodeResourcesFit NodePorts NodeAffinity"
FILTERS = "NodeUnschedulable NodeResourcesFit NodeName NodePorts NodeAffinity TaintToleration"
ERAS = {
    "1.0": {
        "preFilter": "NodePorts NodeAffinity NodeResourcesFit ServiceAffinity",
        "filter": "NodeUnschedulable NodePorts NodeAffinity NodeResourcesFit VolumeRestrictions "
        "TaintToleration NodeLabel ServiceAffinity",
        "preScore": "PodTopologySpread",
        "score": "NodeResourcesLeastAllocated:1 NodeLabel:4 PodTopologySpread:2 ServiceAffinity:3",
    },
    "1.2": {
        "preFilter": "NodePorts NodeAffinity NodeResourcesFit",
        "filter": "NodeUnschedulable NodeName NodePorts NodeAffinity NodeResourcesFit "
        "TaintToleration EBSLimits GCEPDLimits VolumeZone",
        "preScore": "NodeAffinity PodTopologySpread",
        "score": "NodeResourcesBalancedAllocation:2 ImageLocality:1 NodeAffinity:4 "
        "PodTopologySpread:3",
    },
    "1.4": {
        "preFilter": f"{GENERAL} InterPodAffinity",
        "filter": f"{FILTERS} InterPodAffinity",
        "preScore": "InterPodAffinity TaintToleration",
        "score": "InterPodAffinity:3 NodeResourcesMostAllocated:5 NodePreferAvoidPods:10000 "
        "TaintToleration:2",
    },
    "1.12": {
        "preFilter": f"{GENERAL} VolumeBinding",
        "filter": f"{FILTERS} NodeVolumeLimits AzureDiskLimits VolumeBinding",
        "score": "RequestedToCapacityRatio:2",
        "reserve": "VolumeBinding",
        "preBind": "VolumeBinding",
    },
    "1.18": {
        "preFilter": f"{GENERAL} PodTopologySpread",
        "filter": f"{FILTERS} CinderLimits PodTopologySpread",
        "preScore": "PodTopologySpread",
        "score": "PodTopologySpread:6 NodeResourcesLeastAllocated:1",
    },
}
ALWAYS = {"queueSort": "PrioritySort", "postFilter": "DefaultPreemption", "bind": "DefaultBinder"}
CUSTOM = {
    "LabelsPresence": ("predicates", {"labelsPresence": {"labels": ["a"], "presence": True}}),
    "ServiceAffinity": ("predicates", {"serviceAffinity": {"labels": ["a"]}}),
    "LabelPreference": ("priorities", {"labelPreference": {"label": "a"}}),
    "ServiceAntiAffinity": ("priorities", {"serviceAntiAffinity": {"label": "a"}}),
    "RequestedToCapacityRatio": (
        "priorities",
        {"requestedToCapacityRatioArguments": {"shape": [{}]}},
    ),
}


def twice(kind):
    section, argument = CUSTOM[kind]
    weight = {"weight": 3} if section == "priorities" else {}
    return POLICY | {
        section: [{"name": n, "argument": argument} | weight for n in ("first", "second")]
    }


@pytest.mark.parametrize("era", SAMPLES)
def test_each_eras_policy_keeps_its_plugins(era):
    (profile,) = configured(SAMPLES[era]).profiles
    lists = profile.points | {"score": [f"{n}:{w}" for n, w in profile.weights.items()]}
    assert {point: " ".join(each) for point, each in lists.items() if each} == ALWAYS | ERAS[era]


def test_every_known_name_is_in_some_sample():
    entries = [
        e for sample in SAMPLES.values() for e in sample["predicates"] + sample["priorities"]
    ]
    used = {name for entry in entries for name in entry.get("argument", [entry["name"]])}
    assert used == {*names.PREDICATES, *names.PRIORITIES, *names.PRIORITY_ALIASES}


@pytest.mark.parametrize("kind", CUSTOM)
def test_redeclaration_is_refused(kind):
    with pytest.raises(InvalidInput) as caught:
        configured(twice(kind))
    wanted = ("first", "second", kind, "moorage convert --merge")
    assert [word for word in wanted if word not in str(caught.value)] == []


def test_entries_without_an_argument_never_conflict():
    priorities = [{"name": "TaintTolerationPriority", "weight": weight} for weight in (1, 2)]
    policy = POLICY | {"predicates": [{"name": "HostName"}] * 2, "priorities": priorities}
    assert configured(policy).profiles[0].weights == {"TaintToleration": 2}


def test_a_fault_in_an_argument_is_reported_at_the_policys_own_line():
    text = yaml.safe_dump(SAMPLES["1.12"], sort_keys=False).replace("score: 10", "score: 11")
    with pytest.raises(InvalidInput) as caught:
        configured(text)
    (fault,) = caught.value.faults
    assert fault.field == "priorities[0].argument.requestedToCapacityRatioArguments.shape[1].score"
    assert "score: 11" in text.splitlines()[fault.line - 1]


def test_merge_joins_as_the_old_binary_did(tmp_path):
    file = saved(tmp_path, twice("ServiceAntiAffinity"))
    assert moorage("convert", file).exit_code == 2
    (profile,) = configured(moorage("convert", "--merge", file).stdout).profiles
    assert profile.weights == {"ServiceAffinity": 6}
    assert profile.args["ServiceAffinity"].anti_affinity_labels_preference == ("a", "a")
    assert moorage(
        "convert", "--merge", saved(tmp_path, twice("RequestedToCapacityRatio"))
    ).exit_code


def test_convert_says_what_it_dropped_and_what_kube_scheduler_lacks(tmp_path):
    policy = POLICY | {
        "predicates": [{"name": "CheckNodeCondition"}, {"name": "MaxEBSVolumeCount"}]
    }
    with pytest.raises(InvalidInput, match=r"removed before 1\.22"):
        configured(policy)
    retired, dropped, lacking = moorage("convert", saved(tmp_path, policy)).stderr.splitlines()
    assert 'dropped "CheckNodeCondition"' in retired
    assert "dropped EBSLimits" in dropped
    assert "lacks NodePreferAvoidPods, NodeResourcesLeastAllocated" in lacking


def test_a_converted_file_has_the_same_plugins_weights_and_args(tmp_path):
    cases = [
        case["config"] for case in recorded("policy") + recorded("config") if "error" not in case
    ]
    beta3 = CONFIG | {"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}
    for document in (*cases, *SAMPLES.values(), beta3):
        converted = configured(moorage("convert", saved(tmp_path, document)).stdout)
        assert converted.version.name == "v1"
        for old, new in zip(configured(document).profiles, converted.profiles, strict=True):
            kept = {p: [n for n in each if n not in CLOUD_LIMITS] for p, each in old.points.items()}
            assert (new.name, new.points, new.weights) == (old.name, kept, old.weights)
            assert new.plugin_config() == old.plugin_config()


@pytest.mark.parametrize("point", ["filter", "score"])
def test_under_v1beta3_a_users_plugin_at_one_point_runs_after_the_defaults(point):
    class Mine(Plugin):
        def filter_node(self, state, pod, node): ...
        def score_node(self, state, pod, node): ...

    beta3 = CONFIG | {"apiVersion": "kubescheduler.config.k8s.io/v1beta3"}
    defaults = configured(beta3).profiles[0].points[point]
    mine = configured(beta3 | {"profiles": [{"plugins": {point: enabled("Mine")}}]}, [Mine])
    assert len(defaults) >= 8
    assert mine.profiles[0].points[point] == [*defaults, "Mine"]
