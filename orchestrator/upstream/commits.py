"""The commits of onnx that touched some paths, and how they are named to people."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.blocks.text import Text, code, phrase, prose
from orchestrator.git import Repository
from orchestrator.values import Value


class UpstreamCommit(Value):
    commit: str
    subject: str
    """onnx ends it with the number of the pull request."""

    @property
    def text(self) -> Text:
        """No link, and the number in a code span: either would show up in that pull request."""
        return phrase("{} {}", code(self.commit[:10]), prose(self.subject, 200))

    def traced(self, *, confirmed: bool) -> "TracedCommit":
        return TracedCommit(commit=self.commit, subject=self.subject, confirmed=confirmed)


class TracedCommit(UpstreamCommit):
    confirmed: bool
    """The test itself was compared or run there. Otherwise the commit only touched what it is made from."""


class BlobChange(NamedTuple):
    before: str | None
    after: str | None


@dataclass(frozen=True)
class Edit:
    commit: UpstreamCommit
    parent: str | None
    message: str
    changes: Mapping[str, BlobChange]
    is_cut_off: bool
    """A shallow clone ends here, so the commit only seems to add every file."""

    def picks(self, other: UpstreamCommit) -> bool:
        """Whether the message names that commit or its pull request, as that of a cherry-pick does."""
        pull = re.search(r"\(#(\d+)\)$", other.subject)
        names = rf"\b{other.commit[:9]}" + (rf"|(?:#|\bPR |/pull/){pull[1]}\b" if pull else "")
        return not self.message.startswith("Revert") and re.search(names, self.message) is not None


def edits(repository: Repository, revisions: Iterable[str], paths: Iterable[str]) -> list[Edit]:
    """Newest first. It reads no file's content, so a partial clone will do."""
    paths = sorted(set(paths))
    if not paths:
        return []
    listing = repository.run_bytes(
        "--literal-pathspecs", "log", "--first-parent", "--diff-merges=first-parent", "--root", "--raw", "-z",
        "--no-abbrev", "--no-renames", "--no-follow", "--encoding=UTF-8", "--format=%H %P%x00%s%x00%B",
        "--stdin", stdin="\n".join([*revisions, "--", *paths, ""]).encode("utf-8", "surrogateescape"),
    )  # fmt: skip
    fields = iter(listing.decode("utf-8", "replace").split("\0")[:-1])
    boundary = repository.shallow_boundary()
    found: list[Edit] = []
    changes: dict[str, BlobChange] = {}
    for field in fields:
        words = field.split()
        if words[0].startswith(":"):
            changes[next(fields)] = BlobChange(*(id_ if id_.strip("0") else None for id_ in words[2:4]))
        else:
            commit, changes = UpstreamCommit(commit=words[0], subject=next(fields)), {}
            parent = words[1] if len(words) > 1 else None
            found.append(Edit(commit, parent, next(fields), changes, is_cut_off=commit.commit in boundary))
    return found


def blobs_at(repository: Repository, commit: str, paths: Iterable[str]) -> dict[str, str]:
    """The ids of the files at or below these paths."""
    return {path: entry.id for path, entry in repository.trees.files(commit, paths).items()}
