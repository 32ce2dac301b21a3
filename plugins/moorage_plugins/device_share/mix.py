"""The mix of device requests that have been bound lately."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from moorage_plugins.device_share.demand import Kind
from moorage_plugins.device_share.devices import Ask
from moorage_plugins.device_share.forecast import Forecast

K = TypeVar("K")
V = TypeVar("V")

_MOST_AMOUNTS = 64
_MOST_KINDS = 128
# Past this many pods, all weights are halved.
_MEMORY = 8192
# A kind with less weight is dropped, before halving takes it to zero.
_FADED = 1e-6
# A forecast costs a few decisions' time, so a settled mix gets a new one only this often.
_LONGEST_PAUSE = 128


class Mix:
    """A fading tally of the requests that were bound, and the forecast made from it."""

    def __init__(self) -> None:
        self.forecast: Forecast | None = None
        self._pods: dict[int, float] = {}
        """By how much they take of a device."""
        self._kinds: dict[Hashable, Kind] = {}
        self._until_renewal = 0

    def learn(self, bound: Iterable[tuple[Ask, int]]) -> None:
        """Take in requests, each with the size of the devices that it was given."""
        for (ask, size), times in Counter(bound).items():
            if size and ask.wants_devices and (split := ask.split(size)):
                number, each = split
                self._pods[each] = self._pods.pop(each, 0) + times
                self._add_kind(Kind(1, number, number * each, ask.cpu, ask.memory), times)
                self._until_renewal -= times
        self._forget()
        if self._pods and self._until_renewal <= 0:
            self.forecast = Forecast(self._pods, self._kinds.values())
            self._until_renewal = min(int(sum(self._pods.values())) // 4, _LONGEST_PAUSE)

    def _add_kind(self, pod: Kind, times: int) -> None:
        key = pod.devices, _band(pod.cpu / pod.amount), _band(pod.memory / pod.amount)
        totals = zip(self._kinds.pop(key, Kind()), pod, strict=True)
        self._kinds[key] = Kind(*[total + times * each for total, each in totals])

    def _forget(self) -> None:
        self._pods = _heaviest(self._pods, _MOST_AMOUNTS, float)
        self._kinds = _heaviest(self._kinds, _MOST_KINDS, lambda kind: kind.amount)
        while sum(self._pods.values()) > _MEMORY:
            self._pods = {each: weight / 2 for each, weight in self._pods.items()}
            self._kinds = {
                key: Kind(*[total / 2 for total in kind])
                for key, kind in self._kinds.items()
                if kind.pods > _FADED
            }


def _band(ratio: float) -> int | None:
    """Return a ratio's band, of two per doubling, so that nearly equal requests count together."""
    return round(2 * math.log2(ratio)) if ratio else None


def _heaviest(tally: dict[K, V], most: int, weight: Callable[[V], float]) -> dict[K, V]:
    """Return at most so many entries of a tally: its newest, and the heaviest of the rest."""
    if len(tally) <= most:
        return tally
    # The newest stays, or nothing new could ever gather weight.
    *older, newest = tally.items()
    older.sort(key=lambda entry: weight(entry[1]))
    return dict([*older[1 - most :], newest])
