"""How a decision's time grows with resident pods, where workloads have labels in common."""

import random
import statistics
from contextlib import ExitStack

from benchmarks.cluster import node
from benchmarks.timing import Client
from tests.cluster import shapes
from tests.harness.moorage import Moorage, saved

SHAPES = {
    "shared_labels": shapes.shared_labels,
    "many_namespaces": shapes.many_namespaces,
    "services": shapes.services,
    "exclusive_jobs": shapes.exclusive_jobs,
}
ASKS = ("commit", "what_if")
NODES, ROUNDS, EACH_ROUND = 2000, 20, 20
SIZES = {"usual": 2000, "ten_times_the_pods": 20_000}


def measure(folder):
    """Return, for each shape, the mean time of each ask at both sizes, and their ratio."""
    return {name: _measure(folder, shape) for name, shape in SHAPES.items()}


def _measure(folder, shape):
    rng, nodes = random.Random(7), [node(i) for i in range(NODES)]
    # Half of the nodes stay empty, for the jobs that share theirs with no other.
    taken = [each["metadata"]["name"] for each in nodes[: NODES // 2]]
    times = {ask: {size: [] for size in SIZES} for ask in ASKS}
    with ExitStack() as running:
        clients = {}
        for size, pods in SIZES.items():
            file = saved(folder, nodes + shapes.residents(shape, pods // shapes.REPLICAS, taken))
            clients[size] = Client(running.enter_context(Moorage(folder, "--cluster", file)))
        # In turns, so that a machine whose speed varies slows both sizes alike.
        for turn in range(1 + ROUNDS):
            for size, client in clients.items():
                workloads = SIZES[size] // shapes.REPLICAS
                for i in range(EACH_ROUND):
                    first, second, third = (
                        shapes.replica(shape, rng.randrange(workloads), f"p{turn}-{i}-{letter}")
                        for letter in "abc"
                    )
                    # Two pods make it run on a fork, and add a pod there.
                    times["what_if"][size].append(client.place(first, second, commit=False))
                    times["commit"][size].append(client.place(third))
    return {ask: _figures(by_size) for ask, by_size in times.items()}


def _figures(by_size):
    ms = {f"{size}_ms": statistics.mean(taken[EACH_ROUND:]) for size, taken in by_size.items()}
    return ms | {"ratio": ms["ten_times_the_pods_ms"] / ms["usual_ms"]}
