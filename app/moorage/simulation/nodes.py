"""What happens to a node that joins a cluster, is cordoned, or dies."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.documents.faults import Json, shown
from moorage.kube.names import HOSTNAME, LONGEST_LABEL
from moorage.kube.node import Node
from moorage.kube.node_health import UNREACHABLE
from moorage.kube.pod import Pod
from moorage.kube.selectors import Labels
from moorage.kube.taints import Taint, Toleration
from moorage.kube.validation.formats import DNS_SUBDOMAIN
from moorage.simulation.admission.classes import JUST_NOW

UNSCHEDULABLE = "node.kubernetes.io/unschedulable"

_PLATFORM = {"os": "linux", "arch": "amd64"}
_SHOWN = 70
_OF_THE_TYPE = ("allocatable", "capacity", "declaredFeatures")
# Labels by which storage drivers tie a volume to one node, such as topology.topolvm.io/node.
_NAMES_A_NODE = re.compile(r".+/(.*[-.])?(node|host)-?(name|id)?", re.IGNORECASE)
# Taints that tell of one node's health, or of its removal.
_PASSING = (
    *("node.kubernetes.io/", "karpenter.sh/disrupt"),
    *("ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"),
)


def joining(nodes: Iterable[Node], cluster: Cluster, warnings: list[str]) -> Iterator[Node]:
    """Yield each node with the labels that its kubelet would give it, for the caller to add."""
    present = Nodes(cluster)
    usual = {
        part: _commonest(node.labels.get(f"kubernetes.io/{part}") for node in present) or default
        for part, default in _PLATFORM.items()
    }
    hosts = {node.labels.get(HOSTNAME): node.name for node in present}
    for node in nodes:
        labels = dict(node.labels)
        for part, default in usual.items():
            value = labels.setdefault(f"kubernetes.io/{part}", default)
            labels.setdefault(f"beta.kubernetes.io/{part}", value)
        if HOSTNAME in labels and (other := hosts.get(labels[HOSTNAME], node.name)) != node.name:
            warnings.append(_relabelled(node, HOSTNAME, other))
            del labels[HOSTNAME]
        for key in _naming_another(labels, node.name, cluster):
            warnings.append(_relabelled(node, key, labels[key]))
            labels[key] = node.name
        if rule := _registration_problem(node.name, labels):
            name = shown(node.name if len(node.name) <= _SHOWN else f"{node.name[:_SHOWN]}...")
            warnings.append(f"no kubelet could register the added node {name}: {rule}")
        # Even if it is no label value: a node without a hostname escapes anti-affinity.
        hosts[labels.setdefault(HOSTNAME, node.name)] = node.name
        manifest = node.manifest
        manifest["metadata"]["labels"] = labels
        yield Node.parse(manifest)


def new_like(node: Node, name: str) -> Node:
    """Return a new node with another's labels, size and taints, but not its condition."""
    manifest = node.manifest
    old = (node.name, node.labels[HOSTNAME]) if HOSTNAME in node.labels else ()
    own = {
        key: name for key in filter(_NAMES_A_NODE.fullmatch, node.labels) if node.labels[key] in old
    }
    metadata: Json = {"name": name, "labels": {**node.labels, **own, HOSTNAME: name}}
    metadata |= {"annotations": dict(node.annotations)} if node.annotations else {}
    taints = [t for t in manifest["spec"].get("taints") or () if not t["key"].startswith(_PASSING)]
    status = {field: value for field, value in manifest["status"].items() if field in _OF_THE_TYPE}
    spec = {"taints": taints} if taints else {}
    return Node.parse({"metadata": metadata, "spec": spec, "status": status})


def cordoned(node: Node) -> Node:
    """Return a node as `kubectl cordon` leaves it."""
    return _tainted(node, [Taint(UNSCHEDULABLE, "", "NoSchedule")], {"unschedulable": True})


def unreachable(node: Node) -> Node:
    """Return a node as it is once its kubelet has been silent for a while."""
    return _tainted(
        node, [Taint(UNREACHABLE, "", each) for each in ("NoSchedule", "NoExecute")], {}
    )


def belongs_to_its_node(pod: Pod) -> bool:
    """Whether a pod is a DaemonSet's or a kubelet's own, which no drain moves."""
    is_daemon = pod.owner is not None and pod.owner.kind in ("DaemonSet", "Node")
    return is_daemon or "kubernetes.io/config.mirror" in pod.annotations


def must_move(pod: Pod) -> bool:
    """Whether a pod needs another node once its own is drained or has failed."""
    return not (pod.terminating or belongs_to_its_node(pod))


def outlasts_its_node(pod: Pod) -> bool:
    """Whether a pod tolerates an unreachable node for ever, and so is never replaced."""
    taint = Taint(UNREACHABLE, "", "NoExecute")
    listed = pod.spec.get("tolerations") or ()
    first = next((each for each in listed if Toleration.parse(each).tolerates(taint)), None)
    return first is not None and first.get("tolerationSeconds") is None


def terminating(pod: Pod, name: str) -> Pod:
    """Return a deleted pod as it stays on its node, until a kubelet confirms that it has ended."""
    manifest = pod.manifest
    metadata = manifest["metadata"] | {"name": name, "deletionTimestamp": JUST_NOW}
    return Pod(manifest | {"metadata": metadata}).compacted()


def _naming_another(labels: Labels, name: str, cluster: Cluster) -> Iterator[str]:
    """Yield the keys of the labels that were copied from the node which they name."""
    for key in filter(_NAMES_A_NODE.fullmatch, labels):
        other = cluster.node(labels[key])
        if other and other.name != name and other.labels.get(key) == other.name:
            yield key


def _relabelled(node: Node, key: str, other: str) -> str:
    return f'the added node "{node.name}" had the {key} label of "{other}", and gets its own name'


def _registration_problem(name: str, labels: Labels) -> str | None:
    if HOSTNAME not in labels and len(name) > LONGEST_LABEL:
        return f"its {HOSTNAME} label must be no more than {LONGEST_LABEL} characters"
    return DNS_SUBDOMAIN.problem(name)


def _tainted(node: Node, taints: list[Taint], more: Json) -> Node:
    manifest = node.manifest
    added = [{"key": each.key, "effect": each.effect} for each in taints if each not in node.taints]
    manifest["spec"] |= {"taints": (manifest["spec"].get("taints") or []) + added} | more
    return Node.parse(manifest)


def _commonest(values: Iterable[str | None]) -> str | None:
    counted = Counter(filter(None, values))
    return max(sorted(counted), key=counted.__getitem__, default=None)
