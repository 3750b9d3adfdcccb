import pytest

from orchestrator.errors import CredentialError
from orchestrator.pipelines.actions import ActionsRunner
from orchestrator.pipelines.model import Progress, Revision
from orchestrator.pipelines.notes import words
from orchestrator.services.retry import RefusedError, UnavailableError
from tests.fakes.server import Fault, Reply

BRANCH = "integrate/onnx-1.12.0"
COMMIT, OLDER = "c" * 40, "d" * 40
REVISION = Revision(BRANCH, COMMIT)


@pytest.fixture
def runner(client):
    return ActionsRunner(client)


def add(github, name="Linux CI", conclusion=None, commit=COMMIT, branch=BRANCH, **fields):
    return github.add_workflow_run(name, commit, branch, conclusion, **fields)


def runs(runner):
    return runner.list_runs(runner.pipelines(REVISION), REVISION)


def names(runner):
    return [pipeline.name for pipeline in runner.pipelines(REVISION)]


def test_the_pipelines_are_the_workflows_that_ran_on_the_branch(github, client, runner):
    assert runner.pipelines(None) == []
    assert runs(runner) == []
    add(github, "Docs", commit=OLDER)
    add(github, "Windows CI")
    add(github, "Linux CI")
    add(github, "Nightly", branch="main")
    assert names(runner) == ["Linux CI", "Windows CI"]
    assert names(ActionsRunner(client)) == ["Docs", "Linux CI", "Windows CI"]
    assert all(pipeline.starts_itself for pipeline in runner.pipelines(REVISION))


def test_a_run_that_the_branchs_list_lacks_is_still_followed(github, runner):
    add(github, conclusion="failure")
    pipelines = runner.pipelines(REVISION)
    github.fail("list_workflow_runs", Fault(Reply({"workflow_runs": []})))
    assert [run.state for run in runner.list_runs(pipelines, REVISION)] == ["failed"]


def test_a_green_push_run_does_not_hide_a_red_pull_request_run(github, runner):
    add(github, conclusion="failure")
    add(github, conclusion="success", event="push")
    assert names(runner) == ["Linux CI (pull_request)", "Linux CI (push)"]
    assert len({run.pipeline_key for run in runs(runner)}) == 2


def test_two_files_with_one_name_are_two_pipelines(github, runner):
    add(github, "CI", path=".github/workflows/a.yml")
    add(github, "ci", path=".github/workflows/b.yml")
    assert names(runner) == ["CI (a.yml, pull_request)", "ci (b.yml, pull_request)"]


@pytest.mark.parametrize(
    ("status", "conclusion", "state", "note"),
    [
        ("queued", None, "queued", ""),
        ("pending", None, "queued", ""),
        ("in_progress", None, "running", ""),
        ("waiting", None, "queued", "awaiting approval"),
        ("action_required", None, "queued", "awaiting approval"),
        ("completed", "action_required", "queued", "awaiting approval"),
        ("completed", "success", "passed", ""),
        ("completed", "failure", "failed", ""),
        ("completed", "timed_out", "failed", "timed out"),
        ("completed", "startup_failure", "failed", "never started"),
        ("completed", "cancelled", "cancelled", ""),
        ("completed", "skipped", "cancelled", "skipped"),
        ("completed", "neutral", "cancelled", "ended neutral"),
        ("completed", None, "cancelled", "ended without a result"),
    ],
)
def test_each_workflow_status_maps_to_its_run_state(github, runner, status, conclusion, state, note):
    made = add(github)
    made.status, made.conclusion = status, conclusion
    (run,) = runs(runner)
    assert (run.state, words(run.notes)) == (state, note)


def test_a_later_skipped_run_does_not_hide_a_failure(github, runner):
    add(github, conclusion="failure")
    add(github, conclusion="skipped")
    assert [run.state for run in runs(runner)] == ["failed"]


@pytest.mark.parametrize("variable", ["GITHUB_RUN_ID", "GITHUB_WORKFLOW_REF"])
def test_the_tool_does_not_follow_its_own_workflow(github, runner, monkeypatch, variable):
    add(github, "Integrate", "failure")
    own = add(github, "Integrate")
    add(github)
    values = {
        "GITHUB_RUN_ID": own.id,
        "GITHUB_WORKFLOW_REF": f"{github.repository}/{own.path}@refs/heads/{BRANCH}",
    }
    monkeypatch.setenv(variable, str(values[variable]))
    assert names(runner) == ["Linux CI"]


