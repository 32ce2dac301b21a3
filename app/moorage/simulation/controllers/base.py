"""What all controllers share: their pods, how they name new ones, and what they report."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from itertools import count
from typing import NamedTuple

from moorage.documents.faults import Json
from moorage.framework.pacing import TimeSlice
from moorage.kube import kinds
from moorage.kube.pod import Pod
from moorage.kube.stored_workloads import StoredWorkload
from moorage.kube.templates import REVISION_LABELS, fingerprint, is_made_from
from moorage.simulation.admission import Refused
from moorage.simulation.api_server import ApiServer
from moorage.simulation.member import Member
from moorage.simulation.template import Ref, Template


class Loss(Enum):
    """How a controller lost a pod. The value is completed by a node's or a pod's name."""

    EVICTED = "evicted from"
    PREEMPTED = "preempted by"
    FAILED = "lost with"


class Likeness(NamedTuple):
    """Whether a pod has all that its workload's templates say."""

    to_stored: bool
    to_new: bool

    @classmethod
    def of(cls, pod: Pod, stored: StoredWorkload | None, spec: Json) -> "Likeness":
        """Compare a pod with the template from before the request, and with the new one."""
        manifest = pod.manifest
        to_stored = stored is not None and is_made_from(manifest, stored.spec["template"])
        return cls(to_stored, is_made_from(manifest, spec["template"]))


@dataclass(slots=True)
class Situation:
    """What a controller starts from."""

    ref: Ref
    spec: Json
    """As it is to be, after what the request applied."""
    stored: StoredWorkload | None = None
    """As it was before the request."""
    members: list[Member] = field(default_factory=list)
    terminating: list[Pod] = field(default_factory=list)
    is_fresh: bool = True
    """Whether the state's counts still hold, since nothing has been simulated for it."""
    likeness: dict[Pod, Likeness] = field(default_factory=dict)

    async def compare_pods(self, time_slice: TimeSlice) -> None:
        """Work out each pod's likeness here, since a controller's constructor cannot yield."""
        by_revision: dict[Hashable, Likeness] = {}
        for pod in (member.pod for member in self.members):
            await time_slice.yield_if_spent()
            revision = tuple(map(pod.labels.get, REVISION_LABELS))
            key = (pod.owner, revision) if pod.owner and any(revision) else pod
            if key not in by_revision:
                by_revision[key] = Likeness.of(pod, self.stored, self.spec)
            self.likeness[pod] = by_revision[key]


class Controller(ABC):
    """One workload's controller. Applying a change to the workload replaces it with another."""

    can_scale = True
    """Whether a disruption budget can ask it how many pods to expect."""
    keeps_names = False
    """Whether a pod's name is its identity, which no other can take while it exists."""
    thins_crowded_nodes = False
    """Whether it scales down first on the nodes that have most of its pods."""
    follows_nodes = False
    """Whether its pods belong to their nodes, and so count on one that is drained."""

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        self.api, self.ref, self.spec = api, situation.ref, situation.spec
        self.stored, self.terminating = situation.stored, situation.terminating
        self.top = self.ref
        """The owner at the top, which has the row in the answer."""
        self.is_applied = False
        self.is_displaced = False
        """Whether a drain, a failure or preemption has come for one of its pods."""
        self.refusal = ""
        """Why the API server refused the last pod that it tried to make."""
        self.members: dict[Member, None] = {}
        self._freed_names: deque[str] = deque()
        self._ordinals, self._likeness = count(), situation.likeness
        for member in situation.members:
            self.own(member)

    @property
    @abstractmethod
    def wanted(self) -> int:
        """How many pods it is meant to run."""

    @abstractmethod
    async def sync(self) -> None:
        """Create and delete pods until it must wait for the scheduler."""

    def up_to_date(self) -> list[Member]:
        """Return its pods that are of the newest template, with or without a node."""
        return list(self.members)

    def holdup(self) -> str:
        """Say why it does not go on, beyond a pod that was refused or has no node."""
        return ""

    @property
    def is_blocked(self) -> bool:
        """Whether it cannot finish, even if enough of its pods run."""
        return False

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Take note that one of its pods has been deleted by something else."""
        del self.members[member]
        self._freed_names.append(member.pod.name)

    def names_of_missing(self, how_many: int) -> Iterable[str]:
        """Yield the names that the pods which it could not make would have had."""
        template = Template({"metadata": {"name": self.ref.name}, "spec": {}})
        return (self.free_name(template) for _ in range(how_many))

    @cached_property
    def revision(self) -> str:
        """The fingerprint of the template that it is to run."""
        return fingerprint(self.spec["template"])

    def is_up_to_date(self, member: Member) -> bool:
        """Whether a pod is of the template that it is to run."""
        if member.template and member.template.revision:
            return member.template.revision == self.revision
        if (known := self.revision_of(member.pod)) is not None:
            return known == self.revision
        if self.stored_revision == self.revision:
            return True
        likeness = self.likeness_of(member.pod)
        return likeness.to_new and not likeness.to_stored

    def likeness_of(self, pod: Pod) -> Likeness:
        """Return which of its templates a pod could have been made from."""
        return self._likeness.get(pod) or Likeness.of(pod, self.stored, self.spec)

    def revision_of(self, pod: Pod) -> str | None:
        """Return the fingerprint of the template that a pod was made from, if the state tells."""
        return None

    @cached_property
    def stored_revision(self) -> str | None:
        """The fingerprint of the template that it had before the request."""
        return self.stored and fingerprint(self.stored.spec["template"])

    def template_with(self, labels: dict[str, str], owner: Json | None = None) -> Template:
        """Return the template of its new pods."""
        kind = next((each for each in kinds.CONTROLLERS if each.name == self.ref.kind), kinds.JOB)
        own = {"apiVersion": kind.api_version, "kind": kind.name, "name": self.ref.name}
        template = Template.of(self.ref, self.spec, labels, owner or own)
        template.revision = self.revision
        return template

    async def create(
        self, template: Template, name: str | None = None, node: str | None = None
    ) -> Member | None:
        """Make a pod, or return None and keep the API server's reason."""
        is_mine, name = name is None, name or self.free_name(template)
        try:
            if not is_mine and self.api.has_pod(f"{self.ref.namespace}/{name}"):
                raise Refused(f'pods "{name}" already exists')
            member = await self.api.create_pod(template, name, node)
        except Refused as refused:
            self.refusal = str(refused)
            if is_mine:
                self._freed_names.appendleft(name)
            return None
        self.own(member)
        return member

    async def delete(self, member: Member) -> None:
        """Delete one of its own pods."""
        await self.api.time_slice.yield_if_spent()
        del self.members[member]
        self.api.delete_pod(member)

    def own(self, member: Member) -> None:
        """Take a pod as one of its own."""
        self.members[member], member.controller = None, self

    def free_name(self, template: Template) -> str:
        """Return a name for a new pod: a lost one's if there is one, so readers can follow it."""
        while True:
            if self._freed_names:
                name = self._freed_names.popleft()
            else:
                name = template.name_for(next(self._ordinals), self._prefix)
            key = f"{self.ref.namespace}/{name}"
            if not (self.api.has_pod(key) or key in self.api.reserved):
                return name

    @cached_property
    def _prefix(self) -> str:
        """A StatefulSet of the same name has the better claim to `name-0`."""
        ref, api = self.ref, self.api
        is_taken = ref.key in api.stateful or api.sandbox.objects.get(kinds.STATEFUL_SET, ref.key)
        return f"{ref.name}-{ref.kind.lower()}" if is_taken else ref.name
