import json
import socket
import subprocess

import pytest
import yaml

from tests.harness.moorage import COMMAND, Moorage, saved
from tests.support import CONFIG, configured, moorage, node, pod, with_plugins


def test_check_reports_each_file(tmp_path):
    good, bad = saved(tmp_path, CONFIG), saved(tmp_path, CONFIG | {"profile": []})
    assert "TaintToleration:3" in moorage("check", good).stdout
    result = moorage("check", "-o", "json", good, bad, tmp_path / "missing")
    first, second, third = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert first["profiles"]["default-scheduler"]["bind"] == ["DefaultBinder"]
    assert second["errors"][0]["path"] == "profile"
    assert "cannot be read" in third["errors"][0]["message"]


@pytest.mark.parametrize(
    ("flag", "content", "expected"),
    [
        ("--config", "kind: Nothing", ":1: kind: must be"),
        ("--cluster", "kind: Node\nmetadata: {name: 5}", ":2: metadata.name: must be a string"),
        ("--cluster", "", "is empty"),
        ("--kubeconfig", "users: {token: secret", "gives no usable credentials"),
    ],
)
def test_a_bad_file_stops_start_up(tmp_path, flag, content, expected):
    result = moorage("serve", flag, file := saved(tmp_path, content))
    assert (result.exit_code, "secret" in result.stderr) == (2, False)
    assert result.stderr.startswith(str(file))
    assert expected in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        "{}",
        "serve {}",
        "serve --cluster {}",
        "serve --config={}",
        "place -f {}",
        "copy-state a b {}",
    ],
)
def test_a_database_out_of_its_place_is_refused_without_its_password(arguments):
    result = moorage(*arguments.format("postgresql://me:hunter2@127.0.0.1/state").split())
    assert (result.exit_code, "hunter2" in result.output) == (2, False)
    assert f"Argument {len(arguments.split())} is a PostgreSQL URL" in result.stderr


def test_state_has_one_source():
    assert "keep one" in moorage("serve", "--demo", "--in-cluster").stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = moorage("serve", "--port", taken.getsockname()[1])
    assert "Address already in use" in result.stderr


def test_flags_have_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("MOORAGE_CLUSTER", str(saved(tmp_path, node("from-env"))))
    with Moorage(tmp_path) as service:
        assert service.post("/v1/explain", {"pod": pod()})["node"] == "from-env"


def test_scheduler_config_is_valid_and_safe():
    text = moorage("scheduler-config", "--url", "http://127.0.0.1:9/").stdout
    (extender,) = configured(text).document.extenders
    assert (extender.url_prefix, extender.bind_verb) == ("http://127.0.0.1:9", "bind")
    assert (extender.node_cache_capable, extender.ignorable) == (True, False)
    assert yaml.safe_load(text)["percentageOfNodesToScore"] == 100


@pytest.mark.parametrize(
    ("url", "expected"),
    [("moorage:8888", "must be like"), ("http://a:b@c", "no password"), ("https://c", "--ca-file")],
)
def test_scheduler_config_refuses_an_unsafe_url(url, expected):
    result = moorage("scheduler-config", "--url", url)
    assert (result.exit_code, expected in result.stderr) == (2, True)


BRITTLE = """
from moorage.sdk import Plugin

class Brittle(Plugin):
    def filter_node(self, state, pod, node):
        raise ValueError(pod.annotations["note"])
"""


def test_neither_an_error_nor_the_log_prints_the_inputs_terminal_escapes(tmp_path):
    manifest = pod()
    manifest["metadata"]["annotations"] = {"note": "\x1b[2J"}
    flags = ["--config", saved(tmp_path, CONFIG | {"profiles": [with_plugins("Brittle")]})]
    flags += ["--plugins", saved(tmp_path, BRITTLE, ".py"), "--cluster", saved(tmp_path, node("a"))]
    command = [*COMMAND, "place", "-f", saved(tmp_path, manifest), *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "\x1b" in result.stderr) == (3, False)
    assert r"ValueError: \x1b[2J" in result.stderr
    refused = moorage("place", "--cluster", saved(tmp_path, node("a")), "--remove-node", "\x1b[2J")
    assert r'there is no node "\x1b[2J"' in refused.stderr
