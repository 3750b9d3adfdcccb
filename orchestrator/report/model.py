"""All that a report says. It holds no time and no local path, so every clone renders the same text."""

from collections import Counter
from typing import Literal

from pydantic import Field, computed_field

from orchestrator.branch import Commit
from orchestrator.branch.commits import DECIDE
from orchestrator.branch.merged import MergeState
from orchestrator.conformance.provenance import Provenance
from orchestrator.decide.history import Acceptance
from orchestrator.decide.model import Decision
from orchestrator.decide.sheet import Sheet
from orchestrator.pipelines.model import RunState
from orchestrator.pipelines.notes import NoteKind, Notes, has_note, words
from orchestrator.refresh.model import BaseStatus
from orchestrator.report.checks import Check, PullChecks, is_job_of
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import Work
from orchestrator.tracing.model import Findings
from orchestrator.triage.grouping import in_order
from orchestrator.triage.model import Changes, Group
from orchestrator.upstream.commits import TracedCommit
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.values import Value

State = Literal["running", "green", "failed", "blocked"]
PullState = Literal["open", "closed", "merged", "missing"]
SKIPPED = "skipped"
"""Shown in place of "cancelled" for a run that its own conditions left out."""
STATE_ORDER = ("failed", "cancelled", "running", "queued", "waiting", "passed", SKIPPED)
"""In the order in which pipelines deserve a place on the screen."""
_ROUTINE_NOTES = (
    NoteKind.FOR_CONFIRMATION,
    NoteKind.FOR_PUSH,
    NoteKind.FOR_TRIGGER,
    NoteKind.FOR_PIPELINE,
    NoteKind.FOR_PACKAGE_SOURCE,
    NoteKind.SAME_FILES,
)


class EarlierAttempt(Value):
    state: RunState
    url: str = ""


class PipelineRow(Value):
    name: str
    key: str
    state: RunState
    notes: Notes = Field(default=(), exclude=True)
    url: str = ""
    """Only a web address is shown."""
    attempts: int = 0
    """On this commit, the current one included."""
    earlier: tuple[EarlierAttempt, ...] = ()
    """Oldest first."""
    tested: Provenance | None = None
    """For a conformance pipeline that has passed or failed."""
    is_advice: bool = False
    """Its result is not known to be that of the branch's build and tests."""
    is_accepted: bool = False
    """It failed, and people have accepted each failure. That is no pass."""
    findings: Findings | None = None
    node_tests: bool = False
    """The config says that it runs onnx's node tests."""
    unproven_test_jobs: tuple[str, ...] = Field(default=(), exclude=True)
    """In a run that passed: the jobs that did not, and may be those that run the node tests."""
    is_local: bool = Field(default=False, exclude=True)
    may_recover: bool = Field(default=False, exclude=True)
    """It gets another attempt with nobody's help, or its logs may yet show that it should."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def note(self) -> str:
        return words(self.notes)

    def stands_for(self, check: Check) -> bool:
        """A workflow can pass although a job of it has failed."""
        return is_job_of(check.url, self.url) and not (check.is_open and self.state is RunState.PASSED)

    @property
    def has_failed_for_good(self) -> bool:
        return self.state is RunState.FAILED and not (self.may_recover or self.is_accepted)

    @property
    def state_word(self) -> str:
        if self.state is RunState.CANCELLED and has_note(self.notes, NoteKind.SKIPPED):
            return SKIPPED
        return self.state.value

    @property
    def outcome(self) -> str:
        """For a place that has no room for the note."""
        if self.is_accepted:
            return f"{self.state_word} (accepted)"
        return f"{self.state_word} (advice only)" if self.is_advice else self.state_word

    @property
    def remark(self) -> str:
        """The notes that `state_word` does not say already."""
        return words(note for note in self.notes if note.kind is not NoteKind.SKIPPED)

    @property
    def awaits_approval(self) -> bool:
        return has_note(self.notes, NoteKind.AWAITING_APPROVAL)

    @property
    def left_jobs_out(self) -> bool:
        return has_note(self.notes, NoteKind.JOBS_LEFT_OUT)

    @property
    def was_not_started(self) -> bool:
        """A workflow that the round needs, and that nothing is going to start."""
        kinds = (NoteKind.FAILED_EARLIER, NoteKind.NO_RESULT_EARLIER, NoteKind.SHOULD_HAVE_STARTED)
        return any(note.kind in kinds for note in self.notes)

    @property
    def is_routine(self) -> bool:
        """It has passed, or is on its way with nothing to remark on."""
        if self.state.is_finished:
            return self.state is RunState.PASSED
        return all(note.kind in _ROUTINE_NOTES for note in self.notes)

    @property
    def can_be_requeued(self) -> bool:
        return self.state in (RunState.FAILED, RunState.CANCELLED)


class Waiver(Value):
    """A workflow that has run on the branch, and that this commit's round does without."""

    name: str
    why: str


class Assignment(Value):
    """Work that the config gives to someone."""

    owner: str
    kind: Literal["op", "pipeline"]
    name: str


class BranchCommit(Value):
    id: str
    subject: str
    author: str
    is_mechanical: bool

    @classmethod
    def of(cls, commit: Commit, mechanical: tuple[str, ...]) -> "BranchCommit":
        return cls(
            id=commit.id, subject=commit.subject, author=commit.author, is_mechanical=commit.id in mechanical
        )


