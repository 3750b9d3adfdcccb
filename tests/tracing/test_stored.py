"""Tracing tests that onnx keeps in git."""

import json

import numpy as np
import pytest

from orchestrator.playbook import load_playbook
from orchestrator.tracing.answer import NodeRun, answer
from orchestrator.tracing.job import NO_MAIN
from orchestrator.tracing.trials import Trials
from orchestrator.upstream.cases.history import PARTIAL, SHALLOW, History
from tests.support import repos
from tests.support.cli import integrate
from tests.testdata.cases import X, abs_case, case, in_onnx

WRONG, WORSE, RIGHT = [1, 0, 3], [1, 0, 4], [1, 0, 2]
BROKEN = ("two_steps", "unfixed", "rounding_left", "moved", "reverted", "removed", "picked", "half_picked")


def scaled(name, y):
    return case(name, "Abs", {"x": X * 100}, {"y": np.float32(y)})


@pytest.fixture(scope="module")
def onnx(tmp_path_factory):
    repo = repos.init(tmp_path_factory.mktemp("onnx"))

    def commit(subject, **outputs):
        files = {}
        for name, y in outputs.items():
            files |= y if isinstance(y, dict) else abs_case(f"test_{name}", y)
        return repos.commit(repo, {"VERSION_NUMBER": "1.12.0", **in_onnx(files)}, subject)

    commit("Start", fine=RIGHT, noise=scaled("test_noise", [100, 6e-5, 200]), unfixed=RIGHT)
    commit("Break (#1)", **dict.fromkeys(BROKEN, WRONG) | {"rounding_left": scaled("test_rounding_left", X)})
    commit("Restamp (#2)", unfixed=abs_case("test_unfixed", WRONG, opsets={"": 14}))
    model = "node/test_two_steps/model.onnx"
    commit("Other bytes (#3)", two_steps={model: abs_case("test_two_steps")[model] + b"\x22\x00"})
    repos.git(repo, "checkout", "-q", "-b", "rel-1.12.0")
    commit("Squashed picks", picked=WORSE, half_picked=WORSE)
    repos.git(repo, "checkout", "-q", "main")
    commit("Try (#4)", two_steps=WORSE, unfixed=WORSE, reverted=RIGHT, picked=RIGHT, half_picked=WORSE)
    commit("Take back (#5)", reverted=WRONG, picked=WORSE, noise=scaled("test_noise", [100, 0, 200]))
    commit(
        "Fix for @someone (#6)", two_steps=RIGHT, rounding_left=scaled("test_rounding_left", [100, 6e-5, 200])
    )
    commit("Move (#7)", moved=abs_case("test_moved", RIGHT, opsets={"": 999}))
    commit("Remove (#8)", removed=dict.fromkeys(abs_case("test_removed")))
    commit("Also fix (#9)", half_picked=RIGHT)
    return repo


@pytest.fixture(scope="module")
def candidate(onnx, run):
    return run(onnx, "rel-1.12.0")


@pytest.fixture(scope="module")
def traced(candidate):
    return candidate[1]()


def said(commit):
    return commit and (commit.subject if commit.confirmed else f"perhaps {commit.subject}")


@pytest.mark.parametrize(
    ("test", "changed_by", "fixed_by"),
    [
        ("two_steps", "Break (#1)", "Fix for @someone (#6)"),
        ("unfixed", "Break (#1)", None),
        ("rounding_left", "Break (#1)", "Fix for @someone (#6)"),
        ("moved", "Break (#1)", "perhaps Move (#7)"),
        ("reverted", "Break (#1)", None),
        ("removed", "Break (#1)", None),
        ("picked", "Squashed picks", None),
        ("half_picked", "Squashed picks", "Also fix (#9)"),
        ("noise", "Start", None),
    ],
)
def test_each_failure_is_traced_to_its_commits(traced, test, changed_by, fixed_by):
    trace = traced.traces[f"test_{test}"]
    assert (said(trace.changed_by), said(trace.fixed_by)) == (changed_by, fixed_by)


def test_fixes_come_in_mains_order_and_build_only_on_what_is_not_picked(candidate, traced):
    report = candidate[0]
    given = answer(report.onnx, [NodeRun(report.tested, traced.findings)])
    picks = [(it.subject, [before.subject for before in it.builds_on]) for it in given.cherry_pick]
    assert picks == [("Fix for @someone (#6)", ["Try (#4)"]), ("Also fix (#9)", [])]
    assert [it.subject for it in traced.traces["test_half_picked"].already_picked] == ["Try (#4)"]


def test_a_second_trace_runs_nothing(candidate, traced, monkeypatch):
    monkeypatch.setattr(Trials, "_run", None)
    assert candidate[1]() == traced


