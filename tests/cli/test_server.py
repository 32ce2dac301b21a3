"""`--server`, against a real service, and against a stand-in for the faults that it cannot show."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from moorage.documents.yaml_text import as_yaml
from tests.harness.certificates import Authority
from tests.harness.moorage import COMMAND, Moorage, saved
from tests.harness.programs import Process, free_port
from tests.support import moorage, node, pod, workload

TOKEN = "s3cr3t-t0ken"
NODES = [node("a", labels={"pool": "old"}), node("b"), node("c", labels={"pool": "old"})]
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "s"},
    "data": {"k": "aHVzaA=="},
}


def manifests(folder, *documents):
    return saved(folder, "---\n".join(map(as_yaml, documents)), ".yaml")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "token").write_text(f"{TOKEN}\n")
    (folder / "cluster.json").write_text(json.dumps(NODES))
    return folder


@pytest.fixture(scope="module")
def service(folder):
    flags = "--cluster", folder / "cluster.json", "--token-file", folder / "token"
    with Moorage(folder, *flags) as running:
        yield running


@pytest.fixture
def there(service, folder):
    return "--server", service.url, "--token-file", folder / "token"


@pytest.fixture
def here(folder):
    return "--cluster", folder / "cluster.json"


@contextmanager
def stand_in(status, body=b"", headers=None):
    """Yield a URL that always gives this reply, and the list of what it was sent."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            if status:
                self.send_response(status)
                for header in ({"Content-Length": len(body)} | (headers or {})).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *_): ...

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@pytest.mark.parametrize("output", ["text", "json"])
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("place -f FEW -n shop", 0),
        ("place -f MANY", 1),
        ("place -f MANY --all-or-nothing --profile default-scheduler", 1),
        ("place -f MANY --add-nodes NEW", 0),
        ("place -f FEW --remove-node pool=old", 1),
        ("place -f FEW --remove-node a --fail-node c", 1),
        ("place --fail-node labelSelector:pool", 0),
        ("place -f REQUEST --remove-node b", 1),
        ("place -f REPEATS", 0),
        ("place -f FEW -f POD -n shop", 0),
        ("explain -f FEW -n shop", 0),
        ("explain -f POD -f FEW", 0),
    ],
)
def test_the_service_answers_as_the_command_itself_does(
    tmp_path, here, there, arguments, code, output
):
    few = workload(cpu="3", replicas=2)
    files = {
        "FEW": manifests(tmp_path, SECRET, few),
        "MANY": manifests(tmp_path, workload(cpu="3", replicas=4)),
        "POD": manifests(tmp_path, pod()),
        "NEW": manifests(tmp_path, node("new")),
        "REQUEST": saved(tmp_path, {"pods": [few], "removeNodes": ["a"], "namespace": "shop"}),
        "REPEATS": saved(tmp_path, as_yaml(few) + "kind: Deployment\n"),
    }
    command = [*(files.get(word, word) for word in arguments.split()), "-o", output]
    local, remote = moorage(*command, *here), moorage(*command, *there)
    assert (remote.exit_code, remote.stdout, remote.stderr) == (code, local.stdout, local.stderr)


@pytest.mark.parametrize("command", ["place", "explain"])
@pytest.mark.parametrize("form", ["documents", "a List", "a request"])
@pytest.mark.parametrize(
    "slip",
    [
        pytest.param(pod("x", "lots"), id="a quantity"),
        pytest.param(pod("x", labels={"a.io/b": "c", "a.io/b.c": 5}), id="a key with dots"),
        pytest.param(pod("x", "2", limits={"cpu": "1"}), id="what the API server refuses"),
    ],
)
def test_a_fault_has_the_same_file_and_line(tmp_path, here, there, command, form, slip):
    field = "pods" if command == "place" else "pod"
    documents = {
        "documents": [SECRET, pod("fine"), slip],
        "a List": [SECRET, {"kind": "List", "items": [pod("fine"), slip]}],
        "a request": [{field: [pod("fine"), slip]}],
    }
    file = manifests(tmp_path, *documents[form])
    local, remote = moorage(command, "-f", file, *here), moorage(command, "-f", file, *there)
    assert (remote.exit_code, remote.stderr) == (2, local.stderr)
    assert remote.stderr.startswith(f"{file}:")


@pytest.mark.parametrize(
    "arguments",
    ["-f POD --add-nodes BAD", "--remove-node typo", "--fail-node pool=(", "-f NOTHING"],
)
def test_other_bad_input_reads_the_same(tmp_path, here, there, arguments):
    files = {
        "POD": manifests(tmp_path, pod()),
        "BAD": manifests(tmp_path, node("fine"), node("bad", cpu="lots")),
        "NOTHING": manifests(tmp_path, SECRET),
    }
    command = ["place", *(files.get(word, word) for word in arguments.split())]
    local, remote = moorage(*command, *here), moorage(*command, *there)
    assert (remote.exit_code, remote.stderr) == (2, local.stderr)


def test_a_commit_is_kept_by_the_service(tmp_path, service, there):
    result = moorage("place", "-f", saved(tmp_path, pod("kept")), "--commit", *there)
    assert (result.exit_code, "are committed to 1 node(s)" in result.stdout) == (0, True)
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert service.http.delete("/v1/pods/default/kept", headers=bearer).is_success


