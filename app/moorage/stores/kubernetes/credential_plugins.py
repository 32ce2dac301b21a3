"""Credentials that something else issues: an `exec` command, or an `auth-provider`."""

import asyncio
import base64
import math
import os
import shlex
import signal
import ssl
import sys
import time
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import orjson

from moorage.documents.faults import Json
from moorage.stores.kubernetes.kubeconfig import ClusterInfo, Context, ExecConfig

PLUGIN_SECONDS = 30.0

_EXEC_EXTENSION = "client.authentication.k8s.io/exec"
_EARLY = 60  # A provider's token is replaced this many seconds before it expires.
_GCP_KEYS = {"token-key": "{.credential.access_token}", "expiry-key": "{.credential.token_expiry}"}

_Settings = Mapping[str, str | None]


class Issued(NamedTuple):
    """What a plugin gave, and the Unix time until which it is good."""

    token: str = ""
    expires: float = math.inf
    certificate: str = ""
    key: str = ""
    refresh_token: str | None = None


class _Failed(Exception):
    """A plugin gave nothing usable. The text says why, and quotes no credentials."""


async def issue(context: Context, ca: str, last: Issued | None, *, starting: bool) -> Issued:
    """Get new credentials from the user's plugin, or raise InvalidInput.

    That takes PLUGIN_SECONDS at most, unless someone is logging in at the terminal at start-up.
    """
    provider, config = context.user.auth_provider, context.user.exec
    try:
        if provider is None:
            assert config
            return await _exec(config, context.cluster, ca, starting)
        if provider.name == "gcp":
            return await _gcp(provider.config)
        return await _oidc(provider.config, last)
    except _Failed as error:
        raise context.user_at.invalid(str(error), "auth-provider" if provider else "exec") from None


async def _exec(config: ExecConfig, cluster: ClusterInfo, ca: str, starting: bool) -> Issued:
    insists = config.interactive_mode == "Always"
    wants_terminal = insists or (starting and config.interactive_mode == "IfAvailable")
    interactive = wants_terminal and os.isatty(0)
    if insists and not interactive:
        raise _Failed("interactiveMode is Always, but standard input is not a terminal")
    spec: Json = {"interactive": interactive}
    if config.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, ca)
    request = {"apiVersion": config.api_version, "kind": "ExecCredential", "spec": spec}
    variables = {each.name: each.value for each in config.env}
    reply = await _run(
        [config.command, *config.args],
        variables | {"KUBERNETES_EXEC_INFO": orjson.dumps(request).decode()},
        interactive=interactive,
        seconds=None if interactive and starting else PLUGIN_SECONDS,
        hint=config.install_hint,
    )
    if (_text(reply, "kind"), _text(reply, "apiVersion")) != ("ExecCredential", config.api_version):
        raise _Failed(f"{config.command} must print an ExecCredential of {config.api_version}")
    issued = Issued(
        _text(reply, "status", "token"),
        _expiry(_text(reply, "status", "expirationTimestamp")),
        _text(reply, "status", "clientCertificateData"),
        _text(reply, "status", "clientKeyData"),
    )
    if bool(issued.certificate) != bool(issued.key) or not (issued.token or issued.key):
        raise _Failed(f"{config.command} must print a token, or a certificate with its key")
    return issued


def _cluster_info(cluster: ClusterInfo, ca: str) -> Json:
    files = {"certificate_authority", "certificate_authority_data"}
    left_out = {*files, "extensions", *(cluster.model_extra or ())}
    info = cluster.model_dump(by_alias=True, exclude_defaults=True, exclude=left_out)
    if ca:
        info["certificate-authority-data"] = base64.b64encode(ca.encode()).decode()
    configs = (each.extension for each in cluster.extensions if each.name == _EXEC_EXTENSION)
    return info | {"config": next(configs, None)}


async def _gcp(settings: _Settings) -> Issued:
    saved = Issued(settings.get("access-token") or "", _expiry(settings.get("expiry")) - _EARLY)
    if saved.token and time.time() < saved.expires:
        return saved
    if not (command := settings.get("cmd-path")):
        raise _Failed("gcp needs a current access-token or a cmd-path; use gke-gcloud-auth-plugin")
    for name, usual in _GCP_KEYS.items():
        if settings.get(name) not in (None, usual):
            raise _Failed(f"gcp's {name} is supported only as {usual}")
    try:
        arguments = shlex.split(settings.get("cmd-args") or "")
    except ValueError as error:
        raise _Failed(f"cmd-args cannot be split into words: {error}") from None
    reply = await _run([command, *arguments], {}, seconds=PLUGIN_SECONDS)
    if not (token := _text(reply, "credential", "access_token")):
        raise _Failed(f"{command} must print a credential.access_token")
    return Issued(token, _expiry(_text(reply, "credential", "token_expiry")) - _EARLY)


