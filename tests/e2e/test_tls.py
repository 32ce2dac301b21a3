"""Mutual TLS between the real kube-scheduler and the verbs' listener."""

import json
import socket
from types import SimpleNamespace

import httpx
import pytest

from moorage.stores.kubernetes.client import connect
from tests.e2e.conftest import all_bound, attachment
from tests.harness.certificates import Authority
from tests.harness.controlplane import TOKEN
from tests.harness.programs import free_port, wait_for
from tests.stores.api_server import kubeconfig
from tests.support import node, pod


@pytest.fixture
def tls(plane, start_moorage, tmp_path):
    """Moorage and kube-scheduler, each trusting the authority of the other."""
    servers, clients = Authority(tmp_path, "servers"), Authority(tmp_path, "clients")
    server, client, port = servers.issue("moorage"), clients.issue("kube-scheduler"), free_port()
    plane.create(node("a"))
    moorage = start_moorage(
        {}, "--verbs-port", port, "--verbs-client-ca", clients.cert,
        "--verbs-tls-cert", server.cert, "--verbs-tls-key", server.key,
    )  # fmt: skip
    url = f"https://127.0.0.1:{port}"
    files = "--ca-file", servers.cert, "--cert-file", client.cert, "--key-file", client.key
    plane.start_scheduler(attachment(url, *files))

    def bind(name, certificate):
        """Try to bind a new pod that kube-scheduler leaves alone, and return whether it is."""
        made = plane.get(pod(name)) or plane.create(pod(name, schedulerName="nobody"))
        with httpx.Client(verify=servers.context(certificate), trust_env=False, timeout=30) as http:
            try:
                http.post(f"{url}/bind", json=binding(made))
            except httpx.TransportError as error:
                assert not isinstance(error, httpx.TimeoutException)
        return name in plane.bound()

    return SimpleNamespace(
        moorage=moorage, port=port, bind=bind,
        servers=servers, server=server, clients=clients, client=client,
    )  # fmt: skip


def binding(made):
    name, uid = made["metadata"]["name"], made["metadata"]["uid"]
    return {"PodName": name, "PodNamespace": "default", "PodUID": uid, "Node": "a"}


def test_only_a_caller_with_a_certificate_binds(plane, tls):
    plane.create(pod())
    assert all_bound(plane, 1) == {"pod": "a"}

    assert not tls.bind("other", None)
    assert not tls.bind("other", tls.servers.issue("of-another-authority"))
    tls.moorage.http.post("/bind", json=binding(plane.get(pod("other"))))
    assert "other" not in plane.bound(), "the main listener serves the verbs"
    assert tls.bind("other", tls.client)


def test_renewed_files_take_effect_without_a_restart(plane, tls, tmp_path):
    def served_name():
        with (
            socket.create_connection(("127.0.0.1", tls.port), timeout=30) as plain,
            tls.servers.context(tls.client).wrap_socket(plain, server_hostname="127.0.0.1") as peer,
        ):
            return peer.getpeercert()["subject"][0][0][1]

    assert served_name() == "moorage"
    for renewed, served in zip(tls.servers.issue("renewed"), tls.server, strict=True):
        renewed.replace(served)
    wait_for(lambda: served_name() == "renewed", "renewed certificate", every=0.2)
    plane.create(pod())
    assert all_bound(plane, 1) == {"pod": "a"}

    successors = Authority(tmp_path, "successors")
    newcomer = successors.issue("newcomer")
    assert not tls.bind("first", newcomer)
    successors.cert.replace(tls.clients.cert)
    wait_for(lambda: tls.bind("first", newcomer), "trust in the new authority", every=0.2)
    assert not tls.bind("second", tls.client), "the replaced authority is still trusted"


@pytest.mark.parametrize("name", ["kubernetes.default", "other.example"])
async def test_a_watch_checks_the_api_servers_certificate_by_tls_server_name(plane, name):
    plane.create(node("a"))
    cluster = {"server": plane.url, "certificate-authority": str(plane.ca_file)}
    file = kubeconfig(plane.dir, cluster | {"tls-server-name": name}, {"token": TOKEN})
    api = await connect(str(file), None, False)
    # From any version, since a busy server may give up waiting for the newest.
    lines = api.watch("/api/v1/nodes", {"watch": "true", "resourceVersion": "0"}, 30)
    try:
        if name == "other.example":
            with pytest.raises(httpx.ConnectError, match="Hostname mismatch"):
                await anext(lines)
        else:
            assert json.loads(await anext(lines))["object"]["metadata"]["name"] == "a"
    finally:
        await lines.aclose()
        await api.close()
