"""Moorage as it is shipped: a wheel, a git URL, an image's commands."""

import json
import os
import re
import subprocess
import sys

import pytest

from moorage.api.wire.examples import POD
from tests.harness.moorage import Moorage
from tests.harness.programs import conda_program
from tests.support import ROOT


def run(*command, **options):
    return subprocess.run(
        list(map(str, command)), check=True, stdout=subprocess.PIPE, **options
    ).stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    run(sys.executable, "-m", "venv", folder := tmp_path_factory.mktemp("venv"))
    return folder / "bin"


def install(venv, what):
    run(venv / "pip", "uninstall", "-qy", "moorage")
    run(venv / "pip", "install", "-q", "-c", ROOT / "constraints.txt", what)


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_installed_outside_the_checkout_it_serves_the_demo(venv, tmp_path, form):
    if form == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    install(venv, next(tmp_path.glob("*.whl")) if form == "wheel" else f"git+file://{ROOT}")
    with Moorage(tmp_path, "--demo", command=[venv / "moorage"], cwd=tmp_path) as moorage:
        assert moorage.post("/v1/explain", {"pod": POD, "profile": "low-carbon"})["node"]
        assert moorage.http.get("/docs").is_success
    (packages,) = venv.parent.glob("lib/*/site-packages")
    assert not {"app", "plugins", "tests"} & {path.name for path in packages.iterdir()}


def test_the_containers_commands_work_natively(venv, tmp_path):
    compose = conda_program("docker-compose", "docker-compose")
    service = json.loads(run(compose, "config", "--format", "json", cwd=ROOT))["services"][
        "moorage"
    ]
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]

    dockerfile = (ROOT / "Dockerfile").read_text().replace("\\\n", "")
    assert re.search(r"^USER [1-9]", dockerfile, re.MULTILINE)
    for *sources, target in map(str.split, re.findall(r"^COPY ([^-].*)", dockerfile, re.MULTILINE)):
        run("cp", "-r", *(ROOT / source for source in sources), tmp_path / target)
    install(venv, tmp_path)

    def instruction(name):
        return json.loads(re.search(rf"^{name} .*?(\[.*\])$", dockerfile, re.MULTILINE)[1])

    assert instruction("ENTRYPOINT") == ["moorage"]
    verb, *flags = service.get("command") or instruction("CMD")
    assert verb == "serve"
    variables = dict(re.findall(r"(MOORAGE_\w+)=(\S+)", dockerfile)) | service.get(
        "environment", {}
    )
    variables = {name: value.replace("/data", str(tmp_path)) for name, value in variables.items()}
    # Only the address differs: in a container it is every interface.
    env = os.environ | variables | {"MOORAGE_HOST": "127.0.0.1", "PATH": str(venv)}
    with Moorage(tmp_path, *flags, command=["moorage"], cwd=tmp_path, env=env) as moorage:
        assert moorage.post("/v1/explain", {"pod": POD})["node"]
        assert (tmp_path / "moorage.db").exists()
        env["MOORAGE_PORT"] = str(moorage.port)
        run(*instruction("HEALTHCHECK"), env=env)
    assert subprocess.run(instruction("HEALTHCHECK"), env=env, capture_output=True).returncode
