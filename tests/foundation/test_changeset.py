from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from tests.support.repos import SUBMODULE, checkout, git


def test_the_planned_result_the_diff_and_the_commit_agree(tmp_path):
    repo = checkout(tmp_path / "runtime", "a" * 40, {"crlf.txt": b"one\r\ntwo", "gone.txt": "x\n"})
    repository = Repository(repo)
    files = {"crlf.txt": b"one\r\n2", "gone.txt": None, "new/é.txt": b"new\n"}
    changeset = Changeset(Snapshot(repository, repository.head()), "Change\n", files, {SUBMODULE: "b" * 40})

    written = Snapshot(repository, changeset.write())

    for snapshot in (changeset.result, written):
        assert {path: snapshot.read(path) for path in files} == files
        assert snapshot.gitlink(SUBMODULE) == "b" * 40
        assert snapshot.containing(["new", "x"], "**/*.txt") == ["new/é.txt"]
    assert git(repo, "status", "--porcelain") == ""
    repository.run(
        "apply",
        "--cached",
        stdin=Changeset(changeset.parent, files={"crlf.txt": files["crlf.txt"]}).diff().encode(),
    )
    assert git(repo, "rev-parse", ":crlf.txt") == written.entries["crlf.txt"].id
