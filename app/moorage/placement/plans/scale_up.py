"""The scale-up plan: which nodes to buy, so that everything runs."""

import asyncio
import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from moorage.documents.faults import Json, invalid
from moorage.placement.plans.catalogue import Catalogue, Mix, NewNode
from moorage.placement.plans.mixes import Mixes
from moorage.placement.plans.shopping import Shopping
from moorage.placement.plans.trials import Trial, Trials
from moorage.placement.spec import MAX_CHANGED_NODES
from moorage.simulation.nodes import belongs_to_its_node
from moorage.simulation.search.model import Model
from moorage.simulation.search.worker import best_packing, bound_of, quick_packing

_LEAST_WORK, _MOST_WORK, _USUAL_TRIALS = 3000, 10_000, 6
_MOST_STALLS, _MOST_ROUNDS, _PLENTY = 3, 16, 32

_Proposals = Sequence[tuple[Hashable, str | None]]


class _Plan(NamedTuple):
    """Some nodes, and the what-if that has them."""

    nodes: list[NewNode]
    mix: Mix
    price: float
    trial: Trial

    @property
    def rank(self) -> tuple[int, float, int]:
        return self.trial.shortfall, self.price, len(self.nodes)

    def used(self) -> list[NewNode]:
        """Return the nodes that run more than their DaemonSets' pods."""
        node_of = self.trial.simulation.cluster.node
        pods = ((each, node.pods) for each in self.nodes if (node := node_of(each.node.name)))
        return [each for each, held in pods if not all(map(belongs_to_its_node, held))]


async def scale_up(trials: Trials) -> Json:
    """Return the cheapest plan that was found, or else the one that leaves out the fewest pods."""
    if not trials.spec.node_types:
        raise invalid("is required, in a request that has the manifests in `pods`", "nodeTypes")
    plan, bound = await _Buyer(trials).plan()
    answer, pending = plan.trial.answer(), trials.state.pending
    new = filter(None, (plan.trial.simulation.cluster.node(each.node.name) for each in plan.nodes))
    if trials.spec.workloads and (
        count := sum(p.key in pending for node in new for p in node.pods)
    ):
        answer["warnings"].append(f"{count} pod(s) that were pending take room on the new nodes")
    return answer | {
        "addNodes": [each.node.manifest for each in plan.nodes],
        "addObjects": [each.manifest for node in plan.nodes for each in node.objects],
        "price": plan.price,
        "lowerBound": bound,
        "nodeTypes": [
            {"name": each.node.name, "count": count, "price": round(count * each.price, 9)}
            for each, count in zip(trials.spec.node_types, plan.mix, strict=True)
        ],
    }


