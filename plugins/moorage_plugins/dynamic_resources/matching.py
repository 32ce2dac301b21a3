"""Which of a node's devices one request could have, were it the only one."""

from typing import NamedTuple

from moorage.sdk.kube import repel
from moorage_plugins.dynamic_resources.capacity import shares_of
from moorage_plugins.dynamic_resources.demand import Option
from moorage_plugins.dynamic_resources.pools import Offer
from moorage_plugins.dynamic_resources.selectors import Selector, Traits, verdict


class SelectorFault(NamedTuple):
    """A selector that cannot be evaluated on some device."""

    selector: Selector
    text: str


class Candidate(NamedTuple):
    """A device that suits a request, or on which a selector fails."""

    at: int
    shares: tuple[int, ...] = ()
    """What the request takes of each of its capacities."""
    fault: SelectorFault | None = None


class Matches(NamedTuple):
    """A request's candidates, and the devices that pass its selectors but are of no use."""

    candidates: list[Candidate]
    taken: list[int]
    tainted: list[int]
    too_small: int

    def in_full(self) -> list[Candidate | None]:
        """Return in order all that a request for All needs, with None for what it cannot have."""
        usable = {each.at: each for each in self.candidates}
        return [usable.get(at) for at in sorted((*usable, *self.taken, *self.tainted))]


def matches_for(option: Option, offers: tuple[Offer, ...]) -> Matches:
    """Judge each device by a request's selectors, tolerations and capacity."""
    candidates, taken, tainted, too_small = [], [], [], 0
    last: tuple[Traits, bool | SelectorFault] | None = None
    for at, offer in enumerate(offers):
        is_blocked = offer.is_taken and not option.is_admin
        if is_blocked and option.wanted is not None:
            continue
        if not last or last[0] != offer.traits:  # A node's devices tend to be alike.
            last = offer.traits, passes(option, offer.traits)
        if isinstance(last[1], SelectorFault):
            candidates.append(Candidate(at, fault=last[1]))
        elif not last[1]:
            continue
        elif (shares := shares_of(offer.room, option.capacity)) is None:
            too_small += 1
        elif is_blocked:
            taken.append(at)
        elif offer.taints and repel(offer.taints, option.tolerations):
            tainted.append(at)
        else:
            candidates.append(Candidate(at, shares))
    return Matches(candidates, taken, tainted, too_small)


def passes(option: Option, traits: Traits) -> bool | SelectorFault:
    """Return whether a device passes a request's selectors, which are tried in order."""
    for selector in option.selectors:
        if (result := verdict(selector.expression, traits)) is not True:
            return SelectorFault(selector, result) if result else False
    return True
