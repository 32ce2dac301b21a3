"""Telling a pod that it may be waiting only because Moorage cannot read DeviceClasses.

kube-scheduler offers a node that lacks an extended resource if a class backs it, but also if it
leaves the resource to an extender. Passing the node could start the pod without its device.
"""

from moorage.framework.cycle import Filtered
from moorage.kube import kinds
from moorage.kube.names import is_extended_resource
from moorage.sdk import Pod
from moorage.stores.interfaces import Informer

REASON = (
    "a DeviceClass may back it but Moorage cannot list and watch "
    f"{kinds.DEVICE_CLASS.resource} (check its ClusterRole)"
)

_IMPLICIT = "deviceclass.resource.kubernetes.io/"


def note_unread_classes(pod: Pod, filtered: Filtered, informer: Informer) -> None:
    """Add the reason to each refusal that a class which Moorage cannot see would lift."""
    backable = {
        f"Insufficient {name}": name
        for name in pod.requests
        if is_extended_resource(name) or name.startswith(_IMPLICIT)
    }
    unserved = kinds.unserved(kinds.DEVICE_CLASS)
    if not backable or informer.lacking().get(kinds.DEVICE_CLASS) in (None, unserved):
        return
    for index, each in enumerate(filtered.rejections):
        names = [backable[reason] for reason in each.reasons if reason in backable]
        if any(not filtered.nodes.allocatable(name)[each.at].all() for name in names):
            filtered.rejections[index] = each._replace(reasons=(*each.reasons, REASON))