def test_inside_actions_a_commit_without_runs_is_explained_once(runner, monkeypatch, caplog):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    assert names(runner) == names(runner) == []
    assert caplog.text.count("own token starts none") == 1


def test_superseded_runs_are_listed_but_not_those_of_a_strangers_branch_of_the_same_name(github, runner):
    superseded, current = add(github, commit=OLDER), add(github)
    add(github, commit=OLDER, repository="mallory/onnxruntime")
    assert [run.id for run in runs(runner)] == [str(superseded.id), str(current.id)]


def test_a_poll_is_one_request_however_long_the_history(github, runner):
    for commit in [f"{number:040}" for number in range(10)] + [COMMIT]:
        for workflow in range(40):
            add(github, f"CI {workflow}", "success", commit)
    pipelines = runner.pipelines(REVISION)
    github.requests.clear()
    assert sum(run.commit == COMMIT for run in runner.list_runs(pipelines, REVISION)) == 40
    assert len(github.requests) == 1


def test_every_page_of_the_commits_runs_is_read(github, runner):
    github.page_limit = 2
    for workflow in range(5):
        add(github, f"CI {workflow}", "success")
    assert len(runs(runner)) == 5


@pytest.mark.parametrize(
    "fault", [None, Fault(), Fault(after_effect=True), Fault(Reply(status=502), after_effect=True)]
)
def test_failed_jobs_are_rerun_exactly_once(github, runner, fault):
    made = add(github, conclusion="failure")
    github.on_rerun = lambda run: github.finish_workflow_run(run, "failure")
    github.fail("rerun_failed_jobs", fault)
    (run,) = runs(runner)
    assert runner.retry(run) == 2
    assert runner.retry(run) == 2, "a colleague who saw the same failure starts nothing"
    assert made.attempt == 2
    assert runner.progress(run) == Progress(attempt=2, finished=True)


def test_a_colleague_who_reruns_at_the_same_moment_wins(github, runner):
    made = add(github, conclusion="failure")

    def colleague(request):
        if request.kind == "rerun_failed_jobs":
            made.status, made.attempt = "queued", 2

    github.faults = colleague
    assert runner.retry(*runs(runner)) == 2


def test_a_skipped_run_has_no_failed_jobs_so_it_is_rerun_whole(github, runner):
    add(github, conclusion="skipped")
    assert runner.retry(*runs(runner)) == 2
    assert [request.kind for request in github.writes] == ["rerun_workflow"]


def test_a_refused_rerun_gives_githubs_reason(github, runner, caplog):
    add(github, conclusion="failure", too_old=True)
    assert runner.retry(*runs(runner)) is None
    assert "over a month ago" in caplog.text
    with pytest.raises(RefusedError, match="Push a commit"):
        runner.start(*runner.pipelines(REVISION), REVISION, (), None)


def test_a_token_that_may_not_rerun_is_a_credential_error(github, runner):
    add(github, conclusion="failure")
    github.accounts["maria"].denied = ("rerun_failed_jobs",)
    with pytest.raises(CredentialError, match="actions: write"):
        runner.retry(*runs(runner))


def test_cancelling_is_harmless_to_repeat(github, runner):
    made = add(github)
    (run,) = runs(runner)
    github.fail("cancel_workflow_run", Fault(after_effect=True))
    runner.cancel(run)
    assert made.conclusion == "cancelled"
    github.workflow_runs.clear()
    runner.cancel(run)
    assert runner.find_run(run) is None


def test_a_run_that_is_slow_to_stop_is_noted_as_cancelling(github, runner):
    made = add(github)
    runner.cancel(*runs(runner))
    made.status, made.conclusion = "in_progress", None
    assert [(run.state, words(run.notes)) for run in runs(runner)] == [("running", "cancelling")]
    made.attempt = 2
    assert [words(run.notes) for run in runs(runner)] == [""]


def test_a_superseded_run_that_nobody_approved_counts_as_cancelled(github, runner):
    add(github, conclusion="action_required", commit=OLDER)
    add(github, conclusion="action_required")
    assert [run.state for run in runs(runner)] == ["cancelled", "queued"]


def test_the_base_is_the_newest_real_result_on_that_branch(github, runner):
    add(github)
    add(github, "New CI")
    add(github, conclusion="success", commit=OLDER, branch="main", event="push")
    wanted = add(github, conclusion="failure", commit=OLDER, branch="main", event="push")
    add(github, conclusion="cancelled", commit=OLDER, branch="main", event="push")
    add(github, conclusion="success", commit=OLDER, branch="main", repository="mallory/onnxruntime")
    pipelines = runner.pipelines(REVISION)
    (base,) = runner.base_runs(pipelines, "main")
    assert (base.id, base.pipeline_key) == (str(wanted.id), pipelines[0].key)


