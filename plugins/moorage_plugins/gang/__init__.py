"""The Gang plugin."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, field_validator

from moorage.sdk import (
    ClusterView,
    CycleState,
    GroupPlugin,
    Nodes,
    PluginArgs,
    Pod,
    Refusal,
    Selector,
)
from moorage.sdk.kube import Duration, qualified_name, seconds
from moorage_plugins.gang import marks, topology
from moorage_plugins.gang.domains import domains_for


class Gang(GroupPlugin):
    """Places the pods of a gang all together or not at all, in one topology domain if it asks.

    It reads the marks of Coscheduling, Volcano, Kueue and Kubernetes' own PodGroup.
    """

    class Args(PluginArgs):
        reserve_after: Duration | None = None
        """How long the first gang in line waits before freed room is kept for it."""
        tiers: tuple[Annotated[str, AfterValidator(qualified_name)], ...] = ()
        """The node label for each tier of Volcano's `networkTopology`, from tier 1 up."""

        @field_validator("reserve_after")
        @classmethod
        def _not_negative(cls, value: str | None) -> str | None:
            if value and seconds(value) < 0:
                raise ValueError("must not be negative")
            return value

    args: Args

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self.reserve_after = seconds(args.reserve_after) if args.reserve_after else None
        upstream = replace(marks.POD_GROUP, api_version=self.features.pod_group_api)
        self.watches = (marks.COSCHEDULING, marks.VOLCANO, upstream, marks.WORKLOAD)

    def group_of(self, pod: Pod) -> str | None:
        return marks.group_name(pod)

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        """Tell of a mark that does not have the effect which its author would expect."""
        if unread := next(filter(pod.annotations.get, topology.UNREAD), None):
            return f"Gang does not read the annotation {unread}"
        if not (name := marks.group_name(pod)):
            asked = topology.REQUIRED in pod.annotations
            return (
                f"{topology.REQUIRED} has no effect on a pod that is in no gang" if asked else None
            )
        if isinstance(found := marks.declared(state.cluster, pod), marks.Declared) and found.lacks:
            return f'the group "{name}" has no {found.lacks}, so its pods may run in any number'
        if (key := pod.annotations.get(topology.REQUIRED)) and not (
            Nodes(state.cluster).has_label(key).any()
        ):
            return f'no node has the label {key}, which the gang "{name}" requires'
        return None

    def min_members(self, cluster: ClusterView, pod: Pod) -> int | Refusal:
        if isinstance(declared := marks.declared(cluster, pod), Refusal):
            return declared
        asked = topology.of_group(declared.description, self.args.tiers)
        return asked if isinstance(asked, Refusal) else declared.minimum

    def domains(
        self, pods: Sequence[Pod], nodes: Nodes, placed: Sequence[Pod]
    ) -> Iterable[Selector]:
        members = [*pods, *placed]
        if isinstance(declared := marks.declared(nodes.cluster, members[0]), Refusal):
            return []
        if isinstance(asked := topology.of_group(declared.description, self.args.tiers), Refusal):
            return []
        return domains_for(asked.plus(topology.of_members(members)), pods, nodes, placed)
