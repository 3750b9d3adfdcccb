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
    later_skip = SKIPPED.model_copy(update={"revision": 5})

    for results in permutations([PASSED.replacing(later_skip), FAILED, later_skip]):
        assert merged(results) == [FAILED]
    assert merged([FAILED, PASSED.replacing(FAILED)])[0].status == "passed"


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
        (
            PureWindowsPath("C:/T/pf1"),
            r"C:\T\pf1\onnx\onnx\defs.cc(3,1): error C2065: no [C:\Program Files\VS\onnx.vcxproj]",
            "onnx/defs.cc(3,1): error C2065: no [onnx.vcxproj]",
        ),
    ],
)
def test_no_path_of_the_machine_is_kept(folder, printed, expected):
    assert output.error_lines(printed, folder) == (expected,)
