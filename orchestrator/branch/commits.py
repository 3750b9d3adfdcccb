"""Reads commits: their trailers, and what they did to the submodule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache

from orchestrator.git import Repository
from orchestrator.git.trees import GITLINK_MODE

STEP_TRAILER = "Onnx-Integrate"
COMMIT_TRAILER = "Onnx-Commit"
REF_TRAILER = "Onnx-Ref"
TAG_TRAILER = "Onnx-Tag"
VERSION_TRAILER = "Onnx-Version"
WHEEL_TRAILER = "Onnx-Wheel"
"""Names a candidate whose wheel the bump found on the package index."""
RESOLVED_TRAILER = "Onnx-Resolved"
"""Names a file in which a commit of the tool holds a person's edit."""
DECIDED_TRAILER = "Onnx-Decided"
"""Says who made one of the choices that a commit carries out, and why."""

BUMP = "bump"
KERNELS = "kernels"
DEFER = "defer"
DECIDE = "decide"
REFRESH = "refresh"
"""The step in the trailer of a commit that merges the base in."""

_PIN_MOVE = re.compile(rf"^(\w+)\n+:{GITLINK_MODE} {GITLINK_MODE} (\w+) (\w+) ", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    id: str
    parents: tuple[str, ...]
    author: str
    written_at: datetime
    message: str

    @property
    def subject(self) -> str:
        return " ".join(self.message.partition("\n\n")[0].split())

    def values(self, trailer: str) -> list[str]:
        """A squashed commit has the trailers of all its parts, perhaps indented."""
        return re.findall(rf"^[ \t]*{trailer}: (.*\S)", self.message, re.MULTILINE)

    @cached_property
    def steps(self) -> list[tuple[str, str]]:
        """The step and the release of each of the tool's commits that went into this one."""
        return [value.partition(" ")[::2] for value in self.values(STEP_TRAILER)]

    def is_by(self, step: str, release: str) -> bool:
        return (step, release) in self.steps

    @property
    def onnx_commit(self) -> str | None:
        """The onnx commit for which the tool wrote this commit."""
        commits = re.findall(r"[0-9a-f]{40}", " ".join(self.values(COMMIT_TRAILER)))
        return commits[-1] if commits else None

    @property
    def reads_as_mechanical(self) -> bool:
        """Its message names one step of the tool, and no decision or edit of a person."""
        if self.values(RESOLVED_TRAILER) or self.values(DECIDED_TRAILER):
            return False
        return len(self.steps) == 1 and self.steps[0][0] not in (DEFER, DECIDE)


@dataclass(frozen=True)
class PinMove:
    """A commit of the project that moves the submodule."""

    commit: str
    old: str
    new: str


def trailers(step: str, release: str, onnx_commit: str) -> str:
    """The last paragraph of every commit message that the tool writes."""
    return f"{STEP_TRAILER}: {step} {release}\n{COMMIT_TRAILER}: {onnx_commit}\n"


def read_commits(
    repository: Repository, tips: Sequence[str], excluded: Sequence[str], *options: str
) -> list[Commit]:
    """The commits that one of the `tips` has and no `excluded` commit has, oldest first."""
    if tips and set(tips) <= set(excluded):
        return []
    listing = repository.read(
        "log", "-z", "--reverse", "--topo-order", "--format=%H%n%P%n%an%n%at%n%B", *options,
        *tips, *(f"^{commit}" for commit in excluded), "--", about=[*tips, *excluded],
    )  # fmt: skip
    return list(_parse_commits(listing))


@lru_cache(maxsize=8)
def _parse_commits(listing: str) -> Sequence[Commit]:
    commits = []
    for record in listing.split("\0")[:-1]:
        id_, parents, author, seconds, message = record.split("\n", 4)
        written_at = datetime.fromtimestamp(int(seconds or 0), UTC)
        commits.append(Commit(id_, tuple(parents.split()), author, written_at, message))
    return commits


def commits_mentioning(
    repository: Repository, texts: Sequence[str], tips: Sequence[str], excluded: Sequence[str] = ()
) -> list[Commit]:
    """Like `read_commits`, but only the commits whose message contains one of the texts."""
    return read_commits(repository, tips, excluded, "--fixed-strings", *(f"--grep={text}" for text in texts))


def read_pin_moves(
    repository: Repository, submodule: str, tip: str, excluded: Sequence[str], *options: str
) -> list[PinMove]:
    """Like `read_commits`. With `--first-parent`, a merge counts as the move that it brought in."""
    if tip in excluded:
        return []
    listing = repository.read(
        "log", "--reverse", "--topo-order", "--format=%H", "--raw", "--no-abbrev", "--no-renames",
        "--no-follow", "--no-relative", "--ignore-submodules=none", *options,
        tip, *(f"^{commit}" for commit in excluded), "--", f":(top,literal){submodule}",
        about=[tip, *excluded],
    )  # fmt: skip
    return [PinMove(*fields) for fields in _PIN_MOVE.findall(listing)]
