"""The credentials for one API server, and their renewal."""

import asyncio
import base64
import logging
import os
import ssl
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from urllib.parse import quote

from moorage.documents.faults import InvalidInput
from moorage.errors import survived
from moorage.stores.kubernetes.credential_plugins import Issued, issue
from moorage.stores.kubernetes.kubeconfig import AuthInfo, ClusterInfo, Context, Origin

log = logging.getLogger("moorage.kubernetes")

RENEW_EVERY = 60.0

_SOONEST_RENEWAL = 1.0  # A plugin may keep giving credentials that have already expired.
_PINNED = ("server", "tls_server_name", "proxy_url", "insecure_skip_tls_verify")


@dataclass(frozen=True, repr=False)
class Credentials:
    """The headers and TLS settings that identify a request."""

    headers: list[tuple[str, str]]
    pem: tuple[str, str, str]
    """The CA bundle, client certificate and key that `tls` is made from."""
    tls: ssl.SSLContext = field(compare=False)


class Authenticator:
    """Keeps one context's credentials current, and never moves to another server.

    Renewal runs in the background, one at a time. While it lasts, or if it fails, the old
    credentials stay in use.
    """

    def __init__(self, context: Context, read_again: Callable[[], Context]) -> None:
        self.cluster = context.cluster
        """The cluster as it was at start-up."""
        self._context, self._read_again = context, read_again
        self._current: Credentials | None = None
        self._issued: Issued | None = None
        self._due = 0.0
        self._renewal: asyncio.Task[None] | None = None
        self._warned: dict[str, str] = {}

    @classmethod
    async def start(cls, context: Context, read_again: Callable[[], Context]) -> Self:
        """Return an Authenticator that has its first credentials, or raise InvalidInput."""
        authenticator = cls(context, read_again)
        await authenticator._load()
        return authenticator

    def current(self) -> Credentials:
        """Return the credentials at once, and begin a renewal if one is due."""
        if time.monotonic() >= self._due:
            self._renewing()
        assert self._current
        return self._current

    async def replace(self, rejected: Credentials, seconds: float) -> bool:
        """Renew after a 401, and return whether other credentials came within `seconds`."""
        if rejected == self._current:
            self._issued = self._issued and self._issued._replace(expires=0)
            await asyncio.wait([self._renewing()], timeout=seconds)
        return rejected != self._current

    async def close(self) -> None:
        """End a renewal that is under way, and its plugin."""
        if self._renewal:
            self._renewal.cancel()
            await asyncio.wait([self._renewal])

    def _renewing(self) -> asyncio.Task[None]:
        if self._renewal is None or self._renewal.done():
            self._renewal = asyncio.create_task(self._renew())
        return self._renewal

    async def _renew(self) -> None:
        self._due = time.monotonic() + RENEW_EVERY
        with survived("renewing the credentials"):
            with self._warning("keeping the kubeconfig as it was"):
                self._follow(self._read_again())
            with self._warning("keeping the old credentials"):
                await self._load()

    def _follow(self, context: Context) -> None:
        # Credentials that stand beside another server are not ours to send to this one.
        for name in _PINNED:
            if getattr(context.cluster, name) != getattr(self.cluster, name):
                message = "has changed; restart Moorage to follow it"
                raise context.cluster_at.invalid(message, name.replace("_", "-"))
        if context.user != self._context.user:
            self._issued = None
        self._context = context

    async def _load(self) -> None:
        context, old = self._context, self._current
        user, at = context.user, context.user_at
        ca = certificate = key = ""
        if is_tls := context.cluster.server.lower().startswith("https:"):
            ca = _pem(context.cluster, "certificate_authority", context.cluster_at)
            certificate, key = _pem(user, "client_certificate", at), _pem(user, "client_key", at)
        token, lasts = self._token(), RENEW_EVERY
        if not token and (user.auth_provider or user.exec):
            if self._issued is None or self._issued.expires <= time.time():
                self._issued = await issue(context, ca, self._issued, starting=old is None)
            token, lasts = self._issued.token, min(lasts, self._issued.expires - time.time())
            if is_tls and self._issued.certificate:
                certificate, key = self._issued.certificate, self._issued.key
        headers = [*_authorization(token.strip(), user, at), *_impersonation(user)]
        pem = ca, certificate, key
        tls = old.tls if old and old.pem == pem else _ssl_context(context, *pem)
        self._current = Credentials(headers, pem, tls)
        self._due = time.monotonic() + max(lasts, min(_SOONEST_RENEWAL, RENEW_EVERY))

    def _token(self) -> str:
        user, at = self._context.user, self._context.user_at
        if user.token_file and not user.token:
            return _token_in(user.token_file, at)
        if user.token_file:
            with self._warning("using the token beside it"):
                return _token_in(user.token_file, at)
        return user.token or ""

    @contextmanager
    def _warning(self, consequence: str) -> Iterator[None]:
        """Log a fault instead of raising it, once for as long as it stays the same."""
        last = self._warned.pop(consequence, None)
        try:
            yield
        except InvalidInput as error:
            self._warned[consequence] = str(error)
            if str(error) != last:
                log.warning("%s; %s", error, consequence)


