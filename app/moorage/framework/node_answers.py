"""What some plugins say of each node for a workload's replicas, kept current as pods come and go.

NumPy costs more by the call than by the node, so asking about the one node that took a replica
would cost half as much as asking about all. Instead the plugins are asked ahead of time, in one
call, about the likeliest nodes with one more replica, two more, and so on. Such an answer is used
only if its node turns out just so.
"""

from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from moorage.cluster.columns import every
from moorage.cluster.state import Cluster, ClusterView, NodesOnly
from moorage.framework.hook import Hook
from moorage.sdk import CycleState, Ints, Mask, Node, Nodes, Pod

# More would hold up the event loop.
_MOST_AT_ONCE, _MOST_PER_NODE = 256, 32
_MOST_LIKELY = 512  # Further down the ranking, most answers would be in vain.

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
        self._ahead: dict[int, deque[_Answer]] = {}
        """By row, with the next answer first."""
        self._ranking: tuple[Nodes, Ints, int] | None = None
        self._taken: Counter[int] = Counter()
        """How many replicas each row has taken since the plugins were last asked."""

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

    def note_ranking(self, nodes: Nodes, merit: Ints, chosen: int, to_come: int) -> None:
        """Take note of how some nodes ranked for a pod, since the best will take those to come."""
        self._ranking = nodes, merit, to_come
        self._taken[chosen if nodes.rows is None else nodes.rows.item(chosen)] += 1

    def _advance(self, row: int) -> bool:
        """Take a row's next answer, and return True, if it is for the node as it is now."""
        ahead = self._ahead.get(row)
        if not ahead or not ahead[0][0].is_as_full_as(self._table.nodes[row]):
            return False
        _, self.scores[row], refused = ahead.popleft()
        for mask, is_refused in zip(self._masks, refused, strict=True):
            if mask.item(row) != is_refused:
                mask[row] = is_refused
                self.revision += 1
        return True

    def _ask_ahead(self, changed: list[int]) -> None:
        """Ask about these rows as they are now, and about the likeliest with more replicas."""
        nodes, pod, depth = self._table.nodes, (self._pod,), self._depth()
        asked = [(row, nodes[row]) for row in changed]
        self._ahead |= {row: deque() for row in changed}
        for row in self._likeliest():
            ahead = self._ahead.setdefault(row, deque())
            node = ahead[-1][0] if ahead else nodes[row]
            for _ in range(depth - len(ahead)):
                asked.append((row, node := node.with_pods(pod)))
            if len(asked) >= _MOST_AT_ONCE:
                break
        scores, masks = self._ask(self._changing, NodesOnly([node for _, node in asked]))
        scores += self._fixed_scores[[row for row, _ in asked]]
        refused = np.array(masks, bool).reshape(len(masks), len(asked)).T.tolist()
        for (row, node), score, verdicts in zip(asked, scores.tolist(), refused, strict=True):
            self._ahead[row].append((node, score, verdicts))

    def _depth(self) -> int:
        """Guess how many replicas a node will take before the next call. A miss costs only time."""
        depth = max(self._taken.values(), default=1)
        self._taken.clear()
        return min(depth + (depth > 1), _MOST_PER_NODE)

    def _likeliest(self) -> list[int]:
        """Return the rows that may take the next replicas, the best first."""
        if not self._ranking:
            return []
        nodes, merit, to_come = self._ranking
        count = min(to_come + 1, _MOST_LIKELY, len(merit))
        at = merit.argpartition(-count)[-count:]
        at = at.take(merit.take(at).argsort()[::-1])
        rows: list[int] = (at if nodes.rows is None else nodes.rows.take(at)).tolist()
        return rows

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
