"""From an object's labels to the selectors that match it, without trying them all.

Indexes work on tags. An object has a tag for each of its labels and for each of their keys, and
a selector asks for tags in clauses. Tags only find the candidates: the selector has the last word.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Generic, Self, TypeAlias, TypeVar

from moorage.cluster.forkable import Postings
from moorage.kube.selectors import Labels, Selector

T = TypeVar("T", bound=Hashable)

Tag: TypeAlias = tuple[str, str, str | None]
"""Whose label it is, its key, and its value, or None for any value."""
Clause: TypeAlias = Sequence[Tag]
"""Tags of which an object must have at least one."""
_Path: TypeAlias = tuple[Tag, ...]

_LONGEST_PATH = 16
_MOST_PATHS = 64


def tags_of(labels: Labels, whose: str = "") -> list[Tag]:
    """Return the tags of an object with these labels."""
    return [(whose, key, each) for key, value in labels.items() for each in (value, None)]


def clauses_of(selector: Selector, whose: str = "") -> list[Clause]:
    """Return the clauses that anything selected meets: one for each `In` and `Exists`."""
    return [
        [(whose, key, value) for value in (values if operator == "In" else [None])]
        for key, operator, values in selector.requirements
        if operator in ("In", "Exists")
    ]


class ClauseTrie(Generic[T]):
    """Entries, each filed along a path of one tag from each of its clauses.

    A search follows only the object's own tags, so it does not matter how many other entries
    have some of them in common.
    """

    def __init__(self) -> None:
        self._entries: Postings[_Path, T, None] = Postings()
        self._branches: Postings[_Path, Tag, None] = Postings()

    def fork(self) -> Self:
        """Return an independent copy, at a cost that does not depend on the size."""
        twin = object.__new__(type(self))
        twin._entries, twin._branches = self._entries.fork(), self._branches.fork()
        return twin

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, clauses: Iterable[Clause], entry: T) -> None:
        """File an entry under its clauses."""
        for path in _paths(clauses):
            self._entries.add(path, entry, None)
            # A path that had a branch before is already joined to the root.
            while path and self._branches.add(path[:-1], path[-1], None):
                path = path[:-1]

    def discard(self, clauses: Iterable[Clause], entry: T) -> None:
        """Remove an entry that was filed under these clauses, and branches that lead nowhere."""
        for path in _paths(clauses):
            self._entries.discard(path, entry)
            while path and not (self._entries.get(path) or self._branches.get(path)):
                self._branches.discard(path[:-1], path[-1])
                path = path[:-1]

    def candidates(self, tags: Sequence[Tag]) -> Iterable[T]:
        """Return every entry whose clauses these tags meet, and perhaps a few more."""
        found: dict[T, None] = {}
        paths: list[_Path] = [()]
        while paths:
            path = paths.pop()
            if entries := self._entries.get(path):
                found.update(entries)
            if branches := self._branches.get(path):
                paths += [(*path, tag) for tag in tags if tag in branches]
        return found


class SelectorIndex(Generic[T]):
    """Entries that each have a label selector, to be found by the labels that it matches."""

    def __init__(self) -> None:
        self._trie: ClauseTrie[tuple[T, Selector]] = ClauseTrie()

    @classmethod
    def by_namespace(cls, entries: Iterable[tuple[str, Selector, T]]) -> dict[str, Self]:
        """Return an index for each namespace, from triples of namespace, selector and entry."""
        indexes: dict[str, Self] = {}
        for namespace, selector, entry in entries:
            if namespace not in indexes:
                indexes[namespace] = cls()
            indexes[namespace].add(selector, entry)
        return indexes

    def fork(self) -> Self:
        """Return an independent copy, at a cost that does not depend on the size."""
        twin = object.__new__(type(self))
        twin._trie = self._trie.fork()
        return twin

    def add(self, selector: Selector, entry: T) -> None:
        """File an entry under a selector."""
        self._trie.add(clauses_of(selector), (entry, selector))

    def discard(self, selector: Selector, entry: T) -> None:
        """Remove an entry that was added with this selector, if it is there."""
        self._trie.discard(clauses_of(selector), (entry, selector))

    def matching(self, labels: Labels) -> list[T]:
        """Return the entries whose selector matches these labels, in no order."""
        candidates = self._trie.candidates(tags_of(labels))
        return [entry for entry, selector in candidates if selector.matches(labels)]


def _paths(clauses: Iterable[Clause]) -> list[_Path]:
    """Return each way to take a tag from every clause. Clauses past the limits are left out."""
    paths: list[_Path] = [()]
    for clause in sorted(clauses, key=len)[:_LONGEST_PATH]:
        if len(paths) > 1 and len(paths) * len(clause) > _MOST_PATHS:
            break
        paths = [(*path, tag) for path in paths for tag in clause]
    return paths
