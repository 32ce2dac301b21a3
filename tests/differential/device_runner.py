"""Playing a seed of devices, where kube-scheduler's answer may depend on chance."""

import sys

from moorage.kube.affinity import REQUIRED
from tests.differential import markers
from tests.differential.device_features import features_of
from tests.differential.gates import Gates
from tests.differential.generate.devices.scenario import DeviceScenario, is_templated
from tests.differential.oracle import Oracle
from tests.differential.report import differences, error_in, gist
from tests.differential.runner import Runner

_TRIES = 60
"""Go starts to walk a small map at one of eight places, so this many all but surely see each."""


class DeviceRunner(Runner):
    """With `alpha`, the control plane needs `gates.APISERVER_FLAGS`."""

    has_live_rounds = False

    def __init__(self, *arguments, alpha=False, **options):
        self._alpha = alpha
        self.name = "alpha-devices" if alpha else "devices"
        if alpha:
            self.idle = (*markers.IDLE, markers.TAINT_RULE)
            self.command = (sys.executable, "-m", "tests.differential.gated_moorage")
        super().__init__(*arguments, **options)

    def _scenario(self, seed, world):
        self._gates = Gates(self._alpha, capacity=self._alpha and seed % 2 == 1)
        return DeviceScenario(seed, world, self._gates)

    def _oracle(self, profiles):
        return Oracle(self._plane, self._extender, profiles, self._gates.flags, with_scores=False)

    def _prepare(self, scenario, pod):
        """A template's claim names its pod's UID, so that pod waits behind a gate."""
        if not any(map(is_templated, pod["spec"]["resourceClaims"])):
            return False
        status = scenario.add_claims_of(self._create_gated(pod))
        self._plane.patch(pod, {"status": status}, "/status")
        # As typed, it gets claims of Moorage's own making, which none of the slips could befall.
        claims = {each["metadata"]["name"]: each for each in scenario.world.all("ResourceClaim")}
        made = (
            claims.get(each.get("resourceClaimName")) for each in status["resourceClaimStatuses"]
        )
        if not all(each and "ownerReferences" in each["metadata"] for each in made):
            pod["status"] = status
        return True

    def _judge(self, where, ask, scenario, oracle, moorage):
        found, objects = self._differences(ask, moorage), scenario.world.all()
        self.report.count_devices(ask, features_of(ask["pod"], objects))
        if not (found and _may_be_chance(ask, moorage.post("/v1/explain", {"pod": ask["pod"]}))):
            self.report.add(where, ask, found)
            return True
        found, parts = {}, []
        for node in (each["metadata"]["name"] for each in scenario.world.all("Node")):
            pod = _pinned(ask["pod"], node)
            parts.append(moorage.post("/v1/explain", {"pod": pod}))
            lines = _at_best(pod, parts[-1], oracle, scenario.world.serial)
            found |= {f"on {node}: {line}": "pod" for line in lines}
        for form in ("pod", "manifest"):
            if not _is_sum_of(parts, whole := moorage.post("/v1/explain", {"pod": ask[form]})):
                found.setdefault(f"no node by itself bears out {whole['message']!r}", form)
        self.report.add(where, ask, found)
        self.report.by_chance += not found
        return False


def _pinned(stored, node):
    """Return a pod with the same claims, for one node."""
    field = {"key": "metadata.name", "operator": "In", "values": [node]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [field]}]}}}
    spec = stored["spec"] | {"affinity": affinity, "resourceClaims": _by_name(stored)}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "again"}, "spec": spec}


def _at_best(pod, explained, oracle, serial):
    """Return no difference if kube-scheduler ever says what Moorage does."""
    for _ in range(_TRIES):
        _, real = oracle.ask(pod | {"metadata": {"name": f"again-{serial()}"}})
        if not (lines := list(differences(real, explained))):
            break
    return lines


def _is_sum_of(parts, whole):
    """Whether an answer has the error of one of its nodes, or else the nodes that fit."""
    if errors := {gist(error_in(each)) for each in parts} - {""}:
        return gist(error_in(whole)) in errors and not whole["feasible"]
    fitting = {row["node"] for each in parts for row in each["feasible"]}
    return not error_in(whole) and fitting == {row["node"] for row in whole["feasible"]}


def _may_be_chance(real, explained):
    """The order of nodes, pools and slices matters only to errors, and where All strays."""
    strays = any("firstAvailable" in each for each in explained["warnings"])
    return "error" in real or error_in(explained) or strays


def _by_name(pod):
    """Return a pod's claims as another pod would name them."""
    statuses = pod["status"].get("resourceClaimStatuses", ())
    entries = {each["name"]: each for each in (*pod["spec"].get("resourceClaims", ()), *statuses)}
    return [each for each in entries.values() if "resourceClaimName" in each]
