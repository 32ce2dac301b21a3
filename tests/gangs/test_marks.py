"""Each project's way to declare a gang."""

import pytest

from moorage_plugins.gang import topology
from tests.gangs.scenes import RACK, REQUIRED, annotated, ask, gang, hosts, marks, nodes, racks
from tests.simulation.scenes import thing
from tests.support import pod


def coscheduling(member, minimum):
    member["metadata"]["labels"] = {"scheduling.x-k8s.io/pod-group": "red"}
    spec = {"minMember": minimum}
    return thing("PodGroup", "red", apiVersion="scheduling.x-k8s.io/v1alpha1", spec=spec)


def older_labels(member, minimum):
    member["metadata"]["labels"] = marks("red", minimum)


def volcano(member, minimum):
    member["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": "red"}
    spec = {"minMember": minimum}
    return thing("PodGroup", "red", apiVersion="scheduling.volcano.sh/v1beta1", spec=spec)


def kueue(member, minimum):
    member["metadata"]["labels"] = {"kueue.x-k8s.io/pod-group-name": "red"}
    member["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": str(minimum)}


def upstream(member, minimum):
    member["spec"]["schedulingGroup"] = {"podGroupName": "red"}
    spec = {"schedulingPolicy": {"gang": {"minCount": minimum}}}
    return thing("PodGroup", "red", apiVersion="scheduling.k8s.io/v1beta1", spec=spec)


def upstream_workload(member, minimum):
    member["spec"]["workloadRef"] = {"name": "red", "podGroup": "workers"}
    spec = {"podGroups": [{"name": "workers", "policy": {"gang": {"minCount": minimum}}}]}
    return thing("Workload", "red", apiVersion="scheduling.k8s.io/v1alpha1", spec=spec)


WITH_OBJECT = [coscheduling, volcano, upstream, upstream_workload]


def marked(mark, count, minimum):
    members = [pod(f"red-{i}", "4") for i in range(count)]
    described = [mark(each, minimum) for each in members]
    return members, list(filter(None, described[:1]))


@pytest.mark.parametrize("mark", [*WITH_OBJECT, older_labels, kueue])
@pytest.mark.parametrize(("room", "minimum", "placed"), [(3, 3, 3), (2, 3, 0), (2, 2, 2)])
async def test_a_mark_makes_its_minimum_all_or_nothing(mark, room, minimum, placed):
    members, group = marked(mark, 3, minimum)
    stored = await ask([*nodes(room), *group], *members, version="1.37")
    sent = await ask(nodes(room), *members, *group, version="1.37")
    assert len(hosts(stored.nodes, "red")) == placed
    assert sent.nodes == stored.nodes
    assert sent.fits == (placed == 3)


@pytest.mark.parametrize("mark", WITH_OBJECT)
async def test_members_wait_for_their_group_object(mark):
    answer = await ask(nodes(3), *marked(mark, 3, 3)[0], version="1.37")
    assert not hosts(answer.nodes, "red")
    assert 'gang "default/red' in answer.message
    assert "does not exist" in answer.message


@pytest.mark.parametrize("minimum", ["", "0", "-1", "two", "2.5", "9" * 40])
async def test_a_minimum_that_is_no_count_is_named(minimum):
    answer = await ask(nodes(2), pod("red-0", labels=marks("red", minimum)))
    assert not answer.fits
    assert "min-available" in answer.message or "metadata.labels" in answer.message


@pytest.mark.parametrize("spec", [{"minMember": "many"}, {"minMember": [2]}, {"minMember": True}])
async def test_a_malformed_pod_group_holds_its_members_back(spec):
    members, [group] = marked(coscheduling, 2, 2)
    answer = await ask([*nodes(2), group | {"spec": spec}], *members)
    assert "its PodGroup's minMember must be set to a whole number" in answer.message


async def test_gangs_of_one_name_in_two_namespaces_are_two():
    here, there = gang("red", [1, 1])
    there["metadata"]["namespace"] = "other"
    answer = await ask(nodes(2), here, there)
    assert answer.nodes == {"red-0": None, "red-1": None}
    assert "1 of the 2 members exist" in answer.message


async def test_the_largest_minimum_of_the_members_counts():
    members = [pod(f"red-{i}", "4", marks("red", i + 1)) for i in range(3)]
    assert not hosts((await ask(nodes(2), *members)).nodes, "red")


async def test_marks_mean_nothing_without_the_plugin():
    answer = await ask(nodes(2), *gang("red", [4, 4, 4]), profile={})
    assert len(hosts(answer.nodes, "red")) == 2


async def test_a_pod_with_only_a_topology_annotation_is_in_no_gang():
    alone = annotated(pod("alone"), {"kueue.x-k8s.io/podset-required-topology": "none"})
    assert (await ask(nodes(1), alone)).fits


@pytest.mark.parametrize(
    ("members", "warning"),
    [
        ([annotated(pod(), {REQUIRED: RACK})], "has no effect on a pod that is in no gang"),
        (gang("red", [1], annotations={REQUIRED: "rak"}), "no node has the label rak, which"),
        (gang("red", [1], annotations={topology.UNREAD[0]: RACK}), "does not read the annotation"),
    ],
)
async def test_a_mark_that_would_surprise_is_warned_of(members, warning):
    assert warning in (await ask(racks(a=1), *members)).warnings


async def test_a_misspelt_minimum_is_warned_of():
    members, [group] = marked(coscheduling, 2, 2)
    answer = await ask(racks(a=1), *members, group | {"spec": {"minMembers": 2}})
    assert 'the group "red" has no spec.minMember, so its pods may' in answer.warnings
