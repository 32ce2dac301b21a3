"""The real kube-scheduler, asked about one pod at a time."""

import itertools
import json
import re

from tests.differential import markers
from tests.differential.extender import HELD_BACK, NOT_BOUND
from tests.harness.programs import wait_for

_SCORED = "Plugin scored node for pod"
_ENDINGS = ("Unable to schedule pod; no fit; waiting", "Error scheduling pod; retrying")
_WANTED = re.compile("|".join((_SCORED, *_ENDINGS)).encode())
# These steps would evict pods, or bind volumes and claims.
_READ_ONLY = {
    point: {"disabled": [{"name": "*"}]} for point in ("postFilter", "reserve", "preBind")
}
# A pod whose claim is missing would wait in silence. PreFilter makes the same checks aloud.
_ALOUD = {"preEnqueue": {"disabled": [{"name": "DynamicResources"}]}}


class Oracle:
    def __init__(self, plane, extender, profiles, flags=(), with_scores=True):
        self._plane, self._extender, self._log = plane, extender, None
        self._flags = ["-v=10" if with_scores else "-v=2", "--logging-format=json", *flags]
        self._with_scores = with_scores
        self._probes = itertools.count()
        self._config = {
            "percentageOfNodesToScore": 100,
            "extenders": [extender.config],
            "profiles": [
                each | {"plugins": each["plugins"] | _READ_ONLY | _ALOUD}
                for each in (*profiles, markers.SCHEDULER_PROFILE)
            ],
        }

    def start(self):
        self.stop()
        self._process = self._plane.start_scheduler(self._config, *self._flags)
        self._log, self._partial = self._process.log.open("rb"), b""

    def stop(self):
        self._plane.stop("scheduler")
        if self._log:
            self._log.close()

    def catch_up(self, stamp):
        """Return once the scheduler's own cache has the stamped node and pod."""

        def seen():
            _, answer = self.ask(markers.probe(f"probe-{next(self._probes)}", stamp))
            return markers.SEEN_BY_SCHEDULER in answer.get("reasons", ())

        wait_for(seen, f"stamp {stamp} in kube-scheduler")

    def ask(self, pod, gated=False):
        """Return the pod as stored, and the answer. A gated pod exists already."""
        plane, name = self._plane, pod["metadata"]["name"]
        offers = self._extender.expect(name, self._with_scores)
        ungated = {"spec": {"schedulingGates": None}}
        stored = plane.patch(pod, ungated) if gated else plane.create(pod)
        stored["metadata"].pop("managedFields", None)
        message, _ = self._attempt(name)
        answer = _parsed(message, offers[0] if offers else [])
        if self._with_scores and len(answer.get("feasible", ())) > 1:
            # Its own status write usually wakes the pod. This makes sure.
            plane.patch(pod, {"metadata": {"annotations": {"again": "yes"}}})
            # The failed bind is logged after the pod has been forgotten, so none lingers.
            # A third attempt may fail sooner than that.
            _, answer["scores"] = self._attempt(name, ending_with=NOT_BOUND)
            if offers[0] != offers[1]:
                raise RuntimeError(f"kube-scheduler changed its mind on {name}: {offers}")
        plane.delete(pod)
        return stored, answer

    def _attempt(self, name, ending_with=""):
        """Read the log to the end of this pod's next attempt. Return its error and its scores."""
        scores = {}

        def ending():
            for entry in self._entries():
                if entry.get("pod", {}).get("name") != name:
                    continue
                if entry["msg"] in _ENDINGS and entry["err"].endswith(ending_with):
                    return entry["err"]
                if entry["msg"] == _SCORED:
                    scores.setdefault(entry["plugin"], {})[entry["node"]] = entry["score"]
            if self._process.popen.poll() is not None:
                last = self._process.log.read_text()[-4000:]
                raise RuntimeError(f"kube-scheduler exited on {name}, saying\n{last}")
            return None

        return wait_for(ending, f"attempt at {name}", every=0.002), scores

    def _entries(self):
        while piece := self._log.readline():
            self._partial += piece
            if piece.endswith(b"\n"):
                line, self._partial = self._partial, b""
                if _WANTED.search(line):
                    yield json.loads(line)


def _parsed(message, feasible):
    if not (sentence := re.fullmatch(r"0/(\d+) nodes are available: (.*)\.", message, re.DOTALL)):
        return {"error": message}
    total, why = sentence.groups()
    if why[0].isdigit():
        counted = (part.split(" ", 1) for part in re.split(r", (?=\d+ )", why))
        reasons = {reason: int(count) for count, reason in counted if reason != HELD_BACK}
    else:
        reasons = {why: int(total)}
    return {"feasible": feasible, "reasons": reasons, **({} if feasible else {"message": message})}
