"""Counting what a request came to, from the real cluster's objects."""

from tests.stories.objects import (
    WORKLOADS,
    condition,
    is_live,
    name_of,
    node_of,
    pods_at_once,
    row_name,
)


def wanted(item):
    """Return how many pods a stored object, or a manifest that was refused, asks for."""
    spec = item["spec"]
    match item["kind"]:
        case "Pod":
            return 1
        case "Job":
            return pods_at_once(spec)
        case "CronJob":
            return pods_at_once(spec["jobTemplate"]["spec"])
        case "DaemonSet":
            return item["status"]["desiredNumberScheduled"]
    return spec.get("replicas", 1)


def _up_to_date_pods(mirror, item):
    def of_revision(revision):
        pods = mirror.owned(item)
        return [p for p in pods if p["metadata"]["labels"]["controller-revision-hash"] == revision]

    def number(replica_set):
        return int(replica_set["metadata"]["annotations"]["deployment.kubernetes.io/revision"])

    match item["kind"]:
        case "Pod":
            return [item]
        case "CronJob":
            return [pod for job in mirror.owned(item, "Job") for pod in mirror.owned(job)]
        case "Deployment":
            sets = mirror.owned(item, "ReplicaSet")
            # Recreate makes no ReplicaSet for the new template until the old pods have gone.
            same = [
                s for s in sets if s["spec"]["template"]["spec"] == item["spec"]["template"]["spec"]
            ]
            return mirror.owned(max(same, key=number)) if same else []
        case "StatefulSet" | "DaemonSet":
            revisions = mirror.owned(item, "ControllerRevision")
            newest = max(revisions, key=lambda revision: revision["revision"])
            if item["kind"] == "StatefulSet":
                return of_revision(name_of(newest))
            return of_revision(newest["metadata"]["labels"]["controller-revision-hash"])
    return mirror.owned(item)


def outcome(mirror, rows, drained, failed, blocked):
    """Return a case's `want` and `cluster_said`. `rows` maps each row's name to its manifest."""
    stored = {row_name(item): item for item in mirror.all(*WORKLOADS)}
    want, said = {"wanted": {}, "running": {}}, {}
    for name, sent in sorted(rows.items()):
        item = stored.get(name)
        pods = list(filter(is_live, _up_to_date_pods(mirror, item))) if item else []
        lost = failed if sent["kind"] == "DaemonSet" else failed | drained
        want["wanted"][name] = wanted(item or sent)
        want["running"][name] = sum(node_of(pod) not in {None, *lost} for pod in pods)
        owners = [item, *mirror.owned(item, "ReplicaSet")] if item else []
        reasons = [condition(pod, "PodScheduled") for pod in pods]
        reasons += [
            condition(owner, kind) for owner in owners for kind in ("ReplicaFailure", "Failed")
        ]
        if message := next(filter(None, (each.get("message") for each in reasons)), None):
            said[name] = message
    return {"fits": want["wanted"] == want["running"] and not blocked} | want, said
