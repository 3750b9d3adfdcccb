"""One small onnx loses something of every kind, and each case is a file of one small project."""

import pytest

from orchestrator.bump.removed import search
from orchestrator.bump.removed.search import find_removed
from orchestrator.bump.sources import Sources
from orchestrator.git import Repository, Snapshot
from tests.support.repos import SUBMODULE, commit, git, init

DATA = "onnx/backend/test/data"
INIT = "from onnx import helper, numpy_helper\nfrom onnx.onnx_pb import TensorProto\n"
PROTO = (
    "message TensorProto {\n enum DataType { UNDEFINED = 0; FLOAT = 1; %s }\n optional int32 dims = 1;\n}\n"
)
DRAWER = "".join(f"def draw_{number}(graph):\n    return graph\n" for number in range(9))


def in_onnx(code):
    return f"namespace ONNX_NAMESPACE {{\n{code}\n}} // namespace ONNX_NAMESPACE\n"


OLD = {
    f"{DATA}/node/test_abs/model.onnx": "abs",
    f"{DATA}/simple/test_sign/model.onnx": "sign",
    "onnx/test/cpp/main.cc": "int main() {}\n",
    "third_party/benchmark/README": "b",
    "onnx/__init__.py": INIT + "from onnx import mapping\n",
    "onnx/mapping.py": "TYPE_MAP = {}\n",
    "onnx/helper.py": "import sys\ndef make(): ...\ndef pack(): ...\ndef split(): ...\ndef starred(): ...\n"
    "def hidden(): ...\ndef lazy(): ...\nclass Tool:\n    def run(self): ...\n    def stop(self): ...\n",
    "onnx/numpy_helper.py": "def to_array(): ...\ndef convert(): ...\nfrom onnx.helper import Tool\n",
    "onnx/tools/drawer.py": DRAWER,
    "onnx/version.py": "version = '1'\n",
    "onnx/onnx.in.proto": PROTO % "ODD = 2;",
    "onnx/onnx_cpp2py_export/defs.pyi": "def has_schema(): ...\ndef unbound(): ...\n",
    "onnx/cpp2py_export.cc": 'NB_MODULE(onnx_cpp2py_export, m) { m.def("has_schema"); m.def("unbound"); }',
    "onnx/common/old.h": in_onnx("void Relocated(int a);\nstruct Moved {};"),
    "onnx/common/common.h": "#define ONNX_UNUSED\n#define ONNX_MOVED 1\n#define CHECK(x)\n"
    "#define ONNX_INLINED(x)\n"
    "#define ONNX_API\n#ifdef __ONNX_QUIET\n#endif\n",
    "onnx/defs/schema.h": in_onnx(
        "class OpSchema final {\n public:\n  OpSchema& SetOld(int a);\n  OpSchema& Raised();\n"
        "  virtual bool hasThing() const = 0;\n};\nclass Node { void detach(); };\n"
        "// A comment.\ntemplate <typename T>\nstd::function<void(T&)> make_unique(T a);\n"
        "void Defaulted(int a);\nvoid getOldRepeatedThing();\nvoid unlisted();\nvoid nested();\n"
        "enum Mode { Single = 0, Dropped };\nusing Alias = int;"
    ),
    "onnx/defs/defs.cc": in_onnx(
        "void matmulInference(int a) {\n}\nvoid nowStatic() {\n}\nvoid nowUnnamed() {\n}\n"
        "void unlisted() {\n}\nstatic void neverExported() {\n}"
    ),
    "CMakeLists.txt": 'option(BUILD_ONNX_PYTHON "" OFF)\noption(ONNX_KEPT "" OFF)\n'
    'option(ONNX_PRINTED "" OFF)\n'
    "set(ONNX_ROOT .)\nadd_library(onnx a.cc)\nadd_library(onnx_proto b.cc)\n",
}
NEW = {
    f"{DATA}/node/test_abs/model.onnx": None,
    "onnx/test/cpp/main.cc": None,
    "tests/cpp/main.cc": "int main() {}\n",
    "third_party/benchmark/README": None,
    "onnx/__init__.py": INIT,
    "onnx/mapping.py": None,
    "onnx/_mapping.py": "from typing import Any\n\nTYPE_MAP: dict[int, Any] = dict.fromkeys(range(9))\n",
    "onnx/helper.py": "# pack is gone\nfrom ._impl import *\nfrom onnx._impl import make\n"
    "if TYPE_CHECKING:\n    import sys\ndef __getattr__(name):\n    if name == 'lazy': ...\n"
    "class Base:\n    def run(self): ...\nclass Tool(Base): ...\n",
    "onnx/_impl.py": "__all__ = ['starred']\ndef make(): ...\ndef starred(): ...\ndef hidden(): ...\n",
    "onnx/numpy_helper.py": "def to_array(): ...\ndef split(): ...\nfrom onnx.helper import Tool\n",
    "onnx/tools/drawer.py": None,
    "onnx/tools/painter.py": DRAWER,
    "onnx/version.py": None,
    ".gitignore": "/onnx/version.py\n",
    "onnx/onnx.in.proto": PROTO % "",
    "onnx/onnx_cpp2py_export/defs.pyi": "",
    "onnx/cpp2py_export.cc": 'NB_MODULE(onnx_cpp2py_export, m) { m.def("has_schema"); }',
    "onnx/common/old.h": None,
    "onnx/common/common.h": "// ONNX_UNUSED is gone\n" + in_onnx("inline void ONNX_INLINED(int x) {}"),
    "onnx/defs/utils.h": "#define ONNX_MOVED 1\n"
    + in_onnx(
        "ONNX_API void Relocated(\n    long a,\n    long b);\nstruct ONNX_API Moved : public Base {\n};\n"
        "namespace math {\nvoid MatMulInference(int a);\nvoid nested();\n}"
    ),
    "onnx/defs/schema.h": in_onnx(
        "struct Base { Base& Raised(); };\nclass OpSchema final : public Base {};\nclass Node {};\n"
        "inline void f() { std::make_unique(1); }\nvoid Defaulted(int a, Options b = {});\n"
        "enum Mode { Single };"
    ),
    "onnx/defs/defs.cc": in_onnx(
        "static void nowStatic() {\n}\nnamespace {\nvoid nowUnnamed() {\n}\n}\nvoid unlisted() {\n}"
    ),
    "CMakeLists.txt": '# BUILD_ONNX_PYTHON\noption(ONNX_BUILD_PYTHON "" OFF)\noption(ONNX_KEPT "" OFF)\n'
    'message(STATUS "${ONNX_PRINTED}")\nadd_library(onnx a.cc)\n',
}

