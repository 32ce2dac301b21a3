"""Each plan without search, against a what-if that places 2,000 pods on the same cluster."""

import random
import statistics

from benchmarks.cluster import node, pod
from benchmarks.timing import Client
from moorage.kube.names import HOSTNAME
from tests.harness.moorage import Moorage, saved
from tests.simulation.scenes import app, running

NODES, WORKLOADS, REPLICAS, TURNS = 1000, 400, 50, 3
PLANS = ("headroom", "scale_up", "scale_down", "outage")


def measure(folder):
    rng, times, found = random.Random(8), {name: [] for name in ("placing", *PLANS)}, {}
    # Half of the cluster's cpu is free, and 2,000 of these want twice that.
    large = [_deployment(f"large-{i}", rng, 12_000, 24_000) for i in range(40)]
    types = [{"node": node(i), "price": price} for i, price in ((3, 1), (4, 1.9), (2, 3.9))]
    requests = {
        "placing": {"pods": [pod(f"new-{i}", "plain", rng) for i in range(2000)]},
        "headroom": {"pods": [_deployment("more", rng, 2000, 2001)]},
        "scale_up": {"pods": large, "nodeTypes": types},
        "scale_down": {},
        "outage": {},
    }
    with Moorage(folder, "--cluster", saved(folder, _cluster(rng))) as moorage:
        client = Client(moorage)
        for _ in range(TURNS):
            for name, request in requests.items():
                route = f"plans/{name.replace('_', '-')}" if name in PLANS else "placements"
                took, found[name] = client.post(f"/v1/{route}", request)
                assert found[name].get("fits", True), name
                times[name].append(took / 1000)
    unit = statistics.median(times.pop("placing"))
    figures = {
        name: {"s": (s := statistics.median(t)), "ratio": s / unit} for name, t in times.items()
    }
    figures["headroom"]["replicas"] = found["headroom"]["replicas"]
    figures["scale_up"] |= {field: found["scale_up"][field] for field in ("price", "lowerBound")}
    figures["scale_down"]["nodes"] = len(found["scale_down"]["removeNodes"])
    return {"placing_s": unit} | figures


def _cluster(rng):
    """Deployments of 50 replicas, spread in proportion to the nodes' sizes, and a DaemonSet."""
    nodes = [node(i) for i in range(NODES)]
    names = [each["metadata"]["labels"][HOSTNAME] for each in nodes]
    places = [name for i, name in enumerate(names) if i % 20 != 1 for _ in range(1 << i % 3)]
    homes = (places * WORKLOADS)[: WORKLOADS * REPLICAS]
    rng.shuffle(homes)
    objects = [*nodes, *running(app("DaemonSet", "agent", "100m", _EVERYWHERE), names)]
    for number in range(WORKLOADS):
        own = homes[number * REPLICAS : (number + 1) * REPLICAS]
        objects += running(_deployment(f"app-{number}", rng, 100, 1700), own)
    return objects


_EVERYWHERE = {"tolerations": [{"operator": "Exists"}]}


def _deployment(name, rng, least, most):
    made = app(name=name, cpu=f"{rng.randrange(least, most)}m", replicas=REPLICAS)
    requests = made["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]
    requests["memory"] = f"{rng.randrange(least, most * 3)}Mi"
    return made
