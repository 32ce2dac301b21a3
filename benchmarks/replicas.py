"""One what-if of 10,000 replicas on 5,000 nodes, beside the release that decided each afresh."""

import json
import os
import statistics
import subprocess
import sys
import time

from benchmarks.cluster import cluster
from moorage.kube.affinity import REQUIRED
from moorage.kube.names import HOSTNAME, ZONE
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import CACHE
from tests.support import ROOT

RELEASE = "b895b87"
REPLICAS, TURNS = 10_000, 3
_OWN = {"matchLabels": {"app": "web"}}


def _workload(kind="Deployment", cpu="250m", replicas=REPLICAS, **wishes):
    resources = {"requests": {"cpu": cpu, "memory": "512Mi"}}
    container = {"name": "main", "image": "example.com/app-1:1", "resources": resources}
    template = {
        "metadata": {"labels": _OWN["matchLabels"]},
        "spec": {"containers": [container], **wishes},
    }
    size = {"parallelism": replicas} if kind == "Job" else {"replicas": replicas, "selector": _OWN}
    if kind == "StatefulSet":  # The release knew no other order.
        size["podManagementPolicy"] = "Parallel"
    return {
        "apiVersion": "batch/v1" if kind == "Job" else "apps/v1",
        "kind": kind,
        "metadata": {"name": "web"},
        "spec": size | {"template": template},
    }


_APART = {"podAntiAffinity": {REQUIRED: [{"topologyKey": HOSTNAME, "labelSelector": _OWN}]}}
_BY_ZONE = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
SHAPES = {
    "deployment": _workload(),
    "anti-affinity": _workload(affinity=_APART),
    "zone-spread": _workload(topologySpreadConstraints=[_BY_ZONE | {"labelSelector": _OWN}]),
    "stateful-set": _workload("StatefulSet"),
    "job": _workload("Job", restartPolicy="Never"),
    "overfull": _workload(cpu="24"),
}


def measure(folder):
    """Return for each of `SHAPES` both round trips, and how many pods were placed otherwise."""
    file, figures = saved(folder, cluster(5000, 10_000)), {}
    with (
        Moorage(folder, "--cluster", file, command=[_release()]) as release,
        Moorage(folder, "--cluster", file) as current,
    ):
        for moorage in (release, current):
            _ask(moorage, _workload(replicas=10))
        for name, workload in SHAPES.items():
            # In turns, so that a machine whose speed varies slows both alike.
            turns = [(_ask(release, workload), _ask(current, workload)) for _ in range(TURNS)]
            before, now = (statistics.median(turn[side][0] for turn in turns) for side in (0, 1))
            (_, theirs), (_, ours) = turns[0]
            figures[name] = {
                "release_s": before,
                "s": now,
                "times_faster": before / now,
                "differing": sum(a != b for a, b in zip(theirs, ours, strict=True)),
            }
    return figures


def _ask(moorage, workload):
    """Return the seconds until the whole reply had come, and each pod's node and score."""
    began = time.perf_counter()
    reply = moorage.http.post("/v1/placements", json={"pods": [workload]})
    took = time.perf_counter() - began
    assert reply.is_success, reply.text
    return took, [(row["node"], row["score"]) for row in json.loads(reply.content)["placements"]]


def _release():
    """Return the release's command. On first use it is installed from this repository's history."""
    if command := os.environ.get("MOORAGE_RELEASE"):
        return command
    source = CACHE / f"release-{RELEASE}"
    programs = source / ".venv" / "bin"
    if not (programs / "moorage").exists():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
        subprocess.run([sys.executable, "-m", "venv", programs.parent], check=True)
        install = [programs / "pip", "install", "-q", "-c", "constraints.txt", "."]
        subprocess.run(install, cwd=source, check=True)
    return programs / "moorage"
