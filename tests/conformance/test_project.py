"""The project's filter and override files: read, written and audited."""

import json

import numpy as np
import pytest

from orchestrator.conformance.running import NodeRunner
from orchestrator.playbook import load_playbook
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx

RULES = load_playbook("onnxruntime").conformance
FILTERS = """{
    // Tests that fail for now.
    "current_failing_tests": [
        "^test_abs_cpu$", // passes by now
        "^test_abs_cuda",
        "^test_gone",
        "^test_model",
        ["opset99", "^test_fine"],
        ["opset1[0-9]", "^test_noise_skipped"],
        "^test_novel_skipped" // the last one
    ],
    "current_failing_tests_DNNL": ["^test_fine", "^test_fine$"],
    "failing_permanently": []
}
"""
OVERRIDES = """{
    "rtol_default": 1e-3,
    "atol_default": 1e-5,
    "atol_overrides": {
        "test_noise_allowed": 1e-3,
        "test_noise_grown": 2e-5 // was enough once
    },
    "rtol_overrides": {}
}
"""


def noisy(name):
    return case(name, "Abs", {"x": X * 100}, {"y": np.float32([100, 6e-5, 200])})


def novel(name):
    return case(name, "Novel", {"x": X}, {"y": X})


def load_like_the_project(path):
    with path.open(encoding="utf-8") as file:
        return json.loads("".join(line.partition("//")[0] for line in file))


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    onnx = repos.init(tmp_path_factory.mktemp("onnx"))
    files = (
        abs_case()
        | abs_case("test_fine")
        | abs_case("test_model", kind="simple")
        | novel("test_novel_skipped")
    )
    files |= novel("test_cast_FLOAT16") | noisy("test_noise_allowed") | noisy("test_noise_skipped")
    repos.onnx_release(onnx, "1.11.0", in_onnx(files))
    added = noisy("test_noise_grown") | noisy("test_noise_new") | novel("test_novel.1")
    added |= abs_case("test_future", ir=999) | abs_case("test_fine", opsets={"": 14})
    repos.onnx_release(onnx, "1.12.0", in_onnx(added))
    repos.onnx_release(onnx, "1.13.0", in_onnx(abs_case("test_loose", [1, 0, 2.5])))
    return onnx


@pytest.fixture
def repo(upstream, tmp_path):
    pinned = repos.git(upstream, "rev-parse", "v1.11.0")
    return repos.checkout(tmp_path / "ort", pinned, {RULES.filters: FILTERS, RULES.overrides: OVERRIDES})


@pytest.fixture
def conformance(repo, upstream):
    common = ("--repo", repo, "--upstream", upstream, "--jobs", 1, "--json")

    def run(*arguments, match="test", expect):
        return integrate("conformance", *arguments, "--match", match, *common, expect=expect).json

    return run


def outcomes(report):
    return {each["test"].removeprefix("test_"): each["outcome"] for each in report["results"]}


def test_the_pinned_onnx_is_tested_as_the_projects_runner_would(conformance):
    assert outcomes(conformance(expect=0)) == {
        "abs": "skipped", "cast_FLOAT16": "skipped", "fine": "pass",
        "noise_allowed": "pass", "noise_skipped": "skipped", "novel_skipped": "skipped",
    }  # fmt: skip


def test_no_filters_ignores_both_files(conformance, repo):
    (repo / RULES.filters).write_text("broken", encoding="utf-8")
    found = outcomes(conformance("--no-filters", expect=1))
    assert (found["abs"], found["noise_allowed"], found["cast_FLOAT16"]) == ("pass", "fail", "fail")


def test_skipping_all_that_was_chosen_is_no_pass(conformance):
    assert "line 4" in conformance(match="test_abs", expect=2)["error"]["cause"]


def test_changed_takes_what_the_bump_added_or_restamped(conformance):
    found = outcomes(conformance("1.12.0", "--changed", expect=1))
    assert list(found) == ["fine", "future", "noise_grown", "noise_new", "novel.1"]


def test_write_prefers_a_tolerance_and_changes_nothing_the_second_time(conformance, repo):
    assert not conformance("1.12.0", "--write", "--dry-run", expect=1)["written"]
    assert not repos.git(repo, "status", "--porcelain", "--", "onnxruntime")

    assert conformance("1.12.0", "--write", expect=1)["written"]
    overrides, filters = (repo / path for path in (RULES.overrides, RULES.filters))
    written = overrides.read_text(encoding="utf-8"), filters.read_text(encoding="utf-8")
    assert load_like_the_project(overrides) == {
        "rtol_default": 1e-3,
        "atol_default": 1e-5,
        "atol_overrides": {"test_noise_allowed": 1e-3, "test_noise_grown": 1e-4, "test_noise_new": 1e-4},
        "rtol_overrides": {},
    }
    assert '"test_noise_grown": 1e-4, // was enough once\n' in written[0]
    assert load_like_the_project(filters)["current_failing_tests"][-1] == r"^test_novel\.1_(cpu|cuda)$"
    [added] = [
        line for line in written[1].splitlines(keepends=True) if "// onnx 1.12.0, missing-kernel: " in line
    ]
    assert written[1].replace(added, "") == FILTERS.replace('" // the last', '", // the last')

    # What only this runtime cannot load is not hidden from the project's builds.
    again = conformance("1.12.0", "--write", expect=1)
    assert [name for name, outcome in outcomes(again).items() if outcome == "fail"] == ["future"]
    assert (
        conformance("1.12.0", "--write", "--no-filters", expect=1)["amendments"] == again["amendments"] == []
    )
    assert (overrides.read_text(encoding="utf-8"), filters.read_text(encoding="utf-8")) == written


