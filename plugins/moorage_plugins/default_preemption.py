"""The DefaultPreemption plugin, and how it ranks the nodes where eviction would make room."""

from typing import Self

from pydantic import Field, model_validator

from moorage.sdk import CycleState, Nomination, Plugin, PluginArgs, Pod, Trial
from moorage.sdk.kube import kinds


class DefaultPreemption(Plugin):
    """When nothing fits, finds the node where evicting lower-priority pods would hurt least."""

    class Args(PluginArgs):
        min_candidate_nodes_percentage: int = Field(10, ge=0, le=100)
        min_candidate_nodes_absolute: int = Field(100, ge=0, lt=2**31)

        @model_validator(mode="after")
        def _some_candidates(self) -> Self:
            if not (self.min_candidate_nodes_percentage or self.min_candidate_nodes_absolute):
                raise ValueError(
                    "minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0"
                )
            return self

    args: Args
    watches = (kinds.DISRUPTION_BUDGET,)

    async def post_filter(self, state: CycleState, pod: Pod, trial: Trial) -> Nomination | None:
        if pod.spec.get("preemptionPolicy") == "Never":
            return None
        share = len(trial.nodes) * self.args.min_candidate_nodes_percentage // 100
        enough = max(share, self.args.min_candidate_nodes_absolute)
        candidates: list[Nomination] = []
        within_budgets = False
        for node in trial.nodes:
            if nomination := await trial.make_room(node):
                candidates.append(nomination)
                within_budgets |= not nomination.budget_violations
            if within_budgets and len(candidates) >= enough:
                break
        return min(candidates, key=_harm, default=None)


def _harm(nomination: Nomination) -> tuple[float, ...]:
    priorities = [victim.priority for victim in nomination.victims]
    highest = max(priorities)
    longest_running = min(v.started for v in nomination.victims if v.priority == highest)
    # Shifted above zero, so that one more victim never makes the sum look better.
    total = sum(priority + 2**31 for priority in priorities)
    return nomination.budget_violations, highest, total, len(priorities), -longest_running
