"""Moorage beside the real kube-scheduler, on one cluster in one run."""

import random
import statistics
import sys
import time
from itertools import product

from benchmarks import null_extender
from benchmarks.cluster import WORKLOADS, cluster, pod
from benchmarks.timing import Client
from tests.harness.controlplane import ControlPlane
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import free_port, wait_for
from tests.support import CONFIG, with_plugins

WARM_UP, TIMED, BACKLOG = 10, 100, 1000
# The two sides take turns, so that a machine whose speed varies slows both alike.
DECIDING_TURNS, ATTACHED_TURNS = 3, 6
SPENT = "scheduler_scheduling_algorithm_duration_seconds_sum"
SCHEDULED = r'scheduler_schedule_attempts_total\{[^}]*result="scheduled"\}'


def measure(folder):
    objects = cluster(5000, 10_000)
    with ControlPlane() as plane:
        plane.create_all(objects)
        return {"attached": _attached(plane, folder), "decide": _decide(plane, objects, folder)}


def _decide(plane, objects, folder):
    rng, turns = random.Random(2), {workload: [] for workload in WORKLOADS}
    plane.start_scheduler({"percentageOfNodesToScore": 100})
    with Moorage(folder, "--cluster", saved(folder, objects)) as moorage:
        client = Client(moorage)
        for turn, workload in product(range(DECIDING_TURNS), WORKLOADS):
            pods = [pod(f"{workload}-{turn}-{i}", workload, rng) for i in range(WARM_UP + TIMED)]
            theirs = their_time(plane, pods)
            ours = statistics.mean([client.place(each) for each in pods][WARM_UP:])
            turns[workload].append((theirs, ours))
    plane.stop("scheduler")
    return {
        workload: compared(pairs, "kube_scheduler_ms", "moorage_ms", "times_faster")
        for workload, pairs in turns.items()
    }


def compared(pairs, above, below, ratio):
    """Return the means of both sides' turns and their ratio under these names, with its spread."""
    first, second = map(statistics.mean, zip(*pairs, strict=True))
    ratios = [a / b for a, b in pairs]
    spread = {"worst_turn": min(ratios), "best_turn": max(ratios)}
    return {above: first, below: second, ratio: first / second} | spread


def their_time(plane, pods):
    """Return kube-scheduler's mean milliseconds to choose, for the pods after the warm-up."""
    for number, each in enumerate(pods):
        if number == WARM_UP:
            before = plane.scheduler_metric(SPENT)
        plane.create(each)
        time.sleep(0.03)  # Polling sooner would take a core from it.
        wait_for(lambda each=each: plane.get(each)["spec"].get("nodeName"), "binding")
    return (plane.scheduler_metric(SPENT) - before) * 1000 / (len(pods) - WARM_UP)


def _attached(plane, folder):
    plane.spawn("null", sys.executable, null_extender.__file__, port := free_port())

    def with_null(turn):
        return _rate(plane, f"null-{turn}", f"http://127.0.0.1:{port}")

    def with_moorage(turn):
        with Moorage(folder, "--kubeconfig", plane.kubeconfig) as moorage:
            return _rate(plane, f"moorage-{turn}", moorage.url)

    alone, pairs = _rate(plane, "alone", None), []
    for turn in range(ATTACHED_TURNS):
        order = (with_moorage, with_null) if turn % 2 else (with_null, with_moorage)
        rates = {side: side(turn) for side in order}
        pairs.append((rates[with_moorage], rates[with_null]))
    deciding = CONFIG | {"profiles": [with_plugins(Moorage={"mode": "decide"})]}
    flags = ("--kubeconfig", plane.kubeconfig, "--config", saved(folder, deciding))
    with Moorage(folder, *flags) as moorage:
        others = {"alone": alone, "decide_mode": _rate(plane, "deciding", moorage.url)}
    return others | compared(pairs, "moorage", "null_extender", "share")


def _rate(plane, label, url):
    """Return pods a second, from the first bound to the last, on a backlog made beforehand."""
    rng = random.Random(3)
    backlog = [pod(f"{label}-{i}", "plain", rng) for i in range(BACKLOG)]
    for each in backlog:
        each["metadata"]["labels"]["backlog"] = ""
    plane.create_all(backlog)
    extender = {"urlPrefix": url, "filterVerb": "filter", "prioritizeVerb": "prioritize"}
    extenders = [extender | {"weight": 1, "nodeCacheCapable": True}] if url else []
    plane.start_scheduler({"extenders": extenders})
    samples = []

    def done():
        samples.append((time.monotonic(), plane.scheduler_metric(SCHEDULED)))
        return samples[-1][1] >= BACKLOG

    wait_for(done, "bound backlog", 180, every=0.2)
    plane.stop("scheduler")
    query = {"labelSelector": "backlog", "gracePeriodSeconds": 0}
    plane.api.delete("/api/v1/namespaces/default/pods", params=query).raise_for_status()
    (began, first), *_, (ended, last) = (each for each in samples if 0 < each[1] < BACKLOG)
    return (last - first) / (ended - began)
