"""Deployments: scaling, and rollouts from old revisions to the new one."""

from collections.abc import Hashable
from dataclasses import dataclass

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.names import label_integer
from moorage.kube.pod import Pod
from moorage.kube.quantity import share_of
from moorage.kube.stored_workloads import StoredWorkload
from moorage.kube.templates import fingerprint
from moorage.simulation.admission import Refused
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.controllers.replica_set import Replicas
from moorage.simulation.history import is_rollback
from moorage.simulation.member import Member
from moorage.simulation.template import Template, revision_hash
from moorage.simulation.workloads import replicas_of

_HASH = "pod-template-hash"
_MOST_WHEN_SCALED = "deployment.kubernetes.io/max-replicas"


@dataclass(slots=True)
class _Revision:
    """One of a Deployment's ReplicaSets."""

    pods: Replicas
    created: str = "~"  # After any timestamp.
    out_of: int | None = None
    """How many pods the Deployment could have in all, when this one was last scaled."""


class Deployment(Controller):
    """It adds new pods as far as maxSurge allows, and removes old ones as maxUnavailable does."""

    thins_crowded_nodes = True

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        super().__init__(api, situation)
        self._replicas = replicas_of(self.spec)
        strategy = self.spec.get("strategy") or {}
        self._recreates = strategy.get("type") == "Recreate"
        self._surge, self._unavailable = self._bounds(strategy.get("rollingUpdate") or {})
        self._old: list[_Revision] = []
        self._new: _Revision | None = None
        self._sort_pods(situation)
        before = replicas_of(self.stored.spec) if self.stored else len(self.members)
        self._is_rescaled = before != self._replicas

    @property
    def wanted(self) -> int:
        """Its replicas."""
        return self._replicas

    def up_to_date(self) -> list[Member]:
        """Return the pods of the new revision."""
        return list(self._new.pods.members) if self._new else []

    @property
    def is_blocked(self) -> bool:
        """Whether pods of an old revision remain."""
        return any(each.pods.members for each in self._old)

    def holdup(self) -> str:
        """Say what keeps a rollout from going on."""
        old = sum(len(each.pods.members) for each in self._old)
        if self.spec.get("paused") and not self._new:
            return "it is paused, so its new template is not rolled out"
        if self._waits_for_old_pods:
            return "Recreate waits for its terminating pods to be gone"
        if old:
            limits = f"maxSurge {self._surge} and maxUnavailable {self._unavailable}"
            return f"the rollout is stuck with {old} old pod(s) left, under {limits}"
        return ""

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Leave a gap in the pod's own revision, which fills it."""
        super().lose(member, how, where)
        for each in self._revisions:
            each.pods.discard(member)

    async def sync(self) -> None:
        """Scale first, as the real one does when both replicas and template change."""
        if self._is_rescaled or self.spec.get("paused"):
            self._rescale()
            self._is_rescaled = False
        await self._sync_pods()
        if self.spec.get("paused"):
            return
        while self._recreate() if self._recreates else self._roll():
            await self._sync_pods()

    def revision_of(self, pod: Pod) -> str | None:
        """Return the fingerprint of the template of the pod's ReplicaSet."""
        stored = self._replica_set_of(pod)
        return stored and fingerprint(stored.spec["template"])

    def new_template(self, like: Pod | None) -> Template:
        """Return the template of the new revision, of which `like` is a pod if it has any."""
        value = (like and like.labels.get(_HASH)) or revision_hash(self.spec)
        name = like.owner.name if like and like.owner else f"{self.ref.name}-{value}"
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name}
        return self.template_with({_HASH: value}, owner)

    def make_revision(self, template: Template) -> None:
        """Count a new ReplicaSet against the quotas, or raise Refused."""
        quotas = self.api.quotas
        if quotas.bounds(self.ref.namespace) and is_rollback(self.api, self.ref, self.revision):
            return
        (owner,) = template.manifest["metadata"]["ownerReferences"]
        metadata = {"namespace": self.ref.namespace, "name": owner["name"]}
        quotas.take_object(kinds.REPLICA_SET, {"metadata": metadata})

    @property
    def _revisions(self) -> list[_Revision]:
        return [*self._old, self._new] if self._new else self._old

    @property
    def _total(self) -> int:
        return sum(each.pods.count for each in self._revisions)

    @property
    def _waits_for_old_pods(self) -> bool:
        if not (self._recreates and self.terminating):
            return False
        template = self._new and self._new.pods.template
        own = template and template.manifest["metadata"]["labels"].get(_HASH)
        return any(pod.labels.get(_HASH) != own for pod in self.terminating)

    def _bounds(self, rolling: Json) -> tuple[int, int]:
        if self._recreates:
            return 0, 0
        surge, unavailable = (
            share_of(self._replicas, "25%" if rolling.get(f) is None else rolling[f], round_up=up)
            for f, up in (("maxSurge", True), ("maxUnavailable", False))
        )
        return surge, min(unavailable if surge or unavailable else 1, self._replicas)

    def _sort_pods(self, situation: Situation) -> None:
        """Find the revisions from the pods. One with no pods has nothing to hold back."""
        alike: dict[Hashable, list[Member]] = {}
        for member in self.members:
            pod = member.pod
            is_told = _HASH in pod.labels or self._replica_set_of(pod)
            key = (pod.owner and pod.owner.name, pod.labels.get(_HASH)) if is_told else None
            alike.setdefault(key or self.is_up_to_date(member), []).append(member)
        for members in alike.values():
            revision, first = _Revision(Replicas(self, None, members)), members[0]
            if stored := self._replica_set_of(first.pod):
                annotations = stored.metadata.get("annotations") or {}
                revision.created = stored.metadata.get("creationTimestamp") or ""
                if situation.is_fresh:
                    revision.pods.count = replicas_of(stored.spec)
                    revision.out_of = label_integer(annotations.get(_MOST_WHEN_SCALED, ""))
            if not self.is_up_to_date(first):
                revision.pods.template = first.template or Template.like(first.pod)
                self._old.append(revision)
            elif self._new:
                self._new.pods.members |= revision.pods.members
                self._new.pods.count += revision.pods.count
            else:
                revision.pods.template, self._new = self.new_template(first.pod), revision
        self._old.sort(key=lambda each: each.created)
        if not self._new and self.stored_revision == self.revision:
            self._new = _Revision(Replicas(self, self.new_template(None)))

    def _replica_set_of(self, pod: Pod) -> StoredWorkload | None:
        if not (pod.owner and pod.owner.kind == "ReplicaSet"):
            return None
        return self.api.stored(kinds.REPLICA_SET, f"{pod.namespace}/{pod.owner.name}")

    async def _sync_pods(self) -> None:
        for each in self._revisions:
            await each.pods.sync()

    def _rescale(self) -> None:
        """Share a change of replicas among the revisions, by their sizes."""
        active = [each for each in self._revisions if each.pods.count]
        if len(active) <= 1:
            if only := (active[0] if active else self._new):
                only.pods.count = self._replicas
            return
        if self._recreates or not self._is_rescaled:
            return
        total = self._total
        most = self._replicas + self._surge if self._replicas else 0
        left = most - total
        active = sorted(active[:: -1 if left > 0 else 1], key=lambda each: -each.pods.count)
        for each in active:
            out_of, count = each.out_of or total, each.pods.count
            share = (2 * count * most + out_of) // (2 * out_of) - count
            if left:
                change = min(share, left) if most > total else max(share, left)
                each.pods.count, left = count + change, left - change
        active[0].pods.count = max(active[0].pods.count + left, 0)

    def _recreate(self) -> bool:
        """Take one step of the Recreate strategy, and return whether there was one to take."""
        if active := [each for each in self._old if each.pods.count]:
            for each in active:
                each.pods.count = 0
            return True
        return not self._waits_for_old_pods and self._scale_new(self._replicas)

    def _roll(self) -> bool:
        """Take one step of a rolling update, and return whether there was one to take."""
        count = self._new.pods.count if self._new else 0
        room = max(self._replicas + self._surge - self._total, 0)
        return self._scale_new(min(count + room, self._replicas)) or self._scale_down_old()

    def _scale_new(self, count: int) -> bool:
        if not self._new:
            template = self.new_template(None)
            try:
                self.make_revision(template)
            except Refused as refused:
                self.refusal = str(refused)
                return False
            self._new = _Revision(Replicas(self, template))
        before, self._new.pods.count = self._new.pods.count, count
        return count != before

    def _scale_down_old(self) -> bool:
        if not (self._new and any(each.pods.count for each in self._old)):
            return False
        before, least = self._total, self._replicas - self._unavailable
        available = [each.pods.available for each in self._revisions]
        spare = before - least - (self._new.pods.count - available[-1])
        if spare <= 0:
            return False
        # Old pods that are not available cost nothing to lose, so they go first.
        for each, ready in zip(self._old, available, strict=False):
            cut = min(spare, max(each.pods.count - ready, 0))
            each.pods.count, spare = each.pods.count - cut, spare - cut
        spare = max(sum(available) - least, 0)
        for each in self._old:
            cut = min(spare, each.pods.count)
            each.pods.count, spare = each.pods.count - cut, spare - cut
        return self._total != before
