"""Pods whose controller Moorage cannot run: it has none, or it is not in the state."""

from moorage.simulation.admission import Refused
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.base import Controller, Loss, Situation
from moorage.simulation.member import Member
from moorage.simulation.template import Template
from moorage.simulation.workloads import Workload


class Inferred(Controller):
    """An owner that is known only from its pods. Each lost one is replaced by one just like it."""

    def __init__(self, api: ApiServer, situation: Situation) -> None:
        super().__init__(api, situation)
        self._wanted = len(self.members)
        self._missing: list[Template] = []
        self._holdup = ""
        self.can_scale = self.ref.is_custom or self.ref.kind != "Job"

    @property
    def wanted(self) -> int:
        """How many pods it had."""
        return self._wanted

    def holdup(self) -> str:
        """Say why a lost pod is not replaced."""
        return self._holdup

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Remember the pod, to make it again."""
        super().lose(member, how, where)
        if how is Loss.FAILED and self.ref.kind == "StatefulSet":
            self._holdup = f"{member.pod.name} is not replaced while it may still be running"
        else:
            self._missing.append(Template.like(member.pod))

    async def sync(self) -> None:
        """Make the lost pods again."""
        missing, self._missing = self._missing, []
        for template in missing:
            if not await self.create(template, template.manifest["metadata"]["name"]):
                self._missing.append(template)


class BarePod(Controller):
    """A pod with no owner. It is created once, and nothing makes it again."""

    def __init__(self, api: ApiServer, situation: Situation, asked: Workload | None = None) -> None:
        super().__init__(api, situation)
        self._asked, self._fate = asked, ""

    @property
    def wanted(self) -> int:
        """One."""
        return 1

    def holdup(self) -> str:
        """Say how it was lost."""
        return self._fate

    def lose(self, member: Member, how: Loss, where: str) -> None:
        """Note that it is gone for good."""
        super().lose(member, how, where)
        self._fate = f"{how.value} {where}, and it has no controller to make it again"

    def names_of_missing(self, how_many: int) -> list[str]:
        """Return its own name."""
        return [self.ref.name] * how_many

    async def sync(self) -> None:
        """Create it, if the request asks for that."""
        if asked := self._asked:
            self._asked = None
            try:
                template = asked.copies[0].template
                self.own(await self.api.create_pod(template, faults=asked.refusals))
            except Refused as refused:
                self.refusal = str(refused)


class Rejected(Controller):
    """An object of a request that has no effect, since it was refused or not understood."""

    def __init__(self, api: ApiServer, situation: Situation, wanted: int, reason: str) -> None:
        super().__init__(api, situation)
        self._wanted, self._reason = wanted, reason

    @property
    def wanted(self) -> int:
        """How many pods it asked for, if that is known."""
        return self._wanted

    @property
    def is_blocked(self) -> bool:
        """Always."""
        return True

    def holdup(self) -> str:
        """Return the reason."""
        return self._reason

    async def sync(self) -> None:
        """Do nothing."""
