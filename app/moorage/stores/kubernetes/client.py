"""Calls to the Kubernetes API server: their time limits, retries and failures."""

import asyncio
import logging
import os
import socket
import ssl
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple

import httpx
import orjson

from moorage.documents.faults import Json
from moorage.stores.kubernetes.credentials import Authenticator, Credentials
from moorage.stores.kubernetes.kubeconfig import kubeconfig_files, read_context, service_account
from moorage.stores.kubernetes.proxies import proxy_for

log = logging.getLogger("moorage.kubernetes")

CONCURRENT_CALLS = 16
CONNECT_SECONDS = 3
SILENCE_SECONDS = 30
MOST_RETRIES = 10

# A write that is sent too late to be answered has an unknown outcome, which is worse than a
# refusal. So no attempt begins in the last part of a call's time.
_RESERVE = 0.25
_HOSTNAME_MISMATCH, _ADDRESS_MISMATCH = 62, 64  # OpenSSL's verification codes.


class ApiError(Exception):
    """A Status of failure, as a reply or as a watch event."""

    def __init__(self, code: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.code, self.retry_after = code, retry_after


class _Request(NamedTuple):
    method: str
    path: str
    query: Mapping[str, str] | None
    body: bytes | None = None


async def connect(kubeconfig: str | None, context: str | None, in_cluster: bool) -> "ApiServer":
    """Return a client for the cluster that these flags name, or raise InvalidInput.

    The context and its server are chosen now, for good. Nothing is sent until the first call.
    """
    if in_cluster:
        chosen, read_again = service_account(), service_account
    elif kubeconfig or context:
        files = kubeconfig_files(kubeconfig)
        chosen = read_context(files, context)
        read_again = partial(read_context, [file.absolute() for file in files], chosen.name)
    else:
        raise ValueError("no cluster is named, and Moorage never attaches to one by default")
    for fault in chosen.unused:
        log.warning("%s", fault)
    proxy = proxy_for(chosen)
    api = ApiServer(await Authenticator.start(chosen, read_again), proxy)
    log.info("attaching to %s, context %r", api.address, chosen.name)
    return api


class ApiServer:
    """A client for one API server. `connect` makes it."""

    def __init__(self, authenticator: Authenticator, proxy: httpx.URL | None) -> None:
        self._authenticator, self._cluster = authenticator, authenticator.cluster
        self._proxy = proxy
        self.address = _without_password(httpx.URL(self._cluster.server))
        """The server and its proxy, as messages name them."""
        if proxy:
            self.address += f" (through the proxy {_without_password(proxy)})"
        self._clients: dict[ssl.SSLContext, httpx.AsyncClient] = {}
        self._in_use: Counter[ssl.SSLContext] = Counter()
        self._slots = asyncio.Semaphore(CONCURRENT_CALLS)
        self._reported: str | None = None

    async def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Mapping[str, str] | None = None,
        seconds: float = 30,
    ) -> Json:
        """Send a request and return its reply, within `seconds` in all.

        It is sent again after a 401, with new credentials, and after a 429 or 5xx that has
        Retry-After. Raise ApiError if the server refuses, and httpx.HTTPError if it does not
        answer. A write certainly had no effect after an ApiError below 500, a ConnectError or a
        ConnectTimeout. Once it has met a 5xx, that is what any later failure raises.
        """
        request = _Request(method, path, query, None if body is None else orjson.dumps(body))
        now = asyncio.get_running_loop().time
        deadline = now() + seconds
        last_start = deadline - seconds * _RESERVE
        doubt: ApiError | None = None
        retries, renewed = 0, False
        while True:
            try:
                async with self._turn(last_start):
                    credentials = self._authenticator.current()
                    return await self._attempt(request, credentials, deadline)
            except httpx.HTTPError:
                if doubt:
                    raise doubt from None
                raise
            except ApiError as error:
                is_fault = error.code >= httpx.codes.INTERNAL_SERVER_ERROR
                is_busy = is_fault or error.code == httpx.codes.TOO_MANY_REQUESTS
                pause = error.retry_after if is_busy and retries < MOST_RETRIES else None
                if is_fault and method != "GET":
                    doubt = error
                if error.code == httpx.codes.UNAUTHORIZED and not renewed:
                    if renewed := await self._authenticator.replace(
                        credentials, last_start - now()
                    ):
                        continue
                elif pause is not None and now() + pause < last_start:
                    retries += 1
                    await asyncio.sleep(pause)
                    continue
                raise doubt or error from None

    async def watch(
        self, path: str, query: Mapping[str, str], seconds: float
    ) -> AsyncGenerator[bytes, None]:
        """Yield each event's line, allowing `seconds` of silence. It fails as `call` does."""
        request = _Request("GET", path, query)
        for last_try in (False, True):
            credentials = self._authenticator.current()
            try:
                async with self._send(request, credentials, CONNECT_SECONDS, seconds) as reply:
                    rest = b""
                    async for chunk in reply.aiter_bytes():
                        # Not aiter_lines: it also splits at U+0085, which annotations may hold.
                        *lines, rest = (rest + chunk).split(b"\n")
                        for line in filter(None, lines):
                            yield line
                return
            except ApiError as error:
                may_renew = error.code == httpx.codes.UNAUTHORIZED and not last_try
                if not (may_renew and await self._authenticator.replace(credentials, seconds)):
                    raise

    def describe(self, error: httpx.HTTPError | ApiError) -> str:
        """Return a failure that any call would meet in words, naming the server and the cause."""
        if isinstance(error, ApiError):
            problem = f"the API server at {self.address} answers {error.code}: {error}"
            if error.code == httpx.codes.UNAUTHORIZED:
                problem += "; the credentials are missing, wrong or expired"
        elif cause := _tls_failure(error):
            problem = f"TLS with the API server at {self.address} fails: {cause}"
        else:
            problem = f"the API server does not answer at {self.address}: {_cause(error)}"
        return problem

    def report(self, problem: str) -> None:
        """Log such a failure once, however many callers meet it before the next success."""
        if problem != self._reported:
            log.warning("%s", problem)
        self._reported = problem

    async def close(self) -> None:
        """Close the connections, and end a credential plugin that is still running."""
        await self._authenticator.close()
        while self._clients:
            await self._clients.popitem()[1].aclose()

    @asynccontextmanager
    async def _turn(self, latest: float) -> AsyncIterator[None]:
        """Wait for one of CONCURRENT_CALLS, or a burst of binds would open a connection each."""
        try:
            async with asyncio.timeout_at(latest if self._slots.locked() else None):
                await self._slots.acquire()
        except TimeoutError:
            raise httpx.ConnectTimeout("earlier calls are still waiting") from None
        try:
            yield
        finally:
            self._slots.release()

    async def _attempt(self, request: _Request, credentials: Credentials, deadline: float) -> Json:
        # Connecting gives up before the deadline, so that it is known that nothing was sent.
        left = deadline - asyncio.get_running_loop().time()
        if left <= 0:
            raise httpx.ConnectTimeout("no time is left to send it")
        try:
            async with (
                asyncio.timeout_at(deadline),
                self._send(request, credentials, min(CONNECT_SECONDS, 0.9 * left)) as reply,
            ):
                # Not aread: a reply is in a cycle, and would keep its page until a full collection.
                return _object(b"".join([chunk async for chunk in reply.aiter_bytes()]))
        except TimeoutError:
            raise httpx.ReadTimeout("no reply in time") from None

    @asynccontextmanager
    async def _send(
        self,
        request: _Request,
        credentials: Credentials,
        to_connect: float,
        silence: float = SILENCE_SECONDS,
    ) -> AsyncIterator[httpx.Response]:
        method, path, query, body = request
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        tls = credentials.tls
        self._in_use[tls] += 1
        try:
            http = self._clients.get(tls) or await self._new_client(tls)
            async with http.stream(
                method,
                path,
                params=query,
                content=body,
                headers=httpx.Headers([("Content-Type", media), *credentials.headers], "utf-8"),
                timeout=httpx.Timeout(silence, connect=to_connect),
                extensions={"sni_hostname": self._cluster.tls_server_name},
            ) as response:
                if not response.is_success:
                    raise await _refusal(response)
                self._reported = None
                yield response
        except OSError as error:  # httpx's own transport lets a TLS alert through as it is.
            raise httpx.ReadError("the connection was closed") from error
        finally:
            self._in_use[tls] -= 1

    async def _new_client(self, tls: ssl.SSLContext) -> httpx.AsyncClient:
        """Open a pool for renewed certificates, and close the older ones that are idle."""
        from moorage.stores.kubernetes.transport import transport_for  # Slow to import.

        idle = [each for each in self._clients if not self._in_use[each]]
        retired = [self._clients.pop(each) for each in idle]
        self._in_use = +self._in_use
        encoding = "identity" if self._cluster.disable_compression else "gzip"
        client = self._clients[tls] = httpx.AsyncClient(
            base_url=self._cluster.server,
            transport=transport_for(tls, self._proxy),
            trust_env=False,
            headers={
                "User-Agent": "moorage",
                "Accept": "application/json",
                "Accept-Encoding": encoding,
            },
        )
        for each in retired:
            await each.aclose()
        return client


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
        float(pause) if pause.isdecimal() else None,
    )


def _without_password(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b""))


def _chain(error: BaseException | None) -> list[BaseException]:
    """Return an error and its causes, the deepest first."""
    return [*_chain(error.__cause__ or error.__context__), error] if error else []


def _tls_failure(error: httpx.HTTPError) -> str | None:
    for cause in _chain(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            misnamed = cause.verify_code in (_HOSTNAME_MISMATCH, _ADDRESS_MISMATCH)
            field = "server and tls-server-name" if misnamed else "certificate-authority"
            detail = cause.verify_message.rstrip(".")
            return f"its certificate is not trusted ({detail}); check the cluster's {field}"
        if isinstance(cause, ssl.SSLError) and (reason := getattr(cause, "reason", None)):
            if reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
                return "it does not speak TLS on that port"
            return str(reason).lower().replace("_", " ")
    return None


def _cause(error: httpx.HTTPError) -> str:
    """Return the reason for a failure, in words that do not vary from call to call."""
    for cause in _chain(error):
        if isinstance(cause, socket.gaierror):
            return "its name cannot be resolved"
        if isinstance(cause, OSError) and not isinstance(cause, ssl.SSLError) and cause.errno:
            return os.strerror(cause.errno).lower()
    return str(error) or type(error).__name__
