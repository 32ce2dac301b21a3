"""uvicorn's HTTP protocol, with a shorter way for ordinary calls to the routes that decide.

They skip ASGI, whose messages and waits cost a tenth of an extender call, and their reply is one
write: a head written alone wakes the caller, which may take this core before the body is out.
Any other request is uvicorn's. This leans on uvicorn's internals, so its version is bounded.
"""

import logging
from typing import Any

from fastapi import Response
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from moorage.api.server.front import Answer

log = logging.getLogger("moorage.api")


class _Direct:
    """Stands in for uvicorn's request cycle, so that shutdown and pipelining see the request."""

    response_started = response_complete = disconnected = False
    keep_alive = True

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self.chunks: list[bytes] = []

    @property
    def message_event(self) -> "_Direct":
        return self

    def set(self) -> None:
        """Nothing waits for a message."""


class DirectProtocol(HttpToolsProtocol):
    app: Any
    cycle: Any

    def on_headers_complete(self) -> None:
        parser = self.parser
        is_ordinary = (
            (self.cycle is None or self.cycle.response_complete)
            and not (self.expect_100_continue or self.flow.write_paused or parser.should_upgrade())
            and parser.get_method() == b"POST"
            and parser.get_http_version() == "1.1"
            and parser.should_keep_alive()
        )
        if is_ordinary and (answer := self.app.direct(self.url, dict(self.headers))):
            self.cycle = _Direct(answer)
        else:
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        if isinstance(self.cycle, _Direct):
            self.cycle.chunks.append(body)
        else:
            super().on_body(body)

    def on_message_complete(self) -> None:
        if isinstance(self.cycle, _Direct):
            self.tasks.add(task := self.loop.create_task(self._reply(self.cycle)))
            task.add_done_callback(self.tasks.discard)
        else:
            super().on_message_complete()

    async def _reply(self, request: _Direct) -> None:
        body, request.chunks = b"".join(request.chunks), []
        try:
            response = await request.answer(body)
        except Exception:
            log.exception("a request failed")
            response = Response("Internal Server Error", 500, media_type="text/plain")
        request.response_complete = True
        if self.transport.is_closing():
            return
        headers = [*self.server_state.default_headers, *response.raw_headers]
        if not request.keep_alive:
            headers.append((b"connection", b"close"))
        head = STATUS_LINE[response.status_code] + b"\r\n".join(map(b": ".join, headers))
        self.transport.writelines((head, b"\r\n\r\n", response.body))
        if not request.keep_alive:
            self.transport.close()
        self.on_response_complete()
