"""Questions are bounded in number and time, and end with their client. Commits run to their end."""

import asyncio
import gc
import json
import random
import socket
import weakref
from contextlib import AsyncExitStack, suppress

import httpx
import pytest

from moorage.api.routes.asking import LARGE_BODY
from moorage.api.server.server import http_server
from moorage.errors import SchedulingError
from moorage.framework import pacing
from moorage.sdk import Plugin
from moorage.service import flow_control
from moorage.service.flow_control import FlowControl, QuestionLimits, Ticket
from tests.support import Service, app_of, metric, node, pod, until, workload

ENDLESS = {"pods": [workload(replicas=50_000, cpu="1m")]}
SMALL = {"pods": [pod()]}


class Door(Plugin):
    """Keeps a pod named `held` in its lookup, and any commit in permit, until it is opened."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.opened, self.waiting = asyncio.Event(), 0

    async def lookup(self, pod):
        if pod.name == "held":
            await self.permit(None, pod, None)

    async def permit(self, state, pod, node):
        self.waiting += 1
        try:
            await self.opened.wait()
        finally:
            self.waiting -= 1


@pytest.fixture
async def serve(caplog):
    """Start the service on a real socket, where a client can leave."""
    async with AsyncExitStack() as stack:

        async def start(**limits):
            service = Service([node("a", "1000", room={"pods": "60000"})], plugins=[Door])
            service.flow = service.core.flow_control = FlowControl(QuestionLimits(**limits))
            service.door = service.core.profiles.select(None).plugins["Door"]
            listening = socket.create_server(("127.0.0.1", 0))
            server = http_server(app_of(service.core))
            stack.push_async_callback(
                asyncio.wait, [asyncio.create_task(server.serve([listening]))]
            )
            stack.callback(setattr, server, "should_exit", True)
            url = f"http://127.0.0.1:{listening.getsockname()[1]}"
            client = httpx.AsyncClient(base_url=url, trust_env=False, timeout=60, verify=False)
            service.http = await stack.enter_async_context(client)

            def ask(body, path="/v1/placements"):
                text = body if isinstance(body, str) else json.dumps(body)
                stack.callback(
                    (task := asyncio.create_task(client.post(path, content=text))).cancel
                )
                return task

            service.ask = ask
            return service

        yield start
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


async def measured(service, name, **labels):
    return metric((await service.http.get("/metrics")).text, name, **labels)


@pytest.mark.parametrize(
    ("path", "body"),
    [
        pytest.param("/v1/placements", ENDLESS, id="while it computes"),
        pytest.param("/v1/explain", {"pod": pod("held")}, id="while it waits for a plugin"),
    ],
)
async def test_a_question_stops_when_its_client_leaves(serve, path, body):
    service = await serve(long_after_slices=2)
    asked = service.ask(body, path)
    await until(lambda: service.flow.seats.borrowed_tokens or service.door.waiting)
    asked.cancel()
    await until(lambda: not service.flow.open and not service.door.waiting)
    assert await measured(service, "questions_stopped_total", reason="abandoned") == 1
    assert await measured(service, "request_duration_seconds_count", outcome="stopped") == 1
    assert await measured(service, "questions") == 0


async def test_a_question_past_the_time_limit_is_told_so(serve):
    service = await serve(seconds=0.1)
    reply = await service.ask(ENDLESS)
    assert reply.status_code == 504
    assert "within the limit of 0.1 s" in reply.json()["detail"]
    assert await measured(service, "questions_stopped_total", reason="timeout") == 1


async def test_a_stopped_question_is_freed_without_the_garbage_collector(serve, monkeypatch):
    service, made = await serve(seconds=0.1), weakref.WeakSet()
    simulation_of = service.core.simulation

    async def noted(spec):
        made.add(simulation := await simulation_of(spec))
        return simulation

    monkeypatch.setattr(service.core, "simulation", noted)
    gc.disable()  # A full collection is rare in a running service.
    try:
        asked = service.ask(ENDLESS)
        await until(lambda: made)
        assert (await asked).status_code == 504
        await until(lambda: not made)
    finally:
        gc.enable()


async def test_long_questions_queue_and_are_then_refused_while_short_work_goes_on(serve):
    service = await serve(seats=1, queue_length=1, long_after_slices=20)
    flow, first = service.flow, service.ask(ENDLESS)
    await until(lambda: flow.seats.borrowed_tokens)
    second = service.ask(ENDLESS)
    await until(lambda: flow.queued)

    for body in (ENDLESS, ENDLESS | {"commit": True}, json.dumps(SMALL) + " " * LARGE_BODY):
        refused = await service.ask(body)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
        assert "of which 1 may be long" in refused.json()["detail"]
    assert (await service.ask(SMALL)).json()["placed"] == 1
    assert (await service.verb("filter", pod()))["NodeNames"] == ["a"]
    assert await measured(service, "questions_stopped_total", reason="busy") == 3

    first.cancel()
    await until(lambda: not flow.queued)
    assert (flow.open, flow.seats.borrowed_tokens, second.done()) == (1, 1, False)


async def test_a_question_queues_only_briefly(serve):
    service = await serve(seats=1, queue_seconds=0.05, long_after_slices=2)
    service.ask(ENDLESS)
    await until(lambda: service.flow.seats.borrowed_tokens)
    assert (await service.ask(ENDLESS)).status_code == 429


async def test_only_so_many_questions_are_open_but_a_commit_still_goes_through(serve):
    service = await serve(at_once=2)
    held = [service.ask({"pods": [pod("held")]}) for _ in range(2)]
    await until(lambda: service.door.waiting == 2)
    assert (await service.ask(SMALL)).status_code == 429
    held.append(service.ask(SMALL | {"commit": True}))
    await until(lambda: service.door.waiting == 3)
    service.door.opened.set()
    assert [(await each).json()["placed"] for each in held] == [1, 1, 1]


@pytest.mark.parametrize("padding", [0, LARGE_BODY], ids=["small body", "large body"])
@pytest.mark.parametrize("leaves", [True, False], ids=["client leaves", "time is up"])
async def test_a_commit_runs_to_its_end(serve, padding, leaves):
    service = await serve(seconds=0.5, long_after_slices=1)
    body = {"pods": [workload(replicas=50)], "commit": True, "allOrNothing": True}
    asked = service.ask(json.dumps(body) + " " * padding)
    await until(lambda: service.door.waiting == 50)
    if leaves:
        asked.cancel()
    await asyncio.sleep(0.05 if leaves else 0.55)
    service.door.opened.set()
    await until(lambda: not service.cluster.holds and not service.flow.seats.borrowed_tokens)
    assert (len(service.pods_on("a")), service.flow.stopped) == (50, {})
    assert leaves or (await asked).json()["committed"]


@pytest.fixture
def spent_slices(monkeypatch):
    for module in (pacing, flow_control):
        monkeypatch.setattr(module, "SLICE_SECONDS", -1)


@pytest.mark.usefixtures("spent_slices")
async def test_however_many_questions_run_the_event_loop_catches_up_between_any_two_slices():
    flow, order = FlowControl(QuestionLimits()), []

    async def question():
        with Ticket(flow) as ticket, ticket.taking_turns():
            for _ in range(5):
                await pacing.TimeSlice().yield_if_spent()
                order.append("q")

    questions = asyncio.gather(*(question() for _ in range(8)))
    while not questions.done():
        order.append(".")
        await asyncio.sleep(0)
    assert "".join(order).count("...q") == 40


@pytest.mark.usefixtures("spent_slices")
@pytest.mark.parametrize("seed", range(20))
async def test_in_any_mix_the_limits_hold_and_nothing_stays_taken(seed):
    rng, long_ones, ends = random.Random(seed), set(), []
    limits = QuestionLimits(0.05, 12, 3, seats=2, queue_length=3, queue_seconds=0.002)
    flow = FlowControl(limits)

    async def rounds(count):
        for _ in range(count):
            await asyncio.sleep(0)
        return True

    async def question(start, slices, patience):
        await rounds(start)
        with suppress(SchedulingError), Ticket(flow) as ticket:
            try:
                async with ticket.stoppable(lambda: rounds(patience)):
                    with ticket.taking_turns():
                        for done in range(1, slices + 1):
                            await pacing.TimeSlice().yield_if_spent()
                            if done >= limits.long_after_slices:
                                long_ones.add(ticket)
                            assert len(long_ones) <= 2 and flow.queued <= 5 and flow.open <= 12
                ends.append(done == slices)
            finally:
                long_ones.discard(ticket)

    plans = [(rng.randrange(300), rng.randint(1, 12), rng.randrange(400)) for _ in range(40)]
    await asyncio.gather(*(question(*plan) for plan in plans))
    assert all(ends) and len(ends) + flow.stopped.total() == 40
    assert (flow.open, flow.queued, flow.seats.borrowed_tokens) == (0, 0, 0)
