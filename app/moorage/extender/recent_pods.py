"""Pods as filter last saw them, because a bind call carries only a name."""

import time
from collections import OrderedDict
from typing import NamedTuple

import orjson

from moorage.kube.compact import packed
from moorage.sdk import Pod

# Volume binding can put ten minutes between filter and bind.
KEEP_SECONDS = 15 * 60
KEEP_BYTES = 32 * 2**20


class _Seen(NamedTuple):
    manifest: bytes
    profile: str
    at: float


class RecentPods:
    def __init__(self) -> None:
        self._seen: OrderedDict[str, _Seen] = OrderedDict()
        self._bytes = 0

    def remember(self, pod: Pod, profile: str) -> None:
        now = time.monotonic()
        self._forget(pod.key)
        seen = self._seen[pod.key] = _Seen(packed(pod.manifest), profile, now)
        self._bytes += len(seen.manifest)
        while len(self._seen) > 1:
            key, oldest = next(iter(self._seen.items()))
            if self._bytes <= KEEP_BYTES and now - oldest.at <= KEEP_SECONDS:
                break
            self._forget(key)

    def recall(self, key: str) -> tuple[Pod, str] | None:
        """Return the pod and the name of the profile that judged it."""
        seen = self._seen.get(key)
        if not seen or time.monotonic() - seen.at > KEEP_SECONDS:
            return None
        return Pod(orjson.loads(seen.manifest)), seen.profile

    def _forget(self, key: str) -> None:
        if seen := self._seen.pop(key, None):
            self._bytes -= len(seen.manifest)
