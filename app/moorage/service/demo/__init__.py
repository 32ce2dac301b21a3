"""A small made-up cluster to explore, the same on every run."""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.affinity import REQUIRED
from moorage.kube.manifests import Parsed, parse_object
from moorage.kube.names import HOSTNAME, ZONE
from moorage.placement.spec import MAX_LEASE_SECONDS

CONFIG = Path(__file__).with_name("config.yaml")
GPU = "nvidia.com/gpu"
LEASED_NODE, LEASED_POD = "spot-07", "worker-spot-07-0"
LEASES = {
    (kinds.NODE.resource, LEASED_NODE): float(MAX_LEASE_SECONDS),
    (kinds.POD.resource, f"default/{LEASED_POD}"): float(MAX_LEASE_SECONDS),
}
"""They are there to try renewing on, and so long that they do not run out."""


class _Pool(NamedTuple):
    name: str
    size: int
    cpu: int
    gibibytes: int
    apps: tuple[str, ...]
    taint: Json | None = None


_CARBON = {"north": 40, "east": 230, "south": 480}
_POOLS = (
    _Pool("general", 15, 8, 32, ("web", "api", "worker")),
    _Pool("highmem", 6, 16, 128, ("cache", "api", "worker")),
    _Pool("spot", 9, 4, 16, ("worker",), {"key": "spot", "effect": "PreferNoSchedule"}),
    _Pool("gpu", 6, 32, 128, ("trainer",), {"key": GPU, "effect": "NoSchedule"}),
)
_JOBS = ("worker", "trainer")
_REQUESTS = {
    "web": {"cpu": "500m", "memory": "1Gi"},
    "api": {"cpu": "1", "memory": "3Gi"},
    "worker": {"cpu": "600m", "memory": "2Gi"},
    "cache": {"cpu": "1", "memory": "16Gi"},
    "trainer": {"cpu": "6", "memory": "24Gi", GPU: "1"},
}


def demo_cluster(known: list[kinds.Kind]) -> list[Parsed]:
    """Return the demo's objects of these kinds."""
    return [each for manifest in _manifests() if (each := parse_object(manifest, known))]


def _manifests() -> Iterator[Json]:
    rng, replicas = random.Random(7), Counter[str]()
    for pool in _POOLS:
        for number in range(1, pool.size + 1):
            name = f"{pool.name}-{number:02}"
            apps = rng.choices(pool.apps, k=rng.randint(1, 4 if pool.name == "gpu" else 6))
            yield _node(name, pool, list(_CARBON)[number % 3], set(apps))
            yield from (_owned(_pod(f"{app}-{name}-{i}", app, name)) for i, app in enumerate(apps))
            replicas.update(apps)
    for app, count in replicas.items():
        yield from _workloads(app, count)
    # It is there to try /bind on, so no what-if's scheduler is to take it.
    pending = _pod("web-pending", "web", None)
    yield pending | {"spec": pending["spec"] | {"schedulerName": "by-hand"}}
    yield _pod("finished-with", "worker", "general-01")
    for app in ("web", "api"):
        yield {"kind": "Service", "metadata": _metadata(app), "spec": {"selector": {"app": app}}}
    yield {"kind": "PriorityClass", "metadata": {"name": "urgent"}, "value": 1000}
    budget = {
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": "api"}}},
        "status": {"disruptionsAllowed": 1},
    }
    yield {"kind": "PodDisruptionBudget", "metadata": _metadata("api"), **budget}


def _workloads(app: str, count: int) -> Iterator[Json]:
    """Yield a Job, or else a Deployment and its ReplicaSet."""
    pod, labels = _pod(app, app, None), {"app": app}
    template = {"metadata": {"labels": labels}, "spec": pod["spec"]}
    spec: Json = {"selector": {"matchLabels": labels}, "template": template}
    if app in _JOBS:
        running = {"parallelism": count, "backoffLimit": 100}
        yield {"kind": "Job", "metadata": _metadata(app), "spec": spec | running}
        return
    spec["replicas"] = count
    yield {"kind": "Deployment", "metadata": _metadata(app), "spec": spec}
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": app, "controller": True}
    metadata = _metadata(f"{app}-1") | {"ownerReferences": [owner]}
    yield {"kind": "ReplicaSet", "metadata": metadata, "spec": spec}


def _owned(pod: Json) -> Json:
    app = pod["metadata"]["labels"]["app"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{app}-1"}
    if app in _JOBS:
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": app}
    pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    return pod


def _metadata(name: str) -> Json:
    return {"name": name, "namespace": "default"}


def _node(name: str, pool: _Pool, zone: str, apps: set[str]) -> Json:
    room = {"cpu": str(pool.cpu), "memory": f"{pool.gibibytes}Gi", "pods": "110"}
    labels = {
        HOSTNAME: name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        ZONE: zone,
        "pool": pool.name,
        "carbon": str(_CARBON[zone]),
    }
    images = [{"names": [_image(app)], "sizeBytes": 600_000_000} for app in sorted(apps)]
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": [pool.taint] if pool.taint else [], "unschedulable": name == "spot-09"},
        "status": {
            "allocatable": room | ({GPU: "4"} if pool.name == "gpu" else {}),
            "images": images,
        },
    }


def _pod(name: str, app: str, node_name: str | None) -> Json:
    resources = {"requests": _REQUESTS[app]}
    container = {"name": app, "image": _image(app), "resources": resources}
    spec: Json = {"nodeName": node_name, "containers": [container]}
    if app == "trainer":
        resources["limits"] = {GPU: "1"}  # The API server demands it of a device.
        spec["tolerations"] = [{"key": GPU, "operator": "Exists"}]
    if app == "cache":
        away = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "noisy"}}}
        spec["affinity"] = {"podAntiAffinity": {REQUIRED: [away]}}
    metadata = _metadata(name) | {"labels": {"app": app}, "uid": f"uid-of-{name}"}
    return {"kind": "Pod", "metadata": metadata, "spec": spec}


def _image(app: str) -> str:
    return f"example.com/{app}:1"
