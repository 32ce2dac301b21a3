"""One kubeconfig gives Moorage and kubectl the same identity on a real API server."""

import asyncio
import base64
import json
import subprocess

import httpx
import pytest

from tests.harness.certificates import Authority
from tests.harness.controlplane import TOKEN, ControlPlane
from tests.harness.moorage import COMMAND, saved
from tests.harness.programs import KUBERNETES, conda_program, wait_for
from tests.stores.api_server import Plugin, kubeconfig, loopback  # noqa: F401
from tests.stores.test_kubeconfig import serving
from tests.support import node, pod

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
ADMIN = {"token": TOKEN}
MOVER = {"name": "mover", "namespace": "default"}


class Intermediate(Authority):
    def __init__(self, folder, root):
        self._folder = folder
        self.cert, self._key = self._make("intermediate", "-CA", root.cert, "-CAkey", root._key)


class Certified(ControlPlane):
    """Its certificate and its clients' come from an intermediate authority."""

    def __init__(self):
        super().__init__()
        self.authority = Intermediate(self.dir, Authority(self.dir))
        self.ca_file = self.authority.cert
        self.cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}

    def spawn(self, name, *command):
        if name == "apiserver":
            cert, key = self.authority.issue("apiserver")
            command += f"--tls-cert-file={cert}", f"--tls-private-key-file={key}"
            command += (f"--client-ca-file={self.ca_file}",)
        return super().spawn(name, *command)


@pytest.fixture(scope="module")
def certified():
    with Certified() as started:
        yield started


def kubectl(file, *arguments):
    program = conda_program("kubectl", f"kubernetes-client={KUBERNETES}")
    home = str(file).split(":")[0] + ".home"
    return subprocess.run(
        [program, *arguments], env={"HOME": home, "KUBECONFIG": file, "PATH": "/bin:/usr/bin"},
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True,
    ).stdout  # fmt: skip


@pytest.fixture
def identity(loopback):  # noqa: F811
    async def same_for_both(file):
        api = await loopback.connect(file)
        ours = await api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", REVIEW)
        theirs = json.loads(await asyncio.to_thread(kubectl, file, "auth", "whoami", "-o", "json"))
        assert ours["status"] == theirs["status"]
        return ours["status"]["userInfo"]

    return same_for_both


async def test_impersonation(certified, tmp_path, identity):
    extra = {"example.org/a scope%": ["read", "write"]}
    user = {"as": "zoë", "as-uid": "7", "as-groups": ["a, b", "c"], "as-user-extra": extra}
    assert await identity(kubeconfig(tmp_path, certified.cluster, ADMIN | user)) == {
        "username": "zoë", "uid": "7", "groups": ["a, b", "c", "system:authenticated"],
        "extra": extra,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("way", "expected"),
    [
        ("token file over token", "admin"),
        ("token beside a missing file", "admin"),
        ("token over plugin", "admin"),
        ("certificate files", "holder"),
        ("certificate data", "holder"),
        ("plugin's certificate", "holder"),
        ("plugin's certificate and token", "holder"),
    ],
)
async def test_a_way_to_log_in(certified, tmp_path, identity, way, expected):
    cert, key = certified.authority.issue("holder")
    files = {"client-certificate": cert, "client-key": key}
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    plugin = Plugin(
        tmp_path, clientCertificateData=cert.read_text(), clientKeyData=key.read_text(),
        **ADMIN if way.endswith("and token") else {},
    )  # fmt: skip
    user = {
        "token file over token": {"token": "wrong", "tokenFile": "token"},
        "token beside a missing file": ADMIN | {"tokenFile": "missing"},
        "token over plugin": ADMIN | {"exec": plugin.stanza},
        "certificate files": {name: str(file) for name, file in files.items()},
        "certificate data": {
            f"{name}-data": base64.b64encode(file.read_bytes()).decode()
            for name, file in files.items()
        },
    }.get(way, {"exec": plugin.stanza})
    assert (await identity(kubeconfig(tmp_path, certified.cluster, user)))["username"] == expected


async def test_a_plugin_is_found_and_asked_in_the_same_way(certified, tmp_path, identity):
    plugin = Plugin(tmp_path, token="$1-$REST")
    plugin.file.write_text(plugin.file.read_text().replace("'END'", "END"))
    first, rest = TOKEN.split("-", 1)
    stanza = plugin.stanza | {
        "command": "./plugin", "args": [first], "env": [{"name": "REST", "value": rest}],
        "provideClusterInfo": True, "interactiveMode": "IfAvailable",
    }  # fmt: skip
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    cluster = certified.cluster | {"extensions": [extension], "tls-server-name": "127.0.0.1"}
    assert (await identity(kubeconfig(tmp_path, cluster, {"exec": stanza})))["username"] == "admin"
    ours, theirs = plugin.requests()
    assert ours == theirs
    assert ours["spec"]["cluster"]["config"] == {"audience": "x"}


