"""Assumed objects, against a list of who has laid what over which object."""

import random

import pytest

from moorage.cluster.holds import Hold
from moorage.cluster.state import Cluster
from moorage.kube.manifests import Resource
from moorage.sdk import Kind
from tests.support import node, parsed, pod

THING = Kind("example.com/v1", "Thing", "things", namespaced=False)
MADE = ("settle", "seen")


def thing(name, version):
    return Resource(THING, {"metadata": {"name": name}, "version": version})


def shown(cluster):
    return {each["metadata"]["name"]: each["version"] for each in cluster.all(THING)}


@pytest.mark.parametrize("seed", range(20))
def test_readers_see_the_newest_assumed_version_and_else_the_stored_one(seed):
    rng, cluster = random.Random(seed), Cluster([parsed(node("a"))])
    stored, layers, holds, forks = {}, [], {}, []
    for step in range(150):
        name, who = rng.choice("xyz"), f"p{rng.randrange(5)}"
        action = rng.choice(["hold", "hold", "release", "settle", "seen", "gone", "put", "remove"])
        if action == "put":
            cluster.put(thing(name, step))
            stored[name] = step
        elif action == "remove":
            cluster.remove(THING, name)
            stored.pop(name, None)
        elif action == "hold" or who in holds:
            for layer in [each for each in layers if each[0] == who and action in MADE]:
                if action == "settle":
                    stored[layer[1]] = layer[2]
                layers = [each for each in layers if each[1] != layer[1] or each[2] > layer[2]]
            layers = [each for each in layers if each[0] != who]
            if action == "hold":
                names = rng.sample("xyz", rng.randrange(3))
                holds[who] = Hold(parsed(pod(who, on="a")), tuple(thing(n, step) for n in names))
                cluster.hold(holds[who])
                layers += [(who, each, step) for each in names]
            elif action == "seen":
                cluster.put(parsed(pod(holds.pop(who).pod.name, on="a")))
            elif action == "gone":
                cluster.remove_pod(holds.pop(who).pod.key)
            else:
                getattr(cluster, action)(holds.pop(who))
        expected = stored | {name: version for _, name, version in layers}
        assert shown(cluster) == expected
        assert (cluster.stored(THING, name) or {}).get("version") == stored.get(name)
        forks.append((cluster.fork(), expected, dict(stored), list(holds.values())))
    for fork, expected, beneath, open_holds in forks:
        assert shown(fork) == expected
        for hold in open_holds:
            fork.release(hold)
        assert shown(fork) == beneath