MAPPING, PACK, NODE = "onnx.mapping", "onnx.helper.pack", f"{DATA}/node"
USING = "using namespace ONNX_NAMESPACE;\n"
# The name of a file, its text, and each name that it uses with the line.
CASES = {
    "from.py": ("from onnx.mapping import TYPE_MAP\nTYPE_MAP[1]\n", [(MAPPING, 1)]),
    "module.py": ("import os, onnx.mapping\nonnx.mapping.TYPE_MAP\n", [(MAPPING, 1), (MAPPING, 2)]),
    "wrapped.py": ("from onnx.helper import (\n    make,  # (kept)\n    pack,\n)\n", [(PACK, 3)]),
    "alias.py": ("def f():\n    h.pack(h.make())\nfrom onnx import helper as h\n", [(PACK, 2)]),
    "assigned.py": ("import onnx as o\nh = o.helper\nh.pack()\n", [(PACK, 3)]),
    "star.py": ("from onnx.helper import *\nmake()\npack()\n", [(PACK, 3)]),
    "star_and_own.py": ("from onnx.helper import *\ndef pack(): ...\npack()\n", []),
    "by_string.py": (
        "import onnx\nimportlib.import_module('onnx.mapping')\ngetattr(onnx.helper, 'pack')\n"
        "getattr(onnx.helper, 'pack', None)\n",
        [(PACK, 3), (MAPPING, 2)],
    ),
    "kept.py": (
        "from onnx.helper import make, starred, lazy, Tool, never_there\nimport onnx.version\nTool.run\n"
        "from onnx.onnx_cpp2py_export.defs import has_schema\nfrom onnx.onnx_pb import TensorProto\n"
        "TensorProto.FLOAT, TensorProto.DataType.Name, onnx.TensorProto.FromString\n",
        [],
    ),
    "not_in_all.py": ("from onnx.helper import hidden\n", [("onnx.helper.hidden", 1)]),
    "only_for_types.py": ("from onnx.helper import sys\n", [("onnx.helper.sys", 1)]),
    "moved.py": (
        "import onnx\nonnx.helper.split()\nimport onnx.tools.drawer\n",
        [("onnx.helper.split", 2), ("onnx.tools.drawer", 3)],
    ),
    "method.py": ("from onnx.numpy_helper import Tool\nTool.stop\n", [("onnx.numpy_helper.Tool.stop", 2)]),
    "proto.py": ("from onnx import TensorProto\nTensorProto.ODD\n", [("onnx.TensorProto.ODD", 2)]),
    "stub.py": (
        "import onnx.onnx_cpp2py_export.defs as C\nC.unbound()\n",
        [("onnx.onnx_cpp2py_export.defs.unbound", 2)],
    ),
    "prose.py": ('"""Like onnx.mapping.\nimport onnx.mapping\n"""\nimport onnx  # onnx.helper.pack\n', []),
    "shadowed.py": (
        "from onnx import helper\ndef f(helper):\n    helper.pack()\n"
        "def g():\n    from mine import helper\n    helper.pack()\nfrom .onnx import mapping\n",
        [],
    ),
    "tried.py": ("try:\n    from onnx.mapping import A\nexcept ImportError:\n    A = None\nA[1]\n", []),
    "tried_flag.py": (
        "import onnx\ntry:\n    import onnx.mapping\n    HAS = True\nexcept Exception:\n    HAS = False\n"
        "if HAS:\n    onnx.mapping.A\n",
        [],
    ),
    "fallback.py": ("try:\n    import onnx._mapping\nexcept ImportError:\n    import onnx.mapping\n", []),
    "suppressed.py": ("with contextlib.suppress(ImportError):\n    import onnx.mapping\n", []),
    "tried_in_vain.py": (
        "try:\n    import onnx.mapping\nexcept ImportError:\n    raise SystemExit('Install onnx')\n",
        [(MAPPING, 2)],
    ),
    "optional_onnx.py": (
        "try:\n    import onnx\nexcept ImportError:\n    onnx = None\nonnx.helper.pack()\n",
        [(PACK, 5)],
    ),
    "wrong_error.py": (
        "import onnx\ntry:\n    onnx.helper.pack()\nexcept KeyError:\n    pass\n",
        [(PACK, 3)],
    ),
    "asked.py": (
        "import onnx\nif hasattr(onnx, 'mapping'):\n    onnx.mapping.A\n"
        "a = onnx.mapping.A if hasattr(onnx, 'mapping') else 1\nhasattr(onnx, 'mapping') and onnx.mapping.A\n"
        "def f():\n    if not hasattr(onnx.helper, 'pack'):\n        return\n    onnx.helper.pack()\n"
        "onnx.helper.pack()\n",
        [(PACK, 10)],
    ),
    "asked_for_another.py": (
        "import onnx\nif hasattr(onnx, 'helper'):\n    onnx.mapping.A\n",
        [(MAPPING, 3)],
    ),
    "versions.py": (
        "import onnx\nOLD = Version(onnx.__version__) < Version('1.19')\nif OLD:\n    import onnx.mapping\n"
        "if onnx.__version__ >= '1.19':\n    pass\nelse:\n    onnx.mapping.A\n"
        "@unittest.skipIf(not OLD, '')\ndef test():\n    onnx.mapping.A\n"
        "if onnx.__version__.startswith('1.1'):\n    onnx.mapping.A\n"
        "if TYPE_CHECKING:\n    import onnx.mapping\n",
        [],
    ),
    "version_with_no_end.py": (
        "import onnx\nif onnx.__version__ > '1.2':\n    onnx.mapping.A\n",
        [(MAPPING, 3)],
    ),
    "other_version.py": (
        "import onnx\nif onnxruntime.__version__ < '2':\n    onnx.mapping.A\n",
        [(MAPPING, 3)],
    ),
    "unparsable.py": ("print 'old'\nimport onnx.mapping\n", [(MAPPING, 2)]),
    "include.cc": (
        '// #include "onnx/common/old.h"\n#include <onnx/common/old.h>\n',
        [("onnx/common/old.h", 2)],
    ),
    "has_include.cc": ('#if __has_include("onnx/common/old.h")\n#include "onnx/common/old.h"\n#endif\n', []),
    "macro.h": ("#ifndef MINIMAL\n#define A(x) \\\r\n  ONNX_UNUSED x\n#endif\n", [("ONNX_UNUSED", 3)]),
    "macro_guarded.cc": (
        '#ifdef ONNX_UNUSED\nONNX_UNUSED int a;\n#endif\n#if 0\nONNX_UNUSED\n#endif\nf("ONNX_UNUSED");\n',
        [],
    ),
    "macro_of_the_build.cc": ("ONNX_API void f();\n", []),
    "macro_own.cc": ("#define ONNX_UNUSED\nONNX_UNUSED int a;\n", []),
    "macro_of_another.cc": ("CHECK(a);\nONNX_OPERATOR_KERNEL(b);\n", []),
    "kept.cc": (
        USING + "void f(OpSchema s) { Relocated(ONNX_MOVED); Moved m; Defaulted(1); ONNX_INLINED(1);\n"
        "s.Raised(); neverExported(); std::make_unique<int>(); }",
        [],
    ),
    "qualified.cc": (
        "namespace o = ::ONNX_NAMESPACE;\nint a = onnx::Dropped;\n"
        "o::Alias b = ONNX_NAMESPACE::make_unique(1);\n",
        [("onnx::Alias", 3), ("onnx::Dropped", 2), ("onnx::make_unique", 3)],
    ),
    "declared.cc": (
        in_onnx("void matmulInference(int a);\nvoid nowStatic();\nvoid nowUnnamed();\nvoid unlisted();")
        + "void f() { ONNX_NAMESPACE::unlisted(); }",
        [("onnx::matmulInference", 2), ("onnx::nowStatic", 3), ("onnx::nowUnnamed", 4)],
    ),
    "undeclared.cc": (USING + "void f() { unlisted(); }", [("onnx::unlisted", 2)]),
    "namespace.cc": (USING + "void f() { math::nested();\nnested(); }", [("onnx::nested", 3)]),
    "found_by_its_arguments.cc": (
        "void f(onnx::Moved m) { getOldRepeatedThing(m); nested(); }",
        [("onnx::getOldRepeatedThing", 1)],
    ),
    "own_function.cc": (USING + "std::function<void(int)> nowStatic() {}\nvoid f() { nowStatic(); }", []),
    "of_std.cc": (USING + "using std::make_unique;\nvoid f() { make_unique(1); }", []),
    "member.cc": (
        "struct A : OpSchema {\n  bool hasThing() const override;\n};\n"
        "void f(onnx::OpSchema* s) { s->SetOld(1); }",
        [("onnx::OpSchema::SetOld", 4), ("onnx::OpSchema::hasThing", 2)],
    ),
    "override.h": (
        "struct B : onnx::OpSchema { bool hasThing() const override; };",
        [("onnx::OpSchema::hasThing", 1)],
    ),
    "virtual_call.cc": (
        "bool f(onnx::OpSchema& s) { return s.hasThing(); }",
        [("onnx::OpSchema::hasThing", 1)],
    ),
    "triplet.py": (
        '"""-DBUILD_ONNX_PYTHON"""\nwrite(\n    r"""\n-DBUILD_ONNX_PYTHON=ON"""\n)\n',
        [("BUILD_ONNX_PYTHON", 4)],
    ),
    "own_class.cc": (USING + "void f(Node n) { n.detach(); }", []),
    "options.cmake": (
        '# set(BUILD_ONNX_PYTHON ON)\nset(BUILD_ONNX_PYTHON ON CACHE BOOL "")\nset(ONNX_KEPT ON)\n'
        "set(ONNX_PRINTED ON)\nadd_compile_definitions(__ONNX_QUIET)\ninclude(${ONNX_ROOT}/a)\n",
        [("BUILD_ONNX_PYTHON", 2), ("ONNX_PRINTED", 4), ("ONNX_ROOT", 6), ("__ONNX_QUIET", 5)],
    ),
    "targets.cmake": (
        "if(TARGET ONNX::onnx_proto)\n  add_library(onnx_proto ALIAS ONNX::onnx_proto)\nendif()\n"
        "target_link_libraries(a onnx\n  onnx_proto onnx_proto_2)\n",
        [("onnx_proto", 5)],
    ),
    "build.sh": ("ONNX_ROOT=a\ncmake -DBUILD_ONNX_PYTHON=ON -DONNX_KEPT=ON\n", [("BUILD_ONNX_PYTHON", 2)]),
    "job.yml": (f"# {SUBMODULE}/{NODE}\n- script: cp -r {SUBMODULE}/{NODE}/test_abs a\n", [(NODE, 2)]),
    "job.bat": ("REM no\nrun %ROOT%\\" + f"{SUBMODULE}/{NODE}".replace("/", "\\"), [(NODE, 2)]),
    "variable.sh": (
        f'DATA="$ROOT/{SUBMODULE}/{DATA}"\nrun $DATA/simple\nrun "${{DATA}}/node"\n',
        [(NODE, 3)],
    ),
    "tests.cmake": ("add_test(COMMAND run ${onnx_SOURCE_DIR}/onnx/test/cpp)\n", [("onnx/test", 1)]),
    "joined.py": (
        'import onnx\nd = os.path.join(\n    os.path.dirname(onnx.__file__),\n    "backend",\n'
        '    "test",\n)\n'
        'run(Path(d) / "data" / "node")\n',
        [(NODE, 7)],
    ),
    "Test.cs": (f'// {SUBMODULE}/{NODE}\nvar a = "../{SUBMODULE}/{NODE}";\n', [(NODE, 2)]),
    "elsewhere.sh": (
        f"curl https://github.com/onnx/onnx/raw/v1.2.0/{NODE}/a\nunzip onnx-rel-1.2/{NODE}\n"
        f"run {SUBMODULE}/{DATA}/simple onnxruntime/test/onnx/test\n",
        [],
    ),
    "ignored.yml": (f"ignoreDirectories:\n  - a\n  - {SUBMODULE}/third_party/benchmark\n", []),
    "ignored_too.yml": (f"ignoreDirectories: 'a,{SUBMODULE}/third_party/benchmark/tests'\n", []),
    "copied.yml": (f"copy:\n  - {SUBMODULE}/third_party/benchmark\n", [("third_party", 2)]),
    "README.md": (f"{SUBMODULE}/{NODE} onnx.mapping ONNX_UNUSED\n", []),
}


