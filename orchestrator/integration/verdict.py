"""Where does a round stand? It starts from the conditions for green, and each needs its evidence.

Pure: no clock, no service.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from orchestrator.report.model import State
from orchestrator.words import series


class Obstacle(Enum):
    """Why a round is not green. The values are the words for it."""

    BRANCH_IS_GONE = "The branch is not on the remote. It may have been merged or deleted."
    MERGED = "The branch is merged, so nothing more is queued. `integrate queue` overrides that."
    HELD_BACK = "{} Nothing is queued; `integrate queue` overrides that."
    UNBUILDABLE = "{}"
    NO_PIPELINES = (
        "No pipeline is configured, so nothing was tested. `integrate init` writes a pipelines.toml."
    )
    NOT_QUEUED = "Nothing is queued yet. `integrate queue` starts the pipelines."
    APPROVAL = "{} {} for someone's approval."
    PIPELINE_WAITS = "{} waits: {}."
    WORKFLOW_NOT_RUN = "{} has not run for this commit: {}."
    MORE_WORKFLOWS_MAY_START = "More workflows may still start."
    NO_WORKFLOWS = "No workflow has run for this commit, so GitHub Actions has tested nothing."
    CONFLICT_STOPS_WORKFLOWS = "GitHub starts no pull_request workflow while the branch conflicts with {}."
    ACCEPTED = "All that failed was accepted, in {}."
    ALL_SKIPPED = "Every workflow was skipped, so nothing was tested."


@dataclass(frozen=True)
class Reason:
    obstacle: Obstacle
    details: tuple[str, ...] = ()


class Standing(Enum):
    MET = auto()
    """By a result for this commit."""
    WAIVED = auto()
    """Its own filters say that it does not apply to this commit, or it can no longer run."""
    UNDER_WAY = auto()
    """It will get a result with nobody's help."""
    TOO_EARLY = auto()
    """Only time can settle it. That holds back a green round, and no other verdict."""
    FAILED = auto()
    ACCEPTED = auto()
    """It failed, and people have accepted each failure. That needs nobody, and is never green."""
    AWAITS_APPROVAL = auto()
    STUCK = auto()
    """Nothing will settle it until a person acts."""


@dataclass(frozen=True)
class Condition:
    """One thing that must hold before the round is green."""

    subject: str
    standing: Standing
    reason: Reason | None = None


@dataclass(frozen=True)
class Situation:
    """What can keep the conditions from being tested at all."""

    started: bool = True
    branch_is_gone: bool = False
    unbuildable: str | None = None
    """Why the commit is known not to build."""
    overridden: bool = False
    conflicts_with: str | None = None
    """The base branch, if the branch conflicts with it."""


@dataclass(frozen=True)
class Verdict:
    state: State
    reasons: tuple[Reason, ...] = ()
    needs_a_person: bool = False

    @property
    def reason(self) -> str:
        return " ".join(reason.obstacle.value.format(*reason.details) for reason in self.reasons)

    def has(self, obstacle: Obstacle) -> bool:
        return any(reason.obstacle is obstacle for reason in self.reasons)


def blocked(obstacle: Obstacle, *details: str, needs_a_person: bool = False) -> Verdict:
    return Verdict("blocked", (Reason(obstacle, details),), needs_a_person)


def verdict_of(conditions: Sequence[Condition], situation: Situation) -> Verdict:
    """Green takes at least one condition that is met, and none that is open."""
    if verdict := _before_any_run(conditions, situation):
        return verdict
    standings = {condition.standing for condition in conditions}
    reasons = _reasons(conditions, situation)
    is_red = bool(standings & {Standing.FAILED, Standing.AWAITS_APPROVAL})
    state: State
    if Standing.UNDER_WAY in standings:
        state = "running"
    elif Standing.FAILED in standings:
        state = "failed"
    elif situation.unbuildable:
        state, reasons = "blocked", [Reason(Obstacle.UNBUILDABLE, (situation.unbuildable,))]
    elif standings & {Standing.AWAITS_APPROVAL, Standing.STUCK}:
        state = "blocked"
    elif Standing.TOO_EARLY in standings:
        state, reasons = "running", _reasons_of(conditions, Standing.TOO_EARLY)
    elif accepted := _subjects_of(conditions, Standing.ACCEPTED):
        state, reasons = "failed", [Reason(Obstacle.ACCEPTED, (series(accepted, 3),))]
    elif Standing.MET in standings:
        state = "green"
    else:
        state, reasons = "blocked", [Reason(Obstacle.ALL_SKIPPED)]
    if state == "blocked" and not reasons:
        reasons = _reasons_of(conditions, Standing.STUCK)[:1]
    return Verdict(state, tuple(reasons), is_red or state == "blocked")


def _before_any_run(conditions: Sequence[Condition], situation: Situation) -> Verdict | None:
    if situation.branch_is_gone:
        return blocked(Obstacle.BRANCH_IS_GONE)
    if situation.unbuildable and not situation.overridden:
        return blocked(Obstacle.HELD_BACK, situation.unbuildable, needs_a_person=True)
    if not conditions:
        return blocked(Obstacle.NO_PIPELINES)
    if not situation.started:
        return blocked(Obstacle.NOT_QUEUED)
    return None


def _reasons(conditions: Sequence[Condition], situation: Situation) -> list[Reason]:
    """The first reason of each kind. That one pipeline waits for another is in its own row already."""
    reasons: dict[Obstacle, Reason] = {}
    if held := _subjects_of(conditions, Standing.AWAITS_APPROVAL):
        verb = "waits" if len(held) == 1 else "wait"
        reasons[Obstacle.APPROVAL] = Reason(Obstacle.APPROVAL, (series(held, 3), verb))
    for reason in _reasons_of(conditions, Standing.STUCK):
        if reason.obstacle is not Obstacle.PIPELINE_WAITS:
            reasons.setdefault(reason.obstacle, reason)
    if situation.conflicts_with and reasons.keys() & {Obstacle.NO_WORKFLOWS, Obstacle.WORKFLOW_NOT_RUN}:
        conflict = Obstacle.CONFLICT_STOPS_WORKFLOWS
        reasons[conflict] = Reason(conflict, (situation.conflicts_with,))
    return list(reasons.values())


def _subjects_of(conditions: Iterable[Condition], standing: Standing) -> list[str]:
    return [condition.subject for condition in conditions if condition.standing is standing]


def _reasons_of(conditions: Iterable[Condition], standing: Standing) -> list[Reason]:
    return [
        condition.reason for condition in conditions if condition.standing is standing and condition.reason
    ]
