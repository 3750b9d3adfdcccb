"""The pure rules behind a round's state."""

import pytest
import yaml

from orchestrator.integration.verdict import Condition, Situation, Standing, verdict_of
from orchestrator.pipelines.jobs import left_out_of, unproven_jobs
from orchestrator.pipelines.ledger import Attempt
from orchestrator.pipelines.model import JobState, Run
from orchestrator.pipelines.workflow_file import Starts, starts_by


@pytest.mark.parametrize(
    ("standings", "state", "needs_a_person"),
    [
        ("MET", "green", False),
        ("MET WAIVED", "green", False),
        ("WAIVED", "blocked", True),
        ("MET TOO_EARLY", "running", False),
        ("WAIVED TOO_EARLY", "running", False),
        ("FAILED TOO_EARLY", "failed", True),
        ("FAILED UNDER_WAY", "running", True),
        ("MET UNDER_WAY", "running", False),
        ("MET STUCK", "blocked", True),
        ("MET AWAITS_APPROVAL", "blocked", True),
        ("", "blocked", False),
    ],
)
def test_green_takes_one_condition_that_is_met_and_none_that_is_open(standings, state, needs_a_person):
    verdict = verdict_of([Condition(name, Standing[name]) for name in standings.split()], Situation())

    assert (verdict.state, verdict.needs_a_person) == (state, needs_a_person)


def attempt(state, jobs):
    run = Run(id="1", pipeline_key="ci:1", commit="c", state=state, url="")
    return Attempt(run=run, seen_at="2026-01-01T00:00:00Z", jobs=jobs)


@pytest.mark.parametrize(
    ("failed", "then", "counts_at_the_same_commit", "counts_at_a_later_one"),
    [
        ("test", {"test": "passed", "deploy": "skipped"}, True, True),
        ("test", {"test": "failed"}, True, True),  # it is allowed to fail
        ("test", {"test": "skipped"}, False, False),
        ("test (3.12)", {"test": "skipped"}, False, False),
        ("test linux", {"test ${{ matrix.os }}": "skipped"}, False, False),
        ("test / cpu", {"test": "skipped"}, False, False),
        ("Test.Linux", {"Test": "skipped"}, False, False),
        ("test (3.12)", {"test (3.13)": "passed"}, False, True),  # renamed
        ("tests", {"test": "skipped"}, False, True),
    ],
)
def test_a_job_that_failed_must_run_again(failed, then, counts_at_the_same_commit, counts_at_a_later_one):
    failure, passed = attempt("failed", {failed: "failed"}), attempt("passed", {"lint": "passed", **then})

    assert (not left_out_of(passed, [failure], [], lambda it: it.jobs)) == counts_at_the_same_commit
    assert (not left_out_of(passed, [], [failure], lambda it: it.jobs)) == counts_at_a_later_one


@pytest.mark.parametrize(
    ("jobs", "unproven"),
    [
        ({"Build": "passed"}, []),
        ({"Tests.Linux": "passed", "Publish": "skipped"}, []),
        ({"Tests.Linux": "passed", "Tests.Windows": "failed"}, ["Tests.Windows"]),  # allowed to fail
        ({"Prepare": "passed", "Build": "skipped"}, ["Build"]),
    ],
)
def test_the_jobs_that_may_run_the_node_tests_must_pass(jobs, unproven):
    assert unproven_jobs({job: JobState(state) for job, state in jobs.items()}, ["*test*"]) == unproven


def test_a_job_that_has_passed_since_it_failed_may_be_skipped_again():
    earlier = [attempt("failed", {"test": "failed"}), attempt("passed", {"test": "passed"})]
    passed = attempt("passed", {"lint": "passed", "test": "skipped"})

    assert not left_out_of(passed, [], earlier, lambda it: it.jobs)


@pytest.mark.parametrize(
    ("events", "starts"),
    [
        ("pull_request", Starts.FOR_EVERY_COMMIT),
        ("{pull_request: , push: {paths: [a]}}", Starts.FOR_EVERY_COMMIT),
        ("{pull_request: {branches: [main], types: [opened, synchronize]}}", Starts.FOR_EVERY_COMMIT),
        ("{pull_request: {types: [opened]}}", Starts.FOR_SOME_COMMITS),
        ("{pull_request: {paths-ignore: [docs/**]}}", Starts.FOR_SOME_COMMITS),
        ("[push]", Starts.NO_LONGER),
    ],
)
def test_a_workflows_file_says_whether_each_commit_starts_it(events, starts):
    assert starts_by(yaml.load(events, yaml.BaseLoader), "pull_request") is starts
