"""A pod as a simulation follows it."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from moorage.simulation.placement import Placement
from moorage.simulation.template import Template

if TYPE_CHECKING:
    from moorage.simulation.controllers.base import Controller


@dataclass(slots=True, eq=False)
class Member(Placement):
    """A pod that a simulation made or has had to look at, with where it came from."""

    template: Template | None = None
    """None for a pod that was there before."""
    controller: "Controller | None" = None
    arrival: int = 0
    """Pods of equal rank are tried in this order."""
    shape: Hashable = None
    """Shared by pods that are so alike that one's refusal is the others' too."""
    is_gone: bool = False

    @property
    def is_ready(self) -> bool:
        """Whether it is available. A pod that gets its node in a simulation is so at once."""
        return self.node is not None and not self.pod.is_unready

    @property
    def was_running(self) -> bool:
        """Whether it had its node before the request."""
        return self.node is not None and self.hold is None
