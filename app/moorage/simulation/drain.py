"""`kubectl drain`: evictions, tried again and again until the budgets allow no more."""

from collections.abc import Iterable

from moorage.documents.faults import Json
from moorage.kube import kinds
from moorage.simulation.api_server import ApiServer
from moorage.simulation.budgets import Budget, budgets_in, status_of
from moorage.simulation.controllers.base import Loss
from moorage.simulation.controllers.manager import ControllerManager
from moorage.simulation.member import Member
from moorage.simulation.nodes import must_move

_MOST_NAMED = 5
_VIOLATION = "Cannot evict pod as it would violate the pod's disruption budget."
_AMBIGUOUS = (
    "This pod has more than one PodDisruptionBudget, which the eviction subresource does not "
    "support."
)


class Drain:
    """The pods that have yet to leave the drained nodes."""

    def __init__(self, api: ApiServer, controllers: ControllerManager) -> None:
        self._api, self._controllers = api, controllers
        self._staying: list[Member] = []

    async def start(self, names: Iterable[str]) -> None:
        """List the pods of these nodes. A pod that comes later is not evicted."""
        for name in names:
            await self._api.time_slice.yield_if_spent()
            node = self._api.sandbox.cluster.node(name)
            for pod in sorted(node.pods if node else (), key=lambda pod: pod.key):
                if must_move(pod):
                    self._staying.append(self._api.member(pod))

    async def evict(self) -> bool:
        """Evict the pods that may go now, and return whether there were any."""
        waiting, self._staying, budgets = self._staying, [], dict[str, Budget]()
        has_evicted = False
        for member in waiting:
            await self._api.time_slice.yield_if_spent()
            if member.is_gone:
                continue
            if objection := self._objection(member, budgets):
                member.message, member.detail = objection
                self._controllers.involve(member)
                self._staying.append(member)
            else:
                await self._api.quotas.add_up(member.pod.namespace)
                self._controllers.remove(member, Loss.EVICTED, member.node or "")
                has_evicted = True
        return has_evicted

    def _objection(self, member: Member, budgets: dict[str, Budget]) -> tuple[str, str] | None:
        """Return the API server's refusal and its detail, or else spend the pod's budget."""
        pod = member.pod
        found = [each for s, each in budgets_in(pod.namespace, self._api) if s.matches(pod.labels)]
        if not found or (pod.is_unready and pod.manifest["status"].get("phase") == "Pending"):
            return None
        keys = list(map(kinds.DISRUPTION_BUDGET.key, found[:_MOST_NAMED]))
        if len(found) > 1:
            more = f" and {len(found) - len(keys)} more" * (len(found) > len(keys))
            return _AMBIGUOUS, f"they are {', '.join(keys)}{more}"
        if not (budget := budgets.get(keys[0])):
            budget = budgets[keys[0]] = status_of(found[0], self._api, self._controllers)
        if pod.is_unready and _lets_unready_go(found[0], budget):
            return None
        if budget.allowed:
            budget.healthy -= 1
            return None
        count = f"it needs {budget.desired} healthy pods, and has {budget.healthy}"
        return _VIOLATION, f"{keys[0]}: {budget.problem or count}"


def _lets_unready_go(manifest: Json, budget: Budget) -> bool:
    is_allowed = manifest["spec"].get("unhealthyPodEvictionPolicy") == "AlwaysAllow"
    return is_allowed or budget.healthy >= budget.desired > 0
