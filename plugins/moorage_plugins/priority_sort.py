"""The PrioritySort plugin, which orders the pods of a batch."""

from moorage.sdk import Plugin, Pod
from moorage.sdk.kube import kinds


class PrioritySort(Plugin):
    """Places pods of higher priority first."""

    watches = (kinds.PRIORITY_CLASS,)  # For the priorityClassName of a pod in a question.

    def queue_sort(self, pod: Pod) -> int:
        return -pod.priority
