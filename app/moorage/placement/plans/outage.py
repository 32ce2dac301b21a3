"""The outage plan: does everything run again if one zone, rack or node is lost?"""

from dataclasses import replace

from moorage.documents.faults import Json, invalid, nearest, shown
from moorage.placement.plans.trials import Trials
from moorage.simulation.workloads import Workload


async def outage(trials: Trials) -> Json:
    """Fail the nodes that have each value of a label, in turn."""
    spec, key = trials.spec, trials.spec.topology_key
    nodes = [*trials.state.table.nodes, *spec.add_nodes]
    domains: dict[str, dict[str, None]] = {}
    for node in nodes:
        if (value := node.labels.get(key)) is not None:
            domains.setdefault(value, {})[node.name] = None
    if not domains:
        near = nearest(key, sorted({label for node in nodes[:100] for label in node.labels}))
        remedy = f'; did you mean "{near}"?' if near else ""
        raise invalid(f"no node has the label {shown(key)}{remedy}", "topologyKey")
    warnings = dict.fromkeys(spec.warnings)
    if outside := sum(key not in node.labels for node in nodes):
        warnings[f"{outside} node(s) lack the label {key}, and were never failed"] = None
    if fragile := next((each.ref for each in spec.workloads if _is_lost_for_good(each)), None):
        warnings[
            f"the request is applied after each loss; once {fragile} runs, a pod of it that is "
            "lost does not come back"
        ] = None
    rows = []
    for value, names in sorted(domains.items()):
        lost = replace(
            spec,
            fail_nodes=[*spec.fail_nodes, *filter(trials.state.node, names)],
            add_nodes=[node for node in spec.add_nodes if node.name not in names],
        )
        outcome = (await trials.settle(lost, trials.simulation())).outcome
        workloads = [each.as_json() for each in outcome.workloads.values()]
        rows.append(
            {"domain": value, "nodes": len(names), "fits": outcome.fits, "workloads": workloads}
        )
        warnings |= outcome.warnings
    return {"fits": all(row["fits"] for row in rows), "domains": rows, "warnings": list(warnings)}


def _is_lost_for_good(workload: Workload) -> bool:
    return workload.is_pod or (workload.ref.kind == "StatefulSet" and not workload.ref.is_custom)
