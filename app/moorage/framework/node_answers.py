"""What some plugins say of each node for a workload's replicas, kept current as pods come and go.

NumPy costs more by the call than by the node, so asking about the one node that took a replica
would cost half as much as asking about all. Instead the plugins are asked ahead of time, in one
call, about the likeliest nodes with one more replica, two more, and so on. Such an answer is used
only if its node turns out just so.
"""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from moorage.cluster.columns import every
from moorage.cluster.state import Cluster, ClusterView, NodesOnly
from moorage.framework.hook import Hook
from moorage.sdk import CycleState, Ints, Mask, Node, Nodes, Pod

# More would hold up the event loop.
_MOST_AT_ONCE, _MOST_PER_NODE = 256, 32
_UNUSED_PER_POD = 3  # It bounds the work that may be in vain.
_STREAK = 3  # A node that has just taken a replica often takes the next few.

_Answer: TypeAlias = tuple[Node, int, list[bool]]
"""A node as it may come to be, its score then, and whether each filter then refuses it."""


class Asked(NamedTuple):
    """The filters and scorers of the plugins that have one scope."""

    filters: Sequence[Hook[..., Any]]
    scorers: Sequence[Hook[..., Any]]


class NodeAnswers:
    """Which nodes each of some filters refuses, and each node's sum of some weighted scores.

    The scope of `fixed` is `NODES`, and that of `changing` is `REQUESTS`. `saved` is what their pre
    steps left in the cycle's state.
    """

    def __init__(
        self,
        cluster: Cluster,
        pod: Pod,
        saved: Mapping[Hashable, Any],
        weights: Mapping[str, int],
        fixed: Asked,
        changing: Asked,
    ) -> None:
        self._table, self._pod, self._saved, self._weights = cluster.table, pod, saved, weights
        self._node_position = self._table.node_changes.position
        self._position = self._table.all_changes.position
        self._changing = changing
        self._fixed_scores, masks = self._ask(fixed, cluster)
        self.refusing = {h.plugin: m for h, m in zip(fixed.filters, masks, strict=True) if m.any()}
        """By plugin, changed in place. A filter that can refuse no node is left out."""
        self.scores, self._masks = self._ask(changing, cluster)
        self.scores += self._fixed_scores
        self.refusing |= {h.plugin: m for h, m in zip(changing.filters, self._masks, strict=True)}
        self.revision = 0
        """Rises whenever `refusing` changes."""
        self._ahead: dict[int, list[_Answer]] = {}
        """By row, with the next answer last."""
        self._unforeseen = every(len(self.scores))
        self._ranking: tuple[Nodes, Ints] | None = None
        self._taken: set[int] = set()
        self._decided = self._unused = 0

    def catch_up(self, cluster: Cluster) -> bool:
        """Follow the pods that came and went. Return False if more than that has changed."""
        table = cluster.table
        if table is not self._table or table.node_changes.position != self._node_position:
            return False
        if (rows := table.all_changes.since(self._position, len(table.nodes))) is None:
            return False
        self._position = table.all_changes.position
        if len(rows) > _MOST_AT_ONCE:
            return False
        if surprising := [row for row in rows if not self._advance(row)]:
            self._ask_ahead(surprising)
            for row in surprising:
                self._advance(row)
        return True

    def note_ranking(self, nodes: Nodes, merit: Ints, chosen: int) -> None:
        """Take note of how some nodes ranked for a pod, since the best will take the next ones."""
        self._ranking = nodes, merit
        self._decided += 1
        self._taken.add(chosen if nodes.rows is None else nodes.rows.item(chosen))

    def _advance(self, row: int) -> bool:
        """Take a row's next answer, and return True, if it is for the node as it is now."""
        ahead = self._ahead.get(row)
        if not ahead or not ahead[-1][0].is_as_full_as(self._table.nodes[row]):
            return False
        _, self.scores[row], refused = ahead.pop()
        for mask, is_refused in zip(self._masks, refused, strict=True):
            if mask.item(row) != is_refused:
                mask[row] = is_refused
                self.revision += 1
        self._unused -= 1
        if not ahead:
            self._unforeseen[row] = True
        return True

    def _ask_ahead(self, changed: list[int]) -> None:
        """Ask about these rows as they are now, and about them and others with more replicas."""
        nodes = self._table.nodes
        futures = {row: [nodes[row]] for row in changed}
        for row, depth in self._worth_asking(changed).items():
            node, future = nodes[row], futures.setdefault(row, [])
            for _ in range(depth):
                future.append(node := node.with_pods((self._pod,)))
        imagined = [node for future in futures.values() for node in future]
        scores, masks = self._ask(self._changing, NodesOnly(imagined))
        scores += self._fixed_scores[list(futures)].repeat(list(map(len, futures.values())))
        refused = np.array(masks, bool).reshape(len(masks), len(imagined)).T.tolist()
        answers = list(zip(imagined, scores.tolist(), refused, strict=True))
        for row, future in reversed(futures.items()):
            self._ahead[row] = [answers.pop() for _ in future]
            self._unforeseen[row] = False
        self._unused += len(imagined)

    def _worth_asking(self, changed: list[int]) -> dict[int, int]:
        """Guess how many of the next replicas some rows will take. A bad guess costs only time."""
        room = min(_UNUSED_PER_POD * self._decided - self._unused, _MOST_AT_ONCE)
        depth = min(math.ceil(self._decided / max(len(self._taken), 1)), _MOST_PER_NODE)
        if not self._ranking or room < depth:
            return {}
        (nodes, merit), count = self._ranking, room // depth
        at = nodes.take(self._unforeseen).nonzero()[0]
        if len(at) > count:
            at = at.take(merit.take(at).argpartition(-count)[-count:])
        best = at if nodes.rows is None else nodes.rows.take(at)
        return dict.fromkeys(best.tolist(), depth) | {changed[0]: depth + _STREAK}

    def _ask(self, asked: Asked, cluster: ClusterView) -> tuple[Ints, list[Mask]]:
        """Return each node's sum of scores, and for each filter which nodes it refuses."""
        pod, nodes = self._pod, Nodes(cluster)
        state, size, masks = CycleState(cluster, pod), len(nodes), []
        state.update(self._saved)
        for hook in asked.filters:
            masks.append(refused := np.zeros(size, bool))
            for rejection in hook.run(state, pod, nodes, every(size)):
                refused[rejection.at] = True
        scores = np.zeros(size, np.int64)
        for hook in asked.scorers:
            scores += hook.run(state, pod, nodes) * self._weights[hook.plugin]
        return scores, masks
