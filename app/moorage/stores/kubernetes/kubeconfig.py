"""Reading one context, with its cluster and user, from kubeconfig files or a service account."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import httpx
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from moorage.documents.faults import Fault, FieldPath, InvalidInput, Json, invalid, suggestion
from moorage.documents.source import Source
from moorage.documents.validation import model_faults

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")

_QUOTED_VALUE = re.compile(r'^([^"]*), not .*', re.DOTALL)
# Of each pair, the first is used when a stanza has both.
_OVERRIDES = (
    ("insecure-skip-tls-verify", "certificate-authority"),
    ("insecure-skip-tls-verify", "certificate-authority-data"),
    ("certificate-authority-data", "certificate-authority"),
    ("client-certificate-data", "client-certificate"),
    ("client-key-data", "client-key"),
    *(
        (token, other)
        for token in ("token", "tokenFile")
        for other in ("auth-provider", "exec", "username")
    ),
    ("auth-provider", "exec"),
    ("auth-provider", "username"),
    ("exec", "username"),
)


def _beside_kubeconfig(path: str, info: ValidationInfo) -> str:
    return os.path.join(info.context or "", path)


def _command(command: str, info: ValidationInfo) -> str:
    return _beside_kubeconfig(command, info) if os.path.dirname(command) else command


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text := text.strip()):
        raise ValueError("must be one line of text")
    return text


def _url(*schemes: str) -> AfterValidator:
    def checked(text: str) -> str:
        if not is_url(text := text.strip(), schemes):
            raise ValueError(f"must be a URL that starts with {':// or '.join(schemes)}://")
        return text

    return AfterValidator(checked)


def is_url(text: str, schemes: Sequence[str]) -> bool:
    """Return whether text is a URL with a host, a possible port and one of these schemes."""
    try:
        url = httpx.URL(text)
        return url.scheme in schemes and bool(url.host) and 0 <= (url.port or 0) < 2**16
    except (httpx.InvalidURL, UnicodeError):
        return False


_File = Annotated[str, AfterValidator(_beside_kubeconfig)]
_Line = Annotated[str, AfterValidator(_one_line)]


class _Stanza(BaseModel):
    model_config = ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"),
        coerce_numbers_to_str=True,
        defer_build=True,  # Standalone never reads a kubeconfig.
        extra="allow",
    )

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, value: Any) -> Any:
        # kubectl writes null or "" for what is not set.
        if isinstance(value, dict):
            return {key: item for key, item in value.items() if item not in (None, "")}
        return value


class Extension(_Stanza):
    """Data that another program keeps in a kubeconfig."""

    name: str = ""
    extension: Any = None


class ClusterInfo(_Stanza):
    """A kubeconfig's `cluster`: where the API server is, and how to recognise it."""

    server: Annotated[str, _url("https", "http")]
    tls_server_name: _Line | None = None
    insecure_skip_tls_verify: bool = False
    certificate_authority: _File | None = None
    certificate_authority_data: str | None = None
    proxy_url: Annotated[str, _url(*PROXY_SCHEMES)] | None = None
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(_Stanza):
    """An environment variable for a credential plugin."""

    name: str
    value: str = ""


class ExecConfig(_Stanza):
    """A user's `exec`: a command that prints credentials."""

    command: Annotated[str, AfterValidator(_command)]
    api_version: str = Field(alias="apiVersion")
    args: list[str] = []
    env: list[Variable] = []
    install_hint: str = Field("", alias="installHint")
    provide_cluster_info: bool = Field(False, alias="provideClusterInfo")
    interactive_mode: Literal["Never", "IfAvailable", "Always"] = Field(
        "IfAvailable", alias="interactiveMode"
    )


class AuthProvider(_Stanza):
    """A user's `auth-provider`, the forerunner of `exec`."""

    name: Literal["oidc", "gcp"]
    config: dict[str, str | None] = {}


class AuthInfo(_Stanza):
    """A kubeconfig's `user`: its credentials, and whom it impersonates."""

    client_certificate: _File | None = None
    client_certificate_data: str | None = None
    client_key: _File | None = None
    client_key_data: str | None = None
    token: str | None = None
    token_file: _File | None = Field(None, alias="tokenFile")
    username: str | None = None
    password: str = ""
    auth_provider: AuthProvider | None = None
    exec: ExecConfig | None = None
    as_user: _Line | None = Field(None, alias="as")
    as_uid: _Line | None = None
    as_groups: list[_Line] = []
    as_user_extra: dict[str, list[_Line]] = {}
    extensions: list[Extension] = []


class _ContextInfo(_Stanza):
    cluster: str
    user: str | None = None
    namespace: str | None = None  # Only a default for kubectl's commands: Moorage watches all.
    extensions: list[Extension] = []


class _Entry(_Stanza):
    name: str = ""


class _Config(_Stanza):
    current_context: str | None = None
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


_S = TypeVar("_S", bound=_Stanza)


class Origin(NamedTuple):
    """Where a stanza is written. A service account's has no file."""

    source: Source | None = None
    path: FieldPath = ()

    def fault(self, message: str, *field: str | int) -> Fault:
        """Return a fault in one of the stanza's fields, with its file and line."""
        if self.source is None:
            return Fault((), message, "--in-cluster")
        return self.source.locate(Fault((*self.path, *field), message))

    def invalid(self, message: str, *field: str | int) -> InvalidInput:
        """Return that fault as an error to raise."""
        return InvalidInput([self.fault(message, *field)])


