"""These tests run on SQLite here, and on two replicas and PostgreSQL in `tests/e2e/`."""

import pytest

from tests.standalone.replicas import State


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "state.db")


@pytest.fixture
async def state(location, tmp_path):
    yield (made := State(location, tmp_path))
    await made.stop()
