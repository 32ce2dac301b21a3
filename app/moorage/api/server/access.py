"""Who may call what on one listener."""

import hmac
import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from fastapi import Response

from moorage.api.server.renewed import Renewed
from moorage.api.wire.replies import problem
from moorage.documents.faults import Fault, InvalidInput

PROBES = ("/healthz", "/readyz")


def token_from(file: Path) -> Renewed[bytes]:
    def read() -> bytes:
        if not (token := file.read_bytes().strip()):
            raise InvalidInput([Fault((), "is empty; write a long random token in it", str(file))])
        return token

    return Renewed([file], read)


@dataclass(frozen=True)
class Access:
    verbs: bool = True
    """Whether it serves the extender verbs."""
    rest: bool = True
    """Whether it serves everything else. The probes are always served."""
    token: Renewed[bytes] | None = None

    def refusal(
        self, method: str, path: str, is_verb: bool, headers: Mapping[bytes, bytes]
    ) -> Response | None:
        if is_verb and not self.verbs:
            return problem(403, "the extender verbs are served only on --verbs-port")
        if not (is_verb or self.rest or path in PROBES):
            return problem(404, "this listener serves only the extender verbs")
        if self.token and path.startswith("/v1") and not _bears(headers, self.token.current()):
            return problem(401, "send Authorization: Bearer TOKEN", {"WWW-Authenticate": "Bearer"})
        if method in ("GET", "HEAD") or not (b"origin" in headers or b"sec-fetch-site" in headers):
            return None
        if _is_cross_site(headers):
            return problem(403, "a page on another site may not send this")
        # A hostile site can point its own name at this address, and so pass for the same origin.
        if not self.token and path != "/v1/explain" and not _is_by_address(headers):
            return problem(403, "without --token-file, a browser must use localhost or an address")
        return None


def _bears(headers: Mapping[bytes, bytes], token: bytes) -> bool:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), token)


def _is_cross_site(headers: Mapping[bytes, bytes]) -> bool:
    site = headers.get(b"sec-fetch-site")
    if site:
        return site not in (b"same-origin", b"none")
    return (
        headers[b"origin"].partition(b"://")[2] != headers.get(b"host")
        if b"origin" in headers
        else True
    )


def _is_by_address(headers: Mapping[bytes, bytes]) -> bool:
    try:
        name = urlsplit("//" + headers.get(b"host", b"").decode()).hostname or ""
        return name == "localhost" or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
