"""The binding cycle, and what becomes of a hold."""

import asyncio

import pytest

from moorage.errors import BindRefused, BindUncertain
from moorage.sdk import Plugin, Pod
from tests.support import Service, enabled, node, parsed, pod, until, with_plugins, with_uid

NODES = [node("a"), node("b")]


@pytest.fixture
async def attached():
    events = []

    class Watcher(Plugin):
        def filter_node(self, state, pod, node):
            return "closed" if "closed" in events else None

        def unreserve(self, state, pod, node):
            events.append("unreserve")

        def post_bind(self, state, pod, node):
            events.append("post_bind")

    service = Service(NODES, plugins=[Watcher], attached=True)
    service.events = events
    service.core.binder.ask_after = 0.01
    service.store.truth = parsed(with_uid(pod()))
    async with service:
        yield service


async def test_a_burst_never_overfills_a_node_however_slow_the_binding():
    class Slow(Plugin):
        async def pre_bind(self, state, pod, node):
            await asyncio.sleep(0.01)

    service = Service(NODES, plugins=[Slow])
    pods = [pod(f"p{i}", "1") for i in range(30)]
    for each in pods:
        assert "a" in (await service.verb("filter", each))["NodeNames"]
    errors = await asyncio.gather(*(service.bind(each, "a", False) for each in pods))
    assert errors.count("") == len(service.pods_on("a")) == 4
    assert set(errors) == {"", "the pod no longer fits the node: Insufficient cpu"}


async def test_a_repeated_bind_counts_once():
    service = Service(NODES)
    await service.verb("filter", big := pod(cpu="4"))
    assert await asyncio.gather(*(service.bind(big, "a", False) for _ in "123")) == [""] * 3
    assert await service.bind(big, "b") == "the pod is already bound to another node"
    assert (service.pods_on("a"), service.pods_on("b")) == (["pod"], [])


async def test_bind_needs_a_known_node_and_pod():
    service = Service([*NODES, with_uid(pod("pending"))])
    assert await service.bind(pod(), "new") == "the node is not in Moorage's state"
    assert "no pod of that name" in await service.bind(pod("other"), "a", False)
    assert "no pod of that name" in await service.bind(with_uid(pod("pending"), "2"), "a", False)
    assert await service.bind(with_uid(pod("pending")), "a", False) == ""


@pytest.mark.parametrize("point", ["reserve", "permit", "pre_bind"])
@pytest.mark.parametrize("how", ["refuses", "raises"])
@pytest.mark.parametrize("waits", [False, True])
async def test_any_failure_unreserves_in_reverse_order(point, how, waits):
    undone = []

    def fail(self, state, pod, node):
        assert [each.name for each in state.cluster.node("a").pods] == ["pod"]
        return "not now" if how == "refuses" else 1 / 0

    async def fail_later(*arguments):
        return fail(*arguments)

    class First(Plugin):
        async def unreserve(self, state, pod, node):
            undone.append(type(self).__name__)

    second = type("Second", (First,), {point: fail_later if waits else fail})
    service = Service(NODES, plugins=[First, second])
    error = await service.bind(pod(), "a")
    assert error.startswith('plugin "Second" ' + ("refused" if how == "refuses" else "failed"))
    assert (undone, service.pods_on("a")) == (["Second", "First"], [])


@pytest.mark.parametrize(("key", "kept"), [("example.com/slot", True), ("not a key", False)])
async def test_annotations_go_with_the_binding_if_they_are_valid(key, kept):
    class Slot(Plugin):
        def annotate(self, state, pod, node):
            return {key: node.name}

    service = Service(NODES, plugins=[Slot])
    assert (await service.bind(pod(), "a") == "") is kept
    assert [p.annotations[key] for p in service.cluster.node("a").pods] == (["a"] if kept else [])


async def test_a_hold_lasts_until_the_watch_shows_the_pod_bound(attached):
    mine = with_uid(pod(cpu="4"))
    assert await attached.bind(mine, "a") == ""
    attached.cluster.put(parsed(mine))
    attached.cluster.remove_pod("default/pod", "an earlier pod of that name")
    assert await attached.feasible(pod("other")) == ["b"]
    assert await attached.feasible(mine) == ["a", "b"]
    attached.cluster.put(parsed(with_uid(pod(cpu="4", on="a"))))
    assert (attached.cluster.holds, attached.pods_on("a")) == ({}, ["pod"])


