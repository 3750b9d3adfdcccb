"""`integrate ops` on a runtime."""

import cmarkgfm
import pytest
from inline_snapshot import snapshot

from orchestrator.git import Repository, Snapshot
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import OpsReport
from orchestrator.playbook import load_playbook
from orchestrator.upstream.refs import resolve
from orchestrator.upstream.source import Upstream
from tests.ops.samples import (
    CONTRIB,
    CPU,
    CUDA,
    FLOATS,
    KERNEL_DOC,
    Op,
    by_label,
    docs,
    entry,
    kernel_doc,
    proto,
    table,
    world,
)
from tests.support.cli import words_of
from tests.support.repos import SUBMODULE, commit, git, onnx_release

COS, ELU, PAD, RELU = Op("Cos", 7), Op("Elu", 6, function=True), Op("Pad", 13, function=True), Op("Relu", 14)
CONSTANT, SCATTER, POOL = Op("Constant", 13), Op("Scatter", 9), Op("Pool", 2)
OLD = [COS, ELU, PAD, RELU, CONSTANT, SCATTER, POOL, POOL.widened(11), Op("Image", 12), Op("Erf", 13)]
NEW = [
    *OLD[:-1],
    Op("Erf", 13, types={"T": "tensor(float)"}),
    COS.widened(17),
    ELU.widened(17),
    PAD.at(17, attributes=[("wrap", "int")]),
    RELU.widened(17),
    CONSTANT.widened(17),
    SCATTER.at(17, deprecated=True),
    Op("DFT", 17),
    Op("LayerNorm", 17, function=True),
]
CPU_TABLE = table(
    entry("Cos", 7, type_="float"),
    entry("Elu", 6),
    entry("Pad", 13),
    entry("Relu", 14, 16),
    entry("Relu", 17),
    entry("Scatter", 9, 16),
    entry("Pool", 2),
    entry("Erf", 13),
)
FILES = {
    CPU: CPU_TABLE,
    CONTRIB: table(entry("LayerNorm", 1), entry("DFT", 17, domain="kMSDomain")),
    CUDA: table(entry("Relu", 14)),
    KERNEL_DOC: kernel_doc(
        CPU=[("Relu", "17+", FLOATS), ("", "[14, 16]", "tensor(float)")],
        Dml=[("Cos", "17+", "tensor(float)")],
    ),
    "onnxruntime/core/providers/qnn/qnn_execution_provider.cc": "// It uses op builders.\n",
    "onnxruntime/core/providers/npu/npu_execution_provider.cc": table(entry("Erf", 9)),
    "onnxruntime/core/optimizer/fusion.cc": 'Is(node, "Cos", {7});\nIs(node, "Pool", {2});\n',
}


