"""Which cluster a kubeconfig leads to, and what is said when it leads nowhere."""

import base64
import json
import ssl

import pytest
import yaml

from moorage.documents.faults import InvalidInput
from moorage.stores.kubernetes import kubeconfig as reading
from moorage.stores.kubernetes.proxies import proxy_for
from tests.harness.certificates import Authority
from tests.stores.api_server import config, kubeconfig

HTTPS = {"server": "https://127.0.0.1:1"}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def serving(pair):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*pair)
    return tls


async def test_files_and_contexts_are_chosen_as_kubectl_chooses(loopback, tmp_path, monkeypatch):
    async def chosen(files, context=None):
        await (await loopback.connect(files, context)).call("GET", "/")
        return server.tokens()[-1]

    def saved(name):
        return kubeconfig(tmp_path, {"server": server.url}, {"token": name}, name)

    server = await loopback.server()
    a, b = saved("a"), saved("b")
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/config").write_text(a.read_text().replace('"token": "a"', '"token": "home"'))
    (tmp_path / "empty").touch()
    assert await chosen(f"{tmp_path}/missing:{tmp_path}/empty:{a}:{b}") == "a"
    assert await chosen(f"{a}:{b}", "b") == "b"
    assert await chosen(f"~/.kube/config:{a}") == "home"

    monkeypatch.setenv("KUBECONFIG", f"{b}:{a}")
    assert await chosen(None, "a") == "a"
    with pytest.raises(InvalidInput, match='has no context "b"'):
        await chosen(a, "b")
    with pytest.raises(ValueError, match="never attaches"):
        await chosen(None)
    monkeypatch.setenv("KUBECONFIG", "")
    assert await chosen(None, "a") == "home"


@pytest.mark.parametrize(
    ("cluster", "user", "expected"),
    [
        ({"server": None}, {}, "cluster.server: is required"),
        ({"server": "127.0.0.1:6443"}, {}, "server: must be a URL that starts with https://"),
        ({"server": "https://127.0.0.1:99999"}, {}, "server: must be a URL"),
        ({"proxy-url": "ftp://u:secret@127.0.0.1"}, {}, "proxy-url: must be a URL"),
        (
            {"proxy-url": "https://127.0.0.1:1", "tls-server-name": "a"}, {},
            "tls-server-name: is not supported through an https:// proxy",
        ),
        ({"certificate-authority": "gone"}, {}, "/gone cannot be read: No such file"),
        ({"certificate-authority": "/dev/null"}, {}, "authority: /dev/null is not a PEM file"),
        ({"certificate-authority-data": "DATA+OMITTED"}, {}, "-data: must be a whole PEM file"),
        ({"certificate-authority-data": encoded("-----BEGIN X")}, {}, "holds no certificate"),
        ({}, {"client-key-data": "secret"}, "client-key-data: must be a whole PEM file"),
        ({}, {"client-certificate-data": encoded("-----BEGIN X")}, "needs its own key"),
        ({}, "secret", "users[0].user: must be an object"),
        ({}, {"token": "secret\nsecret"}, "the token must be one line of ASCII"),
        ({}, {"tokenFile": "gone"}, "/gone cannot be read"),
        ({}, {"tokenFile": "/dev/null"}, "tokenFile: /dev/null must hold just the token"),
        ({}, {"as": "a\r\nb: c"}, "user.as: must be one line"),
        ({}, {"as-groups": ["g"]}, "user.as: is required with as-uid, as-groups"),
        ({}, {"auth-provider": {"name": "azure"}}, 'name: must be "oidc" or "gcp", not "azure"'),
        ({}, {"exec": {"command": "x"}}, "exec.apiVersion: is required"),
    ],
)  # fmt: skip
async def test_a_fault_is_named_with_its_line(loopback, tmp_path, cluster, user, expected):
    (file := tmp_path / "config").write_text(yaml.dump(config(HTTPS | cluster, user)))
    with pytest.raises(InvalidInput) as raised:
        await loopback.connect(file)
    (fault,) = raised.value.faults
    assert expected in str(fault)
    assert (fault.file, fault.line > 1, "secret" in fault.message) == (str(file), True, False)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "cannot be read: No such file"),
        ("", "has no contexts; is it a kubeconfig?"),
        ("secret", "must be an object"),
        ("kind: Config\n---\nkind: Config", "has several documents"),
        ("contexts: [{name: a}, {name: b}]", "has no current-context; give --context, one of a, b"),
        ("current-context: prod\ncontexts: [{name: prod1}]", 'did you mean "prod1"?'),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]", 'no cluster "c"'),
    ],
)
async def test_a_file_that_names_no_cluster(loopback, tmp_path, text, expected):
    if text is not None:
        (tmp_path / "config").write_text(text)
    with pytest.raises(InvalidInput) as raised:
        await loopback.connect(tmp_path / "config")
    (fault,) = raised.value.faults
    assert expected in fault.message
    assert (fault.file, "secret" in fault.message) == (str(tmp_path / "config"), False)


