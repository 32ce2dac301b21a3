import pytest

from moorage.api.server.access import Access
from moorage.api.server.listeners import token_from
from tests.harness.moorage import Moorage
from tests.harness.programs import free_port
from tests.support import Service, client_of, moorage, node, pod

COMMIT = {"pods": [pod()], "commit": True}
BIND = {"PodName": "waiting", "Node": "a"}


def test_the_token_opens_v1_and_cannot_bind(tmp_path):
    (token := tmp_path / "token").write_text("first\n")
    verbs = f"http://127.0.0.1:{(port := free_port())}"
    with Moorage(tmp_path, "--demo", "--token-file", token, "--verbs-port", port) as service:

        def status(path, bearer=None, body=None):
            headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
            return service.http.request(
                "POST" if body else "GET", path, json=body, headers=headers
            ).status_code

        assert [status("/v1/nodes", each) for each in (None, "wrong", "first")] == [401, 401, 200]
        assert [status("/v1/placements", each, COMMIT) for each in (None, "first")] == [401, 200]
        assert {status(path) for path in ("/", "/readyz", "/metrics", f"{verbs}/readyz")} == {200}
        for path in ("/bind", "/profiles/bin-packing/bind", "/bind?x", "/%62ind"):
            assert status(path, "first", BIND) == 403
        assert (status(f"{verbs}/bind", None, BIND), status(f"{verbs}/v1/nodes")) == (200, 404)

        token.write_text("renewed")
        assert [status("/v1/nodes", each) for each in ("first", "renewed")] == [401, 200]
        token.write_text("")
        assert [status("/v1/nodes", each) for each in (None, "renewed")] == [401, 200]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--host 0.0.0.0", "add --token-file, or --allow-unprotected"),
        ("--verbs-port 1 --verbs-host 0.0.0.0", "add --verbs-client-ca"),
        ("--verbs-port 1 --verbs-client-ca ca.pem", "needs both --verbs-tls-cert and"),
        ("--verbs-client-ca ca.pem", "--verbs-port: is required"),
        ("--token-file missing", "missing: cannot be used"),
        ("--tls-cert missing --tls-key missing", "cannot be used"),
    ],
)
def test_unsafe_or_incomplete_flags_stop_start_up(flags, words):
    result = moorage("serve", *flags.split())
    assert (result.exit_code, words in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("headers", "allowed"),
    [
        pytest.param({}, True, id="not a browser"),
        pytest.param(
            {"Origin": "http://127.0.0.1", "Sec-Fetch-Site": "same-origin"}, True, id="own page"
        ),
        pytest.param(
            {"Origin": "http://127.0.0.1:9", "Sec-Fetch-Site": "same-site"}, False, id="other port"
        ),
        pytest.param({"Origin": "https://example.com"}, False, id="other site, old browser"),
        pytest.param({"Origin": "null"}, False, id="sandboxed frame"),
        pytest.param(
            {"Origin": "http://example.com", "Host": "example.com"}, False, id="rebound name"
        ),
    ],
)
async def test_a_cross_site_request_cannot_write(headers, allowed):
    service = Service([node("a"), pod("waiting")])
    replies = [
        await service.http.post("/bind", json=BIND, headers=headers),
        await service.http.post("/v1/placements", json=COMMIT, headers=headers),
        await service.http.put("/v1/nodes/a", json=node("a"), headers=headers),
    ]
    assert {reply.status_code for reply in replies} == {200 if allowed else 403}
    assert len(service.pods_on("a")) == (2 if allowed else 0)


async def test_with_a_token_a_browser_may_use_any_name(tmp_path):
    (token := tmp_path / "token").write_text("t")
    http = client_of(Service([node("a")]).core, Access(token=token_from(token)))
    headers = {"Origin": "https://example.com", "Host": "example.com", "Authorization": "Bearer t"}
    assert (await http.post("/v1/placements", json=COMMIT, headers=headers)).is_success


BROWSER = {"User-Agent": "Mozilla/5.0"}


@pytest.mark.parametrize(
    ("host", "headers", "unprotected", "status"),
    [
        pytest.param("rebound.example.com:8888", {}, False, 403, id="a public name"),
        pytest.param("localhost.example.com", {}, False, 403, id="one that begins like localhost"),
        pytest.param("127.0.0.1.example.com", {}, False, 403, id="or like an address"),
        pytest.param("com.", {}, False, 403, id="a top-level domain"),
        pytest.param("localhost:8888", BROWSER, False, 200, id="localhost"),
        pytest.param("[::1]:8888", BROWSER, False, 200, id="an address"),
        pytest.param("moorage:8888", {}, False, 200, id="a container's name"),
        pytest.param("moorage.kube-system.svc", {}, True, 200, id="unprotected, a program"),
        pytest.param("rebound.example.com", BROWSER, True, 403, id="unprotected, a browser"),
    ],
)
async def test_without_a_token_a_rebound_name_reads_nothing(host, headers, unprotected, status):
    http = client_of(Service([node("a")]).core, Access(unprotected=unprotected))
    http.headers.update(headers | {"Host": host})
    replies = [await http.get(f"/v1/{path}") for path in ("nodes", "pods", "decisions", "usage")]
    replies.append(await http.post("/v1/explain", json={"pod": pod()}))
    assert {reply.status_code for reply in replies} == {status}
    assert (await http.get("/readyz")).is_success


@pytest.mark.parametrize(
    "saved", [b"secret", b"secret\r\n", b"\xef\xbb\xbfsecret\r\n", b" secret\n\n"]
)
def test_a_token_is_read_however_an_editor_saved_it(tmp_path, saved):
    (file := tmp_path / "token").write_bytes(saved)
    assert token_from(file)() == b"secret"


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("secret".encode("utf-16"), "is not UTF-8"),
        ("secret".encode("utf-16-le"), "an invisible character"),
        (b"# the token\nsecret", "several lines"),
        (b"\xef\xbb\xbf\n", "is empty"),
    ],
)
def test_a_token_that_no_client_could_send_stops_start_up(tmp_path, saved, words):
    (file := tmp_path / "token").write_bytes(saved)
    assert words in moorage("serve", "--token-file", file).stderr
