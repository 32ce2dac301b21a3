"""Recent decisions: enough to say why a pod is pending, or why it is where it is."""

import time
from collections import OrderedDict
from collections.abc import Sequence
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


class TopNodes(NamedTuple):
    """The best nodes, best first, and each plugin's scores for them."""

    names: Sequence[str] = ()
    scores: Sequence[tuple[str, Ints]] = ()

    @classmethod
    def of(cls, scored: Scored, top: Sequence[int]) -> "TopNodes":
        """Keep the nodes at these positions of a result, and nothing else of it."""
        at = np.array(top)
        scores = [(plugin, each.take(at)) for plugin, each in scored.by_plugin.items()]
        return cls(scored.nodes.names_at(at), scores)

    def as_json(self) -> list[Json]:
        """Return a row for each node, as `/v1/decisions` shows it."""
        by_node = [{name: int(s[at]) for name, s in self.scores} for at in range(len(self.names))]
        return [
            {"node": node, "score": sum(plugins.values()), "plugins": plugins}
            for node, plugins in zip(self.names, by_node, strict=True)
        ]


_NOBODY = TopNodes()


@dataclass(slots=True, eq=False)
class DecisionRecord:
    """What is remembered of one attempt to place one pod."""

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
    best: TopNodes = _NOBODY
    bind: tuple[str, str | None] | None = None
    shadow: Json | None = None

    @classmethod
    def of(
        cls, source: str, pod: Pod, profile: Profile, filtered: Filtered | None = None
    ) -> "DecisionRecord":
        """Begin the record of an attempt, with what filter found if it has run."""
        record = cls(source, pod.key, pod.uid, profile.name, profile.config_hash)
        if filtered:
            record.offered = len(filtered.passing)
            record.feasible = filtered.count_passing()
            counted = sorted(filtered.reasons().items(), key=_COUNT, reverse=True)[:_MOST_REASONS]
            record.reasons = tuple([(reason[:_LONGEST_TEXT], count) for reason, count in counted])
            record.message = "" if record.feasible else filtered.message()[:_LONGEST_TEXT]
        return record

    def repeats(self, earlier: "DecisionRecord") -> bool:
        """Return whether this is the same refusal of the same pod as an earlier record."""

        def outcome(record: DecisionRecord) -> object:
            return record.source, record.uid, record.config_hash, record.message, record.error

        return not (self.feasible or earlier.feasible) and outcome(self) == outcome(earlier)

    def as_json(self) -> Json:
        """Return the record as `/v1/decisions` shows it."""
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
    """The newest decision records, up to a fixed number."""

    def __init__(self) -> None:
        self._records: OrderedDict[DecisionRecord, None] = OrderedDict()
        self._latest: dict[str, DecisionRecord] = {}

    def add(self, record: DecisionRecord) -> DecisionRecord:
        """Keep a record. Equal refusals of a waiting pod fold into one."""
        if (earlier := self._latest.get(record.pod)) and record.repeats(earlier):
            record.attempts += earlier.attempts
            del self._records[earlier]
        self._records[record], self._latest[record.pod] = None, record
        if len(self._records) > KEPT:
            oldest, _ = self._records.popitem(last=False)
            if self._latest[oldest.pod] is oldest:
                del self._latest[oldest.pod]
        return record

    def add_commit(self, record: DecisionRecord, node: str | None, message: str) -> None:
        """Keep the record of a commit, with the node that it ended on or the reason for none."""
        if record.best.names:
            record.bind = (node, None) if node else (record.best.names[0], message)
        self.add(record)

    def attempt(self, pod: Pod, profile: Profile, offered: int) -> DecisionRecord:
        """Return the record of the extender attempt that is under way, or begin one."""
        record = self._latest.get(pod.key)
        if record and record.uid == pod.uid and record.feasible and not record.bind:
            return record
        record = DecisionRecord.of("extender", pod, profile)
        record.offered = record.feasible = offered
        return self.add(record)

    def latest(self, key: str) -> DecisionRecord | None:
        """Return the newest record of a pod."""
        return self._latest.get(key)

    def newest_first(self, pod: str | None = None, search: str = "") -> list[DecisionRecord]:
        """Return the records of one pod, or of all, whose key has every word of `search`."""
        records = [record for record in reversed(self._records) if pod in (None, record.pod)]
        for word in set(search.lower().split()):
            records = [record for record in records if word in record.pod.lower()]
        return records


def timestamp(seconds: float) -> str:
    """Return seconds since 1970 as RFC 3339 text, in UTC."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
