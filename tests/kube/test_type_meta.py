"""No document vanishes because of its kind or apiVersion."""

import json

import pytest

from moorage.documents.faults import InvalidInput
from moorage.documents.source import Source
from moorage.kube import kinds
from moorage.kube.kinds import BUILT_IN
from moorage.placement.requests import read_placements
from moorage.stores.files import read_cluster
from tests.simulation.test_names import named
from tests.support import node, pod, pods_made

WEB, POD, NODE = named("Deployment", "web", replicas=6), pod("web"), node("a")
CLASS = {"metadata": {"name": "high"}, "value": 5}
DISK = kinds.Kind("example.com/v1", "Disk", "disks")


def typed(manifest, api_version, kind):
    rest = {key: value for key, value in manifest.items() if key not in ("apiVersion", "kind")}
    return rest | {k: v for k, v in (("apiVersion", api_version), ("kind", kind)) if v}


def read(body):
    return read_placements(Source(json.dumps(body).encode()), [*BUILT_IN, DISK])


AMONG_PODS = {
    "bare": lambda manifest: [pod("other"), manifest],
    "in a List": lambda manifest: {"kind": "List", "items": [pod("other"), manifest]},
    "in a request": lambda manifest: {"pods": [pod("other"), manifest]},
}
MISTAKES = [
    (POD, "apps/v1", "Pod", 'apiVersion: must be "v1" for a Pod, not "apps/v1"'),
    (POD, "core/v1", "Pod", 'apiVersion: must be "v1"'),
    (POD, "v1", "pod", 'did you mean "Pod"?'),
    (POD, "v1", "Pdo", 'kind: unknown kind "Pdo"'),
    (NODE, "node.k8s.io/v1", "Node", 'apiVersion: must be "v1"'),
    (NODE, "v1", "Ndoe", 'did you mean "Node"?'),
    (WEB, "apps/v1", None, "kind: is required"),
    (WEB, None, None, "kind: is required"),
    (WEB, "v1", "Deployment", 'apiVersion: must be "apps/v1"'),
    (WEB, "app/v1", "Deployment", 'apiVersion: must be "apps/v1"'),
    (WEB, "apps.k8s.io/v1", "Deployment", 'apiVersion: must be "apps/v1"'),
    (WEB, "apps/v1", "Job", 'apiVersion: must be "batch/v1"'),
    (WEB, "v1", "DaemonSet", 'apiVersion: must be "apps/v1"'),
    (WEB, "extensions/v1beta1", "deployment", 'did you mean "Deployment"?'),
    (WEB, "apps/v1", "Daemonset", 'did you mean "DaemonSet"?'),
    (WEB, "apps/v1", "sts", 'kind: unknown kind "sts"'),
    (CLASS, "v1", "PriorityClass", 'apiVersion: must be "scheduling.k8s.io/v1"'),
    (CLASS, "scheduling.k8.io/v1", "PriorityClass", 'apiVersion: must be "scheduling.k8s.io/v1"'),
    (CLASS, "scheduling.k8s.io/v1", "Priorityclass", 'did you mean "PriorityClass"?'),
    (CLASS, "v1", "Disk", 'apiVersion: must be "example.com/v1"'),
    (CLASS, "example.com/v1", "disk", 'did you mean "Disk"?'),
    ({"item": [POD]}, "v1", "List", "items: is required"),
]


@pytest.mark.parametrize(("manifest", "api_version", "kind", "words"), MISTAKES)
def test_a_plain_mistake_is_an_error_wherever_it_is(manifest, api_version, kind, words):
    wrong = typed(manifest, api_version, kind)
    bodies = [wrap(wrong) for wrap in AMONG_PODS.values()] + [
        {"pods": [], "cluster": [NODE, wrong]}
    ]
    for body in bodies:
        with pytest.raises(InvalidInput) as raised:
            read(body)
        (fault,) = raised.value.faults
        assert (words in str(fault), fault.path[-2]) == (True, 1)


@pytest.mark.parametrize("form", AMONG_PODS)
@pytest.mark.parametrize(
    ("manifest", "api_version", "kind", "count", "words"),
    [
        (WEB, "extensions/v1beta1", "Deployment", 6, "was read as apps/v1; a current cluster"),
        (WEB, "apps/v1beta2", "Deployment", 6, "was read as apps/v1"),
        (POD, "V1", "Pod", 1, "was read as v1"),
        (WEB, "apps.kruise.io/v1beta1", "StatefulSet", 0, "were not placed"),
        (WEB, "example.org/v1", "RenderFarm", 0, "pods of an example.org/v1 RenderFarm were not"),
        (CLASS, "autoscaling/v2", "HorizontalPodAutoscaler", 0, "is not simulated"),
        (WEB, None, "Thing", 0, "the pods of a Thing were not placed"),
        (CLASS, "v1", "Thing", 0, "a v1 Thing was not read"),
        (CLASS, "example.com/v1", "Disks", 0, 'did you mean "Disk"?'),
    ],
)
def test_a_doubt_is_a_warning(form, manifest, api_version, kind, count, words):
    question = read(AMONG_PODS[form](typed(manifest, api_version, kind)))
    (warning,) = question.warnings
    assert (len(pods_made(question)) - 1, words in warning) == (count, True)


@pytest.mark.parametrize(
    ("manifest", "count"),
    [
        (typed(WEB, None, "Deployment"), 6),
        (typed(POD, None, None), 1),
        ({"kind": "list", "items": [WEB]}, 6),
        ({"kind": "DeploymentList", "items": [typed(WEB, None, None)]}, 6),
        (typed(CLASS, "v1", "ServiceAccount"), 0),
        (typed(CLASS, "storage.k8s.io/v1", "VolumeAttributesClass"), 0),
        (typed(CLASS, "monitoring.coreos.com/v1", "PodMonitor"), 0),
    ],
)
def test_what_is_clear_needs_no_warning(manifest, count):
    question = read([pod("other"), manifest])
    assert (len(pods_made(question)) - 1, question.warnings) == (count, [])


@pytest.mark.parametrize(("api_version", "kind"), [("apps/v1", "Node"), ("v1", "node")])
def test_an_added_node_must_be_one(api_version, kind):
    with pytest.raises(InvalidInput, match=r"addNodes\[0\].(apiVersion|kind): must be"):
        read({"pods": [], "addNodes": [typed(NODE, api_version, kind)]})


def test_a_cluster_warns_of_what_it_passes_over(tmp_path, caplog):
    objects = [NODE, WEB, typed(NODE, "longhorn.io/v1beta2", "Node")]
    warning = "a longhorn.io/v1beta2 Node was not read, since it is not the Node of v1"
    question = read({"pods": [], "cluster": objects})
    assert (len(question.cluster), question.warnings) == (2, [warning])
    (path := tmp_path / "cluster.json").write_text(json.dumps(objects))
    assert len(list(read_cluster([path], kinds.with_built_in(())))) == 2
    assert caplog.messages == [f"{path}: {warning}"]


def test_a_cluster_file_can_be_read_again_for_a_plugins_kind_alone(tmp_path, caplog):
    objects = [NODE, POD, typed(CLASS, "example.com/v1", "Disk")]
    (path := tmp_path / "cluster.json").write_text(json.dumps(objects))
    assert [each.kind for each in read_cluster([path], [DISK])] == [DISK]
    assert caplog.messages == []
