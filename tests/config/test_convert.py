"""`moorage convert`. The e2e tests give what it writes to kube-scheduler."""

import json

import pytest
import yaml

from moorage.config.versions import LEGACY_POINTS
from moorage.kube.affinity import PREFERRED, REQUIRED
from tests.config.test_old_configs import POLICY, SAMPLES, version
from tests.harness.moorage import saved
from tests.support import CONFIG, configured, enabled, moorage, node, pod, recorded, with_plugins

SHAPE = [{"utilization": 0, "score": 2}, {"utilization": 100, "score": 9}]
RULES = {"rules": [{"name": "price", "label": "price"}]}
NODES = [
    node("a", "4", "8Gi", {"ssd": "", "site": "x"}),
    node("b", "8", "8Gi", {"ssd": "", "old": ""}),
    node("c", "6", "32Gi", {"ssd": ""}),
    node("d", "2", "4Gi", {"site": "x"}),
]


def priorities(**weights):
    return POLICY | {"priorities": [{"name": n, "weight": w} for n, w in weights.items()]}


def custom(kind, argument):
    if kind == "labelsPresence":
        entries = [{"name": "GeneralPredicates"}, {"name": "own", "argument": {kind: argument}}]
        return POLICY | {"predicates": entries}
    return POLICY | {"priorities": [{"name": "own", "weight": 3, "argument": {kind: argument}}]}


def ratio(**weights):
    resources = [{"name": name, "weight": weight} for name, weight in weights.items()]
    return custom("requestedToCapacityRatioArguments", {"shape": SHAPE, "resources": resources})


def profile(name, plugins, **args):
    return version(name) | {"profiles": [with_plugins(**args) | {"plugins": plugins}]}


SITE = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "site", "operator": "Exists"}]}, {}]}
EXACT = {
    "default Policy": POLICY,
    "most": priorities(MostRequestedPriority=4, BalancedResourceAllocation=1),
    "ratio": ratio(cpu=3, memory=1),
    "ratio with weights above 100": ratio(cpu=600, memory=200),
    "present label": custom("labelsPresence", {"labels": ["ssd"], "presence": True}),
    "absent label": custom("labelsPresence", {"labels": ["old", "site"]}),
    "label beside an addedAffinity": profile(
        "v1beta1",
        {"filter": enabled("NodeLabel")},
        NodeLabel={"presentLabels": ["ssd"]},
        NodeAffinity={"addedAffinity": {REQUIRED: SITE}},
    ),
    "default v1beta1": version("v1beta1"),
    "v1beta1 that packs": profile(
        "v1beta1",
        {
            "score": enabled(
                "NodeResourcesMostAllocated:5", disabled=["NodeResourcesLeastAllocated"]
            )
        },
        NodeResourcesMostAllocated={"resources": [{"name": "memory", "weight": 2}]},
    ),
    "v1 with a legacy scorer": profile(
        "v1",
        {"score": enabled("NodeResourcesMostAllocated:2", disabled=["NodeResourcesFit"])},
        Moorage={"optionalPlugins": ["NodeResourcesMostAllocated"]},
    ),
}
INEXACT = {
    "two strategies": priorities(LeastRequestedPriority=1, MostRequestedPriority=5),
    "ratio without resources": ratio(),
    "ratio with uneven weights": ratio(cpu=1000, memory=333),
    "preferred label": custom("labelPreference", {"label": "old"}),
    "SelectorSpread": profile(
        "v1beta2",
        {point: enabled("SelectorSpread:7") for point in ("preScore", "score")},
        PodTopologySpread={"defaultingType": "List"},
    ),
}


def converted(folder, document):
    """Return the first profile of the result, and the warnings."""
    result = moorage("convert", saved(folder, document))
    assert result.exit_code == 0, result.stderr
    return configured(result.stdout).profiles[0], result.stderr


def explained(folder, config, manifest):
    cluster = saved(folder, {"apiVersion": "v1", "kind": "List", "items": NODES})
    flags = ["--config", saved(folder, config), "--cluster", cluster, "-o", "json"]
    return json.loads(moorage("explain", *flags, "-f", saved(folder, manifest)).stdout)["feasible"]


@pytest.mark.parametrize("name", EXACT)
def test_a_successor_takes_the_same_nodes_with_the_same_scores(tmp_path, name):
    result = moorage("convert", saved(tmp_path, EXACT[name]))
    assert [plugin for plugin in LEGACY_POINTS if f"name: {plugin}" in result.stdout] == []
    assert "will not run" not in result.stderr
    manifest = pod(cpu="1500m", limits={"memory": "3Gi"})
    before, after = (explained(tmp_path, each, manifest) for each in (EXACT[name], result.stdout))
    assert before
    # NodePreferAvoidPods gives every node here the same.
    assert {row["node"]: row["score"] for row in after} == {
        row["node"]: row["score"] - row["plugins"].get("NodePreferAvoidPods", 0) for row in before
    }


def test_of_two_strategies_the_heavier_stays(tmp_path):
    new, warnings = converted(tmp_path, INEXACT["two strategies"])
    assert new.weights == {"NodeResourcesFit": 5}
    assert new.args["NodeResourcesFit"].scoring_strategy.type == "MostAllocated"
    assert "dropped the scores of NodeResourcesLeastAllocated" in warnings


