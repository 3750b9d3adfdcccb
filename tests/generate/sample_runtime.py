"""ONNX Runtime's generated files in small, written out as its own generators would for onnx 1.16.0."""

from orchestrator.generate.resolver import as_text, encode
from tests.generate.checkout import Checkout
from tests.kernels.runtime import CPU, FLOAT, TABLE, class_name, table

OP_LIST = "onnxruntime/core/optimizer/layout_transformation/layout_transformation_potentially_added_ops.h"
RESOLVER = "onnxruntime/core/framework/kernel_type_str_resolver_utils.cc"
KERNEL_DOC = "docs/OperatorKernels.md"
WEBGL_DOC = "js/web/docs/webgl-operators.md"
WEBGL_RULES = "js/web/lib/onnxjs/backends/webgl/op-resolve-rules.ts"
GENERATED = (OP_LIST, RESOLVER, KERNEL_DOC, WEBGL_DOC)
TRANSPOSE = f"{CPU}/tensor/transpose.cc"
DOCS = "https://github.com/onnx/onnx/blob/main/docs"

MEANING = {
    ":QuantizeLinear:21": {"T1": [(0, 0), (0, 1)], "T2": [(0, 2), (1, 0)]},
    ":Transpose:21": {"T": [(0, 0), (1, 0)]},
    "com.microsoft:NhwcMaxPool:1": {"T": [(0, 0), (1, 0)]},
}
LIST_TEXT = """\
inline constexpr std::array kLayoutTransformationPotentiallyAddedOps = {
    OpIdentifierWithStringViews{kOnnxDomain, "QuantizeLinear", 21},  // since 1.16
    // OpIdentifierWithStringViews{kOnnxDomain, "Pad", 21},
    OpIdentifierWithStringViews{kOnnxDomain, "Transpose", 21},
#if !defined(DISABLE_CONTRIB_OPS)
    OpIdentifierWithStringViews{kMSDomain, "NhwcMaxPool", 1},
#endif
};
"""
TRANSPOSE_ROW = "|Transpose|*in* data:**T**<br> *out* transposed:**T**|21+|**T** = tensor(float)|\n"
QUANTIZE_10, QUANTIZE_19, QUANTIZE_23 = (
    f"*in* x:**T1**<br> *in* y_scale:**{scale}**<br> *in* y_zero_point:**{point}**<br> *out* y:**{point}**"
    for scale, point in (("tensor(float)", "T2"), ("T1", "T2"), ("T2", "T3"))
)
OR = "<br><br>or<br><br>"
QUANTIZE_ROW = f"|QuantizeLinear|{QUANTIZE_19}{OR}{QUANTIZE_10}|21+|**T1** = tensor(float)|\n"


def resolver_text(meaning):
    return (
        "  // clang-format off\n  constexpr uint8_t kBytes[] = {\n"
        f"      {as_text(encode(meaning), ' ' * 6)}\n  }};\n  // clang-format on\n"
    )


def section(provider, *rows):
    return (
        f"\n## Operators implemented by {provider}ExecutionProvider\n\n"
        "| Op Name | Parameters | OpSet Version | Types Supported |\n|---|---|---|---|\n"
        f"|**Operator Domain:** *ai.onnx*||||\n{''.join(rows)}| |\n| |\n"
    )


def webgl_row(op, *cells):
    links = (f"[{cell}]({DOCS}/Changelog.md#{op}-{cell.rstrip('+').split('-')[0]})" for cell in cells)
    return f"| [{op}]({DOCS}/Operators.md#{op}) | {', '.join(links)} |\n"


def definition(op, start, end=None, builder=FLOAT):
    macro, versions = ("VERSIONED_KERNEL", f"{start}, {end}") if end else ("KERNEL", start)
    return f"ONNX_CPU_OPERATOR_{macro}({op}, {versions}, {builder}, {op});\n"


def transposes(*kernels, also=()):
    """The files for these kernels of Transpose, each (start, end, builder), beside QuantizeLinear's."""
    names = [class_name("Transpose", *kernel[:2]) for kernel in kernels]
    return {
        TRANSPOSE: "".join(definition("Transpose", *kernel) for kernel in kernels),
        TABLE: table(class_name("QuantizeLinear", 21), *names, *also),
    }


FILES = {
    **transposes((21,)),
    f"{CPU}/quantize.cc": definition("QuantizeLinear", 21, None, FLOAT.replace('"T"', '"T1"')),
    OP_LIST: LIST_TEXT,
    RESOLVER: resolver_text(MEANING),
    KERNEL_DOC: "## Supported Operators\n"
    + section("CPU", QUANTIZE_ROW, TRANSPOSE_ROW)
    + section("Dml", QUANTIZE_ROW, TRANSPOSE_ROW),
    WEBGL_RULES: "export const RULES: readonly OpSet.ResolveRule[] = [\n"
    "  ['Elu', '', '6+', elu],\n  // ['Cast', '', '6+', cast],\n"
    "  ['Flatten', 'com.microsoft', '1+', flatten],\n"
    "  ['Pad', '', '2-10', padV2],\n  ['Pad', '', '11', pad],\n  ['Transpose', '', '1+', transpose],\n];\n",
    WEBGL_DOC: "## Operators Support Table\n\n| Operator | WebGl Backend |\n|:-:|:-:|\n"
    + webgl_row("Cast")
    + webgl_row("Elu", "6+")
    + webgl_row("Flatten")
    + webgl_row("Identity")
    + webgl_row("Pad", "2-10")
    + webgl_row("QuantizeLinear")
    + webgl_row("SplitToSequence")
    + webgl_row("Transpose", "1-12", "13-20", "21+"),
}


def create(path, onnx, files):
    return Checkout.create(path, onnx, FILES | files, "1.16.0")
