"""Shadow mode: working out what Moorage would have done, and comparing it with what happened."""

import asyncio
from collections import Counter
from typing import NamedTuple

import numpy as np
from cachetools import TTLCache

from moorage.binding.binder import Binder
from moorage.cluster.state import Cluster
from moorage.errors import SchedulingError
from moorage.extender.candidates import CandidateRows, Candidates, rows_of
from moorage.extender.modes import Advise, FilterResult, VictimsByNode
from moorage.framework.cycle import choose
from moorage.framework.history import BEST, DecisionRecord, History, TopNodes
from moorage.framework.profile import Profile
from moorage.sdk import Ints, Pod

OUTCOMES = {
    "same": "Moorage would have chosen that node too",
    "other_node": "Moorage would have preferred another node",
    "refused": "Moorage would have refused that node",
    "error": "Moorage would have failed the attempt",
    "preemption": "Moorage would have changed the nodes or victims of a preemption",
}
_MOST_OPEN, _OPEN_SECONDS = 2000, 15 * 60
_VERDICTS = ("refused", "other_node", "same")


class _Open(NamedTuple):
    record: DecisionRecord
    row_of: dict[str, int]
    verdicts: bytes
    """For each row, a position in _VERDICTS."""


class Shadow:
    """Records the advice that it would give, and binds unchecked.

    What it returns is for the record: the route answers so that nothing changes.
    """

    enforces = False

    def __init__(self, advise: Advise, cluster: Cluster, binder: Binder, history: History) -> None:
        self._advise, self._cluster, self._binder, self._history = advise, cluster, binder, history
        self._open: TTLCache[str, _Open] = TTLCache(_MOST_OPEN, _OPEN_SECONDS)
        self.outcomes: Counter[tuple[str, str]] = Counter()
        """By profile and outcome."""

    async def filter(self, profile: Profile, pod: Pod, nodes: Candidates) -> FilterResult:
        """Filter and score, and keep each node's verdict until the pod is bound."""
        try:
            found, filtered, record = result = await self._advise.filter(profile, pod, nodes)
            _, scored, _, _, top = choose(profile, pod, filtered, BEST)
        except SchedulingError as error:
            if failed := self._history.latest(pod.key):
                failed.error = str(error)
                self._note(failed, "error")
            raise
        table = found.cluster.table
        verdicts = np.zeros(len(table.nodes), np.uint8)
        if scored:
            record.best = TopNodes.of(scored, top)
            verdicts[scored.nodes.rows] = 1 + (scored.totals == scored.totals.max())
        self._open[pod.key] = _Open(record, table.by_membership(_rows), verdicts.tobytes())
        return result

    async def prioritize(
        self, profile: Profile, pod: Pod, nodes: Candidates
    ) -> tuple[CandidateRows, Ints]:
        """Give every node 0, since filter has scored already."""
        found = rows_of(nodes, self._cluster)
        return found, np.zeros(len(found.rows), np.int64)

    async def preempt(self, profile: Profile, pod: Pod, proposed: VictimsByNode) -> VictimsByNode:
        """Record it if the advice would have changed the proposal."""
        if await self._advise.preempt(profile, pod, proposed) != proposed:
            record = self._history.add(DecisionRecord.of("extender", pod, profile))
            record.message = "kube-scheduler asked about a preemption."
            self._note(record, "preemption")
        return proposed

    async def bind(self, profile: Profile, pod: Pod, node_name: str, deadline: float) -> None:
        """Bind wherever kube-scheduler chose, and compare that with the verdicts."""
        await self._binder.bind_unchecked(pod, node_name)
        self._landed(pod.key, node_name)

    async def run(self) -> None:
        """Compare the pods that kube-scheduler binds by itself, as the watch shows them."""
        while True:
            await asyncio.sleep(0.2)
            for key in list(self._open):
                pod, waiting = self._cluster.pod(key), self._open.get(key)
                if pod and pod.node_name and waiting and pod.uid == waiting.record.uid:
                    self._landed(key, pod.node_name)

    def _landed(self, key: str, node_name: str) -> None:
        if waiting := self._open.pop(key, None):
            record, row = waiting.record, waiting.row_of.get(node_name)
            record.bind = (node_name, None)
            self._note(record, "error" if row is None else _VERDICTS[waiting.verdicts[row]])

    def _note(self, record: DecisionRecord, outcome: str) -> None:
        record.shadow = {
            "outcome": outcome,
            "differs": outcome != "same",
            "note": OUTCOMES[outcome],
        }
        self.outcomes[record.profile, outcome] += 1


def _rows(names: list[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names)}
