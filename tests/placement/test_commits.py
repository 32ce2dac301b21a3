"""What a commit stores beside its pods, and how commits share the service."""

import asyncio
from dataclasses import replace

import pytest
from typing_extensions import TypedDict

from moorage.sdk import Kind, Plugin
from moorage.sdk.kube import kinds
from tests.support import (
    LOCAL,
    Service,
    claim,
    enabled,
    node,
    parsed,
    pod,
    until,
    user,
    volume,
    workload,
)

STORAGE = [node("a"), LOCAL, volume("small", "1Gi", "a"), volume("large", "5Gi", "a")]


def with_scratch(name, size="1Gi", cpu="100m"):
    template = {"spec": claim("", size)["spec"]}
    return pod(name, cpu, volumes=[{"name": "tmp", "ephemeral": {"volumeClaimTemplate": template}}])


async def commit(service, *pods, **more):
    answer = await service.post("/v1/placements", {"pods": pods, "commit": True, **more})
    return [row["node"] for row in answer["placements"]]


def written(service, kind):
    """Return the names of what the store has, once memory is seen to show no more than that."""
    names = sorted(each.manifest["metadata"]["name"] for each in service.database.objects([kind]))
    seeded = {each["metadata"]["name"] for each in service.seeded if each["kind"] == kind.name}
    assert {key.rpartition("/")[2] for key in service.cluster.keys(kind)} == {*names, *seeded}
    return names


async def test_an_ephemeral_claim_goes_with_its_pod_and_a_stateful_sets_stays():
    service = Service(STORAGE)
    database = workload("StatefulSet", volumeClaimTemplates=[claim("data")])
    assert await commit(service, database, with_scratch("job", "5Gi")) == ["a", "a"]
    assert written(service, kinds.CLAIM) == ["data-web-0", "job-tmp"]
    for name in ("web-0", "job"):
        assert (await service.http.delete(f"/v1/pods/default/{name}")).is_success
    assert written(service, kinds.CLAIM) == ["data-web-0"]
    assert await commit(service, with_scratch("job", "9Gi")) == [None]


async def test_an_ephemeral_claim_that_another_pod_uses_outlives_its_own():
    service = Service(STORAGE)
    await commit(service, with_scratch("job"), user("reader", "job-tmp"))
    await service.http.delete("/v1/pods/default/job")
    assert written(service, kinds.CLAIM) == ["job-tmp"]


async def test_only_the_claims_of_placed_pods_are_stored_and_those_that_were_sent():
    service = Service(STORAGE)
    batch = [with_scratch("fits"), with_scratch("too-big", cpu="9"), claim("sent")]
    assert await commit(service, *batch) == ["a", None]
    assert written(service, kinds.CLAIM) == ["fits-tmp", "sent"]
    assert await commit(service, with_scratch("too-big", cpu="9"), claim("unused")) == [None]
    assert written(service, kinds.CLAIM) == ["fits-tmp", "sent"]


class Doorman(Plugin):
    """Keeps the pod named first waiting in permit until the test gives a verdict."""

    verdict = None

    async def permit(self, state, pod, node):
        return await self.verdict if pod.name == "first" else None


@pytest.mark.parametrize("verdict", [None, "refused"])
async def test_a_second_user_keeps_the_storage_that_a_refused_commit_brought(verdict):
    Doorman.verdict = asyncio.Future()
    service = Service([node("a")], plugins=[Doorman])
    brought = [LOCAL, volume("disk", "1Gi", "a"), claim("shared"), claim("other")]
    first = asyncio.create_task(commit(service, user("first", "shared"), *brought))
    await until(lambda: service.cluster.holds)
    assert await commit(service, user("second", "shared")) == ["a"]
    Doorman.verdict.set_result(verdict)
    assert await first == [None if verdict else "a"]
    assert [written(service, k) for k in (kinds.CLAIM, kinds.VOLUME, kinds.STORAGE_CLASS)] == [
        ["shared"] if verdict else ["other", "shared"],
        ["disk"],
        ["local"],
    ]


TICKET = Kind("example.com/v1", "Ticket", "tickets")


