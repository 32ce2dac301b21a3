"""Playing a seed to kube-scheduler and Moorage on one API server."""

import copy
from pathlib import Path

from tests.differential import markers
from tests.differential.generate.dice import manifest
from tests.differential.generate.labels import NAMESPACES
from tests.differential.generate.scenario import Scenario, is_ephemeral
from tests.differential.oracle import Oracle
from tests.differential.report import Report, differences
from tests.differential.world import World
from tests.harness.controlplane import CONFIG
from tests.harness.moorage import COMMAND, Moorage, saved
from tests.harness.programs import KUBERNETES, wait_for

ROUNDS, ASKS = 6, 25
_PLUGIN = Path(__file__).with_name("stamps_plugin.py")


class Runner:
    name, idle, command = "seed", markers.IDLE, COMMAND
    has_live_rounds = True

    def __init__(self, plane, extender, rounds=ROUNDS, asks=ASKS, record=None):
        """`record` is called with each case, in the format that tests/data/README.md gives."""
        self._plane, self._extender = plane, extender
        self._rounds, self._asks, self._record = rounds, asks, record
        self.report = Report()
        namespaces = [manifest("Namespace", name) for name in NAMESPACES]
        for item in (*namespaces, *reversed(markers.IN_PLAY), *self.idle):
            if not plane.get(item):
                plane.create(item)

    def run(self, seed, tamper=lambda profile: profile):
        """`tamper` changes the profiles that Moorage gets, to show that the check can fail."""
        plane, world = self._plane, World(self._plane)
        scenario = self._scenario(seed, world)
        oracle = self._oracle(scenario.profiles)
        profiles = [*map(tamper, copy.deepcopy(scenario.profiles)), markers.MOORAGE_PROFILE]
        config = saved(plane.dir, CONFIG | {"profiles": profiles})
        flags = "--kubeconfig", plane.kubeconfig, "--config", config, "--plugins", _PLUGIN
        try:
            scenario.populate()
            with Moorage(plane.dir, *flags, command=self.command) as moorage:
                for number in range(self._rounds):
                    self._round(seed, number, scenario, oracle, moorage)
        finally:
            oracle.stop()
            world.clear()

    def _scenario(self, seed, world):
        return Scenario(seed, world)

    def _oracle(self, profiles):
        return Oracle(self._plane, self._extender, profiles)

    def _round(self, seed, number, scenario, oracle, moorage):
        # No probe shows that the scheduler has caught up on every other kind. When those change
        # it starts afresh; Moorage always has to follow by its watches.
        live = self.has_live_rounds and number % 2 == 1
        world, stamp = scenario.world, f"{self.name}-{seed}-round-{number}"
        if not live:
            oracle.stop()
        if number:
            scenario.change(only_nodes_and_pods=live)
        pods = [scenario.ask() for _ in range(self._asks)]
        gated = [self._prepare(scenario, pod) for pod in pods]
        in_play = markers.stamp(self._plane, stamp, self.idle)
        # This also shows that the API server's cache, which the scheduler lists from, is current.
        probe = {"pod": markers.probe("probe", stamp)}
        wait_for(lambda: stamp in moorage.post("/v1/explain", probe)["warnings"], stamp)
        if not live:
            oracle.start()
            world.images_changed = False
        oracle.catch_up(stamp)

        asks = []
        for pod, is_gated in zip(pods, gated, strict=True):
            stored, real = oracle.ask(pod, is_gated)
            ask = {"manifest": pod, "pod": stored, **real}
            if self._judge(f"seed {seed}, round {number}", ask, scenario, oracle, moorage):
                asks.append(ask)
        if self._record and not world.images_changed:
            for profile in scenario.profiles:
                name = profile["schedulerName"]
                self._record({
                    "name": f"{stamp}-{name}", "recorded_with": KUBERNETES, "profile": profile,
                    "cluster": world.all() + in_play,
                    "asks": [ask for ask in asks if ask["pod"]["spec"]["schedulerName"] == name],
                })  # fmt: skip

    def _prepare(self, scenario, pod):
        """An ephemeral volume's claim names its pod's UID, so that pod waits behind a gate."""
        if not any(map(is_ephemeral, pod["spec"].get("volumes", ()))):
            return False
        scenario.add_claims_of(self._create_gated(pod))
        return True

    def _create_gated(self, pod):
        gate = {"schedulingGates": [{"name": "example.com/wait"}]}
        stored = self._plane.create(pod | {"spec": pod["spec"] | gate})
        pod["metadata"]["uid"] = stored["metadata"]["uid"]
        return stored

    def _judge(self, where, ask, scenario, oracle, moorage):
        """Report on one decision. Return whether a replay should give the same answer."""
        ignored = ("ImageLocality",) if scenario.world.images_changed else ()
        self.report.add(where, ask, self._differences(ask, moorage, ignored), ignored)
        return True

    def _differences(self, ask, moorage, ignored=()):
        """Return each difference, with the first form of the pod that shows it."""
        found = {}
        for form in ("pod", "manifest"):
            explained = moorage.post("/v1/explain", {"pod": ask[form]})
            for line in differences(ask, explained, ignored):
                found.setdefault(line, form)
        return found
