"""Reading C++ kernel tables."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cpp.comments import blank_comments
from orchestrator.cpp.source import CppFile
from orchestrator.runtime.tables import Kernel, parse_table
from tests.ops.samples import entry, table


def parsed(text):
    return parse_table(CppFile("table.cc", text), {"kOnnxDomain": "ai.onnx"})


def registered(text):
    found = parsed(text)
    assert found.unreadable == ()
    return [f"{kernel.name} {kernel.versions}" for kernel in found.kernels]


@pytest.mark.parametrize(("end", "served"), [(None, [13]), (13, [13]), (17, [13, 14, 17])])
def test_an_open_range_serves_only_its_start(end, served):
    kernel = Kernel("ai.onnx", "Abs", 13, end, "table.cc", 1)
    assert [version for version in (12, 13, 14, 17, 18) if kernel.serves(version)] == served


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_wrapped_entry_has_its_place_and_types(newline):
    written = (
        "BuildKernelCreateInfo<class ONNX_OPERATOR_VERSIONED_TWO_TYPED_KERNEL_CLASS_NAME(\n"
        "    kProvider, kOnnxDomain, 19, /* last */ 20,\n    float, int8_t, Quantize)>"
    ).replace("\n", newline)
    text = table(entry("Abs", 6)).replace("\n", newline) + written
    kernel = parsed(text).kernels[-1]
    assert (kernel.domain, kernel.name, kernel.start, kernel.end) == ("ai.onnx", "Quantize", 19, 20)
    assert (kernel.type_arguments, kernel.line, CppFile("table.cc", text).text[slice(*kernel.span)]) == (
        ("float", "int8_t"),
        5,
        written.replace(newline, "\n"),
    )


def test_declarations_comments_and_disabled_code_register_nothing():
    text = f"""
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kProvider, kOnnxDomain, 1, Declared);
template <> KernelCreateInfo BuildKernelCreateInfo<void>() {{ return {{}}; }}
// {entry("Line", 1)}
// goes on \\
{entry("Continued", 1)}
/* {entry("Block", 1)}
   {entry("Block", 2)} */
#if 0
#ifdef INNER
{entry("Nested", 1)}
#else
{entry("Nested", 2)}
#endif
#else
{entry("Otherwise", 1)}
#endif
#if !defined(DISABLE_FLOAT8_TYPES)
const char* page = "https://example.com/*"; char quote = '"'; {entry("Guarded", 1)}
#endif
auto raw = R"x(" /* )x"; int n = 1'000; {entry("Last", 1)}  // it's */ over
"""
    assert registered(text) == ["Otherwise 1+", "Guarded 1+", "Last 1+"]


def test_macros_that_the_file_defines_are_expanded():
    text = """
#define NAME(ver, type, name) \\
  ONNX_OPERATOR_TYPED_KERNEL_CLASS_NAME(kProvider, kOnnxDomain, ver, type, name)
#define FLOAT_NAME(ver, name) NAME(ver, float, name)
#define KERNEL_CREATE_INFO(Start, Op) BuildKernelCreateInfo<FLOAT_NAME(Start, Op)>
#define KERNEL_CREATE_INFO_VERSIONED(Start, End, Op, Domain) \\
  BuildKernelCreateInfo<                                     \\
      class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kProvider, Domain, Start, End, Op)>
BuildKernelCreateInfo<NAME(1, float, Abs)>,
KERNEL_CREATE_INFO(7, Cos),
KERNEL_CREATE_INFO_VERSIONED(7, 21, Sin, kOnnxDomain),
"""
    assert registered(text) == ["Abs 1+", "Cos 7+", "Sin 7-21"]


def test_helper_calls_beside_the_table_count():
    text = "Register(CreateCastKernelInfo<24>(x)); Register(CreateExpandVersionedKernelInfo<8, 12>(x));"
    assert registered(text) == ["Cast 24+", "Expand 8-12"]


@pytest.mark.parametrize(
    "line",
    [
        "BuildKernelCreateInfo<FROM_A_HEADER(1, Abs)>,",
        entry("Abs", "kNewest"),
        "BuildKernelCreateInfo<LOOP(1)>,",
    ],
)
def test_an_entry_that_cannot_be_read_is_reported(line):
    found = parsed(table(entry("Cos", 7), line) + "#define LOOP(x) LOOP(x)\n")
    assert [str(place) for place in found.unreadable] == ["table.cc:4"]


@given(
    st.lists(st.sampled_from(["/", "*", '"', "'", "\\", "\n", "\r\n", "R", "(", ")", "a", " "])).map("".join)
)
def test_blanking_keeps_every_offset_and_line(text):
    blanked = blank_comments(text)
    assert all(
        after == before or (after == " " and before not in "\r\n")
        for before, after in zip(text, blanked, strict=True)
    )
