"""Seeded property tests: each index gives what trying every pod or selector gives."""

import copy
import random
from collections import Counter

import pytest

from moorage.cluster import forkable, pod_counts
from moorage.cluster.state import Cluster
from moorage.kube import kinds
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.sdk import Nodes, Selector
from moorage.sdk.kube import Requirement, SelectorIndex
from tests.support import node, parsed, pod

# Pods and namespaces draw on the same few keys and values, so that mixing them up would show.
KEYS, VALUES = ["a", "b", "c"], ["x", "y", ""]
NAMESPACES, NODES = ["x", "y", "z"], [f"n{i}" for i in range(5)]
NAME = "kubernetes.io/metadata.name"


@pytest.fixture(autouse=True)
def low_limits(monkeypatch):
    """Make a few pods enough to shard postings and to push counts out."""
    monkeypatch.setattr(forkable, "_MOST_UNSHARDED", 3)
    monkeypatch.setattr(pod_counts, "_MOST_BYTES", 30 * 4096)


def some(rng, items, least=0):
    return rng.sample(items, rng.randint(least, len(items)))


def labels(rng):
    return {key: rng.choice(VALUES) for key in some(rng, KEYS)}


def label_selector(rng, keys=KEYS):
    expressions = []
    for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 5])):
        operator = rng.choice(["In", "NotIn", "NotIn", "Exists", "DoesNotExist"])
        values = rng.sample(VALUES, rng.randint(1, 2)) if operator.endswith("In") else []
        expressions.append({"key": rng.choice(keys), "operator": operator, "values": values})
    return {"matchExpressions": expressions}


def term(rng):
    optional = {
        "namespaces": some(rng, NAMESPACES),
        "namespaceSelector": label_selector(rng, [*KEYS, NAME]),
        rng.choice(["matchLabelKeys", "mismatchLabelKeys"]): [rng.choice(KEYS)],
    }
    selector = label_selector(rng) if rng.random() < 0.95 else None
    chosen = dict(some(rng, list(optional.items())))
    return {"topologyKey": rng.choice(KEYS[:2]), "labelSelector": selector, **chosen}


