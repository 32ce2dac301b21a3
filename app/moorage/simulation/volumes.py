"""The volume controller: it binds the claims that need not wait for a pod."""

from collections.abc import Iterable

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.pod import Pod
from moorage.kube.quantity import milli
from moorage.kube.resources import declared
from moorage.kube.selectors import Selector
from moorage.kube.volumes import HeldVolume, held_volumes, storage_class_name
from moorage.simulation.sandbox import Sandbox

_COMPLETED = "pv.kubernetes.io/bind-completed"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


class VolumeController:
    """Binds claims in a sandbox. The scheduler's VolumeBinding binds those that wait."""

    def __init__(self, sandbox: Sandbox, warnings: list[str]) -> None:
        self._sandbox, self._warnings = sandbox, warnings
        self._free: dict[str, list[tuple[int, Json]]] | None = None
        """The volumes that were not bound when last seen, by class, each after its size."""

    def volumes_changed(self) -> None:
        """Look at the volumes anew."""
        self._free = None

    def bind(self, claim: Json, *, is_new: bool) -> None:
        """Give an unbound claim a volume, if it can have one now.

        If its provisioner has seen it before, so that it is not new, that one does not work.
        """
        if _COMPLETED in (claim["metadata"].get("annotations") or {}):
            return
        cluster = self._sandbox.writable()
        of_class, waits = storage_class_of(claim, cluster), _waits_for_consumer(claim, cluster)
        if name := claim["spec"].get("volumeName"):
            volume = cluster.get(kinds.VOLUME, name)
            if volume and not (_is_promised(volume, claim) or _suits(volume, claim, cluster)):
                volume = None
        else:
            volume = self._best(claim, cluster, only_promised=waits)
            if not volume and is_new and not waits:
                volume = self._provision(claim, of_class)
        if volume:
            _join(claim, volume, cluster)

    def keep_choices_of(self, pod: Pod) -> None:
        """Bind the volumes that were chosen with a pod's node: its data stays when it goes."""
        cluster = self._sandbox.writable()
        for name, volume_name in held_volumes(pod.annotations).items():
            if not (claim := cluster.get(kinds.CLAIM, f"{pod.namespace}/{name}")):
                continue
            if volume := cluster.get(kinds.VOLUME, volume_name):
                _join(claim, volume, cluster)
            else:  # Only the provisioner knows which other nodes can reach what it made.
                cluster.put(Resource(kinds.CLAIM, _annotated(claim, _SELECTED_NODE, pod.node_name)))

    def _best(self, claim: Json, cluster: Cluster, *, only_promised: bool) -> Json | None:
        if self._free is None:
            self._free = _by_class(cluster.all(kinds.VOLUME))
        promised = cluster.find(kinds.VOLUME, _promised_to, kinds.CLAIM.key(claim))
        for volume in promised:
            if _is_promised(volume, claim) and _size(volume) >= _wanted(claim):
                return volume
        free = [] if only_promised else self._free.get(storage_class_name(claim), [])
        wanted = _wanted(claim)
        for index, (size, volume) in enumerate(free):
            if size >= wanted and _suits(volume, claim, cluster):
                now = cluster.get(kinds.VOLUME, volume["metadata"]["name"]) or volume
                if _is_free(now):
                    return free.pop(index)[1]
        return None

    def _provision(self, claim: Json, of_class: Json) -> Json | None:
        if (driver := of_class.get("provisioner")) in (None, "", "kubernetes.io/no-provisioner"):
            return None
        name, handle = of_class["metadata"]["name"], kinds.CLAIM.key(claim).replace("/", ".")
        self._warnings.append(
            f'the StorageClass "{name}" makes a volume before its pod has a node; the answer '
            "supposes that it does so, and where the pod can reach it"
        )
        spec: Json = {"storageClassName": name, "csi": {"driver": driver, "volumeHandle": handle}}
        terms = [
            {"matchExpressions": [each | {"operator": "In"} for each in listed]}
            for term in of_class.get("allowedTopologies") or ()
            if (listed := term.get("matchLabelExpressions"))
        ]
        if terms:
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
        return {"metadata": {"name": f"pvc-{handle}"}, "spec": spec}


