"""StatefulSets: order, updates, and the claims that their pods get."""

import pytest

from tests.simulation.scenes import TWO, app, ask, quota, running
from tests.support import LOCAL, claim, user, volume

DISKS = [LOCAL, volume("one", "1Gi", "a"), volume("two", "1Gi", "b")]


def database(**spec):
    return app("StatefulSet", "db", **spec)


@pytest.mark.parametrize(("policy", "placed"), [("OrderedReady", 0), ("Parallel", 2)])
async def test_in_order_one_stuck_pod_holds_up_the_rest(policy, placed):
    asked = database(replicas=3, podManagementPolicy=policy, volumeClaimTemplates=[claim("data")])
    answer = await ask([*TWO, *DISKS, claim("data-db-0", "9Gi")], asked)
    assert answer.counts == {"db": (placed, 3)}
    assert ("the pods after db-0 wait" in answer.message) == (not placed)


async def test_each_pod_gets_a_claim_and_the_claims_count_against_a_quota():
    asked = database(replicas=3, volumeClaimTemplates=[claim("data")])
    assert (await ask([*TWO, *DISKS], asked)).nodes == {"db-0": "a", "db-1": "b", "db-2": None}
    answer = await ask([*TWO, *DISKS, quota({"persistentvolumeclaims": "1"})], asked)
    assert (answer.counts, "exceeded quota" in answer.message) == ({"db": (1, 3)}, True)


@pytest.mark.parametrize(
    ("cpu", "strategy", "updated", "words"),
    [
        ("2", {}, 3, ""),
        ("9", {}, 0, "Insufficient cpu"),
        ("2", {"rollingUpdate": {"partition": 2}}, 1, "its partition keeps the pods below db-2"),
        ("2", {"type": "OnDelete"}, 0, "its strategy is OnDelete"),
    ],
)
async def test_an_update_goes_down_from_the_highest_ordinal(cpu, strategy, updated, words):
    objects = [*TWO, *running(database(replicas=3), "aab")]
    answer = await ask(objects, database(cpu=cpu, replicas=3, updateStrategy=strategy))
    assert (answer.counts, words in answer.message) == ({"db": (updated, 3)}, True)


async def test_ordinals_may_start_anywhere():
    answer = await ask(TWO, database(replicas=2, ordinals={"start": 5}))
    assert list(answer.nodes) == ["db-5", "db-6"]


async def test_claim_templates_cannot_change():
    objects = [*TWO, *DISKS, *running(database(), "a")]
    answer = await ask(objects, database(volumeClaimTemplates=[claim("data")]))
    assert (answer.fits, "Forbidden" in answer.message) == (False, True)


@pytest.mark.parametrize(("size", "placed"), [("1Gi", "b"), ("2Gi", None)])
async def test_a_volume_and_its_claim_sent_together_are_bound(size, placed):
    answer = await ask(TWO, user("p", "data"), claim("data", size), volume("disk", "1Gi", "b"))
    assert answer.nodes == {"p": placed}


async def test_immediate_provisioning_is_supposed_and_named():
    at_once = LOCAL | {"provisioner": "disks.example.com", "volumeBindingMode": "Immediate"}
    answer = await ask([*TWO, at_once], claim("data"), user("p", "data"))
    assert (answer.fits, "makes a volume before its pod" in answer.warnings) == (True, True)
