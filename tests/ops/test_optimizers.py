"""Version lists in fusions and layout code."""

import pytest

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.worklist import stale_lists
from orchestrator.playbook import load_playbook
from orchestrator.runtime.version_lists import find_version_lists
from orchestrator.upstream.schemas import Schema, Schemas
from tests.support.repos import commit, init

FOLDER = "onnxruntime/core/optimizer"


def schemas(*versions):
    return Schemas([Schema("ai.onnx.ml", "Encoder", 2), *(Schema("ai.onnx", "Squeeze", v) for v in versions)])


OLD, NEW = schemas(1, 11, 13), schemas(1, 11, 13, 21, 23)


@pytest.fixture(scope="module")
def find(tmp_path_factory):
    repo = init(tmp_path_factory.mktemp("runtime"))
    header = 'constexpr const char* kOpName = "Squeeze";\nconst OPSET_VERSION_LIST opset_13_1{13, 1};\n'
    base = Snapshot(Repository(repo), commit(repo, {f"{FOLDER}/names.h": header}))
    rules = load_playbook("onnxruntime").ops
    return lambda code: find_version_lists(
        base.with_changes({f"{FOLDER}/fusion.cc": code.encode()}), rules, NEW
    )


@pytest.mark.parametrize(
    ("code", "form", "spanned"),
    [
        ('IsSupportedOptypeVersionAndDomain(node, "Squeeze", {1, 13})', "list", ["{1, 13}"]),
        ('Is(node, "Squeeze",' + "\r\n" + " " * 150 + "{1,\r\n 13}, kOnnxDomain)", "list", ["{1,\n 13}"]),
        ('{0, 0, "Squeeze", {1, 13}, kOnnxDomain}', "list", ["{1, 13}"]),
        ('{"Squeeze", {{1, 13}, kOnnxDomain, 1, 3}}', "list", ["{1, 13}"]),
        ("Is(node, QDQ::kOpName, {1, 13})", "list", ["{1, 13}"]),
        ("MatchesOpSinceVersion(*squeeze_node, {1, 13})", "branch", ["{1, 13}"]),
        ('{Qualified("Squeeze", kOnnxDomain),\n Config(actor, opset_13_1)}', "shared", ["opset_13_1"]),
        (
            '{kOnnxDomain, "Squeeze", 1}, {kOnnxDomain, "Squeeze", 13}',
            "rows",
            ['{kOnnxDomain, "Squeeze", 1}', '{kOnnxDomain, "Squeeze", 13}'],
        ),
    ],
)
def test_each_form_is_found_with_its_offsets(find, code, form, spanned):
    [found] = find(code)
    assert (found.name, sorted(found.versions), found.form) == ("Squeeze", [1, 13], form)
    assert [code.replace("\r\n", "\n")[start:end] for start, end in found.spans] == spanned


@pytest.mark.parametrize(
    "code",
    [
        '// Is(node, "Squeeze", {13})',
        'Is(node, "Squeeze", {1}, kMSDomain)',
        'input_positions = {{"Squeeze", {0, 1}}};',
        'Is(node, "Squeeze", {})',
        'Attribute("axes", {1, 13})',
        "MatchesOpSinceVersion(node, {13})",
    ],
)
def test_other_braces_are_not_version_lists(find, code):
    assert find(code) == []


def test_a_domain_can_be_a_string(find):
    assert [found.domain for found in find('Is(node, "Encoder", {2}, "ai.onnx.ml")')] == ["ai.onnx.ml"]


def test_lists_that_this_bump_breaks_are_apart_from_those_that_lagged(find):
    code = """IsSupportedOptypeVersionAndDomain(node, "Squeeze", {11, 13, 21, 23});
        Is(other, "Squeeze", {11, 13});
        Is(other, "Squeeze", {13, 23});
        Is(other, "Squeeze", {1, 11});
        if (MatchesOpSinceVersion(node, {1, 11})) {
        } else if (MatchesOpSinceVersion(node, {13})) {}"""
    broken, lagging = stale_lists(find(code), OLD, NEW)
    assert [(stale.location.line, stale.lacks) for stale in broken] == [
        (2, (21, 23)),
        (3, (21,)),
        (6, (21, 23)),
    ]
    assert [(stale.location.line, stale.lacks) for stale in lagging] == [(4, (13, 21, 23))]
