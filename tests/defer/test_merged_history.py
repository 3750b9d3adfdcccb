"""Which deferrals still stand once their commits are in the base branch."""

import pytest

from orchestrator.branch.deferrals import read_deferrals, standing_messages
from orchestrator.git import Repository
from tests.support.repos import git


def defer(repo, name):
    (repo / name).write_text("skipped", encoding="utf-8")
    git(repo, "add", name)
    trailer = f'Onnx-Deferred: {{"name":"{name}","version":17,"why":"No time."}}'
    git(repo, "commit", "-qm", f"Defer {name}-17 for ONNX 1.12.0\n\n{trailer}")


@pytest.mark.parametrize("how", ["merge", "git squash", "GitHub squash"])
def test_a_reverted_deferral_does_not_stand(tmp_path, how):
    git(tmp_path, "init", "-qb", "main")
    git(tmp_path, "commit", "-q", "--allow-empty", "-m", "Start")
    git(tmp_path, "switch", "-qc", "work")
    defer(tmp_path, "DFT")
    defer(tmp_path, "STFT")
    git(tmp_path, "revert", "--no-edit", "HEAD~")
    messages = git(tmp_path, "log", "--reverse", "--format=* %B", "main..")
    git(tmp_path, "switch", "-q", "main")
    git(tmp_path, "merge", "-q", "--no-commit", "--no-ff" if how == "merge" else "--squash", "work")
    git(tmp_path, "commit", "-q", f"-mIntegrate\n\n{messages}" if how == "GitHub squash" else "--no-edit")

    for tips in (["main"], ["work", "main"]):
        standing = standing_messages(Repository(tmp_path), tips)
        assert [it.name for it in read_deferrals("\n".join(standing))] == ["STFT"]
