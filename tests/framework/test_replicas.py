"""Replicas are decided exactly as they would be one by one."""

import copy
import os
import zlib
from collections import Counter
from functools import cache, partial

import numpy as np
import pytest

from moorage.cluster.state import Cluster
from moorage.errors import PluginError
from moorage.framework.cycle import decide, hold_for
from moorage.framework.detail import detail_of
from moorage.framework.replicas import ReplicaScheduler
from moorage.kube.pod import Pod
from moorage.sdk import SKIP, Only, Plugin, Refusal, ReplicaScope, Selector, normalize
from moorage_plugins.node_resources.fit import NodeResourcesFit
from tests.differential.generate import nodes as random_nodes
from tests.differential.generate.dice import Dice
from tests.support import CONFIG, node, parsed, pod, profiles_of, recorded, with_plugins


def noise(*parts):
    return zlib.crc32(repr(parts).encode())


class ByName(Plugin):
    """Declares nothing, and reads the pod's name."""

    def filter_node(self, state, pod, node):
        return "unlucky" if noise(pod.name, node.name) % 5 == 0 else None

    def score_node(self, state, pod, node):
        return noise(node.name, pod.name) % 20


class TakingTurns(Plugin):
    """Declares nothing, and would notice a call too many or too few."""

    turn = 0

    def filter(self, state, pod, nodes):
        self.turn += 1
        return Refusal("not its turn", nodes.name_ranks() % 3 == self.turn % 3)


class OwnFit(NodeResourcesFit):
    """Reads more than the class whose scope it inherits."""

    def score(self, state, pod, nodes):
        return np.array([noise(pod.name, each.name) % 20 for each in nodes])


class Liked(Plugin):
    """Saves something in a pre step, and normalizes."""

    def replica_scope(self, pod):
        return ReplicaScope.NODES

    def pre_score(self, state, pod, nodes):
        state[self] = pod.requests.get("cpu", 0)
        return SKIP if pod.host_ports else None

    def score_node(self, state, pod, node):
        return noise(node.name, state[self]) % 1000

    def normalize_score(self, state, pod, scores):
        return normalize(scores)

    def annotate(self, state, pod, node):
        return {"example.com/cpu": str(state[self])}


class Narrowing(Plugin):
    def replica_scope(self, pod):
        return ReplicaScope.NODES

    def pre_filter(self, state, pod, nodes):
        return Only(frozenset(each.name for each in nodes if noise(each.name) % 4))


class Slots(Plugin):
    def replica_scope(self, pod):
        return ReplicaScope.REQUESTS

    def filter_node(self, state, pod, node):
        return f"full of {len(node.pods) % 2}" if len(node.pods) > 5 else None

    def score_node(self, state, pod, node):
        return noise(len(node.pods), node.requested.get("cpu")) % 50


class Fullest(Plugin):
    def replica_scope(self, pod):
        return ReplicaScope.REQUESTS

    def score(self, state, pod, nodes):
        return nodes.column(self, lambda node: len(node.pods), pods=True)

    def normalize_score(self, state, pod, scores):
        return normalize(scores)


class ByIndex(Plugin):
    def replica_scope(self, pod):
        return ReplicaScope.CLUSTER

    def pre_filter(self, state, pod, nodes):
        return "an odd one" if pod.labels.get("index", "0")[-1] == "3" else None


USERS = (ByName, TakingTurns, OwnFit, Liked, Narrowing, Slots, Fullest, ByIndex)


@cache
def cases():
    """Generated clusters, profiles and pods, which have every feature that plugins read."""
    return [case for name in ("decisions", "volumes", "differential") for case in recorded(name)]


def profile_of(profile, plugins):
    return next(iter(profiles_of(CONFIG | {"profiles": [profile]}, plugins)))


def story(seed, deciding):
    """Yield what is decided for replicas of a few pods, while the cluster changes round them."""
    dice = Dice(seed)
    case = copy.deepcopy(dice.choice(cases()))
    users = [plugin for plugin in USERS if dice.chance(0.2)]
    multi_point = case["profile"].setdefault("plugins", {}).setdefault("multiPoint", {})
    multi_point.setdefault("enabled", []).extend({"name": each.__name__} for each in users)
    profile = profile_of(case["profile"], users)
    watches = [kind for plugin in profile.plugins.values() for kind in plugin.watches]
    cluster = Cluster(filter(None, (parsed(each, watches) for each in case["cluster"])))
    placeable = [ask for ask in case["asks"] if ask["feasible"]] or case["asks"]
    asks = [*dice.some(placeable, 2, 2), dice.choice(case["asks"])]
    prototypes = [Pod.parse(ask["pod"]) for ask in asks]
    for each in prototypes:
        each.owner_selector = Selector.of(each.labels) if dice.chance(0.5) else None
    prototype, is_indexed, unrest = prototypes[0], dice.chance(0.3), dice.one(0, 0.05, 0.3)
    for i in range(60):
        if dice.chance(0.1):
            prototype = dice.choice(prototypes)
        if dice.chance(unrest):
            cluster = disturbed(dice, cluster, prototype, i)
        name = f"replica-{dice.randrange(i + 1) if dice.chance(0.03) else i}"
        replica = prototype.replica(name, {"index": str(i)} if is_indexed else None)
        filtered, _, chosen, score, _ = deciding(profile, cluster, replica)
        refusals = Counter(r.plugin for r in filtered.rejections for _ in r.at)
        if chosen:
            hold = hold_for(profile, cluster, filtered.state, replica, chosen)
            yield chosen.name, score, hold.annotations, refusals, filtered.passing.tolist()
            cluster.hold(hold)
            cluster.settle(hold)
        else:
            rejections = [(*each[:3], each.at.tolist()) for each in filtered.rejections]
            yield None, filtered.message(), detail_of(profile, replica, filtered), rejections


