"""Runtimes that misbehave, and environments that are not the tool's."""

import os
import venv
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from orchestrator.conformance import job, pool
from orchestrator.conformance.process import Worker
from orchestrator.upstream.cases.interpreter import Interpreter
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx

# Every op is Identity to this runtime, and some test names upset it.
FAKE_RUNTIME = """
import os, time, types
print("noise at import")
__version__ = "0.0.1"
SessionOptions = types.SimpleNamespace
GraphOptimizationLevel = types.SimpleNamespace(ORT_DISABLE_ALL=0)

class InferenceSession:
    def __init__(self, model, options, providers):
        assert "GITHUB_TOKEN" not in os.environ
        os.write(1, b"noise from C++")
        if b"crash" in model:
            os._exit(7)
        if b"hang" in model:
            time.sleep(600)

    def run(self, names, feeds):
        return list(feeds.values())
"""
FAKE_PROVIDERS = """
import json, pathlib
get_available_providers = lambda: ["CUDAExecutionProvider", "QNNExecutionProvider", "CPUExecutionProvider"]

class InferenceSession(InferenceSession):
    __init__ = lambda self, model, options, providers, enable_fallback: None
    disable_fallback = lambda self: None
    get_providers = lambda self: ["CUDAExecutionProvider", "CPUExecutionProvider"]

    def end_profiling(self):
        node = {"args": {"op_name": "Identity", "provider": "CUDAExecutionProvider"}}
        pathlib.Path("profile.json").write_text(json.dumps([{"name": "model_run"}, node]))
        return "profile.json"
"""
IDENTITIES = ["test_a", "test_b_crash", "test_c", "test_d_hang", "test_e", "test_f"]


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    files = abs_case() | abs_case("test_wrong", [1, 0, 3])
    for name in IDENTITIES:
        files |= case(name, "Identity", {"x": X}, {"y": X})
    repos.onnx_release(onnx, "1.12.0", in_onnx(files))
    repos.onnx_release(onnx, "9.0.0", {"onnx/reference/__init__.py": ""})
    return onnx


@pytest.fixture
def environment(tmp_path):
    """A virtual environment with numpy, and neither onnx nor the tool. Returns its packages' folder."""
    venv.create(tmp_path / "my env", symlinks=os.name != "nt")
    packages = next((tmp_path / "my env").rglob("site-packages"))
    (packages / "numpy.pth").write_text(
        f"import sys; sys.path.append({str(Path(np.__file__).parents[1])!r}); import numpy; sys.path.pop()\n",
        encoding="utf-8",
    )
    return packages


def test_a_crash_or_a_hang_costs_one_test_and_a_wrong_kernel_is_only_a_disagreement(
    upstream, environment, monkeypatch
):
    (environment / "onnxruntime.py").write_text(FAKE_RUNTIME, encoding="utf-8")
    monkeypatch.setenv("GITHUB_TOKEN", "never-for-workers")
    options = ("--python", "my env", "--timeout", 3, "--jobs", 1, "--match", r"^test_(abs|[a-f](_\w+)?)$")
    report = integrate("conformance", "1.12.0", "--upstream", upstream, *options, "--json", expect=1).json
    assert report["runtime"]["version"] == "0.0.1"
    assert {each["test"]: each["cause"] for each in report["results"]} == dict.fromkeys(IDENTITIES) | {
        "test_abs": "disagreement", "test_b_crash": "crash", "test_d_hang": "timeout",
    }  # fmt: skip
    assert "exit code 7" in report["results"][2]["evidence"]


def test_a_source_folder_in_the_working_directory_is_not_the_runtime(upstream, tmp_path, monkeypatch):
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime" / "__init__.py").write_text("raise ImportError('sources')", encoding="utf-8")
    monkeypatch.setattr(pool, "Worker", Worker)  # a kept one was started elsewhere
    monkeypatch.setenv("PYTHONPATH", f".{os.pathsep}")
    run = integrate("conformance", "1.12.0", "--upstream", upstream, "--match", "test_abs_cpu", expect=0)
    assert "1 test: 1 passed." in run.stdout


