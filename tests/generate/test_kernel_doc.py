from dataclasses import replace

import pytest

from orchestrator.generate.kernel_doc import parameters_cell
from orchestrator.upstream.changelog import Parameter
from orchestrator.upstream.schemas import Schema, Schemas
from tests.generate.sample_runtime import (
    FILES,
    KERNEL_DOC,
    OR,
    QUANTIZE_10,
    QUANTIZE_19,
    QUANTIZE_23,
    QUANTIZE_ROW,
    TRANSPOSE,
    TRANSPOSE_ROW,
    definition,
    section,
    transposes,
)  # fmt: skip
from tests.kernels.runtime import CPU, FLOAT, class_name, table
from tests.support import repos

DOUBLE = FLOAT.replace("float", "double")
TYPES = "**T** = tensor(float)"
DOC = FILES[KERNEL_DOC]
DML_TABLE = "onnxruntime/core/providers/dml/DmlExecutionProvider/src/Operators/OperatorRegistration.cpp"


def with_cpu_rows(first, *others):
    """The doc with these rows of Transpose, each a range and its types."""
    rows = TRANSPOSE_ROW.replace(f"21+|{TYPES}", first) + "".join(f"|||{row}|\n" for row in others)
    return DOC.replace(TRANSPOSE_ROW, rows, 1)


def test_reregistered_op_gets_rows_with_the_same_types_in_its_providers_section(runtime):
    project = runtime()
    project.commit(transposes((21, 22), (23, 23), (24,)))
    draft = project.draft(KERNEL_DOC)
    assert (draft.text, draft.left) == (with_cpu_rows(f"24+|{TYPES}", f"23|{TYPES}", f"[21, 22]|{TYPES}"), ())


def test_of_two_open_rows_only_that_of_the_reregistered_kernel_is_closed(runtime):
    older = "13+|**T** = tensor(double)"
    project = runtime(
        {**transposes((13, None, DOUBLE), (21,)), KERNEL_DOC: with_cpu_rows(f"21+|{TYPES}", older)}
    )
    project.commit(transposes((13, None, DOUBLE), (21, 22), (23,)))
    draft = project.draft(KERNEL_DOC)
    assert (draft.text, draft.left) == (with_cpu_rows(f"23+|{TYPES}", f"[21, 22]|{TYPES}", older), ())


def test_two_rows_for_one_range_are_left_to_a_person(runtime):
    project = runtime({KERNEL_DOC: with_cpu_rows(f"21+|{TYPES}", "21+|**T** = tensor(double)")})
    project.commit(transposes((21, 22), (23,)))
    file = project.drafts()[KERNEL_DOC]
    assert file.content is None and "repeats the range 21+ of Transpose" in file.draft.left[0]


def test_cuda_rows_follow_cudas_table(runtime):
    def cuda(*ranges):
        folder, provider = "onnxruntime/core/providers/cuda", "kCudaExecutionProvider"
        builder = FLOAT.replace("KernelDefBuilder()", "(*KernelDefBuilder::Create())")
        kernels = (
            f"ONNX_OPERATOR_{'VERSIONED_' * (len(it) - 1)}KERNEL_EX(Transpose, kOnnxDomain, {str(it)[1:-1]}, "
            f"{provider}, {builder}, Transpose);\n"
            for it in ranges
        )
        entries = (class_name("Transpose", *it, provider=provider) for it in ranges)
        return {
            f"{folder}/transpose.cc": "".join(kernels),
            f"{folder}/cuda_execution_provider.cc": table(*entries),
        }

    project = runtime({**cuda([21]), KERNEL_DOC: DOC + section("CUDA", TRANSPOSE_ROW)})
    project.commit(cuda([21, 22], [23]))
    rows = TRANSPOSE_ROW.replace("21+", "23+"), f"|||[21, 22]|{TYPES}|\n"
    assert project.draft(KERNEL_DOC).text == DOC + section("CUDA", *rows)


