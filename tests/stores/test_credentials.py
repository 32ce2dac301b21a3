"""Renewing credentials, and the plugins that issue them."""

import asyncio
import base64
import json
import os
import pty
import ssl
import subprocess
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs

import pytest

from moorage.documents.faults import InvalidInput
from moorage.stores.kubernetes import credential_plugins, credentials
from moorage.stores.kubernetes.client import ApiError
from tests.harness.certificates import Authority
from tests.harness.moorage import COMMAND
from tests.harness.programs import free_port
from tests.stores.api_server import HANG, Plugin, config, kubeconfig
from tests.stores.test_kubeconfig import serving
from tests.support import until

PAST, FUTURE = "2001-01-01T00:00:00Z", "2999-01-01T00:00:00.123456789Z"


@pytest.fixture
def always_due(monkeypatch):
    monkeypatch.setattr(credentials, "RENEW_EVERY", 0)


async def call_until(api, condition):
    async with asyncio.timeout(20):
        while not (await api.call("GET", "/") and condition()):
            await asyncio.sleep(0.005)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


async def test_another_current_context_moves_nothing(loopback, tmp_path, always_due):
    ours, theirs = await loopback.server(), await loopback.server()
    api = await loopback.client(ours, {"token": "old"})
    document = config({"server": theirs.url}, {"token": "theirs"}, "other")
    for key, entries in config({"server": ours.url}, {"token": "new"}).items():
        if isinstance(entries, list):
            document[key] += entries
    (tmp_path / "it.kubeconfig").write_text(json.dumps(document))
    await call_until(api, lambda: theirs.seen or ours.tokens()[-1] != "old")
    assert (ours.tokens()[-1], theirs.seen) == ("new", [])


@pytest.mark.parametrize("change", ["server", "proxy-url", "context", "emptied", "deleted"])
async def test_a_file_that_leads_elsewhere_is_not_followed(
    loopback, tmp_path, always_due, caplog, change
):
    ours, theirs = await loopback.server(), await loopback.server()
    (tmp_path / "token").write_text("old")
    api = await loopback.client(ours, {"tokenFile": "token"})
    file = kubeconfig(tmp_path, {"server": ours.url, change: theirs.url}, {"token": "theirs"})
    if change == "context":
        kubeconfig(tmp_path, {"server": theirs.url}, {"token": "theirs"}, "other").replace(file)
    elif change == "emptied":
        file.write_text("")
    elif change == "deleted":
        file.unlink()
    (tmp_path / "token").write_text("new")
    await call_until(api, lambda: len(ours.seen + theirs.seen) > 4)
    assert (set(ours.tokens()), theirs.seen) == ({"old", "new"}, [])
    assert caplog.text.count("keeping the kubeconfig as it was") == 1


async def test_a_token_file_wins_while_it_can_be_read(loopback, tmp_path, always_due):
    server = await loopback.server()
    api = await loopback.client(server, {"token": "inline", "tokenFile": "token"})
    (tmp_path / "token").write_text("filed")
    await call_until(api, lambda: server.tokens()[-1] == "filed")
    assert server.tokens()[0] == "inline"


async def test_a_username_and_password(loopback):
    server = await loopback.server()
    await (await loopback.client(server, {"username": "me", "password": 1234})).call("GET", "/")
    assert server.tokens() == [f"Basic {base64.b64encode(b'me:1234').decode()}"]


@pytest.mark.parametrize("expiry", [{}, {"expirationTimestamp": FUTURE}])
async def test_a_plugin_runs_again_only_for_a_401_and_once_for_all_calls(
    loopback, tmp_path, always_due, expiry
):
    server, plugin = await loopback.server(), Plugin(tmp_path, token="old", **expiry)
    api = await loopback.client(server, {"exec": plugin.stanza})
    plugin.gives(token="new")
    await call_until(api, lambda: len(server.seen) > 5)
    assert len(plugin.requests()) == 1
    server.accepts = ["new"]
    watch = api.watch("/", {}, 20)
    await asyncio.gather(anext(watch, None), *(api.call("GET", "/") for _ in range(40)))
    assert (len(plugin.requests()), server.tokens().count("new")) == (2, 41)


async def test_a_plugin_runs_again_at_expiry(loopback, tmp_path):
    soon = datetime.fromtimestamp(time.time() + 0.5, UTC).isoformat()
    server, plugin = await loopback.server(), Plugin(tmp_path, token="a", expirationTimestamp=soon)
    api = await loopback.client(server, {"exec": plugin.stanza})
    plugin.gives(token="b")
    await call_until(api, lambda: server.tokens()[-1] == "b")
    assert len(plugin.requests()) == 2


@pytest.mark.parametrize("end", ["time limit", "close"])
async def test_a_hanging_plugin_holds_up_no_call_and_is_killed_with_its_children(
    loopback, tmp_path, monkeypatch, always_due, caplog, end
):
    server, plugin = await loopback.server(), Plugin(tmp_path, token="a", expirationTimestamp=PAST)
    api = await loopback.client(server, {"exec": plugin.stanza})
    monkeypatch.setattr(credential_plugins, "PLUGIN_SECONDS", 2 if end == "time limit" else 600)
    (pids := tmp_path / "pids").touch()
    plugin.does(f"sleep 600 & echo $$ $! > {pids}; wait")
    await call_until(api, pids.read_text)
    hung = pids.read_text().split()

    await api.call("GET", "/")
    server.script.append(401)
    with pytest.raises(ApiError, match="401"):
        await api.call("GET", "/", seconds=0.4)
    assert (set(server.tokens()), [*map(is_running, hung)]) == ({"a"}, [True, True])

    if end == "close":
        await api.close()
    else:
        await until(lambda: "was killed; keeping the old credentials" in caplog.text)
        plugin.gives(token="b")
        await call_until(api, lambda: server.tokens()[-1] == "b")
    await until(lambda: not any(map(is_running, hung)))


