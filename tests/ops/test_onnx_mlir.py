"""`integrate ops` on onnx-mlir."""

import cmarkgfm
import pytest

from orchestrator.errors import UsageError
from orchestrator.ops.dialect import parse_directives, parse_version_dict
from tests.ops.samples import Op, by_label, world
from tests.support.repos import commit

GENERATOR = "utils/gen_onnx_mlir.py"
CPU = "test/backend/inference_backend.py"
NNPA = "test/accelerators/NNPA/backend/CMakeLists.txt"
ADD, CAST = Op("Add", 7), Op("Cast", 13, function=True)
OLD = [ADD, CAST, Op("IsNaN", 13), Op("Pad", 13)]
NEW = [*OLD, ADD.widened(14), CAST.widened(14), Op("Pad", 14), Op("Det", 14), Op("Mish", 14, function=True)]
FILES = {
    GENERATOR: """raise SystemExit("This script must not be run.")
version_dict = {
    "Add": [14, 7],
    "Cast": [13],  # {"Cast": [14]}
    "Det": [14],
    "IsNaN": [13],
    "Pad": [14],
}
""",
    CPU: """# ==ARCH== cpu
# ==OP==  Add
# ==MIN== 9
# ==LIM== No `a|b` or <b>short</b> integers, @team.
# ==TODO== Add int8.
# ==OP== Cast
# ==MIN== 13
# ==OP== IsNan
# ==MIN== 13
# ==OP== Pad
# ==MIN== 13
# ==UNSUPPORTED== 14
# ==ARCH== other
# ==OP== Det
# ==MIN== 14
""",
    NNPA: "# ==ARCH== NNPA\r\n# ==OP== Det\r\n# ==LEVEL== z16,z17\r\n# ==LIM== - 4D only.<br>- Static.\r\n",
}


def mlir(folder, files):
    return world(folder, OLD, NEW, files, submodule="third_party/onnx")


@pytest.fixture(scope="module")
def bump(tmp_path_factory):
    return mlir(tmp_path_factory.mktemp("mlir"), FILES)


def test_imported_is_told_from_supported_for_each_target(bump):
    ops = by_label(bump.report()["ops"])
    assert {label: (op["support"]["cpu"], op["coverage"]["cpu"]["state"]) for label, op in ops.items()} == {
        "Add-14": ("kernel", "supported"),
        "Cast-14": ("missing", "behind"),
        "Det-14": ("missing", "imported"),
        "Mish-14": ("function", "absent"),
        "Pad-14": ("missing", "imported"),
    }
    assert [label for label, op in ops.items() if op["support"]["nnpa"] == "kernel"] == ["Det-14"]
    assert "version_dict (cpu)" in ops["Cast-14"]["advice"]
    assert ops["Cast-14"]["coverage"]["cpu"]["location"] == {"path": GENERATOR, "line": 4}


def test_a_misspelt_name_is_flagged_and_supports_nothing(bump):
    report = bump.report()
    assert report["unknown_ops"] == [
        {"name": "IsNan", "suggestion": "IsNaN", "location": {"path": CPU, "line": 8}}
    ]
    assert list(by_label(report["backlog"])) == ["IsNaN-13"]


def test_limitations_stand_beside_their_op(bump):
    lines = bump.run("1.2.0").stdout.splitlines()
    row = next(number for number, line in enumerate(lines) if line.startswith("Det-14"))
    assert lines[row + 1 : row + 3] == ["    nnpa: 4D only.", "    nnpa: Static."]


def test_the_whole_table_starts_at_the_minimum_opset_and_keeps_comments_as_text(bump):
    html = cmarkgfm.github_flavored_markdown_to_html(bump.run("1.2.0", "--all", "--markdown").stdout)
    limit = "No <code>a|b</code> or <code>&lt;b&gt;short&lt;/b&gt;</code> integers, <code>@team</code>."
    assert f"<td>9 to 14</td>\n<td>{limit}" in html
    assert "<td>13; version 14 is imported" in html
    assert "<td>none; imported, not supported</td>" in html
    assert "on z16, z17" in html


def test_a_target_without_directives_is_not_scanned(tmp_path):
    bump = mlir(tmp_path, FILES | {NNPA: "add_test(x)\n"})
    assert [each["provider"] for each in bump.report()["not_scanned"]] == ["nnpa"]
    commit(bump.repo, {NNPA: "# ==ARCH== NNPA\n"})
    assert f"{NNPA}: no ==OP== comment" in bump.run(expect=2).stderr


@pytest.mark.parametrize(
    ("script", "where"),
    [
        ("versions = {}", "gen.py: "),
        ("\nversion_dict = {}", "gen.py:2"),
        ("\nversion_dict = load()", "gen.py:2"),
        ('version_dict = {\n"Abs": [NEWEST]}', "gen.py:2"),
        ("version_dict = {\n**others}", "gen.py:2"),
        ("\n\nversion_dict = {", "gen.py:3"),
        ("version_dict = " + "[" * 5000, "gen.py"),
    ],
    ids=range(7),
)
def test_a_version_dict_that_is_no_plain_literal_is_an_error(script, where):
    with pytest.raises(UsageError, match=where):
        parse_version_dict("gen.py", script)


def test_a_directive_without_its_number_is_an_error():
    with pytest.raises(UsageError, match=r"tests\.py:3"):
        parse_directives("tests.py", "# ==ARCH== cpu\n# ==OP== Abs\n# ==MIN== six\n", "cpu")
