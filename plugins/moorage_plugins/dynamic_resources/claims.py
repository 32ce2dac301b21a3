"""A pod's claims as they stand, and as they will once it has its devices."""

import uuid
from collections.abc import Iterable
from typing import NamedTuple

from moorage.sdk import ClusterView, Json, Pod
from moorage.sdk.kube import (
    Features,
    PodClaim,
    allocation_of,
    is_owned_by,
    kinds,
    new_claim,
    other_consumers,
    pod_claims,
    written,
)
from moorage_plugins.dynamic_resources.allocator import Pick
from moorage_plugins.dynamic_resources.demand import Unsatisfiable
from moorage_plugins.dynamic_resources.pools import Inventory, Origin

MOST_CONSUMERS = 256


class Unknown(Unsatisfiable):
    """The state lacks one of a pod's claims, or its template."""


class Claim(NamedTuple):
    """A claim's manifest, and what to call it in a message."""

    manifest: Json
    title: str


def claims_in(pod: Pod, cluster: ClusterView, features: Features) -> list[Claim]:
    """Return a pod's claims, with those that its templates give it, or raise Unsatisfiable."""
    claims = {}
    for each in pod_claims(pod):
        manifest = cluster.get(kinds.RESOURCE_CLAIM, each.key) or _made(each, pod, cluster)
        if manifest["metadata"].get("deletionTimestamp"):
            raise Unsatisfiable(f'resourceclaim "{manifest["metadata"]["name"]}" is being deleted')
        if each.template and not is_owned_by(manifest, pod):
            noun = features.claim_owner_noun
            cause = f"was not created for {noun} {pod.key} ({noun} is not owner)"
            raise Unsatisfiable(f"ResourceClaim {each.key} {cause}")
        if len(other_consumers(manifest, pod)) >= MOST_CONSUMERS:
            cause = f"is reserved for {MOST_CONSUMERS} pods, which is the most"
            raise Unsatisfiable(f"ResourceClaim {each.key} {cause}")
        # A copy's own claim goes by its template, so that replicas get the same words.
        title = f"claim {each.key}" if each.is_made else f"claim template {each.template}"
        claims[each.key] = Claim(manifest, title)
    return list(claims.values())


def _made(claim: PodClaim, pod: Pod, cluster: ClusterView) -> Json:
    if claim.is_made:
        raise Unknown(f'could not find ResourceClaim "{claim.key}"')
    if not (template := cluster.get(kinds.CLAIM_TEMPLATE, claim.template)):
        cause = f'there is no ResourceClaimTemplate "{claim.template}"'
        raise Unknown(f"ResourceClaim not created yet: {cause}")
    return new_claim(claim, pod, template["spec"]["spec"])


def reserved(claim: Json, pod: Pod, allocation: Json | None = None) -> Json:
    """Return a claim that is reserved for a pod, with its own allocation or this one."""
    consumers = [
        *other_consumers(claim, pod),
        {"resource": "pods", "name": pod.name, "uid": pod.uid},
    ]
    status = {"allocation": allocation or allocation_of(claim), "reservedFor": consumers}
    return claim | {"status": status}


def allocation_from(
    picks: Iterable[Pick], inventory: Inventory, origins: list[Origin], node: str, key: str
) -> Json:
    """Return the `status.allocation` of the claim `key`, for the devices that were picked."""
    results, terms, is_local = [], list[Json](), False
    for number, pick in enumerate(picks):
        offer, (spec, name, device) = inventory.offers[pick.at], origins[pick.at]
        result: Json = {"request": pick.option.name, "driver": spec["driver"]}
        result |= {"pool": spec["pool"]["name"], "device": name}
        if pick.option.is_admin:
            result["adminAccess"] = True
        if offer.traits.is_shareable:
            result["shareID"] = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{key}/{number}"))
            shares = zip(offer.room, pick.shares, strict=True)
            result["consumedCapacity"] = {c.name: written(c.name, share) for c, share in shares}
        results.append(result)
        reach = device if spec.get("perDeviceNodeSelection") else spec
        is_local |= bool(reach.get("nodeName") or device.get("bindsToNode"))
        terms += ((reach.get("nodeSelector") or {}).get("nodeSelectorTerms") or ())[:1]
    if is_local:
        terms = [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}]
    allocation: Json = {"devices": {"results": results}}
    if terms:
        parts = ("matchExpressions", "matchFields")
        term = {part: [test for each in terms for test in each.get(part) or ()] for part in parts}
        allocation["nodeSelector"] = {"nodeSelectorTerms": [term]}
    return allocation
