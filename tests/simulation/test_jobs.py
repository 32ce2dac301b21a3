"""Jobs and CronJobs: the pods that run at once."""

import pytest

from tests.simulation.scenes import TWO, app, ask, quota, running, thing


def cron_job(**spec):
    run = {"spec": app("Job", cpu="3", parallelism=2)["spec"]}
    spec |= {"schedule": "@daily", "jobTemplate": run}
    return thing("CronJob", "nightly", apiVersion="batch/v1", spec=spec)


@pytest.mark.parametrize(
    ("spec", "wanted"),
    [
        ({}, 1),
        ({"parallelism": 3}, 3),
        ({"parallelism": 3, "completions": 2}, 2),
        ({"parallelism": 3, "suspend": True}, 0),
    ],
)
async def test_a_job_wants_the_pods_that_it_runs_at_once(spec, wanted):
    assert (await ask(TWO, app("Job", **spec))).counts == {"web": (wanted, wanted)}


async def test_a_job_that_has_nearly_finished_wants_only_the_rest():
    job = app("Job", parallelism=4, completions=10)
    stored, one = running(job, "a")
    answer = await ask([*TWO, stored | {"status": {"succeeded": 8}}, one], job)
    assert answer.counts == {"web": (2, 2)}


async def test_a_jobs_template_cannot_change():
    answer = await ask([*TWO, *running(app("Job"), "a")], app("Job", cpu="2"))
    assert (answer.fits, "field is immutable" in answer.message) == (False, True)


@pytest.mark.parametrize(("limit", "fits"), [(0, False), (1, True)])
async def test_an_evicted_pod_counts_as_a_failure(limit, fits):
    objects = [*TWO, *running(app("Job", backoffLimit=limit), "a")]
    answer = await ask(objects, removeNodes=["a"])
    assert (answer.fits, "the Job fails" in answer.message) == (fits, not fits)


@pytest.mark.parametrize(("policy", "placed"), [("Allow", 1), ("Forbid", 2), ("Replace", 2)])
async def test_a_cron_job_runs_once_beside_or_after_its_present_run(policy, placed):
    job, one = running(app("Job", "nightly-1", cpu="3"), "a")
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "controller": True}
    job["metadata"]["ownerReferences"] = [owner]
    answer = await ask([*TWO, job, one], cron_job(concurrencyPolicy=policy))
    assert answer.counts == {"nightly": (placed, 2)}


INDEXED = {"completionMode": "Indexed", "completions": 2, "parallelism": 2}
ON_DISRUPTION = {"onPodConditions": [{"type": "DisruptionTarget"}]}


def failing(*rules):
    return {"podFailurePolicy": {"rules": list(rules)}}


@pytest.mark.parametrize(
    ("spec", "earlier", "count", "fits"),
    [
        ({"backoffLimitPerIndex": 1}, 0, 2, True),
        ({"backoffLimitPerIndex": 1}, 1, 1, False),
        ({"backoffLimitPerIndex": 0}, 0, 1, False),
        ({"backoffLimitPerIndex": 0, "completions": 5}, 0, 2, False),
        ({"backoffLimitPerIndex": 0, "maxFailedIndexes": 0}, 0, 0, False),
        (
            {"backoffLimitPerIndex": 3} | failing(ON_DISRUPTION | {"action": "FailIndex"}),
            0,
            1,
            False,
        ),
        ({"backoffLimitPerIndex": 0} | failing(ON_DISRUPTION | {"action": "Ignore"}), 0, 2, True),
    ],
)
async def test_an_evicted_index_counts_against_its_own_limit(spec, earlier, count, fits):
    objects = running(app("Job", **INDEXED | spec), "ab")
    failures = {"batch.kubernetes.io/job-index-failure-count": str(earlier)}
    objects[1]["metadata"]["annotations"] = failures
    answer = await ask([*TWO, *objects], removeNodes=["a"])
    assert (answer.fits, answer.counts) == (fits, {"web": (count, 2)})
    assert ("the Job fails" in answer.message) != fits


@pytest.mark.parametrize(
    ("operator", "values", "warns"),
    [("In", [143], True), ("In", [42], False), ("NotIn", [0], True), ("NotIn", [137, 143], False)],
)
async def test_a_rule_that_a_killed_pod_may_match_is_warned_of(operator, values, warns):
    rule = {"action": "FailJob", "onExitCodes": {"operator": operator, "values": values}}
    answer = await ask([*TWO, *running(app("Job", **failing(rule)), "a")], removeNodes=["a"])
    assert (answer.fits, "137 or 143" in answer.warnings) == (True, warns)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        (app("Job", cpu="64", suspend=True), "Job/default/web is suspended"),
        (cron_job(suspend=True), "CronJob/default/nightly is suspended"),
        (app("Job", managedBy="kueue.x-k8s.io/multikueue"), "`managedBy` of Job/default/web"),
    ],
)
async def test_a_job_that_its_controller_leaves_alone_is_no_plain_yes(asked, words):
    assert words in (await ask(TWO, asked)).warnings


@pytest.mark.parametrize(
    ("policy", "finished", "kept", "fits"),
    [
        ("Allow", 0, None, False),
        ("Allow", 3, None, False),
        ("Allow", 3, 2, True),
        ("Replace", 0, None, True),
        ("Forbid", 0, 0, True),
        ("Forbid", 2, None, False),
        ("Forbid", 3, None, True),
    ],
)
async def test_a_cron_jobs_run_needs_room_beside_its_history(policy, finished, kept, fits):
    job, one = running(app("Job", "nightly-now"), "a")
    done = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    jobs = [job, *(app("Job", f"nightly-{number}") | done for number in range(finished))]
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "name": "nightly", "controller": True}
    for each in jobs:
        each["metadata"]["ownerReferences"] = [owner]
    objects = [*TWO, quota({"count/jobs.batch": str(len(jobs))}), *jobs, one]
    answer = await ask(objects, cron_job(concurrencyPolicy=policy, successfulJobsHistoryLimit=kept))
    assert (answer.fits, "requested: count/jobs.batch=1" in answer.message) == (fits, not fits)
