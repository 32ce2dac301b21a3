"""What the API server's validation refuses, in its words.

The fields that `kube.schema` names must have passed it; any other may hold anything. What people
leave out of a sketch, such as an image, a container's name or a selector, is not refused, and
`omissions` lists it. Nor is what a later Kubernetes than 1.34 allows.
"""

from moorage.kube.validation.devices import device_refusals
from moorage.kube.validation.omissions import claim_omissions, omissions
from moorage.kube.validation.pods import claim_refusals, pod_refusals
from moorage.kube.validation.resources import needs_limit
from moorage.kube.validation.updates import is_changed_by, object_update_refusals, update_refusals
from moorage.kube.validation.workloads import workload_refusals

__all__ = [
    "claim_omissions",
    "claim_refusals",
    "device_refusals",
    "is_changed_by",
    "needs_limit",
    "object_update_refusals",
    "omissions",
    "pod_refusals",
    "update_refusals",
    "workload_refusals",
]
