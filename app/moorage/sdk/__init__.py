"""All that most plugins import. With `moorage.sdk.kube`, it is the whole Python interface."""

from moorage.cluster.columns import Codes, Ints, Mask
from moorage.cluster.nodes import Nodes
from moorage.cluster.state import ClusterView
from moorage.documents.faults import Json
from moorage.kube.kinds import Kind
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.kube.quantity import units
from moorage.kube.selectors import PodSelector, Selector
from moorage.sdk.arithmetic import normalize, percent
from moorage.sdk.cluster_ledger import ClusterLedger
from moorage.sdk.group_plugin import GroupPlugin
from moorage.sdk.ledger import Ledger
from moorage.sdk.plugin import (
    MAX_SCORE,
    SKIP,
    Binding,
    CycleState,
    Detail,
    Nomination,
    Only,
    Plugin,
    PluginArgs,
    Refusal,
    ReplicaScope,
    Skip,
    Trial,
    node_only,
)

__all__ = [
    "MAX_SCORE",
    "SKIP",
    "Binding",
    "ClusterLedger",
    "ClusterView",
    "Codes",
    "CycleState",
    "Detail",
    "GroupPlugin",
    "Ints",
    "Json",
    "Kind",
    "Ledger",
    "Mask",
    "Node",
    "Nodes",
    "Nomination",
    "Only",
    "Plugin",
    "PluginArgs",
    "Pod",
    "PodSelector",
    "Refusal",
    "ReplicaScope",
    "Selector",
    "Skip",
    "Trial",
    "node_only",
    "normalize",
    "percent",
    "units",
]
