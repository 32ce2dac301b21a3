"""The NodeLabel plugin, behind a Policy's `labelsPresence` and `labelPreference`."""

from typing import Self

import numpy as np
from pydantic import model_validator

from moorage.sdk import (
    CycleState,
    Detail,
    Ints,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    ReplicaScope,
    percent,
)
from moorage_plugins.details import unmet


class NodeLabel(Plugin):
    """Requires or prefers that nodes have, or lack, certain labels."""

    class Args(PluginArgs):
        present_labels: tuple[str, ...] = ()
        absent_labels: tuple[str, ...] = ()
        present_labels_preference: tuple[str, ...] = ()
        absent_labels_preference: tuple[str, ...] = ()

        @model_validator(mode="after")
        def _no_contradiction(self) -> Self:
            both = set(self.present_labels) & set(self.absent_labels)
            both |= set(self.present_labels_preference) & set(self.absent_labels_preference)
            if both:
                raise ValueError(f'"{min(both)}" cannot be both present and absent; keep one')
            return self

    args: Args

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.NODES

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Refusal:
        present, absent = self.args.present_labels, self.args.absent_labels
        wanting = _met(present, absent, nodes) < len(present + absent)
        return Refusal("node(s) didn't have the requested labels", wanting, resolvable=False)

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        present, absent = self.args.present_labels_preference, self.args.absent_labels_preference
        return percent(_met(present, absent, nodes), max(len(present + absent), 1))

    def refusal_detail(self, state: CycleState, pod: Pod, nodes: Nodes, reason: str) -> Detail:
        """Name the labels that a node lacks, or must not have."""
        lacking = [(f"with {key}", ~nodes.has_label(key)) for key in self.args.present_labels]
        unwanted = [(f"without {key}", nodes.has_label(key)) for key in self.args.absent_labels]
        return unmet(lacking + unwanted, nodes, "its profile needs a node {}")


def _met(present: tuple[str, ...], absent: tuple[str, ...], nodes: Nodes) -> Ints:
    met = np.zeros(len(nodes), np.int64)
    for key in present:
        met += nodes.has_label(key)
    for key in absent:
        met += ~nodes.has_label(key)
    return met
