"""A user's own `GroupPlugin`, and what the configuration says of such plugins."""

import pytest

from examples.gangs import pairs
from moorage.documents.faults import InvalidInput
from moorage.sdk import Plugin, Selector
from moorage.sdk.kube import Requirement
from tests.gangs.scenes import RACK, ask, gang, hosts, nodes, racks
from tests.support import CONFIG, Service, configured, enabled, pod, with_plugins


class Pairs(pairs.Pairs):
    def domains(self, pods, nodes, placed):
        return [Selector().also([Requirement(RACK, "In", (rack,))]) for rack in "cb"]


PAIR = [pod(f"red-{i}", "4", {"pair": "red"}) for i in range(2)]


async def test_a_users_plugin_names_the_groups_and_their_domains():
    options = {"profile": with_plugins("Pairs"), "plugins": [Pairs]}
    answer = await ask(racks(a=2, b=2, c=1), *PAIR, **options)
    assert hosts(answer.nodes, "red") == ["b0", "b1"]
    assert not hosts((await ask(racks(a=2, b=1), *PAIR, **options)).nodes, "red")


async def test_a_users_filter_judges_every_member_of_a_plan():
    class OneEach(Plugin):
        def filter_node(self, state, pod, node):
            return "taken" if node.pods else None

    options = {"profile": with_plugins("Gang", "OneEach"), "plugins": [OneEach]}
    assert not hosts((await ask(nodes(2), *gang("red", [1, 2, 1]), **options)).nodes, "red")
    assert (await ask(nodes(3), *gang("red", [1, 2, 1]), **options)).fits


@pytest.mark.parametrize("method", ["group_of", "min_members", "domains"])
async def test_a_wrong_result_names_the_plugin_and_its_method(method):
    wrong = type("Wrong", (Pairs,), {method: lambda self, *_: [1.5]})
    service = Service(racks(b=2), plugins=[wrong])
    reply = await service.http.post("/v1/placements", json={"pods": PAIR})
    assert reply.status_code == 500
    assert "Wrong" in reply.json()["detail"]
    assert method in reply.json()["detail"]


def test_a_profile_has_one_group_plugin():
    with pytest.raises(InvalidInput, match="Gang and Pairs each say what a gang is"):
        configured(CONFIG | {"profiles": [with_plugins("Gang", "Pairs")]}, [Pairs])


def test_planning_without_resources_is_warned_of():
    profile = {"plugins": {"multiPoint": enabled("Gang", disabled=["NodeResourcesFit"])}}
    [warning] = configured(CONFIG | {"profiles": [profile]}).warnings
    assert "Gang plans without NodeResourcesFit" in str(warning)


@pytest.mark.parametrize("args", [{"reserveAfter": "-1s"}, {"reserveAfter": 5}, {"tiers": ["a b"]}])
def test_a_bad_argument_is_named(args):
    with pytest.raises(InvalidInput, match=next(iter(args))):
        configured(CONFIG | {"profiles": [with_plugins("Gang", Gang=args)]})
