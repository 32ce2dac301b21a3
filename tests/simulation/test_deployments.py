"""Applying a Deployment, a ReplicaSet or a ReplicationController changes the one that runs."""

import pytest

from tests.simulation.scenes import TWO, app, ask, running
from tests.support import affinity, node

FULL = [*TWO, *running(app(cpu="2", replicas=4), "aabb")]


def rolling(surge, unavailable):
    return {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


@pytest.mark.parametrize(
    "kind", ["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet"]
)
@pytest.mark.parametrize(("replicas", "placed"), [(0, 0), (3, 3), (4, 4), (5, 4)])
async def test_what_runs_is_not_counted_twice(kind, replicas, placed):
    objects = [*TWO, *running(app(kind, cpu="2", replicas=4), "aabb")]
    answer = await ask(objects, app(kind, cpu="2", replicas=replicas))
    assert (answer.counts, answer.fits) == ({"web": (placed, replicas)}, placed == replicas)


@pytest.mark.parametrize(
    ("strategy", "updated"),
    [
        (rolling(1, 0), 0),
        (rolling("25%", "10%"), 0),
        (rolling(0, 1), 4),
        (rolling("25%", "25%"), 4),
        ({"type": "Recreate"}, 4),
    ],
)
async def test_a_rollout_on_a_full_cluster_needs_to_give_up_a_pod_first(strategy, updated):
    answer = await ask(FULL, app(cpu="1900m", replicas=4, strategy=strategy))
    assert answer.counts == {"web": (updated, 4)}
    assert ("the rollout is stuck with 4 old pod(s) left" in answer.message) == (not updated)


async def test_a_rollout_deadlocks_on_its_own_anti_affinity():
    apart = {"affinity": affinity({"app": "web"}, anti=True)}
    objects = [*TWO, *running(app(replicas=2, each=apart), "ab")]
    changed = app(cpu="2", replicas=2, each=apart)
    assert (await ask(objects, changed)).counts == {"web": (0, 2)}
    assert (await ask(objects, changed, addNodes=[node("c")])).fits


async def test_a_paused_deployment_is_not_rolled_out():
    answer = await ask(FULL, app(cpu="1", replicas=4, paused=True))
    assert (answer.fits, "it is paused" in answer.message) == (False, True)


async def test_a_replica_set_keeps_the_pods_of_its_old_template():
    objects = [*TWO, *running(app("ReplicaSet", replicas=2), "ab")]
    assert (await ask(objects, app("ReplicaSet", cpu="9", replicas=3))).counts == {"web": (2, 3)}


async def test_scaling_down_drops_a_pending_pod_before_a_running_one():
    objects = [*TWO, *running(app(cpu="3", replicas=3), "-ab")]
    assert (await ask(objects, app(cpu="3", replicas=2))).nodes == {"web-1": "a", "web-2": "b"}


@pytest.mark.parametrize(("was_applied", "wanted"), [(True, 1), (False, 4)])
async def test_replicas_left_out_are_reset_only_if_they_were_applied_before(was_applied, wanted):
    stored, *rest = running(app(replicas=4), "aabb")
    if not was_applied:
        del stored["metadata"]["annotations"]
    assert (await ask([*TWO, stored, *rest], app())).counts == {"web": (wanted, wanted)}


@pytest.mark.parametrize("was_applied", [True, False])
async def test_a_field_left_out_goes_only_if_it_was_applied_before(was_applied):
    stored, *rest = running(
        app(cpu="3", each={"nodeSelector": {"kubernetes.io/hostname": "a"}}), "a"
    )
    if not was_applied:
        del stored["metadata"]["annotations"]
    answer = await ask([*TWO, stored, *rest], app(cpu="3", replicas=2))
    assert ("was not made by kubectl apply" in answer.warnings) != was_applied
    assert sorted(filter(None, answer.nodes.values())) == (["b"] if was_applied else ["a"])


async def test_a_change_of_environment_alone_is_a_rollout():
    changed = app(cpu="2", replicas=4, strategy=rolling(1, 0))
    assert (await ask(FULL, changed)).fits
    changed["spec"]["template"]["spec"]["containers"][0]["env"] = [{"name": "A", "value": "b"}]
    assert not (await ask(FULL, changed)).fits


async def test_a_selector_cannot_change():
    changed = app(name="other", cpu="2", replicas=4)
    changed["metadata"]["name"] = "web"
    assert "field is immutable" in (await ask(FULL, changed)).message


async def test_with_only_pods_the_owner_is_guessed_and_the_answer_says_so():
    dump = [each for each in FULL if each["kind"] in ("Node", "Pod")]
    answer = await ask(dump, app(cpu="2", replicas=4))
    assert (answer.fits, answer.counts) == (True, {"web": (4, 4)})
    assert "the state lacks Deployment/default/web" in answer.warnings
    assert "`kubectl get nodes,pods," in answer.warnings
