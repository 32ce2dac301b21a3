"""One pod's way through the binding cycle."""

from contextlib import suppress

from moorage.cluster.state import Cluster
from moorage.errors import BindRefused, BindUncertain, PluginError, SchedulingError
from moorage.framework.cycle import annotations_for
from moorage.framework.hook import Step, TooSlow
from moorage.framework.profile import Profile
from moorage.sdk import SKIP, Binding, CycleState, Node, Pod, Refusal
from moorage.stores.interfaces import Store


class Reservation:
    def __init__(
        self, profile: Profile, cluster: Cluster, state: CycleState, pod: Pod, node: Node
    ) -> None:
        """Hold the pod on a node that has just passed filter, before anything else can run."""
        self.profile, self.cluster, self.pod, self.node = profile, cluster, pod, node
        self.annotations = annotations_for(profile, state, pod, node)
        self.placed = pod.on(node.name, self.annotations)
        self.failure: SchedulingError | None = None
        self.may_be_bound = False
        self._state = state
        self._to_reserve = list(profile.reserve)
        cluster.hold(self.placed)
        try:
            while self._to_reserve and not self._to_reserve[0].is_async:
                step = self._to_reserve.pop(0)
                _heed(step, step.run(state, pod, node))
        except SchedulingError as error:
            self.failure = error
            cluster.release(self.placed)

    @property
    def has_to_prepare(self) -> bool:
        return bool(self._to_reserve or self.profile.permit or self.profile.pre_bind)

    async def prepare(self, deadline: float) -> None:
        """Run the rest of reserve, then permit and preBind. A failure is kept in `failure`."""
        if self.failure:
            return
        try:
            for step in (*self._to_reserve, *self.profile.permit, *self.profile.pre_bind):
                _heed(step, await step.wait(deadline, self._state, self.pod, self.node))
        except SchedulingError as error:
            self.failure = error

    async def bind(self, store: Store, deadline: float | None) -> None:
        """Run the bind plugins until one does not skip. A failure is kept in `failure`."""

        async def create() -> None:
            earlier, self.may_be_bound = self.may_be_bound, store.attached
            try:
                await store.create_binding(self.pod, self.node.name, self.annotations)
            except BindRefused:
                self.may_be_bound = earlier
                raise

        binding = Binding(self.node.name, self.annotations, create)
        self.failure = None
        try:
            for step in self.profile.bind:
                result = await step.wait(deadline, self._state, self.pod, binding)
                if result is not SKIP:
                    _heed(step, result)
                    self.may_be_bound = store.attached
                    return
            raise BindRefused("every bind plugin skipped the pod")
        except SchedulingError as error:
            self.failure = error
            if store.attached and isinstance(error.__cause__, TooSlow):
                self.failure, self.may_be_bound = BindUncertain(str(error)), True

    async def undo(self, deadline: float) -> None:
        self.cluster.release(self.placed)
        await self._tell(self.profile.unreserve, deadline)

    async def announce(self, deadline: float) -> None:
        await self._tell(self.profile.post_bind, deadline)

    async def _tell(self, steps: list[Step], deadline: float) -> None:
        for step in steps:
            with suppress(PluginError):  # It is logged, and the outcome stands.
                await step.wait(deadline, self._state, self.pod, self.node)


def _heed(step: Step, refusal: Refusal | None) -> None:
    if refusal:
        raise BindRefused(f'plugin "{step.plugin}" refused at {step.point}: {refusal.reason}')
