"""The old kernels on the new versions' node tests, and what `integrate kernels` makes of that."""

import os
import venv

import pytest

from orchestrator.conformance import released
from orchestrator.conformance.filters import DEFAULT_TOLERANCE
from orchestrator.conformance.process import Registration, RunFailure
from orchestrator.conformance.released import Outcome, judge
from orchestrator.conformance.restamping import Restamped
from orchestrator.conformance.suite import NodeTest
from orchestrator.git import Snapshot
from orchestrator.kernels.evidence import Experiment
from orchestrator.kernels.experiments import try_old_kernels
from orchestrator.kernels.model import KernelsSummary
from orchestrator.playbook import load_playbook
from orchestrator.project import open_project
from orchestrator.upstream.schemas import SchemaKey
from tests.kernels.runtime import CPU, cpu_kernels, labels
from tests.kernels.tried import NEW, OLD, RUNTIME, version_file
from tests.refresh.helpers import on_main, refresh
from tests.testdata.cases import abs_case

KERNELS = cpu_kernels(Abs=6, DepthToSpace=1, Floor=6, Neg=6, Sign=9)


def experiments(checkout, *wanted):
    project = open_project(checkout.path, None, str(checkout.onnx))
    tree = Snapshot(project.repository, project.repository.head())
    return try_old_kernels(project, tree, project.onnx_at(OLD), project.onnx_at(NEW), wanted)


def without_a_runtime(monkeypatch):
    monkeypatch.setattr(released, "runtime_files", lambda interpreter: None)


def test_each_test_gets_its_outcome_and_a_second_run_starts_no_worker(tried_runtime, monkeypatch):
    checkout = tried_runtime({**KERNELS, **version_file(1)})
    wanted = "Abs-13", "DepthToSpace-11", "Floor-13", "Neg-13", "Sign-13"

    found = experiments(checkout, *wanted)
    monkeypatch.setattr(released, "Workers", None)

    assert experiments(checkout, *wanted) == found
    abs_, depth, floor, _, _ = found.values()
    assert [it.suggested for it in found.values()] == ["reuse", "defer", "reuse", "defer", None]
    assert (abs_.same, abs_.new_type) == (("test_abs",), ("test_abs_bfloat16",))
    assert (abs_.no_evidence, floor.no_evidence) == (("test_abs_odd",), ("test_floor_odd",))
    assert (depth.same, depth.wrong_values) == (("test_depth_dcr",), ("test_depth_crd",))
    for words in ("test_depth_crd", f"onnxruntime {RUNTIME}", "newer than the checkout"):
        assert words in depth.evidence


@pytest.mark.parametrize(("overrides", "suggested"), [('{"atol_default": 9}', "reuse"), ("{oops", "defer")])
def test_the_projects_tolerances_count_if_they_can_be_read(tried_runtime, overrides, suggested):
    checkout = tried_runtime({**KERNELS, load_playbook("onnxruntime").conformance.overrides: overrides})

    assert experiments(checkout, "Neg-13")["Neg-13"].suggested == suggested


def test_with_no_runtime_nothing_is_suggested(tried_runtime, monkeypatch):
    without_a_runtime(monkeypatch)

    [found] = experiments(tried_runtime(KERNELS), "Abs-13").values()

    assert (found.suggested, found.runtime_version) == (None, None)
    assert "--python" in found.evidence


@pytest.mark.parametrize(
    ("tests", "suggested"),
    [
        ({"same": ("a",), "new_type": ("b",), "no_evidence": ("c",)}, "reuse"),
        ({"same": ("a",), "refused": ("test_b",)}, "defer"),
        ({"new_type": ("test_b",)}, "defer"),
        ({"no_evidence": ("test_b",)}, "defer"),
    ],
)
def test_reuse_takes_a_test_for_it_and_none_against(tests, suggested):
    experiment = Experiment(label="Abs-13", runtime_version="1.27.0", **tests)

    assert experiment.suggested == suggested
    assert ("test_b" in experiment.evidence) is (suggested == "defer")


