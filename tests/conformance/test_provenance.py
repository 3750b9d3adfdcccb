"""What was tested, and whether that is the branch's build."""

from types import SimpleNamespace

import pytest

from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.installed import compare_with_checkout
from orchestrator.conformance.model import Result, Runtime
from orchestrator.conformance.not_counted import needing_other_schemas, only_installed
from orchestrator.conformance.provenance import Provenance
from orchestrator.git import Repository, Snapshot
from orchestrator.project import open_checkout
from orchestrator.report.model import PipelineRow, Report
from orchestrator.upstream.schemas import Schema, Schemas
from tests.support import repos


def provenance(**changes):
    facts = {
        "runtime_version": "1.27.0", "runtime_commit": "abc1234", "build": "branch", "onnx_version": "1.23.0",
        "onnx_commit": "f" * 40, "is_pinned": True, "tests_run": 1500, "tests_in_all": 1800,
    }  # fmt: skip
    return Provenance(**facts | changes)


def test_the_branchs_build_is_told_by_the_commit_that_the_runtime_reports(tmp_path):
    repo = repos.checkout(tmp_path / "ort", "1" * 40, {"VERSION_NUMBER": "1.27.0\n"})
    project = open_checkout(repo, "onnxruntime")
    base = repos.git(repo, "rev-parse", "HEAD")
    bump = repos.commit(repo, {"cmake/deps.txt": "onnx"})
    skips = repos.commit(repo, {project.playbook.conformance.filters: "{}"})
    expected = {
        ("1.27.0", skips[:7]): "branch",
        ("1.27.0", bump[:9]): "branch",
        ("1.27.0", base[:7]): "older",
        ("1.27.0.dev1", "0123abc"): "other",
        ("1.9.0", "0123abc"): "older",
        ("1.9.0", None): "older",
        ("unknown", None): "unknown",
    }
    for (version, commit), build in expected.items():
        runtime = Runtime(version=version, commit=commit, python="", location="", bits=64)
        assert compare_with_checkout(runtime, project) == build, (version, commit)


def test_a_build_from_before_the_pin_moved_is_older_also_where_git_ignores_the_submodule(tmp_path):
    repo = repos.checkout(tmp_path / "ort", "1" * 40)
    built = repos.git(repo, "rev-parse", "HEAD")
    repos.commit(repo, {}, gitlinks={repos.SUBMODULE: "2" * 40})
    repos.git(repo, "config", f"submodule.{repos.SUBMODULE}.ignore", "all")
    runtime = Runtime(version="1.27.0", commit=built, python="", location="", bits=64)

    assert compare_with_checkout(runtime, open_checkout(repo, "onnxruntime")) == "older"


def test_the_branchs_build_on_the_pinned_tests_is_no_advice():
    facts = ("1,500 of the 1,800", "1.23.0 (ffffffffff)", "branch's build", "1.27.0", "abc1234", "CPU")
    assert all(fact in provenance().note for fact in facts)
    assert "advice" not in provenance().note
    assert not provenance().caution


@pytest.mark.parametrize(
    "changes", [{"build": "other"}, {"build": "unknown"}, {"is_pinned": False}, {"substitute": "1.23.0"}]
)
def test_anything_else_is_advice(changes):
    assert provenance(**changes).note.startswith("advice only: ")


def test_tests_that_another_onnx_built_are_not_called_the_commits():
    tests = provenance(substitute="1.23.1").tests
    assert "installed onnx 1.23.1" in tests and "ffffffffff" not in tests


def test_a_test_that_only_the_installed_onnx_has_is_told_apart(tmp_path):
    scripts = "backend/test/case/node"
    onnx = repos.init(tmp_path)
    old = b'make_node("Abs"), expect(name="test_abs"), expect(name=f"test_abs_{kind}")'
    commit = repos.commit(onnx, {f"onnx/{scripts}/__init__.py": "", f"onnx/{scripts}/abs.py": old})
    sources = {f"{scripts}/abs.py": old + b'name="test_abs_empty"', f"{scripts}/novel.py": b'"Novel"'}
    ops = {"test_abs": "Abs", "test_abs_int8": "Abs", "test_abs_empty_expanded": "Abs", "test_n": "Novel"}
    results = [Result(test=test, op=op, outcome="fail") for test, op in ops.items()]
    found = only_installed(results, SimpleNamespace(sources=sources), Snapshot(Repository(onnx), commit))
    assert found == {"test_abs_empty_expanded", "test_n"}


def test_a_cause_is_advice_until_another_kind_of_run_shows_it():
    runs = {"Wheel": provenance(build="other"), "Build": provenance(), "Linux": None}
    rows = [PipelineRow(name=name, key=name, state="failed", tested=run) for name, run in runs.items()]
    caution = Report.model_construct(pipelines=rows).caution_for
    assert "Advice only" in caution(SimpleNamespace(pipelines=["Wheel"]))
    assert not any(caution(SimpleNamespace(pipelines=["Wheel", other])) for other in ("Build", "Linux"))


def test_no_kernel_is_asked_for_a_version_that_only_the_installed_onnx_has():
    gaps = {f"test_{version}": KernelGap(op="Cast", version=version, lack="version") for version in (25, 28)}
    results = [Result(test=test, outcome="fail", kernel=gap) for test, gap in gaps.items()]
    assert needing_other_schemas(results, Schemas([Schema("ai.onnx", "Cast", 25)])) == {"test_28"}
