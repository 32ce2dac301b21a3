"""The fields that scheduling reads in the objects of `resource.k8s.io`."""

from typing import Literal, Required

from typing_extensions import TypedDict

from moorage.kube.schema import NodeSelector, Object, ObjectMeta, Positive, Quantity, ResourceList


class CelSelector(TypedDict):
    """An expression in CEL that is true for the devices that suit."""

    expression: str


class DeviceSelector(TypedDict, total=False):
    """A test of a device."""

    cel: CelSelector | None


class DeviceClassSpec(TypedDict, total=False):
    """The devices of a class, and the extended resource that it backs."""

    selectors: list[DeviceSelector] | None
    extendedResourceName: str | None


class DeviceClass(Object, total=False):
    """A kind of device that claims ask for."""

    spec: DeviceClassSpec | None


DeviceAttribute = TypedDict(  # noqa: UP013  As a class, its fields would hide their own types.
    "DeviceAttribute",
    {"int": int | None, "bool": bool | None, "string": str | None, "version": str | None},
    total=False,
)
"""One fact about a device. One of the fields is set."""


class CapacityRange(TypedDict, total=False):
    """The shares of a capacity that may be taken: `min`, and steps up from it."""

    min: Quantity | None
    max: Quantity | None
    step: Quantity | None


class CapacityPolicy(TypedDict, total=False):
    """What a request for part of a capacity is rounded up to."""

    default: Quantity | None
    validValues: list[Quantity] | None
    validRange: CapacityRange | None


class Amount(TypedDict, total=False):
    """A device's capacity, or a counter."""

    value: Required[Quantity]
    requestPolicy: CapacityPolicy | None


class CounterSet(TypedDict, total=False):
    """Amounts that the devices of a pool have between them."""

    name: Required[str]
    counters: dict[str, Amount] | None


class CounterConsumption(TypedDict, total=False):
    """What a device takes from a counter set while it is allocated."""

    counterSet: Required[str]
    counters: dict[str, Amount] | None


class DeviceTaint(TypedDict, total=False):
    """A mark that keeps claims from a device, unless they tolerate it."""

    key: Required[str]
    value: str | None
    effect: Required[str]


class Reach(TypedDict, total=False):
    """The nodes that can use a slice or a device."""

    nodeName: str | None
    nodeSelector: NodeSelector | None
    allNodes: bool | None


class BasicDevice(Reach, total=False):
    """All of a device but its name. `v1beta1` keeps it under `basic`."""

    attributes: dict[str, DeviceAttribute] | None
    capacity: dict[str, Amount] | None
    consumesCounters: list[CounterConsumption] | None
    taints: list[DeviceTaint] | None
    allowMultipleAllocations: bool | None
    bindsToNode: bool | None
    bindingConditions: list[str] | None


class Device(BasicDevice, total=False):
    """One device of a pool."""

    name: Required[str]
    basic: BasicDevice | None


class ResourcePool(TypedDict, total=False):
    """The pool that a slice belongs to, and how many slices its generation has."""

    name: Required[str]
    generation: int | None
    resourceSliceCount: Required[Positive]


class ResourceSliceSpec(Reach, total=False):
    """Some devices of one pool."""

    driver: Required[str]
    pool: Required[ResourcePool]
    perDeviceNodeSelection: bool | None
    devices: list[Device] | None
    sharedCounters: list[CounterSet] | None


class ResourceSlice(Object, total=False):
    """What a driver publishes of its devices."""

    spec: Required[ResourceSliceSpec]


class DeviceToleration(TypedDict, total=False):
    """The device taints that a request puts up with."""

    key: str | None
    operator: Literal["Equal", "Exists", ""] | None
    value: str | None
    effect: str | None


class CapacityRequirements(TypedDict, total=False):
    """How much of each capacity a request needs in each device."""

    requests: ResourceList | None


class ExactDeviceRequest(TypedDict, total=False):
    """So many devices of one class, or all of them."""

    deviceClassName: str | None
    selectors: list[DeviceSelector] | None
    allocationMode: Literal["ExactCount", "All", ""] | None
    count: int | None
    adminAccess: bool | None
    tolerations: list[DeviceToleration] | None
    capacity: CapacityRequirements | None


class DeviceSubRequest(ExactDeviceRequest, total=False):
    """One of a request's alternatives."""

    name: Required[str]


class DeviceRequest(DeviceSubRequest, total=False):
    """One need of a claim. `v1beta1` has the fields of `exactly` beside the name."""

    exactly: ExactDeviceRequest | None
    firstAvailable: list[DeviceSubRequest] | None


class DeviceConstraint(TypedDict, total=False):
    """An attribute that the devices of some requests must share, or must not."""

    requests: list[str] | None
    matchAttribute: str | None
    distinctAttribute: str | None


class DeviceClaim(TypedDict, total=False):
    """A claim's requests and constraints."""

    requests: list[DeviceRequest] | None
    constraints: list[DeviceConstraint] | None


class ResourceClaimSpec(TypedDict, total=False):
    """What a claim asks for."""

    devices: DeviceClaim | None


class AllocatedDevice(TypedDict, total=False):
    """One device that a request has."""

    request: Required[str]
    driver: Required[str]
    pool: Required[str]
    device: Required[str]
    adminAccess: bool | None
    shareID: str | None
    consumedCapacity: ResourceList | None


class AllocatedDevices(TypedDict, total=False):
    """The devices that a claim has."""

    results: list[AllocatedDevice] | None


class AllocationResult(TypedDict, total=False):
    """A claim's devices, and the nodes that can use them."""

    devices: AllocatedDevices | None
    nodeSelector: NodeSelector | None


class ClaimConsumer(TypedDict, total=False):
    """A pod, or another object, that keeps a claim allocated."""

    resource: Required[str]
    name: Required[str]
    uid: str | None


class ResourceClaimStatus(TypedDict, total=False):
    """A claim's allocation and its users."""

    allocation: AllocationResult | None
    reservedFor: list[ClaimConsumer] | None


class ResourceClaim(Object, total=False):
    """A request for devices."""

    spec: Required[ResourceClaimSpec]
    status: ResourceClaimStatus | None


class ResourceClaimTemplateSpec(TypedDict, total=False):
    """The claim that each pod gets."""

    metadata: ObjectMeta | None
    spec: Required[ResourceClaimSpec]


class ResourceClaimTemplate(Object, total=False):
    """What a claim is made from for each pod that names it."""

    spec: Required[ResourceClaimTemplateSpec]


class DeviceTaintSelector(TypedDict, total=False):
    """The devices that a rule taints. An empty one selects them all."""

    driver: str | None
    pool: str | None
    device: str | None


class DeviceTaintRuleSpec(TypedDict, total=False):
    """A taint, and the devices that get it."""

    deviceSelector: DeviceTaintSelector | None
    taint: Required[DeviceTaint]


class DeviceTaintRule(Object, total=False):
    """A taint that is laid on devices from outside their slices."""

    spec: Required[DeviceTaintRuleSpec]
