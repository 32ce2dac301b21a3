from contextlib import ExitStack

import pytest

from tests.e2e.postgres.processes import Server
from tests.harness.postgres import Postgres
from tests.standalone.conftest import state, unhurried  # noqa: F401


@pytest.fixture(scope="package")
def postgres():
    # A transaction that sets synchronous_commit to "on" commits, and then waits before it replies.
    replies = {"synchronous_standby_names": "absent", "synchronous_commit": "local"}
    # Only the server crashes here, never the machine, so what it has written need not be flushed.
    with Postgres(fsync="off", **replies) as started:
        yield started


@pytest.fixture
def location(postgres):
    yield (url := postgres.new_database())
    postgres.drop_database(url)


@pytest.fixture
def serve(location, tmp_path):
    """Give a function that starts `moorage serve`, by default on the test's database."""
    with ExitStack() as running:

        def start(*flags, at=location, **options):
            return running.enter_context(Server(tmp_path, at, *flags, **options))

        yield start
