"""Lost agents, time-outs, cancellations and the service's own retries, from the timeline to the causes."""

import pytest

from orchestrator.pipelines.azure.steps import was_called_off
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.services.azure.model import Record
from orchestrator.triage.reading import is_transient, read_evidence
from tests.azure.helpers import REVISION, finished, one_pipeline, run_to_the_end, runner_for
from tests.azure.test_evidence import blamed, record
from tests.fakes.azure import disconnects, fails, is_cancelled, loses_agent, passes, times_out, waits_at
from tests.fakes.azure_outcomes import DEPROVISIONED, LOST_AGENT
from tests.integration.world import COMPILE_LOG

LOST, BROKEN = "lost-agent", "compile-error"
ENDINGS = {
    "lost agent": (loses_agent(), [LOST], True),
    "told in a warning": (loses_agent(errors=(), warnings=(DEPROVISIONED,)), [LOST], True),
    "not told at all": (loses_agent(errors=()), [LOST], True),
    "cancelled by a disconnect": (disconnects(), [LOST], True),
    "beside a real failure": (disconnects().beside(fails(COMPILE_LOG)), [BROKEN, LOST], False),
    "time-out": (times_out(), ["timeout"], False),
    "cancelled by a time-out": (times_out(result="canceled"), ["timeout"], False),
    "cancelled by a person": (is_cancelled(), [], False),
    "by a person, after a failure": (is_cancelled().beside(fails(COMPILE_LOG)), [BROKEN], False),
    "by a person, after a lost agent": (is_cancelled().beside(disconnects()), [LOST], False),
    "by a person, with a silent agent": (loses_agent(errors=(), result="canceled"), [], False),
}


@pytest.mark.parametrize(("outcome", "rules", "is_requeued"), ENDINGS.values(), ids=ENDINGS)
def test_each_ending_has_its_causes_and_no_others(azure, tmp_path, outcome, rules, is_requeued):
    runner, _, run = finished(azure, outcome)
    evidence = runner.evidence(run, tmp_path)
    failures = read_evidence(evidence) if evidence.steps else []
    assert sorted(failure.rule for failure in failures) == rules
    assert (is_transient(failures) and not evidence.called_off) == is_requeued


@pytest.mark.parametrize(
    ("later_stage", "called_off"),
    [
        (record("pack", "Stage", None, "skipped"), False),
        (record("pack", "Stage", None, "canceled"), True),
        (record("pack", "Stage", None, "skipped", "The build was canceled by Maria."), True),
    ],
)
def test_a_stage_that_was_stopped_before_it_began_shows_a_persons_hand(later_stage, called_off):
    lost = [record("build", "Stage", None, "canceled"), record("job", "Job", "build", "canceled", LOST_AGENT)]
    assert was_called_off(Timeline([*lost, later_stage]), is_cancelled=True) == called_off


def test_an_upload_that_finds_nothing_is_a_cause_only_if_nothing_failed_before_it():
    job, nothing = record("job", "Job", None, "failed"), "Path does not exist: /work/wheels"
    upload = record("upload", "Task", "job", "failed", nothing)
    assert blamed(job, record("fetch", "Task", "job", "failed", "503"), upload) == [
        ("job / fetch", ("503",), None)
    ]
    assert blamed(job, upload) == [("job / upload", (nothing,), None)]


def test_a_job_that_the_service_retried_is_no_attempt_and_hides_only_its_own_tests(azure, tmp_path):
    recovered = passes().after(fails(tests={"test_flaky": "why"}))
    failed_again = fails(tests={"test_second": "why"}).after(fails(tests={"test_first": "why"}))
    runner, pipeline, run = finished(
        azure, fails(tests={"test_dft": "why"}).beside(recovered, failed_again), fails()
    )
    evidence = runner.evidence(run, tmp_path)
    assert ([test.name for test in evidence.tests], evidence.attempt) == (["test_dft", "test_second"], 1)
    assert runner.retry(run) == 2
    assert runner.progress(run_to_the_end(runner, pipeline)).attempt == 2


@pytest.mark.parametrize(
    ("checkpoint", "needs_a_person"),
    [("Checkpoint.Approval", True), ("Checkpoint.Authorization", True), ("Checkpoint.ExclusiveLock", False)],
)
def test_only_a_check_that_a_person_ends_is_an_approval(azure, checkpoint, needs_a_person):
    runner, pipeline = one_pipeline(azure, waits_at(checkpoint))
    runner.start(pipeline, REVISION, (), None)
    assert runner.awaits_approval(*runner.list_runs([pipeline], REVISION)) == needs_a_person


def test_a_stage_that_a_person_stopped_keeps_a_failed_build_from_being_requeued():
    lost = [record("build", "Stage", None, "failed"), record("job", "Job", "build", "failed", LOST_AGENT)]
    assert not was_called_off(Timeline(lost), is_cancelled=False)
    assert was_called_off(Timeline([*lost, record("sign", "Stage", None, "canceled")]), is_cancelled=False)


@pytest.mark.parametrize(("task", "needs_a_person"), [({"name": "ManualValidation"}, True), (None, False)])
def test_a_step_that_asks_a_person_is_an_approval(task, needs_a_person):
    step = Record.model_validate({"id": "ask", "type": "Task", "state": "inProgress", "task": task})
    assert Timeline([step]).awaits_approval == needs_a_person


@pytest.mark.parametrize(("reason", "left_out"), [("manual", ["Test"]), ("individualCI", [])])
def test_only_a_person_can_leave_a_stage_out(azure, reason, left_out):
    runner, pipeline, own = finished(azure, passes(), stages=("Build", "Test"), skips=("Test",))
    azure.ran("Wheels", REVISION.branch, REVISION.commit, reason=reason)
    colleague = runner_for(azure, "Wheels")

    runs = colleague.list_runs([pipeline], REVISION)

    assert [colleague.stages_left_out(run) for run in runs] == [[], left_out]
    assert runner.jobs(own) == {"Build.Linux": "passed", "Build.Job2": "passed", "Test.Linux": "skipped"}
