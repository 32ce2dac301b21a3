"""The httpx transports that carry requests to the API server.

httpx's own does TLS and HTTP in Python, which for each watch event costs more than applying it,
so requests go over aiohttp's connections wherever they can.
"""

import asyncio
import ssl
from collections.abc import AsyncIterator

import aiohttp
import httpx
import socksio
import yarl


def transport_for(tls: ssl.SSLContext, proxy: httpx.URL | None) -> httpx.AsyncBaseTransport:
    """Return a transport whose ConnectError and ConnectTimeout mean that nothing was sent."""
    # aiohttp has no SOCKS, and would check an https:// proxy against the cluster's CA.
    if proxy and proxy.scheme != "http":
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=None)
        return _ProxyTransport(verify=tls, proxy=proxy, limits=limits)
    return _AiohttpTransport(tls, proxy)


class _ProxyTransport(httpx.AsyncHTTPTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        seconds = request.extensions["timeout"]
        try:
            # httpx sets no limit on a SOCKS handshake.
            async with asyncio.timeout(seconds["read"] + seconds["connect"]):
                return await super().handle_async_request(request)
        except TimeoutError as error:
            raise _broken(error) from error
        except httpx.ProxyError as error:
            raise httpx.ConnectError(f"the proxy says: {error}") from None
        except socksio.ProtocolError:
            raise httpx.ConnectError("the proxy does not speak SOCKS5") from None


class _AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext, proxy: httpx.URL | None) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=tls, limit=0, use_dns_cache=False, keepalive_timeout=5
            ),
            proxy=str(proxy) if proxy else None,
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        seconds, is_tls = request.extensions["timeout"], request.url.scheme == "https"
        try:
            reply = await self._session.request(
                request.method,
                # Decoded, a pod named %2E%2E would be a step up the path.
                yarl.URL(str(request.url.copy_with(userinfo=b"")), encoded=True),
                headers=request.headers.multi_items(),
                data=request.content or None,
                allow_redirects=False,
                server_hostname=request.extensions["sni_hostname"] if is_tls else None,
                timeout=aiohttp.ClientTimeout(
                    connect=seconds["connect"], sock_read=seconds["read"]
                ),
            )
        except aiohttp.ClientHttpProxyError as error:
            raise httpx.ConnectError(f"the proxy answers {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError(str(error)) from error
        except aiohttp.ConnectionTimeoutError:
            raise httpx.ConnectTimeout("no connection in time") from None
        except (aiohttp.ClientError, OSError) as error:
            raise _broken(error) from error
        return httpx.Response(reply.status, headers=reply.raw_headers, stream=_Body(reply))

    async def aclose(self) -> None:
        await self._session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, reply: aiohttp.ClientResponse) -> None:
        self._reply = reply

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._reply.content.readany():
                yield chunk
        except (aiohttp.ClientError, OSError) as error:
            raise _broken(error) from error

    async def aclose(self) -> None:
        self._reply.release()


def _broken(error: Exception) -> httpx.TransportError:
    # Not the error's own text, which can quote a token or the proxy's password.
    if isinstance(error, TimeoutError):
        return httpx.ReadTimeout("no reply in time")
    if isinstance(error, aiohttp.ClientResponseError):
        return httpx.RemoteProtocolError("the reply is not HTTP")
    return httpx.ReadError("the connection was closed")
