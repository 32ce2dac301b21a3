"""Reading the API server's objects, without any of Moorage's code."""

PATHS = {
    "Namespace": "/api/v1/namespaces",
    "Node": "/api/v1/nodes",
    "PriorityClass": "/apis/scheduling.k8s.io/v1/priorityclasses",
    "RuntimeClass": "/apis/node.k8s.io/v1/runtimeclasses",
    "StorageClass": "/apis/storage.k8s.io/v1/storageclasses",
    "LimitRange": "/api/v1/limitranges",
    "ResourceQuota": "/api/v1/resourcequotas",
    "PodDisruptionBudget": "/apis/policy/v1/poddisruptionbudgets",
    "Service": "/api/v1/services",
    "CronJob": "/apis/batch/v1/cronjobs",
    "Deployment": "/apis/apps/v1/deployments",
    "StatefulSet": "/apis/apps/v1/statefulsets",
    "DaemonSet": "/apis/apps/v1/daemonsets",
    "Job": "/apis/batch/v1/jobs",
    "ReplicationController": "/api/v1/replicationcontrollers",
    "ReplicaSet": "/apis/apps/v1/replicasets",
    "ControllerRevision": "/apis/apps/v1/controllerrevisions",
    "Pod": "/api/v1/pods",
    "PersistentVolumeClaim": "/api/v1/persistentvolumeclaims",
    "PersistentVolume": "/api/v1/persistentvolumes",
}
"""Where each kind that a story uses is listed. Owners come before what they own."""

CONTROLLERS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")
WORKLOADS = (*CONTROLLERS, "Job", "CronJob", "Pod")


def manifest(kind, name, namespace=None, **fields):
    api_version = PATHS[kind].split("/", 2)[2].rpartition("/")[0]
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def name_of(item):
    return item["metadata"]["name"]


def path_of(item):
    root, _, plural = PATHS[item["kind"]].rpartition("/")
    if namespace := item["metadata"].get("namespace"):
        root += f"/namespaces/{namespace}"
    return f"{root}/{plural}/{name_of(item)}"


def row_name(item, namespace=None):
    return f"{item['kind']}/{item['metadata'].get('namespace') or namespace}/{name_of(item)}"


def owner_uid(item):
    owners = item["metadata"].get("ownerReferences", ())
    return next((owner["uid"] for owner in owners if owner.get("controller")), None)


def node_of(pod):
    return pod["spec"].get("nodeName")


def is_daemon(pod):
    return any(owner["kind"] == "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))


def target_of(pod):
    """Return the node that a pod is on, or that a DaemonSet made it for."""
    if node_of(pod) or not is_daemon(pod):
        return node_of(pod)
    required = pod["spec"]["affinity"]["nodeAffinity"]
    term = required["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"][0]
    return term["matchFields"][0]["values"][0]


def is_live(pod):
    finished = pod["status"]["phase"] in ("Succeeded", "Failed")
    return not finished and "deletionTimestamp" not in pod["metadata"]


def condition(item, name):
    conditions = item.get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == name), {})


def pods_at_once(job_spec):
    """Return how many pods a Job that has finished none should run."""
    parallelism = 0 if job_spec.get("suspend") else job_spec.get("parallelism", 1)
    return min(parallelism, job_spec.get("completions", parallelism))
