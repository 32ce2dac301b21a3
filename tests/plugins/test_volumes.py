"""What the recorded cases cannot show: volumes chosen and held by Moorage itself."""

from tests.support import CONFIG, LOCAL, Service, claim, enabled, node, profiles_of, user, volume

CLUSTER = [
    *(node("a"), node("b"), LOCAL, claim("x"), claim("y"), claim("big", "5Gi")),
    *(volume("a-small", "1Gi", "a"), volume("a-big", "5Gi", "a"), volume("b-big", "5Gi", "b")),
]


async def test_two_claims_of_one_pod_never_take_one_volume():
    assert await Service(CLUSTER).feasible(user("p", "big", "x")) == ["a"]


async def test_the_choice_of_volume_belongs_to_the_pods_hold():
    service = Service(CLUSTER)
    assert await service.bind(user("first", "x"), "b") == ""
    assert service.cluster.pod("default/first").annotations == {"moorage.io/volumes": "x=b-big"}
    assert await service.feasible(user("rival", "y")) == ["a"]
    assert await service.feasible(user("sharer", "x")) == ["b"]
    service.cluster.remove_pod("default/first")
    assert await service.feasible(user("rival", "y")) == ["a", "b"]


async def test_a_drained_pod_cannot_leave_its_held_volume_behind():
    service = Service(CLUSTER)
    owned = user("first", "x")
    owned["metadata"]["ownerReferences"] = [{"kind": "Job", "name": "first", "controller": True}]
    await service.bind(owned, "b")
    (moved,) = (await service.post("/v1/placements", {"removeNodes": ["b"]}))["placements"]
    assert "didn't match PersistentVolume's node affinity" in moved["message"]


def test_only_the_kinds_that_enabled_plugins_need_are_watched():
    only = enabled("PrioritySort", "DefaultBinder", "VolumeRestrictions", disabled=["*"])
    profiles = profiles_of(CONFIG | {"profiles": [{"plugins": {"multiPoint": only}}]})
    assert {kind.name for kind in profiles.watches} - {"PriorityClass"} == {"PersistentVolumeClaim"}
