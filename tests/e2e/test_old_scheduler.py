"""The legacy plugins, against the last kube-scheduler that had them all."""

import json
import random
import re
import subprocess
from collections import Counter

import pytest
import yaml

from moorage.config.versions import LEGACY_POINTS
from moorage.kube.names import ZONE
from moorage_plugins.legacy.node_prefer_avoid_pods import ANNOTATION
from tests.config.test_old_configs import version
from tests.harness.controlplane import ControlPlane
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import free_port, kube_program, wait_for
from tests.support import configured, enabled, node, pod, with_plugins

OWNER = {
    "apiVersion": "apps/v1",
    "kind": "ReplicaSet",
    "name": "web",
    "uid": "1",
    "controller": True,
}
SCORE = re.compile(
    r'"Plugin scored node for pod" pod="default/(\S+)" plugin="(\w+)" node="(\S+)" score=(\d+)'
)
SHAPE = [{"utilization": u, "score": s} for u, s in ((0, 1), (35, 9), (90, 2))]
BY_ZONE = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "ScheduleAnyway"}


def policy(resources):
    custom = {
        "labelPreference": {"label": "ssd", "presence": True},
        "serviceAntiAffinity": {"label": "rack"},
        "requestedToCapacityRatioArguments": {"shape": SHAPE, "resources": resources},
    }
    named = ("LeastRequestedPriority", "MostRequestedPriority", "NodePreferAvoidPodsPriority")
    return {
        "apiVersion": "v1",
        "kind": "Policy",
        "predicates": [
            {"name": "GeneralPredicates"},
            {"name": "together", "argument": {"serviceAffinity": {"labels": ["site"]}}},
            {"name": "in-use", "argument": {"labelsPresence": {"labels": ["retiring"]}}},
        ],
        "priorities": [
            *({"name": name, "weight": 2} for name in named),
            *({"name": kind, "weight": 3, "argument": {kind: a}} for kind, a in custom.items()),
        ],
    }


CONFIGS = {
    "policy": policy([{"name": "cpu", "weight": 3}, {"name": "example.com/gpu", "weight": 2}]),
    "policy without ratio resources": policy(None),
    "v1beta2": {
        "apiVersion": "kubescheduler.config.k8s.io/v1beta2",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [
            {
                "plugins": {
                    p: {"enabled": [{"name": "SelectorSpread"}]} for p in ("preScore", "score")
                }
            }
        ],
    },
}


def some_node(rng, index):
    labels = {"site": f"s{index % 2}", "rack": rng.choice("xyz"), ZONE: rng.choice("pq"), "ssd": ""}
    labels = {key: value for key, value in labels.items() if key == "site" or rng.random() < 0.75}
    labels |= {"retiring": ""} if index == 5 else {}
    room = {"example.com/gpu": "8"} if index % 3 else {}
    made = node(f"n{index}", str(rng.randint(6, 19)), f"{rng.randint(9, 40)}Gi", labels, room)
    avoided = {"preferAvoidPods": [{"podSignature": {"podController": OWNER}}]}
    made["metadata"]["annotations"] = {ANNOTATION: json.dumps(avoided)} if index % 5 == 0 else {}
    return made


def some_pod(rng, index):
    limits = {"memory": f"{rng.randint(100, 3000)}Mi"} if rng.random() < 0.8 else {}
    limits |= {"example.com/gpu": "1"} if rng.random() < 0.3 else {}
    labels = {"app": rng.choice(["web", "web", "api", "loner"])}
    made = pod(f"p{index}", rng.choice([None, f"{rng.randint(50, 1500)}m"]), labels, limits=limits)
    made["metadata"]["ownerReferences"] = [OWNER] if labels["app"] == "web" else []
    return made


@pytest.fixture(scope="module")
def control_plane():
    with ControlPlane("1.22.4") as started:
        for app in ("web", "api"):
            spec = {"selector": {"app": app}, "ports": [{"port": 80}]}
            started.create({"kind": "Service", "metadata": {"name": app}, "spec": spec})
        yield started


