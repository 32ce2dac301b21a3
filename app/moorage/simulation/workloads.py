"""The pods, and claims, that a manifest stands for."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import filterfalse

import orjson

from moorage.documents.faults import FieldPath, Json, invalid, suggestion
from moorage.documents.validation import check
from moorage.kube import object_schema, schema
from moorage.kube.compact import as_json
from moorage.kube.defaults import default_pod
from moorage.kube.names import is_counted_resource
from moorage.kube.pod import Pod
from moorage.kube.selectors import Selector

WORKLOADS = {"Deployment": "apps", "StatefulSet": "apps", "ReplicaSet": "apps", "Job": "batch"}


def digest(value: Json) -> str:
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

    @classmethod
    def of_pod(cls, manifest: Json, name: str) -> "Template":
        check(schema.Pod, manifest, typed=True)
        _check_resource_names(manifest["spec"], "spec")
        named = bool((manifest.get("metadata") or {}).get("name"))
        default_pod(manifest, name)
        return cls(manifest, named)

    @classmethod
    def of_workload(cls, manifest: Json) -> "Template":
        check(object_schema.Workload, manifest, typed=True)
        kind, own, spec = manifest["kind"], manifest.get("metadata") or {}, manifest["spec"]
        if not (name := own.get("name") or own.get("generateName")):
            raise invalid("is required", "metadata", "name")
        _check_resource_names(spec["template"]["spec"], "spec", "template", "spec")
        metadata = spec["template"].get("metadata") or {}
        labels = metadata.get("labels") or {}
        selector = Selector.parse(spec["selector"]) if spec.get("selector") else Selector.of(labels)
        revision = digest(spec["template"])[:10]
        added = {
            "Deployment": {"pod-template-hash": revision},
            "StatefulSet": {"controller-revision-hash": f"{name}-{revision}"},
            "Job": {"job-name": name, "batch.kubernetes.io/job-name": name},
        }.get(kind, {})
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
                        source["volumeClaimTemplate"],
                        f"{pod.name}-{volume.get('name')}",
                        pod.namespace,
                    )
                    for volume in pod.spec["volumes"]
                    if (source := volume.get("ephemeral"))
                ]
            yield pod, claims

    def _copy(self, ordinal: int) -> tuple[Json, list[Json]]:
        metadata, spec, claims = dict(self.manifest["metadata"]), self.manifest["spec"], {}
        name = metadata["name"] = f"{metadata['name']}-{ordinal}"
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


def _check_resource_names(spec: Json, *path: str) -> None:
    """The API server refuses `CPU: 4`; passing over it would let any pod fit."""
    _check_names_in(spec, path)
    for field in ("containers", "initContainers"):
        for index, container in enumerate(spec.get(field) or ()):
            _check_names_in(container, (*path, field, index))


def _check_names_in(holder: Json, path: FieldPath) -> None:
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
