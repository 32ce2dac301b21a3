"""HTTP as real clients speak it, on a real socket."""

import asyncio
import json
import socket
import subprocess
from contextlib import closing, suppress

import pytest

from moorage.api.server.access import MAX_BODY
from moorage.api.server.server import MAX_HEAD, http_server
from moorage.sdk import Plugin
from tests.support import Service, app_of, node, pod, until

OFFER = json.dumps({"Pod": pod(), "NodeNames": ["a"]})
BIND = json.dumps({"PodName": "pending", "Node": "a"})


class Slow(Plugin):
    async def permit(self, state, pod, node):
        await asyncio.sleep(0.1)


@pytest.fixture
async def line():
    listening = socket.create_server(("127.0.0.1", 0))
    service = Service([node("a"), pod("pending")], plugins=[Slow])
    server = http_server(app_of(service.core))
    serving = asyncio.create_task(server.serve([listening]))
    reader, writer = await asyncio.open_connection(*listening.getsockname())

    async def read():
        async with asyncio.timeout(20):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            size = int(head.partition("content-length: ")[2].split()[0])
            return int(head.split()[1]), json.loads(await reader.readexactly(size))

    with closing(writer):
        writer.read, writer.reader, writer.service = read, reader, service
        writer.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        yield writer
    server.should_exit = True
    await serving


def head(path, *fields):
    return "\r\n".join((f"POST {path} HTTP/1.1", "Host: localhost", *fields, "", "")).encode()


def post(body, path="/filter", *fields):
    return head(path, f"Content-Length: {len(body)}", *fields) + body.encode()


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


H2C = ("Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk")
CHUNKED = "Transfer-Encoding: chunked"
FILTERS = [
    post(OFFER),
    post(OFFER, "/profiles/default%2Dscheduler/filter?x=1"),
    post(OFFER, "/filter", *H2C),
    head("/filter", CHUNKED) + chunk(OFFER.encode()) + chunk(b""),
    head("/filter", CHUNKED, *H2C) + chunk(OFFER.encode()) + chunk(b""),
    post(OFFER, "/filter", "Cookie: " + "x" * (MAX_HEAD // 2)),
]


@pytest.mark.parametrize("sent", ["in turn", "in pieces", "pipelined"])
async def test_one_connection_takes_any_mix_of_requests(line, sent, caplog):
    if sent == "pipelined":
        line.write(b"".join(FILTERS))
    for request in FILTERS:
        step = len(request) // 20 if sent == "in pieces" else len(request)
        for at in range(0, len(request), step) if sent != "pipelined" else ():
            line.write(request[at : at + step])
            await asyncio.sleep(0.001)
        status, answer = await line.read()
        assert (status, answer["NodeNames"]) == (200, ["a"])
    assert caplog.text == ""


async def test_curl_may_offer_http2(line):
    command = ["curl", "-sS", "--http2", "--noproxy", "*", "-d", OFFER, f"{line.url}/filter"]
    answer = json.loads(await asyncio.to_thread(subprocess.check_output, command))
    assert answer["NodeNames"] == ["a"]


@pytest.mark.parametrize("filler", [b"x" * 1000, b"\r\nName: value" * 80], ids=["long", "many"])
async def test_headers_without_end_are_cut_off(line, filler):
    line.write(b"POST /filter HTTP/1.1\r\nHost: localhost\r\nName: ")
    sent = 0
    with suppress(ConnectionError):
        while sent < 50 * MAX_HEAD:
            line.write(filler)
            sent += len(filler)
            await line.drain()
            await asyncio.sleep(0)
    assert sent < 4 * MAX_HEAD


async def test_a_body_past_the_limit_is_refused_unread(line):
    line.write(head("/filter", f"Content-Length: {MAX_BODY + 1}"))
    assert (await line.read())[0] == 413


@pytest.mark.parametrize("path", ["/filter", "/v1/placements"])
async def test_so_is_one_that_does_not_state_its_length(line, monkeypatch, path):
    monkeypatch.setattr("moorage.api.server.access.MAX_BODY", 1000)
    line.write(head(path, CHUNKED, "Content-Length: 1") + chunk(b" " * 1001))
    assert (await line.read())[0] == 413


async def test_a_caller_may_leave_at_any_point(line, caplog):
    _, halfway = await asyncio.open_connection(*line.get_extra_info("peername"))
    halfway.write(post(OFFER)[:-10])
    line.write(post(BIND, "/bind"))
    await until(lambda: line.service.cluster.holds)
    for each in (halfway, line):
        each.close()
    await until(lambda: not line.service.cluster.holds)
    assert (line.service.pods_on("a"), caplog.text) == (["pending"], "")
