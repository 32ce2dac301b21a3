"""StatefulSets: pods with fixed names and claims, made and replaced in order."""

from collections.abc import Iterator
from functools import cached_property

from moorage.kube.pod import Pod
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.member import Member
from moorage.simulation.template import Template, revision_hash
from moorage.simulation.workloads import replicas_of

_HASH = "controller-revision-hash"


class StatefulSet(Controller):
    """It fills its ordinals from the lowest, and updates them from the highest, one at a time."""

    keeps_names = True

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        super().__init__(api, situation)
        first = (self.spec.get("ordinals") or {}).get("start") or 0
        self._range = range(first, first + replicas_of(self.spec))
        self._is_ordered = self.spec.get("podManagementPolicy") != "Parallel"
        strategy = self.spec.get("updateStrategy") or {}
        self._updates = strategy.get("type") != "OnDelete"
        partition = (strategy.get("rollingUpdate") or {}).get("partition") or 0
        self._partition = first + partition if self._updates else first
        self._pods = {ordinal_of(member.pod, self.ref.name): member for member in self.members}
        self._outdated = {each for each in self.members if not self.is_up_to_date(each)}
        self._older = min(self._outdated, key=lambda member: member.pod.key, default=None)
        self._stuck = {ordinal_of(pod, self.ref.name) for pod in self.terminating}
        # So that a long set is not walked from its ends for each pod.
        self._to_fill, self._to_update = first, self._range.stop - 1
        self._has_surplus = True

    @property
    def wanted(self) -> int:
        """Its replicas."""
        return len(self._range)

    def up_to_date(self) -> list[Member]:
        """Return the pods of the new revision, by ordinal."""
        inside = sorted(at for at in self._pods if at is not None and at in self._range)
        return [self._pods[at] for at in inside if self._pods[at] not in self._outdated]

    def names_of_missing(self, how_many: int) -> Iterator[str]:
        """Yield the name of each ordinal that has no up-to-date pod."""
        for at in self._range:
            if at not in self._pods or self._pods[at] in self._outdated:
                yield self._name(at)

    def holdup(self) -> str:
        """Say which pod the others wait for."""
        if stuck := sorted(at for at in self._stuck if at is not None and at in self._range):
            return f"{self._name(stuck[0])} is not replaced while it may still be running"
        if self._is_ordered and self._to_fill < self._range.stop - 1:
            return f"the pods after {self._name(self._to_fill)} wait for it to be ready"
        if not self._outdated:
            return ""
        if not self._updates:
            return "its strategy is OnDelete, so pods keep their old template until deleted"
        if self._to_update < self._partition:
            return f"its partition keeps the pods below {self._name(self._partition)} as they were"
        return f"the rollout waits for {self._name(self._to_update)} to be ready"

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """A pod on a dead node keeps its name, since nobody can tell that it has stopped."""
        super().lose(member, how, where)
        at = self._forget(member)
        if how is Loss.FAILED:
            self._stuck.add(at)

    async def sync(self) -> None:
        """Fill the gaps, drop the surplus, and then replace the highest outdated pod."""
        while await self._fill():
            if self._has_surplus:
                self._has_surplus = False
                for at in [at for at in self._pods if at is None or at not in self._range]:
                    await self._delete(self._pods[at])
            if not (self._updates and (outdated := self._next_to_update())):
                return
            await self._delete(outdated)

    def revision_of(self, pod: Pod) -> str | None:
        """Return the stored template's fingerprint, if the pod's label says that it has it."""
        label, newest = (
            pod.labels.get(_HASH),
            self.stored and self.stored.status.get("updateRevision"),
        )
        if not (label and newest):
            return None
        if label == newest:
            return self.stored_revision
        return "" if self.stored_revision == self.revision else None

    async def _fill(self) -> bool:
        """Make the missing pods, and return whether the rest of a sync may follow."""
        for at in range(self._to_fill, self._range.stop):
            if at not in self._pods and at not in self._stuck:
                template = self._new if at >= self._partition else self._old
                if made := await self.create(template, self._name(at)):
                    self._pods[at] = made
                    if template is not self._new:
                        self._outdated.add(made)
            member = self._pods.get(at)
            if self._is_ordered and not (member and member.is_ready):
                return False
            if not member and at not in self._stuck:
                return False
            self._to_fill = at + 1
        return True

    def _next_to_update(self) -> Member | None:
        while self._outdated and self._to_update >= self._partition:
            member = self._pods.get(self._to_update)
            if member in self._outdated:
                return member
            if not (member and member.is_ready):
                break
            self._to_update -= 1
        return None

    async def _delete(self, member: Member) -> None:
        self._forget(member)
        await self.delete(member)

    def _forget(self, member: Member) -> int | None:
        at = ordinal_of(member.pod, self.ref.name)
        self._pods.pop(at, None)
        self._outdated.discard(member)
        if at is not None and at in self._range:
            self._to_fill, self._to_update = min(self._to_fill, at), max(self._to_update, at)
        return at

    def _name(self, ordinal: int) -> str:
        return f"{self.ref.name}-{ordinal}"

    @cached_property
    def _new(self) -> Template:
        current = (each for each in self.members if each not in self._outdated)
        known = next((each.pod.labels.get(_HASH) for each in current), None)
        return self.template_with({_HASH: known or f"{self.ref.name}-{revision_hash(self.spec)}"})

    @cached_property
    def _old(self) -> Template:
        """What the pods below the partition are made from."""
        if self._older:
            template = Template.like(self._older.pod)
            template.stateful_claims = self._new.stateful_claims
            return template
        if not self.stored or self.stored_revision == self.revision:
            return self._new
        labels = {_HASH: f"{self.ref.name}-{revision_hash(self.stored.spec)}"}
        return Template.of(self.ref, self.stored.spec, labels)


def ordinal_of(pod: Pod, workload: str) -> int | None:
    """Return the number of a pod that is named `workload-number`."""
    prefix, _, number = pod.name.rpartition("-")
    is_numbered = prefix == workload and number.isascii() and number.isdigit()
    return int(number) if is_numbered and str(int(number)) == number else None
