"""The outage plan: does everything run again if one zone, rack or node is lost?"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from moorage.cluster.state import Cluster
from moorage.documents.faults import Json, invalid, nearest, shown
from moorage.kube import kinds
from moorage.kube.volumes import claims
from moorage.placement.plans.trials import Trials
from moorage.simulation.template import Ref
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
    warnings |= dict.fromkeys(_once_it_runs(spec.workloads, trials.state))
    rows = []
    for value, names in sorted(domains.items()):
        # An added node dies like any other, since it then still counts as a spread domain.
        simulation = trials.simulation()
        if doomed := [node for node in spec.add_nodes if node.name in names]:
            await simulation.register(doomed)
        lost = replace(
            spec,
            fail_nodes=[*spec.fail_nodes, *names],
            add_nodes=[node for node in spec.add_nodes if node.name not in names],
        )
        outcome = (await trials.settle(lost, simulation)).outcome
        workloads = [each.as_json() for each in outcome.workloads.values()]
        rows.append(
            {"domain": value, "nodes": len(names), "fits": outcome.fits, "workloads": workloads}
        )
        warnings |= outcome.warnings
    return {"fits": all(row["fits"] for row in rows), "domains": rows, "warnings": list(warnings)}


def _once_it_runs(workloads: Iterable[Workload], state: Cluster) -> Iterator[str]:
    """Yield a warning for each way in which the request's pods could be lost for good."""
    first: dict[str, Ref] = {}
    for each in workloads:
        if fate := _fate(each, state):
            first.setdefault(fate, each.ref)
    for fate, ref in first.items():
        yield f"the request is applied after each loss; once {ref} runs, a lost pod of it {fate}"


def _fate(workload: Workload, state: Cluster) -> str | None:
    ref = workload.ref
    if workload.is_pod or (ref.kind == "StatefulSet" and not ref.is_custom):
        return "does not come back"
    for copies in workload.copies:
        for claim in claims(copies.template.manifest["spec"], ref.namespace, ""):
            stored = state.get(kinds.CLAIM, claim.key)
            if not (claim.ephemeral or (stored and stored["spec"].get("volumeName"))):
                return "comes back only where its new volume can be reached"
    if ref.kind.endswith("Job") or ref.kind == "JobSet":
        return "may fail the job"
    return None
