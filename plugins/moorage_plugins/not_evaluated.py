"""In-tree plugins that a profile may name, and whose rules Moorage does not apply."""

from moorage.sdk import CycleState, Plugin, Pod
from moorage.sdk.kube import disks, kinds


class _CloudLimits(Plugin):
    volume_type: str
    watches = (kinds.CLAIM, kinds.VOLUME)

    def warning(self, state: CycleState, pod: Pod) -> str | None:
        used = list(pod.disks)
        for claim in filter(None, (state.cluster.get(kinds.CLAIM, c.key) for c in pod.claims)):
            volume = state.cluster.get(kinds.VOLUME, claim["spec"].get("volumeName") or "")
            used += disks(volume["spec"]) if volume else ()
        if any(disk.type == self.volume_type for disk in used):
            return f"{type(self).__name__} is not evaluated; only CSINode limits were checked"
        return None


class EBSLimits(_CloudLimits):
    """Not evaluated: Kubernetes removed it, and NodeVolumeLimits does its work."""

    volume_type = "awsElasticBlockStore"


class GCEPDLimits(_CloudLimits):
    """Not evaluated: Kubernetes removed it, and NodeVolumeLimits does its work."""

    volume_type = "gcePersistentDisk"


class AzureDiskLimits(_CloudLimits):
    """Not evaluated: Kubernetes removed it, and NodeVolumeLimits does its work."""

    volume_type = "azureDisk"


class CinderLimits(_CloudLimits):
    """Not evaluated: Kubernetes removed it, and NodeVolumeLimits does its work."""

    volume_type = "cinder"


class _ForPodGroups(Plugin):
    def warning(self, state: CycleState, pod: Pod) -> str | None:
        if pod.spec.get("schedulingGroup") or pod.spec.get("workloadRef"):
            return f"{type(self).__name__} is not evaluated, so the pod's group was not considered"
        return None


class GangScheduling(_ForPodGroups):
    """Not evaluated: Moorage does not hold back a pod until enough of its group fit."""


class TopologyPlacementGenerator(_ForPodGroups):
    """Not evaluated: Moorage does not keep a pod group within one topology domain."""


class PodGroupPodsCount(_ForPodGroups):
    """Not evaluated: Moorage does not score the placements of a whole pod group."""


class DeferredPodScheduling(Plugin):
    """Not evaluated: it acts only on bound pods that wait to grow, which Moorage does not place."""
