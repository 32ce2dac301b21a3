"""The Helm chart, installed on the real API server.

No kubelet runs, so `Replica` does its part: it writes the volumes as files, and starts each
container's program natively with the chart's arguments and the service account's token.
"""

import base64
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import httpx
import pytest
import yaml

from moorage.kube import kinds
from moorage_plugins.gang.marks import MARKS
from tests.e2e.conftest import why_pending
from tests.e2e.test_extender import STAMP
from tests.harness.moorage import COMMAND, saved
from tests.harness.programs import KUBERNETES, conda_program, free_port, kube_program, wait_for
from tests.support import ROOT, enabled, moorage, node, pod, with_plugins

CHART = ROOT / "deploy" / "moorage"
NAMESPACE = "scheduling"
IMAGE = "--set", "image=example.com/moorage:1"
PACKING = with_plugins(NodeResourcesFit={"scoringStrategy": {"type": "MostAllocated"}}) | {
    "plugins": {"score": enabled("NodeResourcesFit", disabled=["*"])}
}


def helm(*arguments, kubeconfig=os.devnull):
    command = [conda_program("helm", "kubernetes-helm"), *arguments, "--kubeconfig", kubeconfig]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def rendered(*flags):
    result = helm("template", "moorage", CHART, *IMAGE, *flags)
    assert result.returncode == 0, result.stderr
    return {each["kind"]: each for each in yaml.safe_load_all(result.stdout) if each}


def test_the_chart_passes_lint():
    result = helm("lint", "--strict", CHART, *IMAGE)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("version", "tag", "modern"),
    [
        ("v1.33.5-eks-abc", "v1.33.5", True),
        ("v1.33.5-gke.100", "v1.33.5", True),
        ("v1.31.0+k3s1", "v1.31.0", True),
        ("v1.27.16-eks-abc", "v1.27.16", False),
    ],
)
def test_kube_scheduler_has_the_clusters_version(version, tag, modern):
    spec = rendered("--kube-version", version)["Deployment"]["spec"]["template"]["spec"]
    scheduler = spec["containers"][1]
    assert scheduler["image"] == f"registry.k8s.io/kube-scheduler:{tag}"
    assert scheduler["readinessProbe"]["httpGet"]["path"] == ("/readyz" if modern else "/healthz")
    assert ("lifecycle" in scheduler) == modern


@pytest.mark.parametrize(
    ("cluster", "tag", "version"),
    [
        ("v1.35.2", "", "v1.35.2"),
        ("v1.36.1-eks-abc", "", "v1.36.1"),
        ("v1.37.0-gke.100", "", "v1.37.0"),
        ("v1.37.0", "v1.36.4-patched", "v1.36.4"),
        ("v1.37.0", "mine", "v1.37.0"),
    ],
)
def test_both_programs_get_what_kube_schedulers_version_takes(tmp_path, cluster, tag, version):
    flags = "--kube-version", cluster, "--set", f"scheduler.tag={tag}"
    output = helm("template", "moorage", CHART, *IMAGE, *flags).stdout
    objects = {(o["kind"], o["metadata"]["name"]): o for o in yaml.safe_load_all(output) if o}
    ours, theirs = objects["Deployment", "moorage"]["spec"]["template"]["spec"]["containers"]
    flag = f"--kubernetes-version={version}"
    assert flag in ours["args"]
    assert theirs["image"].endswith(f":{tag or version}")
    for name, command in (("moorage", "check"), ("moorage-scheduler", "scheduler-config --check")):
        (file := tmp_path / name).write_text(objects["ConfigMap", name]["data"]["config.yaml"])
        result = moorage(*command.split(), file, flag)
        assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("image=", "build the Dockerfile"),
        ("profiles[0].schedulerName=default-scheduler", "choose another schedulerName"),
        ("profiles[0].name=mine", "schedulerName"),
        ("replicaCount=3", "replicaCount"),
    ],
)
def test_a_wrong_value_is_refused(setting, message):
    result = helm("template", "moorage", CHART, *IMAGE, "--set", setting)
    assert result.returncode != 0
    assert message in result.stderr


def test_an_existing_token_and_extra_rules_are_used():
    rule = {"apiGroups": ["example.com"], "resources": ["disks"], "verbs": ["list", "watch"]}
    objects = rendered(
        "--set", "existingTokenSecret=mine", "--set-json", f"extraRules={json.dumps([rule])}"
    )
    volumes = objects["Deployment"]["spec"]["template"]["spec"]["volumes"]
    assert "Secret" not in objects
    assert [each["secret"]["secretName"] for each in volumes if "secret" in each] == ["mine"]
    assert objects["ClusterRole"]["rules"][-1] == rule


