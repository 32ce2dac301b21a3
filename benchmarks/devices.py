"""Pods with ResourceClaims on 1,000 nodes of 8 devices, beside the real kube-scheduler."""

import random
import statistics
from itertools import product

from benchmarks.cluster import cluster, pod
from benchmarks.peer import DECIDING_TURNS, SPENT, WARM_UP, compared, their_time
from benchmarks.timing import Client
from tests.harness.controlplane import ControlPlane
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import wait_for

NODES, PER_NODE, MOST_TAKEN = 1000, 8, 6
TIMED = 40
WORKLOADS = ("selector", "one-numa-node")
DRIVER = "gpu.example.com"
MEMORY = {"small": "24Gi", "medium": "40Gi", "large": "80Gi", "rare": "16Gi"}
"""By model. One further node has all the rare devices."""
_MODEL, _MEMORY = f'device.attributes["{DRIVER}"].model', f'device.capacity["{DRIVER}"].memory'
SELECTORS = (
    *(f'{_MODEL} == "{model}"' for model in ("small", "medium", "large")),
    *(f'{_MEMORY}.compareTo(quantity("{least}")) >= 0' for least in ("20Gi", "32Gi", "64Gi")),
)
UNSCHEDULABLE = r'scheduler_schedule_attempts_total\{[^}]*result="unschedulable"\}'


def measure(folder):
    """Return both sides' times for each of `WORKLOADS`, and for asking too much of one node."""
    rng, turns = random.Random(2), {workload: [] for workload in WORKLOADS}
    objects, first_ms = _cluster(), None
    with ControlPlane() as plane, Moorage(folder, "--cluster", saved(folder, objects)) as moorage:
        plane.create_all(objects)
        plane.start_scheduler({"percentageOfNodesToScore": 100})
        for turn, workload in product(range(DECIDING_TURNS), WORKLOADS):
            names = (f"{workload}-{turn}-{i}" for i in range(WARM_UP + TIMED))
            pods, claims = zip(*(_user(name, workload, rng) for name in names), strict=True)
            plane.create_all(claims)
            theirs = their_time(plane, pods)
            client = Client(moorage)  # An earlier one may have been closed as idle.
            ours = [client.place(p, objects=[c]) for p, c in zip(pods, claims, strict=True)]
            turns[workload].append((theirs, statistics.mean(ours[WARM_UP:])))
            first_ms = first_ms or ours[0]
        too_many = _twelve_of_eleven(plane, Client(moorage), rng)
    return {
        workload: compared(pairs, "kube_scheduler_ms", "moorage_ms", "times_faster")
        for workload, pairs in turns.items()
    } | {"first_pod_ms": first_ms, "twelve_of_eleven": too_many}


def _twelve_of_eleven(plane, client, rng):
    def asking(name):
        # Each request has its own name, or Moorage would remember the first one's refusal.
        return _claiming(name, rng), _claim(name, f'{_MODEL} == "rare"', 12, request=name)

    ours = [
        client.place(manifest, objects=[claim], fits=False)
        for manifest, claim in (asking(f"greedy-{i}") for i in range(TIMED))
    ]
    before, (manifest, claim) = plane.scheduler_metric(SPENT), asking("greedy")
    plane.create(claim)
    plane.create(manifest)
    wait_for(lambda: plane.scheduler_metric(UNSCHEDULABLE), "refusal", every=1)
    theirs = (plane.scheduler_metric(SPENT) - before) * 1000
    return {"kube_scheduler_ms": theirs, "moorage_ms": statistics.mean(ours)}


def _cluster():
    """Return nodes of three models, on each of which a random few devices are taken."""
    rng, objects = random.Random(1), cluster(NODES + 1, 2 * NODES)
    by_driver = {"cel": {"expression": f'device.driver == "{DRIVER}"'}}
    objects.append(_object("DeviceClass", "gpu", {"selectors": [by_driver]}))
    objects.append(_slice(f"node-{NODES:05}", "rare", 11))
    for node in (f"node-{i:05}" for i in range(NODES)):
        objects.append(_slice(node, rng.choice(("small", "medium", "large")), PER_NODE))
        if taken := rng.sample(range(PER_NODE), rng.randint(0, MOST_TAKEN)):
            objects.append(_allocated(node, taken))
    return objects


def _slice(node, model, count):
    def device(index):
        attributes = {
            "model": {"string": model},
            "uuid": {"string": f"{node}-{index}"},
            "index": {"int": index},
            "numa": {"int": index * 2 // count},
            "driverVersion": {"version": "1.2.3"},
        }
        capacity = {"memory": {"value": MEMORY[model]}}
        return {"name": f"gpu-{index}", "attributes": attributes, "capacity": capacity}

    spec = {"driver": DRIVER, "nodeName": node, "pool": {"name": node, "resourceSliceCount": 1}}
    return _object("ResourceSlice", node, spec | {"devices": [*map(device, range(count))]})


def _allocated(node, indexes):
    result = {"request": "gpus", "driver": DRIVER, "pool": node}
    results = [result | {"device": f"gpu-{index}"} for index in indexes]
    status = {"allocation": {"devices": {"results": results}}}
    return _claim(node, "true", len(indexes)) | {"status": status}


def _user(name, workload, rng):
    claim = _claim(name, rng.choice(SELECTORS), rng.choice((1, 1, 2, 4)))
    if workload == "one-numa-node":
        claim["spec"]["devices"]["constraints"] = [{"matchAttribute": f"{DRIVER}/numa"}]
    return _claiming(name, rng), claim


def _claiming(name, rng):
    manifest = pod(name, "plain", rng)
    manifest["spec"]["resourceClaims"] = [{"name": "gpus", "resourceClaimName": name}]
    return manifest


def _claim(name, selector, count, request="gpus"):
    selectors = [{"cel": {"expression": selector}}]
    exactly = {"deviceClassName": "gpu", "count": count, "selectors": selectors}
    spec = {"devices": {"requests": [{"name": request, "exactly": exactly}]}}
    return _object("ResourceClaim", name, spec)


def _object(kind, name, spec):
    version = "resource.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}
