"""A tiny CMake project in onnx's shape, whose releases have the faults that preflight is for."""

import difflib

from tests.integration.world import docs
from tests.support import repos

CMAKE = """\
cmake_minimum_required(VERSION 3.24)
project(onnx CXX)
add_library(onnx_proto onnx/proto.cc)
add_library(onnx onnx/defs.cc onnx/doc_strings.cc)
target_link_libraries(onnx PUBLIC onnx_proto)
"""
DEFS = """\
namespace onnx {
int ir_version();
extern const char kDoc_Abs[];
int abs_schema() { return kDoc_Abs[0] + ir_version(); }
}
"""
DOC_STRINGS = """\
namespace onnx {
#ifndef __ONNX_NO_DOC_STRINGS
extern const char kDoc_Abs[] = "The absolute value";
%s
#else
extern const char kDoc_Abs[] = "";
#endif
}
"""
PROTO = "namespace onnx {\nint ir_version() { return 8; }\n}\n"
DFT = "namespace onnx {\nextern const char kDoc_DFT[];\nint dft_schema() { return kDoc_DFT[0]; }\n}\n"
FILES = {
    "CMakeLists.txt": CMAKE,
    "onnx/proto.cc": PROTO,
    "onnx/defs.cc": DEFS,
    "onnx/doc_strings.cc": DOC_STRINGS % "",
}
LACKS_A_DOC_STRING = {
    "onnx/defs.cc": DEFS + DFT,
    "onnx/doc_strings.cc": DOC_STRINGS % 'extern const char kDoc_DFT[] = "Fourier";',
}
ONE_BUILD = """\
extends = "onnxruntime"
replace = ["preflight.build.minimal"]
"""


def make_onnx(path, *commits, old=None):
    """1.11.0, then a commit for each of `commits`, and then 1.12.0."""
    onnx = repos.init(path)
    repos.onnx_release(onnx, "1.11.0", {**docs(16), **FILES, **(old or {})})
    for number, files in enumerate(commits, 1):
        repos.commit(onnx, files, f"Change {number}")
    repos.onnx_release(onnx, "1.12.0", docs(17))
    return onnx


def patch(path, before, after):
    lines = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{path}", f"b/{path}")
    return f"diff --git a/{path} b/{path}\n{''.join(lines)}"


def on_configure(code):
    """Files of onnx that make CMake run this."""
    return {"CMakeLists.txt": CMAKE + code + "\n"}


HARMLESS_PATCH = patch("onnx/proto.cc", PROTO, PROTO.replace("return 8", "return 9"))
BREAKING_PATCH = patch("onnx/proto.cc", PROTO, PROTO.replace("ir_version", "renamed"))
