"""One gang: its members as last counted, and the room that is held for them."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from moorage.binding.binder import Binder
from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.extender.gangs.offers import Offers
from moorage.framework.gangs import causes
from moorage.framework.gangs.attempt import Vetoes
from moorage.framework.gangs.planner import Plan
from moorage.framework.gangs.shape import Shape, follows_another
from moorage.framework.grouping import Grouping
from moorage.framework.profile import Profile
from moorage.sdk import Pod, Refusal, Selector

START_SECONDS = 15.0
"""How long room is held for a gang whose members or victims do not move."""
QUIET_SECONDS, GATHERING_SECONDS = 1.0, 10.0
"""How long a gang must not have grown before it is tied to a domain, and the most it waits."""


@dataclass(slots=True, eq=False)
class Seat:
    """The hold for one pending member."""

    pod: Pod
    hold: Hold
    shape: Shape
    follows: bool
    """Whether it needs another member first, and so is offered no node until then."""
    is_answered: bool = False
    """Whether filter has passed it, so that kube-scheduler is binding it."""
    refused_on: set[str] = field(default_factory=set)
    """The nodes on which its bind has failed."""

    @property
    def node(self) -> str:
        """The name of the node that is held."""
        return self.hold.pod.node_name


class Gang:
    """All that Moorage knows of a gang. After a restart, its bound members are record enough."""

    def __init__(self, key: str, profile: Profile, cluster: Cluster, binder: Binder) -> None:
        self.key, self.profile, self._cluster, self._binder = key, profile, cluster, binder
        self.first_seen = time.time()
        self.minimum: int | Refusal = 1
        self.pending: list[Pod] = []
        """The members that have neither a node nor a seat."""
        self.placed: list[Pod] = []
        """The members that are bound, or being bound."""
        self.seats: dict[str, Seat] = {}
        self.unwatched: dict[str, Pod] = {}
        """Standalone, where no watch shows pending pods, the members that filter has seen."""
        self.pending_keys: set[str] = set()
        self.ran: set[str] = set()
        """The UIDs of the members that have had a node."""
        self.succeeded = 0
        self.told: dict[str, str] = {}
        """By the key of each refused member, the cause that its status shows."""
        self.offers: dict[Shape, Offers] = {}
        self.domain: Selector | None = None
        self.victims: dict[str, list[Pod]] = {}
        """By node, the pods that have yet to leave."""
        self.has_started = self.may_preempt = False
        self.is_taken_over = False
        """Whether its next plan must do without offers, which went to another Moorage."""
        self.cause, self.shortage = causes.INCOMPLETE, ""
        """Why the pending members wait: in fixed words, and in detail."""
        self.planned_for: int | None = None
        """The version of the state on which planning last failed. None means that it is due."""
        self.has_failed = False
        self.answered_at = self.moved_at = -math.inf
        """When a member last passed filter; when that happened, room was held, or a victim left."""
        self.held_version = -1
        self._size = 0
        self._considered = 0
        """How many members its last plan was made for, with or without a seat."""
        self._grew_at, self._gathers_until = -math.inf, math.inf
        self._facts: dict[Pod, tuple[Shape, float]] = {}

    @property
    def grouping(self) -> Grouping:
        """Its profile's group plugin."""
        assert self.profile.grouping
        return self.profile.grouping

    @property
    def is_empty(self) -> bool:
        """Whether it has no member left."""
        return not (self.pending or self.placed or self.seats)

    @property
    def living(self) -> list[Pod]:
        """Every member."""
        return [*self.placed, *(seat.pod for seat in self.seats.values()), *self.pending]

    @property
    def absent(self) -> int:
        """How many members it lacks to reach its minimum, with or without a node."""
        count = len(self.placed) + len(self.seats) + len(self.pending)
        return max(self.minimum - count, 0) if isinstance(self.minimum, int) else 0

    @property
    def needed(self) -> int:
        """How many more members must get a node. One that has succeeded is not waited for."""
        minimum = self.minimum if isinstance(self.minimum, int) else 1
        return minimum - len(self.placed) - len(self.seats) - min(self.succeeded, self.absent)

    @property
    def is_domain_in_doubt(self) -> bool:
        """Whether it has, or may soon get, more members, which another domain might suit better."""
        return self._may_change_domain and (self._is_growing or self._has_outgrown_its_plan)

    @property
    def _is_growing(self) -> bool:
        return time.monotonic() < min(self._grew_at + QUIET_SECONDS, self._gathers_until)

    @property
    def _has_outgrown_its_plan(self) -> bool:
        if self.moved_at >= self._gathers_until:  # Or one that keeps growing would never start.
            return False
        return len(self.seats) + len(self.candidates(trusting=False)) > self._considered

    @property
    def _may_change_domain(self) -> bool:
        is_confined = bool(self.seats and self.domain and self.domain.requirements)
        return is_confined and not (self.has_started or self.victims)

    @property
    def rank(self) -> tuple[bool, int, float, float]:
        """Its place in line: partly bound gangs first, then by priority, and then by age."""
        is_partial = self.has_started and self.needed > 0
        priority = max((pod.priority for pod in self.pending), default=0)
        return not is_partial, -priority, self.created, self.first_seen

    @property
    def created(self) -> float:
        """When its oldest waiting member was made."""
        return min((self._facts[pod][1] for pod in self.pending), default=0) or self.first_seen

    def shape_of(self, pod: Pod) -> Shape:
        """Return the shape of one of `pending`."""
        return self._facts[pod][0]

    def count_members(self) -> None:
        """Read the members from the state, and let go of what is held in vain."""
        self._check_victims()
        self.release([seat for seat in self.seats.values() if not self._stands(seat)])
        cluster, members = self._cluster, self.grouping.members(self._cluster, self.key)
        self.unwatched = {key: pod for key, pod in self.unwatched.items() if self._is_unbound(key)}
        members += (pod for key, pod in self.unwatched.items() if not cluster.pod(key))
        before = self.needed, self.minimum, self.pending_keys
        self.placed = [p for p in members if cluster.node(p.node_name) and p.key not in self.seats]
        self.pending = [pod for pod in members if not pod.node_name]
        self.pending_keys = {pod.key for pod in self.pending}
        self.ran.update(pod.uid for pod in self.placed)
        self.told = {key: cause for key, cause in self.told.items() if cluster.pod(key)}
        self._facts = {p: self._facts.get(p) or (Shape.of(p), p.created) for p in self.pending}
        self.has_started = bool(self.placed) or any(s.is_answered for s in self.seats.values())
        # Reading a member's mark parses it, so only planning asks them all.
        if living := self.living:
            asked = self.grouping.min_members(cluster, living[-1:])
            is_known = self.seats and isinstance(asked, int) and isinstance(self.minimum, int)
            self.minimum = self.minimum if is_known else asked
        if len(living) > self._size:
            self._grew_at = time.monotonic()
        self._size = len(living)
        is_gathered = self._may_change_domain and not self._is_growing
        is_short = self.seats and not self.has_started and self.needed > 0
        if is_short or (is_gathered and self._has_outgrown_its_plan):
            self.start_over()
        elif before != (self.needed, self.minimum, self.pending_keys):
            self.planned_for = None

    def candidates(self, *, trusting: bool) -> list[Pod]:
        """Return the pending members that kube-scheduler can be expected to bring to filter.

        That is each whose shape it has brought, or which it cannot bring before another. For a
        partly bound gang it is all, if some have come or there is nothing to go by (`trusting`).
        """
        is_partial = self.has_started and self.needed > 0
        if is_partial and trusting:
            return self.pending
        schedulers = {shape.scheduler_name for shape in self.offers}
        return [
            pod
            for pod in self.pending
            if (shape := self.shape_of(pod)) in self.offers
            or (
                shape.scheduler_name in schedulers
                and (is_partial or follows_another(pod, self.living, self._cluster))
            )
        ]

    def vetoes(self) -> Vetoes:
        """Return, for each pending member, the nodes that kube-scheduler alone refuses it."""
        offered = ((pod.key, self.offers.get(self.shape_of(pod))) for pod in self.pending)
        return {key: offers.vetoed for key, offers in offered if offers and offers.vetoed}

    def cause_for(self, pod: Pod) -> str:
        """Return why a member gets no node now."""
        if not (self.seats and (pod.key in self.seats or not self.has_started)):
            return self.cause
        return causes.EVICTING if self.victims else causes.STARTING

    def wait(self, cause: str, shortage: str = "") -> None:
        """Note why the pending members have no seats."""
        self.cause, self.shortage = cause, shortage

    def hold(self, plan: Plan, considered: int) -> None:
        """Hold all of a plan in one step. It must have been checked against the state as it is.

        It was made for `considered` members. More may have come meanwhile.
        """
        self._binder.assume(plan.holds)
        for pod, hold in zip(plan.pods, plan.holds, strict=True):
            follows = follows_another(pod, plan.pods, self._cluster)
            self.seats[pod.key] = Seat(pod, hold, Shape.of(pod), follows)
        for victim in plan.victims:
            self.victims.setdefault(victim.node_name, []).append(victim)
        self.domain, self.has_failed = plan.domain, False
        self.moved_at, self.held_version = time.monotonic(), self._cluster.version
        self._considered = considered
        self._gathers_until = min(self._gathers_until, self.moved_at + GATHERING_SECONDS)
        self.wait(causes.NO_SPARE_ROOM, plan.shortage)
        self.count_members()

    def reseat(self, seats: Iterable[Seat], holds: Iterable[Hold]) -> None:
        """Give some members other holds, or their old ones again."""
        for seat, hold in zip(seats, holds, strict=True):
            seat.hold, self.seats[seat.pod.key] = hold, seat
            self._binder.assume([hold])

    def release(self, seats: Iterable[Seat]) -> None:
        """Give up some seats."""
        for seat in list(seats):
            del self.seats[seat.pod.key]
            self._binder.forget(seat.pod.key)
        held = {seat.node for seat in self.seats.values()} if self.victims else ()
        self.victims = {node: pods for node, pods in self.victims.items() if node in held}

    def start_over(self) -> None:
        """Give up every seat, and have the gang planned again."""
        self.release(self.seats.values())
        self.planned_for, self.domain = None, None
        self.wait(causes.STARTING)
        self.count_members()

    def expire(self) -> None:
        """Stop holding room for members that do not come, or victims that are not evicted."""
        if not self.seats or time.monotonic() - self.moved_at < START_SECONDS:
            return
        # A victim may take its time. Its end wakes even the members that Moorage cannot wake.
        if any(pod.terminating for pods in self.victims.values() for pod in pods):
            return
        if not (self.has_started and self.offers):
            self.offers, self.may_preempt = {}, False
            self.start_over()
        elif self.victims:
            self.may_preempt = False
            self.release([seat for seat in self.seats.values() if seat.node in self.victims])
            self.count_members()

    def unconfirmed(self) -> list[Seat]:
        """Return the seats of which kube-scheduler has yet to say whether it would offer them."""

        def is_confirmed(seat: Seat) -> bool:
            offers = self.offers.get(seat.shape) or Offers()
            return offers.at > self.moved_at or offers.has(seat.node, self._cluster)

        return [seat for seat in self.seats.values() if not (seat.follows or is_confirmed(seat))]

    def _stands(self, seat: Seat) -> bool:
        cluster = self._cluster
        if not (cluster.is_held(seat.hold) and cluster.node(seat.node)):
            return False
        latest = cluster.holds[seat.pod.key]
        return (
            not latest.terminating and latest.is_same(seat.pod)
            if latest
            else not cluster.is_attached
        )

    def _is_unbound(self, key: str) -> bool:
        return key in self.seats or key in self._cluster.holds or not self._cluster.pod(key)

    def _check_victims(self) -> None:
        """Forget the victims that have gone. One that goes, or begins to, is progress."""
        if not self.victims:
            return
        before = [pod for pods in self.victims.values() for pod in pods]
        left = [
            now
            for pod in before
            if (now := self._cluster.pod(pod.key)) and now.is_same(pod) and now.node_name
        ]
        if [pod.terminating for pod in left] != [pod.terminating for pod in before]:
            self.moved_at = time.monotonic()
        self.victims = {}
        for pod in left:
            self.victims.setdefault(pod.node_name, []).append(pod)
