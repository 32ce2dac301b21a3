import pytest

from moorage.api.server.access import Access, token_from
from tests.cli.test_cli import moorage
from tests.harness.moorage import Moorage
from tests.harness.programs import free_port
from tests.support import Service, client_of, node, pod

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
    http = client_of(Service([node("a")]).scheduler, Access(token=token_from(token)))
    headers = {"Origin": "https://example.com", "Host": "example.com", "Authorization": "Bearer t"}
    assert (await http.post("/v1/placements", json=COMMIT, headers=headers)).is_success
