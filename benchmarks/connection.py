"""An HTTP connection so light that many at once leave the processors to Moorage."""

import asyncio
import re
from contextlib import asynccontextmanager

import orjson

_HEAD = b"POST %b HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


@asynccontextmanager
async def connection_to(moorage):
    """Give a function that posts a request, and returns its answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", moorage.port)

    async def post(path, request=None):
        body = orjson.dumps(request) if request else b""
        writer.write(_HEAD % (path.encode(), len(body)) + body)
        head = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(_LENGTH.search(head)[1]))
        assert head.startswith(b"HTTP/1.1 200"), answer
        return orjson.loads(answer)

    try:
        yield post
    finally:
        writer.close()
