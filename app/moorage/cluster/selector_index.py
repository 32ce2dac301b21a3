"""From an object's labels to the selectors that may match it, without trying them all."""

from collections.abc import Hashable, Iterable
from typing import Generic, Self, TypeVar

from moorage.cluster.forkable import Postings
from moorage.kube.selectors import Labels, Selector

T = TypeVar("T", bound=Hashable)


class SelectorIndex(Generic[T]):
    """Entries, each filed under the labels that its selector insists on."""

    def __init__(self) -> None:
        self._filed: Postings[tuple[str, str] | None, T, Selector] = Postings()

    @classmethod
    def by_namespace(cls, entries: Iterable[tuple[str, Selector, T]]) -> dict[str, Self]:
        indexes: dict[str, Self] = {}
        for namespace, selector, entry in entries:
            if namespace not in indexes:
                indexes[namespace] = cls()
            indexes[namespace].add(selector, entry)
        return indexes

    def fork(self) -> Self:
        twin = object.__new__(type(self))
        twin._filed = self._filed.fork()
        return twin

    def add(self, selector: Selector, entry: T) -> None:
        for place in _places(selector):
            self._filed.add(place, entry, selector)

    def discard(self, selector: Selector, entry: T) -> None:
        for place in _places(selector):
            self._filed.discard(place, entry)

    def matching(self, labels: Labels) -> list[T]:
        found = []
        for place in (None, *labels.items()) if self._filed else ():
            for entry, selector in self._filed.get(place).items():
                if selector.matches(labels):
                    found.append(entry)
        return found


def _places(selector: Selector) -> list[tuple[str, str]] | list[None]:
    anchors = selector.anchors()
    return [None] if anchors is None else anchors
