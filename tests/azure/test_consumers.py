"""A consumer must test the packages of this commit, and never main's."""

import pytest

from orchestrator.errors import UsageError
from orchestrator.pipelines.azure.resources import Resource, UnreadableError, consumed_by
from orchestrator.services.retry import RefusedError
from tests.azure.helpers import (
    BRANCH,
    COMMIT,
    OTHER_COMMIT,
    REVISION,
    WRITE_FAULTS,
    consumer_yaml,
    kinds_since,
    run_to_the_end,
    runner_for,
    snapshot_of,
)

TEST = {"name": "Test", "after": "wheels"}


def produced(azure, *, trigger=False, alias="build", entry=TEST, snapshot=None):
    """A runner, the consumer, and the producer's run that passed."""
    azure.add("Wheels")
    azure.add("Test", consumes="Wheels", trigger=trigger, alias=alias)
    azure.ran("Wheels", "main", OTHER_COMMIT)
    runner = runner_for(azure, "Wheels", entry, snapshot=snapshot)
    wheels, test = runner.pipelines(None)
    runner.start(wheels, REVISION, (), None)
    return runner, test, run_to_the_end(runner, wheels)


def seen_by_a_colleague(azure, producer):
    runner = runner_for(azure, "Wheels", TEST)
    test = runner.pipelines(None)[1]
    return [runner.consumes(test, run, producer) for run in runner.list_runs([test], REVISION)]


@pytest.mark.parametrize(
    "service",
    [
        {},
        {"pins_by": "id"},
        {"resource_id_is_run": False},
        {"tells_resources": False},
        {"run_id_offset": 900},
        {"list_lag": 1},
    ],
    ids=str,
)
def test_a_consumer_is_pinned_and_another_clone_can_verify_it(azure, service):
    runner, test, producer = produced(azure)
    vars(azure).update(service)
    run = runner.start(test, REVISION, (), producer)
    (build,) = azure.builds_of("Test")
    assert (str(build.id), build.commit, str(build.consumed.id)) == (run.id, COMMIT, producer.id)
    assert (run.pipeline_key, run.commit) == (test.key, COMMIT)
    assert seen_by_a_colleague(azure, producer) == [True]


@pytest.mark.parametrize("fault", WRITE_FAULTS)
def test_a_fault_never_queues_a_consumer_twice(azure, fault):
    runner, test, producer = produced(azure)
    by_hand = azure.queue("Test", BRANCH, COMMIT)
    azure.fail("run_pipeline", WRITE_FAULTS[fault])
    run = runner.start(test, REVISION, (), producer)
    assert [build.id for build in azure.builds_of("Test")] == [by_hand.id, int(run.id)]


@pytest.mark.parametrize("cause", ["the pin is ignored", "the alias is another"])
def test_a_run_that_takes_mains_packages_is_cancelled_and_refused(azure, cause):
    azure.pins_by = None if cause == "the pin is ignored" else "name"
    runner, test, producer = produced(azure, alias="build" if azure.pins_by is None else "packages")
    with pytest.raises(RefusedError, match=r"other packages .* was cancelled.*`resource`"):
        runner.start(test, REVISION, (), producer)
    assert [build.status for build in azure.builds_of("Test")] == ["cancelling"]


def test_a_build_of_main_with_the_same_number_is_not_taken_for_the_producer(azure):
    runner, test, producer = produced(azure)
    azure.ran("Wheels", "main", OTHER_COMMIT, number=producer.name)
    with pytest.raises(RefusedError, match="other packages"):
        runner.start(test, REVISION, (), producer)


def test_a_server_that_cannot_pin_queues_nothing(azure):
    azure.lacks = ["pipelines"]
    runner, test, producer = produced(azure)
    with pytest.raises(RefusedError, match="has no call to queue 'Test'"):
        runner.start(test, REVISION, (), producer)
    assert azure.builds_of("Test") == []


def test_a_server_without_tags_still_runs_the_consumer(azure):
    azure.lacks, azure.tells_resources = ["tags"], False
    runner, test, producer = produced(azure)
    assert runner.start(test, REVISION, (), producer).state.is_active
    assert seen_by_a_colleague(azure, producer) == [None]


def test_a_triggered_run_is_matched_to_its_producer_without_another_request(azure):
    runner, test, producer = produced(azure, trigger=True)
    mark = len(azure.requests)
    (run,) = runner.list_runs([test], REVISION)
    assert runner.consumes(test, run, producer) is True
    assert kinds_since(azure, mark) == ["list_builds"]


@pytest.mark.parametrize("tells_trigger", [True, False])
@pytest.mark.parametrize("tells_resources", [True, False])
def test_runs_by_trigger_by_hand_and_by_push_are_told_apart(azure, tells_trigger, tells_resources):
    azure.tells_trigger, azure.tells_resources = tells_trigger, tells_resources
    _, _, producer = produced(azure, trigger=True)
    azure.queue("Test", BRANCH, COMMIT)
    azure.queue("Test", BRANCH, COMMIT, reason="individualCI")
    assert seen_by_a_colleague(azure, producer) == [True, False if tells_resources else None, False]


def test_the_yaml_gives_the_producer_and_its_alias(azure, tmp_path):
    snapshot = snapshot_of(tmp_path, {"ci/test.yml": consumer_yaml("WHEELS", "packages", "none")})
    runner, test, producer = produced(azure, alias="packages", entry="Test", snapshot=snapshot)
    assert (test.after, test.has_trigger) == ("Wheels", False)
    runner.start(test, REVISION, (), producer)
    assert str(azure.builds[-1].consumed.id) == producer.id


