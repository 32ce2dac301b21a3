"""What-ifs from each source of state, on a control plane with its controllers.

Moorage has only its own ClusterRole here. In the chart's pod, kube-scheduler's would hide gaps.
"""

import copy
import re
import shlex
import subprocess

import pytest

from tests.e2e.test_chart import rendered
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import KUBERNETES, conda_program, wait_for
from tests.simulation.test_quota import EXPOSURE, FRONT, SERVICES
from tests.stories.objects import manifest, node_of
from tests.support import node, pod

ADDED_SINCE_THE_FIRST_RELEASE = (
    "limitranges", "resourcequotas", "deployments", "daemonsets", "jobs", "runtimeclasses",
)  # fmt: skip
CAREFUL = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
DRAIN = {"removeNodes": ["a"]}


def deployment(name, namespace, replicas, cpu, image="example.com/app:1", **spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod(cpu=cpu)["spec"]}
    template["spec"]["containers"][0]["image"] = image
    spec |= {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("Deployment", name, namespace, spec=spec)


def web(**changes):
    """Each of the two nodes has room for one replica, and no more."""
    return deployment("web", "shop", 2, "3", **{"strategy": CAREFUL} | changes)


QUOTA = manifest("ResourceQuota", "team", "lab", spec={"hard": {"pods": "2"}})
BUDGET = manifest(
    "PodDisruptionBudget",
    "web",
    "shop",
    spec={"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}},
)
PAST_THE_QUOTA = {"pods": [deployment("batch", "lab", 3, "100m")]}
DRAIN_WITH_ROOM = DRAIN | {"addNodes": [node("spare")]}


@pytest.fixture
def cluster(with_controllers):
    with_controllers.clear()
    with_controllers.plane.create_all([node("a"), node("b")])
    apply(with_controllers, web(), QUOTA, BUDGET)
    wait_for(
        lambda: with_controllers.plane.get(BUDGET)["status"]["currentHealthy"] == 2, "ready pods"
    )
    return with_controllers


def apply(cluster, *items):
    assert not cluster.kubectl("apply", "-f", "-", items=list(items))
    cluster.settle()


def grant(plane, name, rules):
    version = "rbac.authorization.k8s.io/v1"
    role = {"apiVersion": version, "kind": "ClusterRole", "metadata": {"name": name}}
    if plane.get(role):
        plane.patch(role, {"rules": rules})
        return
    plane.create(role | {"rules": rules})
    plane.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account(name)})
    binding = {"roleRef": {"kind": "ClusterRole", "name": name}}
    binding["subjects"] = [{"kind": "ServiceAccount"} | account(name)]
    plane.create(role | {"kind": "ClusterRoleBinding"} | binding)


def account(name):
    return {"name": name, "namespace": "default"}


def attached(plane, folder, name, rules, *flags):
    grant(plane, name, rules)
    return Moorage(folder, "--kubeconfig", plane.kubeconfig_for(plane.token_of(name)), *flags)


def ask(moorage, body):
    return moorage.post("/v1/placements", body)


def verdict(answer):
    """Return `fits`, and the `running` and `message` of the only workload."""
    (row,) = answer["workloads"]
    return answer["fits"], row["running"], row["message"]


def running(cluster, namespace, image="example.com/app:1"):
    return sum(
        each["metadata"]["namespace"] == namespace
        and each["spec"]["containers"][0]["image"] == image
        and bool(node_of(each))
        for each in cluster.plane.pods()
    )


def test_under_the_charts_rules_answers_come_from_watched_objects(cluster, tmp_path):
    plane, rules = cluster.plane, rendered()["ClusterRole"]["rules"]
    stuck = web(image="example.com/app:2")
    rolling = web(image="example.com/app:2", strategy={"rollingUpdate": {"maxUnavailable": 1}})
    with attached(plane, tmp_path, "chart", rules) as moorage:
        unchanged = ask(moorage, {"pods": [web()]})
        assert (verdict(unchanged), unchanged["warnings"]) == ((True, 2, ""), [])
        assert {row["message"] for row in unchanged["placements"]} == {"already running"}

        fits, count, message = verdict(ask(moorage, DRAIN_WITH_ROOM))
        assert (fits, count) == (False, 1)
        assert "shop/web: it needs 2 healthy pods, and has 2" in message
        victim = next(each for each in plane.pods() if node_of(each) == "a")["metadata"]["name"]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": victim}}
        refused = plane.api.post(f"/api/v1/namespaces/shop/pods/{victim}/eviction", json=eviction)
        assert refused.json()["message"].rstrip(".") in message
        plane.patch(BUDGET, {"spec": {"minAvailable": 1}})
        wait_for(lambda: ask(moorage, DRAIN_WITH_ROOM)["fits"], "the budget's change")

        fits, count, message = verdict(ask(moorage, PAST_THE_QUOTA))
        apply(cluster, *PAST_THE_QUOTA["pods"])
        assert (fits, count) == (False, 2) == (False, running(cluster, "lab"))
        assert "exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2" in message
        plane.patch(QUOTA, {"spec": {"hard": {"pods": "3"}}})
        wait_for(lambda: ask(moorage, PAST_THE_QUOTA)["fits"], "the quota's change")

        fits, count, message = verdict(ask(moorage, {"pods": [stuck]}))
        apply(cluster, stuck)
        assert (fits, count) == (False, 0) == (False, running(cluster, "shop", "example.com/app:2"))
        assert "the rollout is stuck with 2 old pod(s) left" in message

        assert verdict(ask(moorage, {"pods": [rolling]})) == (True, 2, "")
        apply(cluster, rolling)
        assert running(cluster, "shop", "example.com/app:2") == 2
        assert not re.findall("(?i).*(?:forbidden|permission).*", moorage.log.read_text())


