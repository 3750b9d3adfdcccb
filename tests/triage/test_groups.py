import pytest

from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.model import RunState
from orchestrator.triage.changes import compare
from orchestrator.triage.grouping import group_failures
from orchestrator.triage.model import AttemptFindings, PipelineFindings
from orchestrator.triage.reading import read_evidence
from tests.triage.samples import (
    FAILED_TOOLS,
    NO_KERNEL,
    azure_step,
    gtest,
    mocha,
    pytest_section,
    read,
    unittest_section,
)

STFT = pytest_section("test_stft_cpu", "Not equal to tolerance rtol=0.001, atol=0")
STFT_WINDOW = pytest_section("test_stft_with_window_cpu", "Not equal to tolerance rtol=0.001, atol=0")
STFT_SHAPE = pytest_section("test_stft_cpu", "Output 0 has incorrect shape")
DFT = pytest_section("test_dft_cpu", "Not equal to tolerance rtol=0.001, atol=0")
CRASH = "Fatal Python error: Aborted\n"
BUILD = FAILED_TOOLS["gcc"][0]
LOST = FAILED_TOOLS["a lost agent"][0]
SILENT = azure_step("+ make package")

PASSED = AttemptFindings(state=RunState.PASSED, url="https://ci.example/passed")
RUNNING = AttemptFindings(state=RunState.RUNNING)
CANCELLED = AttemptFindings(state=RunState.CANCELLED)


def failed(log, step="Linux / Test", **changes):
    failures = tuple(each.model_copy(update={"step": step, **changes}) for each in read(log))
    return AttemptFindings(state=RunState.FAILED, url="https://ci.example/failed", failures=failures)


def pipeline(*attempts, name="Python", base=None):
    return PipelineFindings(name=name, attempts=attempts, base=base)


def only_group(*pipelines):
    (group,) = group_failures(pipelines)
    return group


def test_one_test_from_three_languages_is_one_group():
    group = only_group(
        pipeline(failed("stft: shape mismatch. Dataset:/data\ntest stft failed, please fix it"), name="C++"),
        pipeline(failed(STFT)),
        pipeline(failed(mocha("test_stft", "Error: it failed")), name="Node"),
    )
    assert (group.title, group.category, group.owner) == (
        "Wrong output shape from STFT",
        "shape-mismatch",
        "both",
    )
    assert (group.tests, group.ops, group.pipelines) == (("test_stft",), ("STFT",), ("C++", "Node", "Python"))


def test_tests_roll_up_by_op_under_an_id_that_stays():
    groups = group_failures([pipeline(failed(DFT + STFT + STFT_WINDOW))])
    assert [group.tests for group in groups] == [("test_stft", "test_stft_with_window"), ("test_dft",)]
    assert (
        groups[0].id == only_group(pipeline(failed(STFT, cause="tolerance"), name="Other")).id != groups[1].id
    )


def test_a_rejected_opset_is_one_cause_for_all_ops():
    log = pytest_section("test_abs_cpu", "No Op registered for Abs with domain_version of 29")
    group = only_group(pipeline(failed(gtest("MathOpTest.Add", "Opset 29 is under development") + log)))
    assert (group.title, group.ops) == ("The runtime rejects opset 29", ("Abs", "Add"))


def test_three_compilers_that_miss_one_symbol_are_one_group():
    group = only_group(
        pipeline(failed(BUILD), name="gcc"),
        pipeline(failed("b.cc:1:2: error: no member named 'Body' in 'onnx::OpSchema'"), name="clang"),
        pipeline(failed(FAILED_TOOLS["MSVC"][0]), name="MSVC"),
    )
    assert "Body" in group.title


def test_two_failed_assertions_are_not_taken_for_one_cause():
    assert (
        len(group_failures([pipeline(failed(gtest("A.B", "Value of: ok") + gtest("C.D", "Value of: ok")))]))
        == 2
    )


