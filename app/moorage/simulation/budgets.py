"""Disruption budgets, counted as the cluster would count them at this point of a simulation."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.kube.manifests import Resource
from moorage.kube.quantity import share_of
from moorage.kube.selectors import PodSelector, Selector
from moorage.simulation.api_server import ApiServer
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.member import Member


@dataclass(slots=True)
class Budget:
    """A PodDisruptionBudget's status."""

    healthy: int
    desired: int
    problem: str = ""
    """Why it allows nothing, however many pods are healthy."""

    @property
    def allowed(self) -> int:
        """How many more healthy pods may be evicted."""
        return 0 if self.problem else max(self.healthy - self.desired, 0)


def budgets_in(namespace: str, api: ApiServer) -> Sequence[tuple[Selector, Json]]:
    """Return a namespace's budgets, each with its selector."""
    return api.sandbox.objects.derived(kinds.DISRUPTION_BUDGET, _by_namespace).get(namespace, ())


def status_of(manifest: Json, api: ApiServer, controllers: ControllerManager) -> Budget:
    """Count a budget's pods."""
    spec, namespace = manifest.get("spec") or {}, manifest["metadata"]["namespace"]
    selector = PodSelector(Selector.parse(spec.get("selector")), frozenset([namespace]))
    pods = api.sandbox.cluster.pods_matching(selector)
    members = [api.member(pod) for pod in pods if not pod.terminating]
    healthy = sum(each.is_ready for each in members)
    least, most = spec.get("minAvailable"), spec.get("maxUnavailable")
    if least is None and most is None:
        return Budget(healthy, 0, "it sets neither minAvailable nor maxUnavailable")
    if most is None and not isinstance(least, str):
        return Budget(healthy, int(least or 0))
    expected, problem = _expected(members, controllers)
    if most is not None:
        return Budget(healthy, max(expected - share_of(expected, most, round_up=True), 0), problem)
    return Budget(healthy, share_of(expected, least or 0, round_up=True), problem)


async def refresh_statuses(api: ApiServer, controllers: ControllerManager) -> None:
    """Bring up to date the budgets that the simulation has touched, for preemption to read."""
    while api.stirred:
        for _, manifest in budgets_in(api.stirred.pop(), api):
            await api.time_slice.yield_if_spent()
            status = {"disruptionsAllowed": status_of(manifest, api, controllers).allowed}
            changed = Resource(kinds.DISRUPTION_BUDGET, manifest | {"status": status})
            api.sandbox.writable().put(changed)


def _expected(members: list[Member], controllers: ControllerManager) -> tuple[int, str]:
    """Return how many pods their controllers want, which is what a share is taken of."""
    owners = {controllers.of(each) for each in members if each.pod.owner}
    if fixed := min((each.ref for each in owners if not each.can_scale), default=None):
        return 0, f"{fixed} has no replicas to take a share of; use a number in minAvailable"
    expected = sum(each.wanted for each in owners)
    return expected, "" if expected else "its pods have no controller that says how many to expect"


def _by_namespace(budgets: Iterable[Json]) -> dict[str, list[tuple[Selector, Json]]]:
    found: dict[str, list[tuple[Selector, Json]]] = {}
    for each in sorted(budgets, key=kinds.DISRUPTION_BUDGET.key):
        selector = Selector.parse((each.get("spec") or {}).get("selector"))
        found.setdefault(each["metadata"]["namespace"], []).append((selector, each))
    return found
