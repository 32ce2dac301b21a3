"""A story while its features are being added."""

import copy
import json
from dataclasses import dataclass, field

from tests.stories.cluster import NAMESPACES
from tests.stories.objects import manifest, name_of, pods_at_once

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
DEDICATED = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}
SIZES = (500, 750, 1000, 1500)
"""What a pod may request, in millicores."""

_NAMES = "api cache cart index ledger logs mailer metrics queue render search web".split()  # noqa: SIM905


@dataclass(frozen=True)
class Story:
    name: str
    summary: str
    setup: list
    """Lists of objects to create. The cluster settles after each list."""
    request: dict


def pod_spec(item):
    if item["kind"] == "Pod":
        return item["spec"]
    return item["spec"].get("jobTemplate", item)["spec"]["template"]["spec"]


def container(item):
    return pod_spec(item)["containers"][0]


def requests(cpu):
    return {"requests": {"cpu": f"{cpu}m", "memory": "256Mi"}}


@dataclass
class Workload:
    """A workload as it runs, as it is applied, or both."""

    cpu: int
    before: dict | None = None
    after: dict | None = None
    is_valid: bool = True
    edits: list = field(default_factory=list)
    """What others did to it since it was last applied, as functions of the live object."""

    @property
    def versions(self):
        return [item for item in (self.before, self.after) if item]

    @property
    def kind(self):
        return self.versions[0]["kind"]

    @property
    def selector(self):
        return {"matchLabels": {"app": name_of(self.versions[0])}}

    def applied(self):
        """Return the manifest in the request, putting it there if need be."""
        self.after = self.after or copy.deepcopy(self.before)
        return self.after

    def live(self):
        item = copy.deepcopy(self.before)
        last = json.dumps(self.before, sort_keys=True, separators=(",", ":")) + "\n"
        item["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": last}
        for edit in self.edits:
            edit(item)
        return item


class Draft:
    def __init__(self, rng):
        self.rng = rng
        self.home, self.elsewhere = rng.sample(NAMESPACES, 2)
        self._names = rng.sample(_NAMES, len(_NAMES))
        self.nodes = [self.node(number) for number in range(1, rng.randint(3, 5) + 1)]
        if len(self.nodes) > 3 and self.chance(0.3):
            self.nodes[-1]["spec"] = {"taints": [DEDICATED]}
        self.workloads, self.request = [], {}
        self.early, self.late, self.sent = [], [], []
        """Other objects: there before the residents, made after them, or in the request."""
        if self.chance(0.4):
            self.resident("Deployment", rng.randint(1, 3), namespace=self.elsewhere)

    def chance(self, probability):
        return self.rng.random() < probability

    def node(self, number):
        room = {"cpu": self.rng.choice("2344"), "memory": "16Gi", "pods": "110"}
        ready = [{"type": "Ready", "status": "True"}]
        status = {"allocatable": room, "capacity": room, "conditions": ready}
        node = manifest("Node", f"node-{number}", status=status)
        node["metadata"]["labels"] = {
            ZONE: f"z{number % 3}",
            "pool": "old" if number < 3 else "new",
        }
        return node

    def count(self, item):
        """Return about how many pods a manifest makes."""
        if not item:
            return 0
        if item["kind"] in ("Job", "CronJob"):
            return pods_at_once(item["spec"].get("jobTemplate", item)["spec"])
        return len(self.nodes) if item["kind"] == "DaemonSet" else item["spec"].get("replicas", 1)

    def room(self, cpu):
        """Return about how many more pods of this size fit beside all the workloads so far."""
        usable = [node for node in self.nodes if "spec" not in node]
        slots = sum(int(node["status"]["allocatable"]["cpu"]) * 1000 // cpu for node in usable)
        taken = sum(self.count(each.versions[-1]) * each.cpu for each in self.workloads)
        return max(0, slots - -(-taken // cpu))

    def replicas(self, cpu, most=8):
        """Return a count that is small, or near to what fills the cluster."""
        near = self.room(cpu) + self.rng.choice([-2, -1, 0, 0, 1])
        return max(1, min(most, near if self.chance(0.6) else min(near, self.rng.randint(2, 4))))

    def _manifest(self, kind, count, cpu, namespace):
        name = self._names.pop()
        labels = {"app": name}
        main = {"name": "main", "image": f"example.com/{name}:1", "resources": requests(cpu)}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [main]}}
        item = manifest(kind, name, namespace or self.home)
        spec = {"replicas": count, "selector": {"matchLabels": labels}, "template": template}
        match kind:
            case "Pod":
                item["metadata"]["labels"], spec = labels, template["spec"]
            case "Job" | "CronJob":
                template["spec"]["restartPolicy"] = "Never"
                spec = {"parallelism": count, "template": template}
                if kind == "CronJob":
                    spec = {"schedule": "0 3 * * *", "jobTemplate": {"spec": spec}}
            case "DaemonSet":
                del spec["replicas"]
            case "ReplicationController":
                spec["selector"] = labels
        return item | {"spec": spec}

    def _add(self, version, kind, count, cpu, namespace):
        cpu = cpu or self.rng.choice(SIZES[:2] if kind == "DaemonSet" else SIZES)
        count = count or self.replicas(cpu, most=5 if kind in ("StatefulSet", "Job") else 8)
        self.workloads.append(
            Workload(cpu, **{version: self._manifest(kind, count, cpu, namespace)})
        )
        return self.workloads[-1]

    def resident(self, kind, count=None, cpu=None, namespace=None):
        """Add a workload that already runs."""
        return self._add("before", kind, count, cpu, namespace)

    def new(self, kind, count=None, cpu=None):
        """Add a workload that the request creates."""
        return self._add("after", kind, count, cpu, None)

    def at_home(self):
        valid = (each for each in self.workloads if each.is_valid)
        return [each for each in valid if each.versions[0]["metadata"]["namespace"] == self.home]

    def some_resident(self, *kinds):
        """Return a resident of one of these kinds, mostly one that another feature has made."""
        known = [each for each in self.at_home() if each.before and each.kind in kinds]
        if known and self.chance(0.8):
            return self.rng.choice(known)
        return self.resident(self.rng.choice(kinds))

    def subject(self):
        """Return a workload for a circumstance to bear on, and the versions to change."""
        known = self.at_home() or [self.new("Deployment")]
        chosen = self.rng.choice([each for each in known if each.after] or known)
        rolls = chosen.after and chosen.kind in ("Deployment", "StatefulSet", "DaemonSet")
        return chosen, [chosen.after] if rolls and self.chance(0.3) else chosen.versions

    def provide(self, items, users=None):
        """Add objects in time for these manifests, or at any time if none is given."""
        times = [self.early, self.early, self.late, self.sent]
        if users is not None:
            used_before = any(each.before is user for each in self.workloads for user in users)
            times = [self.early] if used_before else [self.early, self.sent]
        self.rng.choice(times).extend(items)

    def finished(self, name, summary):
        residents = [[each.live()] for each in self.workloads if each.before]
        setup = [step for step in (self.nodes + self.early, *residents, self.late) if step]
        pods = copy.deepcopy(self.sent + [each.after for each in self.workloads if each.after])
        if "namespace" in self.request:
            for item in pods:
                item["metadata"].pop("namespace", None)
        return Story(name, summary, setup, ({"pods": pods} if pods else {}) | self.request)