@pytest.mark.parametrize(
    ("cause", "owner"),
    [
        ("onnx-test-data", "onnx"),
        ("onnx-function-body", "onnx"),
        ("tolerance", "runtime"),
        ("disagreement", "both"),
    ],
)
def test_conformance_names_the_owner_of_a_group_from_ci(cause, owner):
    group = only_group(pipeline(failed(STFT_SHAPE)), pipeline(failed(STFT, cause=cause), name="Conformance"))
    assert (group.owner, group.causes) == (owner, (cause,))


def test_a_diagnosis_of_one_test_does_not_blame_onnx_for_another():
    diagnosed = pipeline(failed(STFT, cause="onnx-test-data"), name="Conformance")
    assert only_group(pipeline(failed(STFT + STFT_WINDOW)), diagnosed).owner == "both"


@pytest.mark.parametrize(
    ("log", "base", "verdict"),
    [
        (STFT, PASSED, "new"),
        (STFT, failed(DFT), "new"),
        (STFT + STFT_WINDOW, failed(STFT), "new"),
        (BUILD, failed(DFT), "new"),
        (STFT, failed(STFT + DFT), "also-on-base"),
        (BUILD, failed(BUILD), "also-on-base"),
        (STFT, None, "unknown"),
        (STFT, CANCELLED, "unknown"),
        (STFT, failed(BUILD), "unknown"),
        (STFT, failed(DFT, step="Mac / Test"), "unknown"),
        (SILENT, failed(SILENT), "unknown"),
        (LOST, PASSED, "infrastructure"),
    ],
)
def test_a_verdict_needs_evidence_from_the_base(log, base, verdict):
    group = only_group(pipeline(failed(log), base=base))
    assert group.verdict == verdict
    assert group.evidence
    assert bool(group.evidence_url) == bool(verdict == "infrastructure" or (base and base.url))


def test_a_base_failure_in_one_pipeline_does_not_apply_to_another():
    old, new = pipeline(failed(STFT), base=failed(STFT)), pipeline(failed(STFT), name="Node", base=PASSED)
    assert only_group(old, new).verdict == "new"


def test_a_pass_on_the_same_commit_makes_it_flaky():
    group = only_group(pipeline(failed(STFT), PASSED))
    assert (group.verdict, group.still_failing, group.evidence_url) == ("flaky", False, PASSED.url)


@pytest.mark.parametrize(
    "then", [RUNNING, CANCELLED, failed(LOST), failed(BUILD), failed(DFT + "=== end ===\n" + CRASH)]
)
def test_an_attempt_that_never_reached_the_test_proves_nothing(then):
    groups = group_failures([pipeline(failed(STFT), then)])
    assert [(each.verdict, each.still_failing) for each in groups if each.ops == ("STFT",)] == [
        ("unknown", True)
    ]


def test_passing_in_one_pipeline_does_not_make_it_flaky_in_another():
    group = only_group(pipeline(failed(STFT), PASSED), pipeline(failed(STFT), name="Node", base=PASSED))
    assert (group.verdict, group.pipelines) == ("new", ("Node",))


def test_a_past_lost_agent_is_listed_below_what_still_fails():
    groups = group_failures([pipeline(failed(LOST), failed(STFT)), pipeline(name="Not started")])
    assert [(each.category, each.still_failing) for each in groups] == [
        ("numeric-mismatch", True),
        ("infrastructure", False),
    ]


def changes(previous, current):
    compared = compare(previous, current)
    return {kind: [group.title for group in groups] for kind, groups in compared if groups}


def test_between_commits_some_are_fixed_some_new_and_some_stay():
    gelu = pytest_section("test_gelu_cpu", "Failed to find kernel for Gelu(20)")
    assert changes([pipeline(failed(STFT + DFT))], [pipeline(failed(DFT + gelu))]) == {
        "fixed": ["Wrong values from STFT"],
        "new": ["No kernel for Gelu"],
        "still_failing": ["Wrong values from DFT"],
    }


@pytest.mark.parametrize("now", [(), (RUNNING,), (CANCELLED,), (failed(BUILD),), (failed(STFT), PASSED)])
def test_nothing_is_fixed_without_evidence(now):
    compared = changes([pipeline(failed(STFT))], [pipeline(*now)])
    assert compared["not_known_yet"] == ["Wrong values from STFT"]
    assert "fixed" not in compared


