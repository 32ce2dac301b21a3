"""Calls to the API server, with credentials that renew themselves."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from urllib.request import getproxies

import httpx
import orjson

from moorage.documents.faults import InvalidInput, Json
from moorage.stores.kubernetes.credentials import Credentials, Endpoint

log = logging.getLogger("moorage.kubernetes")

RENEW_EVERY = 60.0
# httpx's pool slows with its size, and a burst of binds is larger than any pool.
CONCURRENT_CALLS = 16


class ApiError(Exception):
    """A Status of failure, as a reply or as a watch event."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code, self.retry_after = code, retry_after


class ApiServer:
    def __init__(self, load: Callable[[], Awaitable[Credentials]], first: Credentials) -> None:
        self._load, self._credentials, self._loaded_at = load, first, time.monotonic()
        self._calls, self._watches = _clients(first.endpoint)
        self._retired: list[httpx.AsyncClient] = []
        self._slots, self._renewing = asyncio.Semaphore(CONCURRENT_CALLS), asyncio.Lock()

    async def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Mapping[str, str] | None = None,
        seconds: float = 30,
    ) -> Json:
        """Raise ApiError if the server refuses, and httpx.HTTPError if it does not answer."""
        try:
            async with self._slots, self._send(False, method, path, body, query, seconds) as reply:
                # Not aread: a reply is in a cycle, and would keep its page until a full collection.
                return _object(b"".join([chunk async for chunk in reply.aiter_bytes()]))
        except OSError as error:  # httpx lets a TLS alert through as it is.
            raise httpx.ReadError(repr(error)) from error

    async def watch(
        self, path: str, query: Mapping[str, str], seconds: float
    ) -> AsyncGenerator[bytes, None]:
        """Yield each event's line, allowing `seconds` of silence."""
        async with self._send(True, "GET", path, None, query, seconds) as response:
            rest = b""
            async for chunk in response.aiter_bytes():
                # Not aiter_lines: it also splits at U+0085, which any annotation may hold.
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield line

    async def close(self) -> None:
        for client in (self._calls, self._watches, *self._retired):
            await client.aclose()

    @asynccontextmanager
    async def _send(
        self,
        watching: bool,
        method: str,
        path: str,
        body: Json | None,
        query: Mapping[str, str] | None,
        seconds: float,
    ) -> AsyncIterator[httpx.Response]:
        if time.monotonic() - self._loaded_at > RENEW_EVERY:
            await self._renew(self._loaded_at)
        for last_try in (False, True):
            (endpoint, authorization), loaded_at = self._credentials, self._loaded_at
            media = "application/merge-patch+json" if method == "PATCH" else "application/json"
            headers = {"Content-Type": media} | (
                {"Authorization": authorization} if authorization else {}
            )
            async with (self._watches if watching else self._calls).stream(
                method,
                path,
                params=query,
                content=None if body is None else orjson.dumps(body),
                headers=headers,
                timeout=httpx.Timeout(seconds, connect=3),
                extensions={"sni_hostname": endpoint.server_name},
            ) as response:
                if response.is_success:
                    yield response
                    return
                if last_try or response.status_code != httpx.codes.UNAUTHORIZED:
                    raise await _refusal(response)
            await self._renew(loaded_at)

    async def _renew(self, loaded_at: float) -> None:
        async with self._renewing:
            if self._loaded_at != loaded_at:
                return
            try:
                renewed = await self._load()
            except InvalidInput as error:
                log.warning("keeping the old credentials: %s", error)
                renewed = self._credentials
            if renewed.endpoint != self._credentials.endpoint:
                for client in self._retired:  # Their calls ended long ago; these two may be busy.
                    await client.aclose()
                self._retired = [self._calls, self._watches]
                self._calls, self._watches = _clients(renewed.endpoint)
            self._credentials, self._loaded_at = renewed, time.monotonic()


def _clients(endpoint: Endpoint) -> tuple[httpx.AsyncClient, httpx.AsyncClient]:
    """Return one for calls and one for watches."""
    from moorage.stores.kubernetes.watch_transport import WatchTransport  # Slow to import.

    # As in kubectl, HTTPS_PROXY does not apply to this machine.
    is_remote = httpx.URL(endpoint.server).host not in ("127.0.0.1", "localhost", "::1")
    client = partial(
        httpx.AsyncClient,
        base_url=endpoint.server,
        verify=(tls := endpoint.ssl_context()),
        proxy=endpoint.proxy,
        trust_env=is_remote,
        headers={"User-Agent": "moorage", "Accept": "application/json"},
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=None),
    )
    is_direct = not (endpoint.proxy or (is_remote and getproxies()))
    return client(), client(transport=WatchTransport(tls) if is_direct else None)


def _object(data: bytes) -> Json:
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError:
        document = None
    if not isinstance(document, dict):
        raise httpx.DecodingError("the reply is not a JSON object")
    return document


async def _refusal(response: httpx.Response) -> ApiError:
    try:
        message = _object(await response.aread()).get("message")
    except httpx.HTTPError:
        message = None
    pause = response.headers.get("Retry-After", "")
    return ApiError(
        response.status_code,
        str(message or response.reason_phrase),
        min(int(pause), 30) if pause.isdecimal() else 0,
    )
