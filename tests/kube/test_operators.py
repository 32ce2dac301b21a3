"""The table of operators' kinds, and the setting that extends it."""

import copy
import random

import pytest

from moorage.documents.faults import InvalidInput
from moorage.kube.operators import MAX_GROUPS, Operators
from moorage.kube.pod import Pod
from tests.kube import operator_manifests as made
from tests.kube.operator_manifests import EVERY_KIND, template
from tests.support import CONFIG, ROOT, affinity, profiles_of, with_plugins

OPERATORS = Operators()
LWS_CLAIM = {"metadata": {"name": "model"}, "spec": {"storageClassName": "fast"}}


def kind_of(manifest, operators=OPERATORS):
    return operators.find(manifest["apiVersion"], manifest["kind"])


def counts(manifest, operators=OPERATORS):
    return {group.name: group.count for group in kind_of(manifest, operators).groups(manifest)}


def pod_of(manifest, name):
    (group,) = [each for each in kind_of(manifest).groups(manifest) if each.name == name]
    return Pod.parse(group.template, name="pod")


def extended(*entries):
    profile = with_plugins(Moorage={"workloadKinds": list(entries)})
    return profiles_of(CONFIG | {"profiles": [profile]}).operators


@pytest.mark.parametrize("name", EVERY_KIND)
def test_each_kinds_groups_are_known_again_by_their_labels(name):
    manifest, expected = EVERY_KIND[name]
    kind, before = kind_of(manifest), copy.deepcopy(manifest)
    assert (counts(manifest), kind.doubts(manifest)) == (expected, [])
    assert [kind.group_of(pod_of(manifest, each).labels) for each in expected] == list(expected)
    assert manifest == before


COUNTS = {
    "each Ray replica has numOfHosts pods": (made.ray_cluster({"numOfHosts": 4}), [1, 8]),
    "Ray replicas rise to the minimum": (made.ray_cluster({"minReplicas": 5}), [1, 5]),
    "Ray replicas fall to the maximum": (made.ray_cluster({"maxReplicas": 1}), [1, 1]),
    "a Ray group has none by default": (made.ray_cluster({"replicas": None}), [1, 0]),
    "a Ray group can be suspended": (made.ray_cluster({"suspend": True}), [1, 0]),
    "a RayCluster can be suspended": (made.ray_cluster(suspend=True), [0, 0]),
    "a RayJob over HTTP has no submitter": (made.ray_job(submissionMode="HTTPMode"), [1, 2, 0]),
    "a RayJob on a running cluster has only one": (made.ray_job(rayClusterSpec=None), [1]),
    "a Job runs no more than its completions": (made.job_set(job={"completions": 2}), [1, 4]),
    "a Job runs one at a time by default": (made.job_set(job={"parallelism": None}), [1, 2]),
    "a group of one is its leader": (made.leader_worker_set({"size": None}), [2, 0]),
    "a LeaderWorkerSet has one group by default": (made.leader_worker_set(replicas=None), [1, 2]),
    "an MPIJob has no workers by default": (made.mpi("v2beta1", None), [1, 0]),
    "a Kubeflow job can be suspended": (
        made.pytorch(spec={"runPolicy": {"suspend": True}}),
        [0, 0],
    ),
    "a count may have a decimal point": (made.rollout(replicas=2.0), [2]),
}


@pytest.mark.parametrize("rule", COUNTS)
def test_counts(rule):
    manifest, expected = COUNTS[rule]
    assert list(counts(manifest).values()) == expected


SMALL = template("10m")
OWN_AUTOSCALER = {"autoscalerOptions": {"resources": {"limits": {"cpu": 2}}}}
MILLICORES = {
    "Ray's autoscaler": (made.ray_cluster(enableInTreeAutoscaling=True), "head", 1500),
    "Ray's autoscaler, as it is given": (
        made.ray_cluster(enableInTreeAutoscaling=True, **OWN_AUTOSCALER), "head", 3000),
    "Ray's autoscaler, unused": (made.ray_cluster(**OWN_AUTOSCALER), "head", 1000),
    "a Ray worker's wait for its head": (made.ray_cluster({"cpu": "10m"}), "small", 200),
    "the default submitter": (made.ray_job(), "submitter", 500),
    "a submitter of one's own": (made.ray_job(submitterPodTemplate=SMALL), "submitter", 10),
    "a submitter beside the head": (made.ray_job(submissionMode="SidecarMode"), "head", 1500),
    "a leader like its workers": (made.leader_worker_set({"workerTemplate": SMALL}), "leader", 10),
    "a leader of its own": (made.leader_worker_set({"leaderTemplate": SMALL}), "leader", 10),
    "a PyTorch worker's wait for its master": (made.pytorch(pod=SMALL), "worker", 50),
    "a PyTorch master": (made.pytorch(pod=SMALL), "master", 10),
    "a PyTorch worker with no master": (
        made.kubeflow("PyTorchJob", "pytorch", pod=SMALL, Worker=1), "worker", 10),
}  # fmt: skip


