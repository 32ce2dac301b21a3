"""The documentation's examples are real, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.moorage import Moorage
from tests.support import ROOT, pod

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def found(pattern):
    return [(page, m) for page in PAGES for m in re.findall(pattern, page.read_text(), re.DOTALL)]


@pytest.mark.parametrize(
    ("file", "shown"),
    [m for _, m in found(r"<!-- (\S+) -->\n```\w+\n(.*?)```")],
    ids=lambda s: s[:40],
)
def test_a_quoted_file_is_quoted_whole(file, shown):
    assert (ROOT / file).read_text() == shown


def test_links_lead_somewhere():
    links = found(r"\]\((?!https?:)([^)#]+)")
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_the_curl_examples_work_on_the_demo(tmp_path):
    scripts = [script for _, script in found(r"```sh\n(curl .*?)```")]
    assert scripts
    with Moorage(tmp_path, "--demo") as moorage:
        for script in scripts:
            local = script.replace("localhost:8888", f"--fail-with-body {moorage.url}")
            result = subprocess.run(
                ["bash", "-ec", local], cwd=ROOT, capture_output=True, text=True
            )
            assert result.returncode == 0, script + result.stdout
        client = [sys.executable, ROOT / "examples" / "client.py", moorage.url]
        assert subprocess.run(client, check=True, capture_output=True).stdout.startswith(
            b"running on"
        )
        assert "frame-" not in moorage.http.get("/v1/pods").text
        assert moorage.http.get("/v1/decisions").text.count('"pod":"default/frame-') == 2


def in_a_terminal(script, folder=ROOT):
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    return subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | path, capture_output=True, text=True
    )


def test_the_terminal_examples_work():
    result = in_a_terminal("".join(s for _, s in found(r"```sh\n(moorage place .*?)```")))
    assert (result.returncode, "pods moved" in result.stdout) == (0, True), result.stderr


def test_the_backup_of_a_running_service_is_restored_as_shown(tmp_path):
    scripts = [script for _, script in found(r"```sh\n(moorage copy-state [^:\n]*\n)```")]
    with Moorage(tmp_path, "--demo", "--state", tmp_path / "state.db") as moorage:
        moorage.post("/v1/placements", {"pods": [pod()], "commit": True})
        usage = moorage.http.get("/v1/usage").json()
        result = in_a_terminal("".join(scripts), tmp_path)
    assert result.returncode == 0, result.stderr
    with Moorage(tmp_path, "--state", tmp_path / "restored.db") as moorage:
        assert moorage.http.get("/v1/usage").json() == usage


def test_the_output_that_is_shown_is_real():
    shown = dict(m for _, m in found(r"```console\n\$ (moorage pla(?:ce|n) .*?)\n(.*?)```"))
    assert shown
    assert {command: in_a_terminal(command).stdout for command in shown} == shown


def test_the_example_plugin_decides_as_described(tmp_path):
    flags = "--plugins examples/plugins --config examples/cheap-first.yaml"
    flags += " --cluster examples/cluster.yaml"
    with Moorage(tmp_path, *flags.split(), cwd=ROOT) as moorage:
        answer = moorage.post("/v1/explain", {"pod": pod()})
    assert [row["plugins"]["CheapFirst"] for row in answer["feasible"]] == [450, 350]
    assert [(r["node"], r["reasons"]) for r in answer["rejected"]] == [
        ("dear", ["node(s) cost too much"])
    ]
