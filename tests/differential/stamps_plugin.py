"""Loaded into Moorage, in a profile of its own, to read the markers' stamps."""

from moorage.sdk import Plugin
from moorage.sdk.kube import kinds

_MARKED = (
    *(kinds.NAMESPACE, kinds.SERVICE),
    *(kinds.REPLICATION_CONTROLLER, kinds.REPLICA_SET, kinds.STATEFUL_SET),
    *(kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS, kinds.STORAGE_CAPACITY),
    *(kinds.CSI_NODE, kinds.CSI_DRIVER, kinds.VOLUME_ATTACHMENT),
    *(kinds.DEVICE_CLASS, kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM, kinds.CLAIM_TEMPLATE),
)


class Stamps(Plugin):
    """Warns with every distinct stamp, so with one alone once all watches agree."""

    watches = _MARKED

    def __init__(self, args):
        super().__init__(args)
        if self.features.dra_taint_rules:
            self.watches = (*_MARKED, kinds.DEVICE_TAINT_RULE)

    def filter_node(self, state, pod, node):
        return None

    def warning(self, state, pod):
        cluster = state.cluster
        labels = [cluster.node("marker").labels, cluster.pod("marker/marker").labels]
        for kind in self.watches:
            marker = cluster.get(kind, "marker/marker" if kind.namespaced else "marker")
            labels.append(marker["metadata"]["labels"] if marker else {})
        return " ".join(sorted({each.get("stamp", "none") for each in labels}))