async def test_a_refused_binding_frees_its_room(attached):
    attached.store.failures = [BindRefused("no")]
    assert await attached.bind(with_uid(pod()), "a") == "no"
    assert (attached.pods_on("a"), attached.events) == ([], ["unreserve"])


async def test_a_binding_of_unknown_outcome_is_finished_before_any_other(attached):
    attached.store.failures = [BindUncertain("lost")]
    assert await attached.bind(with_uid(pod()), "a") == "lost"
    assert attached.pods_on("a") == ["pod"]
    assert "another node" in await attached.bind(with_uid(pod()), "b")
    assert (attached.store.sent, attached.pods_on("b")) == (["a", "a"], [])


@pytest.mark.parametrize(
    ("outcome", "event", "remaining"),
    [("landed", "post_bind", ["pod"]), ("deleted", "unreserve", []), ("never", "unreserve", [])],
)
async def test_an_unknown_outcome_is_settled(attached, outcome, event, remaining):
    attached.store.failures = [BindUncertain("lost")]
    await attached.bind(with_uid(pod()), "a")
    if outcome == "landed":
        attached.cluster.put(parsed(with_uid(pod(on="a"))))
    elif outcome == "deleted":
        attached.store.truth = None
    else:
        attached.core.binder.give_up_after = 0
    await until(lambda: attached.events)
    assert (attached.events, attached.pods_on("a")) == ([event], remaining)


async def test_a_refused_pod_is_woken_once_it_would_pass(attached):
    attached.events.append("closed")
    for each in (pod("fits"), pod("too-big", "9")):
        attached.cluster.put(parsed(each))
        assert (await attached.verb("filter", each))["NodeNames"] == []
    attached.events.clear()
    await until(lambda: attached.store.woken)
    await asyncio.sleep(0.6)
    assert attached.store.woken == ["fits"]


async def test_a_node_that_the_watch_has_yet_to_bring_is_waited_for(attached):
    asyncio.get_running_loop().call_later(0.05, attached.cluster.put, parsed(node("new")))
    assert (await attached.verb("filter", pod(), ["new"]))["NodeNames"] == ["new"]


async def test_unready_state_is_an_error_and_never_a_refusal(attached):
    attached.store.unready = "pods are still being listed"
    error = "Moorage is not ready: pods are still being listed"
    assert await attached.verb("filter", pod()) == {"Error": error}
    assert await attached.bind(pod(), "a", False) == error
    assert (await attached.http.get("/readyz")).status_code == 503


async def test_something_cancelled_under_a_plugin_is_that_plugins_failure():
    class Gang(Plugin):
        async def permit(self, state, pod, node):
            (others := asyncio.Future()).cancel()
            await others

    service = Service(NODES, plugins=[Gang], attached=True)
    assert [await service.bind(pod(), "a") for _ in "12"] == ['plugin "Gang" failed at permit'] * 2
    assert service.pods_on("a") == []


async def test_a_pod_recreated_during_a_hold_counts_once_the_hold_ends(attached):
    await attached.bind(with_uid(pod()), "a")
    attached.store.truth = parsed(with_uid(pod(on="b"), "2"))
    attached.cluster.put(attached.store.truth)
    await until(lambda: not attached.pods_on("a"))
    assert attached.pods_on("b") == ["pod"]


async def test_standalone_a_namesake_cannot_replace_a_bound_pod():
    service = Service([*NODES, with_uid(pod(on="a"))])
    assert "delete it first" in await service.bind(with_uid(pod(), "2"), "b")
    assert (service.pods_on("a"), service.pods_on("b")) == (["pod"], [])


async def test_a_lost_binding_is_not_sent_again_to_a_node_that_has_gone(attached):
    attached.store.failures = [BindUncertain("lost")]
    await attached.bind(with_uid(pod()), "a")
    attached.cluster.remove_node("a")
    assert "not settled" in await attached.bind(with_uid(pod()), "b")
    assert attached.store.sent == ["a"]


async def test_a_pod_whose_preemption_was_vetoed_is_woken(attached):
    urgent = pod("urgent", "3", priority=9)
    for each in (urgent, with_uid(pod("victim", "4", on="a"), "v")):
        attached.cluster.put(parsed(each))
    attached.cluster.remove_node("b")
    attached.events.append("closed")
    body = {"Pod": urgent, "NodeNameToMetaVictims": {"a": {"Pods": [{"UID": "v"}]}}}
    assert await attached.post("/preempt", body) == {"NodeNameToMetaVictims": {}}
    attached.events.clear()
    await until(lambda: attached.store.woken == ["urgent"])


