"""`integrate kernels` in each state that a checkout can be in."""

import shutil
import subprocess

from inline_snapshot import snapshot

from tests.kernels.runtime import (
    CPU,
    OPTIMIZER,
    TABLE,
    Runtime,
    class_name,
    cpu_kernels,
    docs,
    kernel,
    labels,
    table,
)
from tests.support import repos
from tests.support.cli import integrate

BRANCH = "integrate/onnx-1.16.0"
LAYOUT = f"{OPTIMIZER}/layout_transformation/layout_transformation_potentially_added_ops.h"


def test_the_three_places_change_in_one_commit_on_the_integration_branch(runtime):
    checkout = runtime(cpu_kernels(Cast=19))
    main = checkout.git("rev-parse", "main")

    shown = checkout.run("kernels", "1.16.0").stdout

    assert checkout.git("branch", "--show-current") == BRANCH
    assert checkout.git("rev-parse", "main") == checkout.git("rev-parse", "HEAD^") == main
    assert checkout.git("status", "--porcelain") == ""
    assert checkout.read(f"{CPU}/cast.cc") == snapshot("""\
ONNX_CPU_OPERATOR_VERSIONED_KERNEL(
    Cast,
    19, 20,
    KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<float>()),
    Cast);

// TODO: Add support for int4 and uint4, new in opset 21.
ONNX_CPU_OPERATOR_KERNEL(
    Cast,
    21,
    KernelDefBuilder().TypeConstraint("T", DataTypeImpl::GetTensorType<float>()),
    Cast);
""")
    assert checkout.read(TABLE) == snapshot("""\
namespace onnxruntime {
class ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 19, 20, Cast);
class ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 21, Cast);

Status Register(KernelRegistry& registry) {
  static const BuildKernelCreateInfoFn function_table[] = {
      BuildKernelCreateInfo<void>,
      BuildKernelCreateInfo<ONNX_OPERATOR_VERSIONED_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, \
19, 20,
                                                                      Cast)>,
      BuildKernelCreateInfo<ONNX_OPERATOR_KERNEL_CLASS_NAME(kCpuExecutionProvider, kOnnxDomain, 21, Cast)>,
  };
}
}
""")
    assert "Onnx-Integrate: kernels 1.16.0" in checkout.git("log", "-1", "--format=%(trailers)")
    assert "int4, uint4" in shown.partition("Cast-21")[2]
    assert "integrate bump 1.16.0" in shown.partition("Next:")[2]
    assert all(len(line) <= 80 for line in shown.splitlines() if not line.startswith("Next"))


