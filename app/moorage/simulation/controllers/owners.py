"""Which workload each pod of the state belongs to."""

from collections.abc import Iterable

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.kinds import Kind
from moorage.kube.pod import Owner, Pod
from moorage.kube.selectors import PodSelector, Selector
from moorage.kube.type_meta import WORKLOADS
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.stateful_set import ordinal_of
from moorage.simulation.template import Ref

KINDS: dict[str, Kind] = {kind.name: kind for kind in WORKLOADS}

_DEEPEST = 8
_ADOPTING = ("ReplicaSet", "ReplicationController", "DaemonSet")


class Owners:
    """Follows owner references, and guesses from names and labels where the state lacks a link."""

    def __init__(self, api: ApiServer) -> None:
        self._api = api
        self._controllers: dict[tuple[str, Owner], Ref] = {}
        self._by_controller: dict[str, dict[Ref, list[Pod]]] = {}
        self._by_top: dict[str, dict[Ref, list[Ref]]] = {}
        self._pending: dict[str, list[Pod]] | None = None

    def controller_of(self, pod: Pod) -> Ref:
        """Return the workload whose controller decides about a pod. A bare pod is its own."""
        if not (owner := pod.owner) or owner.kind == "Node":
            return Ref("Pod", pod.namespace, pod.name)
        if not (ref := self._controllers.get((pod.namespace, owner))):
            ref = _ref(owner.api_version, owner.kind, pod.namespace, owner.name)
            if ref.kind == "ReplicaSet" and (above := self._above(ref, pod)):
                ref = above if (above.kind, above.is_custom) == ("Deployment", False) else ref
            self._controllers[pod.namespace, owner] = ref
        return ref

    def top_of(self, ref: Ref, pod: Pod | None) -> Ref:
        """Return the highest owner of a workload, of which `pod` is one."""
        for _ in range(_DEEPEST):
            if not (above := self._above(ref, pod)):
                break
            ref = above
        if pod and pod.owner and not self._object(ref):
            operators = self._api.profiles.operators
            if labelled := operators.owner_by_label(pod.labels):
                return Ref(labelled.kind, ref.namespace, labelled.name, is_custom=True)
        return ref

    def pods_of(self, ref: Ref, selector: Selector | None) -> list[Pod]:
        """Return a workload's pods in the state, with the orphans that its selector takes."""
        if selector is None or not selector.requirements:
            return self.in_namespace(ref.namespace).get(ref, [])
        found = []
        for pod in self._selected(ref.namespace, selector):
            if pod.owner:
                is_its = self.controller_of(pod) == ref
            else:  # A commit stores a workload's copies with no owner, and numbers them.
                is_its = ref.kind in _ADOPTING or ordinal_of(pod, ref.name) is not None
            if is_its:
                found.append(pod)
        return sorted(found, key=lambda pod: pod.key)

    def in_namespace(self, namespace: str) -> dict[Ref, list[Pod]]:
        """Return the pods that a namespace had at the start, by their controller."""
        if (found := self._by_controller.get(namespace)) is None:
            found = self._by_controller[namespace] = {}
            for pod in sorted(self._selected(namespace, Selector()), key=lambda pod: pod.key):
                found.setdefault(self.controller_of(pod), []).append(pod)
        return found

    async def by_top(self, namespace: str) -> dict[Ref, list[Ref]]:
        """Return the controllers of a namespace's pods, by their highest owner."""
        if (found := self._by_top.get(namespace)) is None:
            found = self._by_top[namespace] = {}
            for ref, pods in self.in_namespace(namespace).items():
                await self._api.time_slice.yield_if_spent()
                if pods[0].owner:
                    found.setdefault(self.top_of(ref, pods[0]), []).append(ref)
        return found

    def _selected(self, namespace: str, selector: Selector) -> Iterable[Pod]:
        start = self._api.sandbox.start
        if self._pending is None:
            self._pending = {}
            for pod in start.pending.values():
                self._pending.setdefault(pod.namespace, []).append(pod)
        yield from start.pods_matching(PodSelector(selector, frozenset([namespace])))
        yield from (pod for pod in self._pending.get(namespace, ()) if selector.matches(pod.labels))

    def _object(self, ref: Ref) -> Json | None:
        kind = None if ref.is_custom else KINDS.get(ref.kind)
        return self._api.sandbox.start.get(kind, ref.key) if kind else None

    def _above(self, ref: Ref, pod: Pod | None) -> Ref | None:
        if stored := self._object(ref):
            for each in stored["metadata"].get("ownerReferences") or ():
                if each.get("controller") and each.get("kind") and each.get("name"):
                    return _ref(each.get("apiVersion"), each["kind"], ref.namespace, each["name"])
        elif pod and ref.kind == "ReplicaSet":
            name, _, suffix = ref.name.rpartition("-")
            if suffix == pod.labels.get("pod-template-hash"):
                return Ref("Deployment", ref.namespace, name)
            if suffix == pod.labels.get("rollouts-pod-template-hash"):
                return Ref("Rollout", ref.namespace, name, is_custom=True)
            if self._api.sandbox.start.get(kinds.DEPLOYMENT, f"{ref.namespace}/{name}"):
                return Ref("Deployment", ref.namespace, name)
        return None


def _ref(api_version: str | None, kind: str, namespace: str, name: str) -> Ref:
    own = KINDS.get(kind)
    return Ref(kind, namespace, name, not (own and own.describes(api_version or None, kind)))
