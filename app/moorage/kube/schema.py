"""The fields of pods and nodes that scheduling reads. Others pass unread; null means absent."""

from typing import Annotated, Literal, Required, TypeAlias

from pydantic import Field, PlainValidator, WithJsonSchema
from typing_extensions import TypedDict

from moorage.kube.quantity import milli, milli_of_scalar


def _quantity(value: object) -> object:
    if type(value) is str:
        milli_of_scalar(value)
    else:
        milli(value)
    return value


Quantity: TypeAlias = Annotated[
    object, PlainValidator(_quantity), WithJsonSchema({"type": ["string", "number"]})
]
ResourceList: TypeAlias = dict[str, Quantity]
Int32: TypeAlias = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**31)]
Positive: TypeAlias = Annotated[int, Field(gt=0, lt=2**31)]
Weight: TypeAlias = Annotated[int, Field(ge=0, le=100)]
Name: TypeAlias = Annotated[str, Field(max_length=253, pattern=r"^[^/%]*$")]


class OwnerReference(TypedDict, total=False):
    """The object that made this one; `controller` marks the one that manages it."""

    apiVersion: str | None
    kind: str | None
    name: str | None
    uid: str | None
    controller: bool | None


class ObjectMeta(TypedDict, total=False):
    """An object's identity, labels, annotations and owners."""

    name: Name | None
    generateName: Name | None
    namespace: Name | None
    uid: str | None
    resourceVersion: str | None
    creationTimestamp: str | None
    deletionTimestamp: str | None
    labels: dict[str, str] | None
    annotations: dict[str, str] | None
    ownerReferences: list[OwnerReference] | None


class LabelSelectorRequirement(TypedDict, total=False):
    """A test of one label on a pod or another object."""

    key: Required[str]
    operator: Required[Literal["In", "NotIn", "Exists", "DoesNotExist"]]
    values: list[str] | None


class LabelSelector(TypedDict, total=False):
    """Labels and tests that must all hold. An empty one selects everything."""

    matchLabels: dict[str, str] | None
    matchExpressions: list[LabelSelectorRequirement] | None


class NodeSelectorRequirement(TypedDict, total=False):
    """A test of one label or field of a node."""

    key: Required[str]
    operator: Required[Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]]
    values: list[str] | None


class NodeSelectorTerm(TypedDict, total=False):
    """Tests that a node must all pass. An empty term matches no node."""

    matchExpressions: list[NodeSelectorRequirement] | None
    matchFields: list[NodeSelectorRequirement] | None


class NodeSelector(TypedDict, total=False):
    """Terms of which a node must match one."""

    nodeSelectorTerms: list[NodeSelectorTerm] | None


class PreferredSchedulingTerm(TypedDict, total=False):
    """A term that adds its weight to the nodes that match it."""

    weight: Required[Weight]
    preference: NodeSelectorTerm | None


class NodeAffinity(TypedDict, total=False):
    """The nodes that a pod requires, and those that it prefers."""

    requiredDuringSchedulingIgnoredDuringExecution: NodeSelector | None
    preferredDuringSchedulingIgnoredDuringExecution: list[PreferredSchedulingTerm] | None


class PodAffinityTerm(TypedDict, total=False):
    """Some pods, and the node label that says what counts as near them."""

    topologyKey: Required[str]
    labelSelector: LabelSelector | None
    namespaces: list[str] | None
    namespaceSelector: LabelSelector | None
    matchLabelKeys: list[str] | None
    mismatchLabelKeys: list[str] | None


class WeightedPodAffinityTerm(TypedDict):
    """A preferred term, and what each matching pod adds to a score."""

    weight: Weight
    podAffinityTerm: PodAffinityTerm


class PodAffinity(TypedDict, total=False):
    """Required and preferred terms, for affinity or for anti-affinity."""

    requiredDuringSchedulingIgnoredDuringExecution: list[PodAffinityTerm] | None
    preferredDuringSchedulingIgnoredDuringExecution: list[WeightedPodAffinityTerm] | None


class Affinity(TypedDict, total=False):
    """A pod's wishes about nodes and about other pods."""

    nodeAffinity: NodeAffinity | None
    podAffinity: PodAffinity | None
    podAntiAffinity: PodAffinity | None


class TopologySpreadConstraint(TypedDict, total=False):
    """How unevenly matching pods may lie across the values of a node label."""

    maxSkew: Required[Positive]
    topologyKey: Required[str]
    whenUnsatisfiable: Required[Literal["DoNotSchedule", "ScheduleAnyway"]]
    labelSelector: LabelSelector | None
    minDomains: Positive | None
    nodeAffinityPolicy: Literal["Honor", "Ignore"] | None
    nodeTaintsPolicy: Literal["Honor", "Ignore"] | None
    matchLabelKeys: list[str] | None


class Toleration(TypedDict, total=False):
    """The taints that a pod puts up with."""

    key: str | None
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] | None
    value: str | None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None


class ResourceRequirements(TypedDict, total=False):
    """Requests and limits. A limit serves as the request where there is none."""

    requests: ResourceList | None
    limits: ResourceList | None


class ContainerPort(TypedDict, total=False):
    """A container's port. Only one on the host affects scheduling."""

    containerPort: Count | None
    hostPort: Count | None
    hostIP: str | None
    protocol: Literal["TCP", "UDP", "SCTP", ""] | None


class RestartRule(TypedDict, total=False):
    """What to do when a container exits. Not every kubelet can restart a whole pod."""

    action: str | None


class VolumeMount(TypedDict, total=False):
    """A container's use of a volume. Not every kubelet takes options for it."""

    bindMountOptions: list[str] | None


