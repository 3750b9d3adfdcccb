"""An undefined name of onnx is ONNX's only if onnx's own objects use it."""

import pytest

from tests.triage.test_groups import failed, only_group, pipeline

LINKERS = {
    "GNU": "/usr/bin/ld: _deps/onnx-build/lib{library}.a(defs.cc.o): in function `f()':\n"
    "defs.cc:(.text+0x7): undefined reference to `{name}'\ncollect2: error: ld returned 1 exit status\n",
    "GNU, data": "/usr/bin/ld: lib{library}.a(defs.cc.o):(.data.rel+0x0): undefined reference to `{name}'\n",
    "GNU, many": "/usr/bin/ld: lib{library}.a(defs.cc.o): in function `f()':\n"
    + "".join(f"ld: defs.cc:(.text+0x7): undefined reference to `{{name}}{n}'\n" for n in range(30)),
    "GNU, shared": "/usr/bin/ld: _deps/onnx-build/lib{library}.so.1.23: undefined reference to `{name}'\n",
    "gold": "lib{library}.a(defs.cc.o):defs.cc:function f(): error: undefined reference to '{name}'\n",
    "MSBuild": '1>{library}.lib(defs.obj) : error LNK2019: unresolved external symbol "char const * {name}" '
    '(?k@@3QBDB) referenced in function "void __cdecl onnx::f(void)" [D:\\a\\onnxruntime.vcxproj]\n',
    "lld-link": "lld-link: error: undefined symbol: char const *const {name}\n"
    ">>> referenced by {library}.lib(defs.cc.obj):(void __cdecl f(void))\n",
    "lld": "ld.lld: error: undefined symbol: {name}\n>>> referenced by defs.cc\n"
    ">>>               defs.cc.o:(f()) in archive _deps/onnx-build/lib{library}.a\n",
    "Apple": 'Undefined symbols for architecture arm64:\n  "{name}", referenced from:\n'
    "      f() in lib{library}.a[12](defs.cc.o)\nld: symbol(s) not found for architecture arm64\n",
    "MSVC": '{library}.lib(defs.obj) : error LNK2001: unresolved external symbol "char const * {name}"\n',
}


@pytest.mark.parametrize("log", LINKERS.values(), ids=LINKERS)
@pytest.mark.parametrize(
    ("library", "name", "owner"),
    [
        ("onnx", "onnx::kDoc_DFT", "onnx"),
        ("onnxruntime_graph", "onnx::kDoc_DFT", "runtime"),
        ("onnx", "google::protobuf::Parse(onnx::ModelProto*)", "runtime"),
    ],
)
def test_the_owner_is_whoever_uses_the_name(log, library, name, owner):
    group = only_group(pipeline(failed(log.format(library=library, name=name))))

    assert (group.category, group.owner) == ("build-error", owner)
