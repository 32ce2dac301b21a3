"""The pods, and claims, that a manifest stands for."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse

import orjson

from moorage.documents.faults import FieldPath, InvalidInput, Json, invalid, suggestion, within
from moorage.documents.validation import check
from moorage.kube import limits, object_schema, schema
from moorage.kube.compact import as_json
from moorage.kube.defaults import default_pod
from moorage.kube.names import LONGEST_LABEL, LONGEST_NAME, is_counted_resource
from moorage.kube.pod import Pod
from moorage.kube.selectors import Selector

_HASH = 10
_LONGEST_STATEFUL_SET = LONGEST_LABEL - 1 - _HASH  # Its pods' labels hold `name-revision`.
_RANDOM = 5  # What the API server adds to a generateName.


def digest(value: Json) -> str:
    """Return a SHA-256 of a value that does not depend on the order of its keys."""
    return hashlib.sha256(as_json(value, orjson.OPT_SORT_KEYS)).hexdigest()


@dataclass(slots=True)
class Template:
    """One pod, or a workload's copies of one."""

    manifest: Json
    named: bool = True
    ordinals: range | None = None
    """A workload's copies are `name-0`, `name-1` and so on."""
    selector: Selector | None = None
    stateful_claims: list[Json] | None = None

    def __len__(self) -> int:
        return 1 if self.ordinals is None else len(self.ordinals)

    @property
    def selects_its_pods(self) -> bool:
        """Whether a workload's selector, if it has one, matches its copies' labels."""
        return not self.selector or self.selector.matches(self.manifest["metadata"]["labels"])

    @property
    def claim_count(self) -> int:
        """How many claims `pods` makes, at most."""
        return len(self) * (
            len(self.stateful_claims or ()) + len(_ephemeral(self.manifest["spec"]))
        )

    @property
    def expanded_bytes(self) -> int:
        """How long a workload's copies and their claims are together, as JSON."""
        if self.ordinals is None:
            return 0
        return len(self) * len(as_json([self.manifest, self.stateful_claims]))

    @classmethod
    def of_pod(cls, manifest: Json, name: str) -> "Template":
        """Validate a Pod that a caller sent. `name` serves if it has none."""
        limits.check_size(manifest)
        limits.check_pod(check(schema.Pod, manifest, typed=True))
        _check_names(manifest["spec"], "spec")
        named = bool((manifest.get("metadata") or {}).get("name"))
        longest = _longest_pod_name(manifest["spec"])
        default_pod(manifest, name, longest)
        if len(manifest["metadata"]["name"]) > longest:
            raise _too_long(longest, "its ephemeral volume's claim is named after it")
        return cls(manifest, named)

    @classmethod
    def of_workload(cls, manifest: Json) -> "Template":
        """Validate a Deployment, StatefulSet, ReplicaSet or Job that a caller sent."""
        limits.check_size(manifest)
        _check_counts(check(object_schema.Workload, manifest, typed=True)["spec"])
        kind, own, spec = manifest["kind"], manifest.get("metadata") or {}, manifest["spec"]
        if not (name := own.get("name") or own.get("generateName")):
            raise invalid("is required", "metadata", "name")
        _check_names(spec["template"]["spec"], "spec", "template", "spec")
        _check_claim_templates(spec)
        metadata = spec["template"].get("metadata") or {}
        labels = metadata.get("labels") or {}
        selector = Selector.parse(spec["selector"]) if spec.get("selector") else Selector.of(labels)
        revision = digest(spec["template"])[:_HASH]
        added = _controller_labels(manifest, revision)
        if kind == "Deployment":  # Each revision has a ReplicaSet of its own.
            selector = selector.also(Selector.of(added).requirements)
        identity = {"name": name, "namespace": own.get("namespace"), "labels": labels | added}
        annotations = {"annotations": metadata["annotations"]} if "annotations" in metadata else {}
        pod = {"metadata": identity | annotations, "spec": spec["template"]["spec"]}
        default_pod(pod, name)
        first = (spec.get("ordinals") or {}).get("start") or 0
        return cls(
            pod,
            bool(own.get("name")),
            range(first, first + _copies(kind, spec)),
            None if kind == "Job" else selector,  # kube-scheduler does not spread a Job.
            (spec.get("volumeClaimTemplates") or []) if kind == "StatefulSet" else None,
        )

    def pods(self) -> Iterator[tuple[Pod, list[Json]]]:
        """Yield each pod, with the claims that a controller would make for it."""
        for ordinal in [None] if self.ordinals is None else self.ordinals:
            manifest, claims = (self.manifest, []) if ordinal is None else self._copy(ordinal)
            pod = Pod(manifest)
            pod.owner_selector = self.selector
            if pod.claims and not pod.uid:  # A pod that exists already has had its claims made.
                claims += [
                    _claim(
                        volume["ephemeral"]["volumeClaimTemplate"],
                        f"{pod.name}-{volume.get('name')}",
                        pod.namespace,
                    )
                    for volume in _ephemeral(pod.spec)
                ]
            yield pod, claims

    def _copy(self, ordinal: int) -> tuple[Json, list[Json]]:
        metadata, spec, claims = dict(self.manifest["metadata"]), self.manifest["spec"], {}
        name = metadata["name"] = _copy_name(metadata["name"], ordinal, _longest_pod_name(spec))
        if self.stateful_claims is not None:
            metadata["labels"] = metadata["labels"] | {
                "statefulset.kubernetes.io/pod-name": name,
                "apps.kubernetes.io/pod-index": str(ordinal),
            }
            for template in self.stateful_claims:
                volume = (template.get("metadata") or {}).get("name") or "data"
                claims[volume] = _claim(template, f"{volume}-{name}", metadata["namespace"])
            volumes = [each for each in spec.get("volumes") or () if each.get("name") not in claims]
            volumes += [
                {"name": volume, "persistentVolumeClaim": {"claimName": claim["metadata"]["name"]}}
                for volume, claim in claims.items()
            ]
            spec = spec | {"volumes": volumes}
        return {"metadata": metadata, "spec": spec}, list(claims.values())


