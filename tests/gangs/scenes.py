"""Gangs, racks of nodes, and a what-if under a profile with `Gang`."""

from collections import Counter

from tests.simulation.scenes import Answer
from tests.support import Service, node, pod, with_plugins

NAME, MINIMUM = (f"pod-group.scheduling.sigs.k8s.io/{each}" for each in ("name", "min-available"))
REQUIRED, PREFERRED = (f"kueue.x-k8s.io/podset-{how}-topology" for how in ("required", "preferred"))
RACK = "example.com/rack"
PROFILE = with_plugins("Gang")


def marks(name, minimum):
    return {NAME: name, MINIMUM: str(minimum)}


def annotated(manifest, annotations):
    return manifest | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def gang(name, cpus, minimum=None, annotations=None, on=(), **spec):
    """Return a member for each number of CPUs. The first are bound to the nodes in `on`."""
    labels, homes = marks(name, minimum or len(cpus)), dict(enumerate(on))
    members = (pod(f"{name}-{i}", str(c), labels, homes.get(i), **spec) for i, c in enumerate(cpus))
    return [annotated(each, annotations or {}) for each in members]


def nodes(count, cpu="4"):
    return [node(f"n{i}", cpu) for i in range(count)]


def racks(**sizes):
    """Return nodes of 4 CPUs, such as a0 and a1 for `a=2`."""
    return [node(f"{r}{i}", labels={RACK: r}) for r, size in sizes.items() for i in range(size)]


def racks_of(hosts):
    return Counter(host[0] for host in hosts if host)


def hosts(placed, name):
    """Return the nodes of a gang's members, from nodes by pod name."""
    return sorted(host for each, host in placed.items() if host and each.startswith(f"{name}-"))


async def ask(objects, *pods, profile=PROFILE, plugins=(), version="1.34", **request):
    service = Service(objects, profile, plugins, version=version)
    return Answer(await service.post("/v1/placements", {"pods": pods, **request}))