async def test_a_field_without_effect_is_named_but_only_in_the_context(loopback, tmp_path, caplog):
    server = await loopback.server()
    user = {"token": 123, "username": "u", "as-group": ["g"], "exec": None}
    document = config({"server": server.url, "disable-compression": True}, user)
    document["users"].append({"name": "other", "user": {"auth-provider": {"name": "azure"}}})
    (file := tmp_path / "config").write_text(json.dumps(document))
    await (await loopback.connect(file)).call("GET", "/")
    assert (server.tokens(), server.seen[0].headers["Accept-Encoding"]) == (["123"], "identity")
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == [
        f'{file}:1: users[0].user.as-group: unknown field; did you mean "as-groups"?',
        f"{file}:1: users[0].user.username: has no effect beside token",
    ]


async def test_files_saved_on_windows(loopback, tmp_path):
    def save(name, text, encoding="utf-8-sig"):
        (tmp_path / name).write_text(text, encoding, newline="\r\n")

    authority = Authority(tmp_path)
    server = await loopback.server(tls=serving(pair := authority.issue("server")))
    user = {"tokenFile": "token", "client-certificate": "crt", "client-key": "key"}
    save("config", yaml.dump(config({"server": server.url, "certificate-authority": "pem"}, user)))
    save("pem", f"# Büro\n{authority.cert.read_text()}")
    save("crt", pair.cert.read_text())
    save("key", pair.key.read_text())
    save("token", "right\n")
    await (await loopback.connect(tmp_path / "config")).call("GET", "/")
    assert server.tokens() == ["right"]
    save("token", "right\n", "utf-16")
    with pytest.raises(InvalidInput, match="token is not UTF-8 text"):
        await loopback.connect(tmp_path / "config")


async def test_a_service_account_and_its_renewed_token(loopback, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SERVICE_ACCOUNT", tmp_path / "ca")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    with pytest.raises(InvalidInput, match="--in-cluster: works only in a pod"):
        await loopback.connect(None, in_cluster=True)

    server = await loopback.server(tls=serving(Authority(tmp_path).issue("server")))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", server.url.rpartition(":")[2])
    with pytest.raises(InvalidInput, match=r"--in-cluster: .*/token cannot be read"):
        await loopback.connect(None, in_cluster=True)

    (tmp_path / "ca/token").write_text("old")
    api = await loopback.connect(None, in_cluster=True)
    (tmp_path / "ca/token").write_text("new")
    server.accepts = ["new"]
    await api.call("GET", "/")
    assert server.tokens() == ["old", "new"]


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("10.96.0.1", "", False),
        ("10.96.0.1", "example.org, 10.0.0.0/8", True),
        ("10.96.0.1", "10.97.0.0/16,fd00::/8", False),
        ("10.96.0.1", "10.96.0.1", True),
        ("10.96.0.1:6443", "10.96.0.1:6443", True),
        ("10.96.0.1:6443", "10.96.0.1:443", False),
        ("[fd00::1]", "fd00::/8", True),
        ("[fd00::1]", "[fd00::1]:443", True),
        ("api.example.org", "10.0.0.0/8,EXAMPLE.org", True),
        ("api.example.org", ".example.org", True),
        ("api.example.org", "*.example.org", True),
        ("api.example.org", "https://api.example.org", True),
        ("api.example.org", "ample.org,,", False),
        ("example.org", ".example.org", False),
        ("example.org", "other,*", True),
        ("localhost", "", True),
        ("127.0.0.1", "", True),
    ],
)
def test_no_proxy(tmp_path, monkeypatch, host, no_proxy, is_direct):
    def proxy(**more):  # It only chooses, and connects to nothing.
        file = kubeconfig(tmp_path, {"server": f"https://{host}"} | more)
        return proxy_for(reading.read_context([file], None))

    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy() == (None if is_direct else "http://127.0.0.1:3128")
    assert proxy(**{"proxy-url": "socks5://127.0.0.1:1080"}) == "socks5://127.0.0.1:1080"
