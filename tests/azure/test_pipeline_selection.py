import tomllib

import pytest

from orchestrator.config import Config, load_config
from orchestrator.errors import UsageError
from orchestrator.files import shipped_file
from orchestrator.pipelines.azure.runner import AzureRunner
from orchestrator.services.retry import RefusedError
from tests.azure.helpers import REVISION, kinds_since, one_pipeline, runner_for, snapshot_of
from tests.integration.world import lacking


def found(runner):
    return {pipeline.name: pipeline.key for pipeline in runner.pipelines(None)}


def complaint(runner):
    with pytest.raises(UsageError) as caught:
        runner.pipelines(None)
    return caught.value.cause


def test_id_comes_before_yaml_and_yaml_before_name(azure):
    azure.add("Wheels", "ci/wheels.yml", id=1)
    azure.add("NuGet", "ci/nuget.yml", id=2)
    azure.add("Java packaging", "ci/java.yml", id=3)
    runner = runner_for(
        azure, {"name": "NuGet", "id": 1, "yaml": "java.yml"}, {"name": "Wheels", "yaml": "nuget.yml"},
        " java   PACKAGING ",
    )  # fmt: skip
    assert found(runner) == {"NuGet": "azure:1", "Wheels": "azure:2", "java PACKAGING": "azure:3"}


@pytest.mark.parametrize(
    "typed", ["wheels.yml", "ci/wheels.yml", "/tools/ci/Wheels.yml", ".\\tools\\ci\\wheels.yml"]
)
def test_a_yaml_file_is_found_by_any_tail_of_its_path(azure, typed):
    azure.add("Wheels", "/tools/ci/wheels.yml", id=1)
    azure.add("GPU wheels", "tools/ci/gpu-wheels.yml")
    azure.add("Theirs", "tools/ci/wheels.yml", repository="microsoft/other")
    assert found(runner_for(azure, {"name": "A", "yaml": typed})) == {"A": "azure:1"}


def test_everything_wrong_is_reported_at_once_with_the_nearest_names(azure):
    azure.add("Python packaging", "ci/py-packaging.yml")
    azure.add("Nightly", folder="\\CPU", id=7)
    azure.add("Nightly", folder="\\GPU", id=8)
    azure.add("Python packaging (old)", queue_status="disabled", id=9)
    azure.add("iOS", queue_status="paused", id=10)
    runner = runner_for(
        azure, "Pyton packaging", "Nightly", "Python packaging (old)", "iOS", {"name": "Gone", "id": 99},
        {"name": "Moved", "yaml": "py-packing.yml"}, {"name": "Fine", "id": 7}, {"name": "Again", "id": 7},
    )  # fmt: skip
    expected = [
        ("'Pyton packaging':", "mean 'Python packaging'"),
        ("'Nightly':", "'CPU\\Nightly' (id 7)", "'GPU\\Nightly' (id 8)", "`id`"),
        ("'Python packaging (old)':", "disabled", "mean 'Python packaging'"),
        ("'iOS':", "paused"),
        ("'Gone':", "id 99"),
        ("'Moved':", "microsoft/onnxruntime", "py-packing.yml", "mean 'py-packaging.yml'"),
        ("'Again':", "same pipeline", "'Fine' (id 7)"),
    ]
    for line, words in zip(complaint(runner).split("\n")[1:], expected, strict=True):
        assert not lacking(line, *words)
    assert azure.writes == []


def test_a_disabled_pipeline_of_the_same_name_is_still_a_second_match(azure):
    azure.add("Wheels", folder="\\Old", queue_status="disabled")
    azure.add("Wheels", folder="\\New")
    assert "Choose one with `id`" in complaint(runner_for(azure, "Wheels"))


def test_a_folder_distinguishes_pipelines_of_the_same_name(azure):
    azure.add("Nightly", folder="\\CPU", id=7)
    azure.add("Nightly", folder="\\GPU", id=8)
    assert found(runner_for(azure, "gpu/Nightly", "\\CPU\\Nightly")) == {
        "gpu/Nightly": "azure:8",
        "\\CPU\\Nightly": "azure:7",
    }


def test_drafts_and_other_repositories_make_nothing_ambiguous(azure):
    azure.add("Wheels", draft=True)
    azure.add("Wheels", repository="microsoft/other")
    azure.add("Wheels", repository="Microsoft/ONNXRuntime", id=7)
    assert found(runner_for(azure, "Wheels")) == {"Wheels": "azure:7"}


def test_a_file_of_another_repository_points_to_the_setting(azure):
    azure.add("Wheels", "ci/wheels.yml", repository="contoso/mirror", id=7)
    entry = {"name": "Wheels", "yaml": "wheels.yml"}
    assert "One of contoso/mirror is" in complaint(runner_for(azure, entry))
    table = {"organization": azure.organization, "project": "lotus", "repository": "contoso/mirror"}
    config = Config.model_validate({"azure": table, "pipeline": [entry]})
    assert found(AzureRunner(config, repository="microsoft/onnxruntime")) == {"Wheels": "azure:7"}


