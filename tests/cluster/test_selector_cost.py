"""The work of a decision does not grow with pods that it has nothing to do with."""

import cProfile
import tracemalloc

import pytest

from moorage.cluster.state import Cluster
from moorage.framework.cycle import decide
from moorage.kube import kinds
from moorage.kube.names import ZONE
from moorage.sdk import Selector
from moorage.sdk.kube import SelectorIndex
from tests.cluster import shapes
from tests.support import CONFIG, node, parsed, pod, profiles_of, with_plugins

SHAPES = [
    shapes.shared_labels,
    shapes.many_namespaces,
    shapes.services,
    shapes.exclusive_jobs,
    shapes.selected_namespaces,
    shapes.exclusive_namespaces,
]


@pytest.fixture(scope="module")
def profile():
    legacy = with_plugins(
        "SelectorSpread", "ServiceAffinity", ServiceAffinity={"affinityLabels": ["region"]}
    )
    return profiles_of(CONFIG | {"profiles": [legacy]}).select(None)


def calls_made_by(work):
    with cProfile.Profile() as profiler:
        work()
    return sum(entry.callcount for entry in profiler.getstats())


def cluster_of(shape, workloads):
    nodes = [node(f"n{i}", labels={ZONE: f"zone-{i % 3}"}) for i in range(20)]
    residents = shapes.residents(shape, workloads, [f"n{i}" for i in range(10)])
    return Cluster(parsed(each, [kinds.SERVICE, kinds.NAMESPACE]) for each in nodes + residents)


def place_and_remove(profile, cluster, shape, number):
    arriving = parsed(shapes.replica(shape, number, "arriving"))
    cluster.put_pod(arriving.on(decide(profile, cluster, arriving).node.name))
    cluster.remove_pod(arriving.key)


def itself(cluster):
    return cluster


def with_one_more_node(cluster):
    cluster.put(parsed(node(f"n{len(cluster.table.nodes)}")))
    return cluster


@pytest.mark.parametrize("where", [itself, Cluster.fork, with_one_more_node])
@pytest.mark.parametrize("shape", SHAPES)
def test_ten_times_the_workloads_cost_a_decision_no_more_calls(profile, shape, where):
    def calls(workloads):
        cluster = cluster_of(shape, workloads)
        place_and_remove(profile, where(cluster), shape, 0)
        return calls_made_by(lambda: place_and_remove(profile, where(cluster), shape, 7))

    assert calls(100) <= 1.1 * calls(10)


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(lambda n: shapes.shared_labels(n)[1], id="one label of three differs"),
        pytest.param(lambda n: {"a": str(n % 20), "b": str(n // 20)}, id="only the pair differs"),
        pytest.param(lambda n: {"a": "x", f"key-{n}": "x"}, id="only a key differs"),
    ],
)
def test_a_selector_index_tries_no_more_among_ten_times_the_selectors(labels):
    def calls(count):
        index = SelectorIndex()
        for number in range(count):
            index.add(Selector.of(labels(number)), number)
        assert index.matching(labels(7)) == [7]
        return calls_made_by(lambda: index.matching(labels(7)))

    assert calls(400) == calls(40)


def test_a_fork_that_gains_a_pod_does_not_copy_all_that_share_its_labels():
    def replica(name):
        return parsed(pod(name, labels={"tier": "web", "pod-name": name}, on=f"n{name[-2:]}"))

    def bytes_copied(pods):
        fork, arriving = Cluster(replica(f"p{i}") for i in range(pods)).fork(), replica("new")
        tracemalloc.start()
        try:
            fork.put_pod(arriving)
            return tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    assert bytes_copied(5000) <= bytes_copied(500)
