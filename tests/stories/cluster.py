"""A control plane with its controllers, which can tell when it has settled."""

import itertools
import json
import re
import subprocess
import time
from functools import partial

from tests.harness.controlplane import ControlPlane
from tests.harness.programs import KUBERNETES, conda_program, wait_for
from tests.stories.mirror import Mirror
from tests.stories.objects import (
    CONTROLLERS,
    PATHS,
    condition,
    is_live,
    manifest,
    name_of,
    node_of,
    path_of,
    pods_at_once,
)
from tests.stories.stand_ins import Kubelets, provision

NAMESPACES = ("shop", "lab")
RANK = "example.com/rank"
"""A node label from 1 to 9. Of nodes with equal scores, kube-scheduler takes the lowest."""

_RUNNING = (
    "deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job",
    "disruption", "resourcequota", "persistentvolume-binder", "taint-eviction",
)  # fmt: skip
_DEFAULT_WEIGHTS = {
    "TaintToleration": 3, "PodTopologySpread": 2, "InterPodAffinity": 2,
    "NodeResourcesFit": 1, "NodeResourcesBalancedAllocation": 1, "ImageLocality": 1,
}  # fmt: skip
# kube-scheduler's metrics are read at every step, and these are most of their bulk.
_NO_HISTOGRAMS = "--disabled-metrics=" + ",".join([
    "scheduler_plugin_execution_duration_seconds", "scheduler_event_handling_duration_seconds",
    "scheduler_framework_extension_point_duration_seconds",
    "scheduler_pod_scheduling_sli_duration_seconds",
])  # fmt: skip
_QUIET = 0.08
_TIMER = 1.3
"""The Job controller and the volume binder act on timers of one second, which no metric shows."""


def _scheduler_config():
    """Return the defaults, with ties broken by `RANK`. No story has a preferred node affinity."""
    weights = {name: 1000 * weight for name, weight in _DEFAULT_WEIGHTS.items()}
    scorers = [{"name": n, "weight": w} for n, w in (weights | {"NodeAffinity": 1}).items()]
    ranks = [
        {
            "weight": 100 - 10 * rank,
            "preference": {
                "matchExpressions": [{"key": RANK, "operator": "In", "values": [str(rank)]}]
            },
        }
        for rank in range(1, 10)
    ]
    added = {"addedAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": ranks}}
    profile = {
        "plugins": {"score": {"enabled": scorers}},
        "pluginConfig": [{"name": "NodeAffinity", "args": added}],
    }
    return {"profiles": [profile], "podInitialBackoffSeconds": 1, "podMaxBackoffSeconds": 1}


def _total(page, pattern):
    return sum(map(float, re.findall(rf"\n{pattern} (\S+)", page)))


def _is_built_in(item):
    if item["kind"] == "PriorityClass":
        return name_of(item).startswith("system-")
    return item["kind"] == "Namespace" or item["metadata"].get("namespace") == "default"


