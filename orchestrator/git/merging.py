"""Merges commits in the object store, so that no index or work tree is touched."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from orchestrator.git.commands import FIX_AND_RERUN, GitError
from orchestrator.git.repository import Repository
from orchestrator.git.snapshot import Snapshot

_OLDEST_GIT = (2, 38)
_NOBODY = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "integrate"), ("EMAIL", "integrate@example.com"))
}


@dataclass(frozen=True)
class Merge:
    tree: str
    """Files in conflict hold git's markers."""
    conflicts: Mapping[str, Sequence[str]]
    """By path, the versions in conflict, as lines for `git update-index --index-info`."""


def merge(repository: Repository, ours: str, theirs: str) -> Merge:
    if repository.objects.promisor:
        _prefetch_files_changed_on_both_sides(repository, ours, theirs)
    result = repository.attempt("merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
    tree, *lines = result.text.split("\0")
    if result.status > 1 or not re.fullmatch(r"[0-9a-f]{40,}", tree):
        version = re.search(r"(\d+)\.(\d+)", repository.run("version"))
        if version and (int(version[1]), int(version[2])) < _OLDEST_GIT:
            raise GitError(
                f"git {version[0]} cannot merge without a work tree.", "Install git 2.38 or later."
            )
        raise GitError(f"`git merge-tree` failed in {repository.path}: {result.complaint}", FIX_AND_RERUN)
    conflicts: dict[str, list[str]] = {}
    for line in filter(None, lines):
        conflicts.setdefault(line.partition("\t")[2], []).append(line)
    if result.status and not conflicts:  # a renamed folder can conflict although no file does
        conflicts["."] = []
    return Merge(tree, conflicts)


def _prefetch_files_changed_on_both_sides(repository: Repository, ours: str, theirs: str) -> None:
    """git needs the content of only these to merge."""
    ancestor = repository.merge_base(ours, theirs)
    if ancestor is None:
        return
    paths = changed_paths(repository, ancestor, ours) & changed_paths(repository, ancestor, theirs)
    ids = []
    for commit in (ancestor, ours, theirs):
        snapshot = Snapshot(repository, commit)
        ids += [snapshot.entries[path].id for path in paths if snapshot.exists(path)]
    repository.objects.prefetch(ids)


def adds_nothing(repository: Repository, commit: str, base: str) -> bool:
    """Merging `commit` would leave the files of `base` as they are."""
    merged = merge(repository, base, commit)
    return not merged.conflicts and not changed_paths(repository, base, merged.tree)


def merge_trees(repository: Repository, ancestor: str, ours: str, theirs: str) -> Merge:
    """Merges with the given ancestor. git has an option for that only from 2.40 on."""
    root = scratch_commit(repository, ancestor)
    return merge(repository, *(scratch_commit(repository, tree, root) for tree in (ours, theirs)))


def scratch_commit(repository: Repository, tree: str, *parents: str, message: str = "Scratch\n") -> str:
    """A commit only to read from, which no ref will name. It needs no identity and no signing key."""
    options = [word for parent in parents for word in ("-p", parent)]
    text = message.encode("utf-8", "replace")
    return repository.run(
        "commit-tree", "--no-gpg-sign", *options, f"{tree}^{{tree}}", stdin=text, env=_NOBODY
    )


def changed_paths(repository: Repository, *commits: str) -> set[str]:
    """Between two commits or trees, or in one commit."""
    options = ("-r", "-z", "--name-only", "--no-commit-id", "--ignore-submodules=none")
    return set(repository.read("diff-tree", *options, *commits, about=commits).split("\0")[:-1])


def is_cut_off(repository: Repository, *revisions: str) -> bool:
    """Whether a shallow clone's history ends within this range."""
    boundary = repository.shallow_boundary()
    if not boundary:
        return False
    oldest = repository.list_commits("--max-parents=0", *revisions)
    return not boundary.isdisjoint(oldest)
