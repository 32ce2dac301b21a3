"""What a controller makes each of its pods from, and the names and claims that they get."""

from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.compact import as_json, without
from moorage.kube.defaults import default_pod
from moorage.kube.names import LONGEST_LABEL, LONGEST_NAME
from moorage.kube.pod import Pod
from moorage.kube.selectors import Labels, Selector
from moorage.kube.templates import digest, without_digests
from moorage.kube.volumes import HELD_VOLUMES

HASH_LENGTH = 10
(WHOLE_CLAIM,) = kinds.kept_whole([kinds.CLAIM])

_OF_ONE_POD = frozenset(("uid", "creationTimestamp", "deletionTimestamp", "finalizers"))


class Ref(NamedTuple):
    """A workload or a bare pod, by name."""

    kind: str
    namespace: str
    name: str
    is_custom: bool = False
    """Whether the kind is an operator's, which may be spelt like one of Kubernetes' own."""

    def __str__(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"

    @property
    def key(self) -> str:
        """Its `namespace/name`."""
        return f"{self.namespace}/{self.name}"


@dataclass(slots=True, eq=False)
class Template:
    """A pod before admission. It is not changed, so that one request can be asked twice."""

    manifest: Json
    """With the API server's defaults, and the labels that its controller adds."""
    selector: Selector | None = None
    """What kube-scheduler spreads its pods by, unless they say otherwise."""
    stateful_claims: list[Json] | None = None
    is_admitted: bool = False
    """Whether it was taken from a pod that exists."""
    revision: str = ""
    """The `fingerprint` of the template as the workload has it, where that is known."""
    _size: int = field(default=0, init=False)

    @classmethod
    def of(cls, ref: Ref, spec: Json, labels: Labels, owner: Json | None = None) -> "Template":
        """Return the template in a workload's valid spec, with more labels and an owner."""
        template = orjson.loads(as_json(without_digests(spec["template"])))
        own = template.get("metadata") or {}
        metadata: Json = {"name": ref.name, "namespace": ref.namespace}
        metadata["labels"] = {**(own.get("labels") or {}), **labels}
        if "annotations" in own:
            metadata["annotations"] = own["annotations"]
        if owner:
            metadata["ownerReferences"] = [owner | {"controller": True}]
        default_pod(manifest := {"metadata": metadata, "spec": template["spec"]}, ref.name)
        made = cls(manifest)
        if ref.kind in ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"):
            made.selector = selector_of(ref.kind, spec)
        if ref.kind == "Deployment" and made.selector:  # Each revision has its own ReplicaSet.
            made.selector = made.selector.also(Selector.of(labels).requirements)
        if ref.kind == "StatefulSet":
            made.stateful_claims = spec.get("volumeClaimTemplates") or []
        return made

    @classmethod
    def like(cls, pod: Pod) -> "Template":
        """Return the template that a pod seems to be made from."""
        manifest = pod.manifest
        metadata = without(manifest["metadata"], _OF_ONE_POD)
        if annotations := metadata.get("annotations"):
            metadata["annotations"] = without(annotations, frozenset([HELD_VOLUMES]))
        spec = without(manifest["spec"], frozenset(["nodeName"]))
        return cls({"metadata": metadata, "spec": spec}, pod.owner_selector, is_admitted=True)

    @property
    def namespace(self) -> str:
        """The namespace of its pods."""
        namespace: str = self.manifest["metadata"]["namespace"]
        return namespace

    @property
    def claim_count(self) -> int:
        """How many claims each pod has made for it, at most."""
        return len(self.stateful_claims or ()) + len(ephemeral_volumes(self.manifest["spec"]))

    @property
    def size(self) -> int:
        """How long one pod and its claims are, as JSON."""
        self._size = self._size or len(as_json([self.manifest, self.stateful_claims]))
        return self._size

    def name_for(self, ordinal: int, prefix: str | None = None) -> str:
        """Return `prefix-ordinal`. One that is too long is cut, and a hash keeps it unique."""
        prefix = prefix or self.manifest["metadata"]["name"]
        name = f"{prefix}-{ordinal}"
        if len(name) <= LONGEST_LABEL or len(name) <= longest_pod_name(self.manifest["spec"]):
            return name
        end = f"-{digest({'name': prefix})[:HASH_LENGTH]}-{ordinal}"
        return prefix[: LONGEST_LABEL - len(end)].rstrip(".-") + end

    def pod_from(self, admitted: Pod, name: str | None) -> tuple[Pod, list[Json]]:
        """Return a copy of the admitted pod under a name, or itself, with the claims to make."""
        pod, claims = admitted, {}
        if name and self.stateful_claims is not None:
            for template in self.stateful_claims:
                volume = (template.get("metadata") or {}).get("name") or "data"
                claims[volume] = _claim(template, f"{volume}-{name}", admitted.namespace)
            labels = {
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": name.rpartition("-")[2],
            }
            names = {volume: claim["metadata"]["name"] for volume, claim in claims.items()}
            pod = admitted.replica(name, labels, names)
        elif name:
            pod = admitted.replica(name)
        made = list(claims.values())
        if pod.claims and not pod.uid:  # A pod that exists already has had its claims made.
            for each in ephemeral_volumes(pod.spec):
                template = each["ephemeral"]["volumeClaimTemplate"]
                made.append(_claim(template, f"{pod.name}-{each.get('name')}", pod.namespace))
        return pod, made


def selector_of(kind: str, spec: Json) -> Selector:
    """Return a workload's selector. One that has none selects its template's labels."""
    if not (selector := spec.get("selector")):
        return Selector.of((spec["template"].get("metadata") or {}).get("labels"))
    return Selector.of(selector) if kind == "ReplicationController" else Selector.parse(selector)


def revision_hash(spec: Json) -> str:
    """Return the hash that stands for a workload's template in its pods' labels."""
    return digest(spec["template"])[:HASH_LENGTH]


def job_labels(name: str) -> dict[str, str]:
    """Return the labels that a Job gives its pods."""
    fits = len(name) <= LONGEST_LABEL
    return {"job-name": name, "batch.kubernetes.io/job-name": name} if fits else {}


def ephemeral_volumes(spec: Json) -> list[Json]:
    """Return the volumes of a pod's spec whose claims are made with it."""
    return [volume for volume in spec.get("volumes") or () if volume.get("ephemeral")]


def longest_pod_name(spec: Json) -> int:
    """Return the length that leaves room for the names of a pod's claims, `pod-volume`."""
    volumes = ephemeral_volumes(spec)
    return LONGEST_NAME - max((len(f"-{each.get('name')}") for each in volumes), default=0)


def _claim(template: Json, name: str, namespace: str) -> Json:
    metadata = (template.get("metadata") or {}) | {"name": name, "namespace": namespace}
    return {"metadata": metadata, "spec": template["spec"]}