def test_without_the_yaml_the_config_gives_the_alias(azure):
    runner, test, producer = produced(azure, alias="packages", entry={**TEST, "resource": "packages"})
    runner.start(test, REVISION, (), producer)
    assert test.has_trigger
    assert str(azure.builds[-1].consumed.id) == producer.id


def test_a_discovered_consumer_waits_for_the_producer_under_its_configured_name(azure, tmp_path):
    azure.add("Wheels", folder="\\Plugin", id=1)
    azure.add("Test")
    snapshot = snapshot_of(tmp_path, {"ci/test.yml": consumer_yaml("Plugin\\Wheels")})
    runner = runner_for(azure, {"name": "Python", "id": 1}, snapshot=snapshot, discover="test.yml")
    assert [(p.name, p.after, p.has_trigger) for p in runner.pipelines(None)] == [
        ("Python", None, False),
        ("Test", "Python", True),
    ]


def test_discovered_consumers_without_their_producer_are_left_out(azure, tmp_path, caplog):
    for name in ("Wheels", "Test", "Test more", "Test alone"):
        azure.add(name)
    files = {"ci/test.yml": consumer_yaml("Wheels"), "ci/test-more.yml": consumer_yaml("Test")}
    files["ci/test-alone.yml"] = ""
    runner = runner_for(azure, snapshot=snapshot_of(tmp_path, files), discover="test*")
    assert [pipeline.name for pipeline in runner.pipelines(None)] == ["Test alone"]
    assert caplog.text.count("Leaving out") == 2


BOTH = consumer_yaml("Wheels").replace("stages: []", "  - {pipeline: more, source: NuGet}")


@pytest.mark.parametrize(
    ("yaml", "entries", "message"),
    [
        (consumer_yaml("Wheels"), ["Test"], "would take another branch's packages"),
        (consumer_yaml("Wheels"), ["NuGet", {"name": "Test", "after": "NuGet"}], "`after` names another"),
        (BOTH, ["Wheels", "NuGet", "Test"], "only one producer"),
        (consumer_yaml("${{ parameters.source }}"), ["Wheels", "Test"], "computes its producer's name"),
        ("resources:\n  pipelines: [", ["Test"], "not valid YAML"),
    ],
)
def test_a_configured_consumer_that_cannot_be_pinned_is_refused(azure, tmp_path, yaml, entries, message):
    for name in ("Wheels", "NuGet", "Test"):
        azure.add(name)
    runner = runner_for(azure, *entries, snapshot=snapshot_of(tmp_path, {"ci/test.yml": yaml}))
    with pytest.raises(UsageError, match=message):
        runner.pipelines(None)


@pytest.mark.parametrize(
    "yaml",
    [
        consumer_yaml("Tools"),
        consumer_yaml("Test"),
        consumer_yaml("Wheels").replace("branch: main", "project: Elsewhere"),
    ],
)
def test_tool_pipelines_and_the_pipeline_itself_are_not_producers(azure, tmp_path, yaml):
    azure.add("Tools", repository="microsoft/tools")
    azure.add("Wheels")
    azure.add("Test")
    runner = runner_for(azure, "Test", snapshot=snapshot_of(tmp_path, {"ci/test.yml": yaml}))
    assert runner.pipelines(None)[0].after is None


def test_a_producer_that_the_project_does_not_list_is_pointed_out(azure, tmp_path, caplog):
    azure.add("Test")
    snapshot = snapshot_of(tmp_path, {"ci/test.yml": consumer_yaml("Wheels")})
    runner_for(azure, "Test", snapshot=snapshot).pipelines(None)
    assert "'Test' consumes 'Wheels'" in caplog.text and "not list" in caplog.text


def test_after_may_name_a_pipeline_of_another_runner(azure):
    azure.add("Wheels")
    runner = runner_for(azure, {"name": "Lint", "command": "lint"}, {"name": "Wheels", "after": "Lint"})
    assert [(p.after, p.has_trigger) for p in runner.pipelines(None)] == [("Lint", False)]


PLAIN = consumer_yaml("Wheels")
SHAPES = {
    "BOM and CRLF": {"ci/a.yml": "\ufeff" + PLAIN.replace("\n", "\r\n")},
    "UTF-16": {"ci/a.yml": PLAIN.encode("utf-16")},
    "flow style": {"ci/a.yml": "resources: {pipelines: [{pipeline: build, source: Wheels, trigger: {}}]}"},
    "a condition": {
        "ci/a.yml": "resources:\n  pipelines:\n  - ${{ if true }}:\n"
        "    - {pipeline: build, source: Wheels, trigger: {branches: [main]}}\n"
    },
    "a template": {"ci/a.yml": "extends: {template: ../common/b.yml@self}", "common/b.yml": PLAIN},
    "a template from the root": {"ci/a.yml": "extends: {template: /b.yml}", "b.yml": PLAIN},
    "a template that extends itself": {"ci/a.yml": PLAIN + "extends: {template: a.yml}"},
    "an anchor": {
        "ci/a.yml": "a: &a [{pipeline: build, source: Wheels, trigger: true}]\n"
        "resources: {pipelines: [*a, *a]}"
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_resource_is_read_however_it_is_written(tmp_path, shape):
    snapshot = snapshot_of(tmp_path, SHAPES[shape])
    assert consumed_by(snapshot, "ci/a.yml") == [Resource("build", "Wheels", "", has_trigger=True)]


@pytest.mark.parametrize("text", [PLAIN + "#" * 2**20, "pipelines:\n" + "- " * 5000], ids=["large", "deep"])
def test_yaml_past_the_limits_is_refused(tmp_path, text):
    with pytest.raises(UnreadableError):
        consumed_by(snapshot_of(tmp_path, {"a.yml": text}), "a.yml")
