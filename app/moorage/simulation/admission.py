"""From a question's templates to pods, with what admission and controllers would add."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from moorage.cluster.state import Cluster
from moorage.config.resolve import DEFAULT_NAME
from moorage.documents.faults import Json, invalid
from moorage.framework.pacing import Pace
from moorage.framework.profile import Profiles
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.placement.spec import PlacementSpec
from moorage.sdk import Pod
from moorage.simulation.workloads import digest

_SYSTEM_CLASSES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"


@dataclass(slots=True)
class Batch:
    pods: list[Pod] = field(default_factory=list)
    objects: list[Resource] = field(default_factory=list)
    warnings: dict[str, None] = field(default_factory=dict)

    def add_objects_to(self, cluster: Cluster) -> list[Resource]:
        """Add those that the cluster lacks, and return them. Its own are the truer ones."""
        added = []
        for each in self.objects:
            if not cluster.get(each.kind, each.kind.key(each.manifest)):
                cluster.put(each)
                added.append(each)
        return added


async def admit(question: PlacementSpec, cluster: Cluster, profiles: Profiles) -> Batch:
    batch = Batch(warnings=dict.fromkeys(question.warnings))
    classes = cluster.derived(kinds.PRIORITY_CLASS, _by_name)
    if question.objects:
        classes = _by_name(_sent(question, kinds.PRIORITY_CLASS)) | classes
    claims: list[Json] = []
    keys: set[str] = set()
    pace = Pace()
    for template in question.templates:
        await pace.keep()  # A workload may have no replicas.
        as_asked = digest(template.manifest["spec"]) if question.commit else ""
        if warning := _resolve_priority(template.manifest["spec"], classes):
            batch.warnings[warning] = None
        wanted = template.manifest["spec"].get("schedulerName") or DEFAULT_NAME
        if question.profile is None and wanted != DEFAULT_NAME and wanted not in profiles:
            batch.warnings[
                f'no profile has the schedulerName "{wanted}", so the first was used'
            ] = None
        for pod, its_claims in template.pods():
            await pace.keep()
            if pod.key in keys:
                raise invalid(f"{pod.key} is there twice; each pod needs its own name", "pods")
            keys.add(pod.key)
            pod.spec_hash = as_asked
            batch.pods.append(pod)
            claims += its_claims
    batch.objects = list(question.objects)
    for claim in claims:
        await pace.keep()
        batch.objects.append(Resource(kinds.CLAIM, kinds.CLAIM.parse(claim)))
    if batch.objects:
        _default_storage_class(
            batch, [*cluster.all(kinds.STORAGE_CLASS), *_sent(question, kinds.STORAGE_CLASS)]
        )
    return batch


def _sent(question: PlacementSpec, kind: kinds.Kind) -> list[Json]:
    return [each.manifest for each in question.objects if each.kind.resource == kind.resource]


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


def _default_storage_class(batch: Batch, classes: list[Json]) -> None:
    defaults = [
        (metadata.get("creationTimestamp") or "", metadata["name"])
        for metadata in (each["metadata"] for each in classes)
        if (metadata.get("annotations") or {}).get(_DEFAULT_CLASS) == "true"
    ]
    for kind, manifest in batch.objects if defaults else ():
        if (
            kind.resource == kinds.CLAIM.resource
            and manifest["spec"].get("storageClassName") is None
        ):
            manifest["spec"]["storageClassName"] = max(defaults)[1]
