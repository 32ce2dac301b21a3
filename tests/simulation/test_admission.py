"""What the API server adds to a pod, and the pods that it refuses."""

import pytest

from tests.simulation.scenes import SYSTEM, TWO, app, ask, running, thing
from tests.support import Service, affinity, node, pod, user


def limit_range(kind="Container", **item):
    return thing("LimitRange", spec={"limits": [{"type": kind, **item}]})


def priority_class(name, value, **more):
    return thing("PriorityClass", name, value=value, **more)


@pytest.mark.parametrize("field", ["defaultRequest", "default", "max", "min"])
async def test_a_limit_range_gives_a_request_to_a_container_with_none(field):
    ranged = [node("a"), limit_range(**{field: {"cpu": "2"}})]
    assert (await ask(ranged, app(cpu=None, replicas=3))).counts == {"web": (2, 3)}


@pytest.mark.parametrize(
    ("rule", "manifest", "words"),
    [
        (limit_range(min={"cpu": "2"}), pod(cpu="1"), "minimum cpu usage per Container is 2"),
        (limit_range(max={"cpu": "1"}), pod(limits={"cpu": "2"}), "is 1, but limit is 2"),
        (limit_range(default={"cpu": "1"}), pod(cpu="2"), "less than or equal to cpu limit of 1"),
        (limit_range("Pod", max={"cpu": "1"}), pod(), "No limit is specified"),
        (
            limit_range(maxLimitRequestRatio={"cpu": "2"}),
            pod(cpu="1", limits={"cpu": "3"}),
            "provided ratio is 3.000000",
        ),
    ],
)
async def test_a_limit_range_refuses_with_the_api_servers_reason(rule, manifest, words):
    answer = await ask([*TWO, rule], manifest)
    assert (answer.fits, answer.nodes) == (False, {"pod": None})
    assert words in answer.message


async def test_a_limit_range_binds_only_its_namespace_and_may_come_with_the_pods():
    rule, elsewhere = limit_range(min={"cpu": "2"}), pod()
    elsewhere["metadata"]["namespace"] = "lab"
    assert (await ask([*TWO, rule], elsewhere)).fits
    assert not (await ask(TWO, pod(), rule)).fits


async def test_a_runtime_class_adds_overhead_a_selector_and_tolerations():
    taint = {"key": "sandbox", "effect": "NoSchedule"}
    scheduling = {
        "nodeSelector": {"sandbox": "yes"},
        "tolerations": [taint | {"operator": "Exists"}],
    }
    runtime = thing(
        "RuntimeClass", "kata", overhead={"podFixed": {"cpu": "1"}}, scheduling=scheduling
    )
    objects = [node("a"), node("b", labels={"sandbox": "yes"}, taints=[taint]), runtime]
    answer = await ask(objects, app(replicas=3, each={"runtimeClassName": "kata"}))
    assert list(answer.nodes.values()) == ["b", "b", None]
    clash = await ask(objects, pod(runtimeClassName="kata", nodeSelector={"sandbox": "no"}))
    assert "conflict: runtimeClass.scheduling.nodeSelector[sandbox]" in clash.message


@pytest.mark.parametrize("field", ["priorityClassName", "runtimeClassName"])
async def test_an_unknown_class_is_refused_only_where_the_state_would_have_it(field):
    manifest = pod(**{field: "typo"})
    refused = await ask([*TWO, SYSTEM], manifest)
    assert (refused.fits, "typo" in refused.message) == (False, True)
    for answer in (await ask(TWO, manifest), await ask([*TWO, SYSTEM], manifest, commit=True)):
        assert (answer.fits, '"typo"' in answer.warnings) == (True, True)


async def test_a_new_class_lets_in_the_workloads_that_were_refused_for_want_of_it():
    objects = [node("a"), SYSTEM, app(cpu="3", each={"priorityClassName": "high"})]
    assert (await ask(objects, pod(cpu="3"))).fits
    assert not (await ask(objects, pod(cpu="3"), priority_class("high", 9))).fits


async def test_the_global_default_outranks_a_lower_class():
    classes = [priority_class("usual", 9, globalDefault=True), priority_class("low", 1)]
    answer = await ask([node("a"), *classes], pod("x", "3", priorityClassName="low"), pod("y", "3"))
    assert answer.nodes == {"x": None, "y": "a"}


async def test_a_claim_with_no_class_gets_the_default_one():
    disks = thing("StorageClass", "disks", provisioner="disks.example.com")
    disks |= {"volumeBindingMode": "WaitForFirstConsumer"}
    claim = thing("PersistentVolumeClaim", "data", spec={"resources": {"requests": {"storage": 1}}})
    assert not (await ask([*TWO, disks], claim, user("p", "data"))).fits
    disks["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    assert (await ask([*TWO, disks], claim, user("p", "data"))).fits


@pytest.mark.parametrize("named", [{}, {"storageClassName": "disks"}])
async def test_a_waiting_claim_is_provisioned_by_a_new_class_but_not_by_an_old_one(named):
    disks = thing("StorageClass", "disks", provisioner="disks.example.com")
    disks["metadata"]["annotations"] = {"storageclass.kubernetes.io/is-default-class": "true"}
    spec = {"resources": {"requests": {"storage": 1}}} | named
    claim = thing("PersistentVolumeClaim", "data", spec=spec)
    assert (await ask([*TWO, claim], disks, user("p", "data"))).fits
    if named:
        assert not (await ask([*TWO, claim, disks], disks, user("p", "data"))).fits


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (pod(cpu="2", limits={"cpu": "1"}), "must be less than or equal to cpu limit of 1"),
        (pod(containers=[]), "spec.containers: Required value"),
        (app(each={"restartPolicy": "Never"}), "restartPolicy"),
    ],
)
async def test_an_invalid_manifest_is_an_answer_and_spares_the_others(manifest, words):
    answer = await ask(TWO, manifest, pod("fine"))
    assert (answer.fits, answer.counts["fine"]) == (False, (1, 1))
    assert words in answer.message


