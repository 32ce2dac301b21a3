"""A node whose Ready condition is not true, wherever a what-if gets it from."""

import pytest

from tests.simulation.scenes import ask
from tests.support import node, pod


@pytest.mark.parametrize("field", ["cluster", "addNodes"])
@pytest.mark.parametrize(("status", "fits"), [("True", True), ("False", False)])
async def test_it_takes_pods_only_if_it_is_ready(field, status, fits):
    given = node("a")
    given["status"]["conditions"] = [{"type": "Ready", "status": status}]
    assert (await ask([], pod(), **{field: [given]})).fits == fits
