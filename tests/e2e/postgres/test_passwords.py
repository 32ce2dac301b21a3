"""The password is in no log, reply or output."""

import logging
from urllib.parse import quote

import pytest

from tests.harness.moorage import saved
from tests.harness.postgres import PASSWORD
from tests.harness.programs import free_port, wait_for
from tests.support import moorage, node, pod

SECRET = "hunter2"
ODD = f"{SECRET}@:/?#&=[%]+ é"
PAGES = ("/readyz", "/metrics", "/v1/status", "/v1/pods", "/v1/profiles", "/openapi.json")


def all_that_it_says(replica):
    replies = [*map(replica.http.get, PAGES), replica.commit(pod())]
    return "".join([*(each.text for each in replies), replica.log.read_text()])


def test_a_replica_never_shows_it(serve, postgres):
    replica = serve("--log-level", "debug")
    said = all_that_it_says(replica)
    with postgres.down():
        wait_for(lambda: not replica.is_ready(), "outage")
        said += all_that_it_says(replica)
    assert f"127.0.0.1:{postgres.port}" in said
    assert PASSWORD not in said


def test_nor_a_wrong_one(serve, location):
    replica = serve("--log-level", "debug", at=location.replace(PASSWORD, SECRET), ready=False)
    wait_for(lambda: "authentication failed" in replica.http.get("/readyz").text, "refusal")
    assert SECRET not in all_that_it_says(replica)


@pytest.mark.parametrize("form", ["odd:{}@{}", "odd@{1}?password={0}"])
def test_one_with_special_characters_works(postgres, location, tmp_path, form):
    postgres.sql(location, f"DROP ROLE IF EXISTS odd; CREATE ROLE odd LOGIN PASSWORD '{ODD}'")
    postgres.sql(location, "GRANT ALL ON SCHEMA public TO odd")
    url = "postgresql://" + form.format(quote(ODD, safe="+"), location.partition("@")[2])
    cluster, pods = saved(tmp_path, node("n")), saved(tmp_path, pod())
    done = moorage("place", "-f", pods, "--cluster", cluster, "--state", url)
    postgres.sql(location, "DROP OWNED BY odd")
    assert done.exit_code == 0, done.output
    assert SECRET not in done.output


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://moorage:{secret}@{place}",
        "postgresql://moorage@{place}?password={secret}",
        "postgresql://moorage:{secret}@127.0.0.1:{closed}/state",
        "postgresql://moorage:{secret}@127.0.0.1:{closed},{place}",
        "postgresql:///state?host=127.0.0.1&port={closed}&password={secret}",
        "postgresql://moorage:a@{secret}:{secret}@{place}",
        "postgresql://moorage:1/{secret}@{place}",
        "postgresql://moorage:1?{secret}@{place}",
        "postgresql://moorage:1#{secret}@{place}",
        "postgresql://moorage:[{secret}]@{place}",
        "postgresql://moorage:{secret}",
        "postgresql://moorage:{secret}@127.0.0.1:99999/state",
        "postgresql://moorage@{place}?password=a&{secret}",
        "postgresql://moorage@{place}&password={secret}",
        "postgresql://moorage:{right}@{place}?{secret}=1",
        "postgresql://moorage:{right}@{place}?sslmode={secret}",
        "postgresql:///state?host=127.0.0.1&port={secret}",
        "postgresql:/moorage:{secret}@{place}",
        "postgresql//moorage:{secret}@{place}",
        "jdbc:postgresql://moorage:{secret}@{place}",
        "mysql://moorage:{secret}@{place}",
        "moorage:{secret}@{place}",
        "host=127.0.0.1 password = {secret}",
    ],
)
def test_no_command_shows_it_when_it_fails(location, tmp_path, caplog, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG, "moorage")
    place = location.partition("@")[2]
    url = form.format(secret=SECRET, right=PASSWORD, place=place, closed=free_port())
    pods, file = saved(tmp_path, pod()), tmp_path / "state.db"
    seed = saved(tmp_path, node("n"))
    assert not moorage("place", "-f", pods, "--cluster", seed, "--state", file).exit_code
    for arguments in (
        ("copy-state", url, tmp_path / "copy.db"),
        ("copy-state", file, url),
        ("place", "-f", pods, "--state", url),
    ):
        done = moorage(*arguments)
        assert done.exit_code > 1 and "Usage" not in done.output
        assert SECRET not in done.output + caplog.text
        assert PASSWORD not in done.output + caplog.text
