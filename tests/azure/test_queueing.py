from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.notes import NoteKind, noted
from orchestrator.services.retry import RefusedError, UnavailableError
from tests.azure.helpers import (
    BAD_GATEWAY,
    BRANCH,
    COMMIT,
    DROPPED,
    LOST_REPLY,
    OTHER_COMMIT,
    REVISION,
    WRITE_FAULTS,
    finished,
    kinds_since,
    one_pipeline,
    runner_for,
)
from tests.fakes.azure import fails, keeps_running
from tests.fakes.server import Fault, Reply


@pytest.mark.parametrize(("keeps_tags", "later"), [(True, []), (False, ["add_tags"])])
def test_one_request_queues_the_exact_commit_and_marks_the_build_as_ours(azure, keeps_tags, later):
    azure.keeps_tags_of_a_request = keeps_tags
    runner, pipeline = one_pipeline(azure)
    mark = len(azure.requests)
    run = runner.start(pipeline, REVISION, (), None)
    (build,) = azure.builds
    assert (build.branch, build.commit, build.parameters) == (BRANCH, COMMIT, {})
    assert (run.id, run.state, run.commit, run.name) == ("5001", RunState.QUEUED, COMMIT, build.number)
    assert run.url == f"{azure.organization}/Lotus/_build/results?buildId=5001"
    assert kinds_since(azure, mark) == ["queue_build", *later]
    assert build.tags == [f"integrate-parameters-{run.settings_digest}"]


def test_parameters_are_sent_in_yaml_spelling(azure):
    azure.add("Wheels")
    runner = runner_for(azure, {"name": "Wheels", "parameters": {"gpu": False, "jobs": 4, "cuda": "12.8"}})
    runner.start(runner.pipelines(None)[0], REVISION, (), None)
    assert azure.builds[0].parameters == {"gpu": "false", "jobs": "4", "cuda": "12.8"}


@pytest.mark.parametrize("lag", [0, 2])
@pytest.mark.parametrize("fault", WRITE_FAULTS)
def test_a_fault_never_queues_twice(azure, fault, lag):
    azure.list_lag = lag
    runner, pipeline = one_pipeline(azure)
    azure.fail("queue_build", WRITE_FAULTS[fault])
    run = runner.start(pipeline, REVISION, (), None)
    assert [str(build.id) for build in azure.builds] == [run.id]


def test_a_reply_that_comes_too_late_is_looked_up(azure, monkeypatch):
    monkeypatch.setenv("INTEGRATE_TIMEOUT_SECONDS", "0.5")
    runner, pipeline = one_pipeline(azure)
    azure.fail("queue_build", Fault(Reply({"id": 1}), after_effect=True, stall_seconds=30))
    assert runner.start(pipeline, REVISION, (), None).id == "5001"
    assert len(azure.builds) == 1


def test_the_look_up_takes_no_earlier_build_for_the_new_one(azure):
    runner, pipeline, failed = finished(azure, fails())
    azure.queue("Wheels", BRANCH, OTHER_COMMIT)
    azure.queue("Wheels", "main", COMMIT)
    azure.fail("queue_build", DROPPED)
    assert runner.start(pipeline, REVISION, {failed.id}, None).id == "5004"


def test_nothing_is_sent_again_while_the_look_up_fails(azure):
    runner, pipeline = one_pipeline(azure)
    azure.fail("queue_build", LOST_REPLY)
    azure.fail("list_builds", Fault(BAD_GATEWAY), times=100)
    with pytest.raises(UnavailableError):
        runner.start(pipeline, REVISION, (), None)
    assert len(azure.calls("queue_build")) == 1


def test_sixteen_threads_each_get_their_own_build(azure):
    names = [azure.add(f"Pipeline {number}").name for number in range(48)]
    runner = runner_for(azure, *names)
    pipelines = runner.pipelines(None)
    azure.fail("queue_build", LOST_REPLY, times=10)
    with ThreadPoolExecutor(16) as pool:
        runs = list(pool.map(lambda pipeline: runner.start(pipeline, REVISION, (), None), pipelines))
    assert [[int(run.id)] for run in runs] == [
        [build.id for build in azure.builds_of(name)] for name in names
    ]
    assert len(azure.calls("list_locations")) == 1


def test_a_build_of_another_commit_is_cancelled_and_refused(azure):
    azure.builds_instead = OTHER_COMMIT
    runner, pipeline = one_pipeline(azure)
    with pytest.raises(
        RefusedError, match="at decade2222 in place of c0ffee1111, so build 5001 was cancelled"
    ):
        runner.start(pipeline, REVISION, (), None)
    assert [build.status for build in azure.builds] == ["cancelling"]


def test_a_build_later_found_to_be_of_another_commit_does_not_pass(azure, tmp_path):
    azure.builds_instead = OTHER_COMMIT
    runner, pipeline = one_pipeline(azure)
    azure.fail("queue_build", Fault(Reply({"id": 5001}), after_effect=True))
    run = runner.start(pipeline, REVISION, (), None)
    azure.finish("Wheels")
    found = runner.find_run(run)
    assert (found.state, found.notes) == (
        RunState.FAILED,
        noted(NoteKind.OTHER_COMMIT, "decade2222", "c0ffee1111"),
    )
    assert "decade2222" in runner.evidence(found, tmp_path).steps[0].errors[0]
    assert runner.retry(found) is None


def test_a_refusal_gives_the_real_reason(azure):
    azure.add("Wheels", parameters=("gpu",))
    runner = runner_for(azure, {"name": "Wheels", "parameters": {"gup": True}})
    with pytest.raises(RefusedError, match=r"Unexpected parameter 'gup'.*Correct its `parameters`"):
        runner.start(runner.pipelines(None)[0], REVISION, (), None)
    assert (len(azure.calls("queue_build")), azure.builds) == (1, [])


def test_a_branch_that_is_only_in_a_fork_is_explained(azure):
    azure.branches = ["main"]
    runner, pipeline = one_pipeline(azure)
    with pytest.raises(RefusedError, match="not to a fork"):
        runner.start(pipeline, REVISION, (), None)


@pytest.mark.parametrize("fault", [None, *WRITE_FAULTS])
def test_cancelling_stops_that_build_alone(azure, fault):
    azure.default_outcome = keeps_running()
    runner, pipeline = one_pipeline(azure)
    run = runner.start(pipeline, REVISION, (), None)
    bystander = azure.queue("Wheels", "main", OTHER_COMMIT)
    azure.fail("cancel_build", WRITE_FAULTS.get(fault))
    runner.cancel(run)
    assert runner.find_run(run).has_note(NoteKind.CANCELLING)
    assert runner.list_runs([pipeline], REVISION)[0].state is RunState.CANCELLED
    assert bystander.status == "notStarted"


def test_cancelling_leaves_a_finished_or_deleted_build_alone(azure):
    runner, _, run = finished(azure)
    runner.cancel(run)
    azure.delete("Wheels")
    runner.cancel(run)
    assert azure.calls("cancel_build") == []


def test_a_build_may_finish_just_before_it_is_cancelled(azure):
    runner, pipeline = one_pipeline(azure)
    run = runner.start(pipeline, REVISION, (), None)
    azure.faults = lambda request: azure.finish("Wheels") if request.kind == "cancel_build" else None
    runner.cancel(run)
    assert runner.find_run(run).state is RunState.PASSED