async def test_the_first_files_current_context_wins(certified, tmp_path, identity):
    a, b = (kubeconfig(tmp_path, certified.cluster, ADMIN | {"as": name}, name) for name in "ab")
    assert (await identity(f"{a}:{b}"))["username"] == "a"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_proxy_with_tls_server_name(plane, tmp_path, loopback, identity, scheme):  # noqa: F811
    url, ports = await loopback.proxy(scheme)
    cluster = {"server": plane.url, "certificate-authority": str(plane.ca_file), "proxy-url": url}
    file = kubeconfig(tmp_path, cluster | {"tls-server-name": "kubernetes.default"}, ADMIN)
    assert (await identity(file))["username"] == "admin"
    assert ports == [plane.port] * 2

    plane.create(node("a"))
    query = {"watch": "true", "timeoutSeconds": "1"}
    lines = (await loopback.connect(file)).watch("/api/v1/nodes", query, 5)
    assert [json.loads(line)["object"]["metadata"]["name"] async for line in lines] == ["a"]

    api = await loopback.connect(kubeconfig(tmp_path, cluster | {"tls-server-name": "x"}, ADMIN))
    with pytest.raises(httpx.ConnectError, match="Hostname mismatch"):
        await api.call("GET", "/api")


async def test_an_https_proxy_has_its_own_authority(certified, tmp_path, loopback, monkeypatch):  # noqa: F811
    authority = Authority(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.cert))
    url, ports = await loopback.proxy("https", serving(authority.issue("proxy")))
    api = await loopback.connect(
        kubeconfig(tmp_path, certified.cluster | {"proxy-url": url}, ADMIN)
    )
    assert ((await api.call("GET", "/api"))["versions"], ports) == (["v1"], [certified.port])


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"token": "wrong"}, "answers 401: Unauthorized; the credentials are"),
        ({}, 'User "system:anonymous" cannot list'),
        (ADMIN | {"as": "nobody"}, "a permission is missing"),
        ("not allowed to impersonate", 'User "holder" cannot impersonate'),
    ],
)
def test_place_says_why_it_was_refused(certified, tmp_path, user, expected):
    if isinstance(user, str):
        cert, key = map(str, certified.authority.issue("holder"))
        user = {"client-certificate": cert, "client-key": key, "as": "admin"}
    flags = (
        "-f",
        saved(tmp_path, pod()),
        "--kubeconfig",
        kubeconfig(tmp_path, certified.cluster, user),
    )
    result = subprocess.run([*COMMAND, "place", *flags], capture_output=True, text=True)
    assert (result.returncode, "Traceback" in result.stderr) == (3, False)
    assert expected in result.stderr.splitlines()[-1]


def test_use_context_does_not_move_a_running_moorage(plane, certified, start_moorage, tmp_path):
    def bind():
        body = {"PodName": "pod", "PodNamespace": "default", "Node": "a"}
        return moorage.post("/bind", body | {"PodUID": made["metadata"]["uid"]})["Error"]

    for each in (certified, plane):
        each.create(node("a"))
        made = each.create(pod())
    account = plane.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": MOVER})
    ours = {"server": plane.url, "certificate-authority": str(plane.ca_file)}
    plane.create({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding",
        "metadata": {"name": "mover"}, "subjects": [MOVER | {"kind": "ServiceAccount"}],
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
    })  # fmt: skip
    token = plane.token_of("mover")
    files = (
        f"{kubeconfig(tmp_path, ours, {'token': token}, 'ours')}:"
        f"{kubeconfig(tmp_path, certified.cluster, ADMIN, 'theirs')}"
    )
    (file := tmp_path / "config").write_bytes(kubectl(files, "config", "view", "--flatten"))
    moorage = start_moorage({}, kubeconfig=file)

    kubectl(file, "config", "use-context", "theirs")
    kubectl(file, "config", "set-credentials", "ours", "--token", TOKEN)
    # Revoking the old token makes Moorage read the file again.
    plane.delete(account)
    as_old = {"Authorization": f"Bearer {token}"}
    wait_for(lambda: plane.api.get("/api", headers=as_old).status_code == 401, "expiry", every=0.2)
    assert bind() == ""
    assert (plane.bound(), certified.bound()) == ({"pod": "a"}, {})
