import pytest

from orchestrator.errors import CredentialError
from orchestrator.pipelines.azure.steps import failed_records
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.pipelines.evidence import FailedTest
from orchestrator.services.azure.model import Record
from tests.azure.helpers import BAD_GATEWAY, CUT, finished, run_to_the_end
from tests.fakes.azure import (
    SIGN_IN_PAGE,
    fails,
    loses_agent,
    never_starts,
    partly_succeeds,
    times_out,
)
from tests.fakes.azure_outcomes import EXIT_CODE, LOST_AGENT, TIMED_OUT
from tests.fakes.server import Fault, Reply


def test_only_the_failed_steps_log_is_read_byte_for_byte(azure, tmp_path):
    log = "FAILED test_dft\r\n".encode("utf-16") + b"\xff" * 3_000_000
    runner, _, run = finished(azure, fails(log, stages=["GPU"]), stages=("CPU", "GPU"))
    evidence = runner.evidence(run, tmp_path)
    (step,) = evidence.steps
    assert (step.name, step.errors) == ("GPU stage / Linux / Build and test", (EXIT_CODE,))
    assert step.log.read_bytes() == log
    assert step.url.startswith(f"{run.url}&view=logs&j=")
    assert (len(azure.calls("get_log")), evidence.attempt) == (1, 1)


@pytest.mark.parametrize(
    ("outcome", "errors", "log"),
    [
        (loses_agent(), (LOST_AGENT,), None),
        (times_out("test_stft ..."), (TIMED_OUT, "The operation was canceled."), b"test_stft ..."),
        (partly_succeeds("1 failed"), (EXIT_CODE,), b"1 failed"),
        (never_starts("No such pool."), ("No such pool.",), None),
        (fails(None), (EXIT_CODE,), None),
    ],
    ids=["lost agent", "time-out", "partly succeeded", "never started", "log is gone"],
)
def test_each_kind_of_failure_yields_one_failed_step(azure, tmp_path, outcome, errors, log):
    runner, _, run = finished(azure, outcome)
    (step,) = runner.evidence(run, tmp_path).steps
    assert (step.errors, step.log and step.log.read_bytes()) == (errors, log)


def test_a_failure_without_logs_is_still_reported(azure, tmp_path):
    runner, _, run = finished(azure, fails())
    azure.delete("Wheels")
    assert "no failed step" in runner.evidence(run, tmp_path).steps[0].errors[0]


def test_a_cut_log_is_fetched_again_from_the_start(azure, tmp_path):
    runner, _, run = finished(azure, fails("line\n" * 1_000_000))
    azure.fail("get_log", CUT)
    assert runner.evidence(run, tmp_path).steps[0].log.stat().st_size == 5_000_000