@pytest.mark.parametrize("what", MILLICORES)
def test_a_pod_has_the_containers_that_its_operator_adds(what):
    manifest, group, expected = MILLICORES[what]
    assert pod_of(manifest, group).requests["cpu"] == expected


def test_the_operators_port_is_taken_on_the_hosts_network():
    def ports(pod):
        return [each.port for each in pod_of(made.pytorch(pod=pod), "worker").host_ports]

    own = template(hostNetwork=True)
    own["spec"]["containers"][0]["ports"] = [{"name": "pytorchjob-port", "containerPort": 29500}]
    assert (ports(template()), ports(template(hostNetwork=True)), ports(own)) == (
        [], [23456], [29500],
    )  # fmt: skip


def test_a_claim_template_replaces_the_volume_of_its_name():
    worker = template(volumes=[{"name": "model", "emptyDir": {}}])
    manifest = made.leader_worker_set(
        {"workerTemplate": worker, "volumeClaimTemplates": [LWS_CLAIM]}
    )
    (volume,) = pod_of(manifest, "worker").spec["volumes"]
    assert volume["ephemeral"]["volumeClaimTemplate"]["spec"] == LWS_CLAIM["spec"]


@pytest.mark.parametrize(
    ("name", "group", "owner"),
    [
        ("RayCluster", "small", "RayCluster"),
        ("JobSet", "workers", "JobSet"),
        ("LeaderWorkerSet", "leader", "LeaderWorkerSet"),
        ("MPIJob v2beta1", "launcher", "MPIJob"),
        ("PyTorchJob", "worker", None),
    ],
)
def test_labels_name_the_top_owner_where_references_stop_short(name, group, owner):
    labels = pod_of(EVERY_KIND[name][0], group).labels
    assert OPERATORS.owner_by_label(labels) == (owner and (owner, "demo", group))


def test_a_pod_with_only_its_owners_label_has_no_group():
    assert OPERATORS.owner_by_label({"jobset.sigs.k8s.io/jobset-name": "a"}) == (
        "JobSet",
        "a",
        None,
    )


@pytest.mark.parametrize(
    ("api_version", "kind", "group"),
    [
        ("batch/v1", "Job", None),
        (None, "Job", None),
        ("batch.volcano.sh/v1alpha1", "Job", "batch.volcano.sh"),
        ("ray.io/v1alpha1", "RayCluster", "ray.io"),
        (None, "MPIJob", "kubeflow.org"),
        ("rollouts.kruise.io/v1beta1", "Rollout", None),
    ],
)
def test_a_kind_is_found_by_its_group(api_version, kind, group):
    assert getattr(OPERATORS.find(api_version, kind), "group", None) == group


EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
BY_INDEX = template(affinity=affinity({"training.kubeflow.org/replica-index": "0"}))
DOUBTS = [
    (made.ray_cluster(enableInTreeAutoscaling=True), "spec.enableInTreeAutoscaling lets", True),
    (made.pytorch(spec={"elasticPolicy": {"maxReplicas": 8}}), "spec.elasticPolicy lets", True),
    (made.job_set(suspend=True), "it is suspended", True),
    (made.rollout(template=None, workloadRef={"name": "web"}), "spec.workloadRef is not", False),
    (made.custom("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}),
     "spec.runtimeRef is not", False),
    (made.job_set() | {"metadata": {"annotations": EXCLUSIVE}}, "exclusive-topology is not", False),
    (made.ray_cluster({"template": None}), "no pod template at spec.workerGroupSpecs[0]", False),
    (made.volcano(sidecar=template()), "the pods of spec.sidecar.spec are not counted", False),
    (made.pytorch(pod=BY_INDEX), "selects pods by training.kubeflow.org/replica-index", False),
]  # fmt: skip


@pytest.mark.parametrize(("manifest", "words", "is_fully_read"), DOUBTS, ids=lambda e: f"{e!s:.30}")
def test_doubts(manifest, words, is_fully_read):
    assert words in kind_of(manifest).doubts(manifest)[0]
    assert (not kind_of(manifest).first_gap(manifest)) == is_fully_read


@pytest.mark.parametrize(
    ("strategy", "surge", "unavailable"),
    [
        ({"canary": {}}, "25%", "25%"),
        ({"canary": {"maxSurge": 1, "maxUnavailable": 0}}, 1, 0),
    ],
)
def test_a_rollouts_strategy(strategy, surge, unavailable):
    manifest = made.rollout(strategy=strategy)
    bounds = kind_of(manifest).strategy(manifest)["rollingUpdate"]
    assert bounds == {"maxSurge": surge, "maxUnavailable": unavailable}


@pytest.mark.parametrize(
    ("manifest", "error"),
    [
        (made.ray_cluster({"replicas": "2"}), "spec.workerGroupSpecs[0].replicas: must be an int"),
        (made.pytorch(-1), "spec.pytorchReplicaSpecs.Worker.replicas: must be an integer from 0"),
        (made.ray_cluster(workerGroupSpecs="a"), "spec.workerGroupSpecs: must be a list or a map"),
        (made.job_set(suspend="yes"), "spec.suspend: must be true or false"),
        (made.rollout(template=[]), "spec.template: must be an object"),
        (
            made.ray_cluster(workerGroupSpecs=[{}] * MAX_GROUPS),
            "spec.workerGroupSpecs[999]: is past the limit of 1,000 pod templates",
        ),
    ],
    ids=lambda each: f"{each!s:.30}",
)
def test_bad_input_names_its_field(manifest, error):
    with pytest.raises(InvalidInput) as raised:
        counts(manifest)
    assert str(raised.value).startswith(error)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_a_wrong_value_anywhere_is_read_or_refused():
    rng, refused = random.Random(4), 0
    manifests = [each[0] for each in (*EVERY_KIND.values(), *MILLICORES.values(), *DOUBTS)]
    manifests += [made.pytorch(pod=template(hostNetwork=True))]
    manifests += [made.leader_worker_set({"volumeClaimTemplates": [LWS_CLAIM]})]
    for _ in range(1500):
        manifest = copy.deepcopy(rng.choice(manifests))
        kind, (holder, key) = kind_of(manifest), rng.choice(list(places(manifest)))
        holder[key] = rng.choice([None, True, -1, 2**62, 0.5, "", "a b", [], [1], [{}], {"a": 1}])
        try:
            groups = kind.groups(manifest)
            kind.doubts(manifest), kind.strategy(manifest)
        except InvalidInput:
            refused += 1
        else:
            assert len({group.name for group in groups}) == len(groups)
            assert all(type(group.count) is int and group.count >= 0 for group in groups)
    assert 100 < refused < 1400


def test_the_example_adds_a_kind():
    operators = profiles_of((ROOT / "examples" / "workload-kinds.yaml").read_text()).operators
    assert counts(made.render_farm(podsPerMachine=3), operators) == {"manager": 1, "fast": 6}
    assert counts(made.render_farm(paused=True), operators) == {"manager": 0, "fast": 0}
    assert counts(made.pytorch(), operators) == {"master": 1, "worker": 2}


PODS = {"template": "spec.template", "count": 7}
ENTRY = {"group": "example.com", "kind": "Farm", "pods": [PODS]}


def test_an_entry_replaces_a_built_in_one_in_every_version():
    pods = [PODS | {"template": "spec.mpiReplicaSpecs.Worker.template"}]
    operators = extended({"group": "kubeflow.org", "kind": "MPIJob", "pods": pods})
    assert [counts(made.mpi(each), operators) for each in ("v1", "v2beta1")] == [{"": 7}] * 2


@pytest.mark.parametrize(
    ("entries", "error"),
    [
        ([ENTRY | {"group": "example.com/v1"}], "[0].group: must be a custom resource's API group"),
        ([ENTRY | {"pods": [PODS | {"count": "spec..n"}]}], '"spec..n" is not a field'),
        ([ENTRY | {"pods": [PODS | {"template": "spec.a[*].b"}]}], "must name one value"),
        ([ENTRY | {"pods": [{"template": "spec.template"}]}], "pods[0].count: is required"),
        ([ENTRY | {"suspended": "spec.off"}], 'unknown field; did you mean "suspend"?'),
        ([ENTRY | {"pods": [PODS, PODS]}], 'give each entry of "pods" a name'),
        ([ENTRY, ENTRY], "the Farm of example.com is listed twice"),
    ],
    ids=lambda each: f"{each!s:.30}",
)
def test_a_wrong_entry_stops_the_start(entries, error):
    with pytest.raises(InvalidInput) as raised:
        extended(*entries)
    assert "workloadKinds" in str(raised.value)
    assert error in str(raised.value)
