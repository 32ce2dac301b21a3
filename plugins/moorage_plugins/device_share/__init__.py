"""The DeviceShare plugin, which shares out fractions of devices such as GPUs."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, model_validator

from moorage.sdk import (
    SKIP,
    CycleState,
    Detail,
    Ints,
    Node,
    Nodes,
    Plugin,
    PluginArgs,
    Pod,
    Refusal,
    Skip,
)
from moorage.sdk.kube import is_extended_resource, qualified_name
from moorage_plugins.device_share.devices import Reader
from moorage_plugins.device_share.mix import Mix
from moorage_plugins.device_share.room import Fit, Room
from moorage_plugins.device_share.strategies import Fullness, LeastStranded, Strategy, Taken, scores

NO_DEVICES = "node(s) had no devices to share"
UNEVEN = "node(s) had devices of a size that the request is neither part of nor a multiple of"
MORE_THAN_COUNTED = "node(s) had devices too small for the requested count to hold the amount"
TOO_FEW = "node(s) had too few devices"
NO_ROOM = "node(s) had too little free on their devices"


def _extended(name: str) -> str:
    if not is_extended_resource(name):
        raise ValueError(f'"{name}" is not an extended resource, such as "example.com/gpu"')
    return name


class DeviceShare(Plugin):
    """Gives a pod part of one device, or whole devices, and records which in an annotation."""

    class Args(PluginArgs):
        resource: Annotated[str, AfterValidator(_extended)]
        count_resource: Annotated[str, AfterValidator(_extended)]
        annotation: Annotated[str, AfterValidator(qualified_name)] = "moorage.io/devices"
        strategy: Literal["leastStranded", "pack", "spread"] = "leastStranded"

        @model_validator(mode="after")
        def _two_resources(self) -> Self:
            if self.resource == self.count_resource:
                raise ValueError("resource and countResource must differ")
            return self

    args: Args

    def __init__(self, args: Args) -> None:
        super().__init__(args)
        self._reader = Reader(args.resource, args.count_resource, args.annotation)
        self._mix = Mix()

    def pre_filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if self._reader.ask(pod).wants_devices else SKIP

    def filter(self, state: CycleState, pod: Pod, nodes: Nodes) -> Iterator[Refusal]:
        if not (ask := self._reader.ask(pod)).wants_devices:
            return
        room = Room.of(nodes, self._reader)
        fit, shared = Fit.of(ask, room), room.size > 0
        # Where devices are counted but not shared, a count is for NodeResourcesFit to judge.
        if ask.amount:
            yield Refusal(NO_DEVICES, ~shared, resolvable=False)
        uneven = MORE_THAN_COUNTED if ask.devices else UNEVEN
        yield Refusal(uneven, shared & fit.uneven, resolvable=False)
        short, too_few = shared & ~fit.uneven & ~fit.fits, room.devices < fit.number
        yield Refusal(TOO_FEW, short & too_few, resolvable=False)
        yield Refusal(NO_ROOM, short & ~too_few)

    def pre_score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Skip | None:
        return None if self._concerns(pod, nodes) else SKIP

    def score(self, state: CycleState, pod: Pod, nodes: Nodes) -> Ints:
        if not self._concerns(pod, nodes):
            return np.zeros(len(nodes), np.int64)
        ask, room, strategy = self._reader.ask(pod), Room.of(nodes, self._reader), self._strategy()
        if ask.wants_devices:
            fit = Fit.of(ask, room)
            by_device = strategy.device_costs(room.levels, fit.each, room.size)
            by_device[room.levels < fit.each[:, None]] = np.inf
            largest, others = by_device[:, 0], by_device[:, 1:].min(axis=1)
            costs = np.where(fit.fits, np.minimum(largest, others) * fit.number, np.inf)
            if not ask.amount:
                costs[room.size == 0] = 0
            number = np.where(fit.fits, fit.number.astype(float), 0)
            # As in `annotate`, an idle device is opened only if no used one is as cheap.
            opens = (room.idle > 0) & (largest < others)
            taken = Taken(number * fit.each, opens * number)
            costs += strategy.node_costs(ask, taken, room, nodes)
        else:
            nothing = np.zeros(len(nodes))
            costs = strategy.node_costs(ask, Taken(nothing, nothing), room, nodes)
        return scores(costs, strategy.least_range(room))

    def annotate(self, state: CycleState, pod: Pod, node: Node) -> dict[str, str] | None:
        if not (ask := self._reader.ask(pod)).wants_devices:
            return None
        size, free = self._reader.devices(node)
        if not (size and (split := ask.split(size)) and max(free) >= split[1]):
            # Blank out what the pod may carry from an earlier placement.
            return {self.args.annotation: ""} if self.args.annotation in pod.annotations else None
        number, each = split
        (costs,) = self._strategy().device_costs(
            np.array([free]), np.array([each]), np.array([size])
        )
        fitting = [index for index, left in enumerate(free) if left >= each]
        chosen = sorted(fitting, key=lambda index: (costs[index], free[index]))[:number]
        return {self.args.annotation: ",".join(map(str, sorted(chosen)))}

    def post_bind(self, state: CycleState, pod: Pod, node: Node) -> None:
        reader = self._reader
        if self.args.strategy != "leastStranded" or not reader.size(node):
            return
        if not (ask := reader.ask(pod)).wants_devices:
            return
        if self._mix.forecast:
            self._mix.learn([(ask, reader.size(node))])
        else:  # After a restart the resident pods, of which this is one, say what was learned.
            self._mix.learn(
                (reader.ask(resident), size)
                for host in Nodes(state.cluster)
                if (size := reader.size(host))
                for resident in host.pods
            )

    def refusal_detail(
        self, state: CycleState, pod: Pod, nodes: Nodes, reason: str
    ) -> Detail | str:
        """Give what the pod wants, and what the devices have."""
        ask, room = self._reader.ask(pod), Room.of(nodes, self._reader)
        if ask.devices and reason != MORE_THAN_COUNTED:
            wants = f"wants {ask.devices} {self.args.count_resource}"
        else:
            wants = f"wants {ask.amount} {self.args.resource}"
        if reason == NO_DEVICES:
            return wants
        if reason == TOO_FEW:
            return Detail(room.devices, lambda count: f"{wants}, {count} device(s)", ranked=True)
        if reason != NO_ROOM:
            return Detail(room.size, lambda size: f"{wants}, and one device holds {size}")
        if ask.devices or (ask.amount > room.size).all():
            return Detail(room.idle, lambda idle: f"{wants}, {idle} device(s) idle", ranked=True)
        return Detail(
            room.levels[:, 0], lambda free: f"{wants}, at most {free} free per device", ranked=True
        )

    def _concerns(self, pod: Pod, nodes: Nodes) -> bool:
        if self._reader.ask(pod).wants_devices:
            return len(nodes) > 0
        # Any pod can strand devices, by taking the cpu and memory that they need.
        return self.args.strategy == "leastStranded" and bool(
            np.count_nonzero(nodes.allocatable(self.args.resource))
        )

    def _strategy(self) -> Strategy:
        if self._mix.forecast:
            return LeastStranded(self._mix.forecast)
        return Fullness(-1 if self.args.strategy == "spread" else 1)
