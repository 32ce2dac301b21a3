"""What a pod asks of devices, and what a node's pods leave of them."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from moorage.sdk import Node, Pod

# A node may claim any count, and a list of indexes has to fit in an annotation.
MOST_DEVICES = 1024
_INDEXES = re.compile(r"[0-9]{1,9}(,[0-9]{1,9})*")


class Ask(NamedTuple):
    """What a pod requests of devices, and the cpu and memory that go with it."""

    amount: int
    """Of the divisible resource."""
    devices: int
    """Of the count resource: whole devices, whatever their size."""
    cpu: int
    memory: int

    @property
    def wants_devices(self) -> bool:
        """Whether it requests any part of a device."""
        return bool(self.amount or self.devices)

    def split(self, size: int) -> tuple[int, int] | None:
        """Return how many devices of this size it takes and how much of each; None if uneven."""
        if self.devices:
            return (self.devices, size) if self.amount <= self.devices * size else None
        if self.amount <= size:
            return 1, self.amount
        return None if self.amount % size else (self.amount // size, size)


class Devices(NamedTuple):
    """A node's devices: the size of one, and how much of each is free."""

    size: int
    free: tuple[int, ...]
    """By index."""


@dataclass(frozen=True, slots=True)
class Reader:
    """Reads pods and nodes under the configured names. It keeps nothing."""

    resource: str
    count_resource: str
    annotation: str

    def ask(self, pod: Pod) -> Ask:
        """Return what a pod requests."""
        names = (self.resource, self.count_resource, "cpu", "memory")
        return Ask(*[pod.requests.get(name, 0) for name in names])

    def size(self, node: Node) -> int:
        """Return the amount of one device, or 0 if the node has none."""
        count = node.allocatable.get(self.count_resource, 0)
        return node.allocatable.get(self.resource, 0) // count if count else 0

    def devices(self, node: Node) -> Devices:
        """Return what the node's pods, held ones too, leave of each device."""
        if not (size := self.size(node)):
            return Devices(0, ())
        count = node.allocatable[self.count_resource]
        free = [size] * min(count, MOST_DEVICES)
        unrecorded = 0
        for pod in node.pods:
            if not (ask := self.ask(pod)).wants_devices:
                continue
            number, each = ask.split(size) or (-(-ask.amount // size), size)
            indexes = self._recorded(pod)
            if len(indexes) == number and max(indexes) < len(free):
                for index in indexes:
                    free[index] -= each
            else:
                unrecorded += number
        # Pods whose devices are unknown close the emptiest ones. Were those still shared out, they
        # would cease to be the emptiest, and the next reading would put the pods elsewhere.
        if unrecorded:
            for index in sorted(range(len(free)), key=lambda index: -free[index])[:unrecorded]:
                free[index] = 0
        return Devices(size, tuple([max(left, 0) for left in free]))

    def _recorded(self, pod: Pod) -> set[int]:
        text = pod.annotations.get(self.annotation, "")
        return set(map(int, text.split(","))) if _INDEXES.fullmatch(text) else set()
