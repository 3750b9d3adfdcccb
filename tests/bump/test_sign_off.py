from orchestrator.playbook import load_playbook
from tests.support.repos import git


def test_of_the_built_in_playbooks_only_onnx_mlir_signs_off():
    assert [load_playbook(name).sign_off for name in ("onnx-mlir", "onnxruntime")] == [True, False]


def test_the_author_signs_off_among_the_trailers_and_is_told_first(project, monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Zoë Author")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "zoe@example.com")
    project.release()
    playbook = project.playbook("sign_off = true")

    dry_run = project.run("bump", "rel-1.16.0", "--dry-run", *playbook)
    assert "Would sign off" in dry_run.stdout
    project.bump("rel-1.16.0", *playbook)

    trailers = git(project.repo, "log", "-1", "--format=%(trailers:only)").strip().splitlines()
    assert trailers[0] == "Onnx-Integrate: bump 1.16.0"
    assert trailers[-1] == "Signed-off-by: Zoë Author <zoe@example.com>"


def test_nothing_is_signed_off_unless_the_playbook_asks(project):
    project.release()
    project.bump()
    assert "Signed-off-by" not in git(project.repo, "log", "-1", "--format=%B")
