"""A simulation goes on from where it stands, and never changes the state."""

from moorage.cluster.state import Cluster
from moorage.simulation.simulation import Simulation
from moorage.simulation.workloads import Workload
from tests.support import CONFIG, node, parsed, pod, profiles_of


def simulation_of(*objects):
    cluster = Cluster(map(parsed, objects))
    return cluster, Simulation(cluster, profiles_of(CONFIG))


async def settled(simulation, *pods):
    await simulation.apply([Workload.of_pod(each, "unnamed") for each in pods])
    await simulation.settle()
    rows = (await simulation.outcome()).placements
    return {row["pod"].removeprefix("default/"): row["node"] for row in rows}


async def test_one_plain_pod_needs_no_fork(monkeypatch):
    _, simulation = simulation_of(node("a"))
    monkeypatch.delattr(Cluster, "fork")
    assert await settled(simulation, pod("x")) == {"x": "a"}


async def test_each_step_sees_the_ones_before_it_and_the_state_sees_none():
    cluster, simulation = simulation_of(node("a"))
    assert await settled(simulation, pod("x", "3")) == {"x": "a"}
    assert await settled(simulation, pod("y", "3")) == {"x": "a", "y": None}
    await simulation.add_nodes([parsed(node("b"))])
    assert await settled(simulation) == {"x": "a", "y": "b"}
    assert (list(cluster.table.row_of), len(cluster.pods)) == (["a"], 0)


async def test_asking_again_starts_from_the_same_moment():
    cluster, simulation = simulation_of(node("a"))
    again = simulation.again(profiles_of(CONFIG))
    cluster.remove_node("a")
    assert await settled(simulation, pod("x", "3")) == {"x": "a"}
    assert await settled(again, pod("y", "3")) == {"y": "a"}
