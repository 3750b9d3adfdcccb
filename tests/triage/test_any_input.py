import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE
from orchestrator.triage import repeats, scanning
from orchestrator.triage.log import MAX_LINE, Log
from orchestrator.triage.model import Failure
from orchestrator.triage.reading import is_transient, read_log
from tests.triage.samples import (
    FAILED_TESTS,
    FAILED_TOOLS,
    NO_KERNEL,
    PASSING,
    azure_step,
    found,
    gtest,
    read,
)

LOGS = [entry[0] for entry in (*FAILED_TESTS.values(), *FAILED_TOOLS.values())] + list(PASSING.values())
LINES = sorted({line.encode() for log in LOGS for line in azure_step(log).splitlines(keepends=True)})
XML = b'<testsuite><testcase classname="a" name="b"><failure message="c">d</failure></testcase></testsuite>'


def assert_readable(data):
    for failure in read(data):
        assert failure.message
        assert Failure.model_validate_json(failure.model_dump_json()) == failure


@settings(max_examples=400)
@given(st.lists(st.sampled_from(LINES) | st.binary(max_size=12), max_size=25))
def test_no_mix_of_real_lines_and_bytes_crashes_a_reader(pieces):
    assert_readable(b"".join(pieces))


@given(st.sampled_from([b"\xff\xfe", b"\xfe\xff", b"\xff\xfe\0\0", b"<testsuite>", XML[:40]]), st.binary())
def test_no_bytes_after_a_mark_or_an_xml_start_crash_a_reader(start, rest):
    assert_readable(start + rest)


def test_every_sample_can_be_cut_anywhere():
    for log in (*map(str.encode, LOGS), XML):
        for cut in range(0, len(log), 11):
            assert_readable(log[:cut])
            assert_readable(log[cut:])


@given(st.lists(st.sampled_from(["a", "bc", "\n", "\r\n", "\r", "\r\r\n"])).map("".join))
def test_lines_are_the_same_read_from_either_end(text):
    log = Log.of_text(text)
    forwards = [line.text for line in log.lines_from(0) if line.text]
    assert forwards == [line.text for line in log.lines_before(log.size) if line.text][::-1] == text.split()


@pytest.mark.parametrize("shift", range(0, 130, 13))
def test_a_failure_is_found_across_the_end_of_a_block(shift):
    filler = ("x" * 63 + "\n") * (MEGABYTE // 64)
    assert found(filler[shift:] + gtest("A.B", NO_KERNEL)) == [("A.B", "missing-kernel")]


def test_an_endless_line_is_not_held_in_memory(tmp_path):
    path = tmp_path / "endless.log"
    path.write_bytes(b"x" * 30 * MEGABYTE + b" a.cc:1:1: error: no member named 'Body' " + b"y " * MAX_LINE)
    read(gtest("A.B"))
    tracemalloc.start()
    failures = read_log(path, path.name)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [failure.category for failure in failures] == ["build-error"]
    assert peak < 10 * MEGABYTE


@pytest.mark.parametrize("shift", range(0, 240, 40))
def test_a_loop_of_errors_is_read_once_and_hides_nothing(monkeypatch, shift):
    monkeypatch.setattr(repeats, "CHUNK", 4 * MAX_LINE)
    monkeypatch.setattr(scanning, "MAX_HITS", 1000)
    again = gtest("A.B", "Value of: ok")
    loop = "".join(
        f"2026-06-03T17:21:40.{count:07}Z {line}\n" for count in range(2000) for line in again.splitlines()
    )
    cut = loop.rindex("\n", 0, loop.rindex("[ RUN", 0, 20 * repeats.CHUNK)) + 1
    log = loop[:cut] + " " * shift + "\n" + gtest("A.B", NO_KERNEL) + loop + gtest("C.D")
    assert found(log) == [("A.B", "missing-kernel"), ("C.D", "unknown")]


@pytest.mark.parametrize("padding", range(8))
def test_skipping_repeats_keeps_an_exit_code_with_its_cause(monkeypatch, padding):
    monkeypatch.setattr(repeats, "CHUNK", 2 * MAX_LINE)
    step = azure_step("a.cc:1:1: error: no member named 'Body'\n" + "winding up\n" * (4 + padding))
    assert found(step * 300) == [(None, "build-error")]


def test_a_log_with_too_many_failures_says_that_the_rest_was_not_read(monkeypatch):
    monkeypatch.setattr(scanning, "MAX_HITS", 3)
    failures = read("".join(gtest(f"A.B{number}") for number in range(9)))
    assert [failure.test for failure in failures] == ["A.B0", "A.B1", "A.B2", None]
    assert "not read" in failures[-1].message
    assert not is_transient(failures)


def test_secrets_and_terminal_codes_are_never_kept(monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2hunter2")
    log = gtest(
        "A.B", "GET https://blob.example/m?sig=c2VjcmV0 with hunter2hunter2 \x1b]0;title\x07\x08failed"
    )
    saved = read(log)[0].model_dump_json()
    assert "sig=***" in saved
    assert not any(text in saved for text in ("c2VjcmV0", "hunter2", "title", "\\u001b", "\\b"))


def test_an_error_of_a_whole_junit_suite_is_a_failure():
    xml = b'<testsuite name="s"><testcase name="a"/><error message="setup broke"/></testsuite>'
    assert [(it.test, it.message) for it in read(xml)] == [(None, "setup broke")]


def test_a_junit_file_that_a_crash_cut_short_keeps_its_failures():
    assert found(XML.removesuffix(b"</testsuite>") + b"<testcase na") == [
        ("a.b", "unknown"),
        (None, "unknown"),
    ]


@pytest.mark.parametrize(
    ("xml", "problem"),
    [(b"<testsuite>" * 200, "nested"), (b'<!DOCTYPE testsuite [<!ENTITY a "b">]><testsuite/>', "entities")],
)
def test_xml_that_no_runner_writes_is_refused(xml, problem):
    with pytest.raises(UsageError, match=problem):
        read(xml)
