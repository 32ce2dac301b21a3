"""Features that add, drain and fail nodes, and what makes those hard."""

from tests.stories.generate.controllers import with_any_reach
from tests.stories.generate.draft import HOSTNAME, ZONE, pod_spec
from tests.stories.objects import manifest, name_of

_MOVABLE = ("Deployment", "Deployment", "Deployment", "StatefulSet", "ReplicationController", "Job")


def add_nodes(draft):
    first = len(draft.nodes) + 1
    numbers = range(first, first + draft.rng.randint(1, 2))
    draft.request["addNodes"] = [draft.node(number) for number in numbers]
    with_any_reach(draft, draft.resident("DaemonSet", cpu=draft.rng.choice([250, 500, 2500])))
    if draft.chance(0.5):
        draft.new("Deployment")


def _some_nodes(draft):
    """Return entries that name one or two nodes, or select some."""
    if draft.chance(0.35):
        selectors = ["pool=old", f"{ZONE}=z1", f"{ZONE} in (z0),pool!=old", f"pool=old,{ZONE}!=z1"]
        return [{"labelSelector": draft.rng.choice(selectors)}]
    return list(map(name_of, draft.rng.sample(draft.nodes, draft.rng.choice([1, 1, 2]))))


def _populate(draft, kinds=_MOVABLE):
    if draft.chance(0.3):
        draft.resident("DaemonSet", cpu=250)
    return draft.some_resident(*kinds)


def drain(draft):
    _populate(draft)
    draft.request["removeNodes"] = _some_nodes(draft)


def drain_with_budget(draft):
    workload = _populate(draft, ("Deployment", "Deployment", "StatefulSet"))
    count = draft.count(workload.before)
    bound = draft.rng.choice([
        {"maxUnavailable": 1}, {"maxUnavailable": 1}, {"maxUnavailable": 0},
        {"maxUnavailable": "30%"}, {"minAvailable": "60%"}, {"minAvailable": "100%"},
        {"minAvailable": count - 1}, {"minAvailable": count},
    ])  # fmt: skip
    spec = {"selector": workload.selector} | bound
    # The API server evicts no pod that two budgets cover.
    names = ["budget", "second"] if draft.chance(0.1) else ["budget"]
    draft.provide([manifest("PodDisruptionBudget", name, draft.home, spec=spec) for name in names])
    draft.request["removeNodes"] = _some_nodes(draft)


def fail_nodes(draft):
    workload = _populate(draft)
    if workload.kind != "Job" and draft.chance(0.3):
        spec = {"selector": workload.selector, "maxUnavailable": 0}
        draft.late.append(manifest("PodDisruptionBudget", "strict", draft.home, spec=spec))
    if "removeNodes" in draft.request:  # No node is both drained and failed.
        drained, failed = draft.rng.sample(draft.nodes, 2)
        draft.request |= {"removeNodes": [name_of(drained)], "failNodes": [name_of(failed)]}
    else:
        draft.request["failNodes"] = _some_nodes(draft)


def bare_pod(draft):
    leaving = draft.request.get("removeNodes", []) + draft.request.get("failNodes", [])
    if not leaving and draft.chance(0.5):
        draft.new("Pod")
        return
    item = draft.resident("Pod").before
    if leaving and isinstance(leaving[0], str):
        pod_spec(item)["nodeSelector"] = {HOSTNAME: leaving[0]}


def spread(draft):
    workload, versions = draft.subject()
    term = {"topologyKey": draft.rng.choice([HOSTNAME, ZONE]), "labelSelector": workload.selector}
    if workload.kind == "Deployment" and draft.chance(0.3):
        term["matchLabelKeys"] = ["pod-template-hash"]
    if draft.chance(0.35):
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
        rule = {"affinity": {"podAntiAffinity": required}}
    else:
        term |= {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
        term |= {"nodeTaintsPolicy": "Honor"} if draft.chance(0.3) else {}
        rule = {"topologySpreadConstraints": [term]}
    for item in versions:
        pod_spec(item).update(rule)
