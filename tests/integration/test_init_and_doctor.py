import re
from pathlib import Path

import pytest

from orchestrator.config import load_config
from tests.azure.helpers import consumer_yaml
from tests.fakes.server import Fault, Reply
from tests.support import repos
from tests.support.cli import integrate

FOLDER = "tools/ci_build/github/azure-pipelines"
PIPELINES = {
    f"{FOLDER}/py-packaging-pipeline.yml": "jobs:\n- job: Wheels\n  steps:\n"
    "  - script: python onnx_backend_test_series.py",
    f"{FOLDER}/py-package-test-pipeline.yml": consumer_yaml("Python packaging pipeline", alias="wheels"),
    f"{FOLDER}/plugin-npu-pipeline.yml": "steps: []",
    f"{FOLDER}/main-release-pipeline.yml": "extends:\n  template: v1/1ES.Official.PipelineTemplate.yml@other",
}


def init_with(repo, files, *options):
    repos.commit(repo, files if isinstance(files, dict) else dict.fromkeys(files, ""))
    integrate("init", "--repo", repo, *options, expect=0)
    return load_config(repo / "pipelines.toml")


def test_init_writes_the_checkouts_pipelines_and_never_overwrites(world):
    repos.git(world.repo, "remote", "set-url", "origin", "git@github.com:contoso/runtime.git")

    config = init_with(world.repo, PIPELINES)

    plugin, packaging, tests = config.pipelines
    assert (plugin.yaml, plugin.gate, plugin.node_tests) == ("plugin-npu-pipeline.yml", False, False)
    assert (packaging.gate, packaging.node_tests, packaging.node_test_jobs) == (True, True, ("*Wheels*",))
    assert (tests.after, tests.resource) == (packaging.name, "wheels")
    assert (config.github.repository, config.azure.discover) == ("contoso/runtime", ())
    (world.repo / "pipelines.toml").write_text("mine", encoding="utf-8")
    assert "exists already" in integrate("init", "--repo", world.repo, expect=2).stderr
    assert (world.repo / "pipelines.toml").read_text(encoding="utf-8") == "mine"


def test_init_with_a_copy_of_an_older_playbook_has_the_rules(world):
    playbook = Path(__file__).parents[1] / "formats" / "v1" / "onnxruntime.toml"
    assert len(init_with(world.repo, PIPELINES, "--playbook", playbook).pipelines) == 3


def test_doctor_names_what_the_config_lacks_and_what_publishes(world):
    repos.commit(world.repo, PIPELINES)
    world.azure.add("Python", f"{FOLDER}/py-packaging-pipeline.yml")
    world.azure.add("Release", f"{FOLDER}/main-release-pipeline.yml")
    world.configure("Python", "Release")

    said = {check["name"]: check["message"] for check in world.run("doctor", expect=0).json["checks"]}

    assert re.findall(r"[\w-]+\.yml", said["Packaging pipelines"]) == [
        "plugin-npu-pipeline.yml",
        "py-package-test-pipeline.yml",
    ]
    assert "main-release-pipeline.yml" in said["Publishing"]


def test_init_for_onnx_mlir_follows_its_workflows(tmp_path):
    repo = repos.checkout(tmp_path / "mlir", "a" * 40, submodule="third_party/onnx")

    config = init_with(repo, ["utils/gen_onnx_mlir.py", ".github/workflows/build.yml"])

    assert (config.github.repository, config.github.actions, config.azure) == ("onnx/onnx-mlir", True, None)


def checks(outcome):
    return {check["name"]: check["status"] for check in outcome.json["checks"]}


def test_doctor_checks_everything_and_changes_nothing(world):
    world.configure("Linux", ("Tests", "Linux"), tail='[[pipeline]]\nname = "Lint"\ncommand = "make lint"\n')
    refs = repos.git(world.origin, "for-each-ref")

    outcome = world.run("doctor", expect=0)

    assert [name for name, status in checks(outcome).items() if status != "ok"] == ["Before you queue"]
    assert {"Push access", "GitHub", "Azure DevOps", "Linux", "Tests", "Lint"} < checks(outcome).keys()
    assert {request.kind for request in world.azure.writes} == {"preview"}
    assert not world.github.writes and not world.azure.builds
    assert repos.git(world.origin, "for-each-ref") == refs
    assert not (world.repo / ".git" / "integrate").exists()


def test_doctor_lists_every_problem_at_once(world, monkeypatch):
    world.configure("Linux", tail='[[pipeline]]\nname = "Linx"\n')
    monkeypatch.delenv("GITHUB_TOKEN")
    repos.git(world.repo, "remote", "remove", "origin")

    outcome = world.run("doctor", expect=3)

    assert [name for name, status in checks(outcome).items() if status == "failed"] == [
        "Push access",
        "GitHub",
        "Pipelines",
    ]


def test_doctor_finds_a_pipeline_that_would_not_start(world):
    world.configure("Linux")
    world.azure.fail("preview", Fault(Reply({"message": "Unexpected parameter 'cpu'"}, 400)))

    assert "Unexpected parameter" in world.run("doctor", expect=2).stderr


@pytest.mark.parametrize("command", ["init", "doctor"])
def test_init_and_doctor_give_the_next_step_with_no_config(world, command):
    assert integrate(command, "--repo", world.repo, expect=0).stdout.splitlines()[-1].startswith("Next: ")
