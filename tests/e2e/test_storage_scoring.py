"""1.37's VolumeBinding score, against kube-scheduler 1.34 with the gate that 1.37 turns on."""

import json
from random import Random

import pytest

from moorage.testing import Harness
from tests.differential.extender import Extender
from tests.differential.oracle import Oracle
from tests.differential.world import World
from tests.support import HOSTNAME, node, user, volume

NODES = tuple(f"node-{n}" for n in range(6))
CLASSES = {"local": "kubernetes.io/no-provisioner", "fast": "a.example", "slow": "a.example"}
CLASSES["untracked"] = "b.example"
MODES = {"accessModes": ["ReadWriteOnce"]}


def item(kind, name, group="storage.k8s.io/", **fields):
    return {"apiVersion": f"{group}v1", "kind": kind, "metadata": {"name": name}, **fields}


def storage(random):
    """No two volumes are the same size, and no node has two reports: those are ties upstream."""
    yield item("CSIDriver", "a.example", spec={"storageCapacity": True})
    for name, provisioner in CLASSES.items():
        mode = "WaitForFirstConsumer"
        yield item("StorageClass", name, provisioner=provisioner, volumeBindingMode=mode)
    for serial in range(24):
        size = str(random.randint(1, 60) * 2**30 + serial)
        made = volume(f"volume-{serial}", size, random.choice(NODES))
        made["spec"] |= MODES | {"hostPath": {"path": "/data"}}
        made["spec"]["storageClassName"] = random.choice(["local"] * 4 + ["fast", "untracked"])
        yield made | {"apiVersion": "v1", "status": {"phase": "Available"}}
    for on in NODES:
        for name in ("fast", "slow"):
            largest = {"maximumVolumeSize": "25Gi"} if random.random() < 0.3 else {}
            report = item(
                "CSIStorageCapacity", f"{on}-{name}", storageClassName=name,
                capacity=f"{random.choice([0, 15, 30, 70, 333])}Gi",
                nodeTopology={"matchLabels": {HOSTNAME: on}}, **largest,
            )  # fmt: skip
            report["metadata"]["namespace"] = "default"
            yield report
    for serial in range(16):
        size = str(random.randint(1, 24) * 2**30 + serial)
        spec = MODES | {"resources": {"requests": {"storage": size}}}
        spec["storageClassName"] = list(CLASSES)[serial % len(CLASSES)]
        claim = item("PersistentVolumeClaim", f"claim-{serial}", "", spec=spec)
        claim["metadata"]["namespace"] = "default"
        yield claim


def shape(random):
    at = sorted(random.sample(range(0, 101, 5), random.randint(2, 4)))
    return [{"utilization": each, "score": random.randint(0, 10)} for each in at]


class Gated:
    """The control plane, whose kube-scheduler starts with the gate on."""

    def __init__(self, plane):
        self._plane = plane

    def __getattr__(self, name):
        return getattr(self._plane, name)

    def start_scheduler(self, config, *flags):
        gate = "--feature-gates=StorageCapacityScoring=true"
        return self._plane.start_scheduler(config, *flags, gate)


@pytest.mark.parametrize("seed", range(4))
def test_volumes_are_scored_as_kube_scheduler_scores_them(control_plane, seed):
    random, world = Random(seed), World(control_plane)
    args = {"shape": shape(random)} if seed % 2 else {}
    profile = {"schedulerName": "default-scheduler", "plugins": {}}
    profile["pluginConfig"] = [{"name": "VolumeBinding", "args": args}]
    for each in (*map(node, NODES), *storage(random)):
        world.put(each)
    cluster = json.loads(json.dumps(world.all()))
    ours = Harness([], cluster, {"VolumeBinding": args}, kubernetes_version="1.37")
    seen = []
    with Extender() as extender:
        oracle = Oracle(Gated(control_plane), extender, [profile])
        try:
            oracle.start()
            for number in range(40):
                claims = [f"claim-{n}" for n in random.sample(range(16), random.randint(1, 4))]
                stored, real = oracle.ask(user(f"pod-{number}", *claims))
                scores = {n: s["VolumeBinding"] for n, s in ours.decide(stored).scores.items()}
                assert sorted(scores) == real["feasible"], claims
                if "scores" in real:
                    assert scores == real["scores"]["VolumeBinding"], claims
                    seen += scores.values()
        finally:
            oracle.stop()
            world.clear()
    assert len(seen) > 60
    assert len(set(seen)) > 3
