"""Which code of onnx may run, and with which variables."""

import pytest

from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.upstream.source import Upstream
from orchestrator.upstream.trust import allowed_environment, may_run
from tests.support import repos


def test_only_listed_variables_without_a_secret_are_passed_on(monkeypatch):
    passed = {"CUDA_VISIBLE_DEVICES": "1", "ORT_DISABLE_FLASH_ATTENTION": "1", "MY_SDK_ROOT": "sdk"}
    withheld = {
        "AZURE_CLIENT_SECRET": "a", "UNHEARD_OF": "b", "SSH_AUTH_SOCK": "c", "NVIDIA_API_KEY": "d",
        "MY_SDK_FEED": "https://me:e@example.com", "CMAKE_GENERATOR": "Ninja",
    }  # fmt: skip
    for name, value in {**passed, **withheld, "INTEGRATE_PASS_ENV": "OTHER, my_sdk_*"}.items():
        monkeypatch.setenv(name, value)

    assert Interpreter().environment().keys() & {*passed, *withheld} == passed.keys()
    assert allowed_environment("CMAKE_*").keys() & withheld.keys() == {"CMAKE_GENERATOR"}


@pytest.fixture
def onnx(tmp_path):
    root = repos.init(tmp_path / "onnx")
    repos.commit(root, {"a": "a"})
    repos.git(root, "switch", "-qc", "idea")
    repos.commit(root, {"a": "b"})
    return Upstream(str(root))


def test_a_commit_off_main_and_the_releases_runs_only_when_asked_for(onnx):
    main, idea = map(onnx.repository.commit_of, ("main", "idea"))
    assert [may_run(onnx, commit, asked=False) for commit in (main, idea, "f" * 40)] == [True, False, False]
    assert may_run(onnx, idea, asked=True)
    repos.git(onnx.repository.path, "branch", "rel-1.0.0")
    assert may_run(onnx, idea, asked=False)


@pytest.mark.parametrize(
    ("address", "runs"),
    [
        ("https://github.com/onnx/onnx.git", True),
        ("git@github.com:onnx/onnx", True),
        ("https://github.com/someone/onnx.git", False),
        ("https://example.com/github.com/onnx/onnx.git", False),
    ],
)
def test_a_forks_main_is_not_onnxs(onnx, address, runs):
    onnx.location, onnx.is_local = address, False  # as if cloned from there: nothing is fetched
    assert may_run(onnx, onnx.repository.commit_of("main"), asked=False) is runs
