"""Shadow mode's memory: what Moorage would have chosen, until the real outcome is known."""

import asyncio
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered, Scored
from moorage.framework.history import Record
from moorage.sdk import Pod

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
    record: Record
    row_of: dict[str, int]
    verdicts: bytes
    """For each row, a position in _VERDICTS."""


class Shadow:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._open: dict[str, _Open] = {}
        self.outcomes: Counter[tuple[str, str]] = Counter()

    def expect(self, pod: Pod, record: Record, filtered: Filtered, scored: Scored | None) -> None:
        cluster = filtered.nodes.cluster
        assert isinstance(cluster, Cluster)
        verdicts = np.zeros(len(cluster.table.nodes), np.uint8)
        if scored:
            verdicts[scored.nodes.rows] = 1 + (scored.totals == scored.totals.max())
        self._open.pop(pod.key, None)
        self._open[pod.key] = _Open(record, cluster.table.by_membership(_rows), verdicts.tobytes())
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]

    def note(self, record: Record, outcome: str) -> None:
        record.shadow = {
            "outcome": outcome,
            "differs": outcome != "same",
            "note": OUTCOMES[outcome],
        }
        self.outcomes[record.profile, outcome] += 1

    def landed(self, key: str, node_name: str) -> None:
        if waiting := self._open.pop(key, None):
            record, row = waiting.record, waiting.row_of.get(node_name)
            record.bind = (node_name, None)
            self.note(record, "error" if row is None else _VERDICTS[waiting.verdicts[row]])

    async def run(self) -> None:
        """Where kube-scheduler binds by itself, the watch shows the outcome."""
        while True:
            await asyncio.sleep(0.2)
            for key, (record, *_) in list(self._open.items()):
                pod = self._cluster.pod(key)
                if pod and pod.node_name and pod.uid == record.uid:
                    self.landed(key, pod.node_name)
                elif time.time() - record.time > _OPEN_SECONDS:
                    del self._open[key]


def _rows(names: list[str]) -> dict[str, int]:
    return {name: row for row, name in enumerate(names)}