@pytest.mark.parametrize(
    ("variables", "flags", "code", "expected"),
    [
        ({"MOORAGE_TOKEN": TOKEN}, [], 0, ""),
        ({"MOORAGE_TOKEN_FILE": "FILE"}, [], 0, ""),
        ({"MOORAGE_TOKEN": "wr0ng"}, ["--token-file", "FILE"], 0, ""),
        ({"MOORAGE_TOKEN": TOKEN, "HTTP_PROXY": "CLOSED", "ALL_PROXY": "CLOSED"}, [], 0, ""),
        ({}, [], 3, "needs a token (401); give --token-file or MOORAGE_TOKEN"),
        ({"MOORAGE_TOKEN": "wr0ng"}, [], 3, "refused the token (401)"),
        ({"MOORAGE_TOKEN": "wr0ng\nwr0ng"}, [], 2, "MOORAGE_TOKEN: holds several lines"),
        ({}, ["--token-file", "missing"], 2, "missing: cannot be used"),
        ({"MOORAGE_TOKEN": TOKEN, "MOORAGE_DEMO": "1"}, ["--server", "URL"], 0, ""),
        ({"MOORAGE_SERVER": "CLOSED"}, ["--demo"], 0, ""),
        ({"MOORAGE_DEMO": "1"}, [], 2, "leave out --demo"),
        ({}, ["--server", "URL", "--config", "FILE"], 2, "leave out --config"),
        ({}, ["--demo", "--token-file", "FILE"], 2, "--token-file: needs --server URL"),
        ({}, ["--ca-file", "FILE"], 2, "--ca-file: needs an https:// URL"),
        ({}, ["--server", "CLOSED"], 3, "cannot be reached: the connection was refused"),
        ({}, ["--server", "localhost:8888"], 2, "must be like http://localhost:8888"),
        ({}, ["--server", "http://me:wr0ng@127.0.0.1"], 2, "takes no password"),
    ],
)
def test_flags_and_variables(service, folder, monkeypatch, variables, flags, code, expected):
    real = {"FILE": folder / "token", "URL": service.url}
    real["CLOSED"] = f"http://127.0.0.1:{free_port()}"
    for name, value in ({"MOORAGE_SERVER": "URL"} | variables).items():
        monkeypatch.setenv(name, str(real.get(value, value)))
    result = moorage("place", "-f", saved(folder, pod()), *(real.get(f, f) for f in flags))
    assert (result.exit_code, expected in result.stderr) == (code, True), result.stderr
    assert TOKEN not in result.output
    assert "wr0ng" not in result.output


def test_tls(tmp_path, service, here):
    authority, port = Authority(tmp_path), free_port()
    cert, key = authority.issue("moorage")

    def ask(url, *flags):
        return moorage("place", "-f", saved(tmp_path, pod()), "--server", url, *flags)

    flags = "--port", port, "--tls-cert", cert, "--tls-key", key, *here
    with Process(tmp_path / "log", *COMMAND, "serve", *flags) as serving:
        url = f"https://127.0.0.1:{port}"
        serving.wait_until(lambda: ask(url, "--ca-file", authority.cert).exit_code == 0, "TLS", 60)
        assert "its certificate is not trusted" in ask(url).stderr
        assert "does it need https://?" in ask(url.replace("https", "http")).stderr
        assert "holds no certificate" in ask(url, "--ca-file", key).stderr
    assert "plain http://" in ask(service.url.replace("http", "https")).stderr


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ((429, b"{}", {"Retry-After": "5"}), "is busy (429); try again in 5 s"),
        ((503, b'{"detail": "not listed \\u001b[2J"}'), r"answered 503: not listed \x1b[2J"),
        ((500, json.dumps({"detail": f"saw {TOKEN}"}).encode()), "answered 500: saw [token]"),
        ((502, f"<html>{TOKEN}</html>".encode()), "answered 502"),
        ((422, b'{"errors": [{"path": "", "message": ""}, 5]}'), "answered 422"),
        ((404,), "answered 404; is that the address of its REST API?"),
        ((307, b"", {"Location": "/login"}), "answered 307: it redirects to /login"),
        ((200, b"<html>"), "gave an answer that cannot be read"),
        ((200, b'{"placements": [], "placed": 0, "warnings": []}'), "is it an older Moorage"),
        ((None,), "closed the connection without an answer"),
    ],
)
def test_a_service_that_gives_no_answer(tmp_path, monkeypatch, reply, expected):
    monkeypatch.setenv("MOORAGE_TOKEN", TOKEN)
    with stand_in(*reply) as (url, received):
        result = moorage("place", "-f", saved(tmp_path, pod()), "--server", url)
    assert (result.exit_code, result.stdout, len(received)) == (3, "", 1)
    assert result.stderr.startswith(url)
    assert expected in result.stderr
    assert TOKEN not in result.stderr


def test_a_silent_service_times_out(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        flags = "--server", f"http://127.0.0.1:{silent.getsockname()[1]}", "--timeout", "0.1"
        result = moorage("place", "-f", saved(tmp_path, pod()), "--commit", *flags)
    assert result.exit_code == 3
    assert "did not answer in 0.1 s (see --timeout); the commit may have been made" in result.stderr


def test_a_path_is_kept_and_secrets_are_not_sent(tmp_path):
    with stand_in(503) as (url, received):
        moorage("place", "-f", manifests(tmp_path, SECRET, pod()), "--server", f"{url}/moorage/")
    ((path, body),) = received
    assert (path, json.loads(body)) == ("/moorage/v1/placements", {"pods": [pod()]})
