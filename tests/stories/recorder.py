"""Carrying out a story on a real cluster, and writing down what came of it."""

import itertools
import time
from dataclasses import dataclass
from functools import partial

from tests.harness.programs import KUBERNETES, wait_for
from tests.stories.cluster import RANK
from tests.stories.objects import (
    WORKLOADS,
    condition,
    is_daemon,
    is_live,
    manifest,
    name_of,
    node_of,
    path_of,
    row_name,
    target_of,
)
from tests.stories.outcome import outcome


@dataclass(frozen=True)
class Pace:
    """One way in which the races of a request could go."""

    stepwise: bool = False
    """Whether the cluster settles after each added node, workload and eviction."""
    backward: bool = False
    """Whether those come last first, and tied nodes are taken last first."""
    kubelet_delay: float = 0
    in_turns: bool = False
    """Whether the scheduler and the controllers wait for each other, as when they are busy."""


PACES = (
    Pace(),
    Pace(stepwise=True, backward=True, kubelet_delay=0.05),
    Pace(stepwise=True),
    Pace(in_turns=True),
)


def record(cluster, story, runs):
    """Return the story's case, or None if the cluster did not end the same way in every run."""
    case = None
    for pace in itertools.islice(itertools.cycle(PACES), runs):
        run = Run(cluster, story, pace)
        run.build()
        before = None if case else cluster.dump()
        want, said = run.carry_out()
        case = case or {
            "name": story.name,
            "story": story.summary,
            "recorded_with": KUBERNETES,
            "cluster": before,
            "request": story.request,
            "want": want,
            "cluster_said": said,
        }
        if want != case["want"]:
            return None
    return case


