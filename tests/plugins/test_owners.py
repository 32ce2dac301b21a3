"""A seeded property test: a pod's Services are those that trying every one finds."""

import random

import pytest

from moorage.cluster.state import Cluster
from moorage.kube import kinds
from moorage.sdk import Selector
from moorage_plugins.owners import services_of
from tests.support import parsed, pod


@pytest.mark.parametrize("seed", range(4))
def test_a_pods_services_are_found_through_changes_and_forks(seed):
    rng, worlds = random.Random(seed), [(Cluster(), {})]

    def labels():
        return {key: rng.choice(["x", ""]) for key in rng.sample("abc", rng.randrange(4))}

    for _ in range(200):
        cluster, selectors = rng.choice(worlds)
        if rng.random() < 0.02:
            worlds.append((cluster.fork(), dict(selectors)))
        namespace, name = rng.choice(["default", "other"]), f"s{rng.randrange(12)}"
        if rng.random() < 0.2:
            selectors.pop((namespace, name), None)
            cluster.remove(kinds.SERVICE, f"{namespace}/{name}")
        else:
            selectors[namespace, name] = selector = labels()
            service = {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"namespace": namespace, "name": name},
                "spec": {"selector": selector},
            }
            cluster.put(parsed(service, [kinds.SERVICE]))
        (cluster, selectors), asked = rng.choice(worlds), labels()
        assert services_of(parsed(pod(labels=asked)), cluster) == [
            (name, Selector.of(selector))
            for (namespace, name), selector in sorted(selectors.items())
            if namespace == "default" and selector and selector.items() <= asked.items()
        ]
