"""One decision in full: every node's scores or reasons."""

import numpy as np

from moorage.cluster.state import Cluster
from moorage.framework.cycle import Filtered, Scored, decide, warnings_for
from moorage.framework.detail import details_by_node
from moorage.framework.gangs import causes
from moorage.framework.gangs.harm import nominate_sparing_gangs
from moorage.framework.preemption import Preemption
from moorage.framework.profile import Profile
from moorage.framework.resolvable import without_false_hope
from moorage.kube.resource_claims import devices_of, may_use_devices
from moorage.sdk import CycleState, Json, Node, Nomination, Pod


async def explain(profile: Profile, cluster: Cluster, pod: Pod) -> Json:
    """Decide for one pod, and return the answer of `/v1/explain`."""
    filtered, scored, node, *_ = decide(profile, cluster, pod)
    filtered = without_false_hope(profile, pod, filtered)
    feasible = _feasible_rows(scored) if scored else []
    available = f"{len(feasible)}/{len(filtered.nodes)} nodes are available"
    answer: Json = {
        "pod": pod.key,
        "profile": profile.name,
        "node": node and node.name,
        "message": f"{available}; the best is {node.name}." if node else filtered.message(),
        "feasible": feasible,
        "rejected": _rejected_rows(profile, pod, filtered),
        "devices": _devices(profile, filtered.state, pod, node) if node else [],
        "preemption": None,
        "warnings": warnings_for(profile, filtered.state, pod),
    }
    if profile.grouping and (gang := profile.grouping.key_of(pod)):
        alone = "this member is explained alone; a placement request judges them all together"
        answer["warnings"].append(causes.worded(gang, alone))
    names = [row["node"] for row in answer["rejected"] if row["resolvable"]]
    if not node and names and profile.post_filter:
        trial = Preemption(profile, cluster, pod, names)
        if nomination := await nominate_sparing_gangs(trial, profile, filtered.state):
            answer["preemption"] = _preemption(nomination)
            answer["message"] += f" preemption: {_in_words(nomination, profile)}"
        if trial.cut_short:
            answer["warnings"].append("preemption ran out of time before it had tried every node")
    return answer


def _in_words(nomination: Nomination, profile: Profile) -> str:
    count, name = len(nomination.victims), nomination.node
    if profile.resolved.features.reports_preemption:
        return f"found a potential placement for pod on node {name}, preempting {count} victims"
    return f"evicting {count} pod(s) from {name} would make room."


def _devices(profile: Profile, state: CycleState, pod: Pod, node: Node) -> list[Json]:
    hooks = profile.assumed_objects if may_use_devices(pod) else []
    return devices_of(each for hook in hooks for each in hook.run(state, pod, node) or ())


def _preemption(nomination: Nomination) -> Json:
    victims = [{"pod": victim.key, "priority": victim.priority} for victim in nomination.victims]
    violations = nomination.budget_violations
    return {"node": nomination.node, "victims": victims, "budgetViolations": violations}


def _feasible_rows(scored: Scored) -> list[Json]:
    order = scored.ranking()
    columns = [scores.take(order).tolist() for scores in scored.by_plugin.values()]
    names = [node.name for node in scored.nodes]
    return [
        {
            "node": names[at],
            "score": total,
            "plugins": dict(zip(scored.by_plugin, row, strict=True)),
        }
        for at, total, *row in zip(
            order.tolist(), scored.totals.take(order).tolist(), *columns, strict=True
        )
    ]


def _rejected_rows(profile: Profile, pod: Pod, filtered: Filtered) -> list[Json]:
    if not (rejections := filtered.rejections):
        return []
    nodes, details = filtered.nodes, details_by_node(profile, pod, filtered)
    rows: list[Json] = [
        {
            "node": name,
            "plugin": plugin,
            "reasons": list(reasons),
            "detail": detail,
            "resolvable": resolvable,
        }
        for plugin, reasons, resolvable, at in rejections
        for name, detail in zip(nodes.names_at(at), details[at].tolist(), strict=True)
    ]
    ranks = nodes.name_ranks()[np.concatenate([rejection.at for rejection in rejections])]
    return [rows[index] for index in ranks.argsort().tolist()]
