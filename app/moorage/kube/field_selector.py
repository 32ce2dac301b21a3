"""Field selectors on pods and nodes, as `kubectl --field-selector` takes them."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from moorage.documents.faults import invalid, shown
from moorage.kube.pod import Pod

_TERM = re.compile(r"\s*([\w.]+)\s*(==|!=|=)([^=]*)")
_MOST_TERMS = 20


def _phase(pod: Pod) -> str:
    written = (pod.manifest.get("status") or {}).get("phase")
    return str(written or ("Running" if pod.node_name else "Pending"))


POD_FIELDS: Mapping[str, Callable[[Any], str]] = {
    "metadata.name": lambda pod: pod.name,
    "metadata.namespace": lambda pod: pod.namespace,
    "spec.nodeName": lambda pod: pod.node_name,
    "spec.schedulerName": lambda pod: pod.spec.get("schedulerName") or "default-scheduler",
    "status.phase": _phase,
}
NODE_FIELDS: Mapping[str, Callable[[Any], str]] = {
    "metadata.name": lambda node: node.name,
    "spec.unschedulable": lambda node: str(node.unschedulable).lower(),
}


class FieldTerm(NamedTuple):
    """One field that must, or must not, have a value."""

    field: str
    read: Callable[[Any], str]
    value: str
    is_equal: bool

    def matches(self, item: object) -> bool:
        """Whether it holds for a pod or a node."""
        return (self.read(item) == self.value) == self.is_equal


def parse_fields(text: str, known: Mapping[str, Callable[[Any], str]]) -> list[FieldTerm]:
    """Read a selector such as `spec.nodeName=a,metadata.name!=b`, or raise InvalidInput."""
    terms = []
    for part in filter(None, text.split(",")):
        if not (term := _TERM.fullmatch(part)):
            raise invalid(f"{shown(part)} is not like metadata.name=web or metadata.name!=web")
        if term[1] not in known:
            raise invalid(f"{shown(term[1])} is not one of {', '.join(known)}")
        terms.append(FieldTerm(term[1], known[term[1]], term[3].strip(), term[2] != "!="))
    if len(terms) > _MOST_TERMS:
        raise invalid(f"has {len(terms)} terms; the limit is {_MOST_TERMS}")
    return terms