class Tickets(Plugin):
    """Gives out two tickets in all, as objects."""

    watches = (TICKET,)

    def pre_filter(self, state, pod, nodes):
        return "sold out" if len(list(state.cluster.all(TICKET))) >= 2 else None

    def assumed_objects(self, state, pod, node):
        yield TICKET, {"metadata": {"name": pod.name}, "node": node.name}

    def permit(self, state, pod, node):
        return "no" if pod.name == "refused" else None


async def test_a_plugins_objects_count_in_a_what_if_and_are_stored_with_a_commit():
    service, pods = Service([node("a")], plugins=[Tickets]), [pod("x"), pod("y"), pod("z")]
    assert await commit(service, *pods, commit=False) == ["a", "a", None]
    assert await commit(service, pod("refused")) == [None]
    assert written(service, TICKET) == []
    assert await service.bind(pod("bound"), "a") == ""
    assert await commit(service, *pods) == ["a", None, None]
    assert written(service, TICKET) == ["bound", "x"]
    assert service.cluster.get(TICKET, "default/x")["node"] == "a"


@pytest.mark.parametrize(
    ("result", "words"),
    [
        ((kinds.SERVICE, {"metadata": {"name": "x"}}), "a kind that it does not watch"),
        ((TICKET, {"metadata": {}}), "failed at reserve"),
    ],
)
async def test_a_plugin_cannot_assume_what_could_not_be_loaded_again(result, words):
    wrong = type("Wrong", (Tickets,), {"assumed_objects": lambda *_: [result]})
    service = Service([node("a")], plugins=[wrong])
    assert words in await service.bind(pod(), "a")
    assert service.pods_on("a") == []


async def test_others_are_answered_while_a_large_commit_takes_its_holds():
    service = Service([node(f"n{i}", room={"pods": "100"}) for i in range(10)])
    committing = asyncio.create_task(commit(service, workload(cpu="1m", replicas=1000)))
    seen = set()
    while not committing.done():
        seen.add(len(service.cluster.holds))
        await asyncio.sleep(0)
    assert all(committing.result())
    assert len(seen - {0, 1000}) >= 3


async def test_of_two_batches_that_want_the_same_room_one_gets_it(monkeypatch):
    monkeypatch.setattr("moorage.framework.pacing.SLICE_SECONDS", -1)
    service = Service([node("a", "30")])
    batches = (workload(name=name, replicas=20) for name in "xyz")
    answers = await asyncio.gather(*(commit(service, each, allOrNothing=True) for each in batches))
    assert sorted(nodes.count("a") for nodes in answers) == [0, 0, 20]
    assert (len(service.pods_on("a")), service.cluster.holds) == (20, {})


async def test_a_bind_plugins_refusal_takes_back_a_whole_batch():
    undone = []

    class Picky(Plugin):
        def bind(self, state, pod, binding):
            return "not this one" if pod.name == "web-1" else None

        def unreserve(self, state, pod, node):
            undone.append(pod.name)

    profile = {"plugins": {"bind": enabled("Picky", disabled=["*"]), "reserve": enabled("Picky")}}
    service = Service([node("a")], profile, [Picky])
    assert await commit(service, workload(replicas=3), allOrNothing=True) == [None] * 3
    assert (undone, len(service.cluster.pods)) == (["web-2", "web-1", "web-0"], 0)


def default_class(name, created=None, mark="storageclass.kubernetes.io"):
    annotations = {f"{mark}/is-default-class": "true"}
    metadata = {"name": name, "annotations": annotations, "creationTimestamp": created}
    return LOCAL | {"metadata": metadata}


OLD, NEW = "2025-01-01T00:00:00Z", "2026-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        pytest.param([default_class("a", OLD), default_class("right", NEW)], [], id="the newest"),
        pytest.param([default_class("z", OLD), default_class("right", OLD)], [], id="first name"),
        pytest.param(
            [default_class("right", OLD, "storageclass.beta.kubernetes.io")], [], id="beta"
        ),
        pytest.param([default_class("a", NEW)], [default_class("right")], id="one sent along"),
    ],
)
async def test_a_claim_without_a_class_gets_the_default_one(stored, sent):
    classless = claim("data")
    del classless["spec"]["storageClassName"]
    service = Service([node("a"), *stored])
    await commit(service, pod(), classless, *sent)
    assert service.cluster.get(kinds.CLAIM, "default/data")["spec"]["storageClassName"] == "right"


