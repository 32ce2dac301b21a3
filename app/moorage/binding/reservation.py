"""One pod's way through the binding cycle."""

from collections.abc import Sequence
from contextlib import suppress

from moorage.cluster.state import Cluster
from moorage.errors import BindRefused, BindUncertain, PluginError, SchedulingError
from moorage.framework.cycle import hold_for
from moorage.framework.hook import TooSlow
from moorage.framework.pacing import deadline_in
from moorage.framework.profile import BindingHook
from moorage.sdk import SKIP, Binding, CycleState, Node, Refusal
from moorage.simulation.placement import Placement
from moorage.stores.interfaces import BindTarget


class Reservation:
    """A held pod and its plugins' hooks. A stage that fails leaves its error in `failure`."""

    def __init__(
        self, placement: Placement, cluster: Cluster, state: CycleState, node: Node
    ) -> None:
        """Hold the pod on a node that has just passed filter, before anything else can run."""
        self.placement, self.node = placement, node
        self.pod, self.profile = pod, profile = placement.pod, placement.profile
        hold = hold_for(profile, cluster, state, pod, node)
        self.hold = placement.hold = hold._replace(lease_seconds=placement.lease_seconds)
        self.failure: SchedulingError | None = None
        self.is_bound = False
        self.may_be_bound = False
        """Whether a Binding was sent that only the watch, or asking, can settle."""
        self._state, self._to_reserve = state, list(profile.reserve)
        cluster.hold(self.hold)
        try:
            while self._to_reserve and not self._to_reserve[0].is_async:
                hook = self._to_reserve.pop(0)
                _heed(hook.plugin, hook.point, hook.run(state, pod, node))
        except SchedulingError as error:
            self.failure = error
            cluster.release(self.hold)

    @property
    def has_to_prepare(self) -> bool:
        """Whether `prepare` has any hook to run."""
        return bool(self._to_reserve or self.profile.permit or self.profile.pre_bind)

    async def prepare(self, deadline: float) -> None:
        """Run the rest of reserve, then permit and preBind."""
        try:
            for hook in (*self._to_reserve, *self.profile.permit, *self.profile.pre_bind):
                refusal = await hook.wait(deadline, self._state, self.pod, self.node)
                _heed(hook.plugin, hook.point, refusal)
        except SchedulingError as error:
            self.failure = error

    async def bind(self, target: BindTarget, deadline: float) -> None:
        """Run the bind plugins until one does not skip."""

        async def create() -> None:
            earlier, self.may_be_bound = self.may_be_bound, target.binds_on_send
            try:
                await target.send(self.hold)
            except BindRefused:
                self.may_be_bound = earlier
                raise

        binding = Binding(self.node.name, self.hold.annotations, create)
        self.failure = None
        try:
            for hook in self.profile.bind:
                result = await hook.wait(deadline, self._state, self.pod, binding)
                if result is not SKIP:
                    _heed(hook.plugin, hook.point, result)
                    self.may_be_bound = target.binds_on_send
                    return
            raise BindRefused("every bind plugin skipped the pod")
        except SchedulingError as error:
            self.failure = error
            if target.binds_on_send and isinstance(error.__cause__, TooSlow):
                self.failure, self.may_be_bound = BindUncertain(str(error)), True

    @property
    def last_hooks(self) -> Sequence[BindingHook]:
        """The postBind hooks if the pod is bound, and otherwise the unreserve hooks."""
        return self.profile.post_bind if self.is_bound else self.profile.unreserve

    async def post_bind_or_unreserve(self) -> None:
        """Tell the plugins the outcome. Each has its own time, so one that hangs robs no other."""
        for hook in self.last_hooks:
            with suppress(PluginError):  # It is logged, and the outcome stands.
                await hook.wait(deadline_in(), self._state, self.pod, self.node)


def _heed(plugin: str, point: str, refusal: Refusal | None) -> None:
    if refusal:
        raise BindRefused(f'plugin "{plugin}" refused at {point}: {refusal.reason}')
