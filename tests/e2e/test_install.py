"""Moorage as it is shipped: a wheel, a git URL, an image's commands."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from moorage.api.wire.examples import POD
from moorage.service.demo import LEASED_NODE
from tests.harness.moorage import Moorage
from tests.harness.postgres import PASSWORD, Postgres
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


DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", "")


def instruction(name):
    return json.loads(re.search(rf"^{name} .*?(\[.*\])$", DOCKERFILE, re.MULTILINE)[1])


def composed(*flags, **variables):
    command = conda_program("docker-compose", "docker-compose"), *flags, "config", "--format=json"
    return json.loads(run(*command, cwd=ROOT, env=os.environ | variables))["services"]


@pytest.fixture
def image(venv, tmp_path):
    """The programs of the image, installed from just the files that the Dockerfile copies."""
    for *sources, target in map(str.split, re.findall(r"^COPY ([^-].*)", DOCKERFILE, re.MULTILINE)):
        run("cp", "-r", *(ROOT / source for source in sources), tmp_path / target)
    install(venv, tmp_path)
    return venv


@contextmanager
def natively(service, image, folder, in_container, here):
    """Run a service of the Compose file, with its state `here` and not `in_container`."""
    assert [port["host_ip"] for port in service["ports"]] == ["127.0.0.1"]
    assert instruction("ENTRYPOINT") == ["moorage"]
    verb, *flags = service.get("command") or instruction("CMD")
    assert verb == "serve"
    variables = dict(re.findall(r"(MOORAGE_\w+)=(\S+)", DOCKERFILE)) | service["environment"]
    assert in_container in variables["MOORAGE_STATE"]
    variables["MOORAGE_STATE"] = variables["MOORAGE_STATE"].replace(in_container, here)
    # Only the address differs: in a container it is every interface.
    env = os.environ | variables | {"MOORAGE_HOST": "127.0.0.1", "PATH": str(image)}
    with Moorage(folder, *flags, command=["moorage"], cwd=folder, env=env) as moorage:
        env["MOORAGE_PORT"] = str(moorage.port)
        run(*instruction("HEALTHCHECK"), env=env)
        yield moorage
    assert subprocess.run(instruction("HEALTHCHECK"), env=env, capture_output=True).returncode


def test_the_containers_commands_work_natively(image, tmp_path):
    assert re.search(r"^USER [1-9]", DOCKERFILE, re.MULTILINE)
    services = composed()
    assert list(services) == ["moorage"]
    with natively(services["moorage"], image, tmp_path, "/data", str(tmp_path)) as moorage:
        assert moorage.post("/v1/explain", {"pod": POD})["node"]
        assert (tmp_path / "moorage.db").exists()


def test_the_replicas_of_the_compose_profile_share_one_state(image, tmp_path):
    services = composed("--profile", "replicas", POSTGRES_PASSWORD=PASSWORD)
    published = [port["published"] for each in services.values() for port in each.get("ports", ())]
    assert sorted(published) == ["8881", "8882", "8888"]
    settings = services["postgres"]["environment"]
    assert (settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"]) == ("moorage", PASSWORD)
    with Postgres() as postgres:
        postgres.sql(postgres.url(), f"CREATE DATABASE {settings['POSTGRES_DB']}")
        moved = image, tmp_path, "@postgres:5432/", f"@127.0.0.1:{postgres.port}/"
        with (
            natively(services["replica-1"], *moved) as one,
            natively(services["replica-2"], *moved) as two,
        ):
            [placed] = one.post("/v1/placements", {"pods": [POD], "commit": True})["placements"]
            assert (
                two.http.get(f"/v1/pods/{placed['pod']}").json()["spec"]["nodeName"]
                == placed["node"]
            )
            assert two.http.post(f"/v1/nodes/{LEASED_NODE}/renew").is_success
