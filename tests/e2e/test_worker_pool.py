"""The worker pool in `examples/` gets every job done, whatever is killed on the way."""

import re
import sys

from tests.harness.moorage import Moorage
from tests.harness.programs import Process
from tests.support import ROOT

JOBS = [f"job-{number}" for number in range(4)]


def member(moorage, role, argument):
    log, script = moorage.log.with_name(f"{role}-{argument}"), ROOT / "examples" / "worker_pool.py"
    return Process(log, sys.executable, script, moorage.url, role, argument)


def jobs_that(words, *members):
    text = "".join(each.log.read_text() for each in members)
    return sorted(set(re.findall(rf"^(\S+) {words}$", text, re.MULTILINE)))


def test_the_jobs_of_a_killed_worker_are_done_by_another(tmp_path):
    with Moorage(tmp_path) as moorage, member(moorage, "submit", len(JOBS)) as submitter:
        with member(moorage, "work", "doomed") as doomed:  # The block ends with SIGKILL.
            doomed.wait_until(lambda: jobs_that("started", doomed), "job")
        with member(moorage, "work", "survivor") as survivor:
            assert submitter.popen.wait(120) == 0, submitter.log.read_text()
        assert jobs_that("was lost: NodeLost", submitter)
        assert jobs_that("is done", submitter) == jobs_that("finished", doomed, survivor) == JOBS
        assert moorage.http.get("/v1/pods").json()["items"] == []


def test_the_pool_lists_again_and_carries_on_after_moorage_is_killed(tmp_path):
    flags = "--state", tmp_path / "state.db"
    with (
        Moorage(tmp_path, *flags) as first,
        member(first, "submit", len(JOBS)) as submitter,
        member(first, "work", "only") as worker,
    ):
        worker.wait_until(lambda: jobs_that("started", worker), "job")
        first.kill()
        with Moorage(tmp_path, *flags, port=first.port):
            assert submitter.popen.wait(120) == 0, submitter.log.read_text()
        assert jobs_that("is done", submitter) == jobs_that("finished", worker) == JOBS
