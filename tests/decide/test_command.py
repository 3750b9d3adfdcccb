"""`integrate decide` on real repositories, with the real onnxruntime."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from orchestrator.cli.commands import decide as command
from orchestrator.demo import kernel_sources
from orchestrator.errors import UsageError
from orchestrator.git.changeset import Changeset
from orchestrator.upstream.source import TEST_DATA
from tests.defer.sample import BRANCH, FILTERS, Sample
from tests.integration.world import CONFLICTING_PATCH, PATCH
from tests.ops.samples import Op, docs, proto
from tests.support.repos import checkout, git, init, onnx_release

CPP_SKIPS = "onnxruntime/test/onnx/TestCase.cc"
FILTER_TEXT = """{"current_failing_tests": [
  // TODO: remove the 1 entries below once onnx 1.2 is bundled
  "^test_sign",
  // TODO: re-enable after onnx 1.2
  "^test_gone",
  "^test_exp"
]}
""".replace("\n", "\r\n")
OLD_OPS = [Op("Abs", 13), Op("Neg", 13), Op("Sign", 13), Op("Exp", 13)]
NEW_OPS = [
    *OLD_OPS,
    *(op.at(22, attributes=[("mode", "int")]) for op in OLD_OPS[:2]),
    Op("Exp", 22, types={"T": "tensor(float16), tensor(float), tensor(double), tensor(int8)"}),
    Op("Det", 22),
]


def node_test(name, op, expected, opset=22):
    values = [helper.make_tensor_value_info(it, TensorProto.FLOAT, [1]) for it in "xy"]
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"])], name, values[:1], values[1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    files = {"model.onnx": model.SerializeToString()}
    for file, value in (("input", -2), ("output", expected)):
        tensor = numpy_helper.from_array(np.array([value], np.float32))
        files[f"test_data_set_0/{file}_0.pb"] = tensor.SerializeToString()
    return {f"{TEST_DATA}/node/{name}/{path}": content for path, content in files.items()}


@pytest.fixture(scope="session")
def bumped(tmp_path_factory, _own_environment):
    """Abs can be reused, Neg would give wrong values, Exp only gained a type, and Det is new."""
    folder = tmp_path_factory.mktemp("decide")
    onnx, build = init(folder / "onnx"), "project(onnx)\nset(STANDARD {})\nadd_library(onnx)\n"
    old = onnx_release(onnx, "1.1.0", docs(OLD_OPS) | proto(10) | {"CMakeLists.txt": build.format(11)})
    tests = node_test("test_abs", "Abs", 2) | node_test("test_det", "Det", 0)
    tests |= node_test("test_neg", "Neg", 2) | node_test("test_neg_mode", "Neg", 7)
    tests |= node_test("test_sign", "Sign", -1, 13) | node_test("test_exp", "Exp", np.exp(-2))
    onnx_release(onnx, "1.2.0", docs(NEW_OPS) | tests | {"CMakeLists.txt": build.format(14)})
    kernels = [kernel_sources.Kernel("kOnnxDomain", 13, 2**31 - 1, op.name) for op in OLD_OPS]
    files = {
        **kernel_sources.sources(kernels),
        FILTERS: FILTER_TEXT,
        "VERSION_NUMBER": onnxruntime.__version__,
        PATCH: CONFLICTING_PATCH,
        CPP_SKIPS: 'void f() {\n  std::set<BrokenTest> broken_tests = {\n      {"old", "why"},\n  };\n}\n',
    }
    sample = Sample(onnx, checkout(folder / "runtime", old, files))
    sample.run("bump", "1.2.0", expect=1)
    return sample


@pytest.fixture
def sample(bumped, tmp_path):
    return bumped.copy(tmp_path)


def decide(sample, *words, expect=0):
    return sample.run("decide", *words, "--json", expect=expect).json


def offers(result):
    return {it["id"]: it["suggested"] for it in result["decisions"] if it["kind"] != "patch"}


def head(sample):
    return git(sample.repo, "rev-parse", "HEAD")


def test_the_suggestions_and_one_word_for_the_patch_leave_nothing_open(sample):
    start, listed = head(sample), decide(sample, expect=1)
    assert offers(listed) == {
        "Abs-22": "reuse", "Det-22": "defer", "Neg-22": "defer", "skipped-sign": "unskip",
        "skipped-gone": None,
    }  # fmt: skip
    patch = f"{listed['decisions'][0]['id']}=onnx"
    decide(sample, patch, "Abs-22=reuse", "Det-22=reuse", expect=2)
    preview = decide(sample, patch, "skipped-gone=unskip", "--suggested", "--dry-run")
    assert head(sample) == start and "test_neg_mode" in preview["diff"]

    done = decide(sample, patch, "skipped-gone=unskip", "--suggested")

    assert (done["decisions"], done["applied"], done["commit"]) == ([], preview["applied"], head(sample))
    assert git(sample.repo, "diff", "--name-only", start).splitlines() == preview["changed"]
    assert "test_sign" not in sample.filters and "\n" not in sample.filters.replace("\r\n", "")
    assert git(sample.repo, "log", "--format=%B").count("Onnx-Decided: ") == 6
    assert "entries below" not in sample.filters and "^test_exp" in sample.filters
    plan = sample.plan()
    assert (plan["predict"]["tests"], plan["decide"]["decisions"]) == ([], [])
    reasons = {op["name"]: op["why"] for op in plan["defer"]["deferred"]}
    assert reasons.keys() == {"Det", "Neg"} and "test_neg_mode" in reasons["Neg"]


def test_an_answer_counts_what_is_still_open_and_does_not_list_its_evidence(sample):
    said = " ".join(sample.run("decide", "Det-22=defer", expect=0).stdout.split())

    assert all(
        words in said for words in ("defer Det-22", "Committed", "5 open decisions", "Neg-22", "Next:")
    )
    assert "test_neg_mode" not in said


def test_a_wrong_value_is_named_where_it_is_skipped_and_each_decision_can_be_undone(sample):
    reused = decide(sample, "Neg-22=reuse", "Det-22=defer", "--why", "Our call")
    assert offers(reused)["tests-Neg-22"] == "skip"

    said = sample.run("decide", "tests-Neg-22=skip", expect=0).stdout

    message = git(sample.repo, "log", "-1", "--format=%B")
    for text in (said, message, sample.filters, (sample.repo / CPP_SKIPS).read_text(encoding="utf-8")):
        assert "WRONG VALUES" in text and "neg_mode" in text
    assert (
        f"git revert {head(sample)[:10]}"
        in decide(sample, "--undo", "tests-Neg-22", expect=2)["error"]["next_step"]
    )
    git(sample.repo, "revert", "--no-edit", "HEAD")
    assert offers(decide(sample, "--undo", "Det-22")).keys() >= {"tests-Neg-22", "Det-22"}


def test_a_commit_that_cannot_be_made_leaves_none_of_the_others(sample, monkeypatch):
    start, write = head(sample), Changeset.write

    def refusing_the_deferral(changeset, **options):
        if "Onnx-Deferred" in changeset.message:
            raise UsageError("The key is locked.")
        return write(changeset, **options)

    monkeypatch.setattr(Changeset, "write", refusing_the_deferral)

    decide(sample, "Abs-22=reuse", "Det-22=defer", expect=2)

    assert (head(sample), git(sample.repo, "status", "--porcelain")) == (start, "")


@pytest.fixture
def editor(sample, tmp_path, monkeypatch):
    """Saves the next of the given texts, as Notepad's "Unicode". Returns the sheets that it was shown."""
    folder = tmp_path / "my editor"
    folder.mkdir()
    script = folder / "edit.py"
    script.write_text(
        "import pathlib, shutil, sys\n"
        "folder = pathlib.Path(__file__).parent\n"
        "turn = len(list(folder.glob('shown*')))\n"
        "shutil.copy(sys.argv[1], folder / f'shown{turn}')\n"
        "shutil.copy(folder / f'saved{turn}', sys.argv[1])\n",
        encoding="utf-8",
    )
    monkeypatch.setenv("GIT_EDITOR", f'"{Path(sys.executable).as_posix()}" "{script.as_posix()}"')
    monkeypatch.setattr(command, "_is_interactive", lambda: True)

    def saves(*texts):
        for turn, text in enumerate(texts):
            (folder / f"saved{turn}").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
        return lambda turn: (folder / f"shown{turn}").read_text(encoding="utf-8")

    return saves