class World:
    """A cluster that changes at random, beside a plain list of what it should hold."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.terms = [term(rng) for _ in range(8)]
        self.cluster, self.pods, self.namespaces = Cluster(), {}, {}
        # The same questions come again, so that counts which were kept are checked too.
        selectors = [each.pods for _ in range(8) for each in self.new_pod().affinity_terms]
        self.queries = [(rng.sample(selectors, 1 + i % 3 // 2), i % 2 == 0) for i in range(15)]

    def fork(self):
        twin = copy.copy(self)
        twin.cluster = self.cluster.fork()
        twin.pods, twin.namespaces = dict(self.pods), dict(self.namespaces)
        return twin

    def new_pod(self):
        rng = self.rng
        preferred = [
            {"weight": rng.choice([1, 2]), "podAffinityTerm": each}
            for each in rng.choices(self.terms, k=rng.randrange(3))
        ]
        terms = {REQUIRED: rng.choices(self.terms, k=rng.randrange(3)), PREFERRED: preferred}
        affinity = {rng.choice(["podAffinity", "podAntiAffinity"]): terms}
        manifest = pod(f"p{rng.randrange(10)}", "1m", labels(rng), rng.choice(NODES))
        manifest["spec"]["affinity"] = affinity
        manifest["metadata"]["namespace"] = rng.choice(NAMESPACES)
        if rng.random() < 0.2:
            manifest["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
        return parsed(manifest)

    def change(self):
        rng, cluster = self.rng, self.cluster
        match rng.choices(["put", "remove", "node", "namespace"], [6, 2, 3, 1])[0]:
            case "put":  # Names repeat, so this also changes labels, terms and nodes.
                cluster.put(new := self.new_pod())
                self.pods[new.key] = new
            case "remove" if self.pods:
                cluster.remove_pod(self.pods.pop(rng.choice(list(self.pods))).key)
            case "node":
                if cluster.node(name := rng.choice(NODES)) and rng.random() < 0.5:
                    cluster.remove_node(name)
                else:
                    cluster.put(parsed(node(name)))
            case "namespace":
                if (name := rng.choice(NAMESPACES)) in self.namespaces and rng.random() < 0.3:
                    del self.namespaces[name]
                    cluster.remove(kinds.NAMESPACE, name)
                else:
                    self.namespaces[name] = labels(rng)
                    metadata = {"name": name, "labels": self.namespaces[name]}
                    manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
                    cluster.put(parsed(manifest, [kinds.NAMESPACE]))

    def selects(self, selector, one):
        of_namespace = self.namespaces.get(one.namespace, {}) | {NAME: one.namespace}
        return selector.matches(one.labels, one.namespace, of_namespace)

    def assert_counts(self, counts, pods):
        on = Counter(each.node_name for each in pods)
        assert counts.tolist() == [on[each.name] for each in Nodes(self.cluster)]

    def assert_pods_are_found(self):
        for selectors, terminating in self.rng.sample(self.queries, 5):
            pods = [each for each in self.pods.values() if self.selects(selectors[0], each)]
            assert Counter(self.cluster.pods_matching(selectors[0])) == Counter(pods)
            pods = [each for each in pods if self.selects(selectors[-1], each)]
            counts = Nodes(self.cluster).count(*selectors, terminating=terminating)
            self.assert_counts(counts, [p for p in pods if terminating or not p.terminating])

    def assert_terms_are_found(self):
        arriving, nodes = self.new_pod(), Nodes(self.cluster)
        by_term, by_effect = {}, {}
        for resident in self.pods.values():
            for each in resident.affinity_terms:
                if self.selects(each.pods, arriving):
                    effect = each.topology_key, each.anti, each.weight
                    by_term.setdefault(each, []).append(resident)
                    by_effect.setdefault(effect, []).append(resident)
        assert Counter(self.cluster.terms_selecting(arriving)) == Counter(list(by_term))
        for each, users in by_term.items():
            self.assert_counts(nodes.count_using(each), users)
        counted = nodes.count_terms_selecting(arriving)
        for effect in counted.keys() | by_effect.keys():
            self.assert_counts(counted[effect], by_effect.get(effect, []))


@pytest.mark.parametrize("seed", range(8))
def test_pods_and_terms_are_found_through_changes_and_forks(seed):
    worlds = [World(seed)]
    rng = worlds[0].rng
    for _ in range(40):
        if rng.random() < 0.3:
            worlds = [*rng.sample(worlds, min(len(worlds), 2)), rng.choice(worlds).fork()]
        changing = rng.choice(worlds)
        for _ in range(rng.choice([1, 1, 3, 20])):
            changing.change()
        for world in some(rng, worlds, 1):
            world.assert_pods_are_found()
            world.assert_terms_are_found()


@pytest.mark.parametrize("seed", range(6))
def test_selectors_are_found_through_changes_and_forks(seed):
    rng = random.Random(seed)
    stock = [(Selector.parse(label_selector(rng)), rng.randrange(20)) for _ in range(40)]
    indexes = [(SelectorIndex(), set())]
    for _ in range(300):
        index, entries = rng.choice(indexes)
        if rng.random() < 0.02:
            indexes.append((index.fork(), set(entries)))
        entry = rng.choice(stock)
        if rng.random() < 0.5:
            index.add(*entry)
            entries.add(entry)
        else:
            index.discard(*entry)
            entries.discard(entry)
        (index, entries), asked = rng.choice(indexes), labels(rng)
        expected = [number for selector, number in entries if selector.matches(asked)]
        assert sorted(index.matching(asked)) == sorted(expected)


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        pytest.param(2000, 1, id="more keys than a path takes"),
        pytest.param(10, 100, id="more combinations than are filed"),
    ],
)
def test_a_selector_too_large_to_file_whole_still_matches_exactly(keys, values):
    allowed = tuple(map(str, range(values)))
    selector = Selector(tuple(Requirement(f"k{i}", "In", allowed) for i in range(keys)))
    index = SelectorIndex()
    index.add(selector, "it")
    meeting = {f"k{i}": allowed[-1] for i in range(keys)}
    assert index.matching(meeting) == ["it"]
    assert index.matching(meeting | {f"k{keys - 1}": "other"}) == []
    index.discard(selector, "it")
    assert index.matching(meeting) == []


def test_found_objects_can_be_counted_and_read_twice_however_many_there_are():
    def namespace(name):
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        return parsed(manifest, [kinds.NAMESPACE])

    cluster = Cluster(map(namespace, "abcdef"))
    found = cluster.find(kinds.NAMESPACE, lambda each: "all", "all")
    assert len(found) == len(list(found)) == len(list(found)) == 6
