"""The fields that scheduling reads in objects other than pods and nodes."""

from typing import Annotated, Literal, Required, TypeAlias

from pydantic import PlainValidator, WithJsonSchema
from typing_extensions import TypedDict

from moorage.kube.quantity import count_or_percentage
from moorage.kube.schema import (
    ClaimTemplate,
    Count,
    DiskSources,
    Int32,
    LabelSelector,
    NodeSelector,
    Object,
    ObjectMeta,
    PersistentVolumeClaimSpec,
    PodSpec,
    Quantity,
    ResourceList,
    Toleration,
)

CountOrPercentage: TypeAlias = Annotated[
    object, PlainValidator(count_or_percentage), WithJsonSchema({"type": ["integer", "string"]})
]


class MapSelectorSpec(TypedDict, total=False):
    """A spec that selects pods by a plain map of labels."""

    selector: dict[str, str] | None


class MapSelecting(Object, total=False):
    """A Service or a ReplicationController, read for its selector."""

    spec: MapSelectorSpec | None


class SelectorSpec(TypedDict, total=False):
    """A spec that selects pods by a label selector."""

    selector: LabelSelector | None


class Selecting(Object, total=False):
    """A ReplicaSet or a StatefulSet, read for its selector."""

    spec: SelectorSpec | None


class DisruptionStatus(TypedDict, total=False):
    """How many more evictions a budget allows, and those already under way."""

    disruptionsAllowed: Int32 | None
    disruptedPods: dict[str, str | None] | None


class DisruptionSpec(SelectorSpec, total=False):
    """How many of the selected pods must stay available."""

    minAvailable: CountOrPercentage | None
    maxUnavailable: CountOrPercentage | None
    unhealthyPodEvictionPolicy: str | None


class PodDisruptionBudget(Object, total=False):
    """A bound on evictions among some pods. A drain keeps to it, and preemption tries to."""

    spec: DisruptionSpec | None
    status: DisruptionStatus | None


class PriorityClass(Object, total=False):
    """A named priority, which pods take through `priorityClassName`."""

    value: Int32 | None
    globalDefault: bool | None
    preemptionPolicy: Literal["PreemptLowerPriority", "Never"] | None


class LimitRangeItem(TypedDict, total=False):
    """The defaults and bounds for each container, pod or claim."""

    type: Required[str]
    max: ResourceList | None
    min: ResourceList | None
    default: ResourceList | None
    defaultRequest: ResourceList | None
    maxLimitRequestRatio: ResourceList | None


class LimitRangeSpec(TypedDict, total=False):
    """A LimitRange's entries."""

    limits: list[LimitRangeItem] | None


class LimitRange(Object, total=False):
    """Defaults and bounds for the resources of a namespace's pods and claims."""

    spec: LimitRangeSpec | None


class ScopeRequirement(TypedDict, total=False):
    """A test of whether a quota applies to a pod or a claim."""

    scopeName: Required[str]
    operator: Required[Literal["In", "NotIn", "Exists", "DoesNotExist"]]
    values: list[str] | None


class ScopeSelector(TypedDict, total=False):
    """Tests that must all hold for a quota to apply."""

    matchExpressions: list[ScopeRequirement] | None


class ResourceQuotaSpec(TypedDict, total=False):
    """A quota's limits, and what they apply to."""

    hard: ResourceList | None
    scopes: list[str] | None
    scopeSelector: ScopeSelector | None


class ResourceQuotaStatus(TypedDict, total=False):
    """How much of a quota the cluster has counted as used."""

    used: ResourceList | None


class ResourceQuota(Object, total=False):
    """A bound on the sum of what a namespace's objects take."""

    spec: ResourceQuotaSpec | None
    status: ResourceQuotaStatus | None


class Overhead(TypedDict, total=False):
    """What a runtime takes for each pod, beside its containers."""

    podFixed: ResourceList | None


class RuntimeScheduling(TypedDict, total=False):
    """The nodes that have a runtime, and the taints that its pods tolerate."""

    nodeSelector: dict[str, str] | None
    tolerations: list[Toleration] | None


class RuntimeClass(Object, total=False):
    """A container runtime, which pods take through `runtimeClassName`."""

    overhead: Overhead | None
    scheduling: RuntimeScheduling | None


class Phase(TypedDict, total=False):
    """The status of a claim or a volume, such as Bound."""

    phase: str | None


class PersistentVolumeClaim(Object, total=False):
    """A request for storage that pods refer to by name."""

    spec: Required[PersistentVolumeClaimSpec]
    status: Phase | None


class ClaimReference(TypedDict, total=False):
    """The claim that a volume is bound to, or reserved for."""

    namespace: str | None
    name: str | None
    uid: str | None


class VolumeNodeAffinity(TypedDict, total=False):
    """The nodes that can reach a volume."""

    required: NodeSelector | None


class CSISource(TypedDict):
    """The CSI driver that serves a volume, and its identifier there."""

    driver: str
    volumeHandle: str


class PersistentVolumeSpec(DiskSources, total=False):
    """What a volume offers, where it can be reached, and who has it."""

    accessModes: list[str] | None
    capacity: ResourceList | None
    claimRef: ClaimReference | None
    csi: CSISource | None
    nodeAffinity: VolumeNodeAffinity | None
    storageClassName: str | None
    volumeAttributesClassName: str | None
    volumeMode: str | None