def test_a_mistyped_sheet_is_kept_an_emptied_one_aborts_and_new_decisions_open_it_again(sample, editor):
    good = "reuse Neg-22 Geprüft\n"
    shown, start = editor(f"{good}defre Det-22\n", "# nothing\n", good, "skip tests-Neg-22\n"), head(sample)

    assert "defre" in sample.run("decide", expect=2).stderr
    sample.run("decide", expect=130)
    assert head(sample) == start
    sample.run("decide", expect=1)  # the patch is still open

    assert "\nreuse Abs-22\n" in shown(0) and shown(2) == shown(0)
    assert shown(1).startswith("#! ") and good in shown(1)
    assert "\nskip tests-Neg-22\n" in shown(3) and "Abs-22" not in shown(3)
    assert "Geprüft" in git(sample.repo, "log", "--format=%B") and "test_neg_mode" in sample.filters
    assert not list(sample.repo.rglob("decisions.txt"))


def test_it_works_from_another_clone_that_is_on_the_base(sample, tmp_path):
    git(sample.repo, "switch", "-q", "main")
    git(tmp_path, "clone", "-q", str(sample.repo), "clone")
    clone = Sample(sample.onnx, tmp_path / "clone")
    decide(clone, expect=2)

    assert "Det-22" not in offers(decide(clone, "Det-22=defer", "--release", "1.2.0"))
    assert git(clone.repo, "branch", "--show-current") == BRANCH
