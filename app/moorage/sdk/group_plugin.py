"""The base of a plugin that makes groups of pods all-or-nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import ClusterView
from moorage.kube.pod import Pod
from moorage.kube.selectors import Selector
from moorage.sdk.plugin import Plugin, Refusal


class GroupPlugin(Plugin, ABC):
    """A plugin that says which pods form a gang, and where the gang may go.

    Moorage then places enough of them together, or none. It serves the `permit` point, and a
    profile can have one such plugin.
    """

    reserve_after: float | None = None
    """Seconds after which freed room is kept for the first gang in line. None is never."""

    @abstractmethod
    def group_of(self, pod: Pod) -> str | None:
        """Return the name of a pod's group within its namespace, from the pod alone."""

    @abstractmethod
    def min_members(self, cluster: ClusterView, pod: Pod) -> int | Refusal:
        """Return how many of a pod's group must run together, or why the group has to wait.

        Of the members' answers, the largest counts.
        """

    def domains(
        self, pods: Sequence[Pod], nodes: Nodes, placed: Sequence[Pod]
    ) -> Iterable[Selector]:
        """Yield the sets of nodes in which to try these members together, best first.

        `nodes` are those that could take one of them, and `placed` are the members that have a
        node already. By default a group may go anywhere.
        """
        return [Selector()]
