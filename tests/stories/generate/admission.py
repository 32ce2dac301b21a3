"""Features of the API server's validation and admission plugins."""

from tests.stories.generate.draft import DEDICATED, container, pod_spec
from tests.stories.objects import manifest


def api_refusal(draft):
    kind = draft.rng.choice(["Pod", "Deployment", "StatefulSet", "Job"])
    item = draft.new(kind, draft.rng.randint(1, 3)).after
    resources = container(item)["resources"]
    match draft.rng.choice(["above limit", "no containers", "no limit", "other limit"]):
        case "above limit":
            resources["limits"] = {"memory": "128Mi"}
        case "no containers":
            pod_spec(item)["containers"] = []
        case "no limit":
            resources["requests"]["example.com/gpu"] = "1"
        case "other limit":
            resources["requests"]["example.com/gpu"] = "1"
            resources["limits"] = {"example.com/gpu": "2"}
    draft.workloads[-1].is_valid = False


def priority_class(draft):
    _, versions = draft.subject()
    value = draft.rng.choice([-10, 100, 2000])
    if draft.chance(0.5):
        draft.provide([manifest("PriorityClass", "usual", value=value, globalDefault=True)])
        return
    for item in versions:
        pod_spec(item)["priorityClassName"] = "special"
    if draft.chance(0.85):
        draft.provide([manifest("PriorityClass", "special", value=value)], versions)


def runtime_class(draft):
    _, versions = draft.subject()
    fields = {"handler": "sandbox"}
    if draft.chance(0.8):
        fields["overhead"] = {"podFixed": {"cpu": draft.rng.choice(["250m", "500m"])}}
    if draft.chance(0.5):
        pool = draft.rng.choice(["old", "new", "new"])
        fields["scheduling"] = {"nodeSelector": {"pool": pool}, "tolerations": [DEDICATED]}
    for item in versions:
        pod_spec(item)["runtimeClassName"] = "sandbox"
    if draft.chance(0.9):
        draft.provide([manifest("RuntimeClass", "sandbox", **fields)], versions)


def _set_resources(versions, resources):
    for item in versions:
        container(item)["resources"] = resources


def limit_range(draft):
    workload, versions = draft.subject()
    cpu = {"cpu": f"{workload.cpu}m"}
    bound = {"cpu": f"{workload.cpu + draft.rng.choice([-250, 0, 0, 500])}m"}
    rule = draft.rng.choice(["defaultRequest", "default", "max", "min", "ratio", "pod"])
    limit = {"type": "Container", rule: bound}
    if rule == "ratio":
        limit = {"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}, "default": {"cpu": "2"}}
    elif rule == "pod":
        limit = {"type": "Pod", "max": bound}
        _set_resources(versions, {"limits": cpu})
    elif rule == "defaultRequest" or draft.chance(0.6):
        _set_resources(versions, {})
    draft.provide([manifest("LimitRange", "limits", draft.home, spec={"limits": [limit]})])


def _hard(draft, workloads, resource):
    """Return a limit near to what these workloads need."""
    counts = [(max(map(draft.count, each.versions)), each.cpu) for each in workloads]
    pods = max(1, sum(count for count, _ in counts) + draft.rng.choice([-2, -1, 0, 0, 1, 2]))
    if resource in ("pods", "count/pods"):
        return {resource: str(pods)}
    if resource.endswith("memory"):
        return {resource: f"{256 * pods}Mi"}
    need = sum(count * cpu for count, cpu in counts)
    return {resource: f"{max(500, need + draft.rng.choice([-1500, -500, 0, 0, 750, 1500]))}m"}


def quota(draft):
    workload, _ = draft.subject()
    resources = ["pods", "count/pods", "cpu", "requests.cpu", "requests.memory", "limits.cpu"]
    resource = draft.rng.choice(resources)
    hard = _hard(draft, draft.at_home(), resource)
    if resource == "limits.cpu" and draft.chance(0.8):
        _set_resources(workload.versions, {"limits": {"cpu": f"{workload.cpu}m"}})
    if any("volumeClaimTemplates" in each.versions[0]["spec"] for each in draft.at_home()):
        hard |= draft.rng.choice([{"persistentvolumeclaims": "2"}, {"requests.storage": "16Gi"}])
    draft.provide([manifest("ResourceQuota", "quota", draft.home, spec={"hard": hard})])


def scoped_quota(draft):
    workload, versions = draft.subject()
    scopes = [
        "BestEffort",
        "NotBestEffort",
        "Terminating",
        "NotTerminating",
        *["PriorityClass"] * 2,
    ]
    scope, resource = draft.rng.choice(scopes), draft.rng.choice(["pods", "requests.cpu"])
    spec = {"scopes": [scope]}
    if scope == "BestEffort":
        resource = "pods"
        if draft.chance(0.7):
            _set_resources(versions, {})
    elif scope.endswith("Terminating") and workload.kind in ("Job", "CronJob", "Pod"):
        for item in versions:
            pod_spec(item)["activeDeadlineSeconds"] = 86400
    elif scope == "PriorityClass":
        operator = draft.rng.choice(["In", "In", "NotIn", "Exists", "DoesNotExist"])
        term = {"scopeName": scope, "operator": operator}
        term |= {"values": ["metered"]} if operator.endswith("In") else {}
        spec = {"scopeSelector": {"matchExpressions": [term]}}
        for item in versions:
            pod_spec(item)["priorityClassName"] = "metered"
        draft.provide([manifest("PriorityClass", "metered", value=0)], versions)
    spec["hard"] = _hard(draft, [workload], resource)
    draft.provide([manifest("ResourceQuota", "scoped", draft.home, spec=spec)])


def namespace(draft):
    """The manifests name no namespace, and the request does."""
    if not any(each.after for each in draft.workloads):
        draft.new("Deployment")
    draft.request["namespace"] = draft.home