class PersistentVolume(Object, total=False):
    """A piece of storage that one claim can be bound to."""

    spec: Required[PersistentVolumeSpec]
    status: Phase | None


class TopologyRequirement(TypedDict):
    """The values of one node label that a storage class allows."""

    key: str
    values: list[str]


class TopologyTerm(TypedDict, total=False):
    """Requirements that a node must all meet for a volume to be made there."""

    matchLabelExpressions: list[TopologyRequirement] | None


class StorageClass(Object, total=False):
    """How, when and where volumes are made for claims."""

    provisioner: str | None
    volumeBindingMode: Literal["Immediate", "WaitForFirstConsumer"] | None
    allowedTopologies: list[TopologyTerm] | None


class VolumeNodeResources(TypedDict, total=False):
    """How many volumes a driver can attach to a node."""

    count: Count | None


class CSINodeDriver(TypedDict, total=False):
    """A CSI driver on a node, with its limit on volumes."""

    name: Required[str]
    allocatable: VolumeNodeResources | None


class CSINodeSpec(TypedDict, total=False):
    """The CSI drivers that a node runs."""

    drivers: list[CSINodeDriver] | None


class CSINode(Object, total=False):
    """The storage drivers of the node of the same name."""

    spec: CSINodeSpec | None


class CSIDriverSpec(TypedDict, total=False):
    """Whether a driver attaches its volumes, publishes its free capacity, and must be there."""

    attachRequired: bool | None
    storageCapacity: bool | None
    preventPodSchedulingIfMissing: bool | None


class CSIDriver(Object, total=False):
    """A CSI driver's settings for the whole cluster."""

    spec: CSIDriverSpec | None


class CSIStorageCapacity(Object, total=False):
    """The room that a storage class has left, as seen from some nodes."""

    storageClassName: Required[str]
    nodeTopology: LabelSelector | None
    capacity: Quantity | None
    maximumVolumeSize: Quantity | None


class AttachmentSource(TypedDict, total=False):
    """The PersistentVolume that is attached."""

    persistentVolumeName: str | None


class VolumeAttachmentSpec(TypedDict):
    """Which driver attaches which volume to which node."""

    attacher: str
    nodeName: str
    source: AttachmentSource


class VolumeAttachment(Object):
    """A volume attached to a node, which counts towards that node's limit."""

    spec: VolumeAttachmentSpec


class PodTemplate(TypedDict, total=False):
    """What a workload makes each of its pods from."""

    metadata: ObjectMeta | None
    spec: Required[PodSpec]


class Ordinals(TypedDict, total=False):
    """The number of a StatefulSet's first pod."""

    start: Count | None


class RollingUpdate(TypedDict, total=False):
    """How many pods a rollout may add or take away at once, and where a StatefulSet's stops."""

    maxSurge: CountOrPercentage | None
    maxUnavailable: CountOrPercentage | None
    partition: Count | None


class Strategy(TypedDict, total=False):
    """How a new template replaces the pods of the old one."""

    type: str | None
    rollingUpdate: RollingUpdate | None


class ControllerSpec(TypedDict, total=False):
    """A workload's pod template, and the fields that say how many pods it has, and when."""

    template: Required[PodTemplate]
    replicas: Count | None
    parallelism: Count | None
    completions: Count | None
    backoffLimit: Count | None
    suspend: bool | None
    paused: bool | None
    ordinals: Ordinals | None
    podManagementPolicy: str | None
    strategy: Strategy | None
    updateStrategy: Strategy | None
    volumeClaimTemplates: list[ClaimTemplate] | None


class WorkloadSpec(ControllerSpec, SelectorSpec, total=False):
    """The spec of a workload that has a label selector."""


class Workload(Object):
    """A Deployment, StatefulSet, DaemonSet, ReplicaSet or Job."""

    spec: WorkloadSpec


class ReplicationControllerSpec(ControllerSpec, MapSelectorSpec, total=False):
    """The spec of a workload that selects by a plain map of labels."""


class ReplicationController(Object):
    """The forerunner of a ReplicaSet."""

    spec: ReplicationControllerSpec


class CronJobSpec(TypedDict, total=False):
    """The Job of each run, whether runs may overlap, and how many finished ones stay."""

    jobTemplate: Required[Workload]
    concurrencyPolicy: str | None
    successfulJobsHistoryLimit: Int32 | None
    failedJobsHistoryLimit: Int32 | None
    suspend: bool | None


class CronJob(Object):
    """A Job that runs on a schedule."""

    spec: CronJobSpec


class WorkloadStatus(TypedDict, total=False):
    """How far a Job has come, and which revision a StatefulSet's template is."""

    succeeded: Count | None
    failed: Count | None
    ended: str | None
    updateRevision: str | None


class StoredSpec(ControllerSpec, total=False):
    """The spec of any workload that exists."""

    selector: dict[str, str] | LabelSelector | None


class StoredWorkload(TypedDict):
    """What `kube.stored_workloads` keeps."""

    spec: StoredSpec
    status: WorkloadStatus