@pytest.mark.parametrize(
    ("stage", "message", "kernel", "outcome", "is_certain"),
    [
        ("load", "FAIL : fmod attribute must be true", "Abs", Outcome.REFUSED, True),
        ("load", "FAIL : [ShapeInferenceError] rank", "Abs", Outcome.REFUSED, False),
        (
            "load",
            "NOT_IMPLEMENTED : Could not find an implementation for Abs(6)",
            "Abs",
            Outcome.NEW_TYPE,
            False,
        ),
        ("load", "Opset 27 is under development", "Abs", Outcome.NO_EVIDENCE, False),
        ("run", "Failed to allocate memory", "Abs", Outcome.NO_EVIDENCE, False),
        ("run", "FAIL : in the function body", "Neg", Outcome.NO_EVIDENCE, False),
        ("crash", "SIGSEGV", "Abs", Outcome.REFUSED, False),
        ("timeout", "30 s", "Abs", Outcome.REFUSED, False),
    ],
)
def test_a_refusal_counts_only_if_it_is_the_kernels(stage, message, kernel, outcome, is_certain):
    files = {path.removeprefix("node/test_abs/"): content for path, content in abs_case().items()}
    test = Restamped(NodeTest("test_abs", files), (SchemaKey("ai.onnx", "Abs", 6),))

    trial = judge(test, RunFailure(stage, message), [Registration(kernel, 6, 12, [])], DEFAULT_TOLERANCE)

    assert (trial.outcome, trial.is_certain) == (outcome, is_certain)


def test_an_op_that_a_test_speaks_against_is_neither_taken_nor_offered(tried_runtime, monkeypatch):
    checkout = tried_runtime(KERNELS)
    checkout.run("bump", NEW)

    first = checkout.kernels()
    without_a_runtime(monkeypatch)  # as in a colleague's clone
    on_main(checkout, {"README.md": "More\n"})
    refresh(checkout)
    elsewhere = checkout.kernels()

    assert labels(first["registered"]) == ["Abs-13", "Floor-13", "Sign-13"]
    assert labels(first["left_alone"]) == ["DepthToSpace-11", "Neg-13"]
    assert [op["command"] for op in first["left_alone"]] == [None, None]
    assert (elsewhere["commit"], labels(elsewhere["left_alone"])) == (None, labels(first["left_alone"]))
    assert "test_neg_odd" in elsewhere["left_alone"][1]["objection"]
    assert "VERSIONED" not in checkout.read(f"{CPU}/neg.cc")


def test_without_a_runtime_a_changed_description_waits_for_a_person(tried_runtime, monkeypatch):
    without_a_runtime(monkeypatch)

    planned = tried_runtime(cpu_kernels(Abs=6, Floor=6, Neg=6)).kernels(NEW, "--dry-run")

    assert labels(planned["registered"]) == ["Abs-13"]
    assert labels(planned["left_alone"]) == ["Floor-13", "Neg-13"]


def test_a_passing_test_overrules_neither_a_deferral_nor_a_revert(tried_runtime):
    checkout = tried_runtime(cpu_kernels(Abs=6, Floor=6))
    checkout.run("bump", NEW)

    checkout.run("decide", "Floor-13=defer")
    assert checkout.kernels()["commit"] is None and "VERSIONED" not in checkout.read(f"{CPU}/floor.cc")

    checkout.git("reset", "-q", "--hard", "HEAD~2")
    checkout.run("decide", "Floor-13=reuse")
    checkout.git("revert", "--no-edit", "HEAD")
    reverted = checkout.kernels()

    assert (reverted["commit"], reverted["manual"], labels(reverted["left_alone"])) == (
        None,
        [],
        ["Floor-13"],
    )
    assert "VERSIONED" in checkout.read(f"{CPU}/abs.cc")


def test_naming_it_warns_in_the_commit_and_the_pull_request_of_every_clone(tried_runtime, monkeypatch):
    checkout = tried_runtime(cpu_kernels(DepthToSpace=1))
    checkout.run("bump", NEW)

    hint = checkout.run("kernels").stdout
    named = checkout.kernels("--op", "DepthToSpace")
    without_a_runtime(monkeypatch)
    summary = KernelsSummary.model_validate(checkout.run("status", "--json").json["kernels"])

    assert "--op" not in hint
    assert "integrate defer DepthToSpace-11" in hint
    assert "wrong values in test_depth_crd" in named["warnings"][0]
    assert "test_depth_crd" in checkout.git("log", "-1", "--format=%b")
    assert list(summary.warnings) == named["warnings"]
    assert "wrong values" in str(list(summary.for_reviewers()))


def test_a_python_without_a_runtime_is_explained_before_any_commit(tried_runtime, tmp_path):
    venv.create(tmp_path / "bare", symlinks=os.name != "nt")
    checkout = tried_runtime(cpu_kernels(DepthToSpace=1))

    for python, words in ((tmp_path / "bare", "cannot start onnxruntime"), ("no-such", "not a program")):
        refusal = checkout.run("kernels", NEW, "--op", "DepthToSpace", "--python", python, "--json", expect=2)
        assert words in str(refusal.json["error"])
    assert checkout.git("branch", "--list", "integrate/*") == ""