class Report(Value):
    release: str
    project: str
    """The playbook's title."""
    ref: str
    branch: str
    commit: str
    state: State
    reason: str = ""
    """Why it is blocked or will be, and how to go further."""
    pull_url: str = ""
    pull_state: PullState | None = None
    """None where the config wants no pull request."""
    pull_checks: PullChecks = Field(default=PullChecks(), exclude=True)
    merge: MergeState = MergeState()
    unreadable: str = ""
    """Says so if a step's summary is that of an earlier commit."""
    base: BaseStatus = BaseStatus(branch=None)
    pipelines: tuple[PipelineRow, ...] = ()
    waivers: tuple[Waiver, ...] = Field(default=(), exclude=True)
    old: OnnxCommit = Field(exclude=True)
    new: OnnxCommit = Field(exclude=True)
    summaries: dict[str, Summary] = Field(exclude=True)
    """By step, in their order."""
    groups: tuple[Group, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    """Those that cover a failure of this round."""
    changes: Changes | None = None
    owners: tuple[Assignment, ...] = ()
    commits: tuple[BranchCommit, ...] = ()
    """Oldest first, without the base branch's."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def checks(self) -> list[Check]:
        """Without the jobs that their workflow's row among the pipelines stands for."""
        return [
            check
            for check in self.pull_checks.checks
            if check.required or not any(row.stands_for(check) for row in self.pipelines)
        ]

    @property
    def title(self) -> str:
        return title_of(self.release)

    @property
    def is_under_way(self) -> bool:
        moving = (row.state.is_active and not row.awaits_approval for row in self.pipelines)
        return self.state == "running" or any(moving)

    @property
    def has_ended(self) -> bool:
        """Whether the round has come to a result, or to a stop that needs a person."""
        return self.state == "blocked" or not self.is_under_way

    @property
    def work(self) -> Work:
        return work_of(self.summaries)

    @property
    def failing_groups(self) -> list[Group]:
        """Most urgent first."""
        return in_order(group for group in self.groups if group.still_failing)

    @property
    def unaccepted_groups(self) -> list[Group]:
        """The failing ones that still stand in the way."""
        accepted = {row.name for row in self.pipelines if row.is_accepted}
        return [
            group
            for group in self.failing_groups
            if not (group.pipelines and accepted.issuperset(group.pipelines))
        ]

    @property
    def is_settled(self) -> bool:
        """The round is green, or would be but for failures that were accepted."""
        if self.state != "failed":
            return self.state == "green"
        others = [row for row in self.pipelines if not row.is_accepted]
        is_rest_fine = all(row.state_word in (RunState.PASSED, SKIPPED) for row in others)
        return len(others) < len(self.pipelines) and is_rest_fine

    @property
    def decisions(self) -> list[Decision]:
        sheet = self.summaries.get(DECIDE)
        return list(sheet.decisions) if isinstance(sheet, Sheet) else []

    @property
    def tally(self) -> str:
        counts = Counter(row.state_word for row in self.pipelines)
        advice = Counter(row.state_word for row in self.pipelines if row.is_advice)
        notes = {
            state: " as advice only" if number == counts[state] else f" ({number:,} as advice only)"
            for state, number in advice.items()
        }
        if accepted := sum(row.is_accepted for row in self.pipelines):
            notes["failed"] = f"{notes.get('failed', '')} ({accepted:,} accepted)"
        return ", ".join(
            f"{counts[state]:,} {state}{notes.get(state, '')}" for state in STATE_ORDER if counts[state]
        )

    @property
    def passed_on_the_branch(self) -> list[PipelineRow]:
        return [row for row in self.pipelines_in(RunState.PASSED) if not row.is_advice]

    @property
    def has_only_advice(self) -> bool:
        return (
            self.state == "green"
            and any(row.is_advice for row in self.pipelines)
            and not self.passed_on_the_branch
        )

    @property
    def changed_causes(self) -> dict[str, tuple[Group, ...]]:
        """Since the previous commit, by what became of them."""
        return {kind.replace("_", " "): groups for kind, groups in self.changes or () if groups}

    @property
    def changes_tally(self) -> str:
        return ", ".join(f"{len(groups):,} {kind}" for kind, groups in self.changed_causes.items())

    def caution_for(self, group: Group) -> str:
        """Says so if no run of the branch's own build and tests has shown the cause."""
        runs = [row.tested for row in self.pipelines if row.name in group.pipelines]
        advice = [run for run in runs if run and run.is_advice]
        return f"Seen on {advice[0].runtime}. {advice[0].caution}" if runs and advice == runs else ""

    def last_changes(self, group: Group) -> list[TracedCommit]:
        """The onnx commits that last changed a cause's tests."""
        changes = (change for row in self.pipelines if row.findings for change in row.findings.changes)
        return [*{change.commit: None for change in changes if not {*group.tests}.isdisjoint(change.tests)}]

    def pipelines_in(self, *states: RunState) -> list[PipelineRow]:
        return [row for row in self.pipelines if row.state in states]


def title_of(release: str) -> str:
    return f"Integrate ONNX {release}"