def test_moorages_role_covers_every_built_in_kind():
    # The pod also has kube-scheduler's roles, which would hide most gaps.
    watched = {
        (group, resource)
        for rule in rendered()["ClusterRole"]["rules"]
        if {"list", "watch"} <= set(rule["verbs"])
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }
    needed = [*kinds.BUILT_IN, *(mark.kind for mark in MARKS if mark.kind)]
    assert watched == {(kind.group, kind.plural) for kind in needed}


@pytest.fixture(scope="module")
def install(control_plane):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": NAMESPACE, "labels": restricted}
    control_plane.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})

    def upgrade(values, *flags):
        result = helm(
            "upgrade", "--install", "moorage", CHART, "-n", NAMESPACE, *IMAGE,
            "-f", saved(control_plane.dir, values), *flags, kubeconfig=control_plane.kubeconfig,
        )  # fmt: skip
        assert result.returncode == 0, result.stderr
        assert "Warning" not in result.stderr
        return installed(control_plane, "Deployment", "moorage", "apps/v1")["spec"]["template"]

    return upgrade


def installed(plane, kind, name, version="v1"):
    metadata = {"name": name, "namespace": NAMESPACE}
    return plane.get({"apiVersion": version, "kind": kind, "metadata": metadata})


class Replica:
    def __init__(self, plane, template, folder):
        self._plane, self._spec, self._folder = plane, template["spec"], folder
        self._http = httpx.Client(verify=False, trust_env=False, timeout=30)
        token = plane.token_of(self._spec["serviceAccountName"], NAMESPACE)
        self._kubeconfig = plane.kubeconfig_for(token)
        self._local = {"0.0.0.0": "127.0.0.1", "--in-cluster": f"--kubeconfig={self._kubeconfig}"}
        self._local |= {port: str(free_port()) for port in ("8888", "8889", "10259")}
        for container in self._spec["containers"]:
            mounts = container["volumeMounts"]
            assert not any("subPath" in mount for mount in mounts)
            self._local |= {mount["mountPath"]: str(folder / mount["name"]) for mount in mounts}
        self.url = f"http://127.0.0.1:{self._local['8888']}"
        self.scheduler_url = f"https://127.0.0.1:{self._local['10259']}"

    def start(self):
        self.project()
        moorage, scheduler = self._spec["containers"]
        # In a pod, kube-scheduler finds its credentials by itself.
        config = yaml.safe_load((self._folder / "scheduler/config.yaml").read_text())
        config["clientConnection"] = {"kubeconfig": str(self._kubeconfig)}
        extender = config["extenders"][0]
        extender["urlPrefix"] = self._localized(extender["urlPrefix"])
        (self._folder / "scheduler/config.yaml").write_text(yaml.safe_dump(config))
        reviews = [
            f"--{a}-kubeconfig={self._kubeconfig}" for a in ("authentication", "authorization")
        ]
        self.processes = [
            self._run(moorage, *COMMAND),
            self._run(scheduler, kube_program(*scheduler["command"]), *reviews),
        ]
        return self

    def project(self):
        """Write each volume as the kubelet does: a new folder, then one swap of a symlink."""
        for volume in self._spec["volumes"]:
            (root := self._folder / volume["name"]).mkdir(exist_ok=True)
            version = Path(tempfile.mkdtemp(prefix="..", dir=root))
            for name, text in (files := self._files(volume)).items():
                (version / name).write_text(text)
            (root / "..next").symlink_to(version.name)
            (root / "..next").replace(root / "..data")
            for name in files.keys() - {each.name for each in root.iterdir()}:
                (root / name).symlink_to(f"..data/{name}")

    def _files(self, volume):
        if "configMap" in volume:
            return installed(self._plane, "ConfigMap", volume["configMap"]["name"])["data"]
        if "secret" in volume:
            data = installed(self._plane, "Secret", volume["secret"]["secretName"])["data"]
            return {name: base64.b64decode(text).decode() for name, text in data.items()}
        return {}

    def _localized(self, text):
        return re.sub("|".join(map(re.escape, self._local)), lambda m: self._local[m[0]], text)

    def _run(self, container, *command):
        arguments = map(self._localized, container["args"])
        process = self._plane.spawn(container["name"], *command, *arguments)
        ports = {each["name"]: str(each["containerPort"]) for each in container["ports"]}
        for name in sorted(key for key in container if key.endswith("Probe")):
            get = container[name]["httpGet"]
            port = self._local[ports[get["port"]]]
            url = f"{get['scheme'].lower()}://127.0.0.1:{port}{get['path']}"
            process.wait_until(lambda url=url: self._probe(url), name)
        return process

    def _probe(self, url):
        return self._http.get(url, headers={"Host": "10.0.0.7:8888"}).is_success  # The pod's IP.


