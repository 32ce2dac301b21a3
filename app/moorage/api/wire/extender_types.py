"""kube-scheduler's extender types. The models describe them; the readers below are quicker."""

from typing import Any, TypeVar

import orjson
from pydantic import BaseModel, Field

from moorage.documents.faults import Json, invalid, shown, within
from moorage.documents.source import Source, load_json
from moorage.extender.modes import Victims
from moorage.kube import schema
from moorage.kube.pod import Pod

T = TypeVar("T")

_LARGEST_TYPED = 64 * 1024  # Any other form is slow to read, and the verbs read on the event loop.
_KINDS = {str: "a string", list: "a list", dict: "an object", int: "an integer"}


class NodeList(BaseModel):
    """Whole nodes, as kube-scheduler offers them."""

    items: list[schema.Node] | None = None


class ExtenderArgs(BaseModel):
    """A pod and the nodes that are offered for it."""

    Pod: schema.Pod
    Nodes: NodeList | None = Field(None, description="With `nodeCacheCapable: false`.")
    NodeNames: list[str] | None = Field(None, description="With `nodeCacheCapable: true`.")


class PassingNodes(BaseModel):
    """The whole nodes that pass, as they were sent."""

    items: list[Json]


class ExtenderFilterResult(BaseModel):
    """The nodes that pass, and the reason for each that does not."""

    Nodes: PassingNodes | None = None
    NodeNames: list[str] | None = None
    FailedNodes: dict[str, str] = {}
    FailedAndUnresolvableNodes: dict[str, str] = {}
    Error: str = ""


class HostPriority(BaseModel):
    """One node's score."""

    Host: str
    Score: int


class ExtenderBindingArgs(BaseModel):
    """The pod to bind, and its node."""

    PodName: str
    PodNamespace: str | None = None
    PodUID: str | None = None
    Node: str


class ExtenderBindingResult(BaseModel):
    """An empty `Error` means that the pod is bound."""

    Error: str = ""


class MetaPod(BaseModel):
    """A victim, by its UID."""

    UID: str


class MetaVictims(BaseModel):
    """The victims on one node, by UID."""

    Pods: list[MetaPod] | None = None
    NumPDBViolations: int = 0


class WholeVictims(BaseModel):
    """The victims on one node, as whole pods."""

    Pods: list[schema.Pod] | None = None
    NumPDBViolations: int = 0


class ExtenderPreemptionArgs(BaseModel):
    """A pod, and the victims that kube-scheduler proposes on each node."""

    Pod: schema.Pod
    NodeNameToVictims: dict[str, WholeVictims] | None = None
    NodeNameToMetaVictims: dict[str, MetaVictims] | None = None


class ExtenderPreemptionResult(BaseModel):
    """The nodes where preemption would work, with their victims."""

    NodeNameToMetaVictims: dict[str, MetaVictims]


class Fields:
    """An object whose keys match in any letter case, as they do in Go."""

    def __init__(self, value: object) -> None:
        if not isinstance(value, dict):
            raise invalid(f"must be a JSON object, not {shown(value)}")
        self._values = {key.lower(): item for key, item in value.items() if item is not None}

    @classmethod
    def of(cls, body: bytes) -> "Fields":
        """Read a request body. A small one may also be YAML."""
        try:
            return cls(load_json(body))
        except orjson.JSONDecodeError as error:
            if len(body) > _LARGEST_TYPED:
                raise invalid(f"not valid JSON at character {error.pos}: {error.msg}") from None
        documents = Source(body).documents
        if len(documents) != 1:
            raise invalid("the body must be one JSON object")
        return cls(documents[0])

    def get(self, name: str, kind: type[T]) -> T | None:
        """Return a field of this type, or None if it is absent or null."""
        value = self._values.get(name.lower())
        if value is not None and type(value) is not kind:
            raise invalid(f"must be {_KINDS[kind]}, not {shown(value)}", name)
        return value

    def require(self, name: str, kind: type[T]) -> T:
        """Return a field of this type, which must be there."""
        if (value := self.get(name, kind)) is None:
            raise invalid("is required", name)
        return value


def read_pod(fields: Fields) -> Pod:
    """Return a call's pod, validated."""
    manifest = fields.require("Pod", dict)
    with within("Pod"):
        pod = Pod.parse(manifest, limited=True)
    manifest["metadata"].pop("managedFields", None)
    pod.is_from_scheduler = True
    return pod


def read_whole_nodes(fields: Fields) -> list[Any] | None:
    """Return a call's whole nodes, not yet validated, or None if it has names."""
    if (whole := fields.get("Nodes", dict)) is None:
        return None
    with within("Nodes"):
        return Fields(whole).get("items", list) or []


def read_names(fields: Fields) -> list[str]:
    """Return a call's node names."""
    names = fields.get("NodeNames", list)
    if names is None:
        raise invalid("NodeNames or Nodes is required")
    try:
        "".join(names)  # The quickest way to see that all are strings.
    except TypeError:
        index = next(i for i, name in enumerate(names) if not isinstance(name, str))
        raise invalid(f"must be a string, not {shown(names[index])}", "NodeNames", index) from None
    return names


def read_victims(fields: Fields) -> dict[str, Victims]:
    """Return a preempt call's victims by node, in either of its forms."""
    whole = fields.get("NodeNameToVictims", dict)
    field = "NodeNameToVictims" if whole else "NodeNameToMetaVictims"
    proposed = {}
    for node_name, victims in (whole or fields.get(field, dict) or {}).items():
        with within(field, node_name):
            of_node, uids = Fields({} if victims is None else victims), []
            for index, pod in enumerate(of_node.get("Pods", list) or ()):
                with within("Pods", index):
                    identity = Fields(pod).require("metadata", dict) if whole else pod
                    uids.append(Fields(identity).require("UID", str))
            violations = min(of_node.get("NumPDBViolations", int) or 0, len(uids))
        proposed[node_name] = Victims(uids, violations)
    return proposed


def victims_reply(kept: dict[str, Victims]) -> Json:
    """Return the reply to preempt."""
    victims = {
        name: {"Pods": [{"UID": uid} for uid in uids], "NumPDBViolations": violations}
        for name, (uids, violations) in kept.items()
    }
    return {"NodeNameToMetaVictims": victims}
