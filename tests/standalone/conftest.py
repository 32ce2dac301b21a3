"""These tests run on SQLite here, and on two replicas and PostgreSQL in `tests/e2e/`."""

import pytest

from moorage.placement.waiting import waiting
from moorage.stores import leases
from tests.standalone.replicas import State


@pytest.fixture
def location(tmp_path):
    return str(tmp_path / "state.db")


@pytest.fixture
def unhurried(monkeypatch):
    """Keep a stall of the machine from passing for downtime, or for a long wait."""
    monkeypatch.setattr(leases, "DOWN_AFTER", 600)
    monkeypatch.setattr(waiting, "LEASE_SECONDS", 600)
    monkeypatch.setattr(waiting, "WIDEN_SECONDS", 600)


@pytest.fixture
async def state(location, tmp_path, unhurried):
    yield (made := State(location, tmp_path))
    await made.stop()
