"""VolumeBinding: where a pod's claims can be bound or provisioned."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo

from moorage.sdk import (
    SKIP,
    ClusterView,
    CycleState,
    Detail,
    Ints,
    Json,
    Mask,
    Node,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    ReplicaScope,
    Skip,
)
from moorage.sdk.kube import (
    HELD_VOLUMES,
    Claim,
    Features,
    HeldVolume,
    held_volumes,
    kinds,
    storage_class_name,
)
from moorage_plugins import details
from moorage_plugins.node_resources.strategies import Point, Shape, heights
from moorage_plugins.volumes.claims import (
    annotation,
    hopeless,
    quoted,
    storage_class,
    waits_for_pod,
)
from moorage_plugins.volumes.matching import ANYWHERE, NONE, match, reach_of, size_of
from moorage_plugins.volumes.migration import reaching
from moorage_plugins.volumes.provisioning import can_provision, has_space
from moorage_plugins.volumes.scoring import storage_scores

OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_SPACE = "node(s) did not have enough free storage"
VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
EMPTIEST_FIRST = [Point(utilization=0, score=10), Point(utilization=100, score=0)]


def _shape_or_default(shape: object, info: ValidationInfo) -> object:
    features: Features = info.context or Features()
    if features.storage_capacity_scoring:
        return EMPTIEST_FIRST if shape in (None, []) else shape
    if shape is not None:
        gate = "the StorageCapacityScoring feature gate"
        raise ValueError(f"needs {gate}, which is off in Kubernetes {features.version}; remove it")
    return None


class Claims(NamedTuple):
    """A pod's claims, sorted by how far each is from having a volume."""

    bound: list[str]
    """The names of their volumes."""
    pinned: list[tuple[Json, str]]
    """Those that are to be provisioned on a certain node."""
    open: list[Json]
    shared: dict[str, str]
    """The choices that other pods hold for some of the above."""


class VolumeBinding(Plugin):
    """Keeps a pod where its claims' volumes are, or can be found or made. It writes nothing."""

    class Args(PluginArgs):
        bind_timeout_seconds: int = Field(600, ge=0, lt=2**63)
        shape: Annotated[Shape | None, BeforeValidator(_shape_or_default)] = Field(
            None, validate_default=True
        )

    watches = (
        kinds.CLAIM,
        kinds.VOLUME,
        kinds.STORAGE_CLASS,
        kinds.CSI_DRIVER,
        kinds.CSI_NODE,
        kinds.STORAGE_CAPACITY,
    )

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self.curve = heights(args.shape or EMPTIEST_FIRST)
        if not self.features.storage_capacity_scoring:  # So that it is not listed among scores.
            vars(self).update(pre_score=None, score=None)

    def replica_scope(self, pod: Pod) -> ReplicaScope:
        return ReplicaScope.CLUSTER if pod.claims else ReplicaScope.NODES

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | Refusal | None:
        if not pod.claims:
            return SKIP
        claims = state.once(_sorted_claims, pod, state.cluster)
        return claims if isinstance(claims, Refusal) else None

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        claims = state.once(_sorted_claims, pod, state.cluster)
        if isinstance(claims, Refusal):
            yield claims
            return
        reached, gone = np.ones(len(nodes), bool), False
        for name in claims.bound:
            if gone := not (volume := state.cluster.get(kinds.VOLUME, name)):
                break
            reached &= reaching(volume or {}, nodes)
        no_volume, no_space = _unserved(claims, nodes)
        yield Refusal(OUT_OF_REACH, ~reached, resolvable=False)
        yield Refusal(NO_VOLUME, no_volume, resolvable=False)
        yield Refusal(NO_SPACE, no_space, resolvable=False)
        yield Refusal(VOLUME_GONE, reached & gone, resolvable=False)

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if _to_score(state, pod) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        if not (claims := _to_score(state, pod)):
            return np.zeros(len(nodes), np.int64)
        return storage_scores([claim for claim, _ in claims.pinned], claims.open, self.curve, nodes)

    def annotate(self, state: CycleState, pod: Pod, node: Node) -> dict[str, str] | None:
        """Record the choices with the pod's hold, so that no other claim takes those volumes."""
        claims = state.once(_sorted_claims, pod, state.cluster) if pod.claims else None
        if not isinstance(claims, Claims) or not (claims.open or claims.shared):
            return None
        everywhere, choices = Nodes(state.cluster), dict(claims.shared)
        for claim, (volumes, chosen) in match(
            claims.open, everywhere.where(everywhere.named(node.name))
        ):
            choices[claim["metadata"]["name"]] = (
                "" if chosen[0] == NONE else volumes[chosen[0]].name
            )
        return {HELD_VOLUMES: ",".join(f"{claim}={volume}" for claim, volume in choices.items())}

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | str | None:
        """Name the claim, volume or StorageClass that is at fault."""
        cluster = state.cluster
        claims = state.once(_sorted_claims, pod, cluster)
        if isinstance(claims, Refusal):  # Its other reasons name their claim already.
            unbound = _unbound(pod, cluster) if "unbound immediate" in reason else ()
            return "; ".join(unbound)
        if reason in (NO_VOLUME, NO_SPACE):
            return details.unmet(_wanting(claims, nodes, reason), nodes)
        volumes = {name: cluster.get(kinds.VOLUME, name) for name in claims.bound}
        if reason == VOLUME_GONE:
            gone = (name for name, volume in volumes.items() if not volume)
            return "; ".join(f"the volume {name} does not exist" for name in gone)
        away = ((_whereabouts(each), ~reaching(each, nodes)) for each in volumes.values() if each)
        return details.unmet(away, nodes) if reason == OUT_OF_REACH else None