def _token_in(file: str, at: Origin) -> str:
    try:
        token = _read(file, at, "tokenFile").decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        raise at.invalid(f"{file} is not UTF-8 text; save it as UTF-8", "tokenFile") from None
    if not _is_token(token):
        raise at.invalid(f"{file} must hold just the token, one line of ASCII", "tokenFile")
    return token


def _is_token(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable()


def _authorization(token: str, user: AuthInfo, at: Origin) -> Iterator[tuple[str, str]]:
    if token:
        if not _is_token(token):
            raise at.invalid("the token must be one line of ASCII")
        yield "Authorization", f"Bearer {token}"
    elif user.username and not user.exec:
        pair = f"{user.username}:{user.password}".encode()
        yield "Authorization", f"Basic {base64.b64encode(pair).decode()}"


def _impersonation(user: AuthInfo) -> Iterator[tuple[str, str]]:
    if user.as_user:
        yield "Impersonate-User", user.as_user
    if user.as_uid:
        yield "Impersonate-Uid", user.as_uid
    for group in user.as_groups:
        yield "Impersonate-Group", group
    for key, values in user.as_user_extra.items():
        for value in values:
            yield f"Impersonate-Extra-{quote(key, safe='')}", value


def _pem(stanza: ClusterInfo | AuthInfo, name: str, at: Origin) -> str:
    """Return what a stanza gives either as `name`-data or in the file `name`."""
    key, file, data = name.replace("_", "-"), getattr(stanza, name), getattr(stanza, f"{name}_data")
    if not (data or file):
        return ""
    try:
        pem = base64.b64decode(data) if data else _read(file, at, key)
    except ValueError:
        pem = b""
    if b"-----BEGIN " in pem:
        return pem.decode("ascii", "ignore")  # Such as a byte-order mark, or a comment.
    if data:
        raise at.invalid("must be a whole PEM file, encoded as base64", f"{key}-data")
    raise at.invalid(f"{file} is not a PEM file", key)


def _read(file: str, at: Origin, key: str) -> bytes:
    try:
        return Path(file).read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise at.invalid(f"{file} cannot be read: {cause}", key) from None


def _ssl_context(context: Context, ca: str, certificate: str, key: str) -> ssl.SSLContext:
    def no_password() -> str:
        raise context.user_at.invalid("the client key is encrypted; give it without a password")

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # As in Go, a bundle needs no root.
    if context.cluster.insecure_skip_tls_verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif not ca:
        tls.load_default_certs()
    else:
        try:
            tls.load_verify_locations(cadata=ca)
        except ssl.SSLError:
            message = "the certificate-authority holds no certificate, or a damaged one"
            raise context.cluster_at.invalid(message) from None
    if certificate:
        try:
            with _as_file(f"{certificate}\n{key}".encode()) as file:
                tls.load_cert_chain(file, password=no_password)
        except OSError as error:
            message = f"the client certificate needs its own key, and both must be whole: {error}"
            raise context.user_at.invalid(message) from None
    return tls


@contextmanager
def _as_file(secret: bytes) -> Iterator[str]:
    """Give a path for `ssl`, which loads keys only from files. On Linux, no disk is written."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("key"), "wb", buffering=0) as file:
            file.write(secret)
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "key")).write_bytes(secret)
            yield str(path)
