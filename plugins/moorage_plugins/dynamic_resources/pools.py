"""From ResourceSlices and allocated claims to the devices that one node can use."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from moorage.sdk import ClusterView, Json
from moorage.sdk.kube import Features, Taint, allocated_devices, kinds, milli
from moorage_plugins.dynamic_resources.capacity import Capacity
from moorage_plugins.dynamic_resources.demand import View
from moorage_plugins.dynamic_resources.selectors import Fact, Traits

PoolId: TypeAlias = tuple[str, str]
"""A driver and a pool's name."""
CounterId: TypeAlias = tuple[object, str, str]
"""What stands for the pool, the counter set and the counter."""
Reaches: TypeAlias = Callable[[Json], bool]
"""Whether a slice's spec, or a device that chooses its own nodes, is for the node in question."""

_REPELLING = ("NoSchedule", "NoExecute")


class Offer(NamedTuple):
    """A device without its name."""

    traits: Traits
    taints: tuple[Taint, ...] = ()
    is_taken: bool = False
    room: tuple[Capacity, ...] = ()
    counters: tuple[tuple[CounterId, int], ...] = ()
    """What its first allocation takes."""


class Inventory(NamedTuple):
    """The devices of a node in the order that they are tried. Alike nodes have equal ones."""

    offers: tuple[Offer, ...] = ()
    counters: tuple[tuple[CounterId, int], ...] = ()
    """What is left of each."""
    incomplete: str = ""
    """The first pool that lacks slices."""
    invalid: tuple[str, str] | None = None
    """The first pool that contradicts itself, and how."""

    def joined(self, other: "Inventory") -> "Inventory":
        """Return these devices followed by others."""
        return Inventory(
            self.offers + other.offers,
            self.counters + other.counters,
            self.incomplete or other.incomplete,
            self.invalid or other.invalid,
        )


class Origin(NamedTuple):
    """Where an offer comes from."""

    slice_spec: Json
    name: str
    device: Json


class Survey:
    """Adds up pools into the `inventory` of one node, and keeps the `origins` of its offers."""

    def __init__(self, cluster: ClusterView, view: View, features: Features, tag: str) -> None:
        """`tag` keeps its counters apart from those of another survey."""
        self._cluster, self._view, self._features, self._tag = cluster, view, features, tag
        self.inventory = Inventory()
        self.origins: list[Origin] = []
        self._pools = 0

    def add(self, pools: Iterable[Sequence[Json]], reaches: Reaches) -> "Survey":
        """Take in pools, each as the specs of all its slices."""
        for specs in sorted(pools, key=_turn):
            if seen := [each for each in specs if _is_seen(each, reaches)]:
                self._pools += 1
                self.inventory = self.inventory.joined(self._pool(specs, seen, reaches))
        return self

    def _pool(self, specs: Sequence[Json], seen: list[Json], reaches: Reaches) -> Inventory:
        is_strict, pool = self._features.dra_skips_unsound_pools, pool_of(seen[0])
        seen = _newest(seen)
        whole, expected = seen, seen[0]["pool"]["resourceSliceCount"]
        if is_strict and len(seen) != expected:  # The rest may be for other nodes.
            whole = _newest(specs)
            if _generation(whole[0]) > _generation(seen[0]):
                return Inventory()
        incomplete = "/".join(pool) * (len(whole) != expected)
        if incomplete and is_strict:
            return Inventory(incomplete=incomplete)
        taken, shares = _usage(self._cluster.find(kinds.RESOURCE_CLAIM, pools_used, pool), pool)
        left = self._counters(whole, taken | shares.keys())
        if problem := _duplicate(seen) or _unknown_counter(whole):
            return Inventory(incomplete=incomplete, invalid=("/".join(pool), problem))
        rules, offers = self._cluster.derived(kinds.DEVICE_TAINT_RULE, _rules), []
        for origin in (each for spec in seen for each in _devices(spec)):
            is_for_node = not origin.slice_spec.get("perDeviceNodeSelection") or reaches(
                origin.device
            )
            if is_for_node and (self._view.has_taken or origin.name not in taken):
                offer = self._offer(origin, origin.name in taken, shares, rules)
                offers.append(_with_debts(offer, origin, left))
                self.origins.append(origin)
        return Inventory(tuple(offers), tuple(left.items()), incomplete)

    def _offer(
        self, origin: Origin, is_taken: bool, shares: dict[str, Counter[str]], rules: list[Json]
    ) -> Offer:
        spec, name, device = origin
        traits, used = _traits(spec["driver"], device, self._view), shares.get(name, Counter())
        taints = [*(device.get("taints") or ()), *_ruled(rules, pool_of(spec), name)]
        room: tuple[Capacity, ...] = ()
        if traits.is_shareable or self._view.has_capacity or name in shares:
            listed = (device.get("capacity") or {}).items()
            room = tuple(Capacity.parse(key, each, used[key]) for key, each in listed)
        return Offer(
            traits,
            tuple(Taint.parse(each) for each in taints if each["effect"] in _REPELLING),
            is_taken,
            room,
            () if name in shares and traits.is_shareable else tuple(self._consumed(device)),
        )

    def _counters(self, specs: list[Json], in_use: set[str]) -> Counter[CounterId]:
        left = Counter[CounterId]()
        for counter_set in (each for spec in specs for each in spec.get("sharedCounters") or ()):
            left.update(dict(self._amounts(counter_set["name"], counter_set)))
        for origin in (each for spec in specs for each in _devices(spec)) if left else ():
            if origin.name in in_use:
                left.subtract(dict(self._consumed(origin.device)))
        return left

    def _consumed(self, device: Json) -> Iterator[tuple[CounterId, int]]:
        for each in device.get("consumesCounters") or ():
            yield from self._amounts(each["counterSet"], each)

    def _amounts(self, counter_set: str, holder: Json) -> Iterator[tuple[CounterId, int]]:
        for name, counter in (holder.get("counters") or {}).items():
            yield ((self._tag, self._pools), counter_set, name), milli(counter["value"])


