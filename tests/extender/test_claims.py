"""The verbs and answers for pods whose devices kube-scheduler allocates."""

import pytest

from moorage.extender import unread_classes
from moorage.extender.refused_binds import REASON
from moorage.kube import kinds
from moorage.sdk import Plugin, Refusal
from tests.support import Service, node, parsed, pod, until, with_plugins, with_uid

CLAIMING = with_uid(pod(resourceClaims=[{"name": "gpus", "resourceClaimName": "unseen"}]))
EXTENDED = pod(limits={"example.com/gpu": "1"})
FORBIDDEN, UNSERVED = "a permission is missing", kinds.unserved(kinds.DEVICE_CLASS)


class Picky(Plugin):
    async def pre_bind(self, state, pod, node):
        assert node.name != "breaking"
        return Refusal("not here") if node.name == "refusing" else None


def attached(mode="advise"):
    nodes = map(node, ("refusing", "breaking", "willing"))
    return Service(nodes, with_plugins("Picky", Moorage={"mode": mode}), [Picky], attached=True)


async def passing(service, manifest, *names):
    return (await service.verb("filter", manifest, list(names)))["NodeNames"]


@pytest.mark.parametrize("mode", ["advise", "decide"])
@pytest.mark.parametrize("name", ["refusing", "breaking"])
async def test_the_node_of_a_refused_bind_fails_one_filter(mode, name):
    service = attached(mode)
    assert "Picky" in await service.bind(CLAIMING, name)
    reply = await service.verb("filter", CLAIMING, [name])
    assert (reply["NodeNames"], reply["FailedAndUnresolvableNodes"]) == ([], {name: REASON})
    assert await passing(service, CLAIMING, name) == [name]


@pytest.mark.parametrize("mode", ["advise", "decide"])
async def test_other_nodes_still_pass_after_a_refused_bind(mode):
    service = attached(mode)
    await service.bind(CLAIMING, "refusing")
    assert await passing(service, CLAIMING, "refusing", "willing") == ["willing"]


@pytest.mark.parametrize(
    ("refused", "asked"),
    [
        pytest.param(pod(), pod(), id="a pod without claims"),
        pytest.param(CLAIMING, with_uid(CLAIMING, "2"), id="a new pod of the same name"),
    ],
)
async def test_a_refused_bind_does_not_count_against(refused, asked):
    service = attached()
    await service.bind(refused, "refusing")
    assert await passing(service, asked, "refusing") == ["refusing"]


async def test_a_pod_whose_claims_cannot_move_is_woken_to_try_the_node_again():
    async with attached() as service:
        await service.bind(CLAIMING, "refusing")
        service.cluster.put(parsed(CLAIMING))
        assert await passing(service, CLAIMING, "refusing") == []
        await until(lambda: service.store.woken == ["pod"])


@pytest.mark.parametrize(
    ("asked", "why", "warns"),
    [
        pytest.param(pod(), FORBIDDEN, False, id="a plain pod misses nothing"),
        pytest.param(EXTENDED, FORBIDDEN, True, id="an unseen class may back a resource"),
        pytest.param(EXTENDED, UNSERVED, False, id="without the API no class backs a resource"),
        pytest.param(CLAIMING, UNSERVED, True, id="claims may be in an older version of the API"),
    ],
)
async def test_an_answer_warns_of_lacking_devices_if_they_could_change_it(asked, why, warns):
    service = attached()
    service.store.lacking = lambda: {kinds.DEVICE_CLASS: why}
    answer = await service.post("/v1/placements", {"pods": [asked]})
    assert any(why in each for each in answer["warnings"]) == warns


@pytest.mark.parametrize(
    ("room", "why", "is_told"),
    [
        pytest.param({}, FORBIDDEN, True, id="an unseen class may back the resource"),
        pytest.param({}, None, False, id="no class does"),
        pytest.param({}, UNSERVED, False, id="there can be no class"),
        pytest.param({"example.com/gpu": "1"}, FORBIDDEN, False, id="the node counts it itself"),
    ],
)
async def test_a_refusal_says_so_if_unread_classes_may_be_its_cause(room, why, is_told):
    service = Service([node("a", room=room)], attached=True)
    service.store.lacking = lambda: {kinds.DEVICE_CLASS: why} if why else {}
    reply = await service.verb("filter", pod(limits={"example.com/gpu": "2"}))
    expected = "Insufficient example.com/gpu" + f", {unread_classes.REASON}" * is_told
    assert reply["FailedAndUnresolvableNodes"] == {"a": expected}
