"""The nodes that a search proposes for some pods."""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Sequence

from moorage.simulation.member import Member
from moorage.simulation.placement import Placement
from moorage.simulation.sandbox import Sandbox

NEEDS_THE_ASSIGNMENT = (
    "this answer comes from a search, and holds only if the pods go where `placements` says; "
    "kube-scheduler would not choose those nodes by itself"
)
_TRIES = 2  # A pod may need another one to be there first.


class Assignment:
    """Offers each pod its proposed node. One that is refused it is left to ordinary scheduling."""

    def __init__(self, proposals: Iterable[tuple[Hashable, str | None]]) -> None:
        """Each proposal is for a pod's key or a controller's `revision_of`. None is no node."""
        self._proposed: dict[Hashable, deque[str | None]] = {}
        for slot, node in sorted(proposals, key=lambda pair: pair[1] is None):
            self._proposed.setdefault(slot, deque()).append(node)
        self._taken: dict[Placement, str | None] = {}
        self._tries: Counter[Placement] = Counter()

    def offer(self, placement: Placement, sandbox: Sandbox) -> bool:
        """Try a pod on its node, and return whether this turn was the assignment's.

        A pod that still has no node goes last, so that it takes no room that is meant for others.
        """
        if placement not in self._taken:
            slots = placement.pod.key, revision_of(placement)
            if not (nodes := next(filter(None, map(self._proposed.get, slots)), None)):
                return False
            self._taken[placement] = nodes.popleft()
        self._tries[placement] += 1
        if self._tries[placement] > _TRIES:
            return False
        if (node := self._taken[placement]) and sandbox.cluster.node(node):
            sandbox.place_on(placement, node)
        return True


def revision_of(placement: Placement) -> Hashable:
    """Return what a pod shares with its controller's other new ones, whose names may vary."""
    if isinstance(placement, Member) and placement.controller and placement.template:
        return placement.template.revision and (
            placement.controller.ref,
            placement.template.revision,
        )
    return None


def leaves_out_less(unplaced: Sequence[int], before: Sequence[int]) -> bool:
    """Whether fewer pods are left out, and none that matters more. Both list their priorities."""
    return len(unplaced) < len(before) and sorted(unplaced)[::-1] <= sorted(before)[::-1]