def pool_of(spec: Json) -> PoolId:
    """Return the pool of a slice's spec."""
    return spec["driver"], spec["pool"]["name"]


def pools_used(claim: Json) -> list[PoolId]:
    """Return the pools that a claim has devices of."""
    return list({(each["driver"], each["pool"]) for each in allocated_devices(claim)})


def _usage(claims: Iterable[Json], pool: PoolId) -> tuple[set[str], dict[str, Counter[str]]]:
    """Return the devices that are taken whole, and what is used of those that are shared."""
    taken, shares = set(), defaultdict[str, Counter[str]](Counter)
    for each in (result for claim in claims for result in allocated_devices(claim)):
        if (each["driver"], each["pool"]) != pool or each.get("adminAccess"):
            continue
        if each.get("shareID"):
            amounts = (each.get("consumedCapacity") or {}).items()
            shares[each["device"]].update({name: milli(amount) for name, amount in amounts})
        else:
            taken.add(each["device"])
    return taken, dict(shares)


def _with_debts(offer: Offer, origin: Origin, left: Counter[CounterId]) -> Offer:
    """One overdrawn counter blocks each device with counters: in its slice, or else its pool."""
    if not offer.counters:
        return offer
    own = {each["name"] for each in origin.slice_spec.get("sharedCounters") or ()}
    debts = [(key, 0) for key in -left if key[1] in own or not own]
    return offer._replace(counters=(*offer.counters, *debts))


def _traits(driver: str, device: Json, view: View) -> Traits:
    def read(field: str) -> Iterator[tuple[str, str, Json]]:
        for qualified, entry in (device.get(field) or {}).items():
            domain, _, name = qualified.rpartition("/")
            if view.names is None or name in view.names:
                yield domain or driver, name, entry

    attributes: list[Fact] = [
        (domain, name, kind, entry[kind])
        for domain, name, entry in read("attributes")
        for kind in ("int", "bool", "string", "version")
        if entry.get(kind) is not None
    ]
    capacity = [(d, name, "quantity", milli(entry["value"])) for d, name, entry in read("capacity")]
    is_shareable = bool(device.get("allowMultipleAllocations"))
    return Traits(driver, tuple(attributes), tuple(capacity), is_shareable)


def devices_in(spec: Json) -> list[Json]:
    """Return the devices of a slice's spec, in either version's form."""
    return [each.get("basic") or each for each in spec.get("devices") or ()]


def _devices(spec: Json) -> Iterator[Origin]:
    for each in spec.get("devices") or ():
        yield Origin(spec, each["name"], each.get("basic") or each)


def _is_seen(spec: Json, reaches: Reaches) -> bool:
    if spec.get("perDeviceNodeSelection"):
        return not spec.get("devices") or any(map(reaches, devices_in(spec)))
    return reaches(spec) or bool(spec.get("sharedCounters") and not spec.get("devices"))


def _turn(specs: Sequence[Json]) -> tuple[bool, PoolId]:
    """A pool whose devices must be waited for comes last."""
    waits = any(each.get("bindingConditions") for spec in specs for each in devices_in(spec))
    return waits, pool_of(specs[0])


def _generation(spec: Json) -> int:
    return spec["pool"].get("generation") or 0


def _newest(specs: Sequence[Json]) -> list[Json]:
    newest = max(map(_generation, specs))
    return [each for each in specs if _generation(each) == newest]


def _duplicate(specs: list[Json]) -> str:
    names = Counter(each["name"] for spec in specs for each in spec.get("devices") or ())
    return next((f"duplicate device name {name}" for name, n in names.items() if n > 1), "")


def _unknown_counter(specs: list[Json]) -> str:
    sets = {
        c["name"]: c.get("counters") or {} for s in specs for c in s.get("sharedCounters") or ()
    }
    for device in (each for spec in specs for each in devices_in(spec)):
        for use in device.get("consumesCounters") or ():
            if (counters := sets.get(name := use["counterSet"])) is None:
                return f"counter set {name} not found"
            if missing := (use.get("counters") or {}).keys() - counters.keys():
                return f"counter {min(missing)} not found in counter set {name}"
    return ""


def _rules(rules: Iterable[Json]) -> list[Json]:
    return [each["spec"] for each in rules if each["spec"].get("deviceSelector") is not None]


def _ruled(rules: list[Json], pool: PoolId, device: str) -> Iterator[Json]:
    for rule in rules:
        own = zip(("driver", "pool", "device"), (*pool, device), strict=True)
        if all(rule["deviceSelector"].get(field) in (None, value) for field, value in own):
            yield rule["taint"]