@pytest.mark.parametrize(
    ("script", "stanza", "expected"),
    [
        ("", {"command": "./gone", "installHint": "Get it"}, "No such file or directory. Get it"),
        (r"printf 'log\033 in\n' >&2; exit 3", {}, r"status 3, saying 'log\x1b in'"),
        ("echo secret", {}, "did not print JSON"),
        ("echo '[\"secret\"]'", {}, "must print an ExecCredential of client.auth"),
        ({"token": "secret"}, {"apiVersion": "v2"}, "must print an ExecCredential of v2"),
        ({}, {}, "must print a token, or a certificate with its key"),
        ({"token": "secret", "clientKeyData": "secret"}, {}, "a certificate with its key"),
        ({"token": "secret", "expirationTimestamp": "soon"}, {}, "time of expiry must look like"),
        ({"token": "secret"}, {"interactiveMode": "Always"}, "standard input is not a terminal"),
    ],
)
async def test_a_plugin_that_fails_at_start_up(loopback, tmp_path, script, stanza, expected):
    plugin = Plugin(tmp_path)
    plugin.does(script) if isinstance(script, str) else plugin.gives(**script)
    with pytest.raises(InvalidInput) as raised:
        await loopback.client(await loopback.server(), {"exec": plugin.stanza | stanza})
    (fault,) = raised.value.faults
    assert (fault.field, "secret" in fault.message) == ("users[0].user.exec", False)
    assert expected in fault.message


def test_a_plugin_may_ask_at_the_terminal(tmp_path):
    plugin = Plugin(tmp_path)
    plugin.does('read code; echo "got $code" >&2; exit 1')
    user = {"exec": plugin.stanza | {"interactiveMode": "IfAvailable"}}
    file = kubeconfig(tmp_path, {"server": f"http://127.0.0.1:{free_port()}"}, user)
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as typed, open(terminal, "rb") as stdin:
        typed.write(b"1234" + os.linesep.encode())
        command = [*COMMAND, "serve", "--port", "0", "--kubeconfig", file]
        result = subprocess.run(command, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.splitlines()[0]) == (2, "got 1234")
    assert plugin.requests()[0]["spec"] == {"interactive": True}


async def test_renewed_certificates_are_used_and_end_no_call(loopback, tmp_path, always_due):
    def presented():
        return server.seen[-1].get_extra_info("peercert")["subject"][0][0][1]

    authority = Authority(tmp_path)
    tls = serving(authority.issue("server"))
    tls.load_verify_locations(authority.cert)
    tls.verify_mode = ssl.CERT_REQUIRED
    server, files = await loopback.server(HANG, tls=tls), authority.issue("first")
    user = {"client-certificate": str(files.cert), "client-key": str(files.key)}
    api = await loopback.client(server, user, {"certificate-authority": str(authority.cert)})
    slow = asyncio.create_task(api.call("GET", "/"))
    await until(lambda: server.seen)
    for name in ("second", "third", "fourth"):
        for new, old in zip(authority.issue(name), files, strict=True):
            new.replace(old)
        await call_until(api, lambda name=name: presented() == name)
    assert slow.cancel(), "it ended with its pool"


def jwt(expires):
    claims = json.dumps({"exp": expires, "name": "???>>>"}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


async def test_oidc_uses_its_id_token_then_each_new_refresh_token(loopback):
    server, issuer = await loopback.server(), await loopback.server()
    current, second, third = (jwt(2**32 + i) for i in range(3))
    settings = {"client-id": "c", "client-secret": "s", "idp-issuer-url": issuer.url}

    def user(token):
        tokens = {"id-token": token, "refresh-token": "r1"}
        return {"auth-provider": {"name": "oidc", "config": settings | tokens}}

    await (await loopback.client(server, user(current))).call("GET", "/")
    for token in (second, third):
        issuer.script += {"token_endpoint": issuer.url}, {"id_token": token, "refresh_token": "r2"}
    server.accepts = [third]
    await (await loopback.client(server, user(jwt(1)))).call("GET", "/")
    assert server.tokens() == [current, second, third]
    assert [parse_qs(body)["refresh_token"] for body in issuer.bodies[1::2]] == [["r1"], ["r2"]]
    assert issuer.tokens()[1] == f"Basic {base64.b64encode(b'c:s').decode()}"

    issuer.script.append(400)
    with pytest.raises(InvalidInput, match=r"did not renew the id-token: .*400"):
        await loopback.client(server, user(jwt(1)))


@pytest.mark.parametrize(("expiry", "expected"), [(FUTURE, "saved"), (PAST, "fresh")])
async def test_gcp_uses_its_access_token_then_its_command(loopback, expiry, expected):
    reply = json.dumps({"credential": {"access_token": "fresh", "token_expiry": FUTURE}})
    settings = {"access-token": "saved", "expiry": expiry, "cmd-path": "echo"}
    provider = {"name": "gcp", "config": settings | {"cmd-args": f"'{reply}'"}}
    server = await loopback.server()
    await (await loopback.client(server, {"auth-provider": provider})).call("GET", "/")
    assert server.tokens() == [expected]