def test_a_commit_neither_fixes_nor_causes_a_lost_agent():
    assert changes([pipeline(failed(LOST))], [pipeline(PASSED)]) == {}
    assert changes([pipeline(PASSED)], [pipeline(failed(LOST))]) == {}


def test_an_earlier_unittest_script_that_fails_does_not_fix_a_later_one():
    stft = unittest_section("test_stft_cpu", "AssertionError: Not equal to tolerance")
    dft = stft.replace("stft", "dft")
    earlier = unittest_section("test_io_binding", "KeyError: 1").replace(
        "OnnxBackendNodeModelTest", "Session"
    )
    assert "fixed" in changes([pipeline(failed(stft))], [pipeline(failed(dft))])
    assert "fixed" not in changes([pipeline(failed(stft))], [pipeline(failed(earlier))])


def test_a_runner_that_stops_at_its_first_failure_proves_nothing_of_the_rest(tmp_path):
    def run(log):
        (tmp_path / "log").write_text(f"{log}!!!!!! stopping after 1 failures !!!!!!\n")
        evidence = Evidence(steps=(FailedStep(name="Linux / Test", log=tmp_path / "log"),))
        return AttemptFindings(state=RunState.FAILED, failures=tuple(read_evidence(evidence)))

    assert only_group(pipeline(run(STFT), base=run(DFT))).verdict == "unknown"


def test_results_from_one_job_prove_nothing_of_a_job_that_did_not_build():
    results_and_a_broken_build = failed(DFT, step="").failures + failed(BUILD).failures
    base = AttemptFindings(state=RunState.FAILED, failures=results_and_a_broken_build)
    assert only_group(pipeline(failed(STFT, step=""), base=base)).verdict == "unknown"


def test_a_fix_needs_every_pipeline_that_showed_the_cause():
    before = [pipeline(failed(STFT)), pipeline(failed(STFT), name="Node")]
    assert list(changes(before, [pipeline(PASSED), pipeline(RUNNING, name="Node")])) == ["not_known_yet"]
    assert list(changes(before, [pipeline(PASSED), pipeline(PASSED, name="Node")])) == ["fixed"]


def test_failing_at_a_later_stage_fixes_the_earlier_cause():
    (fixed,) = changes([pipeline(failed(BUILD))], [pipeline(failed(STFT))])["fixed"]
    assert fixed.startswith("Build error")
    assert changes([pipeline(failed(STFT_SHAPE))], [pipeline(failed(STFT))]) == {
        "fixed": ["Wrong output shape from STFT"],
        "new": ["Wrong values from STFT"],
    }


def test_beyond_a_limit_the_smallest_causes_share_a_group_and_no_test_is_lost(monkeypatch):
    monkeypatch.setattr("orchestrator.triage.occurrences.MAX_CAUSES", 1)
    log = "".join(gtest(f"A.B{number}", NO_KERNEL if number < 2 else "Value of: ok") for number in range(5))
    attempt = AttemptFindings(state=RunState.FAILED, failures=tuple(read(log)))
    groups = group_failures([PipelineFindings(name="Linux", attempts=(attempt,))])
    assert {group.title: len(group.tests) for group in groups} == {
        "No kernel for Gelu": 2,
        "All other failed tests: unknown": 3,
    }


@pytest.mark.parametrize(
    ("error", "module"),
    [
        ("AttributeError: module 'onnx.helper' has no attribute 'pack'", "onnx.helper"),
        ("AttributeError: module 'onnx' has no attribute 'subbyte'", "onnx"),
        ("ModuleNotFoundError: No module named 'onnx.mapping'", "onnx.mapping"),
        ("ImportError: cannot import name 'a' from 'onnx.reference.op_run'", "onnx.reference.op_run"),
    ],
)
def test_a_name_that_onnx_removed_is_a_dependency_and_the_title_names_its_module(error, module):
    log = f'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n{error}\n'
    group = only_group(pipeline(failed(log)))

    assert group.category == "dependency" and f"'{module}'" in group.title
