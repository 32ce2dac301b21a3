"""Gangs behind the real kube-scheduler."""

import random
import time

import pytest
import yaml

from moorage.kube.names import ZONE
from tests.e2e.conftest import attachment, why_pending
from tests.gangs.scenes import (
    NAME,
    PROFILE,
    RACK,
    REQUIRED,
    annotated,
    gang,
    hosts,
    marks,
    nodes,
    racks,
)
from tests.gangs.test_marks import coscheduling, marked
from tests.harness.programs import wait_for
from tests.simulation.scenes import app
from tests.support import ROOT, affinity, metric, node, pod, spread, with_plugins

QUIET = 2
"""Seconds in which something must not happen."""
BRISK = {"terminationGracePeriodSeconds": 0}


def expect(plane, seconds=30, **counts):
    """Wait for so many bound pods of each gang, and see that it stays so."""

    def now():
        bound = plane.bound()
        return {name: len(hosts(bound, name)) for name in counts}

    wait_for(lambda: now() == counts, f"bound pods: {counts}", seconds, every=0.1)
    time.sleep(QUIET)
    assert now() == counts


def status(moorage, name):
    gangs = moorage.http.get("/v1/gangs").json()["gangs"]
    return next((each for each in gangs if each["gang"] == f"default/{name}"), {})


def wait_for_status(moorage, name, **fields):
    wait_for(lambda: fields.items() <= status(moorage, name).items(), f"{name} with {fields}")
    return status(moorage, name)


def wait_until_told(plane, member, words):
    wait_for(lambda: words in (why_pending(plane, member) or ""), f"the message {words}")


def example(name):
    return list(yaml.safe_load_all((ROOT / "examples" / "gangs" / f"{name}.yaml").read_text()))


def residents(count, **spec):
    return [pod(f"old-{i}", "4", on=f"n{i}", **BRISK | spec) for i in range(count)]


def test_of_two_gangs_one_runs_whole_and_the_other_follows(plane, attach):
    plane.create_all(nodes(12))
    attach(PROFILE)
    jobs = {name: gang(name, [4] * 8) for name in ("red", "blue")}
    for pair in zip(*jobs.values(), strict=True):
        plane.create_all(pair)
    winner = next(iter(wait_for(plane.bound, "a Binding"))).partition("-")[0]
    [loser] = set(jobs) - {winner}
    expect(plane, **{winner: 8, loser: 0})
    wait_until_told(plane, jobs[loser][0], f'gang "default/{loser}": there is no room')
    for each in jobs[winner]:
        plane.delete(each)
    expect(plane, **{loser: 8})


def test_the_documented_job_runs_in_the_tightest_rack(plane, attach):
    plane.create_all(example("racks")[0]["items"])
    moorage = attach(example("profile")[0]["profiles"][0])
    plane.start_controllers(["job"])
    made = plane.create_all(example("pytorch"))
    expect(plane, train=3)
    assert hosts(plane.bound(), "train") == ["b1", "b2", "b3"]
    assert status(moorage, "train")["phase"] == "Running"
    for each in made:
        plane.delete(each)


def test_a_gang_waits_for_its_pod_group_and_its_last_member_and_holds_nothing(plane, attach):
    plane.create_all(nodes(4))
    moorage = attach(PROFILE)
    (last, *others), [group] = marked(coscheduling, 4, 4)
    plane.create_all(others)
    wait_until_told(plane, others[0], "its PodGroup (scheduling.x-k8s.io) does not exist")
    plane.create_custom(group)
    wait_for(lambda: status(moorage, "red")["minMembers"], "the PodGroup", 90)
    assert status(moorage, "red")["detail"] == "3 of the 4 members exist"
    plain = plane.create_all([pod(f"plain-{i}", "4") for i in range(4)])
    expect(plane, red=0, plain=4)
    for each in plain:
        plane.delete(each)
    plane.create(last)
    expect(plane, red=4)


