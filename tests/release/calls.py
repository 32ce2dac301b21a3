"""The calls that are recorded from a release, in order, on the demo cluster."""


def _pod(name, cpu, **spec):
    container = {"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    metadata = {"name": name, "labels": {"app": "web"}}
    return {"metadata": metadata, "spec": {"containers": [container], **spec}}


_NODE = {
    "metadata": {"name": "extra", "labels": {"pool": "extra"}},
    "status": {"allocatable": {"cpu": "64", "memory": "32Gi", "pods": "110"}},
}
_SHOP = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "shop"},
    "spec": {
        "replicas": 3,
        "selector": {"matchLabels": {"app": "web"}},
        "template": _pod("", "1"),
    },
}
_NAMES = {
    "Pod": _pod("offered", "2"),
    "NodeNames": ["general-01", "highmem-01", "gpu-01", "spot-09", "unknown"],
}
_WHOLE = {"Pod": _pod("offered", "2"), "Nodes": {"items": [_NODE]}}
_PREEMPT = {
    "Pod": _pod("urgent", "7500m", priority=1000),
    "NodeNameToMetaVictims": {"general-03": {"Pods": [], "NumPDBViolations": 0}},
}
_BIND = {"PodName": "offered", "PodNamespace": "default", "PodUID": "", "Node": "highmem-01"}
_YAML = "kind: Pod\nmetadata: {name: typed}\nspec:\n  containers: [{name: main}]\n"
_ON_GENERAL = {"nodeSelector": {"pool": "general"}}

CALLS = [
    *(
        ("POST", f"{prefix}/{verb}", body)
        for prefix in ("", "/profiles/bin-packing")
        for verb, body in (
            ("filter", _NAMES),
            ("prioritize", _NAMES),
            ("filter", _WHOLE),
            ("prioritize", _WHOLE),
            ("preempt", _PREEMPT),
            ("bind", _BIND),
        )
    ),
    ("POST", "/bind", _BIND | {"Node": "general-01"}),
    ("POST", "/filter", {"Pod": _pod("huge", "999"), "NodeNames": ["general-01"]}),
    ("POST", "/filter", {}),
    ("POST", "/prioritize", {}),
    ("POST", "/profiles/nope/filter", _NAMES),
    ("POST", "/v1/explain", {"pod": _pod("asked", "6")}),
    ("POST", "/v1/explain", {"pod": _pod("urgent", "8", priority=9, **_ON_GENERAL)}),
    ("POST", "/v1/explain?profile=bin-packing", _YAML),
    ("POST", "/v1/explain", {"pod": _pod("asked", "lots")}),
    ("POST", "/v1/explain?commit=true", _YAML),
    ("POST", "/v1/placements", {"pods": [_SHOP], "profile": "bin-packing"}),
    ("POST", "/v1/placements", {"pods": [_pod("a", "1"), _pod("b", "99")], "allOrNothing": True}),
    ("POST", "/v1/placements", {"pods": [_pod("wide", "60")], "addNodes": [_NODE]}),
    ("POST", "/v1/placements", {"pods": [_pod("a", "1")], "cluster": [_NODE | {"kind": "Node"}]}),
    ("POST", "/v1/placements", {"removeNodes": ["spot-01"]}),
    ("POST", "/v1/placements", {"pods": [_SHOP], "commit": True}),
    ("POST", "/v1/placements", {"pods": [_SHOP], "commit": True}),
    ("POST", "/v1/placements", {"pods": [_pod("shop-0", "2")], "commit": True}),
    ("GET", "/v1/decisions", None),
    ("GET", "/v1/decisions?pod=shop-1&limit=1", None),
    ("GET", "/v1/pods?node=highmem-01", None),
    ("GET", "/v1/pods/default/shop-1", None),
    ("DELETE", "/v1/pods/default/shop-1", None),
    ("GET", "/v1/pods/default/shop-1", None),
    ("PUT", "/v1/nodes/extra", _NODE),
    ("PUT", "/v1/nodes/extra", _NODE),
    ("GET", "/v1/nodes/extra", None),
    ("DELETE", "/v1/nodes/extra", None),
    ("DELETE", "/v1/nodes/extra", None),
    *(("GET", f"/v1/{path}", None) for path in ("nodes", "usage", "profiles", "status")),
    *(("GET", path, None) for path in ("/", "/docs", "/healthz", "/readyz", "/metrics", "/nope")),
    ("GET", "/filter", None),
]