def test_a_fault_in_tracing_leaves_the_failures_and_publishes_no_path(candidate, traced, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("/home/someone")

    monkeypatch.setattr(History, "versions", fail)
    findings = candidate[1]().findings
    assert [it.test for it in findings.suspects] == [it.test for it in traced.findings.suspects]
    assert "stopped early" in findings.gaps[0]
    assert "someone" not in findings.model_dump_json()
    assert not any(it.trace.fix_searched for it in findings.suspects)


def test_tracing_stops_before_its_pipeline_times_out(candidate, monkeypatch):
    monkeypatch.setenv("INTEGRATE_DEADLINE", "1")
    findings = candidate[1]().findings
    [gap] = findings.gaps
    assert "out of time" in gap
    assert findings.suspects


def clone(onnx, folder, *options):
    repos.git(onnx, "clone", "-q", "--branch", "rel-1.12.0", *options, onnx.as_uri(), str(folder))
    return folder


def test_main_may_be_a_remotes_branch(onnx, run, traced, tmp_path):
    assert run(clone(onnx, tmp_path / "clone"), "rel-1.12.0")[1]() == traced


def test_without_main_no_fix_is_said_to_be_missing(onnx, run, tmp_path):
    traced = run(clone(onnx, tmp_path / "clone", "--single-branch"), "rel-1.12.0")[1]()
    assert traced.findings.gaps == (NO_MAIN,)
    assert said(traced.traces["test_unfixed"].changed_by) == "Break (#1)"
    assert not traced.traces["test_unfixed"].fix_searched


def test_the_end_of_a_shallow_clone_is_never_named(onnx, run, tmp_path):
    traced = run(clone(onnx, tmp_path / "clone", "--depth=1", "--no-single-branch"), "rel-1.12.0")[1]()
    assert traced.findings.gaps == (SHALLOW,)
    assert not any(it.changed_by or it.fixed_by for it in traced.traces.values())


def test_a_partial_clone_says_what_it_lacks(onnx, run, tmp_path):
    repos.git(onnx, "config", "uploadpack.allowFilter", "true")
    traced = run(clone(onnx, tmp_path / "clone", "--filter=blob:none"), "rel-1.12.0")[1]()
    assert traced.findings.gaps == (PARTIAL,)
    assert not traced.traces["test_unfixed"].fix_searched


def test_the_command_gives_the_commits_and_the_answer(onnx):
    done = integrate(
        "conformance", "rel-1.12.0", "--upstream", onnx, "--trace", "--jobs", 1, "--json", expect=1
    )
    results = {it["test"]: it for it in done.json["results"]}
    fix = {"commit": repos.git(onnx, "rev-parse", "main"), "subject": "Also fix (#9)", "confirmed": True}
    assert results["test_half_picked"]["fixed_by"] == fix
    assert results["test_fine"]["changed_by"] is results["test_fine"]["fixed_by"] is None
    assert done.json["answer"]["verdict"] == "no-go"
    assert f"No-go for ONNX 1.12.0 at {done.json['onnx']['commit']}" in " ".join(done.stderr.split())


def test_a_skip_that_the_branch_added_hides_no_bug(onnx, tmp_path):
    def skipping(*names):
        filters = load_playbook("onnxruntime").conformance.filters
        return {filters: json.dumps({"current_failing_tests": [f"^test_{name}_cpu$" for name in names]})}

    repo = repos.checkout(tmp_path / "ort", repos.git(onnx, "rev-parse", "rel-1.12.0"), skipping("unfixed"))
    repos.git(repo, "switch", "-q", "-c", "bump")
    repos.commit(repo, skipping("unfixed", "two_steps"))

    options = ("--repo", repo, "--upstream", onnx, "--match", "fine|unfixed|two_steps", "--jobs", 1)
    options += ("--repro", tmp_path / "bugs")
    given = integrate("conformance", *options, "--trace", "--json", expect=0).json["answer"]

    assert (given["verdict"], given["reason"]) == ("no-go", "1 fix to cherry-pick")
    assert given["cherry_pick"][0]["tests"] == ["test_two_steps"]
    assert [it.name for it in (tmp_path / "bugs").iterdir()] == ["test_two_steps"]


def test_changed_cases_name_the_commits_that_changed_their_meaning(onnx):
    start = repos.git(onnx, "rev-list", "--max-parents=0", "main")
    done = integrate("testdata", "diff", start, "main", "--upstream", onnx, "--json", expect=0)
    cases = {it["name"]: [commit["subject"] for commit in it["commits"]] for it in done.json["cases"]}
    assert cases["node/test_unfixed"] == ["Break (#1)", "Try (#4)"]
    assert "Try (#4)" in done.stderr
