"""The storage that a pod refers to."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from moorage.documents.faults import Json

HELD_VOLUMES = "moorage.io/volumes"
"""The annotation, `claim=volume,...`, that a held pod has in Moorage and never in Kubernetes."""

_OLD_CLASS = "volume.beta.kubernetes.io/storage-class"


class InTreeType(NamedTuple):
    """A volume type that was built into Kubernetes, and is now served by a CSI driver."""

    id_field: str
    provisioner: str
    driver: str
    """The CSI driver that took over."""


MIGRATED = {
    "awsElasticBlockStore": InTreeType("volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "azureDisk": InTreeType("diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": InTreeType("volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "gcePersistentDisk": InTreeType("pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "portworxVolume": InTreeType("volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"),
}


class Claim(NamedTuple):
    """A PersistentVolumeClaim that a pod uses; `ephemeral` if it is made for that pod."""

    key: str
    """The PersistentVolumeClaim's `namespace/name`."""
    ephemeral: bool = False


class Disk(NamedTuple):
    """A disk named in the pod itself."""

    type: str
    id: str
    read_only: bool


class HeldVolume(NamedTuple):
    """A PersistentVolume that was chosen for a pod's unbound claim."""

    name: str


def held_volumes(annotations: Mapping[str, str]) -> dict[str, str]:
    """Return the volume chosen for each claim; an empty name means a new one on the pod's node."""
    choices = annotations.get(HELD_VOLUMES)
    return dict(each.partition("=")[::2] for each in choices.split(",")) if choices else {}


def storage_class_name(claim_or_volume: Json) -> str:
    """Return the name of its StorageClass, or "". The old annotation outranks the field."""
    old = (claim_or_volume["metadata"].get("annotations") or {}).get(_OLD_CLASS)
    return (claim_or_volume["spec"].get("storageClassName") or "") if old is None else old


def claims(spec: Json, namespace: str, pod_name: str) -> tuple[Claim, ...]:
    """Return the claims that a pod's volumes use."""
    found = []
    for volume in spec.get("volumes") or ():
        if source := volume.get("persistentVolumeClaim"):
            found.append(Claim(f"{namespace}/{source['claimName']}"))
        elif volume.get("ephemeral"):
            found.append(Claim(f"{namespace}/{pod_name}-{volume.get('name')}", ephemeral=True))
    return tuple(found)


def with_claims(volumes: Iterable[Json], claim_names: Mapping[str, str]) -> list[Json]:
    """Return a pod's volumes, with one for each of these claims in place of any of its name."""
    return [each for each in volumes if each.get("name") not in claim_names] + [
        {"name": volume, "persistentVolumeClaim": {"claimName": claim}}
        for volume, claim in claim_names.items()
    ]


def disks(sources: Json) -> Iterator[Disk]:
    """Yield the disks of a pod's volume, or of a PersistentVolume's spec."""
    for kind, source in sources.items():
        if not source:
            continue
        if kind in MIGRATED:
            ids = [source.get(MIGRATED[kind].id_field)]
        elif kind == "iscsi":
            ids = [source.get("iqn")]
        elif kind == "rbd":  # Two pods share an image if they have any monitor in common.
            image = f"{source.get('pool') or 'rbd'}/{source.get('image')}"
            ids = [f"{monitor}/{image}" for monitor in source.get("monitors") or ()]
        else:
            continue
        yield from (Disk(kind, each or "", bool(source.get("readOnly"))) for each in ids)
