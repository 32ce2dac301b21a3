"""What-ifs and commits of operators' kinds, through `/v1/placements`."""

import copy
import json
from collections import Counter

import pytest

from moorage.documents.source import Source
from moorage.placement.requests import read_placements
from tests.kube import operator_manifests as made
from tests.kube.operator_manifests import EVERY_KIND, custom, template
from tests.support import ROOT, Service, node

every_kind = pytest.mark.parametrize(
    ("manifest", "groups"), EVERY_KIND.values(), ids=list(EVERY_KIND)
)
with_links = pytest.mark.parametrize("whole", [True, False], ids=["whole state", "pods alone"])
EXAMPLE = (ROOT / "examples" / "workload-kinds.yaml").read_text()
BLUE_GREEN = {"blueGreen": {"activeService": "demo"}}


def slots(count, name="a"):
    """Return a node that has room for just so many pods."""
    return node(name, "64", "64Gi", room={"pods": str(count), "ephemeral-storage": "1Ti"})


def quota(pods):
    spec = {"hard": {"pods": str(pods)}}
    return {"kind": "ResourceQuota", "metadata": {"name": "team"}, "spec": spec}


def owned(api_version, kind, name):
    return [{"apiVersion": api_version, "kind": kind, "name": name, "controller": True}]


def owner_between(manifest, group):
    """Return the object through which the operator owns a group's pods, if there is one."""
    match manifest["kind"], group:
        case "RayJob", "submitter":
            return "batch/v1", "Job", "demo"
        case "RayJob" | "RayService", _:
            return "ray.io/v1", "RayCluster", "demo-x7k2p"
        case "JobSet", _:
            return "batch/v1", "Job", f"demo-{group}-0"
        case "MPIJob", "launcher" if manifest["apiVersion"].endswith("v2beta1"):
            return "batch/v1", "Job", "demo-launcher"
        case "LeaderWorkerSet", _:
            return "apps/v1", "StatefulSet", "demo" if group == "leader" else "demo-0"
        case "Rollout", _:
            return "apps/v1", "ReplicaSet", "demo-6d4b9"
    return None