def _to_score(state: CycleState, pod: Pod) -> Claims | None:
    claims = state.once(_sorted_claims, pod, state.cluster) if pod.claims else None
    return claims if isinstance(claims, Claims) and (claims.open or claims.pinned) else None


def _sorted_claims(pod: Pod, cluster: ClusterView) -> Claims | Refusal:
    claims, immediate = Claims([], [], [], {}), False
    for claim in pod.claims:  # kube-scheduler seeks a volume for each mention of a claim.
        found = cluster.get(kinds.CLAIM, claim.key)
        if problem := _problem(claim, found, pod):
            return hopeless(problem)
        assert found
        volume = found["spec"].get("volumeName")
        if volume and annotation(found, "pv.kubernetes.io/bind-completed") is not None:
            claims.bound.append(volume)
        elif volume or not waits_for_pod(found, cluster):
            immediate = True
        elif (node := annotation(found, "volume.kubernetes.io/selected-node")) is not None:
            claims.pinned.append((found, node))
        elif not _follow_holder(claim, found, pod, claims, cluster):
            claims.open.append(found)
    return hopeless("pod has unbound immediate PersistentVolumeClaims") if immediate else claims


def _follow_holder(
    claim: Claim, found: Json, pod: Pod, claims: Claims, cluster: ClusterView
) -> bool:
    """Take over the choice that another pod holds for this claim, if one does."""
    name = found["metadata"]["name"]
    # A pod that a what-if displaces brings its own earlier choice, and its data is there.
    own = held_volumes(pod.annotations).get(name)
    displaced = [pod] if own and not cluster.pods_using(HeldVolume(own)) else []
    # One pod's ephemeral claim is an ordinary one to any other pod that names it.
    users = (*cluster.pods_using(Claim(claim.key)), *cluster.pods_using(Claim(claim.key, True)))
    for holder in (*users, *displaced):
        if (volume := held_volumes(holder.annotations).get(name)) is not None:
            claims.shared[name] = volume
            if volume:
                claims.bound.append(volume)
            else:
                claims.pinned.append((found, holder.node_name))
            return True
    return False


