"""The jobs that users copy, run as their CI service would run them."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from orchestrator.services.azure.credentials import ENTRA_SCOPE
from tests.fakes.azure import fails, loses_agent, passes
from tests.integration.conftest import shared_onnx, world
from tests.integration.world import REF, STFT_LOG
from tests.support.cli import integrate
from tests.support.repos import commit, git

__all__ = ["shared_onnx", "world"]

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text(encoding="utf-8"))


def last_step(name):
    jobs = example(name)["jobs"]
    step = (jobs["integrate"] if isinstance(jobs, dict) else jobs[0])["steps"][-1]
    return step.get("run") or step["bash"], step["env"]


def run_script(script, exit_code=0):
    """In place of `integrate` stands a function that prints its arguments. Python starts too slowly."""
    stand_in = f'integrate() {{ printf "%s\\n" "$@"; return {exit_code}; }}\n'
    command = [shutil.which("bash"), "-e", "-c", stand_in + script]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.skipif(sys.platform == "win32", reason="both jobs run on Linux")
@pytest.mark.parametrize("name", ["github-workflow.yml", "azure-pipeline.yml"])
def test_each_run_from_a_fresh_clone_moves_the_integration_on(world, name, monkeypatch):
    world.configure("Packaging", ("Tests", "Packaging"))
    world.azure.polls_to_finish = 0
    world.azure.script("Packaging", loses_agent(), passes())
    world.azure.script("Tests", fails(STFT_LOG), passes())
    commit(world.repo, {"pipelines.toml": world.config.read_bytes()})
    git(world.repo, "push", "-q")
    script, variables = last_step(name)
    azure, bot = world.azure.token, world.github.token("github-actions[bot]")
    values = {
        "ONNX_REF": REF,
        "GITHUB_TOKEN": bot,
        "AZURE_DEVOPS_EXT_PAT": azure,
        "SYSTEM_ACCESSTOKEN": azure,
    }
    for key, value in values.items():
        monkeypatch.delenv(key, raising=False)
        if key in (*variables, "ONNX_REF"):
            monkeypatch.setenv(key, value)

    def run_until(words):
        for _ in range(6):
            clone = world.fresh_clone()
            git(clone, "config", "submodule.cmake/external/onnx.url", str(world.onnx))
            monkeypatch.chdir(clone)
            outcome = integrate(*run_script(script).stdout.splitlines())
            assert outcome.code in (0, 1), outcome.stderr
            if words in world.github.issue.body:
                return
        pytest.fail(f"the issue never said {words}")

    run_until("SignalOpsTest.STFTFloat")
    world.github.tick(world.github.issue, "] Tests")
    run_until("2 passed")

    world.assert_one_of_everything(["Packaging", "Tests"])
    assert [build.attempts for build in world.azure.builds] == [2, 2]
    assert [run_script(script, code).returncode for code in (0, 1, 2, 3)] == [0, 0, 1, 1]


def test_the_workflow_pushes_and_opens_the_pull_request_with_a_token_that_starts_workflows():
    app, checkout, *_, last = example("github-workflow.yml")["jobs"]["integrate"]["steps"]
    assert (
        checkout["with"]["token"]
        == last["env"]["GITHUB_TOKEN"]
        == f"${{{{ steps.{app['id']}.outputs.token }}}}"
    )
    assert {
        app["with"][f"permission-{name}"] for name in ("contents", "issues", "pull-requests", "actions")
    } == {"write"}


def test_the_workflow_can_log_in_through_entra():
    job = example("github-workflow.yml")["jobs"]["integrate"]
    *_, login, token, _ = job["steps"]
    assert job["permissions"] == {"id-token": "write"}
    assert login["uses"].startswith("azure/login@") and "creds" not in login["with"]
    assert login["if"] == token["if"] and ENTRA_SCOPE.removesuffix("/.default") in token["run"]


def test_neither_schedule_lets_two_runs_overlap():
    workflow, pipeline = example("github-workflow.yml"), example("azure-pipeline.yml")
    assert workflow["concurrency"] == {"group": "integrate-onnx"}
    assert pipeline["lockBehavior"] == "runLatest"
    first, second = map(int, pipeline["schedules"][0]["cron"].split()[0].split(","))
    assert int(pipeline["jobs"][0]["timeoutInMinutes"]) < min(second - first, first + 60 - second)
