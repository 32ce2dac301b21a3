"""`--server`: putting a question to a running Moorage."""

import asyncio
import os
import ssl
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

import httpx
import orjson
import typer
from pydantic import BaseModel, ValidationError

from moorage.cli.common import option
from moorage.cli.request_body import RequestBody
from moorage.documents.faults import Fault, InvalidInput, Json, invalid, printable
from moorage.errors import SchedulingError
from moorage.kube.compact import as_json
from moorage.stores.kubernetes.proxies import proxy_from_environment

TOKEN_VARIABLE = "MOORAGE_TOKEN"
DEFAULT_SECONDS = 150  # A service gives up after 120, and says more about why.

_CONNECT_SECONDS = 10
_LOCAL_FLAGS = (
    "config",
    "plugins",
    "kubernetes_version",
    "kubeconfig",
    "context",
    "in_cluster",
    "cluster",
    "demo",
    "state",
)
_SERVER_FLAGS = ("token_file", "ca_file", "timeout")
_MAYBE_COMMITTED = "; the commit may have been made, and is safe to repeat"


def _remote(flag: str, text: str, **settings: Any) -> Any:
    return option(flag, text, rich_help_panel="A running service", **settings)


ServerUrl = Annotated[
    str | None, _remote("--server", "Ask this Moorage, about its own state.", metavar="URL")
]
TokenFile = Annotated[
    Path | None, _remote("--token-file", f"Its bearer token. Or put the token in {TOKEN_VARIABLE}.")
]
CaFile = Annotated[
    Path | None, _remote("--ca-file", "The CA of its certificate. Default: the system's.")
]
Timeout = Annotated[
    float, _remote("--timeout", "How long to wait for it.", metavar="SECONDS", min=0.001)
]


class ServerError(SchedulingError):
    """The service could not be asked, or gave no answer."""


@dataclass(frozen=True)
class Server:
    """A running Moorage, and how to reach it."""

    url: httpx.URL
    tls: ssl.SSLContext
    seconds: float
    token: str | None = field(repr=False)

    async def ask(self, path: str, body: RequestBody, model: type[BaseModel]) -> Json:
        """Post a request, and return its answer, which must be a `model`.

        Raise InvalidInput, by file and line, if the service refuses it, and else ServerError.
        """
        reply = await self._post(path, body.fields)
        try:
            answer = orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            answer = None
        if reply.status_code != HTTPStatus.OK:
            raise self._refusal(reply, answer if isinstance(answer, dict) else {}, body)
        try:
            model.model_validate(answer, strict=True)
        except ValidationError:
            cause = "gave an answer that cannot be read; is it an older Moorage, or something else?"
            raise self._error(cause) from None
        return dict(answer, warnings=body.warnings + answer["warnings"])

    async def _post(self, path: str, fields: Json) -> httpx.Response:
        headers = {b"Content-Type": b"application/json"}
        if self.token:
            headers[b"Authorization"] = f"Bearer {self.token}".encode()
        client = httpx.AsyncClient(
            base_url=self.url,
            verify=self.tls,
            proxy=proxy_from_environment(self.url),
            trust_env=False,
            timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
        )
        doubt = _MAYBE_COMMITTED if fields.get("commit") else ""
        try:
            async with client, asyncio.timeout(self.seconds):
                return await client.post(path, content=as_json(fields), headers=headers)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise self._error(f"cannot be reached: {_cause_of(error)}") from None
        except TimeoutError:
            cause = f"did not answer in {self.seconds:g} s (see --timeout){doubt}"
            raise self._error(cause) from None
        except httpx.HTTPError:  # Its text can quote the request's headers.
            hint = "; does it need https://?" if self.url.scheme == "http" else ""
            raise self._error(f"closed the connection without an answer{doubt}{hint}") from None

    def _refusal(self, reply: httpx.Response, problem: Json, body: RequestBody) -> Exception:
        status, detail = reply.status_code, problem.get("detail")
        said = f": {detail}" if isinstance(detail, str) else ""
        match status:
            case HTTPStatus.UNPROCESSABLE_ENTITY if faults := self._faults(problem, body):
                return InvalidInput(faults)
            case HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return invalid(str(self._error(f"takes no request of this size{said}")))
            case HTTPStatus.UNAUTHORIZED if self.token:
                return self._error(
                    "refused the token (401); it must be the one in its --token-file"
                )
            case HTTPStatus.UNAUTHORIZED:
                return self._error(f"needs a token (401); give --token-file or {TOKEN_VARIABLE}")
            case HTTPStatus.TOO_MANY_REQUESTS:
                wait = reply.headers.get("Retry-After", "")
                when = f"in {wait} s" if wait.isdecimal() else "later"
                return self._error(f"is busy (429); try again {when}")
            case HTTPStatus.NOT_FOUND | HTTPStatus.METHOD_NOT_ALLOWED:
                return self._error(f"answered {status}{said}; is that the address of its REST API?")
        if reply.is_redirect:  # Following it would send the manifests somewhere else.
            said = f": it redirects to {reply.headers.get('Location')}"
        return self._error(f"answered {status}{said}")

    def _faults(self, problem: Json, body: RequestBody) -> list[Fault]:
        from moorage.api.wire.replies import Problem  # Starlette is slow to import.

        try:
            errors = Problem.model_validate(problem).errors
        except ValidationError:
            return []
        return [body.locate(each.path, self._without_token(each.message)) for each in errors]

    def _error(self, cause: str) -> ServerError:
        return ServerError(printable(f"{self.url} {self._without_token(cause)}"))

    def _without_token(self, text: str) -> str:
        """Whatever stands in front of the service may echo the request."""
        return text.replace(self.token, "[token]") if self.token else text