def test_under_the_first_releases_rules_it_schedules_and_its_answers_warn(cluster, tmp_path):
    plane, rules = cluster.plane, rendered()["ClusterRole"]["rules"]
    fewer = copy.deepcopy(rules)
    for rule in fewer:
        rule["resources"] = [e for e in rule["resources"] if e not in ADDED_SINCE_THE_FIRST_RELEASE]
    fewer = [rule for rule in fewer if rule["resources"]]
    with attached(plane, tmp_path, "released", fewer, "--max-state-age", "10") as moorage:
        filtered = moorage.post("/filter", {"Pod": pod(), "NodeNames": ["a", "b"]})
        assert filtered["NodeNames"] == ["a", "b"]

        answer = ask(moorage, PAST_THE_QUOTA)
        assert answer["fits"]
        lacking = moorage.http.get("/v1/status").json()["lacking"]
        assert {name.partition(".")[0] for name in lacking} == set(ADDED_SINCE_THE_FIRST_RELEASE)
        for resource in ADDED_SINCE_THE_FIRST_RELEASE:
            assert any(resource in warning for warning in answer["warnings"]), resource
        assert moorage.post("/v1/explain", {"pod": pod()})["warnings"] == answer["warnings"]
        # Budgets and ReplicaSets were in those rules already.
        assert "disruption budget" in verdict(ask(moorage, DRAIN_WITH_ROOM))[2]
        assert verdict(ask(moorage, {"pods": [web()]})) == (True, 2, "")
        assert not ask(moorage, {"pods": [web(image="example.com/app:2")]})["fits"]

        grant(plane, "released", rules)
        wait_for(lambda: not ask(moorage, PAST_THE_QUOTA)["warnings"], "new rules", every=0.2)
        assert "exceeded quota" in verdict(ask(moorage, PAST_THE_QUOTA))[2]


def test_a_dump_of_nodes_and_pods_works_and_names_the_command_for_the_rest(cluster, tmp_path):
    def serving(command):
        program = conda_program("kubectl", f"kubernetes-client={KUBERNETES}")
        flags = ["--kubeconfig", cluster.plane.kubeconfig, "--cache-dir", tmp_path / "cache"]
        arguments = [program, *flags, *shlex.split(command)[1:]]
        dump = subprocess.run(arguments, check=True, capture_output=True, text=True).stdout
        return Moorage(tmp_path, "--cluster", saved(tmp_path, dump))

    with serving("kubectl get nodes,pods -A -o json") as moorage:
        assert verdict(ask(moorage, {"pods": [web()]})) == (True, 2, "")
        assert not ask(moorage, DRAIN)["fits"]
        answer = ask(moorage, DRAIN_WITH_ROOM)
    assert verdict(answer) == (True, 2, "")
    lacking, guessed = answer["warnings"]
    assert "PodDisruptionBudget" in lacking
    assert "the state lacks Deployment/shop/web" in guessed
    (command,) = {re.search("`(kubectl get .*)`", each)[1] for each in answer["warnings"]}

    with serving(command) as moorage:
        drain, batch = ask(moorage, DRAIN_WITH_ROOM), ask(moorage, PAST_THE_QUOTA)
    assert drain["warnings"] == batch["warnings"] == []
    assert "disruption budget" in verdict(drain)[2]
    assert "exceeded quota" in verdict(batch)[2]


def test_the_api_server_counts_services_as_a_what_if_does(with_controllers):
    def in_lab(service):
        return manifest("Service", service["metadata"]["name"], "lab", spec=service["spec"])

    for applied, refusal in SERVICES:
        with_controllers.clear()
        apply(with_controllers, in_lab(FRONT), QUOTA | {"spec": {"hard": EXPOSURE}})
        said = with_controllers.kubectl("apply", "-f", "-", items=list(map(in_lab, applied)))
        assert (bool(said), refusal in said) == (bool(refusal), True), said