@pytest.fixture(scope="module")
def onnx(tmp_path_factory):
    path = init(tmp_path_factory.mktemp("onnx") / "onnx")
    old = commit(path, OLD)
    commit(path, {"onnx/helper.py": OLD["onnx/helper.py"] + "# pack\n"}, "Before")
    commit(path, NEW, "Clean up (#12)")
    new = commit(path, {"onnx/helper.py": NEW["onnx/helper.py"] + "# pack, again\n"}, "After")
    repository = Repository(path)
    return Snapshot(repository, old), Snapshot(repository, new)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    path = init(tmp_path_factory.mktemp("project") / "project")
    return Snapshot(Repository(path), commit(path, {name: text for name, (text, _) in CASES.items()}))


def removed_from(files, onnx, exclude=()):
    old, new = onnx
    return {removal.name: removal for removal in find_removed(Sources(files, exclude), SUBMODULE, [old], new)}


@pytest.fixture(scope="module")
def removed(files, onnx):
    return removed_from(files, onnx)


@pytest.mark.parametrize("file", CASES)
def test_uses(removed, file):
    found = [
        (name, use.line) for name, removal in removed.items() for use in removal.uses if use.path == file
    ]
    assert sorted(found) == CASES[file][1]


def test_each_has_its_kind_and_its_commit_and_test_data_comes_first(removed):
    kinds = {NODE: "path", MAPPING: "python", "onnx/common/old.h": "header", "ONNX_UNUSED": "macro"}
    kinds |= {"onnx::nowStatic": "symbol", "onnx_proto": "cmake"}

    assert {name: removed[name].kind for name in kinds} == kinds
    assert {
        name for name, it in removed.items() if not it.commit or it.commit.subject != "Clean up (#12)"
    } == set()
    assert next(iter(removed)) == NODE