def test_a_web_page_is_never_log_text(azure, tmp_path):
    runner, _, run = finished(azure, fails("log"))
    azure.fail("get_log", Fault(BAD_GATEWAY), times=100)
    evidence = runner.evidence(run, tmp_path)
    assert evidence.partial
    assert [(step.errors, step.log) for step in evidence.steps] == [(("Bash exited with code '1'.",), None)]

    azure.fail("get_log", Fault(SIGN_IN_PAGE))
    with pytest.raises(CredentialError):
        runner.evidence(run, tmp_path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("applies_filters", [True, False])
def test_every_bad_outcome_on_every_page_is_a_failed_test(azure, tmp_path, applies_filters):
    tests = {
        f"test_{kind}": (kind, "why") for kind in ("Failed", "Error", "Timeout", "Aborted", "NotExecuted")
    }
    runner, _, run = finished(azure, fails(tests=tests))
    azure.page_size, azure.applies_filters = 3, applies_filters
    assert runner.evidence(run, tmp_path).tests == tuple(
        FailedTest(name, "why", f"at {name}") for name in list(tests)[:4]
    )


def test_a_server_that_ignores_paging_does_not_hang_the_reader(azure, tmp_path):
    runner, _, run = finished(azure, fails(tests={"test_dft": "why"}))
    same_page = Reply({"value": [{"testCaseTitle": "test_dft", "outcome": "Failed"}]})
    azure.fail("list_test_results", Fault(same_page), times=100)
    assert [test.name for test in runner.evidence(run, tmp_path).tests] == ["test_dft"]
    assert len(azure.calls("list_test_results")) == 2


@pytest.mark.parametrize(
    ("service", "names"),
    [
        ({}, ["test_new"]),
        ({"timeline_keeps_earlier_attempts": True}, ["test_new"]),
        ({"keeps_earlier_test_runs": False}, ["test_new"]),
        ({"test_runs_have_reference": False}, ["test_new"]),
        ({"test_runs_have_dates": False}, ["test_new"]),
        ({"test_runs_have_reference": False, "test_runs_have_dates": False}, []),
    ],
    ids=str,
)
def test_results_of_an_earlier_attempt_are_ignored(azure, tmp_path, service, names):
    vars(azure).update(service)
    first = fails("old", tests={"test_old": "why"}, stages=["A", "B"])
    second = fails("new", tests={"test_new": "why"}, stages=["B"])
    runner, pipeline, run = finished(azure, first, second, stages=("A", "B"))
    runner.retry(run)
    evidence = runner.evidence(run_to_the_end(runner, pipeline), tmp_path)
    assert [step.log.read_bytes() for step in evidence.steps] == [b"new"]
    assert ([test.name for test in evidence.tests], evidence.attempt) == (names, 2)


@pytest.mark.parametrize(
    "service", [{"scopes": ["vso.build", "vso.build_execute"]}, {"lacks": ["test"]}], ids=str
)
def test_the_logs_are_read_also_without_test_results(azure, tmp_path, caplog, service):
    vars(azure).update(service)
    runner, _, run = finished(azure, fails("log", tests={"test_dft": "why"}))
    evidence = runner.evidence(run, tmp_path)
    assert (evidence.steps[0].log.read_bytes(), evidence.tests) == (b"log", ())
    assert "without the test results" in caplog.text


def record(name, kind, parent, result, *errors, log=None):
    issues = [{"type": "error", "message": message} for message in errors]
    fields = {"id": name, "name": name, "type": kind, "parentId": parent, "result": result, "issues": issues}
    return Record.model_validate({**fields, "log": log and {"id": log}})


def blamed(*records):
    return [(step.name, step.errors, step.log_id) for step in failed_records(Timeline(records))]


def test_a_real_failure_is_kept_beside_a_lost_agent():
    assert blamed(
        record("job", "Job", None, "failed", "lost", log=1),
        record("test", "Task", "job", "failed", "exit 1", log=2),
        record("clean", "Task", "job", "abandoned"),
    ) == [("job / test", ("exit 1",), 2), ("job / clean", ("lost",), None)]


def test_steps_that_fail_because_of_an_earlier_one_are_not_read():
    assert blamed(
        record("job", "Job", None, "failed", "exit 1", log=1),
        record("lint", "Task", "job", "succeededWithIssues", "allowed", log=2),
        record("test", "Task", "job", "failed", "exit 1", log=3),
        record("pack", "Task", "job", "skipped", log=4),
        record("other", "Job", None, "canceled", log=5),
    ) == [("job / test", ("exit 1",), 3)]


def test_a_job_that_fails_outside_its_steps_is_read_itself():
    assert blamed(
        record("stage", "Stage", None, "failed"), record("job", "Job", "stage", "failed", log=1)
    ) == [("stage / job", (), 1)]


def test_a_failed_stage_check_is_reported():
    assert blamed(
        record("stage", "Stage", None, "failed"),
        record("approval", "Checkpoint", "stage", "failed", "Rejected"),
    ) == [("stage / approval", ("Rejected",), None)]


def test_a_step_without_its_parent_is_still_found():
    assert blamed(record("test", "Task", "absent", "failed", log=1)) == [("test", (), 1)]