@dataclass(frozen=True)
class Context:
    """A cluster and a user, as one reading found them."""

    name: str
    cluster: ClusterInfo
    user: AuthInfo
    cluster_at: Origin
    user_at: Origin
    unused: Sequence[Fault] = ()
    """Fields that have no effect."""


def kubeconfig_files(flag: str | None) -> list[Path]:
    """Return the files that `--kubeconfig` lists, else KUBECONFIG's, else ~/.kube/config."""
    listed = flag or os.environ.get("KUBECONFIG") or "~/.kube/config"
    return [Path(os.path.expanduser(each)) for each in listed.split(os.pathsep) if each]


def read_context(files: Sequence[Path], name: str | None) -> Context:
    """Return the named context, or the current one. The first file to set something wins.

    Raise InvalidInput for a fault in that context, its cluster or its user; others are not read.
    """
    # A list may name files that do not exist, so long as one does.
    configs = [_read(file) for file in [each for each in files if os.path.exists(each)] or files]
    place = os.pathsep.join(source.file or "" for source, _ in configs) or "--kubeconfig"
    contexts, clusters, users = (_named(configs, kind) for kind in ("context", "cluster", "user"))
    name = name or next(filter(None, (config.current_context for _, config in configs)), None)
    if not contexts:
        raise InvalidInput([Fault((), "has no contexts; is it a kubeconfig?", place)])
    if name is None:
        message = f"has no current-context; give --context, one of {', '.join(contexts)}"
        raise InvalidInput([Fault((), message, place)])
    if name not in contexts:
        message = f'has no context "{name}"; {suggestion(name, contexts)}'
        raise InvalidInput([Fault((), message, place)])

    context, context_at = _parsed(_ContextInfo, *contexts[name])
    unused = list(_unused(context, context_at))
    if context.cluster not in clusters:
        raise context_at.invalid(f'there is no cluster "{context.cluster}"', "cluster")
    cluster, cluster_at = _parsed(ClusterInfo, *clusters[context.cluster])
    if context.user and context.user not in users:
        message = f'there is no user "{context.user}", so no credentials are sent'
        unused.append(context_at.fault(message, "user"))
    user, user_at = _parsed(AuthInfo, *users.get(context.user or "", ({}, context_at)))
    if not user.as_user and (user.as_uid or user.as_groups or user.as_user_extra):
        raise user_at.invalid("is required with as-uid, as-groups and as-user-extra", "as")
    unused += [*_unused(cluster, cluster_at), *_unused(user, user_at)]
    if user.exec:
        unused += _unused(user.exec, Origin(user_at.source, (*user_at.path, "exec")))
    return Context(name, cluster, user, cluster_at, user_at, unused)


def service_account() -> Context:
    """Return the context that Kubernetes gives to every pod."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port):
        message = "works only in a pod: KUBERNETES_SERVICE_HOST or _PORT is not set"
        raise invalid(message, "--in-cluster")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    where = {"server": server, "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt")}
    cluster, origin = _parsed(ClusterInfo, where, Origin())
    user, _ = _parsed(AuthInfo, {"tokenFile": str(SERVICE_ACCOUNT / "token")}, origin)
    return Context("in-cluster", cluster, user, origin, origin)


def _read(file: Path) -> tuple[Source, _Config]:
    try:
        source = Source.read(file)
    except InvalidInput as error:
        raise InvalidInput(
            replace(fault, message=f"gives no usable credentials: {fault.message}")
            for fault in error.faults
        ) from None
    first, *more = [each for each in source.documents if each is not None] or [{}]
    if more:
        message = f"has several documents; save each as a file, and join them with {os.pathsep}"
        raise InvalidInput([Fault((), message, source.file)])
    return source, _parsed(_Config, first, Origin(source))[0]


def _named(configs: list[tuple[Source, _Config]], kind: str) -> dict[str, tuple[Json, Origin]]:
    found: dict[str, tuple[Json, Origin]] = {}
    for source, config in configs:
        for index, entry in enumerate(getattr(config, f"{kind}s")):
            origin = Origin(source, (f"{kind}s", index, kind))
            found.setdefault(entry.name, (entry.model_extra.get(kind, {}), origin))
    return found


def _parsed(model: type[_S], value: object, origin: Origin) -> tuple[_S, Origin]:
    file = origin.source.file if origin.source else None
    try:
        folder = os.path.dirname(os.path.abspath(file)) if file else None
        return model.model_validate(value, context=folder), origin
    except ValidationError as error:
        # A misplaced value may be a secret, so only a choice among names is quoted.
        raise InvalidInput(
            origin.fault(_QUOTED_VALUE.sub(r"\1", fault.message), *fault.path)
            for fault in model_faults(model, error)
        ) from None


def _unused(stanza: _Stanza, origin: Origin) -> Iterator[Fault]:
    known = [field.alias or name for name, field in type(stanza).model_fields.items()]
    for name in stanza.model_extra or ():
        yield origin.fault(f"unknown field; {suggestion(name, known)}", name)
    given = stanza.model_dump(by_alias=True)
    for used, other in _OVERRIDES:
        if given.get(used) and given.get(other):
            yield origin.fault(f"has no effect beside {used}", other)
