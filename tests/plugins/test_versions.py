"""What the plugins decide differently from one version of Kubernetes to the next."""

import pytest

from moorage.sdk import Plugin
from moorage.testing import Harness
from tests.support import HOSTNAME, LOCAL, claim, node, pod, user, volume

MI = 2**20


def decide(version, cluster, manifest, plugins=(), **args):
    return Harness(plugins, cluster, args, kubernetes_version=version).decide(manifest)


def scores(decision, plugin):
    return {name: by_plugin.get(plugin) for name, by_plugin in decision.scores.items()}


def asking(name, on=None, **requests):
    return pod(name, on=on, containers=[{"name": "main", "resources": {"requests": requests}}])


def with_status(manifest, **status):
    return manifest | {"status": manifest.get("status", {}) | status}


def test_a_plugin_has_its_features_from_the_start():
    class Seeing(Plugin):
        def __init__(self, args):
            self.minor = int(self.features.version[2:])

        def score_node(self, state, pod, node):
            return self.minor

    class HasItsOwn(Plugin):
        features = ("fast", "cheap")

        def score_node(self, state, pod, node):
            return len(self.features)

    decision = decide("1.36", [node("a")], pod(), [Seeing, HasItsOwn])
    assert (decision.scores["a"]["Seeing"], decision.scores["a"]["HasItsOwn"]) == (36, 2)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.35", {"empty": 87, "mended": 87, "worsened": 62}),
        ("1.36", {"empty": 68, "mended": 81, "worsened": 68}),
    ],
)
def test_balance_is_scored_by_its_change_from_1_36(version, expected):
    cluster = [
        *map(node, expected),
        asking("memory", on="mended", memory="4Gi"),
        asking("cpu", on="worsened", cpu="2"),
    ]
    decision = decide(version, cluster, asking("new", cpu="1"))
    assert scores(decision, "NodeResourcesBalancedAllocation") == expected


def test_a_pod_without_requests_still_has_no_balance():
    decision = decide("1.36", [node("a")], asking("new"))
    assert "NodeResourcesBalancedAllocation" not in decision.scores["a"]


@pytest.mark.parametrize(("version", "expected"), [("1.35", 0), ("1.36", 59), ("1.37", 29)])
def test_image_volumes_count_and_then_raise_the_ceiling(version, expected):
    holder = with_status(node("a"), images=[{"names": ["weights:latest"], "sizeBytes": 600 * MI}])
    mounting = pod(volumes=[{"name": "v", "image": {"reference": "weights"}}, {"name": "other"}])
    assert scores(decide(version, [holder], mounting), "ImageLocality") == {"a": expected}


RESTARTS = {"name": "c", "restartPolicyRules": [{"action": "RestartAllContainers"}]}
MOUNTS = {
    "name": "c",
    "volumeMounts": [{"name": "v", "mountPath": "/v", "bindMountOptions": ["noexec"]}],
}


@pytest.mark.parametrize(
    ("spec", "feature", "before", "since"),
    [
        ({"containers": [RESTARTS]}, "RestartAllContainersOnContainerExits", "1.35", "1.36"),
        ({"initContainers": [RESTARTS]}, "RestartAllContainersOnContainerExits", "1.35", "1.36"),
        (
            {"hostNetwork": True, "hostUsers": False},
            "UserNamespacesHostNetworkSupport",
            "1.35",
            "1.36",
        ),
        (
            {"containers": [MOUNTS], "volumes": [{"name": "v"}]},
            "VolumeBindMountOptions",
            "1.36",
            "1.37",
        ),
    ],
)
def test_a_node_must_declare_the_features_that_a_pod_uses(spec, feature, before, since):
    cluster = [
        with_status(node("able"), declaredFeatures=["Other", feature]),
        with_status(node("other"), declaredFeatures=["Other"]),
        node("silent"),
    ]
    assert decide(before, cluster, pod(**spec)).reasons == {}
    reasons = ["node(s) didn't match Pod's required features"]
    assert decide(since, cluster, pod(**spec)).reasons == {"other": reasons, "silent": reasons}


@pytest.mark.parametrize(
    "spec",
    [
        {"hostNetwork": True},
        {"hostUsers": False},
        {"containers": [{"name": "c", "restartPolicyRules": [{"action": "Restart"}]}]},
    ],
)
def test_other_pods_need_no_declared_feature(spec):
    assert decide("1.37", [node("a")], pod(**spec)).node == "a"


@pytest.mark.parametrize(
    ("version", "reasons"),
    [
        ("1.36", ["node(s) were unschedulable"]),
        ("1.37", ["node(s) didn't satisfy plugin(s) [NodeName]"]),
    ],
)
def test_a_node_name_narrows_the_nodes_first_from_1_37(version, reasons):
    cluster = [node("named"), node("cordoned", unschedulable=True)]
    assert decide(version, cluster, pod(on="named")).reasons == {"cordoned": reasons}


def test_preemption_is_worded_as_1_37_words_it():
    cluster = [node("a"), pod("low", cpu="4", on="a")]
    assert decide("1.37", cluster, pod(priority=5)).message == (
        "0/1 nodes are available: 1 Insufficient cpu. "
        "preemption: found a potential placement for pod on node a, preempting 1 victims"
    )


