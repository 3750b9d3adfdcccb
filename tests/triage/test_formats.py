import subprocess
import sys

import pytest

from orchestrator.triage.reading import is_transient
from tests.triage.samples import (
    FAILED_TESTS,
    FAILED_TOOLS,
    NO_KERNEL,
    PASSING,
    STAMP,
    azure_step,
    found,
    gtest,
    mocha,
    pytest_section,
    read,
)


def each_line(log, template):
    return "".join(template.format(line) for line in log.splitlines())


SAVED_AS = {
    "plain": lambda log, code: log,
    "Azure, BOM, CRLF": lambda log, code: azure_step(log, code).replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda log, code: each_line(log, "{}\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda log, code: each_line(log, "{}\r\n").encode("utf-16-be"),
    "appended by PowerShell": lambda log, code: b"Start\r\n" + each_line(log, "{}\r\n").encode("utf-16-le"),
    "gh run view": lambda log, code: each_line(log, f"build\tTest\t{STAMP}{{}}\n"),
    "colours": lambda log, code: each_line(log, "\x1b[0m{}\x1b[K\n"),
    "pasted from a page": lambda log, code: log.replace("Could not find an", "Could\u00a0not find an"),
    "broken bytes": lambda log, code: b"caf\xe9 \xff\x00\xc3\n" + log.encode(),
    "zeros and colours": lambda log, code: "\x1b[0mfound\0" * 40 + "\0" * 99 + "\n" + log,
}


@pytest.mark.parametrize("name", FAILED_TESTS)
def test_each_failed_test_is_found_once(name):
    log, expected = FAILED_TESTS[name]
    for way, saved in SAVED_AS.items():
        failures = read(saved(log, 1))
        assert [(failure.test, failure.category) for failure in failures] == expected, way
        assert not is_transient(failures), way


@pytest.mark.parametrize("name", FAILED_TOOLS)
def test_a_failed_tool_is_one_failure(name):
    log, category, transient = FAILED_TOOLS[name]
    for way, saved in SAVED_AS.items():
        (failure,) = read(saved(log, 1))
        assert (failure.test, failure.category, failure.transient) == (None, category, transient), way


@pytest.mark.parametrize("name", PASSING)
def test_a_passing_log_yields_nothing(name):
    for way, saved in SAVED_AS.items():
        assert found(saved(PASSING[name], 0)) == [], way


TESTS = """
import unittest
import numpy as np

class OnnxBackendNodeModelTest(unittest.TestCase):
    def test_dft_cpu(self):
        np.testing.assert_allclose([1.0, 2.0], [1.0, 2.5], rtol=1e-3)

    def test_stft_cpu(self):
        np.testing.assert_allclose(np.ones((2, 3)), np.ones((3, 2)))

    def test_abs_cpu(self):
        print("a.cc:1:1: error: this test passes")

    def test_reports_errors(self):
        try:
            raise ConnectionResetError("Connection reset by peer")
        except OSError:
            self.assertEqual("Could not resolve host", "")
"""


@pytest.mark.parametrize(
    "command",
    [
        *("-m unittest -v", "-u -m unittest -v", "-m unittest", "-u -m unittest"),
        *("-m pytest -v -rA --color=yes --junitxml=out.xml", "-m pytest --tb=line", "-m pytest --tb=native"),
    ],
)
def test_output_of_the_real_python_runners_is_read(command, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    folder = tmp_path / "Release Manager"
    folder.mkdir()
    monkeypatch.chdir(folder)
    (folder / "test_sample.py").write_text(TESTS, encoding="utf-8")
    run = [sys.executable, *command.split()]
    log = subprocess.run(run, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False).stdout

    for output in (log, *(path.read_bytes() for path in folder.glob("*.xml"))):
        failures = sorted(read(output), key=lambda failure: failure.test)
        assert [(each.test, each.op, each.category) for each in failures] == [
            ("test_dft", "DFT", "numeric-mismatch"),
            ("test_reports_errors", None, "unknown"),
            ("test_stft", "STFT", "shape-mismatch"),
        ]
        assert failures[0].numbers["max_abs_diff"] == 0.5


def test_a_step_that_nothing_explains_keeps_its_last_lines():
    (failure,) = read(azure_step("+ cd artifacts\n\n+ grep -q libonnxruntime.so"))
    assert (failure.category, failure.transient) == ("unknown", False)
    assert failure.excerpt == "+ cd artifacts\n+ grep -q libonnxruntime.so\nBash exited with code '1'."


@pytest.mark.parametrize("then", ["+ grep -q libonnx out.zip", "Checking the package", "[3/9] Linking"])
def test_a_recovered_network_fault_does_not_make_a_failure_transient(then):
    failures = read(azure_step(f"curl: (56) Recv failure: Connection reset by peer\n{then}"))
    assert [(each.category, each.transient) for each in failures] == [("unknown", False)]


def test_a_real_failure_beside_a_lost_agent_is_not_transient():
    failures = read(
        gtest("A.B", "Value of: x") + "[ RUN      ] A.C\n##[error]We stopped hearing from agent 7."
    )
    assert [(each.test, each.category) for each in failures] == [("A.B", "unknown"), (None, "infrastructure")]
    assert not is_transient(failures)


@pytest.mark.parametrize(
    ("code", "category"), [(139, "crash"), (-1073741819, "crash"), (124, "timeout"), (137, "infrastructure")]
)
def test_some_exit_codes_give_the_category(code, category):
    assert [(each.category, each.transient) for each in read(azure_step("running", code))] == [
        (category, False)
    ]


def test_a_whole_job_is_judged_step_by_step():
    log = azure_step("curl: (6) Could not resolve host: a", 0) + azure_step(gtest("A.B", NO_KERNEL))
    assert found(log + azure_step("+ test -f wheel")) == [("A.B", "missing-kernel"), (None, "unknown")]


@pytest.mark.parametrize(
    ("log", "numbers"),
    [
        (
            pytest_section(
                "test_dft_cpu",
                "Not equal to tolerance rtol=0.001, atol=1e-05",
                "Mismatched elements: 20 / 200 (10%)",
                "Max absolute difference among violations: 1.",
                "Max relative difference among violations: inf",
            ),
            {
                "rtol": 1e-3,
                "atol": 1e-5,
                "mismatched": 20,
                "elements": 200,
                "max_abs_diff": 1,
                "max_rel_diff": "inf",
            },
        ),
        (
            mocha("test_stft", "Error: actual[269]=0.5, expected[269]=-12.4"),
            {"actual": 0.5, "expected": -12.4},
        ),
        (
            gtest("A.B", "Expected output shape [{1,16}] did not match run output shape [{1,9}] for y"),
            {"expected_shape": "{1,16}", "actual_shape": "{1,9}"},
        ),
    ],
)
def test_the_printed_numbers_are_kept(log, numbers):
    (failure,) = read(log)
    assert failure.numbers == numbers
    assert type(failure).model_validate_json(failure.model_dump_json()) == failure
