"""Tells whether a commit of the tool still changes what the tool wrote. Amending keeps the message."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import pairwise

from orchestrator.branch.commits import Commit
from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import changed_paths
from orchestrator.git.trees import FILE_MODE, GITLINK_MODE, SYMLINK_MODE

CHANGES_TRAILER = "Onnx-Changes"
"""A digest of what the commit changes. For a merge it is the id of the tree."""


def with_digest(changeset: Changeset) -> Changeset:
    """The message must end with its trailers."""
    if changeset.merges:
        digest = changeset.write_tree()
    else:
        digest = digest_of_changes(changeset.parent, changeset.result, changeset.paths)
    return replace(changeset, message=f"{changeset.message.rstrip()}\n{CHANGES_TRAILER}: {digest}\n")


def without_digest(message: str) -> str:
    return re.sub(rf"(?m)^{CHANGES_TRAILER}: .*\n?", "", message)


def is_amended(repository: Repository, commit: Commit) -> bool:
    """False for a commit of an earlier release, which has no digest to compare."""
    recorded = commit.values(CHANGES_TRAILER)
    if not recorded:
        return False
    if len(commit.parents) != 1:
        return recorded != [repository.read("rev-parse", f"{commit.id}^{{tree}}", about=[commit.id])]
    before, after = Snapshot(repository, commit.parents[0]), Snapshot(repository, commit.id)
    paths = changed_paths(repository, before.commit, after.commit)
    if any(_is_more_than_content(repository, before.commit, after.commit, path) for path in paths):
        return True
    return recorded != [digest_of_changes(before, after, paths)]


def _is_more_than_content(repository: Repository, before: str, after: str, path: str) -> bool:
    """A change of a mode or a link, or a submodule that comes or goes. The tool makes none of those."""
    old, new = (repository.trees.entry(commit, path) for commit in (before, after))
    if old and new:
        return old.mode != new.mode or new.mode == SYMLINK_MODE
    if new:
        return new.mode != FILE_MODE
    return old is not None and old.mode in (SYMLINK_MODE, GITLINK_MODE)


def digest_of_changes(before: Snapshot, after: Snapshot, paths: Collection[str]) -> str:
    """It stays the same in a rebase without conflicts. Trailers store it, so it must never change.

    It counts the pairs of neighbouring lines that are added and removed. So a moved line shows, and
    neither the rest of the file nor the version of git matters.
    """
    old, new = before.read_many(paths), after.read_many(paths)
    digest = hashlib.sha256()
    for path in sorted(paths):
        if path in old or path in new:
            counts = _line_pairs(new.get(path))
            counts.subtract(_line_pairs(old.get(path)))
            change: object = sorted((pair, count) for pair, count in counts.items() if count)
        else:
            change = after.gitlink(path)
        if change:
            digest.update(ascii((path, change)).encode())
    return digest.hexdigest()[:16]


def _line_pairs(content: bytes | None) -> Counter[tuple[bytes, bytes]]:
    if content is None:
        return Counter()
    return Counter(pairwise([b"", *content.splitlines(keepends=True), b""]))
