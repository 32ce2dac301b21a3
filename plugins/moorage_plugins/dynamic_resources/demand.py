"""What some unallocated claims ask for, without their names, so that replicas' are equal."""

from typing import NamedTuple

from moorage.sdk import ClusterView, Json
from moorage.sdk.kube import Toleration, kinds, milli
from moorage_plugins.dynamic_resources.selectors import Names, Selector, names_read_by

MOST_REQUESTS, MOST_ALTERNATIVES, MOST_SELECTORS, MOST_CONSTRAINTS = 32, 8, 32, 32


class Unsatisfiable(Exception):
    """A pod's claims can be met on no node. The text is the reason."""


class Option(NamedTuple):
    """A request, or one of its alternatives."""

    name: str
    """`request`, or `request/alternative`."""
    device_class: str
    selectors: tuple[Selector, ...]
    """The class's, and then its own."""
    wanted: int | None
    """How many devices. None asks for all that match."""
    is_admin: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: tuple[tuple[str, int], ...] = ()
    rank: int | None = None
    """Its place in `firstAvailable`."""

    @property
    def own_name(self) -> str:
        """The name without its request's, as kube-scheduler's errors have it."""
        return self.name.rpartition("/")[2]


class Constraint(NamedTuple):
    """An attribute in which the devices of some requests must all agree, or all differ."""

    attribute: str
    is_distinct: bool
    requests: frozenset[str]

    def covers(self, option: Option) -> bool:
        """Whether it applies to an option's devices."""
        names = {option.name, option.name.partition("/")[0]}
        return not self.requests or not self.requests.isdisjoint(names)


class Need(NamedTuple):
    """One claim's spec: each request with its options in order, and the constraints."""

    requests: tuple[tuple[Option, ...], ...]
    constraints: tuple[Constraint, ...]

    @classmethod
    def parse(cls, spec: Json, cluster: ClusterView) -> "Need":
        """Read a claim's spec, or raise Unsatisfiable."""
        devices = spec.get("devices") or {}
        requests = tuple(
            _options(each, cluster) for each in _at_most(MOST_REQUESTS, devices, "requests")
        )
        listed = _at_most(MOST_CONSTRAINTS, devices, "constraints")
        return cls(requests, tuple(_constraint(each, at) for at, each in enumerate(listed)))


Demand = tuple[Need, ...]


class View(NamedTuple):
    """How much of the devices a demand can tell. The less, the more nodes look alike."""

    names: Names
    has_taken: bool
    """Whether devices that are in use matter."""
    has_capacity: bool

    @classmethod
    def of(cls, demand: Demand) -> "View":
        """Return the least that a demand needs to see."""
        options = [each for need in demand for request in need.requests for each in request]
        names = names_read_by(selector for each in options for selector in each.selectors)
        if names is not None:
            names |= {c.attribute.rpartition("/")[2] for need in demand for c in need.constraints}
        has_taken = any(each.is_admin or each.wanted is None for each in options)
        return cls(names, has_taken, any(each.capacity for each in options))


def option_of(name: str, asked: Json, cluster: ClusterView) -> Option:
    """Read a request's `exactly`, or one of its `firstAvailable`, or raise Unsatisfiable."""
    if not (class_name := asked.get("deviceClassName")):
        raise Unsatisfiable(f"request {name}: needs exactly.deviceClassName, or firstAvailable")
    if not (device_class := cluster.get(kinds.DEVICE_CLASS, class_name)):
        raise Unsatisfiable(f"request {name}: device class {class_name} does not exist")
    if (count := asked.get("count") or 1) < 1:
        raise Unsatisfiable(f"request {name}: count must be greater than zero")
    amounts = (asked.get("capacity") or {}).get("requests") or {}
    return Option(
        name,
        class_name,
        _selectors(device_class.get("spec") or {}, class_name) + _selectors(asked, ""),
        None if asked.get("allocationMode") == "All" else count,
        bool(asked.get("adminAccess")),
        tuple(map(Toleration.parse, asked.get("tolerations") or ())),
        tuple((capacity, milli(amount)) for capacity, amount in amounts.items()),
    )


def _options(request: Json, cluster: ClusterView) -> tuple[Option, ...]:
    name = request["name"]
    if alternatives := _at_most(MOST_ALTERNATIVES, request, "firstAvailable"):
        return tuple(
            option_of(f"{name}/{each['name']}", each, cluster)._replace(rank=rank)
            for rank, each in enumerate(alternatives)
        )
    return (option_of(name, request.get("exactly") or request, cluster),)


def _selectors(holder: Json, device_class: str) -> tuple[Selector, ...]:
    return tuple(
        Selector((each.get("cel") or {}).get("expression") or "", number, device_class)
        for number, each in enumerate(_at_most(MOST_SELECTORS, holder, "selectors"))
    )


def _constraint(constraint: Json, number: int) -> Constraint:
    distinct = constraint.get("distinctAttribute")
    attribute = constraint.get("matchAttribute") or distinct or ""
    if "/" not in attribute:
        raise Unsatisfiable(f"constraint #{number}: needs an attribute such as example.com/numa")
    return Constraint(attribute, attribute == distinct, frozenset(constraint.get("requests") or ()))


def _at_most(most: int, holder: Json, field: str) -> list[Json]:
    if len(listed := holder.get(field) or []) > most:
        raise Unsatisfiable(f"{field}: Too many: {len(listed)}: must have at most {most} items")
    return listed