@pytest.mark.parametrize(
    ("name", "weights", "warning"),
    [
        ("ratio without resources", {"cpu": 1, "memory": 1}, "it now scores cpu and memory"),
        ("ratio with uneven weights", {"cpu": 100, "memory": 33}, "rounded"),
    ],
)
def test_a_ratio_that_cannot_be_kept_exactly_gets_a_warning(tmp_path, name, weights, warning):
    new, warnings = converted(tmp_path, INEXACT[name])
    strategy = new.plugin_config()["NodeResourcesFit"]["scoringStrategy"]
    assert {each["name"]: each["weight"] for each in strategy["resources"]} == weights
    assert strategy["requestedToCapacityRatio"] == {"shape": SHAPE}
    assert warning in warnings


def test_a_preferred_label_becomes_a_preferred_affinity(tmp_path):
    new, warnings = converted(tmp_path, INEXACT["preferred label"])
    term = {"matchExpressions": [{"key": "old", "operator": "DoesNotExist"}]}
    assert new.weights == {"NodeAffinity": 3}
    assert new.plugin_config()["NodeAffinity"] == {
        "addedAffinity": {PREFERRED: [{"weight": 100, "preference": term}]}
    }
    assert "replaced NodeLabel's score" in warnings


def test_selector_spread_becomes_the_systems_default_constraints(tmp_path):
    new, warnings = converted(tmp_path, INEXACT["SelectorSpread"])
    assert (new.weights["PodTopologySpread"], "SelectorSpread" in new.args) == (7, False)
    assert new.args["PodTopologySpread"].defaulting_type == "System"
    assert "replaced SelectorSpread" in warnings


@pytest.mark.parametrize(
    ("document", "plugin"),
    [
        (priorities(NodePreferAvoidPodsPriority=9), "NodePreferAvoidPods"),
        (custom("serviceAntiAffinity", {"label": "site"}), "ServiceAffinity"),
        (profile("v1beta2", {"filter": enabled("NodeMetric")}, NodeMetric=RULES), "NodeMetric"),
    ],
)
def test_a_named_plugin_with_no_successor_stays_with_a_warning(tmp_path, document, plugin):
    new, warnings = converted(tmp_path, document)
    (warning,) = [line for line in warnings.splitlines() if "will not run" in line]
    assert (plugin in new.args, f'has no plugin "{plugin}"' in warning) == (True, True)


def test_retired_names_go_and_a_clouds_limit_becomes_node_volume_limits(tmp_path):
    names = [{"name": "CheckNodeCondition"}, {"name": "MaxEBSVolumeCount"}]
    new, warnings = converted(tmp_path, POLICY | {"predicates": names})
    filters = "NodeUnschedulable TaintToleration NodeVolumeLimits DynamicResources"
    assert new.points["filter"] == filters.split()
    assert ('dropped "CheckNodeCondition"' in warnings, "dropped EBSLimits" in warnings) == (
        True,
    ) * 2


@pytest.mark.parametrize("name", ["NodeVolumeLimits", "SchedulingGates", "DynamicResources"])
def test_a_plugin_that_the_file_disables_stays_off(tmp_path, name):
    new, _ = converted(tmp_path, profile("v1beta3", {"multiPoint": enabled(disabled=[name])}))
    assert name not in new.args


@pytest.mark.parametrize("document", [POLICY, *map(version, ("v1beta1", "v1beta2", "v1beta3"))])
def test_a_gated_pod_waits(tmp_path, document):
    config = moorage("convert", saved(tmp_path, document)).stdout
    assert explained(tmp_path, config, pod(schedulingGates=[{"name": "example.com/ok"}])) == []


def test_a_filter_gains_the_pre_filter_that_it_now_needs(tmp_path):
    new, _ = converted(tmp_path, POLICY | {"predicates": [{"name": "NoDiskConflict"}]})
    assert "VolumeRestrictions" in new.points["preFilter"]


def test_v1beta1_keeps_its_extender_and_loses_its_addresses(tmp_path):
    extenders = [{"urlPrefix": "http://127.0.0.1:9100", "filterVerb": "fits"}]
    old = {"healthzBindAddress": "0.0.0.0:10251", "leaderElection": {"resourceLock": "endpoints"}}
    result = moorage(
        "convert", saved(tmp_path, version("v1beta1") | old | {"extenders": extenders})
    )
    new = yaml.safe_load(result.stdout)
    del new["profiles"]
    assert new == CONFIG | {"extenders": extenders, "leaderElection": {"resourceLock": "leases"}}
    assert ("healthzBindAddress" in result.stderr, "both will lead" in result.stderr) == (
        True,
        True,
    )


def test_plugins_that_kubernetes_still_has_keep_their_order_weight_and_args(tmp_path):
    cases = [c["config"] for c in recorded("policy") + recorded("config") if "error" not in c]
    successors = {"NodeResourcesFit", "NodeAffinity", "PodTopologySpread"}
    for document in (*cases, *SAMPLES.values()):
        text = moorage("convert", saved(tmp_path, document)).stdout
        for old, new in zip(configured(document).profiles, configured(text).profiles, strict=True):
            changed = successors if old.args.keys() & LEGACY_POINTS else set()
            gone = {name for name in old.args if name in LEGACY_POINTS or name.endswith("Limits")}
            same = {name for names in old.points.values() for name in names} - changed - gone
            for point, names in old.points.items():
                kept = [name for name in names if name in same]
                assert [name for name in new.points[point] if name in kept] == kept
            assert new.name == old.name
            assert [new.weights.get(n) for n in same] == [old.weights.get(n) for n in same]
            then, now = (each.plugin_config(as_scheduler_reads=True) for each in (old, new))
            assert [now.get(n) for n in same] == [then.get(n) for n in same]