@pytest.mark.parametrize("name", CONFIGS)
def test_the_same_nodes_and_scores(plane, tmp_path, name):
    rng, document, compared = random.Random(name), CONFIGS[name], Counter()
    plane.create_all([some_node(rng, index) for index in range(16)])
    if document["kind"] == "Policy":
        flags = [f"--policy-config-file={saved(tmp_path, document)}", "--leader-elect=false"]
        flags += ["--use-legacy-policy-config", f"--kubeconfig={plane.kubeconfig}"]
    else:
        local = {"clientConnection": {"kubeconfig": str(plane.kubeconfig)}}
        flags = [f"--config={saved(tmp_path, document | local)}", "--leader-elect=false"]
    program = kube_program("kube-scheduler", plane.version)
    flags += ["--bind-address=127.0.0.1", f"--secure-port={free_port()}", "--port=0"]
    flags += ["--vmodule=generic_scheduler=10"]  # At -v=2 it fails to print a Policy's plugins.
    scheduler = plane.spawn("scheduler", program, *flags)
    with Moorage(
        tmp_path, "--kubeconfig", plane.kubeconfig, "--config", saved(tmp_path, document)
    ) as moorage:
        for index in range(40):
            ask = some_pod(rng, index)
            answer = moorage.post("/v1/explain", {"pod": ask})
            plane.create(ask)
            scheduler.wait_until(lambda a=ask: plane.get(a)["spec"].get("nodeName"), "binding", 15)
            theirs = {
                (plugin, node_name): int(score)
                for pod_name, plugin, node_name, score in SCORE.findall(scheduler.log.read_text())
                if pod_name == f"p{index}" and plugin in LEGACY_POINTS
            }
            assert theirs == {
                (plugin, row["node"]): score
                for row in answer["feasible"]
                for plugin, score in row["plugins"].items()
                if plugin in LEGACY_POINTS
            }
            compared.update(plugin for (plugin, _), score in theirs.items() if score)
            wait_for(lambda ask=ask: has_seen_bound(moorage, ask), "Moorage's watch")
    assert len(compared) == {"policy": 6, "policy without ratio resources": 5, "v1beta2": 1}[name]


@pytest.mark.parametrize(
    "profile",
    [
        pytest.param({}, id="the defaults"),
        pytest.param(
            with_plugins(
                RequestedToCapacityRatio={"shape": SHAPE},
                PodTopologySpread={"defaultConstraints": [BY_ZONE]},
            )
            | {
                "plugins": {
                    "score": enabled("RequestedToCapacityRatio:4", disabled=["NodeAffinity"])
                }
            },
            id="args with defaults of their own",
        ),
    ],
)
def test_v1beta1_is_read_as_the_old_binary_reads_it(plane, tmp_path, profile):
    document = version("v1beta1") | {"profiles": [profile]}
    flags = [f"--config={saved(tmp_path, document)}", f"--write-config-to={tmp_path}/read.yaml"]
    flags += [f"--master={plane.url}", "--secure-port=0", "--port=0"]
    subprocess.run([kube_program("kube-scheduler", plane.version), *flags], check=True, timeout=60)
    (theirs,) = yaml.safe_load((tmp_path / "read.yaml").read_text())["profiles"]
    (ours,) = configured(document).profiles
    lists = {point: each.get("enabled", []) for point, each in theirs["plugins"].items()}
    assert {point: [e["name"] for e in each] for point, each in lists.items()} == {
        point: names for point, names in ours.points.items() if point != "preEnqueue"
    }
    assert {entry["name"]: entry["weight"] for entry in lists["score"]} == ours.weights
    for entry in theirs["pluginConfig"]:
        args = {k: v for k, v in entry["args"].items() if k not in ("apiVersion", "kind")}
        assert args.items() <= ours.plugin_config()[entry["name"]].items()


def has_seen_bound(moorage, manifest):
    body = {"PodName": manifest["metadata"]["name"], "Node": "no-such-node"}
    return "another node" in moorage.post("/bind", body)["Error"]
