"""Choosing the proxy for an API server, by kubectl's rules."""

from ipaddress import ip_address, ip_network
from urllib.request import getproxies

import httpx

from moorage.documents.faults import invalid
from moorage.stores.kubernetes.kubeconfig import PROXY_SCHEMES, Context, is_url


def proxy_for(context: Context) -> httpx.URL | None:
    """Return the cluster's `proxy-url`, else the environment's proxy, else None."""
    text = context.cluster.proxy_url or proxy_from_environment(httpx.URL(context.cluster.server))
    proxy = httpx.URL(text) if text else None
    if proxy and proxy.scheme == "https" and context.cluster.tls_server_name:
        message = "is not supported through an https:// proxy; use an http:// or socks5:// one"
        raise context.cluster_at.invalid(message, "tls-server-name")
    return proxy


def proxy_from_environment(server: httpx.URL) -> str | None:
    """Return the proxy that the environment names for a server. Loopback never has one."""
    proxies = getproxies()
    scheme = server.scheme if server.scheme in proxies else "all"
    exempt = ["127.0.0.0/8", "::1", *proxies.get("no", "").lower().split(",")]
    if scheme not in proxies or server.host == "localhost":
        return None
    if any(_exempts(entry.strip(), server) for entry in exempt):
        return None
    proxy = proxies[scheme] if "://" in proxies[scheme] else f"http://{proxies[scheme]}"
    if not is_url(proxy, PROXY_SCHEMES):
        raise invalid("must be an http://, https:// or socks5:// URL", f"{scheme.upper()}_PROXY")
    return proxy


def _exempts(entry: str, server: httpx.URL) -> bool:
    """Return whether an entry of NO_PROXY covers the server."""
    try:
        return ip_address(server.host) in ip_network(entry, strict=False)
    except ValueError:
        pass
    port = server.port or (443 if server.scheme == "https" else 80)
    name = entry.removeprefix(f"{server.scheme}://").removesuffix(f":{port}").strip("[]")
    if name.startswith(("*", ".")):
        return server.host.endswith(name.removeprefix("*"))
    return bool(name) and f".{server.host}".endswith(f".{name}")
