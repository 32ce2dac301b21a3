"""Seeded property tests: history leaves no trace in the state, and forks stay apart."""

import copy
import random

import pytest

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.framework.explain import explain
from moorage.kube import kinds
from moorage.kube.pod import Pod
from moorage.sdk import Nodes
from tests.support import CONFIG, node, parsed, profiles_of, recorded

KINDS = {kind.name: kind for kind in kinds.BUILT_IN}


@pytest.fixture(scope="module")
def cases():
    return recorded("decisions") + recorded("volumes")


class World:
    """A cluster that changes at random, beside the plain objects that it should equal."""

    def __init__(self, cases, seed):
        self.rng = random.Random(seed)
        # The cases use the same names, so one's objects are updates to another's.
        chosen = [*self.rng.sample(cases[:-10], 2), *self.rng.sample(cases[-10:], seed % 2)]
        self.stock = [each for case in chosen for each in case["cluster"]]
        self.asks = [ask["pod"] for case in chosen for ask in case["asks"]]
        self.profile = profiles_of(CONFIG | {"profiles": [chosen[0]["profile"]]}).select(None)
        self.cluster, self.objects = Cluster(), {}

    def fork(self):
        twin = copy.copy(self)
        twin.cluster, twin.objects = self.cluster.fork(), dict(self.objects)
        return twin

    def change(self, times):
        for _ in range(times):
            if self.objects and self.rng.random() < 0.25:
                kind, key = self.rng.choice(list(self.objects))
                del self.objects[kind, key]
                self.cluster.remove(kind, key)
            elif item := parsed(manifest := self.rng.choice(self.stock)):
                kind = KINDS[manifest["kind"]]
                self.objects[kind, kind.key(manifest)] = manifest
                self.cluster.put(item)

    def hold_and_release(self):
        if nodes := self.cluster.table.nodes:
            held = Pod.parse(copy.deepcopy(self.rng.choice(self.asks))).on(
                self.rng.choice(nodes).name
            )
            self.cluster.hold(Hold(held))
            self.cluster.release(Hold(held))

    async def assert_as_fresh(self):
        fresh = Cluster(
            map(parsed, self.rng.sample(list(self.objects.values()), len(self.objects)))
        )
        for manifest in self.rng.sample(self.asks, 6):
            pod = Pod.parse(copy.deepcopy(manifest))
            kept = await explain(self.profile, self.cluster, pod)
            assert kept == await explain(self.profile, fresh, pod)


@pytest.mark.parametrize("seed", range(12))
async def test_state_after_any_events_decides_as_state_built_afresh(cases, seed):
    world = World(cases, seed)
    for _ in range(20):
        world.change(world.rng.choice([1, 3, 10, 150]))
        world.hold_and_release()
        await world.assert_as_fresh()


@pytest.mark.parametrize("seed", range(8))
async def test_a_fork_and_its_parent_never_change_each_other(cases, seed):
    worlds = [World(cases, seed)]
    rng = worlds[0].rng
    worlds[0].change(200)
    for _ in range(12):
        if len(worlds) < 4:
            worlds.append(rng.choice(worlds).fork())
        rng.choice(worlds).change(rng.choice([2, 20]))
        for world in worlds:
            await world.assert_as_fresh()


@pytest.mark.parametrize("seed", range(3))
def test_ties_follow_names_as_nodes_come_and_go(seed):
    rng, clusters = random.Random(seed), [Cluster()]
    for _ in range(60):
        if rng.random() < 0.1:
            clusters.append(rng.choice(clusters).fork())
        cluster = rng.choice(clusters)
        for _ in range(rng.choice([1, 2, 10, 120])):
            if cluster.node(name := f"n{rng.randrange(80)}"):
                cluster.remove_node(name)
            else:
                cluster.put(parsed(node(name)))
        for nodes in map(Nodes, rng.sample(clusters, min(len(clusters), 2))):
            ranked = [nodes[at].name for at in nodes.name_ranks().argsort()]
            assert ranked == sorted(each.name for each in nodes)
