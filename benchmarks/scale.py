"""How a decision's time grows with resident pods and with nodes."""

import random
import statistics
import time
from contextlib import ExitStack

from benchmarks.cluster import cluster, pod
from benchmarks.timing import Client
from tests.harness.moorage import Moorage, saved

TOPOLOGY = ("spread", "anti-affinity")
APPS, ROUNDS, EACH_ROUND = 2000, 30, 50
SIZES = {
    "usual": (5000, 15_000),
    "ten_times_the_pods": (5000, 150_000),
    "ten_times_the_nodes": (50_000, 15_000),
}


def measure(folder):
    """Return the start-up time and the mean commit for each of `SIZES`."""
    rng, figures, clients = random.Random(7), {}, {}
    with ExitStack() as running:
        for name, size in SIZES.items():
            file, began = saved(folder, cluster(*size, TOPOLOGY, APPS)), time.monotonic()
            clients[name] = Client(running.enter_context(Moorage(folder, "--cluster", file)))
            figures[name] = {"start_up_s": time.monotonic() - began}
        times = {name: [] for name in SIZES}
        # In turns, so that a machine whose speed varies slows all of them alike.
        for turn in range(1 + ROUNDS):
            pods = [pod(f"p{turn}-{i}", TOPOLOGY[i % 2], rng, APPS) for i in range(EACH_ROUND)]
            for name, client in clients.items():
                times[name] += map(client.place, pods)
    for name, taken in times.items():
        figures[name]["ms"] = statistics.mean(taken[EACH_ROUND:])
        if name != "usual":
            figures[name]["ratio"] = figures[name]["ms"] / figures["usual"]["ms"]
    return figures
