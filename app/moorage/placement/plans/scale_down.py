"""The scale-down plan: which nodes can go, with everything still running."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from moorage.documents.faults import Json
from moorage.framework.pacing import TimeSlice
from moorage.kube.node import Node
from moorage.kube.pod import Pod
from moorage.placement.plans.emptying import Emptying, Removal
from moorage.placement.plans.keeping import Keeping
from moorage.placement.plans.trials import Trial, Trials

INSTANCE_TYPE = ("node.kubernetes.io/instance-type", "beta.kubernetes.io/instance-type")

_MOST_WORK, _MOST_STEERED = 8000, 3
_MARGIN_ONE_IN = 100
_SIZED_BY = ("cpu", "memory")


async def scale_down(trials: Trials) -> Json:
    """Return the removal that saves the most of those that were found."""
    seller = _Seller(trials, await trials.run())
    await seller.plan()
    removed, answer = seller.removed, seller.best.answer()
    answer["warnings"] += seller.unpriced()
    kept = [{"node": name, "message": seller.kept[name]} for name in sorted(seller.kept)]
    gone = set(removed)
    return answer | {
        "removeNodes": removed,
        "price": seller.price(removed),
        "kept": [row for row in kept if row["node"] not in gone],
    }


class _Seller:
    """Starts from the nodes that the model can empty, and keeps some until a what-if fits."""

    def __init__(self, trials: Trials, start: Trial) -> None:
        self._trials, self._start, self.best = trials, start, start
        self._waited = {each.pod.key for each in start.simulation.waiting()}
        going = start.simulation.leaving | {node.name for node in trials.spec.add_nodes}
        self._nodes = {n.name: n for n in trials.state.table.nodes if n.name not in going}
        self.removed: list[str] = []
        self.kept: dict[str, str] = {}
        """By node, the latest cause for which it could not go."""

    async def plan(self) -> None:
        if self._start.shortfall:
            self.kept = dict.fromkeys(self._nodes, "the starting point does not fit")
            return
        candidates = await self._candidates()
        emptying = await Emptying.of(self._start.simulation, candidates)
        for name, pod in emptying.stuck().items():
            self.kept[name] = f"no other node would have room for the pod {pod}"
        seconds = self._trials.spec.search_seconds
        searching = asyncio.create_task(emptying.search(seconds)) if seconds else None
        try:
            await self._keep_some(emptying.removal().names)
            await self._try_the_rest(candidates, emptying.stuck())
            if searching:
                await self._steer(await searching)
        finally:
            if searching:
                searching.cancel()

    def price(self, names: Iterable[str]) -> float:
        prices = self._trials.spec.prices
        return round(sum(prices.get(_type_of(self._nodes[name]), 1) for name in names), 9)

    def unpriced(self) -> list[str]:
        prices = self._trials.spec.prices
        if prices and (count := sum(_type_of(n) not in prices for n in self._nodes.values())):
            return [f"{count} node(s) have no {INSTANCE_TYPE[0]} that is in prices, and count as 1"]
        return []

    async def _candidates(self) -> list[str]:
        """Return the nodes that may go, with those first that save the most for their room."""
        keeping, time_slice, cost = (
            Keeping(self._start.simulation.cluster),
            TimeSlice(),
            dict[str, float](),
        )
        worth = _worth_of_a_unit(list(self._nodes.values()))
        for name, node in self._nodes.items():
            await time_slice.yield_if_spent()
            if cause := keeping.cause(node):
                self.kept[name] = cause
            else:
                amounts = (node.allocatable, node.requested)
                cost[name] = sum(a.get(r, 0) * each for a in amounts for r, each in worth.items())
        return sorted(cost, key=lambda name: (-self.price([name]) / (cost[name] or 1e-9), name))

    async def _keep_some(self, names: list[str]) -> None:
        # The model packs more tightly than the scheduler, and a large what-if is dear to repeat.
        caution, sure = 1, len(names) - len(names) // _MARGIN_ONE_IN
        self.kept |= dict.fromkeys(names[sure:], "it is a margin for the pods that have to move")
        names = names[:sure]
        while names and (failed := await self._refusal_of(names)):
            kept = self._blame(failed, names, caution)
            names, caution = [name for name in names if name not in kept], caution * 2

    async def _try_the_rest(self, candidates: list[str], stuck: dict[str, str]) -> None:
        """The model may be wrong either way, so a what-if has the last word while work allows."""
        for name in sorted(candidates, key=stuck.__contains__):
            if self._trials.work + self._trials.last_work > _MOST_WORK:
                return
            if name not in self.removed and (
                failed := await self._refusal_of([*self.removed, name])
            ):
                self.kept[name] = self._cause(failed, name)

    async def _steer(self, removals: list[Removal]) -> None:
        step = max(len(removals) // _MOST_STEERED, 1)
        for names, proposals in removals[::-step][:_MOST_STEERED]:
            if self.price(names) > self.price(self.removed):
                await self._refusal_of(names, Removal(names, proposals))
        for name in self._nodes.keys() - self.kept.keys():
            self.kept[name] = "the pods of the nodes that go need its room"

    async def _refusal_of(self, names: list[str], steering: Removal | None = None) -> Trial | None:
        """Run a removal. Take it if it holds, and else return the what-if."""
        trial = await self._trials.run(remove=names, proposals=steering and steering.proposals)
        if trial.shortfall or self._newly_waiting(trial):
            return trial
        self.best, self.removed = trial, names
        return None

    def _blame(self, failed: Trial, names: list[str], caution: int) -> set[str]:
        """Keep the nodes whose pods could not leave, or enough for the pods that found no room."""
        waiting, homes = self._newly_waiting(failed), Counter[str]()
        for row in failed.outcome.placements:
            if not row["node"] and (pod := self._trials.state.pod(row["pod"])):
                homes[pod.node_name] += 1
        suspects = sorted(names, key=homes.__getitem__)[::-1]
        if waiting:
            lacking = Counter({r: caution * _total(waiting, r) for r in (*_SIZED_BY, "pods")})
            count = 0
            while count < len(suspects) and (+lacking or count < caution):
                lacking.subtract(self._nodes[suspects[count]].allocatable)
                count += 1
        else:
            count = max(sum(homes[name] > 0 for name in names), caution)
        self.kept |= {name: self._cause(failed, name) for name in suspects[:count]}
        return set(suspects[:count])

    def _cause(self, failed: Trial, name: str) -> str:
        """Tell of one of the node's own pods, if any is among those that would not run."""
        own = {pod.key for pod in self._nodes[name].pods}
        rows = [row for row in failed.outcome.placements if not row["node"]]
        waiting = {pod.key for pod in self._newly_waiting(failed)}
        # A pod that waits is the cause, and one that its budget then holds back is the effect.
        rows.sort(key=lambda row: (row["pod"] not in waiting, row["pod"] not in own))
        if row := next(iter(rows), None):
            detail = f" ({row['detail']})" if row["detail"] else ""
            return f"without it, {row['pod']} would not run: {row['message'].rstrip('.')}{detail}"
        for workload in failed.outcome.workloads.values():
            if not workload.fits:
                return (
                    f"without it, {workload.workload} is blocked: {workload.as_json()['message']}"
                )
        return f"the pending pod {self._newly_waiting(failed)[0].key} needs its room"

    def _newly_waiting(self, trial: Trial) -> list[Pod]:
        """A pod that was pending has no row in a what-if, but must not lose its room either."""
        return [each.pod for each in trial.simulation.waiting() if each.pod.key not in self._waited]


def _worth_of_a_unit(nodes: list[Node]) -> dict[str, float]:
    """The fuller the cluster is of a resource, the more a node's share of it is worth."""
    room, used = Counter[str](), Counter[str]()
    for node in nodes:
        room.update(node.allocatable)
        used.update(node.requested)
    return {name: used[name] / total**2 for name, total in room.items() if total}


def _type_of(node: Node) -> str:
    return next(filter(None, map(node.labels.get, INSTANCE_TYPE)), "")


def _total(pods: list[Pod], resource: str) -> int:
    return len(pods) if resource == "pods" else sum(pod.requests.get(resource, 0) for pod in pods)