def test_a_log_is_fetched_without_the_token_and_again_when_its_address_has_expired(github, runner, tmp_path):
    made = add(github, conclusion="failure", log="FAILED test_dft\n")
    github.add_job(made, "lint", conclusion="success", log="fine")

    def expire_the_first(request):
        if len(github.calls("download_log")) == 1:
            github.expire_log_addresses()

    github.faults = expire_the_first
    (step,) = runner.evidence(*runs(runner), tmp_path).steps
    assert step.name == "build / Run tests"
    assert step.log.read_text(encoding="utf-8-sig") == "FAILED test_dft\n"
    assert ["Authorization" in call.headers for call in github.calls("download_log")] == [False, False]


def test_a_failed_download_does_not_show_the_signed_address(github, runner, tmp_path):
    add(github, conclusion="failure", log="text")
    github.fail("download_log", Fault(), times=99)
    with pytest.raises(UnavailableError) as raised:
        runner.evidence(*runs(runner), tmp_path)
    assert "signature" not in str(raised.value)


def test_a_lost_runner_leaves_errors_and_no_log(github, runner, tmp_path):
    lost = "The hosted runner lost communication with the server."
    github.add_job(add(github, conclusion="failure"), errors=(lost,), steps=[])
    (step,) = runner.evidence(*runs(runner), tmp_path).steps
    assert (step.name, step.errors, step.log) == ("build", (lost,), None)


def test_a_token_that_may_not_read_checks_still_gets_the_log(github, runner, tmp_path):
    add(github, conclusion="failure", log="text")
    github.accounts["maria"].denied = ("list_annotations",)
    assert runner.evidence(*runs(runner), tmp_path).steps[0].log.exists()


def test_a_cancelled_job_counts_only_if_it_ran_out_of_time(github, runner, tmp_path):
    made = add(github, conclusion="cancelled")
    github.add_job(made, "sibling", conclusion="cancelled", errors=("The operation was canceled.",), steps=[])
    late = "The job has exceeded the maximum execution time of 6h0m0s"
    github.add_job(made, "slow", conclusion="cancelled", errors=(late,), steps=[])
    assert [step.name for step in runner.evidence(*runs(runner), tmp_path).steps] == ["slow"]


LOST = "The hosted runner lost communication with the server."


@pytest.mark.parametrize(
    ("reasons", "steps", "called_off"),
    [
        ([LOST], 1, False),
        ([LOST, 'The strategy configuration was canceled because "build.linux" failed'], 1, False),
        ([LOST, "The run was canceled by @tom."], 1, True),
        ([LOST, "Canceling since a higher priority waiting request for ci exists"], 1, True),
        ([], 0, True),
    ],
)
def test_a_cancelled_run_is_a_persons_unless_every_job_is_explained(
    github, runner, tmp_path, reasons, steps, called_off
):
    made = add(github, conclusion="cancelled")
    for reason in reasons:
        github.add_cancelled_job(made, "build", reason)
    evidence = runner.evidence(*runs(runner), tmp_path)
    assert (len(evidence.steps), evidence.called_off) == (steps, called_off)


@pytest.mark.parametrize(("hour", "lines"), [("02", 3), ("09", 5)], ids=["times fit", "times do not fit"])
def test_the_log_is_narrowed_to_the_failed_step(github, runner, tmp_path, hour, lines):
    log = (
        "2026-01-01T10:00:01.5000000Z Connection reset by peer, trying again\n"
        "2026-01-01T10:05:00.1000000Z FAILED test_dft\n"
        "a line without a time\n"
        "2026-01-01T10:06:00.9000000Z ##[error]Process completed with exit code 1.\n"
        "2026-01-01T10:06:02.0000000Z Cleaning up\n"
    )
    times = {"started_at": f"2026-01-01T{hour}:05:00-08:00", "completed_at": f"2026-01-01T{hour}:06:00-08:00"}
    github.add_job(
        add(github, conclusion="failure"), log=log, steps=[{"name": "Test", "conclusion": "failure", **times}]
    )
    (step,) = runner.evidence(*runs(runner), tmp_path).steps
    assert len(step.log.read_bytes().splitlines()) == lines
    assert b"FAILED test_dft" in step.log.read_bytes()