async def test_one_failed_wake_does_not_end_the_waking(attached):
    async def wake(pod):
        attached.store.woken.append(pod.name)
        raise OSError

    attached.store.wake = wake
    attached.events.append("closed")
    for each in (pod("x"), pod("y")):
        attached.cluster.put(parsed(each))
        await attached.verb("filter", each)
    attached.events.clear()
    await until(lambda: {"x", "y"} <= set(attached.store.woken))


async def test_a_pod_that_finished_before_the_watch_showed_it_frees_its_room(attached):
    assert await attached.bind(with_uid(pod()), "a") == ""
    attached.store.truth = Pod.parse(with_uid(pod(on="a")) | {"status": {"phase": "Succeeded"}})
    await until(lambda: not attached.cluster.holds)
    assert (attached.pods_on("a"), attached.events) == ([], ["post_bind"])


async def test_a_pod_is_bound_though_the_watch_still_shows_its_deleted_namesake(attached):
    attached.cluster.put(parsed(with_uid(pod(on="b"), "old")))
    assert await attached.bind(with_uid(pod()), "a") == ""
    assert (attached.pods_on("a"), attached.pods_on("b")) == (["pod"], [])


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("moorage.framework.pacing.WAIT_SECONDS", 0.2)


@pytest.mark.parametrize(("hook", "point"), [("unreserve", "permit"), ("post_bind", "")])
async def test_a_hook_that_hangs_takes_no_time_from_the_next(impatient, hook, point):
    finished = []

    async def hang(self, state, pod, node):
        await asyncio.Event().wait()

    async def take_a_while(self, state, pod, node):
        await asyncio.sleep(0.01)
        finished.append(type(self).__name__)

    refusing = {point: lambda *_: "no"} if point else {}
    plugins = [
        type("First", (Plugin,), {hook: take_a_while}),
        type("Hangs", (Plugin,), {hook: hang, **refusing}),
        type("Last", (Plugin,), {hook: take_a_while}),
    ]
    await Service(NODES, plugins=plugins).bind(pod(), "a")
    await until(lambda: len(finished) == 2)
    assert finished == (["Last", "First"] if hook == "unreserve" else ["First", "Last"])


async def test_bind_answers_by_one_deadline_and_cleans_up_afterwards_under_the_lock(monkeypatch):
    events, may_finish = [], asyncio.Event()

    class Stuck(Plugin):
        async def permit(self, state, pod, node):
            events.append("permit")
            if len(events) == 1:
                monkeypatch.undo()  # The request has its deadline; unreserve gets the usual time.
                await asyncio.Event().wait()

        async def unreserve(self, state, pod, node):
            await may_finish.wait()
            events.append("unreserve")

    service = Service(NODES, plugins=[Stuck])
    monkeypatch.setattr("moorage.framework.pacing.WAIT_SECONDS", 0.05)
    assert await service.bind(pod(), "a") == 'plugin "Stuck" did not answer in time at permit'
    assert (events, service.pods_on("a")) == (["permit"], [])

    with monkeypatch.context() as patch:
        patch.setattr("moorage.framework.pacing.WAIT_SECONDS", 0.05)
        assert await service.bind(pod(), "a") == "an earlier request for this pod has not finished"
    retry = asyncio.create_task(service.bind(pod(), "a"))
    await asyncio.sleep(0.05)
    may_finish.set()
    assert (await retry, events) == ("", ["permit", "unreserve", "permit"])


async def test_a_binding_is_still_sent_after_an_optional_plugin_took_all_the_time(impatient):
    class Stuck(Plugin):
        async def permit(self, state, pod, node):
            await asyncio.Event().wait()

    class Sends(Plugin):
        async def bind(self, state, pod, binding):
            await asyncio.sleep(0.01)
            await binding.create()

    profile = with_plugins("Stuck", Moorage={"optionalPlugins": ["Stuck"]})
    profile["plugins"]["bind"] = enabled("Sends", disabled=["*"])
    service = Service(NODES, profile, [Stuck, Sends], attached=True)
    assert (await service.bind(pod(), "a"), service.store.sent) == ("", ["a"])


@pytest.mark.parametrize("known", [[], [with_uid(pod(on="b"), "old")]], ids=["new", "namesake"])
async def test_reading_the_pod_ends_at_the_deadline_too(impatient, known):
    service = Service([*NODES, *known], attached=True)
    service.store.fetch_pod = lambda key: asyncio.Event().wait()
    error = await service.bind(with_uid(pod()), "a", filter_first=bool(known))
    assert error == "the pod could not be read in time"