@pytest.fixture(scope="module")
def bump(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bump")
    return world(folder, OLD, NEW, FILES, old_files=proto(9, "FLOAT"), new_files=proto(10, "FLOAT", "INT4"))


@pytest.fixture(scope="module")
def report(bump):
    return bump.report()


def test_the_work_list_is_most_urgent_first(report):
    assert [(op["name"], op["change"], op["support"]["cpu"], op["action"]) for op in report["ops"]] == [
        ("Cos", "updated", "missing", "regression"),
        ("Elu", "updated", "function", "re-register"),
        ("Relu", "updated", "kernel", "re-register"),
        ("Erf", "edited", "kernel", "changed-behaviour"),
        ("Pad", "updated", "function", "changed-behaviour"),
        ("DFT", "new", "missing", "new-kernel"),
        ("LayerNorm", "new", "function", "new-kernel"),
        ("Constant", "updated", "not-needed", "none"),
        ("Scatter", "deprecated", "not-needed", "none"),
    ]


def test_a_gap_on_another_provider_is_no_regression_while_the_cpu_serves_the_op(bump):
    relu = by_label(bump.report("--provider", "CUDA")["ops"])["Relu-17"]
    assert (relu["support"], relu["action"]) == ({"cuda": "missing"}, "re-register")
    assert "same kernel" in relu["advice"] and "(cuda)" in relu["advice"]


def test_each_op_has_its_newest_registration_and_a_link(bump, report):
    relu = by_label(report["ops"])["Relu-17"]
    assert relu["coverage"]["cpu"]["location"] == {"path": CPU, "line": 7}
    assert relu["spec_url"] == f"https://github.com/onnx/onnx/blob/{bump.new}/docs/Changelog.md#Relu-17"


def test_lacking_types_come_from_the_doc_or_from_typed_entries_or_are_unknown(report):
    lacking = {op["name"]: op["coverage"]["cpu"]["lacking_types"] for op in report["ops"]}
    assert lacking["Relu"] == {"T": ["tensor(bfloat16)"]}
    assert lacking["Cos"] == {"T": ["tensor(bfloat16)", "tensor(double)", "tensor(float16)"]}
    assert lacking["Elu"] is None


def test_providers_are_found_and_those_that_cannot_be_read_are_listed_apart(report):
    assert by_label(report["ops"])["Cos-17"]["support"] == {
        "cpu": "missing",
        "cuda": "missing",
        "dml": "kernel",
        "npu": "missing",
    }
    assert [each["provider"] for each in report["not_scanned"]] == ["js", "webgpu", "xnnpack", "qnn"]


def test_older_gaps_are_apart_and_a_provider_that_was_named_must_serve_every_op(bump, report):
    assert [(op["name"], op["action"]) for op in report["backlog"]] == [
        ("Pool", "re-register"),
        ("Image", "new-kernel"),
    ]
    assert "Cos-7" in by_label(bump.report("--provider", "cuda")["backlog"])


def test_the_terminal_shows_it_all(bump):
    text = bump.run("1.2.0").stdout.replace(bump.old[:10], "OLD").replace(bump.new[:10], "NEW")
    text, _, step = text.partition("Next: ")
    kernels = ["kernels", "1.2.0", "--repo", bump.repo.as_posix(), "--upstream", bump.onnx.as_posix()]
    assert words_of(step.split("`")[1]) == kernels
    assert text == snapshot("""\
onnx 1.1.0 (OLD) -> 1.2.0 (NEW)
Ops: 2 new, 5 updated, 1 deprecated, 1 edited. 4 of them only gained types.
Opsets: ai.onnx 14 -> 17. IR version: 9 -> 10. New data types: int4.
  - No CPU kernel (5): Cos, DFT, Elu, LayerNorm and Pad.
  - Of these, with a function body (3): Elu, LayerNorm and Pad.

Regressions: ran before, and would not load at the new opset (1)
Op      Change      cpu      Also served by
Cos-17  types only  missing  dml
  Cos-17
    +types bfloat16
    Register the same kernel at the new version (cpu).

Re-register: only types were added (2)
Op       Change      cpu       cuda
Elu-17   types only  function  function
    cpu: whether its function body loads is not known
Relu-17  types only  kernel    to do
  Elu-17
    +types bfloat16
    Register the same kernel at the new version (cpu).
  Relu-17
    +types bfloat16
    Register the same kernel at the new version (cuda).

Changed behaviour (2)
Op      Change   cpu
Erf-13  edited   kernel
Pad-17  updated  function
    cpu: whether its function body loads is not known
  Erf-13
    -types double, float16
    Bring the kernel in line with the spec (cpu).
  Pad-17
    +attribute wrap
    Bring the kernel in line with the spec (cpu).

New kernels (2)
Op            Change  cpu
DFT-17        new     missing
LayerNorm-17  new     function
    cpu: whether its function body loads is not known
  DFT-17, LayerNorm-17
    Write a kernel (cpu).

Nothing to register (2)
Op           Change      cpu
Constant-17  types only  not needed
Scatter-17   deprecated  not needed
  Constant-17
    +types bfloat16
  Scatter-17
    deprecated

Types that the kernels lack
  Cos-17
    cpu lacks T: bfloat16, double, float16
  Relu-17
    cpu lacks T: bfloat16

The newest registrations, as op:line
  onnxruntime/core/providers/cpu/cpu_execution_provider.cc
    Cos:3 Elu:4 Erf:10 Pad:5
  onnxruntime/contrib_ops/cpu/cpu_contrib_kernels.cc
    LayerNorm:3
  onnxruntime/core/providers/cuda/cuda_execution_provider.cc
    Relu:3

Optimizer lists that stop matching, silently (1)
  onnxruntime/core/optimizer/fusion.cc:1
    Cos lists 7, and lacks 17

Gaps older than this bump (2)
  - cpu, missing: Image-12 and Pool-11
  - Optimizer lists that lagged before: 1. `integrate ops --markdown` names
    each.

Providers not scanned (4)
  - js, webgpu, xnnpack: not in this checkout
  - qnn: no table of ONNX kernels

""")


def test_markdown_renders_as_tables_and_holds_nothing_else(bump):
    outcome = bump.run("1.2.0", "--markdown")
    html = cmarkgfm.github_flavored_markdown_to_html(outcome.stdout)
    assert 'Changelog.md#Cos-17">Cos-17</a>' in html
    assert f"7+ at <code>{CPU}:3</code>; lacks T: bfloat16, double, float16" in html
    assert "<td><code>onnxruntime/core/optimizer/fusion.cc:2</code></td>" in html
    assert "Next:" in outcome.stderr
    assert "Next:" not in outcome.stdout


def test_the_whole_table_gives_closed_ranges_of_model_opsets(bump):
    markdown = bump.run("1.2.0", "--all", "--markdown", "--provider", "cpu").stdout
    rows = [line.split(" | ") for line in markdown.splitlines() if line.startswith("| [")]
    assert {row[0][3:].partition("]")[0]: row[1] for row in rows} == {
        "Constant": "needs no kernel",
        "Cos": "7 to 16",
        "DFT": "none",
        "Elu": "6 to 16; function body only at 17",
        "Erf": "13 to 17",
        "Image": "none",
        "LayerNorm": "function body only at 17",
        "Pad": "13 to 16; function body only at 17",
        "Pool": "2 to 10",
        "Relu": "14 to 17",
        "Scatter": "9 to 16; deprecated from 17",
    }
    assert "At no opset: DFT, Image" in bump.run("1.2.0", "--all").stdout
    assert bump.report("--all")["supported"]["cpu"][1]["opsets"] == [[7, 16]]


def test_the_report_can_be_saved_and_shared(bump):
    upstream = Upstream(str(bump.onnx))
    pins = resolve(upstream, "1.1.0"), resolve(upstream, "1.2.0")
    made = analyse_ops(load_playbook("onnxruntime"), Snapshot(Repository(bump.repo), "HEAD"), upstream, *pins)
    assert OpsReport.model_validate_json(made.model_dump_json()) == made
    assert bump.repo.parent.name not in made.model_dump_json()


def test_a_playbook_without_ops_data_gives_the_schema_diff(bump, tmp_path):
    playbook = tmp_path / "other.toml"
    playbook.write_text(f'submodule = "{SUBMODULE}"\n', encoding="utf-8")
    plain = bump.report("--playbook", playbook)
    assert ([op["support"] for op in plain["ops"]], plain["backlog"]) == ([{}] * 9, [])
    text = bump.run("1.2.0", "--playbook", playbook).stdout
    assert "Nothing to register" not in text
    assert "Next: no provider was scanned" in text


def test_without_the_cpu_the_other_providers_must_serve_every_op(tmp_path):
    [cos] = world(tmp_path, [RELU], [RELU, COS], {CUDA: table(entry("Relu", 14))}).report()["ops"]
    assert (cos["support"], cos["action"]) == ({"cuda": "missing"}, "new-kernel")


def test_an_unknown_provider_is_refused_with_the_nearest(bump):
    assert "Did you mean 'cuda'?" in bump.run("--provider", "cdua", expect=2).stderr


def test_comparing_backwards_says_what_would_be_lost(bump):
    [warning] = bump.run("1.1.0", "--from", "1.2.0", "--json").json["warnings"]
    assert "older" in warning and "lacks Constant-17" in warning


def test_on_the_integration_branch_no_argument_is_needed_and_uncommitted_kernels_count(tmp_path):
    bump = world(tmp_path, [COS], [COS, COS.widened(17)], {CPU: table(entry("Cos", 7))})
    git(bump.repo, "switch", "-qc", "integrate/onnx-1.2.0")
    commit(bump.repo, {}, gitlinks={SUBMODULE: bump.new})
    assert [op["support"] for op in bump.run("--json").json["ops"]] == [{"cpu": "missing"}]
    (bump.repo / CPU).write_text(table(entry("Cos", 7, 16), entry("Cos", 17)), encoding="utf-8")
    assert [op["support"] for op in bump.run("--json").json["ops"]] == [{"cpu": "kernel"}]
    assert git(bump.repo, "status", "--porcelain") == f"M {CPU}"


def test_a_table_that_yields_nothing_is_an_error_and_a_strange_entry_a_warning(tmp_path):
    bump = world(
        tmp_path, [COS], [COS], {CPU: table(), CUDA: table(entry("Cos", 7), "BuildKernelCreateInfo<X(1)>,")}
    )
    assert f"{CPU}: no kernel is registered" in bump.run(expect=2).stderr
    commit(bump.repo, {CPU: table(entry("Cos", 7)), CONTRIB: table()})
    [warning] = bump.report()["warnings"]
    assert f"{CUDA}:4" in warning


def test_a_changelog_in_another_form_is_an_error_and_not_an_empty_diff(tmp_path):
    changed = {"docs/Changelog.md": "# Changes\n\n### Cos 17\n"}
    bump = world(tmp_path, [COS], [COS], {CPU: CPU_TABLE}, new_files=changed)
    assert f"docs/Changelog.md of onnx {bump.new[:10]}, line 3:" in bump.run("1.2.0", expect=2).stderr


def test_a_deps_file_that_disagrees_with_the_submodule_is_reported_on_either_side(tmp_path):
    def deps(ref):
        line = f"onnx;https://github.com/onnx/onnx/archive/{ref}.zip;0"
        return {"cmake/deps.txt": f"onnx_tensorrt;x\r\n{line}\r\n"}

    bump = world(tmp_path, [COS], [COS], {CPU: CPU_TABLE, **deps("refs/tags/v1.1.0")})
    assert bump.report()["warnings"] == []
    commit(bump.repo, deps(bump.new))
    assert f"{bump.old[:10]}, but cmake/deps.txt pins {bump.new[:10]}" in bump.report()["warnings"][0]
    git(bump.repo, "switch", "-qc", "integrate/onnx-1.2.0")
    git(bump.repo, "push", "-q", "origin", "main")
    commit(bump.repo, {}, gitlinks={SUBMODULE: bump.new})
    [warning] = bump.report()["warnings"]
    assert "before this bump" in warning


def test_a_jump_over_a_release_learns_from_its_tag_which_versions_are_functions(tmp_path):
    versions = [COS, COS.widened(17, function=True), COS.widened(18)]
    bump = world(tmp_path, versions[:1], versions[:2], {CPU: CPU_TABLE})
    onnx_release(bump.onnx, "1.3.0", docs(versions))
    ops = bump.run("1.3.0", "--json").json["ops"]
    assert [(op["version"], op["support"]["cpu"]) for op in ops] == [(18, "missing"), (17, "function")]


def test_a_version_that_was_skipped_is_in_the_backlog(tmp_path):
    versions = [COS.at(1), COS, COS.widened(11), COS.widened(13)]
    bump = world(tmp_path, versions, versions, {CPU: table(entry("Cos", 7, 10), entry("Cos", 13))})
    assert list(by_label(bump.report()["backlog"])) == ["Cos-11"]


def test_kernels_outside_tables_and_in_a_layout_domain_count(tmp_path):
    providers = "onnxruntime/core/providers"
    files = {
        f"{providers}/webgpu/webgpu_execution_provider.cc": table(entry("Relu", 14)),
        f"{providers}/webgpu/math/cos.cc": 'Builder().SetName("Cos")\n.SinceVersion(7);',
        f"{providers}/xnnpack/xnnpack_execution_provider.cc": table(
            entry("Cos", 7, domain="kMSInternalNHWCDomain")
        ),
    }
    [cos] = world(tmp_path, [RELU], [RELU, COS], files).report()["ops"]
    assert cos["support"] == {"webgpu": "kernel", "xnnpack": "kernel"}


def test_fifty_ops_on_a_dozen_providers_fit_eighty_columns(tmp_path):
    old = [Op(f"NegativeLogLikelihoodLoss{number}", 13) for number in range(50)]
    kernels = table(*(entry(op.name, 13) for op in old))
    names = ["cpu", *(f"vendor{number}" for number in range(11))]
    files = {f"onnxruntime/core/providers/{name}/{name}_execution_provider.cc": kernels for name in names}
    text = world(tmp_path, old, old + [op.widened(22) for op in old], files).run("1.2.0").stdout
    assert max(map(len, text.partition("Next: ")[0].splitlines())) <= 80
    assert all(f"{op.name}-22" in text for op in old)
    assert "vendor9, to do: " in text