def _problem(claim: Claim, found: Json | None, pod: Pod) -> str | None:
    if not found and claim.ephemeral:
        return f"waiting for ephemeral volume controller to create the {quoted(claim)}"
    if not found:
        return f"{quoted(claim)} not found"
    if (found.get("status") or {}).get("phase") == "Lost":
        volume = found["spec"].get("volumeName") or ""
        return f'{quoted(claim)} bound to non-existent persistentvolume "{volume}"'
    if found["metadata"].get("deletionTimestamp"):
        return f"{quoted(claim)} is being deleted"
    owners = found["metadata"].get("ownerReferences") or ()
    owned = any(owner.get("controller") and owner.get("uid") == pod.uid for owner in owners)
    if claim.ephemeral and pod.uid and not owned:
        return f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)"
    return None


def _unserved(claims: Claims, nodes: Nodes) -> tuple[Mask, Mask]:
    """Return where an unbound claim finds no volume, and where it finds no space."""
    served = np.ones(len(nodes), bool)
    for _, node_name in claims.pinned:
        served &= nodes.named(node_name)
    to_make = [(claim, served.copy()) for claim, _ in claims.pinned]
    to_make += [(claim, found.chosen == NONE) for claim, found in match(claims.open, nodes)]
    no_space = np.zeros(len(nodes), bool)
    for claim, needed in to_make:  # On each node, the first claim that fails gives the reason.
        if needed.any():
            served &= ~needed | can_provision(claim, nodes)
            no_space |= served & needed & ~has_space(claim, nodes)
            served &= ~no_space
    return ~served & ~no_space, no_space


def _whereabouts(volume: Json) -> str:
    name, reach = volume["metadata"]["name"], reach_of(volume)
    if reach == ANYWHERE:  # A migrated in-tree volume has its zone in its labels.
        return f"the volume {name} is in another zone"
    return f"the volume {name} needs a node with {details.terms_text(reach)}"


def _unbound(pod: Pod, cluster: ClusterView) -> Iterator[str]:
    """Say of each claim that should have a volume by now why it has none."""
    for claim in filter(None, (cluster.get(kinds.CLAIM, each.key) for each in pod.claims)):
        named, of_class = f"the claim {claim['metadata']['name']}", storage_class_name(claim)
        if volume := claim["spec"].get("volumeName"):
            if annotation(claim, "pv.kubernetes.io/bind-completed") is None:
                yield f"{named} is not yet bound to its volume {volume}"
        elif not of_class:
            yield f"{named} has no volume and no StorageClass{_known_classes(cluster)}"
        elif not storage_class(claim, cluster):
            missing = f"names the StorageClass {of_class}, which does not exist"
            yield f"{named} {missing}{_known_classes(cluster)}"
        elif not waits_for_pod(claim, cluster):
            yield f"{named} has no volume yet from the StorageClass {of_class}"


def _known_classes(cluster: ClusterView) -> str:
    """Return a hint at the cause: a misspelt name, or a dump that left the classes out."""
    if names := sorted(each["metadata"]["name"] for each in cluster.all(kinds.STORAGE_CLASS)):
        return f" (the cluster has {', '.join(names[:5])}{', ...' if names[5:] else ''})"
    return " (no StorageClass is known; a dump needs `kubectl get storageclasses` too)"


def _wanting(claims: Claims, nodes: Nodes, reason: str) -> Iterator[tuple[str, Mask]]:
    """Yield each unbound claim in words, with the nodes where it gives this reason."""
    needed = [(claim, found.chosen == NONE) for claim, found in match(claims.open, nodes)]
    for claim, node_name in claims.pinned:
        needed.append((claim, nodes.named(node_name)))
        if reason == NO_VOLUME:
            yield f"the claim {claim['metadata']['name']} is tied to {node_name}", ~needed[-1][1]
    can = can_provision if reason == NO_VOLUME else has_space
    for claim, where in needed:
        wants = f"{details.size(size_of(claim), round_up=True)} of the StorageClass"
        text = f"the claim {claim['metadata']['name']} wants {wants} {storage_class_name(claim)}"
        yield text, where & ~can(claim, nodes)