def test_where_things_went(removed):
    assert {name: removal.moved_to for name, removal in removed.items() if removal.moved_to} == {
        "onnx/test": "tests",
        "onnx/common/old.h": "onnx/defs/utils.h",
        MAPPING: "onnx._mapping",
        "onnx.tools.drawer": "onnx.tools.painter",
        "onnx.helper.split": "onnx.numpy_helper.split",
        "onnx.helper.hidden": "onnx._impl.hidden",
        "onnx::matmulInference": "onnx::math::MatMulInference (onnx/defs/utils.h)",
        "onnx::nested": "onnx::math::nested (onnx/defs/utils.h)",
        "BUILD_ONNX_PYTHON": "ONNX_BUILD_PYTHON",
    }


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("ONNX_UNUSED", "compat.h", "#ifndef ONNX_UNUSED\n#define ONNX_UNUSED\n#endif\n"),
        ("onnx::matmulInference", "compat.cc", in_onnx("void matmulInference(int a) {}")),
        ("onnx::getOldRepeatedThing", "compat.h", "namespace mine { void getOldRepeatedThing(); }"),
        ("onnx::unlisted", "compat.h", in_onnx("void unlisted();")),
        ("onnx::nowStatic", "onnx.patch", "-static void nowStatic() {\n+void nowStatic() {\n"),
        ("onnx/common/old.h", "compat/onnx/common/old.h", "// A copy\n"),
        ("onnx_proto", "compat.cmake", "add_library(onnx_proto INTERFACE)\n"),
        ("ONNX_ROOT", "compat.cmake", "set(ONNX_ROOT a)\n"),
    ],
)
def test_what_the_project_supplies_itself_is_not_missed(files, onnx, removed, name, path, text):
    mended = removed_from(files.with_changes({path: text.encode()}), onnx)

    assert removed.keys() - mended.keys() == {name}


