"""The parts of a cluster that need machines: kubelets, node-lifecycle and a provisioner."""

import itertools
import json
import queue
import threading
import time
from contextlib import suppress

import httpx

from tests.stories.objects import manifest, name_of, node_of, path_of

PROVISIONER = "disks.example.com"
_DAY = 86400


def _stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Kubelets:
    """A bound pod is ready, and a deleted one is gone, `delay` seconds later."""

    def __init__(self, plane, mirror):
        self._plane, self._mirror = plane, mirror
        self.delay, self.dead = 0, set()
        # Preemption breaks ties by start time, so no two pods get the same second.
        self._clock = itertools.count(int(time.time()) - 30 * _DAY)
        self._due = queue.SimpleQueue()
        mirror.listeners.append(self._notice)
        threading.Thread(target=self._work, daemon=True).start()

    def owes(self, pod):
        """Whether this pod's kubelet has yet to start it or to remove it."""
        if not node_of(pod) or node_of(pod) in self.dead:
            return False
        deleted = pod["metadata"].get("deletionGracePeriodSeconds")
        return bool(deleted) or pod["status"]["phase"] == "Pending"

    def cordon(self, name):
        taint = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
        self._taint(name, [taint], unschedulable=True)

    def fail(self, name):
        """Do what the node-lifecycle controller does once a kubelet has fallen silent."""
        self.dead.add(name)
        unknown = [{"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}]
        self._plane.patch(manifest("Node", name), {"status": {"conditions": unknown}}, "/status")
        key = "node.kubernetes.io/unreachable"
        self._taint(name, [{"key": key, "effect": "NoSchedule"}])
        for pod in self._mirror.all("Pod"):
            if node_of(pod) == name:
                self._set_status(pod, "False")
        return lambda: self._taint(name, [{"key": key, "effect": "NoExecute"}])

    def _taint(self, name, taints, **spec):
        node = self._plane.get(manifest("Node", name))
        self._plane.patch(
            node, {"spec": {"taints": node["spec"].get("taints", []) + taints} | spec}
        )

    def _notice(self, change, item):
        if change != "DELETED" and item["kind"] == "Pod" and self.owes(item):
            self._due.put((time.monotonic() + self.delay, item))

    def _work(self):
        with suppress(httpx.TransportError):  # The API server has stopped.
            while True:
                due, pod = self._due.get()
                time.sleep(max(0, due - time.monotonic()))
                if pod["metadata"].get("deletionGracePeriodSeconds"):
                    self._remove(pod)
                else:
                    self._set_status(pod, "True", phase="Running")

    def _remove(self, pod):
        if pod["metadata"].get("finalizers"):
            # A Job waits before it replaces a pod, counting from this long-past time.
            self._set_status(pod, "False", phase="Failed")
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self._plane.api.request("DELETE", path_of(pod), json=options)

    def _set_status(self, pod, ready, **status):
        now = _stamp(next(self._clock))
        status["conditions"] = [{"type": "Ready", "status": ready, "lastTransitionTime": now}]
        status["startTime"] = pod["status"].get("startTime", now)
        self._plane.api.patch(
            f"{path_of(pod)}/status",
            content=json.dumps({"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}),
            headers={"Content-Type": "application/strategic-merge-patch+json"},
        )


def provision(plane, change, item):
    """Make a volume, which any node can reach, for a claim that waits for `PROVISIONER`."""
    if change == "DELETED" or item["kind"] != "PersistentVolumeClaim":
        return
    metadata, spec = item["metadata"], item["spec"]
    asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner")
    if asked != PROVISIONER or spec.get("volumeName"):
        return
    name = f"pvc-{metadata['uid']}"
    volume = {
        "storageClassName": spec["storageClassName"],
        "accessModes": spec["accessModes"],
        "capacity": spec["resources"]["requests"],
        "csi": {"driver": PROVISIONER, "volumeHandle": name},
        "claimRef": {"name": name_of(item), "namespace": metadata["namespace"]}
        | {"uid": metadata["uid"]},
    }
    # A second try for one claim is refused as a duplicate.
    plane.api.post(
        "/api/v1/persistentvolumes", json=manifest("PersistentVolume", name, spec=volume)
    )