def claim_waiting_for_consumer(pod: Pod, cluster: Cluster) -> str | None:
    """Return the key of one of a pod's claims for which kube-scheduler has yet to pick a node."""
    for each in pod.claims:
        claim = cluster.get(kinds.CLAIM, each.key)
        if claim and not claim["spec"].get("volumeName") and _waits_for_consumer(claim, cluster):
            is_selected = _SELECTED_NODE in (claim["metadata"].get("annotations") or {})
            if not (is_selected or any(cluster.pods_using(each))):
                return each.key
    return None


def storage_class_of(claim: Json, cluster: Cluster) -> Json:
    """Return a claim's StorageClass, or an empty object if there is none."""
    return cluster.get(kinds.STORAGE_CLASS, storage_class_name(claim)) or {}


def _waits_for_consumer(claim: Json, cluster: Cluster) -> bool:
    return storage_class_of(claim, cluster).get("volumeBindingMode") == "WaitForFirstConsumer"


def _join(claim: Json, volume: Json, cluster: Cluster) -> None:
    bound = {"status": {"phase": "Bound"}}
    reference = {field: claim["metadata"].get(field) for field in ("namespace", "name", "uid")}
    volume = volume | bound | {"spec": volume["spec"] | {"claimRef": reference}}
    spec = claim["spec"] | {"volumeName": volume["metadata"]["name"]}
    cluster.put(Resource(kinds.VOLUME, volume))
    cluster.put(
        Resource(kinds.CLAIM, _annotated(claim, _COMPLETED, "yes") | bound | {"spec": spec})
    )


def _annotated(claim: Json, key: str, value: str) -> Json:
    annotations = (claim["metadata"].get("annotations") or {}) | {key: value}
    return claim | {"metadata": claim["metadata"] | {"annotations": annotations}}


def _promised_to(volume: Json) -> str | None:
    reference = volume["spec"].get("claimRef")
    return f"{reference.get('namespace')}/{reference.get('name')}" if reference else None


def _is_promised(volume: Json, claim: Json) -> bool:
    is_named = _promised_to(volume) == kinds.CLAIM.key(claim)
    uids = (None, "", claim["metadata"].get("uid"))
    return is_named and volume["spec"]["claimRef"].get("uid") in uids


def _suits(volume: Json, claim: Json, cluster: Cluster) -> bool:
    offered, asked, metadata = volume["spec"], claim["spec"], volume["metadata"]
    selector = Selector() if asked.get("selector") is None else Selector.parse(asked["selector"])
    return (
        _is_free(volume)
        and _size(volume) >= _wanted(claim)
        and storage_class_name(volume) == storage_class_name(claim)
        and (offered.get("volumeMode") == "Block") == (asked.get("volumeMode") == "Block")
        and set(asked.get("accessModes") or ()) <= set(offered.get("accessModes") or ())
        and bool(asked.get("volumeName") or selector.matches(metadata.get("labels") or {}))
        and not cluster.pods_using(HeldVolume(metadata["name"]))
    )


def _is_free(volume: Json) -> bool:
    is_available = (volume.get("status") or {}).get("phase") in (None, "Pending", "Available")
    is_leaving = volume["metadata"].get("deletionTimestamp")
    return is_available and not (volume["spec"].get("claimRef") or is_leaving)


def _size(volume: Json) -> int:
    return milli((volume["spec"].get("capacity") or {}).get("storage", 0))


def _wanted(claim: Json) -> int:
    return declared(claim["spec"]).get("storage", 0)


def _by_class(volumes: Iterable[Json]) -> dict[str, list[tuple[int, Json]]]:
    """A volume with more access modes is kept for a claim that needs them."""

    def rank(volume: Json) -> tuple[int, int, str]:
        modes = volume["spec"].get("accessModes") or ()
        return len(modes), _size(volume), volume["metadata"]["name"]

    found: dict[str, list[tuple[int, Json]]] = {}
    for volume in sorted(filter(_is_free, volumes), key=rank):
        found.setdefault(storage_class_name(volume), []).append((_size(volume), volume))
    return found
