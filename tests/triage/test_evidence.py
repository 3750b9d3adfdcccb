import json

import pytest

from orchestrator.pipelines.evidence import Evidence, FailedStep, FailedTest
from orchestrator.triage.reading import is_transient, read_evidence
from tests.triage.samples import NO_KERNEL, azure_step, gtest, pytest_section

LOST = "We stopped hearing from agent pool-7."
EXIT = "Bash exited with code '1'."


@pytest.fixture
def saved(tmp_path):
    def save(text):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.txt"
        path.write_text(text, encoding="utf-8")
        return path

    return save


def found(**evidence):
    return [(failure.test, failure.category) for failure in read_evidence(Evidence(**evidence))]


def test_a_failure_in_the_log_the_timeline_and_both_kinds_of_result_counts_once(saved):
    log = saved(azure_step(gtest("GeluTest.Tanh", NO_KERNEL) + pytest_section("test_gelu_cpu", NO_KERNEL)))
    junit = saved(
        '<testsuites><testsuite><testcase classname="GeluTest" name="Tanh" status="run">'
        f'<failure message="{NO_KERNEL}"/></testcase></testsuite></testsuites>'
    )
    step = FailedStep("Linux / Test", (EXIT,), log, "https://ci.example/1")
    results = (FailedTest("Tanh", "failed"), FailedTest("test_gelu_cpu", NO_KERNEL))

    failures = read_evidence(Evidence((step,), results, (junit,)))

    assert [(each.test, each.op, each.step, each.url) for each in failures] == [
        ("GeluTest.Tanh", "Gelu", "Linux / Test", "https://ci.example/1"),
        ("test_gelu", "Gelu", "Linux / Test", "https://ci.example/1"),
    ]
    assert NO_KERNEL in failures[0].excerpt


def test_results_explain_a_step_that_only_exited(saved):
    step = FailedStep("Test", (EXIT,), saved(azure_step("Running the tests")))
    assert found(steps=(step,), tests=(FailedTest("test_gelu_cpu", NO_KERNEL),)) == [
        ("test_gelu", "missing-kernel")
    ]


def test_results_do_not_explain_away_another_step(saved):
    tests = FailedStep("Test", (), saved(azure_step(pytest_section("test_gelu_cpu", NO_KERNEL))))
    packing = FailedStep("Pack", (EXIT,), saved(azure_step("+ zip out")))
    assert found(steps=(tests, packing), tests=(FailedTest("test_gelu_cpu", NO_KERNEL),)) == [
        ("test_gelu", "missing-kernel"),
        (None, "unknown"),
    ]


def test_a_lost_agent_is_transient_with_or_without_a_log(saved):
    cut_short = saved("[ RUN      ] Loop.Deep\n")
    cancelled = FailedStep("Mac / Test", ("The operation was canceled.",))
    for log in (None, cut_short, cut_short.with_name("deleted.txt")):
        failures = read_evidence(Evidence((FailedStep("Linux / Test", (LOST,), log), cancelled)))
        assert [failure.category for failure in failures] == ["infrastructure"]
        assert is_transient(failures)


@pytest.mark.parametrize(
    "error",
    [
        "The job running on a ran longer than the maximum time of 60 minutes.",
        "The command timed out after 5 seconds.",
    ],
)
def test_the_timeline_says_time_out_and_the_log_says_which_test(saved, error):
    log = saved("[ RUN      ] Loop.Forever\n##[error]The operation was canceled.\n")
    assert found(steps=(FailedStep("Test", (error,), log),)) == [("Loop.Forever", "timeout")]


def test_a_timeline_error_copied_from_the_log_is_read_in_its_context(saved):
    error = "curl: (56) Connection reset by peer"
    step = FailedStep("Pack", (error, EXIT), saved(azure_step(f"##[error]{error}\n+ grep -q libonnx out")))
    assert not is_transient(read_evidence(Evidence((step,))))


def test_a_failed_run_is_never_without_a_failure(saved):
    for steps in (
        (),
        (FailedStep("Test"),),
        (FailedStep("Test", (EXIT,)),),
        (FailedStep("Test", (), saved("")),),
    ):
        failures = read_evidence(Evidence(steps))
        assert [(each.category, each.transient) for each in failures] == [("unknown", False)]
    (failure,) = read_evidence(Evidence((FailedStep("Test", (), saved("one\ntwo\n")),)))
    assert failure.excerpt == "one\ntwo"
    assert not is_transient([])


def test_conformance_results_are_failures_with_causes(saved):
    results = [
        {"test": "test_abs", "outcome": "pass", "cause": None, "suggested_atol": None},
        {"test": "test_dft", "outcome": "fail", "cause": "tolerance", "suggested_atol": 1e-4},
        {"test": "test_stft", "outcome": "fail", "cause": "onnx-test-data", "category": "shape-mismatch"},
        {
            "test": "test_warp",
            "outcome": "fail",
            "cause": "missing-kernel",
            "op": "Warp",
            "evidence": "None.",
        },
    ]
    failures = read_evidence(Evidence(conformance_file=saved(json.dumps({"results": results}))))
    assert [(each.test, each.op, each.category, each.cause) for each in failures] == [
        ("test_dft", "DFT", "numeric-mismatch", "tolerance"),
        ("test_stft", "STFT", "shape-mismatch", "onnx-test-data"),
        ("test_warp", "Warp", "missing-kernel", "missing-kernel"),
    ]
    assert failures[0].numbers == {"suggested_atol": 1e-4}


def test_unreadable_result_files_are_failures_too(saved, tmp_path):
    assert found(conformance_file=saved("{")) == [(None, "unknown")]
    assert found(conformance_file=tmp_path / "gone.json") == [(None, "unknown")]
    assert found(junit_files=(tmp_path / "gone.xml",)) == [(None, "unknown")]
