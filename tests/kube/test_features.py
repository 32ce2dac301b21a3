"""Choosing a version of Kubernetes, and how each counts a pod that is being resized."""
# ruff: noqa: E501

import pytest

from moorage.cluster.state import Cluster
from moorage.documents.faults import InvalidInput
from moorage.kube.features import FEATURES, features_for
from tests.support import node, parsed, pod


@pytest.mark.parametrize(
    ("given", "chosen"),
    [
        (None, "1.34"),
        ("1.35", "1.35"),
        ("v1.36.2", "1.36"),
        ("1.36+", "1.36"),
        ("v1.37.1-eks-2d5f260", "1.37"),
        ("v1.35.0+k3s1", "1.35"),
        ("1.27", "1.34"),
        ("1.4", "1.34"),
    ],
)
def test_a_known_or_older_version_is_taken_quietly(given, chosen, caplog):
    assert features_for(given).version == chosen
    assert not caplog.records


@pytest.mark.parametrize("given", ["1.38", "1.100", "2.0"])
def test_a_newer_version_gets_the_newest_behaviour_and_a_warning(given, caplog):
    assert features_for(given) is FEATURES["1.37"]
    assert f"Kubernetes {given} is newer than Moorage knows" in caplog.text


@pytest.mark.parametrize("given", ["", "36", "latest", "1.x", "1.36 ", "1,36", "0.0"])
def test_what_is_no_version_is_refused(given):
    with pytest.raises(InvalidInput, match="--kubernetes-version: must be a version such as"):
        features_for(given)


def cpu(amount):
    return {"requests": {"cpu": str(amount)}}


def has(name, amount):
    return {"name": name, "resources": cpu(amount)}


def allocated(name, amount):
    return {"name": name, "allocatedResources": {"cpu": str(amount)}}


def whole(actual, granted):
    return {"resources": cpu(actual), "allocatedResources": {"cpu": str(granted)}}


INFEASIBLE = {"conditions": [{"type": "PodResizePending", "reason": "Infeasible"}]}
ONE = {"containers": [has("x", 1)]}
TWO = {"containers": [has("x", 2), has("y", 1)]}


@pytest.mark.parametrize(
    ("spec", "status", "by_version"),
    [
        pytest.param(TWO, {"containerStatuses": TWO["containers"], **whole(3, 3)}, (3, 3, 3), id="settled"),
        pytest.param(TWO, {"containerStatuses": [has("x", 1), has("y", 2)]}, (4, 4, 3), id="one container gives to another"),
        pytest.param(ONE, {"containerStatuses": [allocated("x", 3)]}, (1, 1, 3), id="allocated and not yet running"),
        pytest.param(ONE | {"initContainers": [has("i", 2)]}, {"initContainerStatuses": [has("i", 5)]}, (2, 2, 5), id="a plain init container"),
        pytest.param(TWO, {"containerStatuses": [has("x", 1)], **INFEASIBLE}, (2, 2, 1), id="infeasible, with one report"),
        pytest.param(ONE, whole(2, 4), (1, 1, 4), id="the pod's own status replaces its containers'"),
        pytest.param(ONE, {"resources": cpu(4)}, (1, 1, 1), id="but only if it has both parts"),
        pytest.param(ONE | {"resources": cpu(2)}, whole(4, 3), (2, 4, 4), id="a pod-level request shrinks"),
        pytest.param(ONE | {"resources": cpu(6)}, whole(2, 2), (6, 6, 6), id="a pod-level request grows"),
        pytest.param(ONE | {"resources": cpu(6)}, whole(2, 2) | INFEASIBLE, (6, 2, 2), id="a pod-level request cannot grow"),
    ],
)  # fmt: skip
def test_a_resize_is_counted_by_the_version_in_use(spec, status, by_version):
    resident = parsed(pod(on="a", **spec) | {"status": status})
    changing = Cluster([parsed(node("a")), resident])
    expected = dict(zip(("1.35", "1.36", "1.37"), by_version, strict=True))
    for version in (*expected, "1.35"):
        changing.count_by(FEATURES[version])
        for cluster in (changing, Cluster([parsed(node("a")), resident], FEATURES[version])):
            assert cluster.node("a").requested["cpu"] == expected[version] * 1000, version
