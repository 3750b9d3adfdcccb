"""Which state of the checkout's files the op report sees."""

import pytest

from tests.ops.samples import CPU, CUDA, Op, entry, table, world
from tests.support.repos import git

COS = Op("Cos", 7)
OLD_TABLE, NEW_TABLE = table(entry("Cos", 7)), table(entry("Cos", 7, 16), entry("Cos", 17))


@pytest.fixture
def bump(tmp_path):
    return world(tmp_path, [COS], [COS, COS.widened(17)], {CPU: OLD_TABLE, CUDA: NEW_TABLE})


def support(bump):
    return bump.report()["ops"][0]["support"]


def test_an_edit_that_was_saved_on_windows_counts(bump):
    (bump.repo / CPU).write_text(NEW_TABLE, "utf-8-sig", newline="\r\n")
    assert support(bump) == {"cpu": "kernel", "cuda": "kernel"}


def test_a_table_in_utf_16_is_refused_and_not_read_as_empty(bump):
    (bump.repo / CPU).write_text(NEW_TABLE, "utf-16")
    error = bump.run("1.2.0", "--json", expect=2).json["error"]
    assert CPU in error["cause"] and "UTF-8" in error["next_step"]


def test_a_deleted_table_is_not_scanned(bump):
    (bump.repo / CUDA).unlink()
    assert support(bump) == {"cpu": "missing"}


def test_a_table_outside_a_sparse_checkout_is_read_from_git(bump):
    git(bump.repo, "sparse-checkout", "set", "onnxruntime/core/providers/cpu")
    assert not (bump.repo / CUDA).exists()
    assert support(bump) == {"cpu": "missing", "cuda": "kernel"}


def test_a_new_table_counts_once_it_is_added(bump):
    path = bump.repo / "onnxruntime/core/providers/npu/npu_execution_provider.cc"
    path.parent.mkdir()
    path.write_text(NEW_TABLE, encoding="utf-8")
    assert "npu" not in support(bump)
    git(bump.repo, "add", str(path))
    assert support(bump)["npu"] == "kernel"
