"""A simulation goes on from where it stands, and changes neither the state nor its forks."""

from moorage.cluster.state import Cluster
from moorage.simulation.simulation import Simulation
from moorage.simulation.workloads import Template
from tests.support import CONFIG, node, parsed, pod, profiles_of


def simulation_of(*objects):
    cluster = Cluster(map(parsed, objects))
    return cluster, Simulation(cluster, profiles_of(CONFIG))


async def apply(simulation, *pods):
    await simulation.apply([Template.of_pod(each, "unnamed") for each in pods], [])


async def scheduled(simulation, *pods):
    await apply(simulation, *pods)
    return {each.pod.name: each.node for each in await simulation.schedule()}


async def test_one_plain_pod_needs_no_fork(monkeypatch):
    _, simulation = simulation_of(node("a"))
    monkeypatch.delattr(Cluster, "fork")
    assert await scheduled(simulation, pod("x")) == {"x": "a"}


async def test_each_step_sees_the_ones_before_it_and_the_state_sees_none():
    cluster, simulation = simulation_of(node("a"))
    assert await scheduled(simulation, pod("x", "3")) == {"x": "a"}
    assert await scheduled(simulation, pod("y", "3")) == {"y": None}
    await simulation.add([parsed(node("b"))])
    await simulation.drain(["a"])
    assert await scheduled(simulation) == {"x": "b"}
    assert (list(cluster.table.row_of), len(cluster.pods)) == (["a"], 0)


async def test_forks_share_a_moment_and_nothing_after_it():
    cluster, simulation = simulation_of(node("a"))
    await apply(simulation, pod("pending", "1"))
    fork = simulation.fork()
    cluster.remove_node("a")
    assert await scheduled(fork, pod("x", "3")) == {"pending": "a", "x": "a"}
    assert await scheduled(simulation, pod("y", "3")) == {"pending": "a", "y": "a"}