@pytest.mark.parametrize("lists_yaml_files", [True, False])
def test_discovery_adds_the_enabled_pipelines_of_this_repository(azure, lists_yaml_files):
    azure.lists_yaml_files = lists_yaml_files
    azure.add("Wheels", "ci/py-packaging.yml", id=1)
    azure.add("Nightly", "ci/a-packaging.yml", id=2)
    azure.add("nightly", "ci/deep/B-Packaging.yml", id=3)
    azure.add("Unit tests", "ci/c-packaging.yml", id=4)
    azure.add("Lint", "packaging/lint.yml")
    azure.add("Classic packaging", None)
    azure.add("Off", "ci/d-packaging.yml", queue_status="disabled")
    azure.add("Paused", "ci/e-packaging.yml", queue_status="paused")
    azure.add("Draft", "ci/f-packaging.yml", draft=True)
    azure.add("Theirs", "ci/g-packaging.yml", repository="microsoft/other")
    entries = {"name": "Python", "id": 1}, {"name": "Unit tests", "command": "pytest"}
    assert found(runner_for(azure, *entries, discover=["*packaging*.yml"])) == {
        "Python": "azure:1",
        "Nightly (2)": "azure:2",
        "nightly (3)": "azure:3",
        "Unit tests (4)": "azure:4",
    }


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("ci/*.yml", ["A"]),
        ("tools/ci/*.yml", ["A"]),
        ("**/*.yml", ["A", "B"]),
        ("tools/ci/**/*.yml", ["A", "B"]),
        ("ci/**", ["A", "B"]),
        ("ci\\gpu\\*", ["B"]),
    ],
)
def test_a_pattern_may_name_folders(azure, pattern, names):
    azure.add("A", "tools/ci/a.yml")
    azure.add("B", "tools/ci/gpu/b.yml")
    assert list(found(runner_for(azure, discover=pattern))) == names


def test_discovery_that_leaves_nothing_to_run_is_an_error(azure, caplog):
    azure.add("Wheels")
    assert "like *.yaml" in complaint(runner_for(azure, discover="*.yaml"))
    assert list(found(runner_for(azure, "Wheels", discover="*.yaml"))) == ["Wheels"]
    assert "like *.yaml" in caplog.text


def test_discovery_takes_only_files_that_exist(azure, tmp_path):
    azure.add("Kept", "ci/kept.yml")
    azure.add("Deleted", "ci/deleted.yml")
    snapshot = snapshot_of(tmp_path, {"ci/kept.yml": ""})
    assert list(found(runner_for(azure, snapshot=snapshot, discover="*.yml"))) == ["Kept"]


def test_discovery_does_not_guess_among_repositories(azure):
    azure.add("Ours")
    azure.add("Theirs", repository="microsoft/other")
    assert "azure.repository" in complaint(runner_for(azure, repository=None, discover="*.yml"))


def test_every_page_is_read_and_only_once(azure):
    azure.page_size = 3
    for number in range(10):
        azure.add(f"Pipeline {number}")
    runner = runner_for(azure, discover="*.yml")
    runner.definitions.check_access()
    assert len(runner.pipelines(None)) == len(runner.pipelines(REVISION)) == 10
    assert kinds_since(azure, 0) == ["list_locations"] + ["list_definitions"] * 4


def test_a_wrong_project_is_a_mistake_in_the_config(azure):
    with pytest.raises(UsageError, match="There is no project Lotos"):
        runner_for(azure, project="Lotos").definitions.check_access()


def test_a_project_may_have_spaces_and_accents(azure):
    azure.project = "Équipe ML"
    runner, pipeline = one_pipeline(azure)
    assert "/%C3%89quipe%20ML/" in runner.start(pipeline, REVISION, (), None).url


def test_a_preview_checks_the_parameters_and_starts_nothing(azure):
    azure.add("Wheels", parameters=("gpu",))
    azure.add("NuGet", parameters=())
    runner = runner_for(azure, *({"name": name, "parameters": {"gpu": True}} for name in ("Wheels", "NuGet")))
    wheels, nuget = runner.pipelines(None)
    azure.scopes = ["vso.build"]
    assert runner.definitions.check_pipeline(wheels, "main") is True
    with pytest.raises(RefusedError, match="Unexpected parameter 'gpu'"):
        runner.definitions.check_pipeline(nuget, "main")
    assert azure.builds == []


@pytest.mark.parametrize(("lacks", "yaml"), [(["pipelines"], "ci/wheels.yml"), ([], None)])
def test_an_old_server_or_a_classic_pipeline_has_no_preview(azure, lacks, yaml):
    azure.lacks = lacks
    runner, pipeline = one_pipeline(azure, yaml=yaml)
    assert runner.definitions.check_pipeline(pipeline, "main") is False


def test_the_shipped_config_pairs_its_consumers_and_sends_no_parameters(azure):
    shipped = shipped_file("pipelines.toml")
    assert load_config(shipped).github.repository == "microsoft/onnxruntime"
    table = tomllib.loads(shipped.read_text(encoding="utf-8"))
    for number, entry in enumerate(table["pipeline"]):
        azure.add(f"Renamed {number}", f"tools/ci_build/github/azure-pipelines/{entry['yaml']}")
    pipelines = runner_for(azure, *table["pipeline"]).pipelines(None)
    assert (len(pipelines), sum(pipeline.has_trigger for pipeline in pipelines)) == (20, 7)
    assert not any(pipeline.config.parameters or "release" in pipeline.config.yaml for pipeline in pipelines)
