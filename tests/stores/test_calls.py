"""A call's retries and time limit, and what they make of a Binding's outcome."""

import asyncio
import socket

import httpx
import pytest

from moorage.stores.kubernetes.client import CONCURRENT_CALLS, ApiError
from tests.stores.api_server import DROP, HANG
from tests.support import until


async def outcome(api, method="POST", seconds=30):
    try:
        await api.call(method, "/binding", {"a": 1}, seconds=seconds)
    except ApiError as error:
        return error.code
    except httpx.HTTPError as error:
        return type(error)
    return 200


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        pytest.param([(429, 0), (503, 0), 201], 200, id="Retry-After is followed"),
        pytest.param([429], 429, id="a 429 without it is final"),
        pytest.param([500], 500, id="a 5xx without it is final"),
        pytest.param([(429, "Fri, 31 Dec 1999 23:59:59 GMT")], 429, id="a date is not followed"),
        pytest.param([(403, 0)], 403, id="other refusals are final even with it"),
        pytest.param([(429, 30)], 429, id="a pause past the limit is not begun"),
        pytest.param([(429, "9" * 5000)], 429, id="nor is an absurd one"),
        pytest.param([(429, 0)] * 11, 429, id="ten retries are the most"),
        pytest.param([(429, 0), 403], 403, id="a 429 leaves no doubt"),
        pytest.param([(504, 0), 403], 504, id="a refusal does not end the doubt of a 5xx"),
        pytest.param([(500, 0), 409], 500, id="nor does a conflict"),
        pytest.param([(500, 0), 401], 500, id="nor do rejected credentials"),
        pytest.param([(500, 0), (429, 0), 429], 500, id="nor does any number of them"),
        pytest.param([DROP], httpx.ReadError, id="a lost write is not sent again"),
        pytest.param([(429, 0), DROP], httpx.ReadError, id="not even on a reused connection"),
    ],
)
async def test_a_writes_outcome(loopback, script, expected):
    server = await loopback.server(*script)
    assert await outcome(await loopback.client(server)) == expected
    assert server.bodies == ['{"a":1}'] * len(script)


async def test_a_read_takes_the_last_answer(loopback):
    server = await loopback.server((500, 0), 404)
    assert await outcome(await loopback.client(server), "GET") == 404


@pytest.mark.parametrize(("status", "expected"), [(429, httpx.ConnectError), (503, 503)])
async def test_a_server_that_goes_away_during_the_pause(loopback, status, expected):
    async def answer(reader, writer):
        await reader.readuntil(b"}")
        listener.close()
        writer.write(b"HTTP/1.1 %d x\r\nRetry-After: 0\r\nConnection: close\r\n\r\n" % status)
        writer.close()

    listener = await asyncio.start_server(answer, "127.0.0.1", 0)
    listener.url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    assert await outcome(await loopback.client(listener)) == expected


async def test_a_pause_is_waited_out_and_holds_up_no_other_call(loopback):
    server = await loopback.server(*[(429, 1)] * CONCURRENT_CALLS)
    api = await loopback.client(server)
    paused = asyncio.gather(*(outcome(api) for _ in range(CONCURRENT_CALLS)))
    await until(lambda: not server.script)
    await api.call("GET", "/other")
    assert await paused == [200] * CONCURRENT_CALLS
    assert server.seen[CONCURRENT_CALLS].path == "/other"


async def test_a_call_that_was_sent_and_one_that_never_was_end_differently(loopback):
    server = await loopback.server(*[HANG] * (CONCURRENT_CALLS + 1))
    api = await loopback.client(server)
    assert await outcome(api, seconds=0.3) is httpx.ReadTimeout
    hung = [asyncio.create_task(outcome(api)) for _ in range(CONCURRENT_CALLS)]
    await until(lambda: not server.script)
    assert await outcome(api, seconds=0.05) is httpx.ConnectTimeout
    assert len(server.seen) == CONCURRENT_CALLS + 1
    for task in hung:
        task.cancel()
    assert await outcome(api) == 200


async def test_a_handshake_that_never_ends_has_sent_nothing(loopback):
    server = await loopback.server()
    with socket.create_server(("127.0.0.1", 0)) as mute:
        server.url = f"https://127.0.0.1:{mute.getsockname()[1]}"
        assert await outcome(await loopback.client(server), seconds=1) is httpx.ConnectTimeout


async def test_a_path_arrives_as_it_was_escaped_under_the_servers_prefix(loopback):
    server = await loopback.server()
    api = await loopback.client(server, cluster={"server": f"{server.url}/k8s/clusters/c-1/"})
    await api.call("GET", "/pods/%2E%2E/a%2Fb", query={"continue": "a+b/c="})
    assert server.seen[0].raw_path == "/k8s/clusters/c-1/pods/%2E%2E/a%2Fb?continue=a%2Bb%2Fc%3D"
