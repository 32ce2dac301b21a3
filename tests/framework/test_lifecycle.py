"""Plugins are entered before their first use and exited after their last, also across a reload."""

import asyncio
import threading
import time

import pytest

from moorage import testing
from moorage.documents.faults import InvalidInput
from moorage.errors import BindUncertain
from moorage.sdk import Plugin
from tests.support import CONFIG, Service, node, parsed, pod, profiles_of, until, with_plugins


def telling(events, name="Mine", **methods):
    class Telling(Plugin):
        async def __aenter__(self):
            self.task = asyncio.current_task()
            events.append(f"enter {name}")
            return self

        async def __aexit__(self, *error):
            assert asyncio.current_task() is self.task
            events.append(f"exit {name}")

        async def refresh(self):
            events.append(f"refresh {name}")

        def post_bind(self, state, pod, node):
            events.append(f"post_bind {name}")

    return type(name, (Telling,), methods)


def profiles_with(*plugins):
    profile = with_plugins(*(each.__name__ for each in plugins))
    return profiles_of(CONFIG | {"profiles": [profile]}, plugins)


def test_a_plugin_is_open_for_all_that_it_does():
    testing.Harness([telling(events := [])], [node("a")]).place(pod())
    assert events == ["enter Mine", "refresh Mine", "post_bind Mine", "exit Mine"]


async def test_a_replaced_plugin_is_closed_only_after_its_last_request():
    events, permitted = [], asyncio.Event()

    async def permit(self, state, pod, node):
        await permitted.wait()

    async with Service([node("a")], plugins=[telling(events, "Old", permit=permit)]) as service:
        binding = asyncio.create_task(service.bind(pod(), "a"))
        await until(lambda: service.cluster.holds)
        await service.core.adopt(profiles_with(telling(events, "New")))
        await asyncio.sleep(0.25)
        permitted.set()
        assert await binding == ""
        await until(lambda: "exit Old" in events)
    assert events[2:] == ["enter New", "refresh New", "post_bind Old", "exit Old", "exit New"]


async def test_and_only_after_its_last_hold():
    async with Service([node("a")], plugins=[telling(events := [])], attached=True) as service:
        service.store.failures = [BindUncertain("lost")]
        await service.bind(pod(), "a")
        await service.core.adopt(profiles_with())
        await asyncio.sleep(0.25)
        service.cluster.put(parsed(pod(on="a")))
        await until(lambda: "exit Mine" in events)
    assert events[2:] == ["post_bind Mine", "exit Mine"]


async def broken(self, *_):
    raise OSError("no route to the licence server")


async def test_a_plugin_that_cannot_start_keeps_the_old_profiles_and_closes_its_fellows():
    async with Service([node("a")], plugins=[telling(events := [], "Old")]) as service:
        new = profiles_with(telling(events, "Fellow"), telling(events, "Bad", __aenter__=broken))
        with pytest.raises(InvalidInput, match=r"\.py:\d+: Bad failed to start .* licence server"):
            await service.core.adopt(new)
        assert await service.bind(pod(), "a") == ""
        assert events[2:] == ["enter Fellow", "exit Fellow", "post_bind Old"]


async def test_one_that_cannot_stop_does_not_keep_the_others_open(caplog):
    plugins = [telling(events := [], "Good"), telling(events, "Bad", __aexit__=broken)]
    async with Service(plugins=plugins):
        pass
    assert (events[-1], 'plugin "Bad" failed to stop' in caplog.text) == ("exit Good", True)


@pytest.mark.parametrize("method", ["__aenter__", "__aexit__"])
def test_a_lifecycle_method_must_be_async(method):
    with pytest.raises(InvalidInput, match=f"write async def {method}"):
        testing.Harness([telling([], **{method: lambda *_: None})], [])


@pytest.mark.parametrize("how", ["sleeps", "spins", "blocks in a coroutine"])
async def test_a_plugin_that_holds_up_the_loop_is_named_while_it_does(monkeypatch, caplog, how):
    monkeypatch.setattr("moorage.framework.watchdog.LOOK_EVERY", 0.02)
    given_up = threading.Event()

    def until_named(self, state, pod, node):
        deadline = time.monotonic() + 20
        while "is still running" not in caplog.text:
            assert time.monotonic() < deadline
            if how != "spins":
                given_up.wait(0.01)

    async def in_a_coroutine(*arguments):
        until_named(*arguments)

    methods = {"permit": in_a_coroutine} if "coroutine" in how else {"filter_node": until_named}
    async with Service([node("a")], plugins=[type("Hog", (Plugin,), methods)]) as service:
        assert await service.bind(pod(), "a") == ""
    point = "permit" if "coroutine" in how else "filter"
    assert f'plugin "Hog" is still running at {point}' in caplog.text
    assert "in until_named" in caplog.text


async def test_a_plugins_failed_background_task_closes_no_other_plugin(caplog):
    fails = asyncio.Event()

    async def background():
        await fails.wait()
        await broken(None)

    class Spawns(Plugin):
        async def __aenter__(self):
            self.tasks = await asyncio.TaskGroup().__aenter__()
            self.tasks.create_task(background())
            return self

        async def __aexit__(self, *error):
            await self.tasks.__aexit__(*error)

        def permit(self, state, pod, node): ...

    async with Service(plugins=[telling(events := []), Spawns]):
        fails.set()
        await until(lambda: 'plugin "Spawns" was closed by a task that failed' in caplog.text)
        await asyncio.sleep(0.01)
        assert "exit Mine" not in events
    assert events[-1] == "exit Mine"
