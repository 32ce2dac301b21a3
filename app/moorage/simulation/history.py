"""The old ReplicaSets and finished Jobs that controllers keep, and that quotas count."""

from collections import Counter

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.pod import controller_among
from moorage.kube.stored_workloads import retired_revision
from moorage.simulation.api_server import ApiServer
from moorage.simulation.template import Ref

_KEPT = {"Complete": ("successfulJobsHistoryLimit", 3), "Failed": ("failedJobsHistoryLimit", 1)}


def is_rollback(api: ApiServer, deployment: Ref, revision: str) -> bool:
    """Whether a Deployment still has an empty ReplicaSet of a template, which it uses again."""
    return revision in map(retired_revision, _owned_by(deployment, kinds.REPLICA_SET, api))


def pruned_jobs(api: ApiServer, cron_job: Ref, spec: Json, finishing: int) -> int:
    """Return how many finished Jobs a CronJob deletes, once `finishing` more have succeeded."""
    ended = Counter({"Complete": finishing})
    for job in _owned_by(cron_job, kinds.JOB, api):
        if stored := api.stored(kinds.JOB, kinds.JOB.key(job)):
            ended[stored.status.get("ended") or ""] += 1
    return sum(
        max(ended[how] - (usual if spec.get(field) is None else spec[field]), 0)
        for how, (field, usual) in _KEPT.items()
    )


def _owned_by(owner: Ref, kind: Kind, api: ApiServer) -> list[Json]:
    return list(api.sandbox.start.find(kind, _owner_of, (owner.kind, owner.key)))


def _owner_of(manifest: Json) -> tuple[str, str] | None:
    metadata = manifest["metadata"]
    if not (owner := controller_among(metadata.get("ownerReferences") or [])):
        return None
    return owner.get("kind", ""), f"{metadata['namespace']}/{owner.get('name')}"