async def test_a_namespace_must_exist_if_the_state_has_the_clusters():
    spaces = [thing("Namespace", "kube-system"), thing("Namespace", "default")]
    manifest = app()
    del manifest["metadata"]["namespace"]
    answer = await ask([*TWO, *spaces], manifest, namespace="shop")
    assert 'namespaces "shop" not found' in answer.message
    assert (await ask([*TWO, *spaces], manifest, thing("Namespace", "shop"), namespace="shop")).fits


async def test_explain_and_a_commit_admit_too():
    service = Service([*TWO, limit_range(min={"cpu": "2"})])
    explained = await service.explain(pod())
    assert (explained["node"], "minimum cpu" in explained["message"]) == (None, True)
    answer = await service.post("/v1/placements", {"pods": [pod(), pod("b", None)], "commit": True})
    assert [bool(row["node"]) for row in answer["placements"]] == [False, True]
    assert [each.requests for each in service.cluster.pods.values()] == [{"cpu": 2000}]


async def test_admission_that_is_not_simulated_is_named():
    mesh = thing("Namespace", "default")
    mesh["metadata"]["labels"] = {"istio-injection": "enabled"}
    assert "istio-injection=enabled" in (await ask([*TWO, mesh], pod())).warnings


async def test_a_required_field_that_is_left_out_is_one_warning():
    jobs = [app("Job", name) for name in ("one", "two")]
    for each in jobs:
        del each["spec"]["template"]["spec"]["restartPolicy"]
    answer = await ask(TWO, *jobs)
    assert (answer.fits, answer.warnings) == (
        True,
        'Kubernetes would refuse the Job "one": spec.template.spec.restartPolicy: Required value',
    )


async def test_a_claim_needs_access_modes_that_exist():
    spec = {"resources": {"requests": {"storage": "1Gi"}}}
    answer = await ask(TWO, pod(), thing("PersistentVolumeClaim", spec=spec))
    assert (answer.fits, answer.warnings.endswith("spec.accessModes: Required value")) == (
        True,
        True,
    )
    answer = await ask(
        TWO, pod(), thing("PersistentVolumeClaim", spec=spec | {"accessModes": ["RWO"]})
    )
    assert (answer.fits, 'Unsupported value: "RWO"' in answer.message) == (False, True)


@pytest.mark.parametrize("state", [[], [SYSTEM]])
async def test_on_a_real_cluster_overhead_without_a_runtime_class_is_warned_of(state):
    answer = await ask([*TWO, *state], pod(overhead={"cpu": "1"}))
    assert (answer.fits, "and no RuntimeClass" in answer.warnings) == (True, bool(state))


@pytest.mark.parametrize(
    ("since", "words"),
    [(limit_range(max={"cpu": "500m"}), "maximum cpu"), (SYSTEM, "no PriorityClass with name")],
)
async def test_a_pod_that_exists_is_explained_and_not_admitted_again(since, words):
    def pending(cpu, uid):
        manifest = pod(cpu=cpu, priorityClassName="gone", priority=5)
        manifest["spec"]["containers"][0]["resources"]["limits"] = {"cpu": cpu}
        return manifest | {"metadata": manifest["metadata"] | {"uid": uid}}

    service = Service([*TWO, since, pending("1", "first")])
    assert (await service.explain(pending("1", "first")))["node"] == "a"
    for other in (pending("1", "second"), pending("2", "first")):
        assert words in (await service.explain(other))["message"]


async def test_how_a_pod_starts_does_not_stop_its_commit():
    frame = pod()
    frame["spec"]["containers"][0] |= {"args": ["--frame", 7], "env": [{"name": "N", "value": 7}]}
    assert not (await ask(TWO, frame)).fits
    answer = await ask(TWO, frame, commit=True)
    assert (answer.fits, answer.warnings.count("must be a string")) == (True, 2)


async def test_a_namespaces_node_selector_is_warned_of():
    annotations = {"scheduler.alpha.kubernetes.io/node-selector": "pool=team"}
    namespace = {"kind": "Namespace", "metadata": {"name": "default", "annotations": annotations}}
    assert "node-selector" in (await ask([*TWO, namespace], pod())).warnings


async def test_an_update_may_leave_out_what_the_object_keeps():
    objects, partial = running(app(), "a"), app(replicas=2)
    del objects[0]["metadata"]["annotations"], partial["spec"]["selector"]
    answer = await ask([*TWO, *objects], partial)
    assert (answer.fits, answer.warnings) == (True, "")
    partial["spec"]["template"]["spec"]["containers"].append({"name": "side"})
    assert "image: Required value" in (await ask([*TWO, *objects], partial)).warnings


@pytest.mark.parametrize("key", ["tier", "env", "metadata"])
async def test_a_labels_key_does_not_make_its_fault_minor_in_a_commit(key):
    answer = await ask(TWO, pod(affinity=affinity({key: "a b"}, anti=True)), commit=True)
    assert (answer.fits, 'Invalid value: "a b"' in answer.message) == (False, True)