class Cluster:
    def __init__(self):
        # A failed node's pods are deleted at once, not after five minutes.
        flags = ["--default-unreachable-toleration-seconds=0"]
        self.plane = ControlPlane(full_admission=True, apiserver_flags=flags)
        self.mirror = Mirror(self.plane)
        self.kubelets = Kubelets(self.plane, self.mirror)
        self.mirror.listeners.append(partial(provision, self.plane))
        self._kubectl = conda_program("kubectl", f"kubernetes-client={KUBERNETES}")
        self._nudges = itertools.count(1000)

    def __enter__(self):
        plane = self.plane.__enter__()
        try:
            for name in NAMESPACES:
                plane.create(manifest("Namespace", name))
            plane.start_controllers(_RUNNING, "--pvclaimbinder-sync-period=1s")
            # Evicting in the background would leave a moment in which nothing seems to be due.
            gates = "--feature-gates=SchedulerAsyncPreemption=false"
            plane.start_scheduler(_scheduler_config(), gates, _NO_HISTOGRAMS)
            self.mirror.start()
            self._await_controllers()
        except BaseException:
            plane.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.plane.__exit__()

    def _await_controllers(self):
        spec = {"hard": {"pods": "1"}}
        quota = self.plane.create(manifest("ResourceQuota", "probe", NAMESPACES[0], spec=spec))
        wait_for(lambda: self.plane.get(quota)["status"].get("used"), "quota controller", every=0.2)
        self.settle(_TIMER)

    def kubectl(self, *arguments, items=None):
        """Run kubectl on these manifests. Return what it said if it failed."""
        command = [self._kubectl, "--kubeconfig", self.plane.kubeconfig]
        command += ["--cache-dir", self.plane.dir / "kubectl", *arguments]
        text = items and json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        return done.stderr if done.returncode else ""

    def dump(self):
        """Return every object, as `kubectl get` lists it."""
        items = []
        for kind, path in PATHS.items():
            listed = self.plane.api.get(path).raise_for_status().json()
            for item in listed["items"]:
                item["metadata"].pop("managedFields", None)
                items.append({"apiVersion": listed["apiVersion"], "kind": kind} | item)
        return items

    def clear(self):
        """Delete all that a story made."""
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        while any(not _is_built_in(item) for item in self.mirror.all(*PATHS)):
            for kind in PATHS:
                for item in self.mirror.all(kind):
                    if not _is_built_in(item):
                        self.plane.api.delete(path_of(item), params=options)
            self._await(lambda: self._is_quiet(_QUIET) and self._is_idle(), "end of deletions")
        self.kubelets.dead.clear()

    def settle(self, quiet=_QUIET):
        """Wait until no controller, scheduler or kubelet has anything left to do."""
        self.mirror.changed_at = time.monotonic()  # The caller's last write may be on its way.

        def settled():
            return (
                self._is_quiet(quiet)
                and not any(self._unanswered())
                and self._is_quiet(_TIMER if self._may_wait_for_timer() else quiet)
                and self._is_idle()
                and self._is_quiet(quiet)
            )

        self._await(settled, "settled cluster")

    def settle_for_good(self):
        """Settle, and cut short the back-off of each controller whose pods were refused."""
        self.settle()
        while refused := list(self._backing_off()):
            before = self._pods()
            for item in refused:
                note = {"example.com/nudge": str(next(self._nudges))}
                self.plane.patch(item, {"metadata": {"annotations": note}})
            self.settle()
            if self._pods() == before:
                break

    def take_turns(self, change):
        """Make a change, and let the controllers and the scheduler answer it in turns."""
        with self.plane.paused("scheduler"):
            change()
            self._end_turn()
        before = None
        while before != (before := self._pods()):
            for waiting in ("controllers", "scheduler"):
                with self.plane.paused(waiting):
                    self._end_turn()

    def _end_turn(self):
        self.mirror.changed_at = time.monotonic()
        self._await(lambda: self._is_quiet(_TIMER), "end of a turn")

    def recount_quotas(self):
        """Have the quota controller do now what it does every five minutes."""
        for quota in self.mirror.all("ResourceQuota"):
            self.plane.patch(quota, {"spec": {"hard": {"count/secrets": str(next(self._nudges))}}})

    def _await(self, condition, what):
        try:
            wait_for(condition, what, seconds=40)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; waiting for {list(self._unanswered())}") from None

    def _pods(self):
        return {(pod["metadata"]["uid"], node_of(pod)) for pod in self.mirror.all("Pod")}

    def _is_quiet(self, seconds):
        return time.monotonic() - self.mirror.changed_at > seconds

    def _is_idle(self):
        """Whether the controllers' and the scheduler's own metrics show no work."""
        page = self.plane.metrics_of("controllers")
        # The volume binder's queues go round every second, and are covered by `_TIMER`.
        queue = r'\{name="(?!claims|volumes).*\}'
        added = _total(page, f"workqueue_adds_total{queue}")
        if added != _total(page, f"workqueue_work_duration_seconds_count{queue}"):
            return False
        busy = r'scheduler_(?:pending_pods\{queue="(?:active|backoff)"|goroutines\{.*)\}'
        return not _total(self.plane.metrics_of("scheduler"), busy)

    def _unanswered(self):
        """Yield the objects whose last change somebody has yet to act on."""
        for pod in self.mirror.all("Pod"):
            untried = is_live(pod) and not node_of(pod) and not condition(pod, "PodScheduled")
            if untried or self.kubelets.owes(pod):
                yield path_of(pod)
        for item in self.mirror.all(*CONTROLLERS, "PodDisruptionBudget"):
            seen = item["status"].get("observedGeneration")
            # These two write no status while they fail to create a pod.
            may_stay_behind = item["kind"] in ("StatefulSet", "DaemonSet")
            if seen != item["metadata"]["generation"] and not may_stay_behind:
                yield path_of(item)
        for quota in self.mirror.all("ResourceQuota"):
            if quota["status"].get("hard") != quota["spec"]["hard"]:
                yield path_of(quota)

    def _may_wait_for_timer(self):
        for claim in self.mirror.all("PersistentVolumeClaim"):
            if claim["status"]["phase"] == "Pending" and not self._waits_for_pod(claim):
                return True
        return any(self._is_short(job) for job in self.mirror.all("Job"))

    def _waits_for_pod(self, claim):
        return any(
            name_of(each) == claim["spec"].get("storageClassName")
            and each["volumeBindingMode"] == "WaitForFirstConsumer"
            for each in self.mirror.all("StorageClass")
        )

    def _is_short(self, job):
        live = sum(map(is_live, self.mirror.owned(job)))
        return live != pods_at_once(job["spec"]) and not condition(job, "Failed")

    def _backing_off(self):
        for item in self.mirror.all("ReplicaSet", "ReplicationController"):
            if item["status"]["replicas"] < item["spec"]["replicas"]:
                yield item
        for item in self.mirror.all("StatefulSet"):
            if sum(map(is_live, self.mirror.owned(item))) < item["spec"]["replicas"]:
                yield item
        for item in self.mirror.all("DaemonSet"):
            status = item["status"]
            if status.get("updatedNumberScheduled", 0) < status["desiredNumberScheduled"]:
                yield item
        yield from filter(self._is_short, self.mirror.all("Job"))
