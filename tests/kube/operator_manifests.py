"""Operators' objects, as their users write them."""


def template(cpu="1", **spec):
    container = {"name": "main", "image": "example.com/app:1"}
    return {"spec": {"containers": [container | {"resources": {"requests": {"cpu": cpu}}}], **spec}}


def custom(api_version, kind, name="demo", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def ray_spec(cpu="1", **workers):
    group = {"groupName": "small", "replicas": 2, "rayStartParams": {}, "template": template(cpu)}
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [group | workers]}


def ray_cluster(workers=None, **spec):
    return custom("ray.io/v1", "RayCluster", **ray_spec(**workers or {}) | spec)


def ray_job(**spec):
    usual = {"entrypoint": "python train.py", "rayClusterSpec": ray_spec()}
    return custom("ray.io/v1", "RayJob", **usual | spec)


def ray_service(**workers):
    return custom("ray.io/v1", "RayService", rayClusterConfig=ray_spec(**workers))


def job_set(replicas=2, job=None, **spec):
    workers = {"parallelism": 3, "completions": 3, "template": template()} | (job or {})
    jobs = [
        {"name": "driver", "template": {"spec": {"template": template()}}},
        {"name": "workers", "replicas": replicas, "template": {"spec": workers}},
    ]
    return custom("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=jobs, **spec)


def leader_worker_set(group=None, **spec):
    group = {"size": 3, "workerTemplate": template()} | (group or {})
    usual = {"replicas": 2, "leaderWorkerTemplate": group}
    return custom("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", **usual | spec)


def kubeflow(kind, field, version="v1", pod=None, spec=None, **counts):
    roles = {
        role: {"replicas": count, "restartPolicy": "OnFailure", "template": pod or template()}
        for role, count in counts.items()
    }
    return custom(f"kubeflow.org/{version}", kind, **{f"{field}ReplicaSpecs": roles}, **spec or {})


def pytorch(workers=2, **more):
    return kubeflow("PyTorchJob", "pytorch", Master=1, Worker=workers, **more)


def mpi(version, workers=2):
    return kubeflow("MPIJob", "mpi", version, Launcher=None, Worker=workers)


def volcano(workers=3, **spec):
    tasks = [
        {"name": name, "replicas": count, "template": template()}
        for name, count in (("ps", 1), ("worker", workers))
    ]
    return custom("batch.volcano.sh/v1alpha1", "Job", minAvailable=2, tasks=tasks, **spec)


def rollout(cpu="1", **spec):
    labels = {"app": "demo"}
    usual = {"replicas": 3, "selector": {"matchLabels": labels}, "strategy": {"canary": {}}}
    usual["template"] = template(cpu) | {"metadata": {"labels": labels}}
    return custom("argoproj.io/v1alpha1", "Rollout", **usual | spec)


def render_farm(**spec):
    """The kind that `examples/workload-kinds.yaml` adds."""
    pools = [{"name": "fast", "machines": 2, "template": template()}]
    return custom("example.com/v1", "RenderFarm", manager=template(), pools=pools, **spec)


EVERY_KIND = {
    "RayCluster": (ray_cluster(), {"head": 1, "small": 2}),
    "RayJob": (ray_job(), {"head": 1, "small": 2, "submitter": 1}),
    "RayService": (ray_service(), {"head": 1, "small": 2}),
    "JobSet": (job_set(), {"driver": 1, "workers": 6}),
    "LeaderWorkerSet": (leader_worker_set(), {"leader": 2, "worker": 4}),
    "PyTorchJob": (pytorch(), {"master": 1, "worker": 2}),
    "TFJob": (kubeflow("TFJob", "tf", PS=2, Worker=None), {"ps": 2, "worker": 1}),
    "XGBoostJob": (kubeflow("XGBoostJob", "xgb", Master=1, Worker=3), {"master": 1, "worker": 3}),
    "PaddleJob": (kubeflow("PaddleJob", "paddle", Worker=2), {"worker": 2}),
    "JAXJob": (kubeflow("JAXJob", "jax", Worker=2), {"worker": 2}),
    "MXJob": (kubeflow("MXJob", "mx", Scheduler=1, Server=2), {"scheduler": 1, "server": 2}),
    "MPIJob v1": (mpi("v1"), {"launcher": 1, "worker": 2}),
    "MPIJob v2beta1": (mpi("v2beta1"), {"launcher": 1, "worker": 2}),
    "Volcano Job": (volcano(), {"ps": 1, "worker": 3}),
    "Rollout": (rollout(), {"": 3}),
}
