"""Credentials from a kubeconfig or a service account."""

import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from moorage.documents.faults import Fault, InvalidInput


@dataclass(frozen=True)
class Endpoint:
    """All that a connection is made from. When it changes, connections are made anew."""

    server: str
    server_name: str | None = None
    proxy: str | None = None
    verify: bool = True
    ca: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    certificate: str | None = None

    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not self.verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self.ca:
            context.load_verify_locations(cadata=self.ca)
        else:
            context.load_default_certs()
        if self.cert_file:
            context.load_cert_chain(self.cert_file, self.key_file)
        return context


class Credentials(NamedTuple):
    endpoint: Endpoint
    authorization: str | None = None


async def load_credentials(kubeconfig: str | None) -> Credentials:
    """Read a kubeconfig (several, if joined as in KUBECONFIG), or with None the service account."""
    from kubernetes_asyncio import client, config  # Slow to import, and standalone never needs it.

    loaded: Any = client.Configuration()
    try:
        if kubeconfig is None:
            config.load_incluster_config(client_configuration=loaded)
        else:
            await config.load_kube_config(kubeconfig, None, loaded, persist_config=False)
        endpoint = Endpoint(
            loaded.host,
            loaded.tls_server_name,
            loaded.proxy,
            loaded.verify_ssl,
            _text(loaded.ssl_ca_cert),
            loaded.cert_file,
            loaded.key_file,
            _text(loaded.cert_file),
        )
        endpoint.ssl_context()
        # A token file often ends in a newline. httpx refuses such a header, and quotes it.
        authorization = (loaded.api_key.get("BearerToken") or "").strip()
        if not (authorization.isascii() and authorization.isprintable()):
            raise ValueError("the token must be one line of ASCII")
    except Exception as error:
        # A YAML error goes on to quote the file, tokens and all.
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        place = kubeconfig or "--in-cluster"
        raise InvalidInput([Fault((), f"gives no usable credentials: {cause}", place)]) from None
    return Credentials(endpoint, authorization or None)


def _text(file: str | None) -> str | None:
    return Path(file).read_text(errors="ignore") if file else None
