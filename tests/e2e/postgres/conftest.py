import pytest

from tests.harness.postgres import Postgres
from tests.standalone.conftest import state  # noqa: F401


@pytest.fixture(scope="package")
def postgres():
    with Postgres() as started:
        yield started


@pytest.fixture
def location(postgres):
    return postgres.new_database()
