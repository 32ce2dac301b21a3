"""Small clusters with running workloads, and an answer in a form that is short to check."""

import copy
import json

from moorage.kube.compact import LAST_APPLIED
from tests.support import Service, node, pod

TWO = [node("a"), node("b")]
SYSTEM = {"kind": "PriorityClass", "metadata": {"name": "system-node-critical"}}
SYSTEM["value"] = 2_000_001_000
"""Every real cluster has it, so it marks a state as whole."""

_GROUPS = {"Job": "batch/v1", "CronJob": "batch/v1", "ReplicationController": "v1"}


def thing(kind, name="it", **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": "default"}, **fields}


def app(kind="Deployment", name="web", cpu="1", each=None, **spec):
    """Return a workload. `each` is added to its pods' spec."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": pod(cpu=cpu, **each or {})["spec"]}
    spec["template"] = template
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
    else:
        spec["selector"] = labels if kind == "ReplicationController" else {"matchLabels": labels}
    return thing(kind, name, apiVersion=_GROUPS.get(kind, "apps/v1"), spec=spec)


def running(workload, nodes):
    """Return a workload as kubectl apply left it, and a pod for each node. "-" is a pending one."""
    stored = copy.deepcopy(workload)
    stored["metadata"]["annotations"] = {LAST_APPLIED: json.dumps(workload)}
    objects, owner, labels = [stored], workload, {}
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    if workload["kind"] == "Deployment":
        labels = {"pod-template-hash": "old"}
        owner = thing("ReplicaSet", f"{name}-old", apiVersion="apps/v1", spec=workload["spec"])
        owner["metadata"]["ownerReferences"] = _owned_by(workload)
        objects.append(owner)
    for index, on in enumerate(nodes):
        one = thing("Pod", f"{name}-{index}", spec=template["spec"] | {"nodeName": on.strip("-")})
        one["metadata"] |= {"labels": template["metadata"]["labels"] | labels}
        one["metadata"] |= {"uid": f"{name}-{index}", "ownerReferences": _owned_by(owner)}
        objects.append(one)
    return objects


def _owned_by(owner):
    reference = {field: owner[field] for field in ("apiVersion", "kind")}
    return [reference | {"name": owner["metadata"]["name"], "controller": True}]


def budget(name="web", **spec):
    return thing(
        "PodDisruptionBudget", name, spec={"selector": {"matchLabels": {"app": "web"}}} | spec
    )


def quota(hard, **spec):
    return thing("ResourceQuota", "team", spec={"hard": hard} | spec)


def service(name, how=None, *node_ports, **spec):
    """Return a Service with a port for each node port, of which None asks for any."""
    ports = [
        {"name": f"p{i}", "port": 80 + i, "nodePort": each}
        for i, each in enumerate(node_ports or [None])
    ]
    return thing("Service", name, apiVersion="v1", spec={"type": how, "ports": ports} | spec)


class Answer:
    def __init__(self, reply):
        self.fits, self.warnings = reply["fits"], " ".join(reply["warnings"])
        rows = {row["workload"].rpartition("/")[2]: row for row in reply["workloads"]}
        self.counts = {name: (row["running"], row["wanted"]) for name, row in rows.items()}
        self.message = " ".join(row["message"] for row in rows.values())
        self.nodes = {row["pod"].partition("/")[2]: row["node"] for row in reply["placements"]}


async def ask(objects, *pods, **request):
    return Answer(await Service(objects).post("/v1/placements", {"pods": pods, **request}))
