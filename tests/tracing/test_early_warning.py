"""The scheduled run on onnx's main."""

import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import yaml

from orchestrator.conformance.model import Result
from orchestrator.errors import UsageError
from orchestrator.tracing.since import news_since, read_earlier_run
from tests.support import repos
from tests.testdata.cases import X, abs_case, in_onnx

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "onnx-main-workflow.yml"


@pytest.mark.skipif(sys.platform == "win32", reason="the job runs on Linux")
def test_the_scheduled_job_fails_only_for_what_is_new(tmp_path):
    steps = yaml.safe_load(EXAMPLE.read_text(encoding="utf-8"))["jobs"]["integrate"]["steps"]
    [script] = [step["run"] for step in steps if "integrate conformance" in step.get("run", "")]
    [kept] = {step["with"]["path"] for step in steps if "actions/cache" in step.get("uses", "")}
    onnx, cache = repos.init(tmp_path / "onnx"), tmp_path / "cache"
    released = repos.onnx_release(onnx, "1.12.0", in_onnx(abs_case() | abs_case("test_old", y=X)))
    project = repos.checkout(tmp_path / "ort", released)
    cache.mkdir()

    def night(name, *, can_start=True):
        machine = shutil.copytree(cache, tmp_path / name)
        for source, folder in ((project, "project"), (onnx, "onnx")):
            repos.git(machine, "clone", "-q", str(source), folder)
        if can_start:
            (machine / "onnx-main" / "bin").mkdir(parents=True)
            (machine / "onnx-main" / "bin" / "python").symlink_to(sys.executable)
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        environment = {**os.environ, "PATH": path, "INTEGRATE_CACHE_DIR": str(machine / "empty")}
        command = [shutil.which("bash"), "-e", "-c", script]
        job = subprocess.run(
            command, cwd=machine, env=environment, capture_output=True, text=True, check=False
        )
        shutil.copy(machine / kept, cache)
        return job, json.loads((cache / kept).read_text(encoding="utf-8"))

    job, first = night("first")
    assert (job.returncode, first["since"]["new"]) == (1, ["test_old"])

    job, unchanged = night("broken", can_start=False)
    assert (job.returncode, unchanged) == (2, first)

    culprit = repos.commit(onnx, in_onnx(abs_case(y=X)), "Break Abs (#7)")
    job, second = night("second")
    assert (job.returncode, second["since"]["new"]) == (1, ["test_abs"])
    assert second["results"][0]["changed_by"]["commit"] == culprit
    assert "New failures (1): test_abs" in job.stderr

    job, third = night("third")
    assert (job.returncode, third["since"]["still_failing"]) == (0, ["test_abs", "test_old"])


def test_news_tells_a_fix_from_a_skip_and_a_new_cause_from_an_old_one():
    def failed(test, cause="tolerance", **more):
        return Result(test=test, outcome="fail", cause=cause, **more)

    before = [failed(name).model_dump() for name in ("same", "worse", "fixed", "skipped", "gone")]
    now = [
        *(failed("same"), failed("worse", "crash"), failed("future", "unsupported-opset", untestable=True)),
        *(Result(test="fixed", outcome="pass"), Result(test="skipped", outcome="skipped")),
    ]
    path = Path("last.json")
    path.write_text(json.dumps({"onnx": {"commit": "a"}, "results": before}), encoding="utf-8")
    assert news_since(read_earlier_run(path), now).model_dump() == {
        "onnx_commit": "a",
        "new": ("worse",),
        "newly_untestable": ("future",),
        "fixed": ("fixed",),
        "no_longer_run": ("skipped", "gone"),
        "still_failing": ("same",),
    }


def test_the_last_run_may_be_saved_by_powershell_and_must_be_a_run():
    path = Path("last.json")
    path.write_text('{"onnx": {"commit": "a"}, "results": []}', encoding="utf-16")
    assert read_earlier_run(path).onnx_commit == "a"
    path.write_text("", encoding="utf-8")
    with pytest.raises(UsageError, match="not the output"):
        read_earlier_run(path)


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ("{}", "'results'"),
        ('[{"test": "a", "outcome": "pass"}, {"test": "b", "outcome": "Fail"}]', "result 2"),
        ('[{"test": 1, "outcome": "fail"}]', "result 1"),
        ("[\n,]", "line 2"),
        pytest.param("[" * 100_000, "nested", id="deep"),
        pytest.param(f"[{'[],' * 3_000_000}[]]", "too many", id="wide"),
    ],
)
def test_a_run_with_other_results_is_refused_with_the_cause(results, cause):
    Path("last.json").write_text(f'{{"onnx": {{"commit": "a"}}, "results": {results}}}', encoding="utf-8")
    with pytest.raises(UsageError, match=cause):
        read_earlier_run(Path("last.json"))


def test_of_a_large_run_only_the_failures_are_held():
    results = [
        Result(test=f"test_{number}", outcome="pass" if number else "fail").model_dump()
        for number in range(5000)
    ]
    size = Path("last.json").write_text(json.dumps({"onnx": {"commit": "a"}, "results": results}), "utf-8")
    tracemalloc.start()
    try:
        earlier = read_earlier_run(Path("last.json"))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert earlier.failures == {"test_0": None}
    assert held < size / 2