class Run:
    def __init__(self, cluster, story, pace):
        self._cluster, self._story, self._pace = cluster, story, pace
        self._plane, self._mirror, self._kubelets = cluster.plane, cluster.mirror, cluster.kubelets
        self._request = story.request
        self._added = {name_of(node) for node in self._request.get("addNodes", ())}
        self._rows, self._said = {}, {}

    def build(self):
        """Make the cluster that the request finds."""
        self._cluster.clear()
        self._kubelets.delay = 0
        for step in self._story.setup:
            for item in step:
                self._create(item)
            self._cluster.settle()

    def carry_out(self):
        """Do what the request asks, in the order that Moorage defines, and return the outcome."""
        self._kubelets.delay = self._pace.kubelet_delay
        if self._pace.backward:
            for node in self._mirror.all("Node"):
                self._plane.patch(node, {"metadata": {"labels": self._rank(node, backward=True)}})
        drained, failed = self._selected("removeNodes"), self._selected("failNodes")
        self._mirror.listeners.append(self._notice)
        try:
            for name in drained:
                self._kubelets.cordon(name)
            self._fail(failed)
            self._add_nodes()
            self._apply()
            blocked = self._drain(drained)
        finally:
            self._mirror.listeners.remove(self._notice)
        want, said = outcome(self._mirror, self._rows, drained, failed, blocked)
        return want, said | self._said

    def _in_steps(self, items):
        items = items[::-1] if self._pace.backward else items
        return [[item] for item in items] if self._pace.stepwise else [items] * bool(items)

    def _rank(self, node, backward):
        number = int(name_of(node).rpartition("-")[2])
        return {RANK: str(10 - number if backward else number)}

    def _create(self, item, backward=False):
        if item["kind"] == "Node":
            # The first three are a kubelet's.
            labels = {"kubernetes.io/hostname": name_of(item), "kubernetes.io/os": "linux"}
            labels |= {"kubernetes.io/arch": "amd64"} | self._rank(item, backward)
            labels |= item["metadata"]["labels"]
            item = item | {"metadata": item["metadata"] | {"labels": labels}}
        reply = self._plane.api.post(path_of(item).rpartition("/")[0], json=item)
        # Admission may refuse a resident, and the story then goes on without it.
        if not (item["kind"] in WORKLOADS and reply.status_code in (403, 422)):
            assert reply.is_success, reply.text

    def _selected(self, field):
        names = set()
        for entry in self._request.get(field, ()):
            if isinstance(entry, str):
                names.add(entry)
            else:
                listed = self._plane.api.get("/api/v1/nodes", params=entry).raise_for_status()
                names.update(map(name_of, listed.json()["items"]))
        return names

    def _add_row(self, pod):
        owner = self._mirror.top_owner(pod)
        self._rows.setdefault(row_name(owner), owner)

    def _notice(self, _, item):
        if item["kind"] == "Pod":
            preempted = condition(item, "DisruptionTarget").get("reason") == "PreemptionByScheduler"
            if (preempted and node_of(item)) or target_of(item) in self._added:
                self._add_row(item)

    def _pods_on(self, nodes):
        pods = (pod for pod in self._mirror.all("Pod") if node_of(pod) in nodes)
        return [pod for pod in pods if is_live(pod) and not is_daemon(pod)]

    def _fail(self, nodes):
        if not nodes:
            return
        lost = self._pods_on(nodes)
        for pod in lost:
            self._add_row(pod)
        evictions = [self._kubelets.fail(name) for name in nodes]
        self._cluster.settle()
        for evict in evictions:
            evict()
        wait_for(lambda: not self._pods_on(nodes), "eviction from the failed nodes")
        if self._mirror.all("ResourceQuota"):
            # A pod that is stuck terminating counts until its grace period has passed twice.
            for pod in lost:
                self._plane.delete(pod, grace=1)
            time.sleep(2.1)
            self._cluster.recount_quotas()
        if self._pace.stepwise or not self._added:
            self._cluster.settle_for_good()

    def _add_nodes(self):
        for nodes in self._in_steps(self._request.get("addNodes", [])):
            self._change(partial(self._join, nodes))
        if self._added:
            self._note_refused_daemons()

    def _join(self, nodes):
        for node in nodes:
            self._create(node, self._pace.backward)

    def _note_refused_daemons(self):
        """Give a row to each DaemonSet that wants a pod on an added node, but could make none."""
        for item in self._mirror.all("DaemonSet"):
            selector = item["spec"]["template"]["spec"].get("nodeSelector", {}).items()
            nodes = self._request["addNodes"]
            if any(selector <= node["metadata"]["labels"].items() for node in nodes):
                self._rows.setdefault(row_name(item), item)

    def _apply(self):
        items = self._request.get("pods", [])
        namespace = self._request.get("namespace")
        workloads = [item for item in items if item["kind"] in WORKLOADS]
        others = [item for item in items if item["kind"] not in WORKLOADS]
        for step in [others] * bool(others) + self._in_steps(workloads):
            self._change(partial(self._send, step, namespace))
        self._rows |= {row_name(item, namespace): item for item in workloads}

    def _send(self, step, namespace):
        flags = ["--namespace", namespace] if namespace else []
        # Neither flag changes what is sent. They save reading the OpenAPI documents.
        quick = ["--validate=false", "--openapi-patch=false"]
        if said := self._cluster.kubectl("apply", *flags, *quick, "-f", "-", items=step):
            self._said["kubectl"] = said
        for item in step:
            if item["kind"] == "CronJob":
                self._cluster.kubectl(
                    "create", "job", f"{name_of(item)}-run", f"--from=cronjob/{name_of(item)}",
                    "--namespace", namespace or item["metadata"]["namespace"],
                )  # fmt: skip

    def _change(self, change):
        if self._pace.in_turns:
            self._cluster.take_turns(change)
        else:
            change()
        self._cluster.settle_for_good()

    def _drain(self, nodes):
        """Evict as `kubectl drain --ignore-daemonsets --force` does. Return whether it is stuck."""
        left = sorted(self._pods_on(nodes), key=lambda pod: (node_of(pod), name_of(pod)))
        for pod in left:
            self._add_row(pod)
        while left:
            refused = []
            for pods in self._in_steps(left):
                kept = [pod for pod in pods if not self._evict(pod)]
                if kept != pods:
                    self._cluster.settle_for_good()
                refused += kept
            if len(refused) == len(left):
                return True
            left = refused
        return False

    def _evict(self, pod):
        metadata = pod["metadata"]
        eviction = manifest("Pod", name_of(pod), metadata["namespace"])
        eviction |= {"apiVersion": "policy/v1", "kind": "Eviction"}
        if not any(each["metadata"]["uid"] == metadata["uid"] for each in self._mirror.all("Pod")):
            return True
        reply = self._plane.api.post(f"{path_of(pod)}/eviction", json=eviction)
        if not reply.is_success:
            self._said["drain"] = reply.json()["message"]
        return reply.is_success or reply.status_code == 404
