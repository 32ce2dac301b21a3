"""Jobs: the pods that run at once. None of them finishes in a what-if."""

from moorage.documents.faults import Json
from moorage.kube.validation.field_errors import entries, part
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.controllers.replica_set import Replicas
from moorage.simulation.member import Member
from moorage.simulation.template import job_labels
from moorage.simulation.workloads import replicas_of

_BACKOFF_LIMIT = 6


class Job(Controller):
    """It replaces a lost pod, which counts as a failure, until there have been too many."""

    can_scale = False

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        super().__init__(api, situation)
        labels = {} if self.spec.get("manualSelector") else job_labels(self.ref.name)
        self._pods = Replicas(self, self.template_with(labels), self.members)
        status = self.stored.status if self.stored else {}
        self._failures: int = status.get("failed") or 0
        self._unconfirmed = len(self.terminating) if self._waits_for_the_end else 0
        self._has_failed = False
        self._wanted = (
            0 if status.get("ended") or self.spec.get("suspend") else self._at_once(status)
        )

    @property
    def wanted(self) -> int:
        """How many pods it runs at once."""
        return self._wanted

    def holdup(self) -> str:
        """Say why a lost pod is not replaced."""
        if self._has_failed:
            return "the Job fails, since a lost pod is one failure more than it allows"
        if self._unconfirmed:
            return (
                "its podReplacementPolicy waits for a pod to end, which a dead node never reports"
            )
        return ""

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Count the loss as a failure, unless the Job's policy says otherwise."""
        super().lose(member, how, where)
        self._pods.discard(member)
        if how is Loss.FAILED and self._waits_for_the_end:
            self._unconfirmed += 1
        elif (action := self._on_disruption) != "Ignore":
            self._failures += 1
            limit = self.spec.get("backoffLimit")
            if limit is None and self.spec.get("backoffLimitPerIndex") is None:
                limit = _BACKOFF_LIMIT
            is_past = limit is not None and self._failures > limit
            self._has_failed |= is_past or action == "FailJob"

    async def sync(self) -> None:
        """Run as many pods as it may."""
        self._pods.count = 0 if self._has_failed else max(self._wanted - self._unconfirmed, 0)
        await self._pods.sync()

    def _at_once(self, status: Json) -> int:
        parallelism, succeeded = replicas_of(self.spec, "parallelism"), status.get("succeeded") or 0
        if (completions := self.spec.get("completions")) is None:
            # With no count to reach, the first success ends the making of pods.
            return min(parallelism, len(self.members)) if succeeded else parallelism
        left: int = max(completions - succeeded, 0)
        return min(parallelism, left)

    @property
    def _waits_for_the_end(self) -> bool:
        policy = self.spec.get("podReplacementPolicy")
        return policy == "Failed" or bool(self.spec.get("podFailurePolicy"))

    @property
    def _on_disruption(self) -> object:
        """The action of the first rule that matches a pod which the cluster took away."""
        for _, rule in entries(part(self.spec, "podFailurePolicy"), "rules", ()):
            for _, condition in entries(rule, "onPodConditions", ()):
                if condition.get("type") == "DisruptionTarget":
                    return rule.get("action")
        return None
