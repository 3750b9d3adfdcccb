"""The shapes that a definition comes in, and how each reads afterwards."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from inline_snapshot import snapshot

from orchestrator.cpp.registrations import KernelFile
from orchestrator.kernels.definitions import redefine
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.upstream.schemas import Schema

UPDATE = OpUpdate(Schema("ai.onnx", "Elu", 6), Schema("ai.onnx", "Elu", 22), {})


def redefined(text, width=120):
    file = KernelFile("elu.cc", text)
    opened = [each for each in file.definitions if each.symbol.name == "Elu" and each.symbol.is_open_at(6)]
    return redefine(opened, UPDATE, "New.", width).text


def test_arguments_stay_aligned_with_the_bracket_and_comments_stay_with_them():
    assert redefined("""\
// About opset 6.
ONNX_CPU_OPERATOR_KERNEL(Elu, 6,
                         Builder()
                             // Not "(" yet.
                             .MayInplace(0, 0),  // checked, later
                         Elu<float, 1 /*VERSION*/>);
}  // namespace
""") == snapshot("""\
// About opset 6.
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(Elu, 6, 21,
                                   Builder()
                                       // Not "(" yet.
                                       .MayInplace(0, 0),  // checked, later
                                   Elu<float, 1 /*VERSION*/>);

// New.
ONNX_CPU_OPERATOR_KERNEL(Elu, 22,
                         Builder()
                             // Not "(" yet.
                             .MayInplace(0, 0),  // checked, later
                         Elu<float, 1 /*VERSION*/>);
}  // namespace
""")


def test_the_end_gets_a_line_of_its_own_where_the_file_does_so():
    assert redefined("""\
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(
    Elu,
    1,
    5,
    Builder(),
    Elu);

ONNX_CPU_OPERATOR_KERNEL(
    Elu,
    6,
    Builder(),
    Elu);
""") == snapshot("""\
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(
    Elu,
    1,
    5,
    Builder(),
    Elu);

ONNX_CPU_OPERATOR_VERSIONED_KERNEL(
    Elu,
    6,
    21,
    Builder(),
    Elu);

// New.
ONNX_CPU_OPERATOR_KERNEL(
    Elu,
    22,
    Builder(),
    Elu);
""")


def test_an_indentation_of_the_authors_own_is_kept():
    assert redefined("ONNX_CPU_OPERATOR_KERNEL(\n\tElu, 6,\n\tB(), Elu);\n").startswith(
        "ONNX_CPU_OPERATOR_VERSIONED_KERNEL(\n\tElu, 6, 21,\n\tB(), Elu);\n"
    )


def test_a_call_that_no_longer_fits_moves_below_its_name():
    builder = 'Builder().Constraint("T", Tensor<float>()).Alias(0, 0)'
    text = f"ONNX_CPU_OPERATOR_KERNEL(Elu, 6, {builder}, Elu<A, B>);\n"
    assert redefined(text, width=56) == snapshot("""\
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(
    Elu, 6, 21,
    Builder()
        .Constraint("T", Tensor<float>())
        .Alias(0, 0),
    Elu<A, B>);

// New.
ONNX_CPU_OPERATOR_KERNEL(
    Elu, 22,
    Builder()
        .Constraint("T", Tensor<float>())
        .Alias(0, 0),
    Elu<A, B>);
""")


def test_a_long_list_of_types_is_wrapped_at_its_commas():
    builder = 'B().Constraint("T", {Tensor<float>(), Tensor<double>(), Tensor<int>()})'
    assert redefined(f"ONNX_CPU_OPERATOR_KERNEL(Elu, 6, {builder}, Elu);\n", width=60).endswith("""\
    B()
        .Constraint("T",
                    {Tensor<float>(), Tensor<double>(),
                     Tensor<int>()}),
    Elu);
""")


def test_variants_are_repeated_as_a_block_under_the_same_conditions():
    assert redefined("""\
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, float, B(), Elu)
// ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, int, B(), Elu)
#if !defined(NO_HALF)
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, half, B(), Elu)
#endif  // NO_HALF

