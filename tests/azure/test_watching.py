import pytest

from orchestrator.pipelines.azure.states import state_of
from orchestrator.pipelines.model import Progress, RunState
from orchestrator.pipelines.notes import words
from orchestrator.services.azure.model import Build
from tests.azure.helpers import (
    BRANCH,
    COMMIT,
    OTHER_COMMIT,
    REVISION,
    WRITE_FAULTS,
    finished,
    kinds_since,
    one_pipeline,
    run_to_the_end,
    runner_for,
)
from tests.fakes.azure import fails, is_cancelled, keeps_running, never_starts, partly_succeeds, passes
from tests.fakes.server import Fault, Reply


@pytest.mark.parametrize("count", [3, 200])
def test_a_poll_is_one_request(azure, count):
    for number in range(count):
        azure.ran(azure.add(f"Pipeline {number}"), BRANCH, COMMIT)
    runner = runner_for(azure, discover="*.yml")
    pipelines, mark = runner.pipelines(None), len(azure.requests)
    assert [run.state for run in runner.list_runs(pipelines, REVISION)] == [RunState.PASSED] * count
    assert kinds_since(azure, mark) == ["list_builds"]


@pytest.mark.parametrize("applies_filters", [True, False])
def test_the_list_has_every_page_of_the_branch_and_nothing_else(azure, applies_filters):
    azure.page_size, azure.applies_filters = 2, applies_filters
    runner, pipeline = one_pipeline(azure)
    ours = [azure.queue("Wheels", BRANCH, commit) for commit in (OTHER_COMMIT, COMMIT, COMMIT.upper())]
    azure.queue("Wheels", "main", COMMIT)
    azure.queue(azure.add("Lint"), BRANCH, COMMIT)
    runs = runner.list_runs([pipeline], REVISION)
    assert [(int(run.id), run.commit) for run in runs] == [(build.id, build.commit.lower()) for build in ours]


def test_an_empty_pipeline_list_does_not_list_the_whole_project(azure):
    runner = runner_for(azure)
    assert runner.list_runs([], REVISION) == runner.base_runs([], "main") == []
    assert azure.requests == []


@pytest.mark.parametrize(
    ("outcome", "state", "note"),
    [
        (passes(), RunState.PASSED, ""),
        (fails(), RunState.FAILED, ""),
        (partly_succeeds(), RunState.FAILED, "partly succeeded"),
        (is_cancelled(), RunState.CANCELLED, ""),
        (never_starts(), RunState.FAILED, "never started"),
    ],
)
def test_each_build_result_maps_to_its_run_state(azure, outcome, state, note):
    _, _, run = finished(azure, outcome)
    assert (run.state, words(run.notes), run.finished_at.year) == (state, note, 2026)


@pytest.mark.parametrize(
    ("fields", "state", "note"),
    [
        ({}, RunState.QUEUED, ""),
        ({"status": "postponed"}, RunState.QUEUED, "postponed"),
        ({"status": "inProgress", "result": "succeeded"}, RunState.RUNNING, ""),
        ({"status": "completed", "result": None}, RunState.FAILED, "ended without a result"),
        ({"status": "completed", "result": "canceled"}, RunState.CANCELLED, "never started"),
    ],
)
def test_rare_states_are_never_a_pass(fields, state, note):
    found, notes = state_of(Build.model_validate({"id": 1, **fields}))
    assert (found, words(notes)) == (state, note)


@pytest.mark.parametrize(
    ("starts", "seen"), [(False, ("queued", "pipeline is paused")), (True, ("running", ""))]
)
def test_a_pipeline_that_is_paused_later_says_so(azure, starts, seen):
    runner, pipeline = one_pipeline(azure, keeps_running())
    runner.start(pipeline, REVISION, (), None)
    azure.definition("Wheels").queue_status, azure.paused_starts = "paused", starts
    assert [(run.state, words(run.notes)) for run in runner.list_runs([pipeline], REVISION)] == [seen]


@pytest.mark.parametrize("still_readable", [True, False])
def test_a_deleted_build_is_not_found(azure, still_readable):
    azure.returns_deleted_builds = still_readable
    runner, pipeline, run = finished(azure, fails())
    azure.delete("Wheels")
    assert (runner.list_runs([pipeline], REVISION), runner.find_run(run), runner.retry(run)) == (
        [],
        None,
        None,
    )


def test_a_build_with_few_fields_is_still_read(azure):
    runner, pipeline = one_pipeline(azure)
    sparse = {
        "id": 7,
        "definition": {"id": 101},
        "sourceVersion": None,
        "_links": None,
        "triggerInfo": {"a": 1},
    }
    done = {
        **sparse,
        "id": 8,
        "status": "completed",
        "result": "succeeded",
        "finishTime": "0001-01-01T00:00:00",
    }
    azure.fail("list_builds", Fault(Reply({"value": [done, sparse]})))
    queued, passed = runner.list_runs([pipeline], REVISION)
    assert (queued.commit, queued.url) == (COMMIT, f"{azure.organization}/Lotus/_build/results?buildId=7")
    assert passed.commit == ""
    assert passed.finished_at.tzinfo


