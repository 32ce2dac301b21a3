"""One placement request from its bytes to its answer, within the service's flow control."""

from collections.abc import Awaitable, Callable
from typing import TypeAlias

import anyio
from fastapi import Request

from moorage.documents.faults import Json
from moorage.documents.source import Source
from moorage.placement.spec import PlacementSpec
from moorage.service.flow_control import FlowControl, Ticket

SMALL_BODY = 32 * 1024
"""A smaller one is read on the event loop, which costs less than handing it to a thread."""
LARGE_BODY = 2**20
"""A larger one makes its request a long one, before the rest is taken into memory."""
LARGE_COMMIT = 1000
"""A commit of more pods needs a seat before it begins, since it cannot be made to wait later."""

Reader: TypeAlias = Callable[[Source], PlacementSpec]


class Readers:
    """The threads that read bodies: one for the large ones, and one so that others need not wait.

    More would read no faster, and each would take the interpreter's lock from the verbs.
    """

    def __init__(self) -> None:
        self._large, self._other = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1)

    async def read(self, reader: Reader, body: bytes) -> PlacementSpec:
        """Read a body off the event loop, which is safe since reading touches no state."""
        limiter = self._large if len(body) > LARGE_BODY else self._other
        return await anyio.to_thread.run_sync(lambda: reader(Source(body)), limiter=limiter)


class Asking(Ticket):
    """The steps of one request to `/v1/explain`, `/v1/placements` or `/v1/plans`."""

    def __init__(self, request: Request, flow: FlowControl, readers: Readers) -> None:
        super().__init__(flow)
        self._request, self._readers, self._body = request, readers, b""

    async def receive(self) -> None:
        """Take in the body."""
        chunks, size, stream = [], 0, self._request.stream()
        async for chunk in stream:
            chunks.append(chunk)
            if (size := size + len(chunk)) > LARGE_BODY:
                async with self.stoppable():
                    await self.take_seat()
                    chunks += [rest async for rest in stream]
        self._body = b"".join(chunks)

    async def read(self, reader: Reader) -> PlacementSpec:
        """Return what the body asks for."""
        body, self._body = self._body, b""
        may_have_aliases = b"&" in body and b"*" in body  # With those, small YAML grows large.
        if len(body) < SMALL_BODY and not may_have_aliases:
            return reader(Source(body))
        async with self.stoppable(self._has_left):
            return await self._readers.read(reader, body)

    async def answer(
        self, work: Callable[[PlacementSpec], Awaitable[Json]], spec: PlacementSpec
    ) -> Json:
        """Return the answer. A commit that has begun is never stopped."""
        if spec.wait_seconds:
            async with self.waiting(self._has_left):
                with self.taking_turns():
                    return await work(spec)
        if spec.commit and not spec.search_seconds:
            if sum(copies.size for each in spec.workloads for copies in each.copies) > LARGE_COMMIT:
                async with self.stoppable(self._has_left):
                    await self.take_seat()
            with self.taking_turns():
                return await work(spec)
        async with self.stoppable(self._has_left):
            if spec.search_seconds:  # It is long, though it takes few slices here.
                await self.take_seat()
            with self.taking_turns():
                return await work(spec)

    async def _has_left(self) -> bool:
        # Once the body is whole, the server's next message is that the connection has closed.
        return bool((await self._request.receive())["type"] == "http.disconnect")