def _controller_labels(manifest: Json, revision: str) -> dict[str, str]:
    """Return the labels that a workload's pods get. Refuse a name that is too long for them."""
    metadata, spec = manifest["metadata"], manifest["spec"]
    name = metadata.get("name") or (
        metadata["generateName"][: LONGEST_LABEL - _RANDOM] + revision[:_RANDOM]
    )
    match manifest["kind"]:
        case "Deployment":
            return {"pod-template-hash": revision}
        case "StatefulSet":
            if len(name) > _LONGEST_STATEFUL_SET:
                raise _too_long(_LONGEST_STATEFUL_SET, "its pods carry it and a hash in a label")
            return {"controller-revision-hash": f"{name}-{revision}"}
        case "Job":
            longest = LONGEST_LABEL
            if spec.get("completionMode") == "Indexed":
                longest -= len(f"-{(spec.get('completions') or 1) - 1}")
            elif spec.get("manualSelector") and len(name) > longest:
                return {}
            if len(name) > longest:
                raise _too_long(longest, "its pods carry it in a label or their hostname")
            return {"job-name": name, "batch.kubernetes.io/job-name": name}
    return {}


def _too_long(longest: int, why: str) -> InvalidInput:
    return invalid(f"may have {longest} characters at most, since {why}", "metadata", "name")


def _copy_name(workload: str, ordinal: int, longest: int) -> str:
    """Return `workload-ordinal`. One that is too long is cut, and a hash keeps it unique."""
    if len(name := f"{workload}-{ordinal}") <= longest:
        return name
    end = f"-{digest({'name': workload})[:_HASH]}-{ordinal}"
    return workload[: LONGEST_LABEL - len(end)].rstrip(".-") + end


def _ephemeral(spec: Json) -> list[Json]:
    return [volume for volume in spec.get("volumes") or () if volume.get("ephemeral")]


def _longest_pod_name(spec: Json) -> int:
    """A pod's name must leave room for those of its claims, which are `pod-volume`."""
    return LONGEST_NAME - max((len(f"-{each.get('name')}") for each in _ephemeral(spec)), default=0)


def _check_counts(spec: Json) -> None:
    with within("spec", "template"):
        limits.check_pod(spec["template"])
    claims = spec.get("volumeClaimTemplates") or []
    count = len(claims) + len(spec["template"]["spec"].get("volumes") or ())
    if count > limits.MAX_VOLUMES:
        raise limits.too_many(count, "volumes and claim templates", limits.MAX_VOLUMES, "spec")
    limits.check_selectors({"selector": spec.get("selector"), "claims": claims}, "spec")


def _check_claim_templates(spec: Json) -> None:
    for index, claim in enumerate(spec.get("volumeClaimTemplates") or ()):
        name = (claim.get("metadata") or {}).get("name")
        _check_volume_name(name, "spec", "volumeClaimTemplates", index, "metadata")


def _check_volume_name(name: str | None, *path: str | int) -> None:
    """A claim is named after its volume, whose name the API server holds to a DNS label."""
    if len(name or "") > LONGEST_LABEL:
        raise invalid(f"may have {LONGEST_LABEL} characters at most", *path, "name")


def _check_names(spec: Json, *path: str) -> None:
    """Refuse the names in a pod's spec that the API server would, and that matter here."""
    for index, volume in enumerate(spec.get("volumes") or ()):
        if volume.get("ephemeral"):
            _check_volume_name(volume.get("name"), *path, "volumes", index)
    _check_resource_names(spec, path)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field) or ()):
            _check_resource_names(container, (*path, field, index))


def _check_resource_names(holder: Json, path: FieldPath) -> None:
    """Passing over `CPU: 4` would let any pod fit."""
    if not (resources := holder.get("resources")):
        return
    for part in ("requests", "limits"):
        for name in filterfalse(is_counted_resource, resources.get(part) or ()):
            if "/" not in name:
                remedy = suggestion(name, ("cpu", "memory", "ephemeral-storage"))
                message = f"is neither built in nor like example.com/gpu; {remedy}"
                raise invalid(message, *path, "resources", part, name)


def _copies(kind: str, spec: Json) -> int:
    asked = spec.get("parallelism" if kind == "Job" else "replicas")
    count: int = 1 if asked is None else asked
    completions = spec.get("completions") if kind == "Job" else None
    return count if completions is None else min(count, completions)


def _claim(template: Json, name: str, namespace: str) -> Json:
    metadata = (template.get("metadata") or {}) | {"name": name, "namespace": namespace}
    return {"metadata": metadata, "spec": template["spec"]}