async def test_objects_that_were_not_stored_are_mentioned():
    answer = await Service(STORAGE).post("/v1/placements", {"pods": [claim("x")], "commit": True})
    assert answer["warnings"] == [
        "no pod was placed, so the objects sent with them were not stored"
    ]


async def test_an_ephemeral_claim_has_one_volume_whoever_names_it():
    service = Service(
        [node("a"), node("b"), LOCAL, volume("v", "1Gi", "a"), volume("w", "1Gi", "b")]
    )
    assert await commit(service, with_scratch("job"), user("reader", "job-tmp")) == ["a", "a"]


class Seats(Doorman):
    """Lists its pods in one shared object, which has two seats."""

    watches = (TICKET,)

    def pre_filter(self, state, pod, nodes):
        return "full" if len(state.cluster.get(TICKET, "default/pool")["seated"]) >= 2 else None

    def assumed_objects(self, state, pod, node):
        pool = state.cluster.get(TICKET, "default/pool")
        yield TICKET, pool | {"seated": [*pool["seated"], pod.name]}


def pool(*seated):
    kind = {"apiVersion": TICKET.api_version, "kind": TICKET.name}
    return kind | {"metadata": {"name": "pool"}, "seated": list(seated)}


async def test_an_older_assumed_version_does_not_hide_what_the_watch_brought():
    service = Service([node("a"), pool()], plugins=[Seats], attached=True)
    assert [await service.bind(pod(name), "a") for name in "xy"] == ["", ""]
    for event in (pool("x", "y"), pod("y", on="a")):
        service.cluster.put(parsed(event, [TICKET]))
    assert "full" in await service.bind(pod("z"), "a")


async def test_sending_an_object_again_does_not_hide_what_another_hold_took_of_it():
    class Second(Seats):
        async def pre_bind(self, state, pod, node):
            return await stays if pod.name == "second" else None

    Doorman.verdict, stays = asyncio.Future(), asyncio.Future()
    service = Service([node("a")], plugins=[Second])
    first = asyncio.create_task(commit(service, pod("first"), pool()))
    await until(lambda: service.cluster.holds)
    second = asyncio.create_task(commit(service, pod("second")))
    await until(lambda: len(service.cluster.holds) == 2)
    Doorman.verdict.set_result("refused")
    assert await first == [None]
    assert await commit(service, pod("x"), pod("y"), pool()) == [None, None]
    stays.set_result(None)
    assert await second == ["a"]


async def test_a_refused_pod_is_unreserved_before_the_others_go_on():
    events = []

    class Notes(Plugin):
        def reserve(self, state, pod, node):
            return "no" if pod.name == "x" else None

        def permit(self, state, pod, node):
            events.append(f"permit {pod.name}")
            return "no" if pod.name == "y" else None

        def unreserve(self, state, pod, node):
            events.append(f"unreserve {pod.name}")

        def post_bind(self, state, pod, node):
            events.append(f"post_bind {pod.name}")

    assert await commit(Service([node("a")], plugins=[Notes]), *map(pod, "xyz")) == [
        None,
        None,
        "a",
    ]
    assert events == ["unreserve x", "permit y", "permit z", "unreserve y", "post_bind z"]


async def test_a_refused_commit_is_answered_and_its_objects_gone_while_unreserve_hangs(monkeypatch):
    monkeypatch.setattr("moorage.framework.pacing.WAIT_SECONDS", 0.05)
    seen = []

    class Hangs(Plugin):
        def permit(self, state, pod, node):
            return "no"

        async def unreserve(self, state, pod, node):
            seen.append(state.cluster.get(kinds.CLAIM, "default/data"))
            await asyncio.Event().wait()

    service = Service(STORAGE, plugins=[Hangs])
    assert not any(await commit(service, workload(cpu="1m", replicas=100), claim("data")))
    assert (seen[0], len(seen) < 100) == (None, True)


def test_plugins_that_want_different_fields_of_their_own_kind_get_it_whole():
    class Few(TypedDict):
        metadata: dict

    (merged,) = kinds.merged([replace(TICKET, fields=Few), TICKET])
    assert merged.parse(pool("x"))["seated"] == ["x"]