#if 0
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, dead, B(), Elu)
#endif
""") == snapshot("""\
ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(Elu, 6, 21, float, B(), Elu)
// ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, int, B(), Elu)
#if !defined(NO_HALF)
ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(Elu, 6, 21, half, B(), Elu)
#endif  // NO_HALF

// New.
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 22, float, B(), Elu)
#if !defined(NO_HALF)
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 22, half, B(), Elu)
#endif

#if 0
ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, dead, B(), Elu)
#endif
""")


def test_each_branch_of_a_condition_gets_its_own_copy():
    assert redefined("""\
#ifdef FAST
ONNX_CPU_OPERATOR_KERNEL(Elu, 6, B(), FastElu);
#else
ONNX_CPU_OPERATOR_KERNEL(Elu, 6, B(), Elu);
#endif
""") == snapshot("""\
#ifdef FAST
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(Elu, 6, 21, B(), FastElu);
// New.
ONNX_CPU_OPERATOR_KERNEL(Elu, 22, B(), FastElu);
#else
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(Elu, 6, 21, B(), Elu);
ONNX_CPU_OPERATOR_KERNEL(Elu, 22, B(), Elu);
#endif
""")


def test_a_versioned_macro_is_chosen_by_what_it_expands_to_and_not_by_its_name():
    macros = """\
#define REG_VERSIONED(op, a, b, T) ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(op, a, b, T##_##T, Other(), op<T>)
#define RANGE(op, a, T, b) ONNX_OPERATOR_VERSIONED_TYPED_KERNEL_EX(op, kOnnxDomain, a, b, T##_##T, \\
  kCpuExecutionProvider, B(), op<T>)
#define REG(op, a, T) ONNX_CPU_OPERATOR_TYPED_KERNEL(op, a, T##_##T, B(), op<T>)
"""
    text = redefined(macros + "REG(Elu, 6, float);\nREG(Selu, 6, float);\n")
    assert text.removeprefix(macros) == snapshot("""\
RANGE(Elu, 6, float, 21);
// New.
REG(Elu, 22, float);
REG(Selu, 6, float);
""")


def test_missing_versioned_macros_are_written_without_the_code_that_must_not_come_twice():
    assert redefined("""\
#define ONE(op, since, ...) \\
  ONNX_CPU_OPERATOR_KERNEL(op, since, B(), __VA_ARGS__);

#define REGISTER_KERNEL(op, VER) \\
  ONE(op, VER, op<float, 2>)     \\
  template class op<float, 2>;

REGISTER_KERNEL(Elu, 6)
""") == snapshot("""\
#define ONE(op, since, ...) \\
  ONNX_CPU_OPERATOR_KERNEL(op, since, B(), __VA_ARGS__);

#define ONE_VERSIONED(op, since, end_version, ...) \\
  ONNX_CPU_OPERATOR_VERSIONED_KERNEL(op, since, end_version, B(), __VA_ARGS__);

#define REGISTER_KERNEL(op, VER) \\
  ONE(op, VER, op<float, 2>)     \\
  template class op<float, 2>;

#define REGISTER_VERSIONED_KERNEL(op, VER, END_VERSION) \\
  ONE_VERSIONED(op, VER, END_VERSION, op<float, 2>)

REGISTER_VERSIONED_KERNEL(Elu, 6, 21)

// New.
REGISTER_KERNEL(Elu, 22)
""")


def test_a_macro_with_the_version_in_it_moves_on_and_its_versioned_form_takes_the_old_range():
    assert redefined("""\
#define REG(T)                               \\
  ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, T, \\
                                 B(), Elu<T>);
#define REG_RANGE(T, a, b) ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(Elu, a, b, T, B(), Elu<T>);

REG(float)
REG(double)
""") == snapshot("""\
#define REG(T)                               \\
  ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 22, T, \\
                                 B(), Elu<T>);
#define REG_RANGE(T, a, b) ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(Elu, a, b, T, B(), Elu<T>);

REG_RANGE(float, 6, 21)
REG_RANGE(double, 6, 21)

