"""Which result counts, and what is read from a build's output."""

from itertools import permutations
from pathlib import Path, PureWindowsPath

import pytest

from orchestrator.preflight import output
from orchestrator.preflight.results import Check, from_record, merged, to_record
from orchestrator.report.body import Body

STORED = Path(__file__).parents[1] / "formats/v2/issue-with-preflight.txt"
PASSED, FAILED, SKIPPED = (
    Check(name="default", status=status, message=status, inputs="same")
    for status in ("passed", "failed", "skipped")
)


def test_neither_a_skip_nor_a_pass_elsewhere_lifts_a_failure():
    later_skip = SKIPPED.model_copy(update={"message": "later"}).replacing(SKIPPED)

    for results in permutations([PASSED.replacing(later_skip), FAILED, later_skip]):
        assert merged(results) == [FAILED]
    assert merged([FAILED, PASSED.replacing(FAILED)])[0].status == "passed"


def test_a_second_pass_does_not_lift_a_failure_that_it_has_not_seen():
    second = PASSED.model_copy(update={"message": "another compiler"}).replacing(PASSED)

    assert merged([PASSED, second]) == [second]
    assert merged([PASSED, second, FAILED]) == [FAILED]


def test_a_withdrawn_failure_is_no_pass_and_gives_way_to_the_next_build():
    withdrawn = FAILED.withdrawn()

    assert merged([FAILED, withdrawn])[0].status == "skipped"
    for result in (PASSED, FAILED):
        assert merged([FAILED, withdrawn, result.replacing(withdrawn)])[0].status == result.status


@pytest.mark.parametrize(
    ("printed", "is_the_machines"),
    [
        ("a.cc:1:10: fatal error: span: No such file or directory", True),
        ("a.cc:1:10: fatal error: 'absl/log/check.h' file not found", True),
        ("a.cc(1): fatal error C1083: Cannot open include file: 'format': No such file or directory", True),
        ("c++: error: unrecognized command-line option '-std=c++26'", True),
        ("a.cc:9:1: fatal error: error writing to a.s: Disk quota exceeded", True),
        ("LINK : fatal error LNK1104: cannot open file 'whole.exe'", True),
        ("a.cc:1:10: fatal error: onnx/gone.h: No such file or directory", False),
        ("a.cc:1:10: fatal error: 'gone.h' file not found", False),
    ],
)
def test_what_the_machine_lacks_is_not_held_against_onnx(printed, is_the_machines):
    assert (output.is_too_old([printed]) or output.machine_failed(printed)) == is_the_machines


def test_a_stored_report_opens_with_its_results():
    (check,) = from_record(Body.parse(STORED.read_text(encoding="utf-8"), "1.12.0").preflight)

    assert (check.name, check.status, check.owner, check.revision) == ("default", "failed", "onnx", 1)
    assert (check.inputs, check.brought_by.subject) == ("0123456789abcdef" * 2, "Add DFT")
    assert check.details == ("undefined reference to `onnx::kDoc_DFT'",)


@pytest.mark.parametrize("record", ["x", "é", "W3t9XQ==", to_record([FAILED])[:-9]])
def test_a_damaged_record_counts_as_none(record):
    assert from_record(record) == []


@pytest.mark.parametrize(
    "printed",
    [
        "/usr/bin/ld: onnx/libonnx.a(defs.cc.o): in function `f()':\n"
        "defs.cc:(.text+0x7): undefined reference to `onnx::kDoc_DFT'\n"
        "collect2: error: ld returned 1 exit status",
        "ld.lld: error: undefined symbol: onnx::kDoc_DFT\n>>> referenced by defs.cc",
        'Undefined symbols for architecture arm64:\n  "onnx::kDoc_DFT", referenced from:\n'
        "      f() in libonnx.a",
        'onnx.lib(defs.obj) : error LNK2019: unresolved external symbol "char const * const onnx::kDoc_DFT" '
        "(?kDoc_DFT@onnx@@3QBDB) referenced in function f [C:\\Users\\A B\\pf1\\b\\whole.vcxproj]\r\n",
    ],
    ids=["GNU", "lld", "Apple", "MSVC"],
)
def test_each_linkers_undefined_name_is_read(printed):
    errors = output.error_lines(printed, Path("/tmp/pf1"))

    assert output.undefined_names(errors) == ["kDoc_DFT"]
    assert len(errors) == 1 and "Users" not in errors[0]


@pytest.mark.parametrize(
    ("folder", "printed", "expected"),
    [
        (
            Path("/tmp/a b/pf1"),
            "/tmp/a b/pf1/onnx/onnx/defs.cc:3:1: error: no",
            "onnx/defs.cc:3:1: error: no",
        ),
        (Path("/tmp/pf1"), "/home/me/env/include/map.h:3:1: error: a / b", "map.h:3:1: error: a / b"),
        (Path("/tmp/pf1"), "c++ -I/opt/me/include -L/srv/me/lib a.cc", "c++ -Iinclude -Llib a.cc"),
        (Path("/tmp/pf1"), "error: f() // in a/b.h", "error: f() // in a/b.h"),
        (Path("/tmp/pf1"), r"cl /IC:\Users\A B\include", "cl /Iinclude"),
        (Path("/tmp/pf1"), r"\\server\A B\map.h(3): error C2065: no", "map.h(3): error C2065: no"),
        (Path("/tmp/pf1"), "CMake Error:\n  no C:/Users/A\n  B/x.cmake", "CMake Error: no x.cmake"),
        (
            PureWindowsPath("C:/T/pf1"),
            r"C:\T\pf1\onnx\onnx\defs.cc(3,1): error C2065: no [C:\Program Files\VS\onnx.vcxproj]",
            "onnx/defs.cc(3,1): error C2065: no [onnx.vcxproj]",
        ),
    ],
)
def test_no_path_of_the_machine_is_kept(folder, printed, expected):
    assert output.error_lines(printed, folder) == (expected,)