def test_new_signature_joins_the_cell_in_every_section_and_leaves_when_onnx_moves_back(runtime):
    project = runtime()
    project.commit({}, onnx="v1.18.0")
    cell = OR.join([QUANTIZE_19, QUANTIZE_23, QUANTIZE_10])
    draft = project.draft(KERNEL_DOC)
    assert (draft.text, draft.note) == (
        DOC.replace(QUANTIZE_19 + OR + QUANTIZE_10, cell),
        "2 parameters cells",
    )
    project.write_drafts()
    project.commit({}, onnx="v1.17.0")
    assert project.draft(KERNEL_DOC).text == DOC


def test_old_onnx_is_the_one_that_the_build_downloaded(runtime, onnx_clone):
    def deps(version):
        commit = repos.git(onnx_clone, "rev-parse", f"v{version}")
        return {"cmake/deps.txt": f"onnx;https://github.com/onnx/onnx/archive/{commit}.zip;{'0' * 40}\n"}

    built = DOC.replace(OR + QUANTIZE_10, OR + QUANTIZE_23 + OR + QUANTIZE_10)
    project = runtime({**deps("1.18.0"), KERNEL_DOC: built})
    assert project.draft(KERNEL_DOC).text == built
    project.commit(deps("1.17.0"), onnx="v1.17.0")
    assert project.draft(KERNEL_DOC).text == DOC


def op(version, name, **more):
    return Schema("ai.onnx", "Op", version, inputs=(Parameter(name, "T"),), **more)


@pytest.mark.parametrize(
    ("cell", "old", "new", "expected"),
    [
        ("a z", [op(1, "a")], [op(1, "b")], "b z"),
        ("z", [], [op(17, "a")], "a z"),
        ("a", [op(1, "a")], [replace(op(1, "a"), deprecated=True, inputs=()), op(2, "b")], "a b"),
        ("z", [op(1, "a")], [op(1, "a")], "z"),
        ("z", [op(1, "a")], [op(1, "b")], None),
    ],
    ids=["renamed", "adopted by onnx", "deprecated", "unchanged in onnx", "not reproduced"],
)
def test_parameters_change_by_the_difference_and_keep_the_runtimes_own(cell, old, new, expected):
    def written(names):
        return names and OR.join(f"*in* {name}:**T**" for name in names.split())

    assert parameters_cell(written(cell), ("ai.onnx", "Op"), [Schemas(old)], Schemas(new)) == written(
        expected
    )


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (
            transposes((21, 22), (23, None, DOUBLE)),
            ("Transpose on CPU", "23+", "whose type constraints"),
        ),
        (
            transposes((21, None, DOUBLE)),
            ("Transpose on CPU", "21+", "constraints edited"),
        ),
        (
            {**transposes((21,), also=[class_name("Elu", 22)]), f"{CPU}/elu.cc": definition("Elu", 22)},
            ("Elu on CPU", "22+", "new kernel"),
        ),
        (
            transposes((21, 22), also=[class_name("Transpose", 23)]),
            ("Transpose on CPU", "23+", "cannot be read"),
        ),
        (
            {KERNEL_DOC: with_cpu_rows(f"23+|{TYPES}")},
            ("Transpose on CPU", "23+", "no kernel table"),
        ),
        ({DML_TABLE: "REG_INFO(23, Transpose)"}, (DML_TABLE, "was edited")),
    ],
    ids=["other types", "edited types", "new op", "no definition", "row without kernel", "DML"],
)
def test_row_that_needs_a_person_is_named_and_not_written(runtime, files, reason):
    project = runtime()
    project.commit(files)
    file = project.drafts()[KERNEL_DOC]
    assert (file.content, len(file.draft.left)) == (None, 1)
    assert all(words in file.draft.left[0] for words in reason)


def test_typed_kernels_that_were_closed_only_in_part_need_a_person(runtime):
    def typed(*kernels):
        text = "".join(
            f"ONNX_CPU_OPERATOR_{'VERSIONED_' * bool(end)}TYPED_KERNEL(Transpose, {start}, "
            f"{f'{end}, ' * bool(end)}{type_}, {FLOAT.replace('float', type_)}, Transpose);\n"
            for start, end, type_ in kernels
        )
        return transposes(also=[class_name("Transpose", *kernel) for kernel in kernels]) | {TRANSPOSE: text}

    project = runtime(typed((21, None, "float"), (21, None, "double")))
    project.commit(typed((21, 22, "float"), (23, None, "float"), (21, None, "double")))
    file = project.drafts()[KERNEL_DOC]
    assert (file.content, file.draft.left[0][:16]) == (None, "Transpose on CPU")


