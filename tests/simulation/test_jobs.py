"""Jobs and CronJobs: the pods that run at once."""

import pytest

from tests.simulation.scenes import TWO, app, ask, running, thing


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