@pytest.mark.usefixtures("environment")
def test_an_environment_without_the_runtime_says_so(upstream):
    run = integrate(
        "conformance", "1.12.0", "--upstream", upstream, "--python", "my env", "--match", "a", expect=2
    )
    assert "No module named 'onnxruntime'" in run.stderr


@pytest.mark.skipif("AzureExecutionProvider" not in onnxruntime.get_available_providers(), reason="needs it")
def test_a_node_that_fell_back_to_the_cpu_is_no_pass(upstream):
    """This provider has no kernel and no code that connects anywhere."""
    options = ("--provider", "azure", "--match", "^test_abs$", "--jobs", 1, "--json")
    report = integrate("conformance", "1.12.0", "--upstream", upstream, *options, expect=1).json
    [result] = report["results"]
    assert (result["cause"], result["kernel"]["op"], result["kernel"]["provider"]) == (
        "cpu-fallback",
        "Abs",
        "Azure",
    )
    assert "Abs fell back" in result["evidence"]
    assert report["tested"]["provider"] == "AzureExecutionProvider"


def test_a_provider_passes_what_it_ran_and_is_an_error_if_it_does_not_start(upstream, environment):
    (environment / "onnxruntime.py").write_text(FAKE_RUNTIME + FAKE_PROVIDERS, encoding="utf-8")
    command = ("conformance", "1.12.0", "--upstream", upstream, "--python", "my env", "--jobs", 1)
    assert "1 passed" in integrate(*command, "--match", "^test_c$", "--provider", "cuda", expect=0).stdout
    assert "does not start" in integrate(*command, "--match", "a", "--provider", "QNN", expect=2).stderr


def test_without_the_extra_the_message_names_it():
    error = job._no_runtime(Interpreter(), "ModuleNotFoundError: No module named 'onnxruntime'")
    assert "[onnxruntime] extra" in error.next_step


def test_a_reference_older_than_the_tests_is_not_used(upstream):
    report = integrate(
        "conformance", "9.0.0", "--upstream", upstream, "--match", "wrong", "--json", expect=1
    ).json
    assert (report["reference"], report["results"][0]["cause"]) == (None, "undecided")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("1.12.0", "--match", "test_abz"), "Did you mean 'test_abs'"),
        (("1.12.0", "--match", "("), "no regular expression"),
        (("1.12.0", "--match", "(a{9999}){9999}"), "repeats too often"),
        (("1.12.0", "--python", "nowhere"), "not a program"),
        (("1.12.0", "--timeout", "0"), "above zero"),
        (("1.12.0", "--provider", "abacus"), "CPUExecutionProvider"),
        (("1.12.0", "--write"), "no checkout"),
        (("1.12.0", "--changed"), "--from REF"),
        (("9.0.0", "--from", "1.12.0"), "No test ran"),
        ((), "Name a REF"),
    ],
)
def test_bad_usage_is_an_error_and_never_a_pass(upstream, arguments, message):
    assert (
        message in integrate("conformance", *arguments, "--upstream", upstream, "--jobs", 1, expect=2).stderr
    )


@pytest.mark.parametrize(
    ("options", "roles"),
    [
        (("--match", "^test_(abs|c|e)$"), ["runtime"]),
        (("--match", "^test_(abs|c|e)$", "--jobs", 2), ["runtime", "runtime"]),
        (("--match", "^test_abs$", "--jobs", 2), ["runtime"]),
        ((), ["runtime", "reference"]),
    ],
)
def test_only_the_workers_that_a_run_needs_are_started(upstream, monkeypatch, options, roles):
    started, start = [], pool.Worker

    def start_and_count(interpreter, role, *more, **named):
        started.append(role)
        return start(interpreter, role, *more, **named)

    monkeypatch.setattr(pool, "Worker", start_and_count)
    integrate("conformance", "1.12.0", "--upstream", upstream, *options)

    assert started == roles
