"""The mix of device requests that have been bound lately."""

from collections import Counter
from collections.abc import Iterable

from moorage_plugins.device_share.devices import Ask
from moorage_plugins.device_share.forecast import Forecast

_MOST_AMOUNTS = 64
# Past this many pods, all weights are halved.
_MEMORY = 8192
# A forecast costs a few decisions' time, so a settled mix gets a new one only this often.
_LONGEST_PAUSE = 128


class Mix:
    """A fading tally of the requests that were bound, and the forecast made from it."""

    def __init__(self) -> None:
        self.forecast: Forecast | None = None
        self._pods: dict[int, float] = {}
        """By how much they take of a device."""
        self._amount = self._cpu = self._memory = 0.0
        self._until_renewal = 0

    def learn(self, bound: Iterable[tuple[Ask, int]]) -> None:
        """Take in requests, each with the size of the devices that it was given."""
        for (ask, size), times in Counter(bound).items():
            if size and ask.wants_devices and (split := ask.split(size)):
                number, each = split
                self._pods[each] = self._pods.pop(each, 0) + times
                self._amount += times * number * each
                self._cpu += times * ask.cpu
                self._memory += times * ask.memory
                self._until_renewal -= times
        self._forget()
        if self._pods and self._until_renewal <= 0:
            self.forecast = Forecast(
                self._pods, self._cpu / self._amount, self._memory / self._amount
            )
            self._until_renewal = min(int(sum(self._pods.values())) // 4, _LONGEST_PAUSE)

    def _forget(self) -> None:
        if len(self._pods) > _MOST_AMOUNTS:
            # The newest stays, or no new amount could ever gather weight.
            *older, newest = self._pods.items()
            older.sort(key=lambda entry: entry[1])
            self._pods = dict([*older[1 - _MOST_AMOUNTS :], newest])
        while sum(self._pods.values()) > _MEMORY:
            self._pods = {each: weight / 2 for each, weight in self._pods.items()}
            self._amount /= 2
            self._cpu /= 2
            self._memory /= 2
