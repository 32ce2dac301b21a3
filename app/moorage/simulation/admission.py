"""From templates to pods, with what admission and controllers would add."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json, invalid
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.pod import is_finished
from moorage.sdk import Kind, Pod
from moorage.simulation.workloads import Template, digest

_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)
(_WHOLE_CLAIM,) = kinds.kept_whole([kinds.CLAIM])


@dataclass(slots=True)
class Batch:
    """The pods and objects that a request would create."""

    pods: list[Pod]
    sent: list[Resource]
    """The objects that came among the pods."""
    made: list[Resource]
    """The claims that controllers would make for the pods."""
    warnings: list[str]

    def new_to(self, cluster: Cluster) -> tuple[list[Resource], list[Resource]]:
        """Return `sent` and `made` without repeats, and without what the cluster has stored."""
        sent, made, seen = list[Resource](), list[Resource](), set[tuple[str, str]]()
        for objects, new in ((self.sent, sent), (self.made, made)):
            for each in objects:
                name = each.kind.resource, each.key
                if name not in seen and not cluster.stored(each.kind, name[1]):
                    seen.add(name)
                    new.append(each)
        return sent, made


async def admit(
    templates: Sequence[Template], sent: list[Resource], cluster: Cluster, *, hashed: bool = False
) -> Batch:
    """Expand and default the templates. With `hashed`, each pod has a hash of its spec as asked."""
    batch, keys, time_slice = Batch([], sent, [], []), set[str](), TimeSlice()
    classes = cluster.derived(kinds.PRIORITY_CLASS, _by_name)
    if sent:
        classes = _by_name(_of_kind(sent, kinds.PRIORITY_CLASS)) | classes
    for template in templates:
        await time_slice.yield_if_spent()  # A workload may have no replicas.
        manifest = template.manifest
        as_asked = digest(manifest["spec"]) if hashed else ""
        if is_finished(manifest):  # A pod that is created starts anew, whatever its status says.
            del manifest["status"]
        if warning := _resolve_priority(manifest["spec"], classes):
            batch.warnings.append(warning)
        for pod, claims in template.pods():
            await time_slice.yield_if_spent()
            if pod.key in keys:
                raise invalid(f"{pod.key} is there twice; each pod needs its own name", "pods")
            keys.add(pod.key)
            pod.spec_hash = as_asked
            batch.pods.append(pod)
            for claim in claims:
                batch.made.append(Resource(_WHOLE_CLAIM, _WHOLE_CLAIM.parse(claim)))
    if sent or batch.made:
        _default_storage_class(batch, cluster)
    return batch


def _of_kind(objects: Iterable[Resource], kind: Kind) -> list[Json]:
    return [each.manifest for each in objects if each.kind.resource == kind.resource]


def _by_name(classes: Iterable[Json]) -> dict[str, Json]:
    return {each["metadata"]["name"]: each for each in classes}


def _resolve_priority(spec: Json, classes: dict[str, Json]) -> str | None:
    if spec.get("priority") is not None:
        return None
    name = spec.get("priorityClassName")
    if not (name or classes):
        return None
    if name in _SYSTEM_CLASSES:
        spec["priority"] = _SYSTEM_CLASSES[name]
        return None
    if name and name not in classes:
        return f'there is no PriorityClass "{name}", so its pods count as priority 0'
    named = [classes[name]] if name else [c for c in classes.values() if c.get("globalDefault")]
    if found := min(named, key=lambda each: each.get("value") or 0, default=None):
        spec["priority"] = found.get("value") or 0
        if policy := found.get("preemptionPolicy"):
            spec["preemptionPolicy"] = policy
    return None


def _default_storage_class(batch: Batch, cluster: Cluster) -> None:
    """Give claims without a class the newest default one; of equally new ones, the first."""
    stored = _by_name(cluster.all(kinds.STORAGE_CLASS))
    ages = {}
    for name, each in (_by_name(_of_kind(batch.sent, kinds.STORAGE_CLASS)) | stored).items():
        metadata = each["metadata"]
        if "true" in map((metadata.get("annotations") or {}).get, _DEFAULT_CLASS_MARKS):
            # One that is only now being applied is newer than any that exists.
            ages[name] = name not in stored, metadata.get("creationTimestamp") or ""
    if default := max(sorted(ages), key=ages.__getitem__, default=None):
        for claim in _of_kind((*batch.sent, *batch.made), kinds.CLAIM):
            if claim["spec"].get("storageClassName") is None:
                claim["spec"]["storageClassName"] = default
