"""One pod's attempt at devices: what it needs, and how each group of alike nodes fares."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from moorage.sdk import ClusterView, Ints, Json, Mask, Node, Nodes, Pod
from moorage.sdk.kube import Features, allocation_of, extended_claim, kinds, new_claim
from moorage_plugins.dynamic_resources.allocator import (
    CLAIM,
    MOST_STEPS,
    TIMED_OUT,
    Failure,
    Result,
    Search,
)
from moorage_plugins.dynamic_resources.claims import Claim, allocation_from, claims_in, reserved
from moorage_plugins.dynamic_resources.demand import Demand, Need, Unsatisfiable, View
from moorage_plugins.dynamic_resources.extended import (
    backed_requests,
    devices_wanted,
    lacks,
    left_to_devices,
)
from moorage_plugins.dynamic_resources.inventories import Inventories
from moorage_plugins.dynamic_resources.pools import Inventory

_STEPS_IN_ALL = 5 * MOST_STEPS
_FEW_STEPS = 500
"""What each further node gets, once an attempt has used up its steps."""
_MOST_RESULTS = 4096


class Outcomes(NamedTuple):
    """Node `i` has `results[groups[i]]`, which is None if it was not asked about."""

    groups: Ints
    results: list[Result | None]


class Attempt:
    """A pod's claims against one state. Making one raises Unsatisfiable if no node could do."""

    def __init__(self, pod: Pod, cluster: ClusterView, features: Features) -> None:
        self._pod, self._cluster, self._features = pod, cluster, features
        claims = claims_in(pod, cluster, features)
        self._backed = backed_requests(pod, cluster, features)
        if self._backed and (own := cluster.get(kinds.RESOURCE_CLAIM, extended_claim(pod).key)):
            claims, self._backed = [*claims, Claim(own, "its extended resources")], {}
        self.allocated = [each for each in claims if allocation_of(each.manifest) is not None]
        self._open = [each for each in claims if allocation_of(each.manifest) is None]
        self._demand = tuple(Need.parse(each.manifest["spec"], cluster) for each in self._open)
        options = (each for need in self._demand for request in need.requests for each in request)
        self.mixes_modes = any(each.rank and each.wanted is None for each in options)
        """Whether an alternative other than the first asks for all devices."""
        widest = self._demand_with(frozenset(self._backed))
        self.has_alternatives = any("/" in r[0].name for need in widest for r in need.requests)
        self._inventories = Inventories(cluster, View.of(widest), features)
        self._steps = 0

    @property
    def is_empty(self) -> bool:
        """Whether the pod needs no device after all."""
        return not (self.allocated or self._open or self._backed)

    def outcomes(self, nodes: Nodes, asked: Mask | None = None) -> Outcomes:
        """Search once for each group of alike nodes that has one which is `asked` about."""
        if not (self._open or self._backed):
            return Outcomes(np.zeros(len(nodes), np.int64), [()])
        local, reached = self._inventories.local(nodes), self._inventories.reached(nodes)
        masks = {name: left_to_devices(nodes, name, self._features) for name in self._backed}
        groups = local.codes.astype(np.int64)
        for other in (*([reached.codes] if reached else ()), *masks.values()):
            groups = np.unique(groups * (other.max(initial=0) + 1) + other, return_inverse=True)[1]
        rows = np.arange(len(nodes)) if asked is None else asked.nonzero()[0]
        one_of = np.full(groups.max(initial=0) + 1, -1)
        one_of[groups[rows]] = rows
        results: list[Result | None] = [None] * len(one_of)
        shared = lru_cache(maxsize=None)(lambda reach: self._inventories.shared(reach).inventory)
        known = lru_cache(maxsize=None)(self._known_for)
        for group in (one_of >= 0).nonzero()[0].tolist():
            row = one_of.item(group)
            inventory = local.values[local.codes.item(row)] or Inventory()
            if reached:
                inventory = inventory.joined(shared(reached.values[reached.codes.item(row)]))
            resources = self._claimed(name for name, mask in masks.items() if mask[row])
            results[group] = self._search(*known(resources), inventory)
        return Outcomes(groups, results)

    def claims_on(self, node: Node) -> Iterator[Json]:
        """Yield the pod's claims as they are once it is on a node that has passed."""
        pod = self._pod
        yield from (reserved(each.manifest, pod) for each in self.allocated)
        resources = self._claimed(
            name for name in self._backed if lacks(node, name, self._features)
        )
        manifests = [each.manifest for each in self._open]
        if resources:
            manifests.append(new_claim(extended_claim(pod), pod, self._extended_spec(resources)))
        if not manifests:
            return
        inventory, origins = self._inventories.of_node(node)
        self._steps = 0
        if isinstance(result := self._search(*self._known_for(resources), inventory), Failure):
            raise Unsatisfiable(self.worded(result, result.reason))
        for number, manifest in enumerate(manifests):
            picks = (each for each in result if each.claim == number)
            key = kinds.RESOURCE_CLAIM.key(manifest)
            yield reserved(
                manifest, pod, allocation_from(picks, inventory, origins, node.name, key)
            )

    def worded(self, failure: Failure, text: str) -> str:
        """Return a text about a failure, with the name of its claim."""
        is_listed = failure.claim < len(self._open)
        title = self._open[failure.claim].title if is_listed else "its extended resources"
        return text.replace(CLAIM, title)

    def _claimed(self, lacked: Iterable[str]) -> frozenset[str]:
        """Return the extended resources that need devices, on a node that lacks these."""
        resources = frozenset(lacked)
        needs_claim = resources or self._open or self.allocated
        if needs_claim and self._features.dra_claims_listed_resources:
            return frozenset(self._backed)
        return resources

    def _known_for(self, resources: frozenset[str]) -> tuple[Demand, dict[Inventory, Result]]:
        demand = self._demand_with(resources)
        return demand, _results_of(demand, self._features)

    def _search(self, demand: Demand, known: dict[Inventory, Result], on: Inventory) -> Result:
        if (result := known.get(on)) is None:
            most = MOST_STEPS if self._steps < _STEPS_IN_ALL else _FEW_STEPS
            result = (search := Search(on, self._features, most)).run(demand)
            self._steps += search.steps
            if len(known) >= _MOST_RESULTS:
                known.clear()
            if most == MOST_STEPS or not (
                isinstance(result, Failure) and result.reason == TIMED_OUT
            ):
                known[on] = result
        return result

    def _demand_with(self, resources: frozenset[str]) -> Demand:
        if not resources:
            return self._demand
        return (*self._demand, Need.parse(self._extended_spec(resources), self._cluster))

    def _extended_spec(self, resources: frozenset[str]) -> Json:
        requests = [
            {
                "name": name.rpartition("/")[2],
                "exactly": {
                    "deviceClassName": self._backed[name],
                    "count": devices_wanted(self._pod, name, self._features),
                },
            }
            for name in sorted(resources)
        ]
        return {"devices": {"requests": requests}}


@lru_cache(maxsize=64)
def _results_of(demand: Demand, features: Features) -> dict[Inventory, Result]:
    """Return where a demand's results are kept. They depend on nothing but their keys."""
    return {}
