"""The layout transformation's op list, and the byte array that is made from it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnxruntime.tools.ort_format_model.ort_flatbuffers_py.fbs.KernelTypeStrResolver import (
    KernelTypeStrResolver,
)

from orchestrator.generate.model import CannotGenerate
from orchestrator.generate.resolver import arguments_of, as_text, decode, encode, find_array
from orchestrator.upstream.changelog import Parameter
from orchestrator.upstream.schemas import Schema
from tests.generate.sample_runtime import LIST_TEXT, MEANING, OP_LIST, RESOLVER, resolver_text

ROW = '    OpIdentifierWithStringViews{{{}, "{}", {}}},\n'
WORDS = st.text("ABTab:12", min_size=1, max_size=6)
ARGUMENTS = st.lists(st.tuples(st.integers(0, 1), st.integers(0, 300)), max_size=4)


def meaning_of(text):
    return decode(find_array(text)[1])


@given(st.dictionaries(WORDS, st.dictionaries(WORDS, ARGUMENTS, max_size=3), max_size=5))
def test_onnxruntime_reads_the_array_as_meant_and_sorted(resolver):
    data = encode(resolver)
    root, read = KernelTypeStrResolver.GetRootAs(data), []
    for op in map(root.OpKernelTypeStrArgs, range(root.OpKernelTypeStrArgsLength())):
        entries = [
            (
                entry.KernelTypeStr().decode(),
                [(it.ArgType(), it.Index()) for it in map(entry.Args, range(entry.ArgsLength()))],
            )
            for entry in map(op.KernelTypeStrArgs, range(op.KernelTypeStrArgsLength()))
        ]
        read.append((op.OpId().decode(), entries))
    assert read == [(op, sorted(resolver[op].items())) for op in sorted(resolver)]
    assert (data[4:8], decode(data)) == (b"ktsr", resolver)
    assert encode(dict(reversed(resolver.items()))) == data


@given(st.integers(8, 200), st.integers(0, 255))
def test_damaged_array_is_read_or_refused_without_a_crash(offset, value):
    data = bytearray(encode(MEANING))
    data[offset] = value
    try:
        assert isinstance(decode(bytes(data)), dict)
    except CannotGenerate as refusal:
        assert "damaged" in str(refusal)


def test_parameter_of_a_fixed_type_goes_under_its_name():
    inputs = (Parameter("data", "T"), Parameter("axes", "tensor(int64)"))
    schema = Schema(
        "ai.onnx", "Squeeze", 25, inputs=inputs, outputs=(Parameter("y", "T"),), types={"T": frozenset()}
    )
    assert arguments_of(schema) == {"T": [(0, 0), (1, 0)], "axes": [(0, 1)]}


def test_text_has_sixteen_bytes_a_line():
    first, second = as_text(bytes(range(18)), "    ").split("\n")
    assert (first.count("0x"), first[-5:], second) == (16, "0x0f,", "    0x10, 0x11,")


def test_every_newer_version_gets_a_row_and_an_entry_from_its_own_schema(runtime):
    project = runtime()
    project.commit({}, onnx="v1.19.0")
    drafts = project.drafts()
    expected = LIST_TEXT
    for op, line_end in (("QuantizeLinear", "// since 1.16\n"), ("Transpose", '"Transpose", 21},\n')):
        expected = expected.replace(
            line_end, line_end + "".join(ROW.format("kOnnxDomain", op, v) for v in (23, 24))
        )
    assert drafts[OP_LIST].draft.text == expected
    renamed = {"T1": [(0, 0)], "T2": [(0, 1)], "T3": [(0, 2), (1, 0)]}
    added = {f":QuantizeLinear:{v}": renamed for v in (23, 24)}
    added |= {f":Transpose:{v}": MEANING[":Transpose:21"] for v in (23, 24)}
    assert drafts[RESOLVER].draft.text == resolver_text(MEANING | added)


def test_array_with_the_right_meaning_keeps_its_bytes(runtime):
    padded = resolver_text(MEANING).replace(",\n  };", ", 0x00, 0x00, 0x00, 0x00,\n  };")
    project = runtime({RESOLVER: padded})
    project.commit({}, onnx="v1.17.0")
    assert project.drafts()[RESOLVER].content is None


def test_version_that_onnx_takes_back_loses_its_row_and_entry(runtime):
    project = runtime()
    project.commit({}, onnx="v1.18.0")
    project.write_drafts()
    project.commit({}, onnx="v1.17.0")
    drafts = project.drafts()
    assert drafts[OP_LIST].draft.text == LIST_TEXT
    assert meaning_of(drafts[RESOLVER].draft.text) == MEANING


def test_persons_row_for_a_version_that_onnx_never_had_stays(runtime):
    project = runtime()
    project.edit(OP_LIST, "#if", ROW.format("kOnnxDomain", "Transpose", 99) + "#if")
    file = project.drafts()[OP_LIST]
    [reason] = file.draft.left
    assert file.content is None and "lists Transpose-99" in reason


def test_persons_new_onnx_op_gets_its_entry(runtime):
    project = runtime()
    project.edit(OP_LIST, "#if", ROW.format("kOnnxDomain", "Elu", 7) + "#if")
    assert meaning_of(project.draft(RESOLVER).text) == MEANING | {":Elu:6": {"T": [(0, 0), (1, 0)]}}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            {OP_LIST: LIST_TEXT.replace("#endif", ROW.format("kMSDomain", "QLinearConv", 1) + "#endif")},
            "com.microsoft.QLinearConv-1 is new in the op list",
        ),
        (
            {RESOLVER: resolver_text(MEANING | {":Transpose:21": {"V": [(0, 0)]}})},
            "differs at Transpose-21",
        ),
        ({RESOLVER: "int main() {}\n"}, "exactly one byte array"),
        ({OP_LIST: LIST_TEXT.replace('"Transpose", 21', '"Transpose", kNewest')}, "does not list its ops as"),
    ],
)
def test_array_that_would_be_a_guess_is_not_written(runtime, files, reason):
    project = runtime()
    project.commit(files, onnx="v1.18.0")
    file = project.drafts()[RESOLVER]
    assert file.content is None
    assert reason in file.draft.left[0]
