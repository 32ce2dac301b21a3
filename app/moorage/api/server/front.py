"""The ASGI entry: guards every request, and hands the hot ones straight to their handlers.

FastAPI's routing and middleware would cost about as much as a decision does.
"""

import re
from collections.abc import Awaitable, Callable, Mapping
from functools import partial

from fastapi import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moorage.api.server.access import Access
from moorage.api.wire.replies import problem
from moorage.config.attachment import VERBS

Handler = Callable[[str | None, bytes], Awaitable[Response]]
"""From the profile in the path or query, and the body, to the reply."""
Answer = Callable[[bytes], Awaitable[Response]]

MAX_BODY = 256 * 2**20

_VERB = re.compile(rf"(?:/profiles/([^/]+))?(/(?:{'|'.join(VERBS)}))$")
_PLAIN_PATH = re.compile(r"[-./\w]+", re.ASCII)


class Front:
    def __init__(self, app: ASGIApp, hot: Mapping[str, Handler], access: Access) -> None:
        self._app, self._hot, self._access = app, hot, access

    def direct(self, url: bytes, headers: Mapping[bytes, bytes]) -> Answer | None:
        """Return what answers a POST's body, unless there is anything else to do about it."""
        path, size = url.decode("latin-1"), headers.get(b"content-length")
        if size is None or int(size) > MAX_BODY or not _PLAIN_PATH.fullmatch(path):
            return None
        profile, route, is_verb = _routed(path)
        if route not in self._hot or self._access.refusal("POST", path, is_verb, headers):
            return None
        return partial(self._hot[route], profile)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, path, headers = scope["method"], scope["path"], dict(scope["headers"])
        profile, route, is_verb = _routed(path)
        response = self._access.refusal(method, path, is_verb, headers)
        if response is None:
            # Other paths need no token, so they must not be able to fill memory.
            has_body = is_verb or (method in ("POST", "PUT") and path.startswith("/v1"))
            body = await _body(headers, receive) if has_body else b""
            if isinstance(body, Response):
                response = body
            elif method == "POST" and route in self._hot and not scope["query_string"]:
                response = await self._hot[route](profile, body)
            else:
                await self._app(scope, _replay(body, receive), send)
                return
        await response(scope, receive, send)


def _routed(path: str) -> tuple[str | None, str, bool]:
    """Return the profile in a path, the route without it, and whether that is an extender verb."""
    verb = _VERB.match(path)
    return (verb[1], verb[2], True) if verb else (None, path, False)


async def _body(headers: Mapping[bytes, bytes], receive: Receive) -> bytes | Response:
    chunks, size = [], 0
    if int(headers.get(b"content-length", 0)) <= MAX_BODY:
        while size <= MAX_BODY:
            message = await receive()
            if message["type"] != "http.request":
                return problem(400, "the connection closed before the body was whole")
            chunks.append(chunk := message.get("body", b""))
            size += len(chunk)
            if not message.get("more_body") and size <= MAX_BODY:
                return b"".join(chunks)
    return problem(413, f"the body is larger than the limit of {MAX_BODY // 2**20} MiB")


def _replay(body: bytes, receive: Receive) -> Receive:
    pending: list[Message] = [{"type": "http.request", "body": body}]

    async def replayed() -> Message:
        return pending.pop() if pending else await receive()

    return replayed