class _Buyer:
    """Starts from the model's mix, adds nodes until a what-if fits, and then tries to save."""

    def __init__(self, trials: Trials) -> None:
        self._trials, self._catalogue, spec = trials, Catalogue(trials), trials.spec
        self._shopping = Shopping(self._catalogue)
        self._is_for_pending = not (spec.workloads or spec.remove_nodes or spec.fail_nodes)
        self._tried: set[Mix] = set()
        self._most_work = 0
        self._found: tuple[Mix, _Proposals] | None = None
        """What the search has ended with."""
        self._steered: _Plan | None = None

    async def plan(self) -> tuple[_Plan, float]:
        best = await self._run([])
        if not best.trial.shortfall:
            return best, 0
        await self._catalogue.take_samples()
        model = await self._shopping.model_of(best.trial)
        bound = float(f"{await bound_of(model.relaxed):.8g}")  # It is a hair low, to be safe.
        searching = asyncio.create_task(self._search(model, bound))
        try:
            best = await self._unaided(best, model, bound)
            if best.rank[:2] > (0, bound):
                await searching
                best = await self._steered_if_better(best)
        finally:
            searching.cancel()
        if best.trial.shortfall:
            self._shopping.explain(best.trial, best.mix)
            bound = min(bound, best.price)
        return best, best.price if math.isclose(bound, best.price, rel_tol=1e-6) else bound

    async def _unaided(self, best: _Plan, model: Model, bound: float) -> _Plan:
        first = self._shopping.mix_of(await quick_packing(model.problem), model.problem)
        best = min(best, await self._grown(first), key=_rank)
        if best.trial.is_steered:
            return best
        usual = self._trials.last_work * _USUAL_TRIALS
        self._most_work = min(max(usual, _LEAST_WORK), _MOST_WORK)
        if best.trial.shortfall:
            best = await self._lavish(best, len(model.wanted))
        # Where some pods cannot be helped, a mix is judged by what-ifs alone.
        mixes = None if best.trial.shortfall else Mixes(self._catalogue, model.relaxed, bound)
        best = await self._trimmed(best, mixes)
        while mixes and (cheaper := await self._cheaper(best, mixes)):
            best = await self._trimmed(cheaper, mixes)
        return best

    async def _grown(self, mix: Mix, proposals: _Proposals = ()) -> _Plan:
        """Add nodes for what is left over, and twice as many each time that this does not help."""
        best, stalls = None, 0
        for _ in range(_MOST_ROUNDS):
            plan = await self._run(self._catalogue.nodes(mix), proposals)
            stalls = 0 if not best or plan.rank[0] < best.rank[0] else stalls + 1
            best = min(best or plan, plan, key=_rank)
            if not plan.trial.shortfall or stalls == _MOST_STALLS:
                break
            if not proposals and (steered := await self._outdoing(plan)):
                return steered
            more = await self._shopping.more_for(plan.trial, mix)
            counts = zip(mix, more, self._catalogue.types, strict=True)
            mix = tuple(min(has + (adds << stalls), each.most) for has, adds, each in counts)
            if mix == plan.mix or sum(mix) > MAX_CHANGED_NODES:
                break
        assert best
        return best

    async def _outdoing(self, failed: _Plan) -> _Plan | None:
        """Return the search's plan if no unaided one can match it, so that the answer is not late.

        With one type that is so once ordinary scheduling has failed on as many nodes.
        """
        if len(failed.mix) > 1 or not self._found or self._found[0] > failed.mix:
            return None
        steered = await self._steered_if_better(failed)
        return steered if steered.rank[:2] <= (0, failed.price) else None

    async def _lavish(self, best: _Plan, pods: int) -> _Plan:
        """Try plenty of every type, and then of each alone.

        Pods that come first may go where they bar the rest, which no node for those can mend.
        """
        plenty = min(pods, _PLENTY + 2 * len(best.nodes))
        counts = [min(plenty, each.most) for each in self._catalogue.types]
        alone = ([n * (at == only) for at, n in enumerate(counts)] for only in range(len(counts)))
        for mix in map(tuple, (counts, *alone)):
            if not best.trial.shortfall or self._trials.work >= self._most_work:
                break
            if self._trials.work + sum(mix) < self._most_work:
                best = await self._better(mix, best) or best
        return best

    async def _trimmed(self, best: _Plan, mixes: Mixes | None) -> _Plan:
        """Drop unused nodes. Then drop more of each type, in steps that grow while they succeed."""
        while (used := self._mix_of(best.used())) != best.mix and (
            lighter := await self._better(used, best)
        ):
            best = lighter
        for at in sorted(range(len(best.mix)), key=lambda at: -self._catalogue.types[at].price):
            step = 1
            while step and best.mix[at] and self._trials.work < self._most_work:
                mix = (*best.mix[:at], max(best.mix[at] - step, 0), *best.mix[at + 1 :])
                lighter = (
                    await self._better(mix, best) if not mixes or mixes.could_do(mix) else None
                )
                best, step = (lighter, step * 2) if lighter else (best, step // 2)
        return best

    async def _cheaper(self, best: _Plan, mixes: Mixes) -> _Plan | None:
        """If there is work enough to try every cheaper mix, the first that fits is the best."""
        affordable = (self._most_work - self._trials.work) // self._trials.last_work
        if affordable <= 0:
            return None
        listed = mixes.all_below(best.price) or []
        if not listed or len(listed) > affordable:
            listed = [*mixes.exchanges(best.mix), *reversed(listed)]
        for mix in listed:
            if self._trials.work >= self._most_work:
                break
            if cheaper := await self._better(mix, best):
                return cheaper
        return None

    async def _search(self, model: Model, bound: float) -> None:
        if not (seconds := self._trials.spec.search_seconds):
            return
        packing = await best_packing(model.problem, seconds, bound=bound)
        mix, first = self._shopping.mix_of(packing, model.problem), len(model.names)
        bought: dict[int, list[str]] = {}
        for each in self._catalogue.nodes(mix):
            bought.setdefault(first - len(mix) + each.type, []).append(each.node.name)
        names = [bought[t].pop() if t in bought else model.names[t] for t in packing.types.tolist()]
        if proposals := model.proposals(packing, names):  # With none, a plan is an unaided one.
            self._found = mix, proposals

    async def _steered_if_better(self, best: _Plan) -> _Plan:
        if not self._found:
            return best
        mix, proposals = self._found
        if not best.trial.shortfall and self._catalogue.price(mix) >= best.price:
            return best
        if not (plan := self._steered):
            plan = await self._grown(mix, proposals)
            if len(used := plan.used()) < len(plan.nodes):
                plan = min(plan, await self._run(used, proposals), key=_rank)
            self._steered = plan
        return plan if plan.rank[:2] < best.rank[:2] else best

    async def _better(self, mix: Mix, best: _Plan) -> _Plan | None:
        if mix in self._tried:
            return None
        plan = await self._run(self._catalogue.nodes(mix))
        return plan if plan.rank < best.rank else None

    async def _run(self, nodes: list[NewNode], proposals: _Proposals = ()) -> _Plan:
        mix = self._mix_of(nodes)
        if not proposals:
            self._tried.add(mix)
        trial = await self._trials.run(
            add=[each.node for each in nodes],
            objects=[each for node in nodes for each in node.objects],
            proposals=proposals,
            with_pending=self._is_for_pending,
        )
        return _Plan(nodes, mix, self._catalogue.price(mix), trial)

    def _mix_of(self, nodes: list[NewNode]) -> Mix:
        counts = [0] * len(self._catalogue.types)
        for each in nodes:
            counts[each.type] += 1
        return tuple(counts)


def _rank(plan: _Plan) -> tuple[int, float, int]:
    return plan.rank