def test_excluded_files_are_not_searched(files, onnx):
    assert {
        removal.kind for removal in removed_from(files, onnx, ["*.py", "*.cc", "override.h"]).values()
    } == {
        "path",
        "macro",
        "cmake",
    }


def test_a_second_search_reads_only_the_files_that_changed(files, onnx, monkeypatch):
    before = removed_from(files, onnx)
    read = []
    monkeypatch.setattr(search._Comparison, "uses_in", lambda _, file: read.append(file.content) or ())

    assert removed_from(files.with_changes({"new.py": b"import this\n"}), onnx) == before
    assert read == [b"import this\n"]


def test_a_partial_clone_fetches_the_files_in_one_go(files, onnx, removed, tmp_path, monkeypatch):
    monkeypatch.setenv("INTEGRATE_CACHE_DIR", str(tmp_path / "cache"))
    git(files.repository.path, "config", "uploadpack.allowFilter", "true")
    git(
        tmp_path,
        "clone",
        "-q",
        "--filter=blob:none",
        "--no-checkout",
        files.repository.path.as_uri(),
        "clone",
    )

    assert removed_from(Snapshot(Repository(tmp_path / "clone"), files.commit), onnx) == removed
    assert len(list(tmp_path.glob("clone/.git/objects/pack/*.pack"))) == 2
