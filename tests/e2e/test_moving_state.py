"""The documented move from a state file to PostgreSQL, and back."""

import pytest

from tests.harness.moorage import Moorage
from tests.harness.postgres import Postgres
from tests.stores.test_state_file import FORMATS, format_and_rows, frozen
from tests.support import moorage
from tests.test_docs import found, in_a_terminal


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as started:
        yield started


@pytest.mark.parametrize("version", FORMATS)
def test_a_file_of_every_format_moves_whole(postgres, tmp_path, version):
    _, rows = format_and_rows(frozen(tmp_path / "state.db", version))
    [(_, command)] = found(r"```sh\n(moorage copy-state \S+) postgresql://\S+\n```")
    result = in_a_terminal(f"{command} {(url := postgres.new_database())}", tmp_path)
    assert result.returncode == 0, result.stderr
    with Moorage(tmp_path, "--state", url) as replica:
        assert replica.http.get("/v1/pods/default/web-0").json()["spec"]["nodeName"] == "a"
        assert moorage("copy-state", url, tmp_path / "back.db").exit_code == 0
    assert format_and_rows(tmp_path / "back.db")[1] == rows
    assert moorage("copy-state", tmp_path / "back.db", url).exit_code == 2