def chosen_server(
    context: typer.Context,
    url: str | None,
    token_file: Path | None,
    ca_file: Path | None,
    seconds: float,
) -> Server | None:
    """Return the service to ask, or None to answer here. A flag outranks a variable."""
    given = [name for name in _LOCAL_FLAGS if context.params[name]]
    typed = [name for name in given if _is_typed(context, name)]
    if not url or (typed and not _is_typed(context, "server")):
        if stray := [name for name in _SERVER_FLAGS if _is_typed(context, name)]:
            raise invalid("needs --server URL", _flag(stray[0]))
        return None
    if clashing := (typed if _is_typed(context, "server") else given):
        cause = f"uses the service's own state and configuration, so leave out {_flag(clashing[0])}"
        raise invalid(cause, "--server")
    address = _address(url)
    if address.scheme != "https" and _is_typed(context, "ca_file"):
        raise invalid("needs an https:// URL in --server", "--ca-file")
    in_variable = os.environ.get(TOKEN_VARIABLE, "").strip()
    if in_variable and not _is_typed(context, "token_file"):
        token_file = None
    return Server(address, _tls(ca_file), seconds, _token(token_file, in_variable))


def _is_typed(context: typer.Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _address(text: str) -> httpx.URL:
    """Its faults never quote the text, which may hold a password."""
    try:
        url = httpx.URL(text)
        is_usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    except (httpx.InvalidURL, ValueError):
        is_usable = False
    if not is_usable or url.query or url.fragment:
        raise invalid("must be like http://localhost:8888", "--server")
    if url.userinfo:
        raise invalid(f"takes no password; give --token-file or {TOKEN_VARIABLE}", "--server")
    return url


def _tls(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        cause = "holds no certificate in PEM"
    except OSError as error:
        cause = f"cannot be read: {error.strerror}"
    raise InvalidInput([Fault((), cause, str(ca_file))])


def _token(file: Path | None, in_variable: str) -> str | None:
    if file:
        from moorage.api.server.listeners import token_from  # FastAPI is slow to import.

        return token_from(file)().decode()
    if not in_variable.isprintable():
        raise invalid("holds several lines or an invisible character", TOKEN_VARIABLE)
    return in_variable or None


def _cause_of(error: BaseException) -> str:
    """Return the operating system's own words, which httpx keeps at the end of a chain."""
    if isinstance(error, httpx.ConnectTimeout):
        return f"no connection in {_CONNECT_SECONDS} s"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message}); see --ca-file"
    if isinstance(error, ssl.SSLError):
        return "the TLS handshake failed; does it serve plain http://?"
    if isinstance(error, ExceptionGroup):
        return _cause_of(error.exceptions[0])
    if deeper := error.__cause__ or error.__context__:
        return _cause_of(deeper)
    if isinstance(error, ConnectionRefusedError):
        return "the connection was refused; is `moorage serve` running there?"
    return getattr(error, "strerror", None) or str(error) or "the connection was closed"
