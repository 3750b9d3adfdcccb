"""What the integration branch holds at one commit, whoever made its commits and however they are worded."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from orchestrator.branch.commits import (
    BUMP,
    COMMIT_TRAILER,
    DECIDE,
    DEFER,
    REF_TRAILER,
    STEP_TRAILER,
    TAG_TRAILER,
    VERSION_TRAILER,
    Commit,
    PinMove,
    commits_mentioning,
    read_commits,
    read_pin_moves,
)
from orchestrator.branch.tips import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.merging import changed_paths, is_cut_off
from orchestrator.upstream.refs import OnnxCommit, Target, describe
from orchestrator.upstream.source import Upstream


@dataclass(frozen=True)
class Bump:
    """A commit of the branch that moves the submodule, or that the tool wrote to bring pins in line."""

    commit: Commit
    onnx_commit: str
    is_recorded: bool
    """Its trailers are about that onnx commit, and about no other."""

    def recorded(self, trailer: str) -> str | None:
        return next(iter(self.commit.values(trailer)), None) if self.is_recorded else None

    @property
    def saw_no_tag(self) -> bool:
        return self.is_recorded and not self.recorded(TAG_TRAILER)


@dataclass(frozen=True)
class DuePins:
    """The pins and caps that had to follow a move of the submodule, as they are at a later commit."""

    files: frozenset[str] = frozenset()
    """Empty if none had to follow."""
    has_one_followed: bool = False

    @property
    def all_lag(self) -> bool:
        return bool(self.files) and not self.has_one_followed


@dataclass(frozen=True)
class BranchState:
    branch: IntegrationBranch
    tip: Snapshot
    submodule: str
    open_upstream: Callable[[], Upstream]
    """Called only for a question about onnx, so that the others need no clone of it."""
    due_pins: Callable[[PinMove | None, str], DuePins]
    """For a move and a later commit. The move is None if a shallow clone lacks it."""

    @property
    def repository(self) -> Repository:
        return self.branch.repository

    def pin_at(self, commit: str) -> str:
        return pin_at(self.repository, self.submodule, commit)

    def onnx_at(self, commit: str) -> OnnxCommit:
        return describe(self.open_upstream(), self.pin_at(commit))

    def is_of_this_release(self, onnx_commit: str) -> bool:
        """Also true of a candidate."""
        upstream = self.open_upstream()
        if self.branch.is_trial or upstream.find_commit(onnx_commit) is None:
            return False
        return describe(upstream, onnx_commit).final_version == self.branch.release

    def last_move(self, commit: str) -> PinMove | None:
        """The commit that gave the submodule the pin that it has at `commit`."""
        moves = read_pin_moves(self.repository, self.submodule, commit, [], "--first-parent", "--max-count=1")
        return moves[0] if moves else None

    def other_files_between(self, old: str, new: str) -> set[str]:
        """The paths that differ between two commits, apart from the submodule's own."""
        return changed_paths(self.repository, old, new) - {self.submodule, ".gitmodules"}

    def other_files_of(self, move: PinMove) -> set[str]:
        return self.other_files_between(f"{move.commit}^", move.commit)

    def own_files(self, commit: str, *, beyond: str) -> set[str]:
        """The files, apart from the submodule, that `commit` has changed since it parted from `beyond`."""
        ancestor = self.repository.merge_base(commit, beyond)
        return self.other_files_between(ancestor, commit) if ancestor else set()

    def may_have_merged(self, move: PinMove, commit: str) -> bool:
        """Whether a move on the base can be the merge of the branch up to `commit`.

        It must not be older than the branch, and must share another file with it, unless neither has any.
        """
        lacking = read_commits(self.repository, [commit], [move.commit])
        if lacking and self.repository.commit_time(move.commit) < lacking[0].written_at:
            return False
        of_the_branch = self.own_files(commit, beyond=f"{move.commit}^")
        of_the_move = self.other_files_of(move)
        return bool(of_the_branch & of_the_move) or not (of_the_branch or of_the_move)

    @cached_property
    def fork(self) -> Snapshot:
        """The project before the integration: the merge base, unless the work was begun on the base."""
        commit = self.branch.fork_point(self.tip.commit)
        while (move := self._move_to_this_release(commit)) and not self._is_integrated(move, commit):
            commit = self.repository.commit_of(f"{move.commit}^") or commit
        return self.tip if commit == self.tip.commit else Snapshot(self.repository, commit)

    @property
    def assumed_integration(self) -> PinMove | None:
        """A move on the base that counts as an earlier integration, although no pin or cap shows that."""
        commit = self.fork.commit
        move = self._move_to_this_release(commit)
        if move is None or self._has_the_tool_bumped(move, commit) or self.due_pins(move, commit).files:
            return None
        return move

    def _move_to_this_release(self, commit: str) -> PinMove | None:
        if not self.is_of_this_release(self.pin_at(commit)):
            return None
        move = self.last_move(commit)
        if move is None and is_cut_off(self.repository, commit) and self.due_pins(None, commit).all_lag:
            raise UsageError(
                f"The submodule is at onnx {self.branch.release} and the pins are not. "
                "This shallow clone does not show which onnx came before.",
                "Run `git fetch --unshallow`, then run the command again.",
            )
        return move

    def _is_integrated(self, move: PinMove, commit: str) -> bool:
        """It is pushed, and the pins have followed it. If none had to, it must come with other changes."""
        if self._has_the_tool_bumped(move, commit):
            return not self.revert_of_the_pins(move, commit)
        pushed_base = self.branch.pushed_base_tip()
        if pushed_base and not self.repository.is_ancestor(move.commit, pushed_base):
            return False
        due = self.due_pins(move, commit)
        if due.files:
            return due.has_one_followed
        if not self.other_files_of(move):
            return False
        # The rest is a guess. A refresh must not make it for a branch that began without the move.
        before = self._tip_before_taking_in(move)
        return before is None or self.may_have_merged(move, before)

    def _tip_before_taking_in(self, move: PinMove) -> str | None:
        """None if the branch has had the move from its start."""
        for commit in self.commits:
            if self.repository.is_ancestor(move.commit, commit.id):
                return None if commit is self.commits[0] else commit.parents[0]
        return None

    def is_unfinished(self, move: PinMove, commit: str) -> bool:
        """By `commit`, no pin has followed the move, and it was not the tool that left them."""
        return not self._has_the_tool_bumped(move, commit) and self.due_pins(move, commit).all_lag

    def revert_of_the_pins(self, move: PinMove, commit: str) -> str | None:
        """If the submodule was moved first, reverting the integration takes back the pins and leaves it."""
        due = self.due_pins(move, move.commit)
        if not due.all_lag or not self.due_pins(move, commit).all_lag:
            return None
        edits = self.repository.list_commits("--first-parent", f"{move.commit}..{commit}", paths=due.files)
        return next((edit for edit in edits if self.due_pins(move, f"{edit}^").has_one_followed), None)

    def _has_the_tool_bumped(self, move: PinMove, commit: str) -> bool:
        since = commits_mentioning(self.repository, [f"{STEP_TRAILER}: "], [commit], [f"{move.commit}^"])
        return any(later.is_by(BUMP, self.branch.release) for later in since)

    @cached_property
    def old(self) -> OnnxCommit:
        """The onnx from before the integration."""
        return self.onnx_at(self.fork.commit)

    @cached_property
    def pinned(self) -> OnnxCommit:
        return self.onnx_at(self.tip.commit)

    @cached_property
    def commits(self) -> list[Commit]:
        """The branch's own, oldest first."""
        return self.branch.commits(self.tip.commit)

    def with_the_same_files(self) -> list[str]:
        """The commits that the tip only adds decisions to, and no change of a file. Newest first."""
        by_id = {commit.id: commit for commit in self.commits}
        found, commit = [], by_id.get(self.tip.commit)
        while commit and len(commit.parents) == 1:
            is_decision = any(commit.is_by(step, self.branch.release) for step in (DECIDE, DEFER))
            if not is_decision or changed_paths(self.repository, commit.parents[0], commit.id):
                break
            found.append(commit.parents[0])
            commit = by_id.get(commit.parents[0])
        return found

    @cached_property
    def bumps(self) -> list[Bump]:
        """Oldest first."""
        if not self.commits:
            return []
        fork = self.branch.fork_point(self.tip.commit)
        moves = read_pin_moves(self.repository, self.submodule, self.tip.commit, [fork], "--full-history")
        pins = {move.commit: move.new for move in moves}
        bumps = []
        for commit in self.commits:
            is_the_tools = commit.is_by(BUMP, self.branch.release)
            if is_the_tools or commit.id in pins:
                pin = pins.get(commit.id) or self.pin_at(commit.id)
                bumps.append(Bump(commit, pin, is_the_tools and {*commit.values(COMMIT_TRAILER)} == {pin}))
        return bumps

    @property
    def current_bump(self) -> Bump | None:
        """The last one, unless a merge has moved the submodule since."""
        if self.bumps and self.bumps[-1].onnx_commit == self.pin_at(self.tip.commit):
            return self.bumps[-1]
        return None

    @property
    def overruled_pin(self) -> str | None:
        """The onnx commit of the tool's last bump, if a person has moved the submodule away from it."""
        own = [bump.commit for bump in self.bumps if bump.commit.is_by(BUMP, self.branch.release)]
        pins = own[-1].values(COMMIT_TRAILER) if own else []
        return pins[-1] if pins and self.pin_at(self.tip.commit) not in pins else None

    def recorded(self, trailer: str) -> str | None:
        return self.current_bump.recorded(trailer) if self.current_bump else None

    @property
    def target(self) -> Target:
        """The pinned commit, with the ref and the version under which it was asked for."""
        onnx = self.pinned
        version = None if onnx.tag else self.recorded(VERSION_TRAILER)
        return Target(
            commit=onnx.commit,
            version=version or onnx.version,
            tag=onnx.tag,
            ref=self.recorded(REF_TRAILER) or onnx.tag or onnx.commit,
            release=self.branch.release,
        )

    def as_seen_by(self, bump: Bump) -> OnnxCommit | None:
        """The onnx that a bump pinned, without a tag that came later. None if onnx has lost the commit."""
        upstream = self.open_upstream()
        if upstream.find_commit(bump.onnx_commit) is None:
            return None
        onnx = describe(upstream, bump.onnx_commit)
        return onnx.model_copy(update={"tag": None}) if bump.saw_no_tag else onnx

    @cached_property
    def as_bumped(self) -> OnnxCommit:
        """The pinned onnx, without a tag that came after the last bump."""
        return (self.current_bump and self.as_seen_by(self.current_bump)) or self.pinned

    @property
    def first_pinned(self) -> OnnxCommit | None:
        """The onnx of the first bump that onnx still has."""
        return next(filter(None, map(self.as_seen_by, self.bumps)), None)

    @cached_property
    def ever_pinned(self) -> list[OnnxCommit]:
        """Newest first. A commit that onnx has since lost to a forced push is left out."""
        between = filter(None, map(self.as_seen_by, reversed(self.bumps)))
        return list(dict.fromkeys([self.pinned, *between, self.old]))


def pin_at(repository: Repository, submodule: str, commit: str) -> str:
    """The onnx commit that the submodule names at a commit of the project."""
    if pinned := Snapshot(repository, commit).gitlink(submodule):
        return pinned
    raise UsageError(
        f"{repository.path} has no submodule at {submodule}.",
        "Check that the playbook is the one for this checkout.",
    )
