"""The made-up cluster and pods that the benchmarks share. Every pod differs."""

import json
import random

from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.names import HOSTNAME, ZONE
from tests.support import DATA

WORKLOADS = ("plain", "node-affinity", "spread", "anti-affinity")


def node(i):
    """Return node number `i`: one of three sizes, in one of five zones, some with taints."""
    room = {"cpu": str(16 << i % 3), "memory": f"{64 << i % 3}Gi", "pods": "110"}
    labels = {HOSTNAME: f"node-{i:05}", ZONE: f"zone-{i % 5}", "pool": f"pool-{i % 7}"}
    taints = [{"key": "spot", "effect": "PreferNoSchedule"}] * (i % 4 == 0)
    taints += [{"key": "gpu", "effect": "NoSchedule"}] * (i % 20 == 1)
    images = [
        {"names": [f"example.com/app-{(i + k) % 50}:1"], "sizeBytes": 3 * 10**8} for k in range(5)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": labels[HOSTNAME], "labels": labels},
        "spec": {"taints": taints},
        "status": {"allocatable": room, "capacity": room, "images": images},
    }


def pod(name, workload, rng, apps=50):
    """Return a pod of a random app and size, with the constraints of one of `WORKLOADS`."""
    app = f"app-{rng.randrange(apps)}"
    requests = {"cpu": f"{rng.randrange(50, 900)}m", "memory": f"{rng.randrange(64, 2048)}Mi"}
    container = {
        "name": "main",
        "image": f"example.com/{app}:1",
        "resources": {"requests": requests},
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": {"app": app}},
        "spec": {"containers": [container], **_wishes(workload, app, rng)},
    }


def cluster(nodes, residents, workloads=("plain",), apps=50):
    """Return the manifests of so many nodes, and of so many pods bound to them at random."""
    rng = random.Random(1)
    pods = [pod(f"resident-{i}", rng.choice(workloads), rng, apps) for i in range(residents)]
    for each in pods:
        each["spec"]["nodeName"] = f"node-{rng.randrange(nodes):05}"
    return [*map(node, range(nodes)), *pods]


def recorded_request():
    """Return a filter call as kube-scheduler sent it: a pod and nodes of real size."""
    return json.loads((DATA / "wire" / "filter-full-nodes.json").read_text())


def _wishes(workload, app, rng):
    peers = {"labelSelector": {"matchLabels": {"app": app}}}

    def pools(count):
        values = [f"pool-{i}" for i in rng.sample(range(7), count)]
        return {"matchExpressions": [{"key": "pool", "operator": "In", "values": values}]}

    if workload == "node-affinity":
        terms = {
            REQUIRED: {"nodeSelectorTerms": [pools(5)]},
            PREFERRED: [{"weight": 10, "preference": pools(2)}],
        }
        return {"affinity": {"nodeAffinity": terms}}
    if workload == "spread":
        hard = {"maxSkew": 30, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
        soft = {"maxSkew": 1, "topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway"}
        return {"topologySpreadConstraints": [hard | peers, soft | peers]}
    if workload == "anti-affinity":
        terms = {
            REQUIRED: [{"topologyKey": HOSTNAME, **peers}],
            PREFERRED: [{"weight": 10, "podAffinityTerm": {"topologyKey": ZONE, **peers}}],
        }
        return {"affinity": {"podAntiAffinity": terms}}
    return {}
