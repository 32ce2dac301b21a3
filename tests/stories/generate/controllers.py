"""Features that create, scale and update workloads."""

from tests.stories.generate.draft import DEDICATED, SIZES, container, pod_spec, requests
from tests.stories.objects import manifest

_SCALABLE = ("Deployment", "Deployment", "StatefulSet", "ReplicaSet")


def _change_template(draft, workload):
    item = workload.applied()
    container(item)["image"] += ".1"
    match draft.rng.choice(["image", "image", "size", "size", "pool", "too large"]):
        case "size":
            container(item)["resources"] = requests(draft.rng.choice(SIZES))
        case "pool":
            pod_spec(item)["nodeSelector"] = {"pool": "new"}
        case "too large":
            container(item)["resources"] = requests(draft.rng.choice([2500, 3500]))
    return item["spec"]


def new_deployment(draft):
    item = draft.new("Deployment").after
    extra = {"name": "helper", "image": "example.com/helper:1", "resources": requests(250)}
    match draft.rng.choice(["plain", "init container", "sidecar", "host port"]):
        case "init container":
            pod_spec(item)["initContainers"] = [extra | {"resources": requests(1250)}]
        case "sidecar":
            pod_spec(item)["initContainers"] = [extra | {"restartPolicy": "Always"}]
        case "host port":
            pod_spec(item)["hostNetwork"] = True
            container(item)["ports"] = [{"containerPort": 8080}]


def scale_up(draft):
    workload = draft.some_resident(*_SCALABLE)
    workload.applied()["spec"]["replicas"] += draft.replicas(workload.cpu, most=4)


def scale_down(draft):
    spec = draft.some_resident(*_SCALABLE).applied()["spec"]
    spec["replicas"] = draft.rng.randrange(spec["replicas"])


def reapply(draft):
    """Apply what runs already, where kubectl's three-way merge decides the result."""
    workload = draft.resident(draft.rng.choice(["Deployment", "StatefulSet"]))
    item, count = workload.applied(), workload.before["spec"]["replicas"]
    match draft.rng.choice(["same", "autoscaled", "drops replicas", "drops selector", "patched"]):
        case "autoscaled":
            del item["spec"]["replicas"], workload.before["spec"]["replicas"]
            workload.edits.append(lambda live: live["spec"].update(replicas=count))
        case "drops replicas":
            del item["spec"]["replicas"]
        case "drops selector":
            pod_spec(workload.before)["nodeSelector"] = {"pool": "old"}
        case "patched":
            workload.edits.append(lambda live: pod_spec(live).update(nodeSelector={"pool": "old"}))


def rolling_update(draft):
    spec = _change_template(draft, draft.some_resident("Deployment"))
    bounds = draft.rng.choice(
        [None, (1, 0), (1, 0), (0, 1), (2, 1), ("50%", 0), (0, "10%"), ("100%", "50%")]
    )
    if bounds:
        limits = {"maxSurge": bounds[0], "maxUnavailable": bounds[1]}
        spec["strategy"] = {"type": "RollingUpdate", "rollingUpdate": limits}


def recreate(draft):
    _change_template(draft, draft.some_resident("Deployment"))["strategy"] = {"type": "Recreate"}


def with_any_policy(draft, workload):
    policy = draft.rng.choice(["OrderedReady", "Parallel"])
    for item in workload.versions:
        item["spec"]["podManagementPolicy"] = policy
    return workload


def stateful_set(draft):
    spec = with_any_policy(draft, draft.new("StatefulSet")).after["spec"]
    if draft.chance(0.2):
        spec["ordinals"] = {"start": 3}


def stateful_set_update(draft):
    spec = _change_template(draft, with_any_policy(draft, draft.some_resident("StatefulSet")))
    match draft.rng.choice(["rolling", "rolling", "partition", "partition", "on delete"]):
        case "partition":
            spec["updateStrategy"] = {"rollingUpdate": {"partition": draft.rng.randint(1, 2)}}
        case "on delete":
            spec["updateStrategy"] = {"type": "OnDelete", "rollingUpdate": None}


def with_any_reach(draft, workload):
    """Narrow or widen the nodes of a DaemonSet."""
    reach = draft.rng.choice(
        [{}, {}, {"nodeSelector": {"pool": "new"}}, {"tolerations": [DEDICATED]}]
    )
    for item in workload.versions:
        pod_spec(item).update(reach)
    return workload


def daemon_set(draft):
    if draft.chance(0.6):
        draft.some_resident("Deployment")
    item = with_any_reach(draft, draft.new("DaemonSet")).after
    if draft.chance(0.3):
        pod_spec(item)["priorityClassName"] = "system-node-critical"


def daemon_set_update(draft):
    spec = _change_template(draft, with_any_reach(draft, draft.resident("DaemonSet")))
    if draft.chance(0.5):
        draft.some_resident("Deployment")
    match draft.rng.choice(["default", "default", "surge", "two at once", "on delete"]):
        case "surge":
            spec["updateStrategy"] = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        case "two at once":
            spec["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": 2}}
        case "on delete":
            spec["updateStrategy"] = {"type": "OnDelete"}


def _any_job_settings(draft):
    count = draft.rng.randint(1, 6)
    indexed = {"completions": count, "completionMode": "Indexed"}
    return draft.rng.choice([{}, {}, {"completions": count}, indexed, {"suspend": True}])


def job(draft):
    if draft.chance(0.7):
        draft.new("Job").after["spec"].update(_any_job_settings(draft))
    else:
        workload = draft.resident("Job")
        workload.before["spec"]["suspend"] = draft.chance(0.4)
        workload.applied()["spec"].update(
            suspend=draft.chance(0.2), parallelism=draft.rng.randint(1, 5)
        )


def cron_job(draft):
    draft.new("CronJob").after["spec"]["jobTemplate"]["spec"].update(_any_job_settings(draft))


def replication_controller(draft):
    if draft.chance(0.5):
        draft.new("ReplicationController")
    else:
        draft.resident("ReplicationController").applied()["spec"]["replicas"] = draft.rng.randint(
            1, 8
        )


def preemption(draft):
    cpu = draft.rng.choice(SIZES[2:])
    kind = draft.rng.choice(["Deployment", "Deployment", "StatefulSet", "Job"])
    count = max(1, min(draft.room(cpu) - draft.rng.randint(0, 2), 6 if kind == "Job" else 10))
    draft.resident(kind, count, cpu, draft.rng.choice([draft.home, draft.elsewhere]))
    urgent = draft.new(
        draft.rng.choice(["Deployment", "Pod"]),
        draft.rng.randint(1, 3),
        draft.rng.choice([cpu, 2000]),
    )
    pod_spec(urgent.after)["priorityClassName"] = "urgent"
    if draft.chance(0.4):  # The victims may then find room in the other pool.
        pod_spec(urgent.after)["nodeSelector"] = {"pool": "old"}
    policy = "Never" if draft.chance(0.15) else "PreemptLowerPriority"
    draft.provide(
        [manifest("PriorityClass", "urgent", value=1000, preemptionPolicy=policy)], [urgent.after]
    )


def pending_pods(draft):
    cpu = draft.rng.choice([1500, 2000])
    namespace = draft.rng.choice([draft.home, draft.elsewhere])
    item = draft.resident("Deployment", draft.rng.randint(4, 6), cpu, namespace).before
    pod_spec(item)["nodeSelector"] = {"pool": draft.rng.choice(["old", "new"])}