def test_a_second_run_changes_nothing_and_ops_shows_the_op_as_served(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    first = checkout.kernels("1.16.0")

    second = checkout.kernels("1.16.0")

    assert (second["registered"], second["manual"], second["commit"]) == ([], [], None)
    assert checkout.git("rev-parse", "HEAD") == first["commit"]
    ops = checkout.run("ops", "1.16.0", "--json").json["ops"]
    assert [op["name"] for op in ops if op["support"]["cpu"] == "kernel"] == ["Pad"]


def test_a_dry_run_prints_a_diff_that_applies_and_changes_nothing(runtime):
    checkout = runtime(cpu_kernels(Pad=19, Flatten=13))
    refs = checkout.git("for-each-ref")

    shown = checkout.run("kernels", "1.16.0", "--dry-run").stdout

    assert (checkout.git("for-each-ref"), checkout.git("status", "--porcelain")) == (refs, "")
    assert "Would commit 3 files" in shown
    subprocess.run(["git", "-C", checkout.path, "apply", "--index"], input=shown.encode(), check=True)
    previewed = checkout.git("write-tree")
    checkout.git("reset", "--hard")
    checkout.kernels("1.16.0")
    assert checkout.git("rev-parse", "HEAD^{tree}") == previewed


def test_after_the_bump_no_ref_is_needed(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    checkout.run("bump", "rel-1.16.0")

    result = checkout.kernels()

    assert (labels(result["registered"]), result["bump_pending"]) == (["Pad-21"], False)
    assert (result["from"]["version"], result["branch"]) == ("1.15.0", BRANCH)
    assert checkout.git("rev-list", "--count", "main..HEAD") == "2"


def test_before_the_bump_the_branch_remembers_its_onnx(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    checkout.kernels("1.16.0")

    result = checkout.kernels()

    assert (result["to"]["version"], result["bump_pending"]) == ("1.16.0", True)


def test_from_another_branch_it_appends_to_the_integration_branch(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    checkout.run("bump", "1.16.0")
    bump = checkout.git("rev-parse", "HEAD")
    checkout.git("switch", "main")

    checkout.kernels("1.16.0")

    assert checkout.git("rev-parse", f"{BRANCH}^") == bump


def test_a_bump_that_a_person_made_on_their_own_branch_is_built_on_but_not_committed_to(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    checkout.git("switch", "-c", "mine")
    checkout.pin("1.16.0")

    assert labels(checkout.kernels()["registered"]) == ["Pad-21"]
    assert checkout.git("rev-parse", f"{BRANCH}^") == checkout.git("rev-parse", "mine")


def test_older_gaps_need_from_or_backlog(runtime):
    checkout = runtime(cpu_kernels(Pad=19, Elu=6), pinned="1.17.0")

    assert "pass --backlog" in checkout.run("kernels").stdout
    assert checkout.git("branch", "--show-current") == "main"
    assert labels(checkout.kernels("--from", "1.16.0", "--dry-run")["registered"]) == ["Elu-22"]
    assert labels(checkout.kernels("--backlog")["registered"]) == ["Elu-22", "Pad-21"]
    assert checkout.git("branch", "--show-current") == "integrate/onnx-1.17.0"


def test_the_gaps_of_an_older_release_are_filled_without_advice_to_go_back_to_it(runtime):
    checkout = runtime(cpu_kernels(Pad=19), pinned="1.17.0")

    result = checkout.kernels("1.16.0", "--from", "1.15.0")

    assert (labels(result["registered"]), result["bump_pending"]) == (["Pad-21"], False)


def test_from_makes_up_for_a_pin_that_the_upstream_lacks(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    repos.commit(checkout.path, {}, "Pin a fork", {repos.SUBMODULE: "1" * 40})

    assert labels(checkout.kernels("1.16.0", "--from", "1.15.0")["registered"]) == ["Pad-21"]


def test_pinned_kernel_hashes_are_a_follow_up_only_where_the_checkout_has_them(plan):
    hashes = {"onnxruntime/test/testdata/kernel_def_hashes/onnx.cpu.json": "[]\n"}
    without, _ = plan(cpu_kernels(Pad=19))
    with_hashes, _ = plan(cpu_kernels(Pad=19) | hashes)

    [more] = set(with_hashes["follow_ups"]) - set(without["follow_ups"])

    assert "kernel_def_hashes/onnx.cpu.json" in more


def test_several_opsets_are_taken_in_turn_up_to_a_change_of_attributes(plan):
    lists = {f"{OPTIMIZER}/fusion.cc": 'bool a = Is(node, "Cast", {13, 19}) && Is(node, "Pad", {19});\n'}
    files = {**cpu_kernels(Cast=19, Pad=19, QuantizeLinear=19), **lists}

    result, edited = plan(files, "1.19.0")

    assert labels(result["registered"]) == ["Cast-21", "Cast-23", "Pad-21", "Pad-23", "Pad-24"]
    assert f"{CPU}/quantizelinear.cc" not in edited
    for start, end in [(19, 20), (21, 22), (23, 23), (24, None)]:
        assert f"class {class_name('Pad', start, end)};" in edited[TABLE]
    assert edited[f"{OPTIMIZER}/fusion.cc"] == (
        'bool a = Is(node, "Cast", {13, 19, 21, 23}) && Is(node, "Pad", {19, 21, 23, 24});\n'
    )


def test_a_changed_description_is_done_and_shown_for_review(runtime, onnx_clone, tmp_path):
    onnx = shutil.copytree(onnx_clone, tmp_path / "onnx")
    heading = "**Pad-21**</a>\n\n"
    reworded = {path: text.replace(heading, f"{heading}  Pads twice.\n\n") for path, text in docs(21).items()}
    repos.onnx_release(onnx, "1.16.1", reworded)
    checkout = Runtime.create(tmp_path / "runtime", onnx, cpu_kernels(Pad=19))

    [op] = checkout.kernels("1.16.1", "--dry-run")["registered"]
    shown = checkout.run("kernels", "1.16.1").stdout

    assert op["review"]
    assert op["description_change"].splitlines()[0] == "+ Pads twice."
    assert "+ Pads twice." in shown.partition("Review Pad-21")[2]


def test_an_op_that_a_person_has_done_is_left_alone_with_its_lists(plan):
    done = table(class_name("Pad", 19, 20), class_name("Pad", 21), class_name("Flatten", 13))
    lists = {f"{OPTIMIZER}/fusion.cc": 'bool a = Is(node, "Pad", {19});\n'}
    files = {**cpu_kernels(Pad=21, Flatten=13), TABLE: done, **lists}

    result, edited = plan(files)

    assert (labels(result["registered"]), result["manual"]) == (["Flatten-21"], [])
    assert list(edited) == [TABLE, f"{CPU}/flatten.cc"]


def test_what_a_person_reverted_is_not_put_back(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    commit = checkout.kernels("1.16.0")["commit"]
    checkout.git("revert", "--no-edit", commit)

    result = checkout.kernels("1.16.0")

    assert (result["commit"], labels(result["manual"])) == (None, ["Pad-21"])
    assert all(words in result["manual"][0]["reason"] for words in (commit[:10], "taken that back"))


def test_a_revert_is_looked_for_since_the_configured_base(runtime, tmp_path):
    checkout = runtime(cpu_kernels(Pad=19))
    config = tmp_path / "pipelines.toml"
    config.write_text('base = "trunk"\n', encoding="utf-8")
    checkout.git("branch", "trunk")
    commit = checkout.kernels("1.16.0", "--config", config)["commit"]
    checkout.git("branch", "--force", "main", commit)
    checkout.git("revert", "--no-edit", commit)

    result = checkout.kernels("1.16.0", "--config", config)

    assert (result["commit"], labels(result["manual"])) == (None, ["Pad-21"])


def test_an_op_that_the_release_branch_changes_further_is_reported_until_a_person_edits_it(
    onnx_clone, tmp_path
):
    onnx = shutil.copytree(onnx_clone, tmp_path / "onnx")
    checkout = Runtime.create(tmp_path / "runtime", onnx, cpu_kernels(Flatten=13))
    checkout.kernels("rel-1.16.0")
    repos.git(onnx, "switch", "rel-1.16.0")
    older, heading, rest = docs(21)["docs/Changelog.md"].partition("**Flatten-21**")
    repos.commit(
        onnx, {"docs/Changelog.md": older + heading + rest.replace("<tt>axis</tt>", "<tt>axes</tt>", 1)}
    )

    [left] = checkout.kernels("rel-1.16.0")["manual"]

    assert "onnx changed" in left["reason"]
    repos.commit(checkout.path, {left["file"]: checkout.read(left["file"]) + "// Reads axes.\n"})
    assert checkout.kernels("rel-1.16.0")["manual"] == []


def test_lists_that_held_the_previous_version_gain_the_new_one(plan):
    fusion = """\
bool Fits(const Node& node) {
  // Is(node, "Pad", {19})
  return Is(node, "Pad", {13, 19}) || Is(node, "Pad", {13}) || Is(node, "Pad", {19}, kMSDomain) ||
         Is(node, "QuantizeLinear", {19}) ||
         a_namespace_with_a_long_name::IsSupportedOptypeVersionAndDomain(node, "Pad", {2, 11, 13, 18, 19}, \
kOnnxDomain);
}
"""
    rows = 'auto ops = {\n    Op{kOnnxDomain, "Pad", 19},  // why\n    Op{kOnnxDomain, "Flatten", 13}};\n'
    files = {**cpu_kernels(Pad=19, Flatten=13), f"{OPTIMIZER}/fusion.cc": fusion, LAYOUT: rows}

    result, edited = plan(files)

    assert edited[f"{OPTIMIZER}/fusion.cc"] == snapshot("""\
bool Fits(const Node& node) {
  // Is(node, "Pad", {19})
  return Is(node, "Pad", {13, 19, 21}) || Is(node, "Pad", {13}) || Is(node, "Pad", {19}, kMSDomain) ||
         Is(node, "QuantizeLinear", {19}) ||
         a_namespace_with_a_long_name::IsSupportedOptypeVersionAndDomain(node, "Pad", {2, 11, 13, 18, 19, 21},
                                                                         kOnnxDomain);
}
""")
    assert edited[LAYOUT] == snapshot("""\
auto ops = {
    Op{kOnnxDomain, "Pad", 19},  // why
    Op{kOnnxDomain, "Pad", 21},
    Op{kOnnxDomain, "Flatten", 13},
    Op{kOnnxDomain, "Flatten", 21}};
""")
    assert any("kernel_type_str_resolver_utils.cc" in step for step in result["follow_ups"])


def test_line_ends_and_byte_order_marks_stay_as_they_were_saved(runtime, plan):
    files = {
        **cpu_kernels(Pad=19),
        f"{OPTIMIZER}/fusion.cc": '// é\n\n\n\n\nbool a = Is(node, "Pad", {19});\n',
    }
    _, plain = plan(files)
    windows = runtime({path: "\ufeff" + text.replace("\n", "\r\n") for path, text in files.items()})

    assert windows.kernels("1.16.0")["changed"] == list(plain) == sorted(files)
    for path in files:
        assert windows.read(path) == "\ufeff" + plain[path].replace("\n", "\r\n")


def test_in_a_file_with_mixed_line_ends_the_other_lines_keep_theirs(plan):
    _, edited = plan({**cpu_kernels(Pad=19), f"{CPU}/pad.cc": "// one\r\n// two\n" + kernel("Pad", 19)})

    assert edited[f"{CPU}/pad.cc"].startswith("// one\r\n// two\nONNX_CPU_OPERATOR_VERSIONED_KERNEL(\n")


def test_uncommitted_edits_are_refused_and_kept(runtime):
    checkout = runtime(cpu_kernels(Pad=19))
    (checkout.path / CPU / "pad.cc").write_bytes(b"mine")

    assert "Commit or stash" in checkout.run("kernels", "1.16.0", expect=2).stderr
    assert (checkout.read(f"{CPU}/pad.cc"), checkout.git("branch", "--show-current")) == ("mine", "main")


def test_an_unknown_provider_is_refused_and_one_without_a_table_is_explained(runtime):
    checkout = runtime(cpu_kernels(Pad=19))

    assert "Did you mean 'cuda'?" in checkout.run("kernels", "--provider", "cudo", expect=2).stderr
    assert "no kernel table for cuda" in checkout.run("kernels", "1.16.0", "--provider", "CUDA").stdout


def test_a_compiler_has_no_kernels_to_register(onnx_clone, tmp_path):
    pinned = repos.git(onnx_clone, "rev-parse", "v1.15.0")
    mlir = repos.checkout(tmp_path / "mlir", pinned, {"utils/gen_onnx_mlir.py": ""}, "third_party/onnx")

    outcome = integrate("kernels", "1.16.0", "--repo", mlir, "--upstream", onnx_clone, "--json", expect=0)

    assert (outcome.json["registered"], outcome.json["manual"]) == ([], [])
    assert "has no kernels to re-register" in outcome.stderr
