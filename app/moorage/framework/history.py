"""Recent decisions: enough to say why a pod is pending, or why it is where it is."""

import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from moorage.framework.cycle import Filtered, Scored
from moorage.framework.profile import Profile
from moorage.sdk import Ints, Json, Pod

KEPT = 10_000
BEST = 5
_MOST_REASONS, _LONGEST_TEXT = 20, 2000
_COUNT = itemgetter(1)


class Leaders(NamedTuple):
    """The best nodes, best first, and each plugin's scores for them."""

    names: Sequence[str] = ()
    scores: Sequence[tuple[str, Ints]] = ()

    @classmethod
    def of(cls, scored: Scored, top: Sequence[int]) -> "Leaders":
        at = np.array(top)
        scores = [(plugin, each.take(at)) for plugin, each in scored.by_plugin.items()]
        return cls(scored.nodes.names_at(at), scores)

    def as_json(self) -> list[Json]:
        by_node = [{name: int(s[at]) for name, s in self.scores} for at in range(len(self.names))]
        return [
            {"node": node, "score": sum(plugins.values()), "plugins": plugins}
            for node, plugins in zip(self.names, by_node, strict=True)
        ]


_NOBODY = Leaders()


@dataclass(slots=True, eq=False)
class Record:
    source: str
    pod: str
    uid: str
    profile: str
    config_hash: str
    time: float = field(default_factory=time.time)
    attempts: int = 1
    offered: int = 0
    feasible: int = 0
    reasons: tuple[tuple[str, int], ...] = ()
    message: str = ""
    error: str | None = None
    best: Leaders = _NOBODY
    bind: tuple[str, str | None] | None = None
    shadow: Json | None = None

    @classmethod
    def of(
        cls, source: str, pod: Pod, profile: Profile, filtered: Filtered | None = None
    ) -> "Record":
        record = cls(source, pod.key, pod.uid, profile.name, profile.config_hash)
        if filtered:
            record.offered = len(filtered.passing)
            record.feasible = filtered.count_passing()
            counted = sorted(filtered.reasons().items(), key=_COUNT, reverse=True)[:_MOST_REASONS]
            record.reasons = tuple([(reason[:_LONGEST_TEXT], count) for reason, count in counted])
            record.message = "" if record.feasible else filtered.message()[:_LONGEST_TEXT]
        return record

    def repeats(self, earlier: "Record") -> bool:
        def outcome(record: Record) -> object:
            return record.source, record.uid, record.config_hash, record.message, record.error

        return not (self.feasible or earlier.feasible) and outcome(self) == outcome(earlier)

    def as_json(self) -> Json:
        available = f"{self.feasible}/{self.offered} nodes are available."
        return {
            "time": timestamp(self.time),
            "source": self.source,
            "pod": self.pod,
            "uid": self.uid,
            "profile": self.profile,
            "configHash": self.config_hash,
            "attempts": self.attempts,
            "offered": self.offered,
            "feasible": self.feasible,
            "reasons": dict(self.reasons),
            "message": self.error or self.message or available,
            "best": self.best.as_json(),
            "bind": self.bind and {"node": self.bind[0], "error": self.bind[1]},
            "error": self.error,
            "shadow": self.shadow,
        }


class History:
    def __init__(self) -> None:
        self._records: OrderedDict[Record, None] = OrderedDict()
        self._latest: dict[str, Record] = {}

    def add(self, record: Record) -> Record:
        """A waiting pod is refused again and again, so equal refusals fold into one record."""
        if (earlier := self._latest.get(record.pod)) and record.repeats(earlier):
            record.attempts += earlier.attempts
            del self._records[earlier]
        self._records[record], self._latest[record.pod] = None, record
        if len(self._records) > KEPT:
            oldest, _ = self._records.popitem(last=False)
            if self._latest[oldest.pod] is oldest:
                del self._latest[oldest.pod]
        return record

    def add_commit(self, record: Record, node: str | None, message: str) -> None:
        if record.best.names:
            record.bind = (node, None) if node else (record.best.names[0], message)
        self.add(record)

    def attempt(self, pod: Pod, profile: Profile, offered: int) -> Record:
        """Return the record of the extender attempt that is under way, or begin one."""
        record = self._latest.get(pod.key)
        if record and record.uid == pod.uid and record.feasible and not record.bind:
            return record
        record = Record.of("extender", pod, profile)
        record.offered = record.feasible = offered
        return self.add(record)

    def newest_first(self, pod: str | None = None) -> Iterator[Record]:
        return (record for record in reversed(self._records) if pod in (None, record.pod))


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
