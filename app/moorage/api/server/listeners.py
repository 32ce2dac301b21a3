"""The sockets that Moorage listens on, and what protects each."""

import ipaddress
import logging
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from moorage.api.server.access import Access
from moorage.documents.faults import Fault, InvalidInput, invalid

T = TypeVar("T")

log = logging.getLogger("moorage.api")


@dataclass(frozen=True)
class Address:
    """Where to listen, and the files for TLS there."""

    host: str
    port: int
    cert: Path | None = None
    key: Path | None = None
    client_ca: Path | None = None


class Listener(NamedTuple):
    """A bound socket, with its TLS context and its rules of access."""

    socket: socket.socket
    tls: ssl.SSLContext | None
    access: Access

    @property
    def url(self) -> str:
        """The URL that it can be reached at."""
        host, port = self.socket.getsockname()[:2]
        return f"{'https' if self.tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


class ReloadedFile(Generic[T]):
    """A value made from files, and made again when they change: a token, a certificate."""

    def __init__(self, files: Sequence[Path], make: Callable[[], T]) -> None:
        self._files, self._make = files, make
        self._stamps = self._stamped()
        self._value = self._made()

    def current(self) -> T:
        """Return the newest value that the files have given."""
        if (stamps := self._stamped()) != self._stamps:
            self._stamps = stamps
            try:
                self._value = self._made()
            except InvalidInput as error:  # Such as a new certificate beside its old key.
                log.warning("keeping the earlier one: %s", error)
        return self._value

    def _made(self) -> T:
        try:
            return self._make()
        except OSError as error:
            files = ", ".join(map(str, self._files))
            raise InvalidInput([Fault((), f"cannot be used: {error.strerror}", files)]) from None

    def _stamped(self) -> list[tuple[int, ...]]:
        try:
            stats = [file.stat() for file in self._files]
        except OSError:
            return []
        return [(each.st_ino, each.st_ctime_ns, each.st_size) for each in stats]


def open_listeners(
    main: Address, verbs: Address | None, token_file: Path | None, *, allow_unprotected: bool
) -> list[Listener]:
    """Bind the sockets. They take no connection until they are served."""
    if not allow_unprotected:
        _require_protection(main, bool(token_file), "--host", "--token-file")
        if verbs:
            _require_protection(verbs, bool(verbs.client_ca), "--verbs-host", "--verbs-client-ca")
    # Whoever has the token may ask and commit, but must not be able to bind.
    token = token_from(token_file) if token_file else None
    access = Access(verbs=not (verbs or token), token=token, unprotected=allow_unprotected)
    wanted = [(main, _tls(main, "--"), access)]
    if verbs:
        if verbs.port == main.port != 0:
            raise invalid("must differ from --port", "--verbs-port")
        wanted.append((verbs, _tls(verbs, "--verbs-"), Access(rest=False)))
    return [Listener(_bound(address), tls, access) for address, tls, access in wanted]


def token_from(file: Path) -> Callable[[], bytes]:
    """Return a function that gives the token that is now in a file."""

    def read() -> bytes:
        try:
            token = file.read_text("utf-8-sig").strip()
        except UnicodeDecodeError:
            raise InvalidInput([Fault((), "is not UTF-8; save it as that", str(file))]) from None
        if not token:
            raise InvalidInput([Fault((), "is empty; write a long random token in it", str(file))])
        if not token.isprintable():
            message = "holds several lines or an invisible character; keep only the token"
            raise InvalidInput([Fault((), message, str(file))])
        return token.encode()

    return ReloadedFile([file], read).current


def _require_protection(address: Address, protected: bool, flag: str, remedy: str) -> None:
    try:
        local = address.host == "localhost" or ipaddress.ip_address(address.host).is_loopback
    except ValueError:
        local = False
    if not (local or protected):
        message = f'"{address.host}" lets other machines in; add {remedy}, or --allow-unprotected'
        raise invalid(message, flag)


def _bound(address: Address) -> socket.socket:
    bound = socket.socket(socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        bound.bind((address.host, address.port))
    except OSError as error:
        bound.close()
        place = f"{address.host}:{address.port}"
        raise invalid(
            f"cannot listen on {place}: {error.strerror}; see --host and --port"
        ) from None
    return bound


def _tls(address: Address, flag: str) -> ssl.SSLContext | None:
    cert, key, client_ca = address.cert, address.key, address.client_ca
    if not (cert or key or client_ca):
        return None
    if not (cert and key):
        raise invalid(f"TLS needs both {flag}tls-cert and {flag}tls-key")

    def make() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key, password="")
        if client_ca:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(client_ca)
        # A resumed session would outlive the CA that vouched for it.
        context.options |= ssl.OP_NO_TICKET
        context.num_tickets = 0
        return context

    contexts = ReloadedFile([cert, key, *filter(None, [client_ca])], make)

    def use_newest(connection: ssl.SSLObject, *_: object) -> None:
        connection.context = contexts.current()

    first = contexts.current()
    first.sni_callback = use_newest  # Called in every handshake, with or without a server name.
    return first
