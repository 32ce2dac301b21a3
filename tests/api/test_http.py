"""The short way through HTTP, on a real socket."""

import asyncio
import socket
from contextlib import closing

import pytest

from moorage.api.server.access import Access
from moorage.api.server.front import MAX_BODY, Front
from moorage.api.server.serve import http_server
from moorage.api.wire.replies import reply
from tests.binding.test_bind import until


async def echo(profile, body):
    await asyncio.sleep(0.1 if body == b"slow" else 0)
    assert body != b"break"
    return reply([profile, body.decode()])


async def rest(scope, receive, send):
    await reply("rest", 404)(scope, receive, send)


@pytest.fixture
async def line():
    listening = socket.create_server(("127.0.0.1", 0))
    server = http_server(Front(rest, {"/filter": echo}, Access()))
    serving = asyncio.create_task(server.serve([listening]))
    reader, writer = await asyncio.open_connection(*listening.getsockname())

    async def read():
        async with asyncio.timeout(5):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            size = int(head.partition("content-length: ")[2].split()[0])
            return int(head.split()[1]), (await reader.readexactly(size)).decode()

    with closing(writer):
        writer.read, writer.reader, writer.server = read, reader, server
        yield writer
    server.should_exit = True
    await serving


def post(body, path="/filter", more=""):
    return f"POST {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n{more}\r\n{body}".encode()


CHUNKED = b"POST /filter HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nc\r\n0\r\n\r\n"
EXCHANGES = [
    (post("slow"), (200, '[null,"slow"]')),
    (post("a", "/profiles/x-1/filter"), (200, '["x-1","a"]')),
    (post("b", "/profiles/x%201/filter"), (200, '["x 1","b"]')),
    (CHUNKED, (200, '[null,"c"]')),
    (post(""), (200, '[null,""]')),
    (post("d", "/filter?x=1"), (404, '"rest"')),
    (b"GET /filter HTTP/1.1\r\n\r\n", (404, '"rest"')),
    (post("e" * 100), (200, f'[null,"{"e" * 100}"]')),
]


@pytest.mark.parametrize("sent", ["in turn", "in pieces", "pipelined"])
async def test_one_connection_takes_any_mix_of_requests_in_order(line, sent):
    if sent == "pipelined":
        line.write(b"".join(request for request, _ in EXCHANGES))
    for request, expected in EXCHANGES:
        step = 9 if sent == "in pieces" else len(request)
        for at in range(0, len(request), step) if sent != "pipelined" else ():
            line.write(request[at : at + step])
            await asyncio.sleep(0.001)
        assert await line.read() == expected


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (post("a", more="Origin: http://other.example\r\n"), 403),
        (b"POST /filter HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (MAX_BODY + 1), 413),
        (post("break"), 500),
    ],
)
async def test_guards_and_failures_still_answer(line, request_, status):
    line.write(request_)
    assert (await line.read())[0] == status


async def test_a_caller_may_leave_before_its_reply(line, caplog):
    line.write(post("slow"))
    await until(lambda: line.server.server_state.tasks)
    line.close()
    await until(lambda: not line.server.server_state.tasks)
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_stopping_finishes_the_request_and_then_closes(line):
    line.write(post("slow"))
    await until(lambda: line.server.server_state.tasks)
    for connection in line.server.server_state.connections:
        connection.shutdown()
    assert await line.read() == (200, '[null,"slow"]')
    assert await asyncio.wait_for(line.reader.read(), 5) == b""
