"""A large gang behind the real kube-scheduler, and what the Gang plugin costs other pods."""

import random
import statistics
import time
from contextlib import ExitStack

from benchmarks.cluster import cluster, pod
from benchmarks.peer import SCHEDULED, compared
from benchmarks.timing import Client
from tests import support
from tests.e2e.conftest import attachment
from tests.gangs.scenes import PROFILE, gang, marks, nodes
from tests.harness.controlplane import ControlPlane
from tests.harness.moorage import Moorage, saved
from tests.harness.programs import wait_for

MEMBERS, NODES, TURNS = 512, 1000, 3
OUTSIDERS, WARM_UP = 1500, 50


def measure(folder):
    config = saved(folder, support.CONFIG | {"profiles": [PROFILE]})
    return {"outside": _outside(folder, config), "whole": _whole(folder, config)}


def _whole(folder, config):
    with ControlPlane() as plane:
        plane.create_all(nodes(NODES))
        with Moorage(folder, "--kubeconfig", plane.kubeconfig, "--config", config) as moorage:
            pairs = []
            for turn in range(TURNS):
                plain = [support.pod(f"plain-{turn}-{i}", "4") for i in range(MEMBERS)]
                alone = _seconds_to_bind(plane, {}, plain)
                members = gang(f"gang-{turn}", [4] * MEMBERS)
                pairs.append((_seconds_to_bind(plane, attachment(moorage.url), members), alone))
    return compared(pairs, "gang_s", "kube_scheduler_s", "ratio")


def _seconds_to_bind(plane, scheduler, pods):
    """Return the time from the first pod's creation to the last Binding."""
    plane.start_scheduler(scheduler)
    began = time.monotonic()
    plane.create_all(pods)
    wait_for(lambda: plane.scheduler_metric(SCHEDULED) >= len(pods), "every pod", 120, every=0.1)
    took = time.monotonic() - began
    plane.stop("scheduler")
    query = {"gracePeriodSeconds": 0}
    plane.api.delete("/api/v1/namespaces/default/pods", params=query).raise_for_status()
    return took


def _outside(folder, config):
    """Two services get the same pods in turns. A tenth of the residents are in gangs of 10."""
    objects, rng = cluster(5000, 10_000), random.Random(7)
    for number, each in enumerate(objects[-1000:]):
        each["metadata"]["labels"] |= marks(f"gang-{number // 10}", 10)
    names, state = [each["metadata"]["name"] for each in objects[:5000]], saved(folder, objects)
    with ExitStack() as running:
        sides = [
            Client(running.enter_context(Moorage(folder, "--cluster", state, *flags)))
            for flags in (["--config", config], [])
        ]
        times, differing = {side: [] for side in sides}, 0
        for number in range(WARM_UP + OUTSIDERS):
            outsider, answers = pod(f"outsider-{number}", "plain", rng), []
            for side in rng.sample(sides, 2):
                took, replies = side.schedule(outsider, names)
                times[side].append(took)
                answers.append(replies)
            differing += answers[0] != answers[1]
    on, off = (statistics.mean(each[WARM_UP:]) for each in times.values())
    return {"with_ms": on, "without_ms": off, "ratio": on / off, "differing": differing}
