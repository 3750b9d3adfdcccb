import pytest

from orchestrator.config import load_config
from orchestrator.files import shipped_file
from tests.fakes.server import Fault, Reply
from tests.support import repos
from tests.support.cli import integrate

SHIPPED = load_config(shipped_file("pipelines.toml"))


def init_with(repo, files):
    repos.commit(repo, dict.fromkeys(files, ""))
    integrate("init", "--repo", repo, expect=0)
    return load_config(repo / "pipelines.toml")


def test_init_writes_todays_pipelines_and_never_overwrites(world):
    assert init_with(world.repo, [f"ci/{pipeline.yaml}" for pipeline in SHIPPED.pipelines]) == SHIPPED

    (world.repo / "pipelines.toml").write_text("mine", encoding="utf-8")
    assert "exists already" in integrate("init", "--repo", world.repo, expect=2).stderr
    assert (world.repo / "pipelines.toml").read_text(encoding="utf-8") == "mine"


def test_init_in_an_older_checkout_keeps_what_exists_and_discovers_the_rest(world):
    repos.git(world.repo, "remote", "set-url", "origin", "git@github.com:contoso/runtime.git")

    config = init_with(world.repo, ["ci/py-packaging-pipeline.yml", "ci/npm-packaging-pipeline.yml"])

    assert [pipeline.yaml for pipeline in config.pipelines] == ["py-packaging-pipeline.yml"]
    assert config.azure.discover
    assert config.github.repository == "contoso/runtime"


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