def test_a_gang_takes_the_tightest_rack_and_its_spare_members_stay_there(plane, attach):
    plane.create_all(racks(a=3, b=5, c=9))
    moorage = attach(PROFILE)
    *first, spare, extra = gang("red", [4] * 6, 4, {REQUIRED: RACK})
    plane.create_all(first)
    expect(plane, red=4)
    plane.create_all([spare, extra])
    expect(plane, red=5)
    assert {host[0] for host in plane.bound().values()} == {"b"}
    assert status(moorage, "red")["domain"] == f"{RACK}=b"


def test_a_deployment_above_its_minimum_gets_the_rack_that_a_what_if_names(plane, attach):
    plane.create_all(racks(a=2, b=3))
    moorage, red = attach(PROFILE), app(name="red", replicas=12)
    template = red["spec"]["template"] = annotated(red["spec"]["template"], {REQUIRED: RACK})
    template["metadata"]["labels"] |= marks("red", 2)
    assert moorage.post("/v1/placements", {"pods": [red]})["fits"]
    plane.start_controllers(["deployment", "replicaset"])
    plane.create(red)
    expect(plane, red=12)
    plane.delete(red)


@pytest.mark.parametrize("seed", [0, 1])
def test_members_of_three_sizes_fill_their_nodes_in_any_order(plane, attach, seed):
    plane.create_all(nodes(8, "10"))
    attach(PROFILE)
    for each in random.Random(seed).sample(gang("red", [3, 7, 10] * 4), 12):
        plane.create(each)
    expect(plane, red=12)


@pytest.mark.parametrize(
    "obstacle",
    [
        {"schedulingGates": [{"name": "example.com/wait"}]},
        {"schedulerName": "another"},
        {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "absent"}}]},
    ],
    ids=["gated", "another scheduler's", "without its claim"],
)
def test_nothing_is_bound_while_one_member_never_reaches_filter(plane, attach, obstacle):
    plane.create_all(nodes(4))
    moorage = attach(PROFILE)
    odd, *others = gang("red", [4] * 4)
    odd["spec"] |= obstacle
    plane.create_all([odd, *others])
    assert "such as red-0" in wait_for_status(moorage, "red", members=4, seen=3)["detail"]
    expect(plane, red=0)


def test_a_node_that_only_kube_scheduler_refuses_is_not_counted_on(plane, attach):
    plane.create_all([*nodes(3), node("odd", taints=[{"key": "odd", "effect": "NoSchedule"}])])
    profile = with_plugins("Gang")
    profile["plugins"]["multiPoint"]["disabled"] = [{"name": "TaintToleration"}]
    attach(profile)
    plane.create_all(gang("red", [4] * 4))
    expect(plane, red=0)
    plane.create(node("spare"))
    expect(plane, red=4)


def test_a_gang_is_bound_though_kube_scheduler_samples_the_nodes(plane, start_moorage):
    plane.create_all(nodes(250))
    config = attachment(start_moorage(PROFILE).url)
    plane.start_scheduler(config | {"percentageOfNodesToScore": 1})
    plane.create_all(gang("red", [4] * 40))
    expect(plane, red=40)


def test_members_with_a_spread_rule_and_affinity_to_a_leader_are_bound(plane, attach):
    plane.create_all([node(f"n{i}", labels={ZONE: f"z{i % 3}", "site": "one"}) for i in range(9)])
    attach(PROFILE)
    rules = {"affinity": affinity({"role": "leader"}, "site")}
    rules["topologySpreadConstraints"] = spread({NAME: "red"}, ZONE)
    plane.create_all(gang("red", [3] * 8, 9, **rules))
    plane.create(pod("red-leader", "2", marks("red", 9) | {"role": "leader"}))
    expect(plane, red=9)


def test_a_gang_that_loses_a_node_is_partial_until_there_is_another(plane, attach):
    plane.create_all(nodes(3))
    moorage, members = attach(PROFILE), gang("red", [4] * 3)
    plane.create_all(members)
    expect(plane, red=3)
    plane.delete(node(plane.bound()["red-0"]))
    plane.delete(members[0])
    plane.create_all([members[0], *gang("blue", [4])])
    wait_for_status(moorage, "red", phase="Partial", members=3)
    assert metric(moorage.http.get("/metrics").text, "gangs", phase="Partial") == 1
    plane.create(node("spare"))
    expect(plane, red=3, blue=0)


