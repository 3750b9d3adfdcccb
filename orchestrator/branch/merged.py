"""Is the integration merged? Only this module decides that."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import Literal

from orchestrator.branch.commits import PinMove, read_commits, read_pin_moves
from orchestrator.branch.state import BranchState
from orchestrator.git.merging import adds_nothing, changed_paths
from orchestrator.upstream.refs import describe, is_downgrade
from orchestrator.values import Value

_MOVES_TO_LOOK_BACK = 4
"""How many of the base's last moves of the submodule are searched for a revert."""


class Stage(StrEnum):
    OPEN = "open"
    MERGED = "merged"
    MERGED_WITH_LATER_COMMITS = "merged-with-later-commits"
    REVERTED = "reverted"


class MergeState(Value):
    stage: Stage = Stage.OPEN
    later_commits: tuple[str, ...] = ()
    """The commits of a merged branch that the base lacks, oldest first."""
    is_bumped_again: bool = False
    """Those bring more of onnx, so they need a pull request and a round of their own."""
    reverted_by: str | None = None

    @property
    def is_done(self) -> bool:
        """The base has the onnx that the branch brings."""
        return self.stage is Stage.MERGED or (
            self.stage is Stage.MERGED_WITH_LATER_COMMITS and not self.is_bumped_again
        )