def disturbed(dice, cluster, prototype, serial):
    names, keys = sorted(cluster.table.names), sorted(cluster.pods)
    match dice.one("evict", "evict", "evict", "bind", "bind", "node", "lose", "nominate", "fork"):
        case "evict":
            for key in dice.some(keys, 1, 3):
                cluster.remove_pod(key)
        case "bind":
            cpu = dice.one(None, "300m")
            cluster.put(parsed(pod(f"other-{serial}", cpu, on=dice.choice(names))))
        case "node":
            cluster.put(parsed(random_nodes.node(dice, dice.one("new", dice.choice(names)))))
        case "lose" if len(names) > 1:
            cluster.remove_node(dice.choice(names))
        case "nominate":
            promised = prototype.replica("promised")
            promised.nominated_node_name = dice.choice(names)
            cluster.put(promised)
        case "fork":
            return cluster.fork()
    return cluster


@pytest.mark.parametrize("seed", range(int(os.environ.get("REPLICA_SEEDS", 30))))
def test_replicas_are_decided_as_one_by_one(seed):
    # The count of those to come is a hint, which may be missing or wrong.
    deciding = partial(ReplicaScheduler().decide, to_come=(0, 1, 5, 1000)[seed % 4])
    assert list(story(seed, deciding)) == list(story(seed, decide))


def placed(count, *plugins, nodes=50, cpu="1", announced=False):
    """Place so many replicas, and return the profile that counted its plugins' calls."""
    config = with_plugins(*(plugin.__name__ for plugin in plugins))
    profile, replicas, prototype = (
        profile_of(config, plugins),
        ReplicaScheduler(),
        Pod.parse(pod(cpu=cpu)),
    )
    cluster = Cluster(parsed(node(f"n{i}")) for i in range(nodes))
    for i in range(count):
        replica = prototype.replica(f"web-{i}")
        to_come = count - 1 - i if announced else 0
        if chosen := replicas.decide(profile, cluster, replica, to_come).node:
            cluster.put(replica.on(chosen.name))
    return profile


def test_a_plugin_is_asked_only_as_often_as_its_scope_requires():
    stats = placed(200, OwnFit, TakingTurns, nodes=100).stats
    assert stats["TaintToleration", "filter"].calls == 3
    assert 3 < stats["NodeResourcesFit", "filter"].calls < 50
    assert stats["OwnFit", "filter"].calls == stats["TakingTurns", "filter"].calls == 200


def test_replicas_that_are_known_to_wait_need_no_plain_cycle():
    stats = placed(10, announced=True).stats
    assert stats["TaintToleration", "filter"].calls == 1
    assert stats["NodeResourcesFit", "filter"].calls == 2


def test_a_refusal_repeats_unless_a_plugin_declares_nothing():
    assert placed(50, cpu="9").stats["InterPodAffinity", "preFilter"].calls == 3
    assert placed(50, ByName, cpu="9").stats["InterPodAffinity", "preFilter"].calls == 50


def test_a_plugin_with_outside_data_is_always_asked():
    class Priced(Plugin):
        def replica_scope(self, pod):
            return ReplicaScope.NODES

        async def lookup(self, pod): ...

        def filter(self, state, pod, nodes): ...

    assert placed(20, Priced).stats["Priced", "filter"].calls == 20


@pytest.mark.parametrize(
    "read",
    [
        pytest.param(lambda nodes: nodes.cluster.pod("default/web-0"), id="a pod"),
        pytest.param(lambda nodes: nodes.cluster.node("n0"), id="another node"),
        pytest.param(lambda nodes: nodes.named("n0"), id="a row by its name"),
    ],
)
def test_reading_past_the_scope_of_requests_is_an_error(read):
    class Nosy(Plugin):
        def replica_scope(self, pod):
            return ReplicaScope.REQUESTS

        def filter(self, state, pod, nodes):
            read(nodes)

    with pytest.raises(PluginError, match="Nosy"):
        placed(5, Nosy)


def test_a_scope_must_be_one():
    class Vague(Plugin):
        def replica_scope(self, pod):
            return "nodes"

        def filter(self, state, pod, nodes): ...

    with pytest.raises(PluginError, match="neither a ReplicaScope nor None"):
        placed(5, Vague)
