"""Lets an initialised submodule's work tree follow the pin, where that loses nobody's work."""

import logging
from collections.abc import Collection

from orchestrator.git import GitError, Repository
from orchestrator.git.switching import switch
from orchestrator.project import Project

log = logging.getLogger(__name__)


def follow_pin(project: Project, commit: str, earlier_commits: Collection[str]) -> None:
    """Only warns if it cannot: the commit is right either way."""
    path = project.playbook.submodule
    folder = project.repository.path / path
    if not (folder / ".git").exists():
        return
    submodule = Repository(folder)
    head = submodule.commit_of("HEAD")
    if head is None or head == commit:
        return
    obstacle = _obstacle(project, submodule, head, earlier_commits) or _check_out(project, submodule, commit)
    if obstacle:
        log.warning(
            "The work tree of %s stays at %s, because %s. To move it: git submodule update %s",
            path, head[:10], obstacle, path,
        )  # fmt: skip


def _obstacle(
    project: Project, submodule: Repository, head: str, earlier_commits: Collection[str]
) -> str | None:
    onnx = project.upstream.repository
    if submodule.common_folder == onnx.common_folder:
        return "it is the --upstream, which is never written"
    if submodule.modified_paths():
        return "it has uncommitted edits"
    if not any(head == earlier or onnx.is_ancestor(head, earlier) for earlier in earlier_commits):
        return "it is at a commit that the project never pinned"
    return None


def _check_out(project: Project, submodule: Repository, commit: str) -> str | None:
    if submodule.commit_of(commit) is None:
        depth = ["--depth=1"] if submodule.run("rev-parse", "--is-shallow-repository") == "true" else []
        source = str(project.upstream.repository.path)
        submodule.attempt(
            "fetch", "--quiet", "--no-tags", "--no-recurse-submodules", *depth, "--", source, commit
        )
    try:
        switch(submodule, commit)
    except GitError as error:
        return f"git refused: {' '.join(error.cause.split())}"
    return None
