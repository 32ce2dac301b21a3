"""Bounds on placement questions: how many run at once, for how long, and in whose turn.

A small body can stand for much work, such as a drain by selector, so no question is sized up in
advance. Each starts at once, and one that turns out long needs one of a few seats to go on.
"""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Self, TypeAlias

import anyio

from moorage.errors import Abandoned, SchedulingError, TimedOut, TooBusy
from moorage.framework.pacing import SLICE_SECONDS, Pace, request_pace

QUESTION_SECONDS = 120.0
STOP_REASONS = {TooBusy: "busy", TimedOut: "timeout", Abandoned: "abandoned"}

# A verb needs a round of the event loop to be read and another to run, and a new connection more.
_ROUNDS_BETWEEN_SLICES = 4

HasLeft: TypeAlias = Callable[[], Awaitable[bool]]
"""Waits for a request's client to leave, and returns whether it did."""


@dataclass(frozen=True)
class QuestionLimits:
    """How much a service takes on."""

    seconds: float = QUESTION_SECONDS
    at_once: int = 128
    long_after_slices: int = 50
    seats: int = 4
    """How many long questions run at once."""
    queue_length: int = 16
    queue_seconds: float = 10.0


class FlowControl:
    """What the placement requests of one service share: the seats, and turns on the event loop."""

    def __init__(self, limits: QuestionLimits) -> None:
        self.limits = limits
        self.seats = anyio.CapacityLimiter(limits.seats)
        self.open = 0
        """Questions that have begun and not ended, be they short, seated or queued."""
        self.queued = 0
        self.stopped: Counter[str] = Counter()
        """How many got no answer, by a value of STOP_REASONS."""
        self._turn = asyncio.Lock()

    async def wait_for_turn(self) -> None:
        """Let the event loop catch up. However many wait here, a verb waits for just one slice."""
        async with self._turn:
            for _ in range(_ROUNDS_BETWEEN_SLICES):
                await asyncio.sleep(0)


class Ticket(Pace):
    """One request's way through flow control. As a context, it gives up its seat at the end."""

    def __init__(self, flow: FlowControl) -> None:
        super().__init__()
        self._flow, self._limits = flow, flow.limits
        self._deadline = anyio.current_time() + flow.limits.seconds
        self._slices, self._is_seated = 0, False
        self._scope: anyio.CancelScope | None = None
        """Set only while the request may be stopped."""
        self._why_stopped: type[SchedulingError] = TimedOut

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._give_up_seat()

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """Run a block in turns with other requests. Outside `stoppable`, it runs to its end."""
        self.slice_ends, token = monotonic() + SLICE_SECONDS, request_pace.set(self)
        try:
            yield
        finally:
            request_pace.reset(token)

    @asynccontextmanager
    async def stoppable(self, has_left: HasLeft | None = None) -> AsyncIterator[None]:
        """Run a block that changes nothing, or cut it short with one of STOP_REASONS.

        It is cut short by cancellation, which no `except Exception` within can turn into an answer.
        """
        flow = self._flow
        if flow.open >= self._limits.at_once:
            raise self._stopped(TooBusy)
        watcher = asyncio.create_task(self._stop_once(has_left)) if has_left else None
        flow.open += 1
        try:
            with anyio.CancelScope(deadline=self._deadline) as self._scope:
                yield
                return
        finally:
            flow.open, self._scope = flow.open - 1, None
            if watcher:
                watcher.cancel()
        raise self._stopped(self._why_stopped)

    @asynccontextmanager
    async def waiting(self, has_left: HasLeft) -> AsyncIterator[None]:
        """Run a block that mostly waits. It has no seat, and ends only if its client leaves."""

        async def cancel_once_left() -> None:
            if await has_left():
                scope.cancel()

        self._give_up_seat()
        with anyio.CancelScope() as scope:
            watcher = asyncio.create_task(cancel_once_left())
            try:
                yield
                return
            finally:
                watcher.cancel()
        raise self._stopped(Abandoned)

    async def take_seat(self) -> None:
        """Count as a long question from here on, or be stopped. Call it within `stoppable`."""
        flow = self._flow
        if self._is_seated:
            return
        if flow.queued < self._limits.queue_length or flow.seats.available_tokens:
            flow.queued += 1
            try:
                with anyio.move_on_after(self._limits.queue_seconds):
                    await flow.seats.acquire_on_behalf_of(self)
                    self._is_seated = True
                    return
            finally:
                flow.queued -= 1
        self._stop(TooBusy)
        await anyio.sleep_forever()

    async def pause(self) -> None:
        """Wait for the next turn and, once the question has shown itself long, for a seat."""
        self._slices += 1
        if self._scope and self._slices >= self._limits.long_after_slices:
            await self.take_seat()
        await self._flow.wait_for_turn()

    def _give_up_seat(self) -> None:
        if self._is_seated:
            self._is_seated = False
            self._flow.seats.release_on_behalf_of(self)

    async def _stop_once(self, has_left: HasLeft) -> None:
        if await has_left():
            self._stop(Abandoned)

    def _stop(self, why: type[SchedulingError]) -> None:
        if self._scope and not self._scope.cancel_called:
            self._why_stopped = why
            self._scope.cancel()

    def _stopped(self, why: type[SchedulingError]) -> SchedulingError:
        """Count a request that gets no answer, and return the error to raise for it."""
        limits = self._limits
        self._flow.stopped[STOP_REASONS[why]] += 1
        if why is TooBusy:
            return TooBusy(
                f"too many questions are being answered; the limit is {limits.at_once} at once, "
                f"of which {limits.seats} may be long, so ask again shortly"
            )
        if why is TimedOut:
            return TimedOut(
                f"there is no answer within the limit of {limits.seconds:g} s; "
                "ask about fewer pods or nodes, or raise the service's --question-timeout"
            )
        return Abandoned("the connection closed before the answer was ready")