class Container(TypedDict, total=False):
    """A container, or an init container; `restartPolicy: Always` makes that a sidecar."""

    name: str | None
    image: str | None
    resources: ResourceRequirements | None
    ports: list[ContainerPort] | None
    restartPolicy: str | None
    restartPolicyRules: list[RestartRule] | None
    volumeMounts: list[VolumeMount] | None


class ClaimSource(TypedDict):
    """A volume that uses a PersistentVolumeClaim of the pod's namespace."""

    claimName: str


class PersistentVolumeClaimSpec(TypedDict, total=False):
    """The storage that a claim asks for, and the volume that it is bound to."""

    accessModes: list[str] | None
    resources: ResourceRequirements | None
    selector: LabelSelector | None
    storageClassName: str | None
    volumeAttributesClassName: str | None
    volumeMode: str | None
    volumeName: str | None


class ClaimTemplate(TypedDict, total=False):
    """What a controller makes a claim from, for each pod."""

    metadata: ObjectMeta | None
    spec: Required[PersistentVolumeClaimSpec]


class EphemeralSource(TypedDict):
    """A volume whose claim is made with the pod, and named `pod-volume`."""

    volumeClaimTemplate: ClaimTemplate


class DiskSource(TypedDict, total=False):
    """The fields that identify a disk, for all the in-tree volume types."""

    pdName: str | None
    volumeID: str | None
    diskURI: str | None
    iqn: str | None
    monitors: list[str] | None
    pool: str | None
    image: str | None
    readOnly: bool | None


class DiskSources(TypedDict, total=False):
    """The in-tree volume types that limit where a pod can go."""

    awsElasticBlockStore: DiskSource | None
    azureDisk: DiskSource | None
    cinder: DiskSource | None
    gcePersistentDisk: DiskSource | None
    iscsi: DiskSource | None
    portworxVolume: DiskSource | None
    rbd: DiskSource | None


class ImageSource(TypedDict, total=False):
    """A volume whose content is a container image."""

    reference: str | None


class Volume(DiskSources, total=False):
    """One of a pod's volumes. Only claims, disks and images affect scheduling."""

    name: str | None
    persistentVolumeClaim: ClaimSource | None
    ephemeral: EphemeralSource | None
    image: ImageSource | None


class Named(TypedDict):
    """An entry of which only the name is read, such as a scheduling gate."""

    name: str


class ClaimName(TypedDict, total=False):
    """The name of a ResourceClaim."""

    resourceClaimName: str | None


class PodResourceClaim(Named, ClaimName, total=False):
    """A claim for devices: one that exists, or the template of one for this pod alone."""

    resourceClaimTemplateName: str | None


class PodSpec(TypedDict, total=False):
    """What a pod needs of a node, and how it is to be scheduled."""

    containers: Required[list[Container]]
    initContainers: list[Container] | None
    resources: ResourceRequirements | None
    overhead: ResourceList | None
    nodeName: str | None
    nodeSelector: dict[str, str] | None
    affinity: Affinity | None
    tolerations: list[Toleration] | None
    topologySpreadConstraints: list[TopologySpreadConstraint] | None
    hostNetwork: bool | None
    hostUsers: bool | None
    priority: Int32 | None
    priorityClassName: str | None
    preemptionPolicy: Literal["PreemptLowerPriority", "Never"] | None
    schedulerName: str | None
    schedulingGates: list[Named] | None
    resourceClaims: list[PodResourceClaim] | None
    volumes: list[Volume] | None


class ContainerStatus(TypedDict, total=False):
    """The resources that a running container has, which differ during a resize."""

    name: str | None
    resources: ResourceRequirements | None
    allocatedResources: ResourceList | None


class Condition(TypedDict, total=False):
    """One aspect of a pod's or a node's state, such as Ready."""

    type: str | None
    status: str | None
    reason: str | None


class PodStatus(TypedDict, total=False):
    """A pod's progress: its phase, nomination, start and resizes."""

    phase: str | None
    nominatedNodeName: str | None
    startTime: str | None
    conditions: list[Condition] | None
    containerStatuses: list[ContainerStatus] | None
    initContainerStatuses: list[ContainerStatus] | None
    resources: ResourceRequirements | None
    allocatedResources: ResourceList | None
    resourceClaimStatuses: list[PodResourceClaim] | None
    extendedResourceClaimStatus: ClaimName | None


class Object(TypedDict, total=False):
    """The fields that every Kubernetes object has."""

    apiVersion: str | None
    kind: str | None
    metadata: ObjectMeta | None


class Pod(Object, total=False):
    """A Pod, as far as scheduling reads it."""

    spec: Required[PodSpec]
    status: PodStatus | None


class Taint(TypedDict, total=False):
    """A mark on a node that repels the pods that do not tolerate it."""

    key: Required[str]
    value: str | None
    effect: Required[Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]]


class NodeSpec(TypedDict, total=False):
    """Whether a node is cordoned, and its taints."""

    unschedulable: bool | None
    taints: list[Taint] | None


class ContainerImage(TypedDict, total=False):
    """An image that a node already has, under all of its names."""

    names: list[str] | None
    sizeBytes: Annotated[int, Field(ge=-(2**53), le=2**53)] | None


class NodeStatus(TypedDict, total=False):
    """A node's room and images. `capacity` serves where `allocatable` is absent."""

    allocatable: ResourceList | None
    capacity: ResourceList | None
    images: list[ContainerImage] | None
    declaredFeatures: list[str] | None
    conditions: list[Condition] | None


class Node(Object, total=False):
    """A Node, as far as scheduling reads it."""

    spec: NodeSpec | None
    status: NodeStatus | None