// New.
REG(float)
REG(double)
""")


def test_without_a_versioned_macro_such_a_macro_registers_both_ranges():
    assert redefined("""\
#define REG(T) ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 6, T, \\
                                              B(), Elu<T>)
REG(float)
REG(double)
""") == snapshot("""\
// New.
#define REG(T)                                            \\
  ONNX_CPU_OPERATOR_VERSIONED_TYPED_KERNEL(Elu, 6, 21, T, \\
                                           B(), Elu<T>)   \\
  ONNX_CPU_OPERATOR_TYPED_KERNEL(Elu, 22, T,              \\
                                 B(), Elu<T>)
REG(float)
REG(double)
""")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("#define R(op) ONNX_CPU_OPERATOR_KERNEL(op, 6, B(), op)\nR(Elu)\nR(Selu)\n", "other kernels too"),
        ("#define R(v) ONNX_CPU_OPERATOR_KERNEL(Elu, v, B<Types##v>(), Elu)\nR(6)\n", "types by the opset"),
        ("#define R(v) ONNX_CPU_OPERATOR_KERNEL(Elu, v, B(), Elu) int n##v;\nR(6)\n", "writes other code"),
        ("#define R(a, b) ONNX_CPU_OPERATOR_KERNEL(Elu, a##b, B(), Elu)\nR(0, 6)\n", "put together"),
        ("ONNX_CPU_OPERATOR_KERNEL(Elu, 6, B(), Elu); }\n", "shares a line"),
    ],
)
def test_an_edit_with_any_other_effect_is_refused(text, reason):
    with pytest.raises(UnsafeEdit, match=reason):
        redefined(text)


@pytest.mark.parametrize(
    "text",
    [
        "#if A\n#define R ONNX_CPU_OPERATOR_KERNEL\n#endif\nR(Elu, 6, B(), Elu)\n",
        "#if A\n#define R(v) ONNX_CPU_OPERATOR_KERNEL(Elu, v, B(), Elu)\n#endif\nR(6)\n",
        "#define R(v) ONNX_CPU_OPERATOR_KERNEL(Elu, v, B(), Elu)\n#undef R\nR(6)\n",
        "#define R(v) R(v) R(v) ONNX_CPU_OPERATOR_KERNEL(Elu)\nR(6)\n",
        "ONNX_CPU_OPERATOR_KERNEL(Elu, 6, B(, Elu);\n",
        "#define R0(v) ONNX_CPU_OPERATOR_KERNEL(Elu, v, B(), Elu)\n"
        + "".join(f"#define R{n + 1}(v) {f'R{n}(v) ' * 10}\n" for n in range(12))
        + "R12(6)\n",
    ],
    ids=["no parameters", "conditional", "undefined", "recursive", "unbalanced", "explosive"],
)
def test_a_definition_that_is_not_certain_does_not_count(text):
    assert KernelFile("elu.cc", text).definitions == []


@given(
    gaps=st.lists(
        st.sampled_from(["", " ", "\n    ", " /* a, b) */ ", "  // (\n  "]), min_size=5, max_size=5
    ),
    indent=st.sampled_from(["", "  ", "\t"]),
    width=st.integers(60, 120),
)
def test_however_a_call_is_spaced_it_comes_to_define_the_same_kernel_twice(gaps, indent, width):
    arguments = ["Elu", "6", "float", 'B().One("a,b").Two({1, 2})', "Elu<float, 2>"]
    call = ",".join(gap + argument for gap, argument in zip(gaps, arguments, strict=True))

    text = redefined(f"{indent}ONNX_CPU_OPERATOR_TYPED_KERNEL({call});", width)

    kernels = [definition.kernel for definition in KernelFile("elu.cc", text).definitions]
    assert [str(kernel.symbol) for kernel in kernels] == ["Elu 6-21 (float)", "Elu 22+ (float)"]
    assert {(kernel.builder, kernel.implementation) for kernel in kernels} == {
        ('B().One("a,b").Two({1, 2})', "Elu<float, 2>")
    }
