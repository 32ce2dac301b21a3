"""What InterPodAffinity says beside its decisions, which `test_recorded.py` checks."""

import pytest

from tests.simulation.scenes import TWO, app, ask
from tests.support import Service, affinity, node, pod

WEB = {"app": "web"}
UNLABELLED = node("c") | {"metadata": {"name": "c"}}
RESERVED = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}


async def test_nodes_that_escape_anti_affinity_are_counted_in_a_warning():
    apart = app(replicas=4, each={"affinity": affinity(WEB, anti=True)})
    answer = await ask([*TWO, UNLABELLED], apart)
    assert (answer.fits, sorted(answer.nodes.values()).count("c") > 1) == (True, True)
    assert answer.warnings == (
        "1 node(s) lack the label kubernetes.io/hostname, so anti-affinity by that topologyKey "
        "keeps no pods apart on them"
    )


@pytest.mark.parametrize("route", ["explain", "placements"])
async def test_a_mistyped_topology_key_is_named(route):
    apart = pod(affinity=affinity(WEB, "kubernetes.io/host", anti=True))
    body = {"pod": apart} if route == "explain" else {"pods": [apart], "commit": True}
    [warning] = (await Service(TWO).post(f"/v1/{route}", body))["warnings"]
    assert warning.startswith("2 node(s) lack the label kubernetes.io/host,")


@pytest.mark.parametrize(
    ("nodes", "wish"),
    [
        (TWO, affinity(WEB, anti=True)),
        ([*TWO, UNLABELLED | {"spec": {"taints": [RESERVED]}}], affinity(WEB, anti=True)),
        ([*TWO, UNLABELLED], affinity(WEB, anti=True, weight=10)),
        ([*TWO, UNLABELLED], affinity(WEB)),
    ],
)
async def test_a_rule_that_holds_or_is_only_a_wish_gives_no_warning(nodes, wish):
    answer = await ask(nodes, app(replicas=2, each={"affinity": wish}))
    assert (answer.fits, answer.warnings) == (True, "")
