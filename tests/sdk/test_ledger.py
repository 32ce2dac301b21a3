"""A ledger whose capacity comes from a custom resource."""

from examples.recipes.local_disk import LocalDisk
from moorage import testing
from tests.harness.moorage import Moorage, saved
from tests.support import (
    CONFIG,
    ROOT,
    Service,
    node,
    parsed,
    pod,
    with_plugins,
)

NODES = [node("a"), node("b")]


def disk(name, capacity):
    status = {"capacity": capacity}
    return {
        "apiVersion": "example.com/v1",
        "kind": "LocalDisk",
        "metadata": {"name": name},
        "status": status,
    }


def scratch(name, size, **more):
    return pod(name, volumes=[{"name": "tmp", "emptyDir": {"sizeLimit": size}}], **more)


def test_a_ledger_holds_and_preempts():
    cluster = [*NODES, disk("a", "10Gi"), scratch("old", "4Gi", on="a")]
    harness = testing.Harness([LocalDisk], cluster)
    assert harness.place(scratch("x", "4Gi"), scratch("y", "4Gi"), pod("z")) == ["a", None, "b"]
    assert harness.decide(scratch("urgent", "8Gi", priority=5)).victims == ["default/old"]
    assert harness.decide(scratch("huge", "11Gi", priority=5)).victims == []


async def test_a_ledger_follows_its_resource_and_survives_an_odd_one():
    service = Service([*NODES, disk("a", "1Gi"), disk("b", "lots")], plugins=[LocalDisk])
    assert await service.feasible(scratch("x", "1Gi")) == ["a"]
    for change in (disk("a", "1Mi"), disk("b", "1Gi")):
        service.cluster.put(parsed(change, LocalDisk.watches))
    assert await service.feasible(scratch("x", "1Gi")) == ["b"]


def test_a_ledger_is_rebuilt_after_a_restart_and_released(tmp_path):
    flags = [
        "--state",
        tmp_path / "state.db",
        "--cluster",
        saved(tmp_path, [node("a"), disk("a", "5Gi")]),
    ]
    flags += ["--config", saved(tmp_path, CONFIG | {"profiles": [with_plugins("LocalDisk")]})]
    flags += ["--plugins", ROOT / "examples" / "recipes"]

    def placed(service, name):
        return service.post("/v1/placements", {"pods": [scratch(name, "3Gi")], "commit": True})[
            "placed"
        ]

    with Moorage(tmp_path, *flags) as service:
        assert placed(service, "first") == 1
    with Moorage(tmp_path, *flags) as service:
        assert placed(service, "second") == 0
        service.http.delete("/v1/pods/default/first")
        assert placed(service, "second") == 1
