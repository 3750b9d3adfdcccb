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


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_edit_that_was_saved_on_windows_counts(bump, encoding):
    (bump.repo / CPU).write_bytes(NEW_TABLE.replace("\n", "\r\n").encode(encoding))
    assert support(bump) == {"cpu": "kernel", "cuda": "kernel"}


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
