"""Which ResourceClaims a pod has, and what becomes of them when it goes."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.manifests import Resource
from moorage.kube.names import LONGEST_NAME
from moorage.kube.pod import Pod

Get: TypeAlias = Callable[[Kind, str], Json | None]

_EXTENDED = "extended-resources"
_ENDING = 6


class PodClaim(NamedTuple):
    """One of a pod's ResourceClaims."""

    entry: str
    """Its name in `spec.resourceClaims`."""
    key: str
    template: str = ""
    """The key of its ResourceClaimTemplate, if it is the pod's own."""
    is_made: bool = True
    """False if no controller has made it, so that Moorage does when the pod gets a node."""


def pod_claims(pod: Pod) -> list[PodClaim]:
    """Return the claims that a pod's `spec.resourceClaims` stand for."""
    manifest, found = pod.manifest, []
    if not (entries := manifest["spec"].get("resourceClaims")):
        return []
    statuses = (manifest.get("status") or {}).get("resourceClaimStatuses") or ()
    made = {each["name"]: each.get("resourceClaimName") for each in statuses}
    for entry in entries:
        name = entry["name"]
        template = f"{pod.namespace}/{entry.get('resourceClaimTemplateName')}"
        if shared := entry.get("resourceClaimName"):
            found.append(PodClaim(name, f"{pod.namespace}/{shared}"))
        elif name not in made:
            found.append(PodClaim(name, _own_key(pod, name), template, is_made=False))
        elif made[name]:  # Otherwise the controller has found that none is needed.
            found.append(PodClaim(name, f"{pod.namespace}/{made[name]}", template))
    return found


def extended_claim(pod: Pod) -> PodClaim:
    """Return the claim for those of a pod's extended resources that DeviceClasses back."""
    status = (pod.manifest.get("status") or {}).get("extendedResourceClaimStatus") or {}
    if name := status.get("resourceClaimName"):
        return PodClaim(_EXTENDED, f"{pod.namespace}/{name}")
    return PodClaim(_EXTENDED, _own_key(pod, f".{_EXTENDED}"), is_made=False)


def new_claim(claim: PodClaim, pod: Pod, spec: Json) -> Json:
    """Return a claim that is made for one pod, and goes with it."""
    owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.name, "uid": pod.uid}
    metadata: Json = {"namespace": pod.namespace, "name": claim.key.partition("/")[2]}
    return {
        "metadata": metadata | {"ownerReferences": [owner | {"controller": True}]},
        "spec": spec,
    }


def is_owned_by(claim: Json, pod: Pod) -> bool:
    """Whether a claim was made for this pod."""
    return any(
        (each.get("kind"), each.get("name")) == ("Pod", pod.name)
        and (not pod.uid or each.get("uid") in (None, "", pod.uid))
        for each in claim["metadata"].get("ownerReferences") or ()
    )


def allocation_of(claim: Json) -> Json | None:
    """Return a claim's `status.allocation`, if it has one."""
    allocation: Json | None = (claim.get("status") or {}).get("allocation")
    return allocation


def allocated_devices(claim: Json) -> list[Json]:
    """Return the results of a claim's allocation, one for each device."""
    return ((allocation_of(claim) or {}).get("devices") or {}).get("results") or []


def other_consumers(claim: Json, pod: Pod) -> list[Json]:
    """Return the entries of a claim's `reservedFor` that are not this pod."""
    listed = (claim.get("status") or {}).get("reservedFor") or ()
    return [each for each in listed if (each["resource"], each["name"]) != ("pods", pod.name)]


def may_use_devices(pod: Pod) -> bool:
    """Whether a pod has claims, or requests a resource that a DeviceClass could back."""
    return any("/" in name for name in pod.requests) or bool(pod.spec.get("resourceClaims"))


def claims_of(pod: Pod, get: Get) -> Iterator[tuple[PodClaim, Json]]:
    """Yield each of a pod's claims that exists, once, with its manifest."""
    if may_use_devices(pod):
        for claim in {each.key: each for each in (*pod_claims(pod), extended_claim(pod))}.values():
            if found := get(kinds.RESOURCE_CLAIM, claim.key):
                yield claim, found


def released(claim: Json, pod: Pod, exists: Callable[[str], object]) -> Json | None:
    """Return a claim as it is once a pod has gone, or None if it goes too.

    `exists` tells whether there is a pod of some key.
    """
    if is_owned_by(claim, pod):
        return None
    # An entry with no uid is Moorage's own, and its pod's commit may have failed after all.
    others = [
        each
        for each in other_consumers(claim, pod)
        if each.get("uid") or exists(f"{pod.namespace}/{each['name']}")
    ]
    return claim | {"status": claim["status"] | {"reservedFor": others} if others else {}}


def devices_of(objects: Iterable[Resource]) -> list[Json]:
    """Return the `devices` of an answer: a row for each that the claims among some objects have."""
    return [
        {"claim": claim["metadata"]["name"]}
        | {field: each[field] for field in ("request", "driver", "pool", "device")}
        for kind, claim in objects
        if kind.resource == kinds.RESOURCE_CLAIM.resource
        for each in allocated_devices(claim)
    ]


def _own_key(pod: Pod, entry: str) -> str:
    """The ending tells `a-b` with the entry `c` from `a` with `b-c`."""
    ending = hashlib.sha256(f"{pod.name}/{entry}".encode()).hexdigest()[:_ENDING]
    stem = f"{pod.name}-{entry.lstrip('.')}"[: LONGEST_NAME - _ENDING - 1]
    return f"{pod.namespace}/{stem.rstrip('.-')}-{ending}"