def test_write_keeps_the_cpp_list_in_step_and_warns_of_an_older_runtime(repo, upstream):
    source = 'int main() {\r\n  std::set<BrokenTest> broken_tests = {\r\n    {"mnist", "old"}};\r\n}\r\n'
    repos.commit(repo, {RULES.cpp_skips[1]: source.encode(), "VERSION_NUMBER": "99.0.0\n"})
    common = ("--match", "loose|novel|noise_new|noise_skipped", "--repo", repo, "--upstream", upstream)
    run = integrate("conformance", "1.13.0", "--write", *common, "--jobs", 1, expect=1)
    lines = (repo / RULES.cpp_skips[1]).read_bytes().decode().split("\r\n")
    assert [line.split('"')[1] for line in lines[2:4]] == ["loose", "noise_skipped"]
    assert "\r\n".join(lines[:2] + lines[4:]) == source
    assert "--write may skip" in " ".join(run.stderr.split())
    assert "Nothing to write" in integrate("conformance", "1.13.0", "--write", *common, expect=0).stdout


def test_no_filters_writes_no_skip_for_a_test_that_an_override_lets_pass(conformance, repo):
    overrides = OVERRIDES.replace('"rtol_overrides": {}', '"rtol_overrides": {"test_loose": 0.5}')
    (repo / RULES.overrides).write_text(overrides, encoding="utf-8")
    report = conformance("1.13.0", "--write", "--no-filters", match="loose", expect=1)
    assert (outcomes(report), report["amendments"]) == ({"loose": "fail"}, [])


def test_write_with_nothing_to_add_does_not_advise_write(repo, upstream):
    options = ("--write", "--no-filters", "--match", "novel", "--repo", repo, "--upstream", upstream)
    assert "Next: leave --no-filters out" in integrate("conformance", *options, expect=1).stdout


def test_node_test_commands_use_the_upstream_of_the_integration(repo, upstream, monkeypatch):
    monkeypatch.chdir(repo)
    integrate("bump", "1.13.0", "--upstream", upstream, expect=0)

    assert integrate("conformance", "--match", "fine", "--json", expect=0).json["counts"]["pass"] == 1
    assert integrate("testdata", "diff", "1.12.0", "1.13.0", "--json", expect=0).json["cases"]


def test_a_project_without_filter_files_is_not_told_to_write_them(tmp_path, upstream):
    pinned = repos.git(upstream, "rev-parse", "HEAD")
    mlir = repos.checkout(tmp_path / "mlir", pinned, submodule="third_party/onnx")
    options = ("--match", "noise", "--playbook", "onnx-mlir", "--repo", mlir, "--upstream", upstream)

    assert "In a checkout that" in integrate("conformance", *options, expect=1).stdout


def test_an_edit_made_while_the_tests_run_is_not_written_over(conformance, repo, monkeypatch):
    run, edited = NodeRunner.run, FILTERS.replace("for now", "until Monday")

    def examine_while_someone_edits(*arguments):
        (repo / RULES.filters).write_text(edited, encoding="utf-8")
        return run(*arguments)

    monkeypatch.setattr(NodeRunner, "run", examine_while_someone_edits)
    assert "was changed while" in conformance("1.12.0", "--write", expect=2)["error"]["cause"]
    assert (repo / RULES.filters).read_text(encoding="utf-8") == edited
    assert (repo / RULES.overrides).read_text(encoding="utf-8") == OVERRIDES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_saved_on_windows_is_read_and_written_so_that_the_loader_takes_it(conformance, repo, encoding):
    filters = repo / RULES.filters
    filters.write_bytes(FILTERS.replace("Tests", "Tésts").replace("\n", "\r\n").encode(encoding))
    found = outcomes(conformance("1.12.0", "--write", match="novel", expect=1))
    assert found == {"novel.1": "fail", "novel_skipped": "skipped"}
    assert len(load_like_the_project(filters)["current_failing_tests"]) == 8
    written = filters.read_bytes()
    assert written.count(b"\n") == written.count(b"\r\n")
    assert "Tésts".encode() in written


def test_without_an_override_file_noise_is_skipped_on_the_cpu_alone(conformance, repo):
    repos.commit(repo, {RULES.overrides: None})
    [edit] = conformance("1.12.0", "--write", match="noise_new", expect=1)["amendments"]
    assert edit["pattern"] == "^test_noise_new_cpu$"


def test_the_audit_lists_stale_skips_and_removes_none(conformance, repo):
    report = conformance("--audit", expect=0)
    assert [(each["line"], each["pattern"], each["finding"]) for each in report["audit"]] == [
        (4, "^test_abs_cpu$", "passes"),
        (6, "^test_gone", "matches-nothing"),
        (9, "^test_noise_skipped", "passes-with-tolerance"),
        (12, "^test_fine$", "matches-nothing"),
    ]
    assert outcomes(report)["abs"] == "skipped"
    assert (repo / RULES.filters).read_text(encoding="utf-8") == FILTERS
