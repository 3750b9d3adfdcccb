"""`integrate ops` on a project whose playbook finds its ops by a pattern."""

from pathlib import Path

import onnx
import pytest
from onnx import helper
from pydantic import ValidationError

from orchestrator.cpp.source import CppFile
from orchestrator.errors import UsageError
from orchestrator.ops.by_pattern import find_registrations
from orchestrator.playbook.ops import Provider
from orchestrator.upstream.schemas import read_schemas
from orchestrator.upstream.source import Upstream
from tests.ops.samples import Op, by_label, world

EXAMPLE = Path(__file__).parents[2] / "docs" / "examples" / "onnx-tensorrt.toml"
ABS, PAD = Op("Abs", 6), Op("Pad", 13)
OLD = [ABS, PAD, Op("IsNaN", 13), Op("Det", 11), Op("ai.onnx.ml.Scaler", 1)]
NEW = [*OLD, ABS.widened(14), PAD.at(14, attributes=[("wrap", "int")]), Op("Mish", 14, function=True)]
FILES = {
    "onnxOpImporters.cpp": """#define DEFINE_BUILTIN_OP_IMPORTER(op) import##op()
DEFINE_BUILTIN_OP_IMPORTER(Abs)
DEFINE_BUILTIN_OP_IMPORTER(Pad)
DEFINE_BUILTIN_OP_IMPORTER(IsNan)
DEFINE_BUILTIN_OP_IMPORTER(TRT_Pad)
/*
DEFINE_BUILTIN_OP_IMPORTER(Det)
*/
""".replace("\n", "\r\n"),
    "ops.py": "Abs 9-13\nPad 13-14\n",
}
VERSIONED = r"(?:(?P<domain>\w*):)?(?P<op>[A-Z]\w+)(?: (?P<first>\w+)?(?:-(?P<last>\d+))?)?"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return world(tmp_path_factory.mktemp("pattern"), OLD, NEW, FILES, submodule="third_party/onnx")


@pytest.fixture(scope="module")
def find(project):
    schemas = read_schemas(Upstream(str(project.onnx)), project.new)

    def found(text, path="ops.txt", pattern=VERSIONED):
        kernels = find_registrations("mine", pattern, [CppFile(path, text)], {"ml": "ai.onnx.ml"}, schemas)
        return [(kernel.domain, kernel.name, kernel.start, kernel.end) for kernel in kernels]

    return found


def test_a_new_version_of_an_op_registered_by_name_is_work_to_check(project):
    report = project.report("--playbook", EXAMPLE)
    ops = by_label(report["ops"])
    assert {label: (op["support"]["tensorrt"], op["action"]) for label, op in ops.items()} == {
        "Abs-14": ("kernel", "re-register"),
        "Pad-14": ("kernel", "changed-behaviour"),
        "Mish-14": ("missing", "new-kernel"),
    }
    for label, words in (("Abs-14", "types"), ("Pad-14", "implementation"), ("Mish-14", "Implement")):
        assert f"{words} " in ops[label]["advice"] and "(tensorrt)" in ops[label]["advice"]
    assert ops["Pad-14"]["coverage"]["tensorrt"]["location"] == {"path": "onnxOpImporters.cpp", "line": 3}
    assert set(by_label(report["backlog"])) == {"Det-11", "IsNaN-13", "Scaler-1"}
    assert [(each["name"], each["suggestion"]) for each in report["unknown_ops"]] == [("IsNan", "IsNaN")]


def test_no_view_calls_an_unknown_version_supported(project):
    terminal = project.run("1.2.0", "--playbook", EXAMPLE).stdout
    assert (
        "by name alone" in terminal
        and "registered, version unknown" in terminal
        and " kernel\n" not in terminal
    )
    assert "registered, version unknown" in project.run("--all", "--markdown", "--playbook", EXAMPLE).stdout
    rows = project.report("--all", "--playbook", EXAMPLE)["supported"]["tensorrt"]
    assert [row["opsets"] for row in rows if row["name"] == "Abs"] == [[]]


def test_a_model_is_checked_by_name_and_may_use_the_projects_own_ops(project, tmp_path):
    ops = [("Abs", ""), ("Det", ""), ("TRT_Pad", "trt"), ("Pad", "trt")]
    nodes = [helper.make_node(op, ["x"], [op], domain=domain) for op, domain in ops]
    imports = [helper.make_opsetid("", 14), helper.make_opsetid("trt", 1)]
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", [], []), opset_imports=imports), tmp_path / "m.onnx"
    )
    findings = project.report("--model", tmp_path / "m.onnx", "--playbook", EXAMPLE)["model"]["findings"]
    assert [(each["domain"], each["name"]) for each in findings] == [("ai.onnx", "Det"), ("trt", "Pad")]


def test_versions_decide_support_where_the_project_gives_them(project, tmp_path):
    playbook = tmp_path / "mine.toml"
    providers = (
        f"[ops.provider.{name}]\nfiles = ['{file}']\npattern = '{VERSIONED}'\nexpands_functions = true\n"
        for name, file in (("mine", "*.py"), ("moved", "gone.py"))
    )
    playbook.write_text('submodule = "third_party/onnx"\n' + "".join(providers), encoding="utf-8")
    report = project.report("--playbook", playbook)
    support = {label: op["support"]["mine"] for label, op in by_label(report["ops"]).items()}
    assert support == {"Abs-14": "missing", "Pad-14": "kernel", "Mish-14": "function"}
    assert report["not_scanned"] == [{"provider": "moved", "reason": "no tracked file matches gone.py"}]
    assert report["warnings"] == []


def test_groups_give_the_domain_and_the_versions(find):
    assert find("Abs 9-13\n:Pad -13\nml:Scaler 1\nDet 99") == [
        ("ai.onnx", "Abs", 6, 13),
        ("ai.onnx", "Pad", 1, 13),
        ("ai.onnx.ml", "Scaler", 1, None),
        ("ai.onnx", "Det", 99, None),
    ]
    assert find("Scaler", pattern=r"(?P<op>\w+)")[0][0] == "ai.onnx.ml"


@pytest.mark.parametrize(
    ("path", "text"),
    [("a.cc", "// Det\n#if 0\nPad\n#endif\nAbs"), ("a.py", "# Det\nx = '#', Abs,  # Pad"), ("a.md", "# Abs")],
)
def test_comments_are_those_of_the_files_language(find, path, text):
    assert [name for _, name, _, _ in find(text, path)] == ["Abs"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [("", "matches nothing"), ("Mine", "such as Mine at ops.txt:1"), ("\nAbs x", "no number, at ops.txt:2")],
)
def test_a_pattern_that_finds_no_usable_op_is_an_error(find, text, problem):
    with pytest.raises(UsageError, match=problem):
        find(text)


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"pattern": "(?P<op>.)"}, "go together"),
        ({"files": ["a"], "pattern": "."}, "needs a group"),
        ({"files": ["a"], "pattern": "(?P<name>.)"}, "'name' is none of op, first"),
        ({"files": ["a"], "pattern": "(?P<op>.)", "tables": ["a"]}, "or 'files' and 'pattern'"),
    ],
)
def test_a_wrong_provider_is_explained(keys, problem):
    with pytest.raises(ValidationError, match=problem):
        Provider.model_validate(keys)
