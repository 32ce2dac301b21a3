"""Answers to placement requests that change nothing: where would these pods go, and why?"""

from moorage.cluster.state import Cluster
from moorage.documents.faults import invalid, suggestion
from moorage.framework.explain import explain
from moorage.framework.external_data import look_up
from moorage.framework.pacing import TimeSlice
from moorage.framework.profile import Profiles
from moorage.placement.requests import PlacementSpec
from moorage.sdk import Json
from moorage.simulation.placement import Placement, unplace_unless_all_fit
from moorage.simulation.simulation import Progress, Simulation
from moorage.stores.interfaces import Informer


async def simulation_for(
    spec: PlacementSpec, profiles: Profiles, cluster: Cluster, informer: Informer
) -> Simulation:
    """Return a simulation of the cluster that a request brings, or else of the service's own."""
    profiles.select(spec.profile)
    if spec.cluster is None:
        informer.health().require_ready()
    else:
        cluster, time_slice = Cluster(), TimeSlice()
        for each in spec.cluster:
            await time_slice.yield_if_spent()
            cluster.put(each)
    return Simulation(cluster, profiles, spec.profile)


async def what_if(
    simulation: Simulation, spec: PlacementSpec, progress: Progress | None = None
) -> Json:
    """Carry out a request in a simulation, and return the answer of `/v1/placements`."""
    await simulation.apply(spec.templates, spec.objects)
    _require_nodes(simulation.cluster, spec.remove_nodes)
    await simulation.drain(spec.remove_nodes)
    for node in spec.add_nodes:
        if simulation.cluster.node(node.name):
            simulation.warnings.append(f'addNodes replaces the existing node "{node.name}"')
        await simulation.add([node])
    placements = await simulation.schedule(progress)
    if spec.all_or_nothing:
        unplace_unless_all_fit(placements)
    return answer_for(spec, placements, simulation.warnings)


async def explain_first(simulation: Simulation, spec: PlacementSpec) -> Json:
    """Return the answer of `/v1/explain` for a request's first pod."""
    if not (templates := [template for template in spec.templates if len(template)]):
        raise invalid("holds no pod, and no workload with a replica", "pod")
    first, *others = templates
    first.ordinals = first.ordinals and first.ordinals[:1]
    await simulation.apply([first], spec.objects)
    (placement,) = simulation.pending
    pod, profile = placement.pod, placement.profile
    warnings = [*spec.warnings, *simulation.warnings, *placement.warnings]
    if others:
        warnings.append(f"only {pod.key} is explained; {len(others)} more came with it")
    await look_up(profile.lookups, pod)
    answer = await explain(profile, simulation.cluster, pod)
    return answer | {"warnings": list(dict.fromkeys(warnings + answer["warnings"]))}


def answer_for(spec: PlacementSpec, placements: list[Placement], warnings: list[str]) -> Json:
    """Return the answer of `/v1/placements` for pods that have been decided."""
    rows, placed, warnings = [], 0, spec.warnings + warnings
    for each in placements:
        rows.append(each.as_json())
        placed += bool(each.node)
        warnings += each.warnings
    return {
        "placements": rows,
        "placed": placed,
        "committed": spec.commit and placed > 0,
        "warnings": list(dict.fromkeys(warnings)),
    }


def _require_nodes(cluster: Cluster, wanted: list[str]) -> None:
    for index, name in enumerate(wanted):
        if not cluster.node(name):
            names = list(cluster.table.row_of)
            remedy = suggestion(name, names) if 0 < len(names) <= 10 else "see /v1/nodes"
            raise invalid(f'there is no node "{name}"; {remedy}', "removeNodes", index)
