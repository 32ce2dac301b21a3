"""Jobs: the pods that run at once. None of them finishes in a what-if."""

from moorage.documents.faults import Json
from moorage.kube.names import label_integer
from moorage.kube.validation.field_errors import entries, integer, part
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.controllers.replica_set import Replicas
from moorage.simulation.member import Member
from moorage.simulation.template import job_labels
from moorage.simulation.workloads import replicas_of

_BACKOFF_LIMIT = 6
_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
_KILLED = (137, 143)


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
        self._has_failed, self._failed_indexes = False, 0
        self._left = self._pods_left(status)
        is_idle = status.get("ended") or self.spec.get("suspend")
        self._wanted = 0 if is_idle else min(replicas_of(self.spec, "parallelism"), self._left)

    @property
    def wanted(self) -> int:
        """How many pods it runs at once."""
        return self._wanted

    def holdup(self) -> str:
        """Say why a lost pod is not replaced."""
        if self._has_failed:
            return "the Job fails, since a lost pod is one failure more than it allows"
        if self._failed_indexes:
            return f"the Job fails in the end: {self._failed_indexes} lost index(es) get no retry"
        if self._unconfirmed:
            return (
                "its podReplacementPolicy waits for a pod to end, which a dead node never reports"
            )
        return ""

    @property
    def is_blocked(self) -> bool:
        """Whether an index has failed for good. The others run on."""
        return self._failed_indexes > 0

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Count the loss as a failure, unless the Job's policy says otherwise."""
        super().lose(member, how, where)
        self._pods.discard(member)
        if how is Loss.FAILED and self._waits_for_the_end:
            self._unconfirmed += 1
        elif (action := self._action_on_disruption()) != "Ignore":
            self._count_failure(member, action)

    async def sync(self) -> None:
        """Run as many pods as it may."""
        count = min(self._wanted, self._left - self._failed_indexes) - self._unconfirmed
        self._pods.count = 0 if self._has_failed else max(count, 0)
        await self._pods.sync()

    def _count_failure(self, member: Member, action: object) -> None:
        self._failures += 1
        limit, per_index = self.spec.get("backoffLimit"), integer(self.spec, "backoffLimitPerIndex")
        if per_index is not None:
            earlier = label_integer(member.pod.annotations.get(_INDEX_FAILURES, "")) or 0
            self._failed_indexes += action == "FailIndex" or earlier >= per_index
            most = integer(self.spec, "maxFailedIndexes")
            self._has_failed |= most is not None and self._failed_indexes > most
        elif limit is None:
            limit = _BACKOFF_LIMIT
        self._has_failed |= action == "FailJob" or (limit is not None and self._failures > limit)

    def _pods_left(self, status: Json) -> int:
        succeeded: int = status.get("succeeded") or 0
        if (completions := integer(self.spec, "completions")) is None:
            # With no count to reach, the first success ends the making of pods.
            return len(self.members) if succeeded else replicas_of(self.spec, "parallelism")
        return max(completions - succeeded, 0)

    @property
    def _waits_for_the_end(self) -> bool:
        policy = self.spec.get("podReplacementPolicy")
        return policy == "Failed" or bool(self.spec.get("podFailurePolicy"))

    def _action_on_disruption(self) -> object:
        """Return the action of the first rule that matches a pod which the cluster took away."""
        for _, rule in entries(part(self.spec, "podFailurePolicy"), "rules", ()):
            if rule.get("action") in ("FailJob", "FailIndex") and _matches_a_kill(rule):
                self.api.warnings.append(
                    f"{self.ref} fails by its podFailurePolicy if a lost pod exits with the code "
                    "of a signal, 137 or 143; the answer supposes that none does"
                )
            for _, condition in entries(rule, "onPodConditions", ()):
                if condition.get("type") == "DisruptionTarget":
                    return rule.get("action")
        return None


def _matches_a_kill(rule: Json) -> bool:
    test = part(rule, "onExitCodes")
    if not isinstance(values := test.get("values"), list):
        return False
    return any((code in values) == (test.get("operator") == "In") for code in _KILLED)
