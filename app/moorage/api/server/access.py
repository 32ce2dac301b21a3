"""Who may call what on one listener, and how much they may send."""

import hmac
import ipaddress
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeAlias
from urllib.parse import urlsplit

from fastapi import HTTPException, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moorage.api.wire.replies import problem
from moorage.config.attachment import VERBS

MAX_BODY = 256 * 2**20
PROBES = ("/healthz", "/readyz")

_VERB = re.compile(rf"(/profiles/[^/]+)?/({'|'.join(VERBS)})$")
_TOO_LARGE = f"the body is larger than the limit of {MAX_BODY // 2**20} MiB"
_PUBLIC_NAME = (
    "without a token, /v1 is not served under a public host name; "
    "use localhost or an address, or start Moorage with --token-file"
)
_Headers: TypeAlias = Mapping[bytes, bytes]


@dataclass(frozen=True)
class Access:
    """The rules of one listener."""

    verbs: bool = True
    """Whether it serves the extender verbs."""
    rest: bool = True
    """Whether it serves everything else. The probes are always served."""
    token: Callable[[], bytes] | None = None
    """Returns the bearer token that `/v1` needs."""
    unprotected: bool = False
    """Whether programs may reach it by any name, even without a token."""

    def refusal(self, method: str, path: str, headers: _Headers) -> Response | None:
        """Return the reply to a request that may not be made here, or None if it may."""
        is_verb, is_api = _VERB.match(path), path.startswith("/v1")
        if is_verb and not self.verbs:
            return problem(403, "the extender verbs are served only on --verbs-port")
        if not (is_verb or self.rest or path in PROBES):
            return problem(404, "this listener serves only the extender verbs")
        if self.token and is_api and not _bears(headers, self.token()):
            return problem(401, "send Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        may_write = method not in ("GET", "HEAD") and _is_from_a_page(headers)
        if may_write and _is_cross_site(headers):
            return problem(403, "a page on another site may not send this")
        if self.token:
            return None
        # A hostile site can point its own name at this address, and so pass for the same origin.
        if _is_local(host := headers.get(b"host", b"")):
            return None
        if may_write and path != "/v1/explain":
            return problem(403, "without --token-file, a browser must use localhost or an address")
        is_public = b"." in host  # No site on the internet can own a name without a dot.
        if is_api and is_public and (not self.unprotected or _is_from_a_browser(headers)):
            return problem(403, _PUBLIC_NAME)
        return None


class AccessMiddleware:
    """Applies a listener's `Access`, and the limit on bodies, before any route is reached.

    FastAPI's own `max_body_size` would answer in plain text, and not with a problem document.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Refuse a request, or pass it on."""
        app = self._app
        if scope["type"] == "http":
            headers = dict(scope["headers"])
            if refusal := self._access.refusal(scope["method"], scope["path"], headers):
                app = refusal
            elif b"transfer-encoding" in headers:
                receive = _limited(receive)
            elif int(headers.get(b"content-length", 0)) > MAX_BODY:
                app = problem(413, _TOO_LARGE)
        await app(scope, receive, send)


def _limited(receive: Receive) -> Receive:
    """Count a body that does not state its length."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting


def _bears(headers: _Headers, token: bytes) -> bool:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)


def _is_from_a_page(headers: _Headers) -> bool:
    return b"origin" in headers or b"sec-fetch-site" in headers


def _is_from_a_browser(headers: _Headers) -> bool:
    """Over plain HTTP, a page's GET to its own origin has neither of the surer marks."""
    return _is_from_a_page(headers) or headers.get(b"user-agent", b"").startswith(b"Mozilla/")


def _is_cross_site(headers: _Headers) -> bool:
    if site := headers.get(b"sec-fetch-site"):
        return site not in (b"same-origin", b"none")
    return headers.get(b"origin", b"").partition(b"://")[2] != headers.get(b"host")


@lru_cache(maxsize=64)
def _is_local(host: bytes) -> bool:
    """Return whether a Host header is localhost or an address, which DNS has no say in."""
    try:
        name = urlsplit(f"//{host.decode()}").hostname or ""
        return f".{name}".endswith(".localhost") or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
