"""All of `tests/standalone/`, through two replicas on PostgreSQL."""

from tests.standalone.test_leases import *  # noqa: F403
from tests.standalone.test_lists import *  # noqa: F403
from tests.standalone.test_model import *  # noqa: F403
from tests.standalone.test_objects import *  # noqa: F403
from tests.standalone.test_waiting import *  # noqa: F403
