"""Prioritize's scores, worked out if possible while kube-scheduler is busy with its own."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from moorage.cluster.columns import Rows
from moorage.cluster.state import Cluster
from moorage.errors import SchedulingError
from moorage.framework.cycle import score_alone
from moorage.framework.history import BEST, Leaders
from moorage.framework.profile import Profile
from moorage.sdk import Ints, Pod

ONE_ATTEMPT = 0.05
"""Seconds for which pod events since filter are taken to have come after the attempt."""


class Priorities(NamedTuple):
    scores: Ints
    """From 0 for the worst node to `maxScore` for the best."""
    leaders: Leaders

    @classmethod
    def of(cls, profile: Profile, cluster: Cluster, pod: Pod, rows: Rows) -> "Priorities":
        scored = score_alone(profile, cluster, pod, rows)
        top, totals = scored.top(BEST), scored.totals
        scores = totals - totals[totals.argmin()]
        span = max(scores.item(top[0]), 1)
        scores *= profile.settings.max_score
        scores //= span
        return cls(scores, Leaders.of(scored, top))


class _Ready(NamedTuple):
    profile: Profile
    pod: Pod
    rows: Rows
    versions: tuple[int, int]
    at: float
    priorities: Priorities


class Prioritizer:
    def __init__(self, cluster: Cluster, *, attached: bool) -> None:
        self._cluster, self._attached = cluster, attached
        self._wanted = False
        """Whether prioritize followed the last filter."""
        self._ready: _Ready | None = None

    def expect(self, profile: Profile, pod: Pod, rows: Rows) -> None:
        # A user's scorer may read the clock or keep count, so it runs only when asked.
        if self._wanted and len(rows) > 1 and profile.scores_by_state_alone:
            asyncio.get_running_loop().call_soon(
                self._prepare, profile, pod, rows, self._cluster.table.numbering
            )
        self._wanted, self._ready = False, None

    def priorities(self, profile: Profile, cluster: Cluster, pod: Pod, rows: Rows) -> Priorities:
        ready, self._ready, self._wanted = self._ready, None, True
        if (
            ready
            and cluster is self._cluster
            and ready[:2] == (profile, pod)
            and ready.rows is rows
            and self._still_holds(ready)
        ):
            return ready.priorities
        return Priorities.of(profile, cluster, pod, rows)

    def _prepare(self, profile: Profile, pod: Pod, rows: Rows, numbering: object) -> None:
        cluster = self._cluster
        if numbering is cluster.table.numbering:
            with suppress(SchedulingError):  # Prioritize meets it again, and reports it.
                priorities = Priorities.of(profile, cluster, pod, rows)
                versions = cluster.version, cluster.pod_events
                self._ready = _Ready(profile, pod, rows, versions, monotonic(), priorities)

    def _still_holds(self, ready: _Ready) -> bool:
        """kube-scheduler too judges an attempt on one state, and a watch could as well be later."""
        changes = self._cluster.version - ready.versions[0]
        if self._attached and monotonic() - ready.at < ONE_ATTEMPT:
            changes -= self._cluster.pod_events - ready.versions[1]
        return not changes