def test_named_lists_count_by_their_types_also_in_a_header(runtime):
    def listed(name):
        return f'KernelDefBuilder().TypeConstraint("T", FromTypeList<{name}>())'

    def files(header, *kernels):
        made = transposes(*kernels)
        return made | {TRANSPOSE: f'#include "types.h"\n{made[TRANSPOSE]}', f"{CPU}/tensor/types.h": header}

    header = "using Types21 = TypeList<float>;\nusing Types23 = Types21;\n"
    project = runtime(files(header, (21, None, listed("Types21"))))
    project.commit(files(header, (21, 22, listed("Types21")), (23, None, listed("Types23"))))
    project.write_drafts()
    assert project.read(KERNEL_DOC) == with_cpu_rows(f"23+|{TYPES}", f"[21, 22]|{TYPES}")
    project.edit(f"{CPU}/tensor/types.h", "= Types21", "= mp_push_back<Types21, double>")
    assert "23+ may be wrong" in project.draft(KERNEL_DOC).left[0]


@pytest.mark.parametrize("row_first", [False, True])
def test_persons_row_settles_their_change_and_is_kept_and_copied(runtime, row_first):
    project, theirs = runtime(), "**T** = tensor(double)"
    changes = [transposes((21, None, DOUBLE)), {KERNEL_DOC: with_cpu_rows(f"21+|{theirs}")}]
    for change in reversed(changes) if row_first else changes:
        project.commit(change)
    file = project.drafts()[KERNEL_DOC]
    assert (file.content, file.draft.left) == (None, ())
    if not row_first:
        project.commit(transposes((21, 22, DOUBLE), (23, None, DOUBLE)))
        assert project.draft(KERNEL_DOC).text == with_cpu_rows(f"23+|{theirs}", f"[21, 22]|{theirs}")


def test_persons_new_op_keeps_its_row_while_the_others_are_written(runtime):
    project, row = runtime(), "|Elu|as they wrote it|22+|**T** = tensor(float)|\n"
    project.commit({}, onnx="v1.17.0")
    kernels = {
        **transposes((21, 22), (23,), also=[class_name("Elu", 22)]),
        f"{CPU}/elu.cc": definition("Elu", 22),
    }
    project.commit({**kernels, KERNEL_DOC: DOC.replace(QUANTIZE_ROW, row + QUANTIZE_ROW, 1)})
    draft = project.draft(KERNEL_DOC)
    expected = with_cpu_rows(f"23+|{TYPES}", f"[21, 22]|{TYPES}").replace(QUANTIZE_ROW, row + QUANTIZE_ROW, 1)
    assert (draft.text, draft.left) == (expected, ())


def test_rows_close_up_again_when_the_kernels_commit_is_reverted(runtime):
    project = runtime()
    project.commit(transposes((21, 22), (23,)))
    project.write_drafts()
    project.commit(transposes((21,)))
    assert project.draft(KERNEL_DOC).text == DOC


def test_kernel_that_had_no_row_gets_none(runtime):
    def elu(*ranges):
        kernels = "".join(definition("Elu", *span, builder="KernelDefBuilder()") for span in ranges)
        return {
            **transposes((21,), also=[class_name("Elu", *span) for span in ranges]),
            f"{CPU}/elu.cc": kernels,
        }

    project = runtime(elu((6,)))
    project.commit(elu((6, 21), (22,)))
    file = project.drafts()[KERNEL_DOC]
    assert (file.content, file.draft.left) == (None, ())


def test_old_rows_that_the_old_table_does_not_reproduce_stop_that_op(runtime):
    project = runtime({KERNEL_DOC: with_cpu_rows(f"13+|{TYPES}")})
    project.commit(transposes((21, 22), (23,)))
    file = project.drafts()[KERNEL_DOC]
    assert file.content is None
    [reason] = file.draft.left
    assert all(words in reason for words in ("Transpose on CPU", "13+", "no kernel table"))