@pytest.mark.parametrize("applies_filters", [True, False])
def test_the_base_run_is_the_newest_that_passed_or_failed(azure, applies_filters):
    azure.applies_filters = applies_filters
    azure.add("Wheels")
    azure.add("NuGet")
    azure.ran("Wheels", "main", OTHER_COMMIT)
    newest = azure.ran("Wheels", "main", OTHER_COMMIT, fails())
    azure.ran("Wheels", "main", OTHER_COMMIT, is_cancelled())
    azure.queue("Wheels", "main", OTHER_COMMIT, outcome=keeps_running())
    azure.ran("NuGet", BRANCH, COMMIT)
    runner = runner_for(azure, "Wheels", "NuGet")
    runs = runner.base_runs(runner.pipelines(None), "main")
    assert [(run.id, run.state) for run in runs] == [(str(newest.id), RunState.FAILED)]


def retried_stages(azure):
    return sorted(request.path.rpartition("/")[2] for request in azure.calls("retry_stage"))


@pytest.mark.parametrize("keeps_earlier", [True, False])
def test_only_the_failed_stages_are_retried_in_place(azure, keeps_earlier):
    azure.timeline_keeps_earlier_attempts = keeps_earlier
    runner, pipeline, run = finished(azure, fails(stages=["A", "C"]), passes(), stages=("A", "B", "C"))
    assert runner.retry(run) == 2
    assert retried_stages(azure) == ["A", "C"]
    assert runner.progress(run) == Progress(2, finished=False)
    again = run_to_the_end(runner, pipeline)
    assert (again.id, again.state, runner.progress(run)) == (run.id, RunState.PASSED, Progress(2, True))


@pytest.mark.parametrize("fault", WRITE_FAULTS)
def test_a_fault_never_retries_twice(azure, fault):
    runner, _, run = finished(azure, fails())
    azure.fail("retry_stage", WRITE_FAULTS[fault])
    assert runner.retry(run) == 2
    assert [len(build.stages["Build"]) for build in azure.builds] == [2]


@pytest.mark.parametrize("lag", [0, 5])
def test_a_retry_that_is_already_under_way_is_joined(azure, lag):
    azure.retry_lag = lag
    runner, _, run = finished(azure, fails())
    azure.retry(azure.builds[0], "Build")
    assert (runner.retry(run), retried_stages(azure)) == (2, [])


def test_a_retry_that_has_already_passed_causes_no_new_build(azure):
    runner, _, run = finished(azure, fails())
    azure.retry(azure.builds[0], "Build")
    azure.finish("Wheels")
    assert (runner.retry(run), retried_stages(azure)) == (2, [])


def test_a_colleague_who_retries_at_the_same_moment_causes_no_new_build(azure):
    runner, _, run = finished(azure, fails())
    azure.faults = lambda request: azure.retry(azure.builds[0], "Build") if request.is_write else None
    assert runner.retry(run) == 2


@pytest.mark.parametrize("counts_skipped", [True, False])
def test_attempts_add_up_when_a_later_stage_fails_next(azure, counts_skipped):
    azure.retry_counts_for_skipped_stages = counts_skipped
    script = fails(stages=["A"]), fails(stages=["B"]), fails(stages=["C"]), passes()
    runner, pipeline, run = finished(azure, *script, stages=("A", "B", "C"), needs={"B": "A", "C": "B"})
    for attempt in (2, 3, 4):
        assert runner.retry(run) == attempt
        run = run_to_the_end(runner, pipeline)
        assert runner.progress(run) == Progress(attempt, finished=True)
    assert run.state is RunState.PASSED


@pytest.mark.parametrize(
    ("outcome", "details", "lacks"),
    [
        (partly_succeeds(), {}, []),
        (never_starts(), {}, []),
        (fails(), {"yaml": None}, []),
        (fails(), {}, ["stages"]),
    ],
    ids=["partly succeeded", "never started", "classic", "old server"],
)
def test_retry_returns_none_for_a_build_that_cannot_be_retried_in_place(azure, outcome, details, lacks):
    azure.lacks = lacks
    runner, _, run = finished(azure, outcome, **details)
    assert runner.retry(run) is None
    assert azure.builds[0].attempts == 1


def test_a_refused_retry_allows_a_new_build(azure):
    runner, _, run = finished(azure, fails())
    azure.fail("retry_stage", Fault(Reply({"message": "The run is too old to be retried."}, 400)))
    assert runner.retry(run) is None