def test_a_restart_gives_a_begun_gang_its_room_before_an_older_rival(plane, start_moorage):
    plane.create_all(nodes(127))
    moorage = start_moorage(PROFILE)
    config = attachment(moorage.url)
    config["clientConnection"] = {"kubeconfig": str(plane.kubeconfig), "qps": 30, "burst": 5}
    plane.start_scheduler(config)
    last, *others = gang("rival", [4] * 64)
    plane.create_all(others)
    plane.create_all(gang("red", [4] * 64))
    wait_for(plane.bound, "a Binding", 60)
    moorage.kill()
    assert len(plane.bound()) < 64
    start_moorage(PROFILE, port=moorage.port)
    plane.create(last)
    expect(plane, 90, red=64, rival=0)


def test_a_member_is_replaced_after_its_fellows_have_succeeded(plane, attach):
    plane.create_all(nodes(3))
    attach(PROFILE)
    failed, *others = members = gang("red", [4] * 3)
    plane.create_all(members)
    expect(plane, red=3)
    for each in others:
        plane.patch(each, {"status": {"phase": "Succeeded"}}, "/status")
    plane.create(pod("red-again", "4", marks("red", 3)))
    plane.delete(failed)
    wait_for(lambda: "red-again" in plane.bound(), "the replacement")


def test_a_gang_evicts_just_the_pods_that_it_needs(plane, attach):
    plane.create_all([*nodes(8), *residents(6, priority=1)])
    attach(PROFILE)
    plane.create_all(gang("red", [4] * 5, priority=9))
    expect(plane, red=5, old=3)


def test_a_gang_evicts_on_a_full_cluster_and_waits_for_slow_victims(plane, attach):
    plane.create_all([*nodes(4), *residents(4, priority=1, terminationGracePeriodSeconds=300)])
    moorage = attach(PROFILE)
    plane.create_all(gang("red", [4] * 3, priority=9))

    def leaving():
        found = (each["metadata"] for each in plane.pods())
        return [pod(each["name"]) for each in found if each.get("deletionTimestamp")]

    # A member that came before the gang was complete is tried again only once a victim has gone.
    plane.delete(wait_for(leaving, "a victim")[0])
    wait_for(lambda: len(leaving()) == 2, "two more victims")
    quick, slow = leaving()
    plane.delete(quick)
    plane.create(pod("plain-0", "4", priority=1))
    expect(plane, red=0, old=2, plain=0)
    assert status(moorage, "red")["victims"] == [f"default/{slow['metadata']['name']}"]
    plane.delete(slow)
    expect(plane, red=3, old=1, plain=0)


def test_a_gang_that_cannot_fit_evicts_nothing(plane, attach):
    plane.create_all([*nodes(4), *residents(4, priority=1)])
    moorage = attach(PROFILE)
    plane.create_all(gang("red", [4] * 5, priority=9))
    wait_for_status(moorage, "red", message="there is no room for all of it")
    expect(plane, red=0, old=4)


def test_a_plain_pod_spares_a_running_gang(plane, attach):
    running = gang("blue", [4, 4], on=["n1", "n2"], priority=1, **BRISK)
    plane.create_all([*nodes(3), *running, *residents(1, priority=5)])
    attach(PROFILE)
    plane.create(pod("urgent-0", "4", priority=9))
    expect(plane, urgent=1, blue=2, old=0)


@pytest.mark.parametrize(("args", "red"), [({}, 0), ({"reserveAfter": "0s"}, 3)])
def test_a_reservation_keeps_small_pods_from_starving_a_gang(plane, attach, args, red):
    plane.create_all([*nodes(3), *(old := residents(2))])
    moorage = attach(with_plugins("Gang", Gang=args))
    plane.create_all(gang("red", [4] * 3))
    wait_for_status(moorage, "red", message="there is no room for all of it", reserved=red)
    for index, each in enumerate(old):
        plane.create(pod(f"small-{index}", "4"))
        time.sleep(1)
        plane.delete(each)
    expect(plane, red=red, small=0 if red else 2)
