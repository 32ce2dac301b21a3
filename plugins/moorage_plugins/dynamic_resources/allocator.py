"""The search for devices on one node. It finds what kube-scheduler's would, with less work.

It counts before it searches, tries sets of devices and not their orders, and of devices that
nothing in the demand can tell apart, it tries only one at each step.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from moorage.sdk.kube import Features
from moorage_plugins.dynamic_resources.demand import Constraint, Demand, Option
from moorage_plugins.dynamic_resources.matching import (
    Candidate,
    Matches,
    SelectorFault,
    matches_for,
)
from moorage_plugins.dynamic_resources.pools import CounterId, Inventory

MOST_DEVICES = 32
"""That one claim can have."""
MOST_STEPS = 20_000
MOST_IN_ALL = 256
"""Devices for one pod, which bounds the depth of the search."""

CLAIM = "\0"
"""Stands for the claim in the text of a failure."""
NO_FIT = "cannot allocate all claims"
TIMED_OUT = "timed out trying to allocate devices"
INVALID_POOLS = "invalid resource pools were encountered"


class Pick(NamedTuple):
    """One device for one request."""

    claim: int
    option: Option
    at: int
    shares: tuple[int, ...]


class Failure(NamedTuple):
    """Why a node cannot meet a demand."""

    reason: str
    claim: int = 0
    detail: str = ""
    is_error: bool = False
    """Whether it fails the pod's attempt on every node."""


Result = tuple[Pick, ...] | Failure


