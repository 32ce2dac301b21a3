"""The pods that are bound to nodes which the state does not have."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from moorage.kube.pod import Pod


@dataclass
class _Sum:
    unread: set[str]
    """The nodes whose pods are not yet in `total`."""
    by_node: dict[str, int] = field(default_factory=dict)
    total: int = 0


class NodelessPods:
    """Pods by the name of their missing node, and sums over them that follow each change."""

    def __init__(self) -> None:
        self._pods: dict[str, tuple[Pod, ...]] = {}
        self._sums: dict[Callable[[Pod], int], _Sum] = {}

    def fork(self) -> Self:
        """Return an independent copy."""
        twin = type(self)()
        twin._pods = self._pods.copy()
        for amount, kept in self._sums.items():
            twin._sums[amount] = _Sum(kept.unread.copy(), kept.by_node.copy(), kept.total)
        return twin

    def add(self, name: str, pods: tuple[Pod, ...]) -> None:
        """Add pods to those of a missing node."""
        if pods := self.pop(name) + pods:
            self._pods[name] = pods
            for kept in self._sums.values():
                kept.unread.add(name)

    def remove(self, pod: Pod) -> None:
        """Take out one pod."""
        name = pod.node_name
        self.add(name, tuple(each for each in self.pop(name) if each is not pod))

    def pop(self, name: str) -> tuple[Pod, ...]:
        """Take out and return the pods of a node, if it has any."""
        for kept in self._sums.values():
            kept.total -= kept.by_node.pop(name, 0)
            kept.unread.discard(name)
        return self._pods.pop(name, ())

    def total(self, amount: Callable[[Pod], int]) -> int:
        """Return the sum of `amount(pod)`, asking again only on the nodes whose pods changed."""
        if not (kept := self._sums.get(amount)):
            kept = self._sums[amount] = _Sum(set(self._pods))
        for name in list(kept.unread):
            kept.by_node[name] = sum(map(amount, self._pods[name]))
            kept.total += kept.by_node[name]
            kept.unread.remove(name)
        return kept.total

    def forget_sums(self) -> None:
        """Drop the sums, as when the plugins that asked for them change."""
        self._sums = {}
