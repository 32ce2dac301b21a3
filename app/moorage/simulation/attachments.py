"""Warnings about volumes that a pod with a node may never get attached."""

from collections import defaultdict
from collections.abc import Iterable

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.pod import Pod
from moorage.kube.volumes import MIGRATED, Claim
from moorage.simulation.volumes import storage_class_of

_OF_ONE_NODE = {"ReadWriteOnce", "ReadWriteOncePod"}
_DRIVER_OF = {each.provisioner: each.driver for each in MIGRATED.values()}


class Attachments:
    """Follows the claims of the pods that a simulation places."""

    def __init__(self, warnings: list[str], added: set[str]) -> None:
        """`added` has the names of the nodes that have joined, at any time."""
        self._warnings, self._added = warnings, added
        self._shared: set[Claim] = set()
        self._on_added: defaultdict[tuple[str, str], set[Claim]] = defaultdict(set)
        """By node and driver."""

    def note(self, pod: Pod, node: str, cluster: Cluster) -> None:
        """Take note that a pod has got a node."""
        for claim in pod.claims:
            if manifest := cluster.get(kinds.CLAIM, claim.key):
                self._check_sharing(claim, manifest, node, cluster)
                if node in self._added and not cluster.get(kinds.CSI_NODE, node):
                    self._check_limit(claim, manifest, node, cluster)

    def _check_sharing(self, claim: Claim, manifest: Json, node: str, cluster: Cluster) -> None:
        """kube-scheduler does not look at this; the attach-detach controller refuses it later."""
        if claim in self._shared:
            return
        users = (each for each in cluster.pods_using(claim) if not each.terminating)
        if other := next((each for each in users if each.node_name != node), None):
            self._shared.add(claim)
            if _is_of_one_node(manifest, cluster) and _attacher(manifest, cluster):
                self._warnings.append(
                    f"the ReadWriteOnce claim {claim.key} is used on both {other.node_name} and "
                    f"{node}, so expect a Multi-Attach error: the later pod cannot start until "
                    "the other ends, which stalls a rolling update"
                )

    def _check_limit(self, claim: Claim, manifest: Json, node: str, cluster: Cluster) -> None:
        driver = _attacher(manifest, cluster)
        if (limit := cluster.derived(kinds.CSI_NODE, _lowest_limits).get(driver)) is not None:
            (attached := self._on_added[node, driver]).add(claim)
            if len(attached) == limit + 1:
                self._warnings.append(
                    f"a new node has no CSINode, so it got more volumes of {driver} than the "
                    f"{limit} that another node can attach; send a CSINode of its name, or of "
                    "its node type's"
                )


def _volume_spec(claim: Json, cluster: Cluster) -> Json:
    volume = cluster.get(kinds.VOLUME, claim["spec"].get("volumeName") or "")
    return volume["spec"] if volume else {}


def _is_of_one_node(claim: Json, cluster: Cluster) -> bool:
    modes = _volume_spec(claim, cluster).get("accessModes") or claim["spec"].get("accessModes")
    return bool(modes and _OF_ONE_NODE.issuperset(modes))


def _attacher(claim: Json, cluster: Cluster) -> str:
    """Return the CSI driver that attaches a claim's volume to a node, or "" if none does."""
    if volume := _volume_spec(claim, cluster):
        in_tree = next((each.driver for field, each in MIGRATED.items() if volume.get(field)), "")
        driver: str = (volume.get("csi") or {}).get("driver") or in_tree
    else:
        driver = storage_class_of(claim, cluster).get("provisioner") or ""
    if "/" in (driver := _DRIVER_OF.get(driver, driver)):  # As in rancher.io/local-path.
        return ""  # No CSI driver has such a name.
    settings = (cluster.get(kinds.CSI_DRIVER, driver) or {}).get("spec") or {}
    return "" if settings.get("attachRequired") is False else driver


def _lowest_limits(csi_nodes: Iterable[Json]) -> dict[str, int]:
    limits: dict[str, int] = {}
    for each in csi_nodes:
        for driver in (each.get("spec") or {}).get("drivers") or ():
            if (count := (driver.get("allocatable") or {}).get("count")) is not None:
                limits[driver["name"]] = min(count, limits.get(driver["name"], count))
    return limits