@pytest.mark.parametrize(
    ("operator", "bound", "value", "tolerated"),
    [
        ("Gt", "900", "950", True),
        ("Gt", "950", "950", False),
        ("Lt", "1", "0", True),
        ("Gt", "-5", "0", True),
        ("Gt", "900", "0950", False),
        ("Gt", "+900", "950", False),
        ("Gt", "-0", "950", False),
        ("Gt", "1", str(2**63), False),
        ("Gt", "1", "high", False),
    ],
)
def test_tolerations_compare_only_canonical_integers(operator, bound, value, tolerated):
    tainted = node("a", taints=[{"key": "sla", "value": value, "effect": "NoSchedule"}])
    tolerant = pod(tolerations=[{"key": "sla", "operator": operator, "value": bound}])
    assert bool(decide("1.35", [tainted], tolerant).node) == tolerated


DRIVER = "csi.example"
DYNAMIC = LOCAL | {"metadata": {"name": "dynamic"}, "provisioner": DRIVER}


def driver(**spec):
    return {"kind": "CSIDriver", "metadata": {"name": DRIVER}, "spec": spec}


def dynamic_claim(name, size="1Gi"):
    made = claim(name, size)
    made["spec"]["storageClassName"] = "dynamic"
    return made


def capacity(size, on):
    return {
        "kind": "CSIStorageCapacity", "metadata": {"name": f"{on}-{size.lower()}"},
        "storageClassName": "dynamic", "capacity": size,
        "nodeTopology": {"matchLabels": {HOSTNAME: on}},
    }  # fmt: skip


TIGHTEST = {"shape": [{"utilization": 0, "score": 0}, {"utilization": 100, "score": 10}]}


@pytest.mark.parametrize(
    ("version", "args", "expected"),
    [
        ("1.36", {}, {"a": None, "b": None, "c": None}),
        ("1.37", {}, {"a": 58, "b": 0, "c": 100}),
        ("1.37", {"shape": []}, {"a": 58, "b": 0, "c": 100}),
        ("1.37", TIGHTEST, {"a": 42, "b": 100, "c": 0}),
    ],
)
def test_volumes_are_scored_by_how_full_they_would_be(version, args, expected):
    cluster = [*map(node, "abc"), LOCAL, claim("one", "10Gi"), claim("two", "20Gi")]
    for on, sizes in {"a": ("20Gi", "50Gi"), "b": ("10Gi", "20Gi"), "c": ("7Ei", "6Ei")}.items():
        cluster += [volume(f"{on}-{at}", size, on) for at, size in enumerate(sizes)]
    decision = decide(version, cluster, user("p", "one", "two"), VolumeBinding=args)
    assert scores(decision, "VolumeBinding") == expected


def test_reported_capacity_counts_once_and_only_where_no_volume_is_taken():
    existing = volume("existing", "100Gi", "static")
    existing["spec"]["storageClassName"] = "dynamic"
    sizes = {"roomy": "120Gi", "over": "25Gi", "static": "20Gi"}
    cluster = [
        *map(node, sizes), *(capacity(size, on) for on, size in sizes.items()), existing,
        DYNAMIC, driver(storageCapacity=True),
        dynamic_claim("one", "10Gi"), dynamic_claim("two", "20Gi"),
    ]  # fmt: skip
    decision = decide("1.37", cluster, user("p", "one", "two"))
    assert scores(decision, "VolumeBinding") == {"roomy": 75, "over": 0, "static": 90}


@pytest.mark.parametrize(
    ("version", "insists", "refused"),
    [("1.37", True, ["lacking", "unlisted"]), ("1.37", False, []), ("1.36", True, [])],
)
def test_a_driver_can_keep_pods_from_nodes_that_lack_it(version, insists, refused):
    def csi_node(name, driver_name, count):
        entry = {"name": driver_name, "nodeID": name, "allocatable": {"count": count}}
        return {"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": [entry]}}

    cluster = [
        *map(node, ("installed", "full", "lacking", "unlisted")),
        csi_node("installed", DRIVER, 1), csi_node("full", DRIVER, 0), csi_node("lacking", "b", 1),
        DYNAMIC, driver(preventPodSchedulingIfMissing=insists), dynamic_claim("data"),
    ]  # fmt: skip
    expected = {name: [f"{DRIVER} CSI driver is not installed on the node"] for name in refused}
    expected["full"] = ["node(s) exceed max volume count"]
    assert decide(version, cluster, user("p", "data")).reasons == expected


@pytest.mark.parametrize(("version", "fits"), [("1.36", False), ("1.37", True)])
def test_a_resizing_pod_takes_the_room_that_its_version_counts(version, fits):
    def container(name, cpu):
        return {"name": name, "resources": {"requests": {"cpu": cpu}}}

    swapping = with_status(
        pod("resizing", on="a", containers=[container("x", "2"), container("y", "1")]),
        containerStatuses=[container("x", "1"), container("y", "2")],
    )
    assert bool(decide(version, [node("a"), swapping], pod(cpu="1")).node) == fits
