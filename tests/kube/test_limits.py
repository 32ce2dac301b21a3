"""Each limit admits its own number, refuses one more, and never touches what exists."""

import json

import pytest

from moorage.documents.faults import InvalidInput
from moorage.documents.source import Source, load_json
from moorage.kube import kinds, limits
from moorage.kube.affinity import PREFERRED, REQUIRED
from moorage.kube.kinds import BUILT_IN
from moorage.kube.manifests import parse_as
from moorage.placement.requests import read_placements
from moorage.stores.files import read_cluster
from tests.simulation.test_names import CLAIM, named
from tests.support import DATA, Service, node, pod, spread


def keyed(count, value="1"):
    return {f"example.com/k{i}": value for i in range(count)}


def node_terms(terms):
    return pod(affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})


def requiring(count=1, values=1):
    return {"matchExpressions": [{"key": "a", "operator": "In", "values": ["v"] * values}] * count}


def bare(**spec):
    return {"kind": "Pod", "metadata": {"name": "pod"}, "spec": {"containers": [], **spec}}


def with_ports(count):
    ports = [{"containerPort": number + 1} for number in range(count)]
    return pod(hostNetwork=True, containers=[{"ports": ports}])


def one_resource_each(count):
    return bare(containers=[{"resources": {"limits": {name: "1"}}} for name in keyed(count)])


PODS = {
    "MAX_LABELS": lambda n: pod(labels=keyed(n)),
    "MAX_CONTAINERS": lambda n: pod(initContainers=[{}] * (n - 1)),
    "MAX_RESOURCES": one_resource_each,
    "MAX_HOST_PORTS": with_ports,
    "MAX_VOLUMES": lambda n: pod(volumes=[{}] * n),
    "MAX_MONITORS": lambda n: pod(volumes=[{"rbd": {"monitors": ["m"] * n}}]),
    "MAX_TOLERATIONS": lambda n: pod(tolerations=[{}] * n),
    "MAX_GATES": lambda n: pod(schedulingGates=[{"name": "g"}] * n),
    "MAX_RESOURCE_CLAIMS": lambda n: pod(resourceClaims=[{"name": "c"}] * n),
    "MAX_SPREAD_CONSTRAINTS": lambda n: bare(topologySpreadConstraints=spread({}) * n),
    "MAX_AFFINITY_TERMS": lambda n: bare(
        affinity={"podAffinity": {REQUIRED: [{"topologyKey": "a"}] * n}}
    ),
    "MAX_LABEL_KEYS": lambda n: bare(nodeSelector=keyed(n)),
    "MAX_REQUIREMENTS": lambda n: node_terms([requiring(n - 1), requiring()]),
    "MAX_TERMS": lambda n: pod(affinity={"nodeAffinity": {PREFERRED: [{"weight": 1}] * n}}),
    "MAX_SELECTOR_VALUES": lambda n: node_terms([requiring(values=n - 1), requiring()]),
}


def read(body):
    return read_placements(Source(json.dumps(body).encode()), BUILT_IN)


def refusal(body):
    with pytest.raises(InvalidInput) as raised:
        read(body)
    return str(raised.value)


@pytest.mark.parametrize("name", PODS)
async def test_a_callers_pod(name):
    most, service = getattr(limits, name), Service([node("a")])
    words, over = f"the limit is {most:,}", PODS[name](most + 1)
    assert len((await service.post("/v1/placements", PODS[name](most)))["placements"]) == 1
    workload = named("Deployment", "web", template=over)
    for body in (over, workload, {"pods": [], "cluster": [over]}):
        assert words in refusal(body)
    assert words in (await service.verb("filter", over))["Error"]


@pytest.mark.parametrize("name", PODS)
def test_a_pod_that_exists_is_never_dropped(name, tmp_path):
    over = json.dumps(PODS[name](getattr(limits, name) + 1))
    (path := tmp_path / "cluster.json").write_text(over)
    (from_file,) = read_cluster([path], [kinds.POD])
    assert from_file.key == parse_as(kinds.POD, json.loads(over)).key == "default/pod"


@pytest.mark.parametrize(
    ("most", "build"),
    [
        (limits.MAX_LABELS, lambda n: node("a", labels=keyed(n - 1))),
        (limits.MAX_TAINTS, lambda n: node("a", taints=[{"key": "k", "effect": "NoExecute"}] * n)),
        (limits.MAX_NODE_RESOURCES, lambda n: node("a", room=keyed(n - 3))),
    ],
)
def test_a_callers_node(most, build):
    assert len(read({"pods": [], "addNodes": [build(most)]}).add_nodes) == 1
    for field in ("addNodes", "cluster"):
        assert f"the limit is {most:,}" in refusal({"pods": [], field: [build(most + 1)]})
    assert parse_as(kinds.NODE, build(most + 1)).name == "a"


def other(kind, **spec):
    return [pod(), {"kind": kind, "metadata": {"name": "x"}, "spec": spec}]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda: pod(extra="x" * 3 * 2**20), "the limit is 3 MiB"),
        (lambda: other("Service", selector=keyed(65)), "65 different label keys"),
        (
            lambda: other("PodDisruptionBudget", selector=requiring(501)),
            "501 selector requirements",
        ),
        (lambda: named("Job", "j", selector=requiring(501)), "501 selector requirements"),
        (lambda: named("StatefulSet", "s", volumeClaimTemplates=[CLAIM] * 501), "501 volumes"),
        (
            lambda: named("StatefulSet", "s", volumeClaimTemplates=[CLAIM] * 5, replicas=50_000),
            "250,000 claims",
        ),
        (
            lambda: named("Deployment", "d", volumes=[{"name": "x" * 20_000}], replicas=50_000),
            "MiB of copies; the limit is 512",
        ),
        (lambda: {"removeNodes": ["a"] * 20_001}, "removeNodes: has 20,001 nodes"),
        (lambda: [{"kind": f"Thing{i}"} for i in range(101)], "limit of 100 warnings"),
    ],
)
def test_other_limits(body, words):
    assert words in refusal(body())


@pytest.mark.parametrize("entry", [b"{},", b"[],", b"0,", b"- a\n", b"- - - -\n"])
def test_a_flood_of_tiny_values_is_refused_unparsed(entry):
    with pytest.raises(InvalidInput, match="too many values; the limit is 1,000,000, plus"):
        Source(entry * 3_000_000)


def test_real_bodies_of_any_length_have_few_enough_values():
    for path in (DATA / "wire").iterdir():
        compact = json.dumps(json.loads(path.read_text()), separators=(",", ":")).encode()
        assert sum(map(compact.count, b"{[,")) < len(compact) / 10
    copies = 16 * 2**20 // len(compact)
    assert len(load_json(b"[%b]" % b",".join([compact] * copies))) == copies