async def _oidc(settings: _Settings, last: Issued | None) -> Issued:
    # An issuer may replace the refresh token at each use.
    refresh_token = (last and last.refresh_token) or settings.get("refresh-token")
    if token := settings.get("id-token"):
        expires = _jwt_expiry(token) - (_EARLY if refresh_token else 0)
        if time.time() < expires:
            return Issued(token, expires)
    issuer, client = settings.get("idp-issuer-url"), settings.get("client-id")
    if not (refresh_token and issuer and client):
        raise _Failed(
            "oidc needs a current id-token, or a refresh-token, idp-issuer-url and client-id"
        )
    secret = settings.get("client-secret")
    form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
    try:
        async with (
            asyncio.timeout(PLUGIN_SECONDS),
            httpx.AsyncClient(verify=_issuer_trust(settings), timeout=None) as http,
        ):
            found = await http.get(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            answer = await http.post(
                _text(found.raise_for_status().json(), "token_endpoint"),
                data=form if secret else form | {"client_id": client},
                auth=(client, secret) if secret else httpx.Auth(),
            )
            reply = answer.raise_for_status().json()
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise _Failed(f"{issuer} did not renew the id-token: {cause}") from None
    if not (token := _text(reply, "id_token")):
        raise _Failed(f"{issuer} sent no id_token")
    refresh_token = _text(reply, "refresh_token") or refresh_token
    return Issued(token, _jwt_expiry(token) - _EARLY, refresh_token=refresh_token)


def _issuer_trust(settings: _Settings) -> ssl.SSLContext:
    ca = base64.b64decode(settings.get("idp-certificate-authority-data") or "")
    if not ca and (file := settings.get("idp-certificate-authority")):
        ca = Path(file).read_bytes()
    trust = ssl.create_default_context(cadata=ca.decode("ascii", "ignore") or None)
    trust.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return trust


async def _run(
    command: Sequence[str],
    variables: Mapping[str, str],
    *,
    seconds: float | None,
    interactive: bool = False,
    hint: str = "",
) -> Any:
    """Return the JSON that a command prints. Kill it if it is late, or no longer awaited."""
    try:
        process = await asyncio.create_subprocess_exec(
            *command,
            env={**os.environ, **variables},
            stdin=None if interactive else DEVNULL,
            stdout=PIPE,
            stderr=None if interactive else PIPE,
            # In a session of its own it can be killed with its children, but has no terminal.
            start_new_session=not interactive,
        )
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise _Failed(f"cannot run {command[0]}: {cause}. {hint}".strip(" .\n")) from None
    try:
        async with asyncio.timeout(seconds):
            output, complaint = await process.communicate()
    except BaseException as error:
        with suppress(OSError):  # It has just ended, or does not end even when killed.
            if interactive or sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
            await asyncio.wait_for(process.wait(), 1)
        if isinstance(error, TimeoutError):
            raise _Failed(f"{command[0]} did not end in {seconds:g} s, and was killed") from None
        raise
    if process.returncode:
        said = " ".join((complaint or b"")[-500:].decode(errors="replace").split())
        status = f"{command[0]} exited with status {process.returncode}"
        raise _Failed(f"{status}, saying {said!r}" if said else status)
    try:
        return orjson.loads(output.decode("utf-8-sig"))
    except ValueError:
        raise _Failed(f"{command[0]} did not print JSON") from None


def _text(value: Any, *path: str) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def _expiry(timestamp: str | None) -> float:
    try:
        return datetime.fromisoformat(timestamp).timestamp() if timestamp else math.inf
    except ValueError:
        raise _Failed("the time of expiry must look like 2030-01-31T12:00:00Z") from None


def _jwt_expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return float(orjson.loads(base64.urlsafe_b64decode(claims + "==")).get("exp", math.inf))
    except (ValueError, TypeError, AttributeError):
        raise _Failed("oidc's id-token is not a JSON Web Token") from None
