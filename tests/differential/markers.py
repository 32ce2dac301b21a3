"""Knowing that a watcher has caught up.

One idle object of each kind is stamped after every round of changes. A watch is ordered, so
whoever sees a kind's stamp has seen all that came before it.
"""

from moorage.kube.affinity import REQUIRED
from tests.differential.generate.devices import hardware
from tests.differential.generate.dice import manifest
from tests.differential.generate.owners import CONTROLLERS, controller_spec

MARKER = "marker"
_CONTAINERS = [{"name": "main", "image": "example.com/marker:1"}]
_LABEL = {MARKER: MARKER}
_STORED = {"accessModes": ["ReadWriteOnce"], "storageClassName": MARKER}
_SIZE = {"storage": "1"}
_POOL = {"name": MARKER, "resourceSliceCount": 1}


def _marker(kind, namespace=None, **fields):
    return manifest(kind, MARKER, namespace, {"labels": _LABEL}, **fields)


# The node and the pod take part in decisions like any others, so recordings include them.
IN_PLAY = [
    _marker("Node", spec={"unschedulable": True}),
    _marker("Pod", MARKER, spec={"containers": _CONTAINERS, "nodeName": MARKER}),
    _marker("Namespace"),
]
IDLE = [
    _marker("Service", MARKER, spec={"clusterIP": "None"}),
    *(
        _marker(kind, MARKER, spec=controller_spec(kind, {"matchLabels": _LABEL}, _LABEL))
        for kind in CONTROLLERS
    ),
    _marker("PersistentVolumeClaim", MARKER, spec=_STORED | {"resources": {"requests": _SIZE}}),
    _marker("PersistentVolume", spec=_STORED | {"capacity": _SIZE, "hostPath": {"path": "/m"}}),
    _marker("StorageClass", provisioner="example.com/marker"),
    _marker("CSINode", spec={"drivers": []}),
    _marker("CSIDriver", spec={}),
    _marker("CSIStorageCapacity", MARKER, storageClassName=MARKER),
    _marker(
        "VolumeAttachment",
        spec={"attacher": MARKER, "nodeName": MARKER, "source": {"persistentVolumeName": MARKER}},
    ),
    _marker("DeviceClass", spec={}),
    _marker("ResourceSlice", spec={"driver": MARKER, "nodeName": "nowhere", "pool": _POOL}),
    _marker("ResourceClaim", MARKER, spec={}),
    _marker("ResourceClaimTemplate", MARKER, spec={"spec": {}}),
]
TAINT_RULE = hardware.TAINT_RULE | _marker(
    "DeviceTaintRule",
    spec={"deviceSelector": {"driver": MARKER}, "taint": {"key": MARKER, "effect": "NoSchedule"}},
)


def _only(*names):
    plugins = [{"name": name} for name in ("PrioritySort", "DefaultBinder", *names)]
    return {
        "schedulerName": MARKER,
        "plugins": {"multiPoint": {"enabled": plugins, "disabled": [{"name": "*"}]}},
    }


SCHEDULER_PROFILE = _only("NodeAffinity", "InterPodAffinity")
MOORAGE_PROFILE = _only("Stamps")
SEEN_BY_SCHEDULER = "node(s) didn't match pod anti-affinity rules"


def stamp(plane, value, idle):
    """Stamp every marker, and return those that are in play."""
    change = {"metadata": {"labels": {"stamp": value}}}
    stamped = [plane.patch(each, change) for each in (*IN_PLAY, *idle)]
    for item in stamped:
        item["metadata"].pop("managedFields", None)
    return stamped[: len(IN_PLAY)]


def probe(name, value):
    """Return a pod that reaches the stamped node, and is repelled there by the stamped pod."""
    term = {"topologyKey": MARKER, "labelSelector": {"matchLabels": {"stamp": value}}}
    spec = {
        "schedulerName": MARKER,
        "containers": _CONTAINERS,
        "nodeSelector": {"stamp": value},
        "affinity": {"podAntiAffinity": {REQUIRED: [term]}},
    }
    return manifest("Pod", name, MARKER, spec=spec)