class _Stop(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _Choice(NamedTuple):
    """An option as it stands on this node."""

    claim: int
    option: Option
    matches: Matches
    wanted: int
    constraints: tuple[tuple[int, Constraint], ...]
    may_share: bool

    @property
    def is_possible(self) -> bool:
        candidates, taken, tainted, _ = self.matches
        if self.option.wanted is None:
            return bool(candidates) and not (taken or tainted)
        return len(candidates) >= self.wanted or self.may_share

    @property
    def goes_by_order(self) -> bool:
        """Whether it is an All that may break a constraint or stray, at one certain device."""
        return self.option.wanted is None and bool(self.constraints or self.option.rank)


class Search:
    """One search, which counts its `steps`."""

    def __init__(self, inventory: Inventory, features: Features, most_steps: int) -> None:
        self._inventory, self._offers, self._features = inventory, inventory.offers, features
        self.steps, self._most_steps = 0, most_steps
        self._requests: list[list[_Choice]] = []
        self._picks: list[Pick] = []
        self._holders: dict[int, list[Pick]] = {}
        self._counters = dict(inventory.counters)
        self._values: dict[tuple[int, int], list[object]] = {}
        """By claim and constraint, the attribute of each device so far."""
        self._furthest = 0
        self._likeness: list[Hashable] = []

    def run(self, demand: Demand) -> Result:
        """Return the first devices, in written order, that meet a demand."""
        try:
            for claim, need in enumerate(demand):
                requests = [
                    [self._choice(claim, o, need.constraints) for o in r] for r in need.requests
                ]
                if (least := sum(min(c.wanted for c in each) for each in requests)) > MOST_DEVICES:
                    limit = f"exceeds the claim limit of {MOST_DEVICES}"
                    raise _error(claim, f"{CLAIM}: number of requested devices {least} {limit}")
                self._requests += requests
            self._check_pools()
            if self._adds_up() and self._meet(0):
                return tuple(self._picks)
        except _Stop as stop:
            return stop.failure
        choices = self._requests[self._furthest]
        reason = INVALID_POOLS if self._inventory.invalid else NO_FIT
        return Failure(reason, choices[0].claim, "; ".join(map(self._shortfall, choices)))

    def _choice(self, claim: int, option: Option, constraints: tuple[Constraint, ...]) -> _Choice:
        matches, wanted = matches_for(option, self._offers), option.wanted
        if wanted is None:
            about = f"{CLAIM}, request {option.own_name}: asks for all devices, but resource pool"
            if pool := self._inventory.incomplete:
                raise _error(claim, f"{about} {pool} is currently being updated")
            if invalid := self._inventory.invalid:
                raise _error(claim, f"{about} {invalid[0]} is currently invalid")
            for fault in filter(None, (each.fault for each in matches.candidates)):
                raise _faulty(claim, fault)
            wanted = len(matches.in_full())
        covering = tuple((at, each) for at, each in enumerate(constraints) if each.covers(option))
        may_share = any(self._offers[each.at].traits.is_shareable for each in matches.candidates)
        return _Choice(claim, option, matches, wanted, covering, may_share)

    def _check_pools(self) -> None:
        invalid = self._inventory.invalid
        if invalid and self._requests and not self._features.dra_skips_unsound_pools:
            raise _error(0, f"pool {invalid[0].partition('/')[2]} is invalid: {invalid[1]}")

    def _adds_up(self) -> bool:
        """Whether there are enough devices for each request, and for those so far together."""
        wanted, offered = 0, set[int]()
        for index, choices in enumerate(self._requests):
            if any(each.fault for choice in choices for each in choice.matches.candidates):
                return True  # Only the search can tell whether it meets that device.
            if any(each.goes_by_order for each in choices):
                return True
            if not any(each.may_share or each.option.is_admin for each in choices):
                wanted += min(each.wanted for each in choices)
                offered.update(each.at for choice in choices for each in choice.matches.candidates)
            if wanted > len(offered) or not any(each.is_possible for each in choices):
                self._furthest = index
                return False
        return True

    def _meet(self, index: int) -> bool:
        """Meet the requests from this one on."""
        if index == len(self._requests):
            return True
        self._furthest = max(self._furthest, index)
        for choice in self._requests[index]:
            held = sum(pick.claim == choice.claim for pick in self._picks)
            if len(self._picks) + choice.wanted + index > MOST_IN_ALL:
                raise _error(choice.claim, f"a pod may have {MOST_IN_ALL} devices at most")
            if held + choice.wanted > MOST_DEVICES:
                continue
            if choice.option.wanted is None:
                if self._take_all(index, choice):
                    return True
            elif self._take_some(index, choice, choice.wanted, 0):
                return True
        return False

    def _take_all(self, index: int, choice: _Choice, start: int = 0) -> bool:
        before, needed = len(self._picks), choice.matches.in_full()
        # Such a kube-scheduler takes one device, and then goes on with the first alternative.
        strays = choice.option.rank and self._features.dra_confuses_alternatives
        if needed and self._take_each(choice, needed[:1] if strays else needed[start:]):
            first = self._requests[index][0]
            if not strays:
                is_met = self._meet(index + 1)
            elif first.option.wanted is None:
                is_met = self._take_all(index, first, 1)
            else:
                is_met = self._take_some(index, first, first.wanted - 1, 0)
            if is_met:
                return True
        while len(self._picks) > before:
            self._give_back(choice)
        return False

    def _take_each(self, choice: _Choice, needed: list[Candidate | None]) -> bool:
        for candidate in needed:
            if not (candidate and self._is_free(choice, candidate)):
                return False
            if not self._agrees(choice, candidate):
                cause = "cannot add a device because a claim constraint would not be satisfied"
                raise _error(choice.claim, f"{CLAIM}, request {choice.option.own_name}: {cause}")
            self._take(choice, candidate)
        return True

    def _take_some(self, index: int, choice: _Choice, wanted: int, start: int) -> bool:
        if not wanted:
            return self._meet(index + 1)
        for position, candidate in self._worth_trying(choice, wanted, start):
            self._take(choice, candidate)
            repeats = self._features.dra_repeats_shared_devices and choice.may_share
            if self._take_some(index, choice, wanted - 1, position + (not repeats)):
                return True
            self._give_back(choice)
        return False

    def _worth_trying(
        self, choice: _Choice, wanted: int, start: int
    ) -> Iterator[tuple[int, Candidate]]:
        candidates, tried = choice.matches.candidates, set[Hashable]()
        for position in range(start, len(candidates)):
            candidate = candidates[position]
            if (steps := self.steps + 1) > self._most_steps:
                is_error = self._features.dra_timeout_is_error
                raise _Stop(Failure(TIMED_OUT, choice.claim, is_error=is_error))
            self.steps = steps
            if not self._is_free(choice, candidate):
                continue
            if candidate.fault:
                raise _faulty(choice.claim, candidate.fault)
            if len(candidates) - position < wanted and not choice.may_share:
                if any(each.fault for each in candidates[position:]):
                    continue
                return
            is_new = not tried or self._like(candidate.at) not in tried
            if is_new and self._agrees(choice, candidate):
                yield position, candidate
                tried.add(self._like(candidate.at))

    def _like(self, at: int) -> Hashable:
        """Return what a device shares with those that would do no better. It is made on need."""
        if not self._likeness:
            choices = [choice for request in self._requests for choice in request]
            uses: list[list[object]] = [[] for _ in self._offers]
            for number, choice in enumerate(choices):
                for each in choice.matches.candidates:
                    place = each.at if choice.goes_by_order else None
                    uses[each.at].append((number, each.shares, each.fault, place))
            attributes = {each.attribute for choice in choices for _, each in choice.constraints}
            self._likeness = [
                (tuple(use), offer.room, offer.counters, *map(offer.traits.attribute, attributes))
                for use, offer in zip(uses, self._offers, strict=True)
            ]
        return at if self._holders.get(at) else self._likeness[at]

    def _is_free(self, choice: _Choice, candidate: Candidate) -> bool:
        offer = self._offers[candidate.at]
        has_counters = all(self._counters[key] >= amount for key, amount in self._due(candidate.at))
        if not (holders := self._holders.get(candidate.at)):
            return bool(candidate.fault) or has_counters
        if offer.traits.is_shareable:
            shares = zip(candidate.shares, *(pick.shares for pick in holders), strict=False)
            return all(
                sum(each) <= room.left for each, room in zip(shares, offer.room, strict=False)
            )
        is_another_claim = all(pick.claim != choice.claim for pick in holders)
        return choice.option.is_admin and is_another_claim and has_counters

    def _due(self, at: int) -> tuple[tuple[CounterId, int], ...]:
        """Return the counters that taking a device costs. Only a further share is free."""
        offer = self._offers[at]
        return () if offer.traits.is_shareable and self._holders.get(at) else offer.counters

    def _agrees(self, choice: _Choice, candidate: Candidate) -> bool:
        for number, constraint in choice.constraints:
            value = self._offers[candidate.at].traits.attribute(constraint.attribute)
            others = self._values.get((choice.claim, number))
            if value is None or (others and (value in others) == constraint.is_distinct):
                return False
        return True

    def _take(self, choice: _Choice, candidate: Candidate) -> None:
        offer, holders = self._offers[candidate.at], self._holders.setdefault(candidate.at, [])
        for key, amount in self._due(candidate.at):
            self._counters[key] -= amount
        for number, constraint in choice.constraints:
            value = offer.traits.attribute(constraint.attribute)
            self._values.setdefault((choice.claim, number), []).append(value)
        holders.append(pick := Pick(choice.claim, choice.option, candidate.at, candidate.shares))
        self._picks.append(pick)

    def _give_back(self, choice: _Choice) -> None:
        at = self._picks.pop().at
        self._holders[at].pop()
        for key, amount in self._due(at):
            self._counters[key] += amount
        for number, _ in choice.constraints:
            self._values[choice.claim, number].pop()

    def _shortfall(self, choice: _Choice) -> str:
        """Put into words why the request that the search never got past was not met."""
        option, (candidates, taken, tainted, too_small) = choice.option, choice.matches
        how_many = "all" if option.wanted is None else option.wanted
        text = f"request {option.name} wants {how_many} of the class {option.device_class}"
        others = Counter(
            {"in use": len(taken), "tainted": len(tainted), "short of capacity": too_small}
        )
        text += f", and finds {len(candidates)} free"
        if any(not each.device_class for each in option.selectors):
            text += " that pass its selectors"
        text += "".join(f", {count} {what}" for what, count in (+others).items())
        if not choice.is_possible:
            return text
        causes = [
            f"{'distinct' if each.is_distinct else 'the same'} {each.attribute}"
            for _, each in choice.constraints
        ]
        if any(self._offers[each.at].counters for each in candidates):
            causes.append("enough of their pool's counters")
        if self._furthest or not causes:
            causes.append("the pod's other needs met")
        return f"{text}, but too few with {' and '.join(causes)}"


def _error(claim: int, text: str) -> _Stop:
    return _Stop(Failure(text, claim, is_error=True))


def _faulty(claim: int, fault: SelectorFault) -> _Stop:
    expression, number, device_class = fault.selector
    where = f"class {device_class}" if device_class else CLAIM
    text = f"{where}: selector #{number}: {fault.text}"
    return _Stop(Failure(text, claim, f"the selector is {expression}", is_error=True))
