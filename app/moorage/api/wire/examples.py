"""The examples that Swagger UI offers. Each works on the demo cluster, in any order."""

from pathlib import Path

from moorage.documents.faults import Json

POD: Json = {
    "metadata": {"name": "web-new", "labels": {"app": "web"}},
    "spec": {
        "containers": [
            {
                "name": "web",
                "image": "example.com/web:1",
                "resources": {"requests": {"cpu": "2", "memory": "4Gi"}},
            }
        ]
    },
}
_PASSING = ["general-01", "general-02", "highmem-01"]
OFFER = {"Pod": POD, "NodeNames": [*_PASSING, "gpu-01", "spot-09"]}
# Prioritize does not filter, so it would give a good score to a node that cannot take the pod.
FILTERED = {"Pod": POD, "NodeNames": _PASSING}
BIND = {"PodName": "web-pending", "PodNamespace": "default", "PodUID": "", "Node": "highmem-01"}
PREEMPT = {
    "Pod": {
        "metadata": {"name": "urgent"},
        "spec": {
            "priority": 1000,
            "containers": [{"name": "main", "resources": {"requests": {"cpu": "7500m"}}}],
        },
    },
    "NodeNameToMetaVictims": {"general-03": {"Pods": [], "NumPDBViolations": 0}},
}
DEPLOYMENT: Json = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "shop"},
    "spec": {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "shop"}},
        "template": {"metadata": {"labels": {"app": "shop"}}, "spec": POD["spec"]},
    },
}
NODE = {
    "metadata": {"labels": {"pool": "extra"}},
    "status": {"allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110"}},
}
_URGENT = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1000}
OBJECTS = {
    "apiVersion": "v1",
    "kind": "List",
    "items": [_URGENT | {"metadata": {"name": "urgent"}}],
}


def _node_type(name: str, cpu: int, price: float) -> Json:
    room = {"cpu": str(cpu), "memory": f"{cpu * 4}Gi", "pods": "110"}
    return {"node": {"metadata": {"name": name}, "status": {"allocatable": room}}, "price": price}


PLANS: dict[str, Json] = {
    "headroom": {"pods": [POD]},
    "scale-up": {
        "pods": [DEPLOYMENT | {"spec": {**DEPLOYMENT["spec"], "replicas": 100}}],
        "nodeTypes": [_node_type("medium", 8, 0.4), _node_type("large", 32, 1.5)],
    },
    "scale-down": {},
    "outage": {"topologyKey": "topology.kubernetes.io/zone"},
}
REPLIES = Path(__file__).with_name("example_replies.json")
"""What the demo answers to each example, by operation and status. `make openapi` writes it."""
