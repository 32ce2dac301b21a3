"""A profile's `GroupPlugin`, as the framework calls it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from moorage.cluster.groups import GroupIndex
from moorage.cluster.state import Cluster
from moorage.errors import PluginError
from moorage.framework.hook import BadResult, Hook
from moorage.framework.pacing import TimeSlice
from moorage.kube.names import LONGEST_NAME
from moorage.sdk import ClusterView, GroupPlugin, Nodes, Pod, Refusal, Selector

_AT_ONCE = 50


class Grouping:
    """Which pods form gangs under one profile. A gang's key is `namespace/name`."""

    def __init__(
        self, plugin: GroupPlugin, guard: Callable[[str, Callable[..., Any]], Hook[..., Any]]
    ) -> None:
        """`guard` makes the hook for a method of this name."""

        def group_of(pod: Pod) -> str | None:
            if not isinstance(name := plugin.group_of(pod), str | None):
                raise BadResult("did not return a name or None from group_of")
            return f"{pod.namespace}/{name[:LONGEST_NAME]}" if name else None

        def min_members(cluster: ClusterView, pod: Pod) -> int | Refusal:
            if not isinstance(result := plugin.min_members(cluster, pod), int | Refusal):
                raise BadResult("did not return an integer or a Refusal from min_members")
            return result

        def domains(pods: Sequence[Pod], nodes: Nodes, placed: Sequence[Pod]) -> list[Selector]:
            offered = list(plugin.domains(pods, nodes, placed))
            if not all(isinstance(each, Selector) for each in offered):
                raise BadResult("did not yield Selectors from domains")
            return offered

        self.plugin, self.name = plugin, type(plugin).__name__
        self.key_of: Callable[[Pod], str | None] = guard("group_of", group_of).run
        """Returns the key of a pod's gang, if it has one."""
        self._min_members = guard("min_members", min_members)
        self._domains = guard("domains", domains)

    def min_members(self, cluster: ClusterView, pods: Iterable[Pod]) -> int | Refusal:
        """Return how many members must run together, or the first reason to wait."""
        most = 1
        for pod in pods:
            if isinstance(result := self._min_members.run(cluster, pod), Refusal):
                return result
            most = max(most, result or 1)
        return most

    def domains(self, pods: Sequence[Pod], nodes: Nodes, placed: Sequence[Pod]) -> list[Selector]:
        """Return the sets of nodes in which to try some members, best first."""
        offered: list[Selector] | None = self._domains.run(pods, nodes, placed)
        return [Selector()] if offered is None else offered

    def index(self, cluster: Cluster) -> GroupIndex:
        """Return the state's index of gangs, up to date."""
        (index := cluster.groups(self._key_if_known)).catch_up(cluster.pods)
        return index

    async def catch_up(self, cluster: Cluster) -> None:
        """Do a little at a time what `index` would do at once."""
        time_slice = TimeSlice()
        while not cluster.groups(self._key_if_known).catch_up(cluster.pods, _AT_ONCE):
            await time_slice.yield_if_spent()

    def members(self, cluster: Cluster, key: str) -> list[Pod]:
        """Return a gang's pods that are not terminating, by name."""
        pods = (cluster.pods[each] for each in sorted(self.index(cluster).members(key)))
        return [pod for pod in pods if not pod.terminating]

    def placed(self, cluster: Cluster, key: str) -> list[Pod]:
        """Return those of `members` that are bound to a node which exists, or held on one."""
        return [pod for pod in self.members(cluster, key) if cluster.node(pod.node_name)]

    def _key_if_known(self, pod: Pod) -> str | None:
        """A pod on which the plugin fails must fail only its own requests."""
        with suppress(PluginError):
            return self.key_of(pod)
        return None
