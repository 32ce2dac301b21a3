"""Decisions about claims against what kube-scheduler 1.34.3 did, with and without alpha gates."""

import pytest

from moorage.kube.features import FEATURES
from tests.differential.gates import ALPHA_FEATURES
from tests.differential.report import differences
from tests.support import Service, recorded


@pytest.mark.parametrize(
    "case", [*recorded("devices"), *recorded("alpha-devices")], ids=lambda case: case["name"]
)
async def test_decisions(case, monkeypatch):
    if case["name"].startswith("alpha"):
        monkeypatch.setitem(FEATURES, "1.34", ALPHA_FEATURES)
    service = Service(case["cluster"], case["profile"])
    assert case["asks"]
    for ask in case["asks"]:
        for form in ("pod", "manifest"):
            found = list(differences(ask, await service.explain(ask[form])))
            assert found == [], ask[form]["metadata"]["name"]
