"""The plans by name."""

from collections.abc import Awaitable, Callable

from moorage.documents.faults import Json
from moorage.placement.plans.headroom import headroom
from moorage.placement.plans.outage import outage
from moorage.placement.plans.scale_down import scale_down
from moorage.placement.plans.scale_up import scale_up
from moorage.placement.plans.trials import Trials

PLANS: dict[str, Callable[[Trials], Awaitable[Json]]] = {
    "headroom": headroom,
    "scale-up": scale_up,
    "scale-down": scale_down,
    "outage": outage,
}
