"""The Kubernetes vocabulary that the built-in plugins are written in, open to any plugin."""

from moorage.cluster.selector_index import SelectorIndex
from moorage.kube import kinds
from moorage.kube.affinity import NodeAffinityTerms, PodAffinityTerm, SpreadConstraint
from moorage.kube.duration import Duration, seconds
from moorage.kube.features import Features
from moorage.kube.names import (
    HOSTNAME,
    OLD_REGION,
    OLD_ZONE,
    REGION,
    ZONE,
    is_counted_resource,
    is_extended_resource,
    is_scalar_resource,
    qualified_name,
)
from moorage.kube.pod import ANY_IP, HostPort
from moorage.kube.quantity import milli, written
from moorage.kube.resource_claims import (
    PodClaim,
    allocated_devices,
    allocation_of,
    extended_claim,
    is_owned_by,
    may_use_devices,
    new_claim,
    other_consumers,
    pod_claims,
)
from moorage.kube.selectors import NodeSelector, NodeSelectorTerm, Requirement, node_selector
from moorage.kube.taints import Taint, Toleration, repel
from moorage.kube.volumes import (
    HELD_VOLUMES,
    MIGRATED,
    Claim,
    Disk,
    HeldVolume,
    disks,
    held_volumes,
    storage_class_name,
)
from moorage.sdk.arithmetic import EXACT_IN_FLOAT, round_half_up

__all__ = [
    "ANY_IP",
    "EXACT_IN_FLOAT",
    "HELD_VOLUMES",
    "HOSTNAME",
    "MIGRATED",
    "OLD_REGION",
    "OLD_ZONE",
    "REGION",
    "ZONE",
    "Claim",
    "Disk",
    "Duration",
    "Features",
    "HeldVolume",
    "HostPort",
    "NodeAffinityTerms",
    "NodeSelector",
    "NodeSelectorTerm",
    "PodAffinityTerm",
    "PodClaim",
    "Requirement",
    "SelectorIndex",
    "SpreadConstraint",
    "Taint",
    "Toleration",
    "allocated_devices",
    "allocation_of",
    "disks",
    "extended_claim",
    "held_volumes",
    "is_counted_resource",
    "is_extended_resource",
    "is_owned_by",
    "is_scalar_resource",
    "kinds",
    "may_use_devices",
    "milli",
    "new_claim",
    "node_selector",
    "other_consumers",
    "pod_claims",
    "qualified_name",
    "repel",
    "round_half_up",
    "seconds",
    "storage_class_name",
    "written",
]
