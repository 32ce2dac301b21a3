"""What a node's Ready condition means where no node controller turns it into taints."""

from dataclasses import replace
from types import MappingProxyType

from moorage.documents.faults import Json
from moorage.kube.node import Node
from moorage.kube.taints import Taint

NOT_READY, UNREACHABLE = "node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"

_EXPIRED = "LeaseExpired"


def by_its_conditions(node: Node) -> Node:
    """Return a node as scheduling must see it. Its manifest stays as it was written.

    One that is not Ready has the node controller's taint. One that is silent has no room for any
    pod, whatever that tolerates.
    """
    if (status := readiness(node)) == "True":
        return node
    taint = Taint(NOT_READY if status == "False" else UNREACHABLE, "", "NoSchedule")
    node = replace(node, taints=tuple(dict.fromkeys((*node.taints, taint))))
    if is_silent(node):
        node.allocatable = MappingProxyType({**node.allocatable, "pods": 0})
    return node


def readiness(node: Node) -> str:
    """Return the status of a node's Ready condition, which is "True" if it has none."""
    ready = (each for each in _conditions(node, b'"Ready"') if each.get("type") == "Ready")
    return next((str(each.get("status")) for each in ready), "True")


def is_silent(node: Node | None) -> bool:
    """Whether a node's lease has expired."""
    conditions = _conditions(node, _EXPIRED.encode()) if node else ()
    return any(each.get("type") == _EXPIRED for each in conditions)


def silenced(node: Node) -> Node:
    """Return a node as it is once its lease has expired."""
    if is_silent(node):
        return node
    conditions = _conditions(node)
    if readiness(node) == "True":
        conditions = [each for each in conditions if each.get("type") != "Ready"]
        conditions.append({"type": "Ready", "status": "Unknown", "reason": _EXPIRED})
    return _with(node, [*conditions, {"type": _EXPIRED, "status": "True"}])


def revived(node: Node) -> Node:
    """Undo `silenced`."""
    if not is_silent(node):
        return node
    kept = (each for each in _conditions(node) if each.get("type") != _EXPIRED)
    ready = {"type": "Ready", "status": "True"}
    return _with(node, [ready if each.get("reason") == _EXPIRED else each for each in kept])


def _conditions(node: Node, word: bytes = b"") -> list[Json]:
    """Parsing is spared if a node's text lacks the word that is looked for."""
    listed = node.manifest["status"].get("conditions") if word in node.json else None
    return [each for each in listed or () if isinstance(each, dict)]


def _with(node: Node, conditions: list[Json]) -> Node:
    manifest = node.manifest
    manifest["status"]["conditions"] = conditions
    return Node.parse(manifest)