class PullRequest(Value):
    """The branch's open pull request, or else its last."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"] = "open"
    head: str = ""
    opened_at: datetime | None = None
    updated_at: datetime | None = None


def merge_state(state: BranchState, base: str | None, pull: PullRequest | None) -> MergeState:
    """`base` must have been fetched after `pull` was read."""
    is_pull_merged = pull is not None and pull.state == "merged"
    if base is None or (pull and pull.state == "open"):
        return MergeState(stage=Stage.MERGED if is_pull_merged else Stage.OPEN)
    tip = state.tip.commit
    moves = read_pin_moves(state.repository, state.submodule, base, [tip], "--first-parent")
    if not moves and not is_pull_merged and state.pin_at(tip) != state.pin_at(base):
        return MergeState()
    if revert := _standing_revert(state, base):
        return MergeState(stage=Stage.REVERTED, reverted_by=revert)
    if head := _merged_head(state, pull):
        return _merged_up_to(state, head, base)
    found = _from_the_trees(state, moves, base, is_pull_merged=is_pull_merged)
    return found or (_merged_up_to(state, tip, base) if is_pull_merged else MergeState())


def _from_the_trees(
    state: BranchState, moves: Sequence[PinMove], base: str, *, is_pull_merged: bool
) -> MergeState | None:
    """A base that has moved its submodule by itself has merged nothing."""
    tip = state.tip.commit
    landed = _newest_landed_commit(state, moves, base)
    complete = [move for move in moves if is_pull_merged or _looks_like_the_merge(state, move, base)]
    if landed and (complete or state.own_files(landed, beyond=base)):
        return _merged_up_to(state, landed, base)
    is_edited_squash = any(move.new == state.pin_at(tip) for move in complete)
    if is_edited_squash:
        later = _own_commits(state, base)
        stage = Stage.MERGED_WITH_LATER_COMMITS if later else Stage.MERGED
        return MergeState(stage=stage, later_commits=later)
    fork = state.branch.fork_point(tip)
    if not state.is_of_this_release(state.pin_at(fork)):
        return None
    if _has_bump_since(state, fork):  # so what the base has is an earlier candidate
        return MergeState()
    return _merged_up_to(state, fork, base) if is_pull_merged or state.fork.commit == fork else None


def merge_state_without_branch(
    state: BranchState, pull: PullRequest | None, *, was_started: bool
) -> MergeState:
    """For a branch that is deleted everywhere. `state` is that of the base."""
    if (pull and pull.state == "open") or not (pull or was_started):
        return MergeState()
    if revert := _standing_revert(state, state.tip.commit):
        return MergeState(stage=Stage.REVERTED, reverted_by=revert)
    if pull and pull.state == "merged":
        return MergeState(stage=Stage.MERGED)
    move = state.last_move(state.tip.commit)
    if move is None or not state.is_of_this_release(move.new) or state.is_unfinished(move, state.tip.commit):
        return MergeState()
    # The base may have had an earlier candidate all along, while this pull request was given up.
    moved_at = state.repository.commit_time(move.commit)
    is_earlier = pull is not None and (pull.opened_at is None or moved_at <= pull.opened_at)
    return MergeState(stage=Stage.OPEN if is_earlier else Stage.MERGED)


def _looks_like_the_merge(state: BranchState, move: PinMove, base: str) -> bool:
    if not state.may_have_merged(move, state.tip.commit):
        return False
    return not _own_commits(state, base) or not state.is_unfinished(move, base)


def _standing_revert(state: BranchState, base: str) -> str | None:
    """The commit that took this release out of the base, unless the base has since got the release back.

    Moving the submodule again is not enough for that, if the revert took back other files too.
    """
    options = ("--first-parent", f"--max-count={_MOVES_TO_LOOK_BACK}")
    moves = read_pin_moves(state.repository, state.submodule, base, [], *options)
    is_pinned_again = False
    for move in reversed(moves):
        if _is_a_revert(state, move):
            taken_back = state.other_files_of(move)
            is_restored = not taken_back or taken_back & changed_paths(state.repository, move.commit, base)
            if not (is_pinned_again and is_restored):
                return move.commit
            break
        is_pinned_again |= state.is_of_this_release(move.new)
    if moves and state.is_of_this_release(moves[-1].new):
        return state.revert_of_the_pins(moves[-1], base)
    return None


def _is_a_revert(state: BranchState, move: PinMove) -> bool:
    upstream = state.open_upstream()
    if not state.is_of_this_release(move.old) or upstream.find_commit(move.new) is None:
        return False
    return is_downgrade(upstream.repository, describe(upstream, move.old), describe(upstream, move.new))


def _merged_head(state: BranchState, pull: PullRequest | None) -> str | None:
    """None also for the pull request of an earlier branch with this name."""
    repository, tip = state.repository, state.tip.commit
    head = repository.commit_of(pull.head) if pull and pull.state == "merged" and pull.head else None
    is_related = head and (repository.is_ancestor(head, tip) or repository.is_ancestor(tip, head))
    return head if is_related else None


def _newest_landed_commit(state: BranchState, moves: Sequence[PinMove], base: str) -> str | None:
    """The newest commit of the branch whose changes a squash or a rebase has brought into the base."""
    pins = {state.pin_at(base), *(move.new for move in moves)}
    # The base may have changed the same lines since, so the commits that moved its pin count too.
    places = dict.fromkeys([*(move.commit for move in moves), base])
    for commit in reversed(_own_commits(state, base)):
        if state.pin_at(commit) in pins and any(adds_nothing(state.repository, commit, at) for at in places):
            return commit
    return None


def _has_bump_since(state: BranchState, fork: str) -> bool:
    if state.pin_at(fork) != state.pin_at(state.tip.commit):
        return True
    return any(state.repository.is_ancestor(fork, bump.commit.id) for bump in state.bumps)


def _merged_up_to(state: BranchState, landed: str, base: str) -> MergeState:
    later = _own_commits(state, base, landed)
    if not later:
        return MergeState(stage=Stage.MERGED)
    is_bumped_again = any(bump.commit.id in later for bump in state.bumps)
    return MergeState(
        stage=Stage.MERGED_WITH_LATER_COMMITS, later_commits=later, is_bumped_again=is_bumped_again
    )


def _own_commits(state: BranchState, *excluded: str) -> tuple[str, ...]:
    return tuple(commit.id for commit in read_commits(state.repository, [state.tip.commit], excluded))
