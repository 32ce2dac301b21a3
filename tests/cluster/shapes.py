"""Ways that real clusters label their workloads, in which no one label tells them apart.

Each shape takes a workload's number and returns its namespace, the labels that select its pods,
and their constraints. The tests count the work that these cause, and the benchmarks time it.
"""

from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.names import HOSTNAME, ZONE
from tests import support

REPLICAS = 2


def shared_labels(number):
    """Helm's labels, of which the first and the last by name are the same in every release."""
    labels = {
        "app.kubernetes.io/component": "server",
        "app.kubernetes.io/instance": f"release-{number}",
        "app.kubernetes.io/name": "shop",
    }
    return "default", labels, _apart(labels)


def many_namespaces(number):
    """The same `app: web` in every tenant's namespace."""
    return f"tenant-{number}", {"app": "web"}, _apart({"app": "web"})


def services(number):
    """Helm's labels with no constraints, so that each pod is spread by its Service."""
    namespace, labels, _ = shared_labels(number)
    return namespace, labels, {}


def exclusive_jobs(number):
    """Each job shares its nodes with no other: `job Exists` with `job NotIn [own]`."""
    term = {"labelSelector": _exists("job"), "mismatchLabelKeys": ["job"]}
    return "default", {"job": f"job-{number}"}, _avoiding(term)


def selected_namespaces(number):
    """`app: web` everywhere, with terms that choose their namespaces by label."""
    own = {"matchLabels": {"tenant": f"tenant-{number}"}}
    term = {"labelSelector": {"matchLabels": {"app": "web"}}, "namespaceSelector": own}
    return f"tenant-{number}", {"app": "web"}, _avoiding(term)


def exclusive_namespaces(number):
    """Each tenant shares its nodes with no other, by the labels of their namespaces."""
    others = _exists("tenant")
    others["matchExpressions"].append(
        {"key": "tenant", "operator": "NotIn", "values": [f"tenant-{number}"]}
    )
    term = {"labelSelector": {}, "namespaceSelector": others}
    return f"tenant-{number}", {"app": "web"}, _avoiding(term)


def replica(shape, number, name, on=None):
    """Return a pod of a workload. Like a StatefulSet's, it also has a label of its own."""
    namespace, labels, constraints = shape(number)
    manifest = support.pod(name, "10m", labels | {"pod-name": name}, on, **constraints)
    manifest["metadata"]["namespace"] = namespace
    return manifest


def residents(shape, workloads, node_names):
    """Return the Namespaces, Services and bound pods of so many workloads."""
    namespaces, others = {}, []
    for number in range(workloads):
        namespace, labels, _ = shape(number)
        namespaces[namespace] = _object("Namespace", name=namespace, labels={"tenant": namespace})
        service = _object("Service", name=f"service-{number}", namespace=namespace)
        others.append(service | {"spec": {"selector": labels}})
        for at in range(number * REPLICAS, (number + 1) * REPLICAS):
            others.append(
                replica(shape, number, f"resident-{at}", node_names[at % len(node_names)])
            )
    return [*namespaces.values(), *others]


def _object(kind, **metadata):
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata}


def _exists(key):
    return {"matchExpressions": [{"key": key, "operator": "Exists"}]}


def _avoiding(term):
    terms = {
        REQUIRED: [term | {"topologyKey": HOSTNAME}],
        PREFERRED: [{"weight": 10, "podAffinityTerm": term | {"topologyKey": ZONE}}],
    }
    return {"affinity": {"podAntiAffinity": terms}}


def _apart(labels):
    spread = support.spread(labels, ZONE, "ScheduleAnyway")
    term = {"labelSelector": {"matchLabels": labels}}
    return _avoiding(term) | {"topologySpreadConstraints": spread}