def running(manifest, whole=True):
    """Return an object's pods on node a and, if `whole`, the Jobs and the like that own them."""
    (workload,) = read_placements(Source(json.dumps(manifest).encode()), ()).workloads
    top, objects = (manifest["apiVersion"], manifest["kind"], "demo"), []
    for copies in workload.copies:
        owner = api_version, kind, name = owner_between(manifest, copies.group) or top
        source = copy.deepcopy(copies.spec["template"])
        labels = source["metadata"].setdefault("labels", {})
        if kind == "RayCluster":
            labels["ray.io/cluster"] = name
        if kind == "ReplicaSet":
            labels["rollouts-pod-template-hash"] = "6d4b9"
        for at in range(copies.size):
            own = f"{name}-{at}" if kind == "StatefulSet" else f"{name}-{copies.group}{at}q"
            metadata = {"name": own, "labels": labels, "ownerReferences": owned(*owner)}
            spec = source["spec"] | {"nodeName": "a"}
            objects.append({"kind": "Pod", "metadata": metadata, "spec": spec})
        if whole and api_version in ("apps/v1", "batch/v1"):
            spec = {"selector": {"matchLabels": labels}, "template": source}
            spec["parallelism" if kind == "Job" else "replicas"] = copies.size
            metadata = {"name": name, "ownerReferences": owned(*top)}
            objects.append(
                {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
            )
    return objects


def with_image(manifest, image):
    return json.loads(json.dumps(manifest).replace("example.com/app:1", image))


async def ask(state, *manifests, config=None, **more):
    body = {"pods": list(manifests), **more}
    return await Service(state, config=config).post("/v1/placements", body)


def counts(answer):
    """Return `fits`, and how many pods the only workload wants and runs."""
    (row,) = answer["workloads"]
    return answer["fits"], row["wanted"], row["running"]


def kept(answer):
    return sum(row["message"] == "already running" for row in answer["placements"])


@every_kind
async def test_a_new_object_fits_only_if_all_its_pods_do(manifest, groups):
    size = sum(groups.values())
    answer = await ask([slots(size)], manifest)
    assert (counts(answer), answer["warnings"]) == ((True, size, size), [])
    assert answer["workloads"][0]["workload"] == f"{manifest['kind']}/default/demo"
    prefixes = Counter(row["pod"].rpartition("-")[0] for row in answer["placements"])
    assert prefixes == {f"default/demo-{name}".rstrip("-"): n for name, n in groups.items()}

    answer = await ask([slots(size - 1)], manifest)
    assert counts(answer) == (False, size, size - 1)
    assert "Too many pods" in answer["workloads"][0]["message"]


@every_kind
@with_links
async def test_what_runs_is_not_counted_twice(manifest, groups, whole):
    size = sum(groups.values())
    answer = await ask([slots(size), *running(manifest, whole)], manifest)
    assert (counts(answer), kept(answer), answer["warnings"]) == ((True, size, size), size, [])


@every_kind
async def test_nor_is_what_a_request_holds_twice(manifest, groups):
    size = sum(groups.values())
    answer = await ask([slots(size), *running(manifest)], manifest, manifest)
    assert (counts(answer), kept(answer)) == ((True, size, size), size)


@every_kind
async def test_another_object_of_the_kind_has_pods_of_its_own(manifest, groups):
    size, other = sum(groups.values()), manifest | {"metadata": {"name": "other"}}
    answer = await ask([slots(size + 1), *running(manifest)], other)
    assert counts(answer) == (False, size, 1)


SCALED = {
    "RayCluster": (lambda n: made.ray_cluster({"replicas": n}), 3, 5),
    "RayJob": (lambda n: made.ray_job(rayClusterSpec=made.ray_spec(replicas=n)), 4, 6),
    "RayService": (lambda n: made.ray_service(replicas=n), 3, 5),
    "JobSet": (made.job_set, 7, 13),
    "LeaderWorkerSet": (lambda n: made.leader_worker_set(replicas=n), 6, 12),
    "PyTorchJob": (made.pytorch, 3, 5),
    "MPIJob": (lambda n: made.mpi("v2beta1", n), 3, 5),
    "Volcano Job": (made.volcano, 3, 5),
    "Rollout": (lambda n: made.rollout(replicas=n), 2, 4),
    "blue-green Rollout": (lambda n: made.rollout(replicas=n, strategy=BLUE_GREEN), 2, 4),
}


@pytest.mark.parametrize(("sized", "few", "many"), SCALED.values(), ids=list(SCALED))
async def test_scaling_adds_or_removes_only_the_difference(sized, few, many):
    answer = await ask([slots(many), *running(sized(2))], sized(4))
    assert (counts(answer), kept(answer)) == ((True, many, many), few)
    answer = await ask([slots(many - 1), *running(sized(2))], sized(4))
    assert counts(answer) == (False, many, many - 1)

    other = made.rollout(replicas=many) | {"metadata": {"name": "other"}}
    answer = await ask([slots(many), *running(sized(4))], sized(2), other)
    assert ([row["running"] for row in answer["workloads"]], kept(answer)) == (
        [few, many - few],
        few,
    )


@every_kind
@with_links
async def test_a_drain_moves_the_pods_if_there_is_room(manifest, groups, whole):
    size = sum(groups.values())
    for room, sent in ((size, []), (size - 1, []), (size, [manifest]), (size - 1, [manifest])):
        state = [slots(size), slots(room, "b"), *running(manifest, whole)]
        answer = await ask(state, *sent, removeNodes=["a"])
        assert answer["fits"] == (room == size)
        assert sum(row["wanted"] for row in answer["workloads"]) == size
        assert [row["node"] for row in answer["placements"] if row["node"]] == ["b"] * room


async def test_a_drain_says_what_it_supposes_of_an_operator():
    answer = await ask([slots(3), slots(3, "b"), *running(made.pytorch())], removeNodes=["a"])
    assert answer["workloads"][0]["workload"] == "PyTorchJob/default/demo"
    assert "PyTorchJob/default/demo would replace each lost pod" in answer["warnings"][0]


@every_kind
async def test_a_quota_counts_each_pod_once(manifest, groups):
    size = sum(groups.values())
    answer = await ask([slots(20), quota(size - 1)], manifest)
    assert counts(answer) == (False, size, size - 1)
    assert "exceeded quota: team" in answer["workloads"][0]["message"]
    answer = await ask([slots(20), quota(size), *running(manifest)], manifest)
    assert counts(answer) == (True, size, size)


@every_kind
async def test_a_raised_quota_does_not_wake_the_jobs_of_an_applied_object(manifest, groups):
    size, other = sum(groups.values()), made.rollout() | {"metadata": {"name": "other"}}
    state = [slots(size + 3), quota(size), *running(manifest)]
    answer = await ask(state, quota(99), manifest, other)
    assert (answer["fits"], answer["placed"]) == (True, size + 3)
    answer = await ask([slots(20), *state[1:]], quota(size + 1), manifest, other)
    assert [row["running"] for row in answer["workloads"]] == [size, 1]


async def test_a_new_template_replaces_the_old_pods_with_a_warning():
    before = made.ray_cluster()
    answer = await ask([slots(3), *running(before)], made.ray_cluster({"cpu": "2"}))
    assert (counts(answer), kept(answer)) == ((True, 3, 3), 1)
    assert "replaced at once" in answer["warnings"][0]


@pytest.mark.parametrize(
    ("manifest", "size", "needed"),
    [
        pytest.param(made.rollout(), 3, 4, id="a canary needs its surge"),
        pytest.param(made.rollout(strategy={"canary": {"maxUnavailable": 1}}), 3, 3, id="or none"),
        pytest.param(made.rollout(strategy=BLUE_GREEN), 3, 6, id="blue-green needs double"),
        pytest.param(
            made.rollout(strategy={"canary": {"trafficRouting": {"istio": {}}}}), 3, 6, id="routing"
        ),
        pytest.param(made.ray_service(), 3, 6, id="a RayService starts a second cluster"),
    ],
)
async def test_an_update_needs_the_room_that_its_strategy_takes(manifest, size, needed):
    changed = with_image(manifest, "example.com/app:2")
    answer = await ask([slots(needed), *running(manifest)], changed)
    assert (counts(answer), kept(answer)) == ((True, size, size), 0)
    if needed > size:
        assert not (await ask([slots(needed - 1), *running(manifest)], changed))["fits"]


async def test_new_workers_of_a_ray_service_need_a_new_head_too():
    state, changed = running(made.ray_service()), made.ray_service(cpu="2")
    answer = await ask([slots(5), *state], changed)
    assert counts(answer) == (False, 3, 2)
    assert "old pods stay until all the new ones run" in answer["workloads"][0]["message"]


async def test_a_rollouts_new_environment_is_a_new_template():
    changed = made.rollout(strategy=BLUE_GREEN)
    state = [slots(3), *running(changed)]
    changed["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "1"}]
    assert counts(await ask(state, changed)) == (False, 3, 0)


async def test_suspending_frees_the_room():
    state = [slots(7), *running(made.job_set())]
    answer = await ask(state, made.job_set(suspend=True), made.rollout(replicas=7))
    assert [(row["wanted"], row["running"]) for row in answer["workloads"]] == [(0, 0), (7, 7)]
    assert "it is suspended" in answer["warnings"][0]


async def test_an_autoscaler_is_a_warning():
    answer = await ask([slots(3)], made.ray_cluster(enableInTreeAutoscaling=True))
    assert counts(answer) == (True, 3, 3)
    assert "lets the number of pods change later" in answer["warnings"][0]


async def test_a_kind_from_the_configuration_is_read_like_any_other():
    farm, service = made.render_farm(podsPerMachine=2), Service([slots(5)], config=EXAMPLE)
    answer = await service.post("/v1/placements", {"pods": [farm], "commit": True})
    assert (counts(answer), answer["warnings"]) == ((True, 5, 5), [])
    answer = await service.post("/v1/placements", {"pods": [made.render_farm(podsPerMachine=3)]})
    assert (counts(answer), kept(answer)) == ((False, 7, 5), 5)


EXCLUSIVE = {"name": "demo", "annotations": {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}}
UNTOLD = {
    "an unknown kind": (made.render_farm(), "add it to workloadKinds"),
    "a known name in another group": (custom("x.io/v1", "Job", template=template()), "Job"),
    "a template elsewhere": (made.rollout(workloadRef={"name": "web"}), "spec.workloadRef"),
    "a runtime elsewhere": (
        custom("trainer.kubeflow.org/v1alpha1", "TrainJob", runtimeRef={"name": "torch"}),
        "spec.runtimeRef",
    ),
    "an exclusive topology": (made.job_set() | {"metadata": EXCLUSIVE}, "exclusive-topology"),
    "a template that the table lacks": (made.volcano(extra=template()), "spec.extra.spec"),
    "a group with no template": (made.ray_cluster({"template": None}), "no pod template at"),
}


@pytest.mark.parametrize("commit", [False, True])
@pytest.mark.parametrize(("manifest", "words"), UNTOLD.values(), ids=list(UNTOLD))
async def test_what_moorage_cannot_tell_is_never_a_yes(manifest, words, commit):
    answer = await ask([slots(20)], manifest, commit=commit)
    assert (answer["fits"], answer["placed"]) == (False, 0)
    assert answer["workloads"][0]["message"]
    assert words in answer["warnings"][0]


@pytest.mark.parametrize("commit", [False, True])
async def test_nor_is_an_object_with_no_template(commit):
    answer = await ask([slots(20)], custom("kubeflow.org/v1", "PyTorchJob"), commit=commit)
    assert (answer["fits"], answer["workloads"][0]["message"]) == (False, "it has no pod template")


@every_kind
async def test_a_commit_records_the_pods_once(manifest, groups):
    size = sum(groups.values())
    service, body = Service([slots(size)]), {"pods": [manifest], "commit": True}
    for _ in range(2):
        assert counts(await service.post("/v1/placements", body)) == (True, size, size)
        assert len(service.pods_on("a")) == size
    answer = await service.post("/v1/placements", {"pods": [manifest]})
    assert (counts(answer), kept(answer), answer["warnings"]) == ((True, size, size), size, [])
