"""Answers to placement requests that change nothing: where would these pods go, and why?"""

from collections.abc import Sequence
from itertools import islice

from moorage.cluster.nodes import Nodes
from moorage.cluster.state import Cluster
from moorage.documents.faults import invalid, nearest, shown
from moorage.framework.explain import explain
from moorage.framework.external_data import look_up
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profiles
from moorage.kube.node_health import by_its_conditions
from moorage.placement.spec import NodeSelection, PlacementSpec
from moorage.sdk import Json, Node
from moorage.simulation.admission import Refused
from moorage.simulation.outcome import Outcome
from moorage.simulation.placement import Progress
from moorage.simulation.search.assignment import NEEDS_THE_ASSIGNMENT, Assignment, leaves_out_less
from moorage.simulation.search.demand import demand_of, emptied_of
from moorage.simulation.search.fitting import proposals_to_fit_more, unplaced
from moorage.simulation.simulation import Simulation
from moorage.stores.interfaces import Informer

_MOST_COMPARED = 500


async def simulation_for(
    spec: PlacementSpec, profiles: Profiles, cluster: Cluster, informer: Informer
) -> Simulation:
    """Return a simulation of the cluster that a request brings, or else of the service's own."""
    profiles.select(spec.profile)
    if spec.cluster is None:
        informer.health().require_ready()
        return Simulation(cluster, profiles, spec.profile, informer.lacking())
    cluster, time_slice = Cluster(features=profiles.features), TimeSlice()
    for each in spec.cluster:
        await time_slice.yield_if_spent()
        cluster.put(by_its_conditions(each) if isinstance(each, Node) else each)
    return Simulation(cluster, profiles, spec.profile)


async def what_if(
    simulation: Simulation, spec: PlacementSpec, progress: Progress | None = None
) -> Json:
    """Carry out a request in a simulation, and return the answer of `/v1/placements`."""
    await carry_out(simulation, spec, progress)
    outcome = await simulation.outcome()
    if spec.search_seconds and not outcome.fits:
        outcome = await _searched(simulation, spec, outcome, progress)
    if spec.all_or_nothing:
        outcome.withdraw_unless_all_fit()
    return answer_for(spec, outcome)


async def carry_out(simulation: Simulation, spec: PlacementSpec, progress: Progress | None) -> None:
    """Make a request's changes in a simulation, and let it settle."""
    if spec.changes_nodes:
        await _change_nodes_and_apply(simulation, spec, progress)
    else:
        await simulation.apply(spec.workloads, spec.objects)
        await simulation.settle(progress)


async def explain_first(simulation: Simulation, spec: PlacementSpec) -> Json:
    """Return the answer of `/v1/explain` for a request's first pod."""
    asked = [(each, copies) for each in spec.workloads for copies in each.copies]
    asked = [(each, copies) for each, copies in asked if copies.size or each.is_daemon_set]
    if not asked:
        raise invalid("holds no pod, and no workload with a replica", "pod")
    (workload, copies), *others = asked
    try:
        member = await simulation.first_pod(workload, copies, spec.objects)
    except Refused as refused:
        profile = simulation.api.profiles.named(spec.profile, copies.template.manifest["spec"])
        key = f"{workload.ref.namespace}/{copies.first_name or workload.ref.name}"
        nothing: Json = {"node": None, "feasible": [], "rejected": [], "devices": []}
        nothing["preemption"] = None
        answer = {"pod": key, "profile": profile.name, "message": str(refused), **nothing}
        warnings = []
    else:
        await look_up(member.profile.lookups, member.pod)
        answer = await explain(member.profile, simulation.cluster, member.pod)
        warnings = [*member.warnings, *answer["warnings"]]
    if others:
        warnings.append(f"only {answer['pod']} is explained; {len(others)} more came with it")
    warnings = [*spec.warnings, *simulation.warnings([workload.ref.namespace]), *warnings]
    return answer | {"warnings": list(dict.fromkeys(warnings))}


def answer_for(spec: PlacementSpec, outcome: Outcome) -> Json:
    """Return the answer of `/v1/placements`."""
    placed = sum(row["node"] is not None for row in outcome.placements)
    return {
        "fits": outcome.fits,
        "workloads": [each.as_json() for each in outcome.workloads.values()],
        "placements": outcome.placements,
        "placed": placed,
        "committed": spec.commit and placed > 0,
        "warnings": list(dict.fromkeys(spec.warnings) | outcome.warnings),
    }


async def _searched(
    first: Simulation, spec: PlacementSpec, outcome: Outcome, progress: Progress | None
) -> Outcome:
    """Return the outcome of the request under a search's assignment, if that is the better."""
    first.api.sandbox.writable()
    wanted, cluster = list(demand_of(first.involved)), emptied_of(first.involved, first.cluster)
    if not (proposals := await proposals_to_fit_more(wanted, cluster, spec.search_seconds)):
        return outcome
    second = first.again(first.api.profiles, spec.profile, Assignment(proposals))
    await carry_out(second, spec, progress)
    steered = await second.outcome()
    steered.warnings[NEEDS_THE_ASSIGNMENT] = None
    is_better = leaves_out_less(unplaced(list(demand_of(second.involved))), unplaced(wanted))
    return steered if is_better and steered.shortfall < outcome.shortfall else outcome


async def _change_nodes_and_apply(
    simulation: Simulation, spec: PlacementSpec, progress: Progress | None
) -> None:
    """In the order of a careful operator: cordon, add nodes, apply, and only then evict."""
    cluster = simulation.api.sandbox.writable()
    failing = _names(spec.fail_nodes, cluster, "failNodes")
    draining = [n for n in _names(spec.remove_nodes, cluster, "removeNodes") if n not in failing]
    leaving = {*failing, *draining}
    for index, node in enumerate(spec.add_nodes):
        if node.name in failing:
            raise invalid(
                f'"{node.name}" is also in failNodes; give it a new name', "addNodes", index
            )
        if cluster.node(node.name) and node.name not in leaving:
            simulation.api.warnings.append(f'addNodes replaces the existing node "{node.name}"')
    await simulation.cordon(draining)
    await simulation.fail(failing)
    if new := [node for node in spec.add_nodes if node.name not in leaving]:
        await simulation.add_nodes(new)
    if new or failing:
        await simulation.settle(progress)
    await simulation.apply(spec.workloads, spec.objects)
    await simulation.settle(progress)
    if draining:
        await simulation.evict_from(draining)
        await simulation.settle(progress)
    if successors := [node for node in spec.add_nodes if node.name in leaving]:
        await simulation.add_nodes(successors)
        await simulation.settle(progress)


def _names(entries: Sequence[str | NodeSelection], cluster: Cluster, field: str) -> dict[str, None]:
    """Return the nodes that the entries stand for. One that stands for none is a mistake."""
    names: dict[str, None] = {}
    for index, entry in enumerate(entries):
        if isinstance(entry, NodeSelection):
            nodes = Nodes(cluster)
            if not (found := nodes.names_at(nodes.matching(entry.selector).nonzero()[0])):
                raise invalid(f"no node matches {shown(entry.text)}", field, index)
            names |= dict.fromkeys(sorted(found))
        elif cluster.node(entry):
            names[entry] = None
        else:
            near = nearest(entry, list(islice(cluster.table.row_of, _MOST_COMPARED)))
            remedy = f'; did you mean "{near}"?' if near else ""
            raise invalid(f"there is no node {shown(entry)}{remedy}", field, index)
    return names
