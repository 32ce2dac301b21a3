"""A transport for httpx's watches, on aiohttp's connections.

httpx's own does TLS and HTTP in Python, which for each event costs more than applying it.
"""

import ssl
from collections.abc import AsyncIterator

import aiohttp
import httpx


class WatchTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls
        self._session: aiohttp.ClientSession | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, use_dns_cache=False),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )
        seconds = request.extensions["timeout"]
        try:
            reply = await self._session.get(
                str(request.url),
                headers=request.headers.multi_items(),
                allow_redirects=False,
                server_hostname=request.extensions["sni_hostname"]
                if request.url.scheme == "https"
                else None,
                timeout=aiohttp.ClientTimeout(
                    connect=seconds["connect"], sock_read=seconds["read"]
                ),
            )
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError(str(error)) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _broken(error) from error
        return httpx.Response(reply.status, headers=reply.raw_headers, stream=_Body(reply))

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._reply.content.readany():
                yield chunk
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _broken(error) from error

    async def aclose(self) -> None:
        self._reply.release()


def _broken(error: Exception) -> httpx.ReadError:
    # Not its repr, which can quote the request's headers, token and all.
    return httpx.ReadError(f"{type(error).__name__}: {error}")