def test_the_release_is_restricted_and_narrow(plane, install):
    template = install({})
    assert template["spec"]["containers"][1]["image"].endswith(f":v{KUBERNETES}")
    template["metadata"]["name"] = "replica"
    admitted = plane.api.post(f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All", json=template)
    assert admitted.is_success, admitted.text

    def may(verb, resource, **more):
        question = {
            "user": f"system:serviceaccount:{NAMESPACE}:moorage",
            "resourceAttributes": {"verb": verb, "resource": resource, "namespace": NAMESPACE}
            | more,
        }
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return plane.api.post(reviews, json={"spec": question}).json()["status"]["allowed"]

    leases = {"group": "coordination.k8s.io"}
    wait_for(lambda: may("update", "leases", name="moorage", **leases), "permissions")
    assert not may("update", "leases", name="another", **leases)
    assert not may("get", "secrets")
    assert not may("list", "configmaps")
    assert not may("create", "pods")
    assert not may("patch", "nodes")


def test_a_replica_binds_preempts_wakes_and_follows_an_upgrade(plane, install, tmp_path):
    def ours(name, cpu="100m", **spec):
        usual = {"schedulerName": "moorage", "terminationGracePeriodSeconds": 0}
        return plane.create(pod(name, cpu, **usual | spec))

    def where(name):
        return wait_for(lambda: plane.bound().get(name), f"node for {name}", every=0.1)

    def release(*plugins):
        profiles = [
            {"schedulerName": "moorage", "plugins": {"multiPoint": enabled(*plugins)}},
            {"schedulerName": "packing"} | PACKING,
        ]
        example = f"plugins.cheap_first={ROOT}/examples/plugins/cheap_first.py"
        # If kube-scheduler scored too, the taint on node a would outvote a weight of 1.
        values = {"profiles": profiles, "plugins": {"stamp.py": STAMP}, "scheduler": {"weight": 1}}
        return install(values, "--set-file", example)

    taint = {"key": "old", "effect": "PreferNoSchedule"}
    plane.create_all([node("a", labels={"price": "90"}, taints=[taint]), node("b")])
    template = release("Stamp")
    replica = Replica(plane, template, tmp_path)
    replica.project()
    for check in (
        ["scheduler-config", "--check", tmp_path / "scheduler/config.yaml"],
        ["check", tmp_path / "config/config.yaml", "--plugins", tmp_path / "config"],
    ):
        result = subprocess.run([*COMMAND, *check], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    replica.start()

    # Each profile's own scoring decides: one packs, and the other spreads.
    ours("resident", "2", on="a", priority=1000)
    token = (tmp_path / "token/token").read_text()
    service = {"Host": f"moorage.{NAMESPACE}.svc:8888"}
    with httpx.Client(base_url=replica.url, headers=service, trust_env=False, timeout=30) as http:
        assert http.get("/metrics").is_success
        assert http.get("/v1/pods").status_code == 401
        http.headers["Authorization"] = f"Bearer {token}"
        wait_for(lambda: "resident" in http.get("/v1/pods").text, "resident in the state")
        assert http.post("/bind", json={}).is_client_error
        for i in range(4):
            ours(f"packed{i}", schedulerName="packing")
        ours("spread", "1")
        assert [where(f"packed{i}") for i in range(4)] + [where("spread")] == [*"aaaab"]

        ours("urgent", "3500m", priority=100)
        assert where("urgent") == "b"
        assert not plane.get(pod("spread"))

        (closed := tmp_path / "config/closed").touch()
        sleeper = ours("sleeper")
        wait_for(lambda: "closed" in (why_pending(plane, sleeper) or ""), "refusal")
        time.sleep(2)  # Its own status write makes kube-scheduler try once more.
        closed.unlink()
        where("sleeper")
        assert "moorage.io/woken-at" in plane.get(sleeper)["metadata"]["annotations"]

        assert release("Stamp", "CheapFirst") == template, "a new plugin restarts the pods"
        replica.project()
        assert (tmp_path / "token/token").read_text() == token
        question = {"pod": pod(schedulerName="moorage")}
        wait_for(lambda: "cost too much" in http.post("/v1/explain", json=question).text, "reload")

    assert installed(plane, "Lease", "moorage", "coordination.k8s.io/v1")["spec"]["holderIdentity"]
    assert plane.api.get(f"{replica.scheduler_url}/metrics").is_success
    for process in replica.processes:
        assert not re.findall("(?i).*(?:forbidden|permission).*", process.log.read_text())
