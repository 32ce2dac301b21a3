"""What a command says when the API server cannot be used."""

import asyncio
import ssl

import pytest

from tests.harness.certificates import Authority
from tests.harness.moorage import saved
from tests.harness.programs import free_port
from tests.stores.api_server import kubeconfig
from tests.stores.test_kubeconfig import serving
from tests.support import moorage, pod


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("closed port", "does not answer at {url}: connection refused"),
        ("closed proxy", "{url} (through the proxy http://127.0.0.1:"),
        ("not a SOCKS proxy", "the proxy does not speak SOCKS5"),
        ("another CA", "{url} fails: its certificate is not trusted (unable to get local issuer"),
        ("another name", "'other'); check the cluster's server and tls-server-name"),
        ("no TLS", "{url} fails: it does not speak TLS on that port"),
        ("no client certificate", "{url}"),
        ("wrong token", "{url} answers 401: reply 401; the credentials are missing, wrong"),
        ("not Kubernetes", "{url}: the reply is not a Kubernetes list"),
    ],
)
async def test_place_names_the_server_and_the_cause(loopback, tmp_path, caplog, fault, expected):
    authority = Authority(tmp_path)
    tls = serving(authority.issue("server"))
    if fault == "no client certificate":
        tls.verify_mode = ssl.CERT_REQUIRED
    server = await loopback.server(tls=None if fault in ("no TLS", "not a SOCKS proxy") else tls)
    server.accepts = [] if fault == "wrong token" else None
    url, closed = server.url.replace("http:", "https:"), f"127.0.0.1:{free_port()}"
    cluster = {"server": url, "certificate-authority": str(authority.cert)} | {
        "closed port": {"server": f"https://{closed}"},
        "closed proxy": {"proxy-url": f"http://me:secret@{closed}"},
        "not a SOCKS proxy": {"proxy-url": url.replace("https:", "socks5:")},
        "another CA": {"certificate-authority": str(Authority(tmp_path, "other").cert)},
        "another name": {"tls-server-name": "other"},
    }.get(fault, {})
    file = kubeconfig(tmp_path, cluster, {"token": "secret"})
    result = await asyncio.to_thread(
        moorage, "place", "-f", saved(tmp_path, pod()), "--kubeconfig", file
    )
    assert (result.exit_code, result.stdout) == (3, "")
    assert expected.format(url=cluster["server"]) in result.stderr
    logged = [each for each in caplog.records if each.name.startswith("moorage")]
    assert expected.format(url=cluster["server"]) in logged[-1].message
    assert not any(each.exc_info for each in logged)
    assert "secret" not in result.stderr + caplog.text
