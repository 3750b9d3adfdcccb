"""Each pipeline at one commit: its condition for a green round, and its row in the report."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from pydantic import ValidationError

from orchestrator.branch import IntegrationBranch
from orchestrator.branch.merged import PullRequest
from orchestrator.config import name_key
from orchestrator.conformance.provenance import Provenance
from orchestrator.errors import ServiceError
from orchestrator.integration.verdict import Condition, Obstacle, Reason, Standing
from orchestrator.pipelines.decisions import Launch, Step, Wait, is_under_way
from orchestrator.pipelines.jobs import job_names, skipped_jobs, unproven_jobs
from orchestrator.pipelines.ledger import Attempt, PipelineRecord
from orchestrator.pipelines.model import Pipeline, Run, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted, words
from orchestrator.pipelines.poller import first_queued
from orchestrator.pipelines.scheduler import Scheduler
from orchestrator.pipelines.workflow_file import Starts, when_it_starts
from orchestrator.report.model import EarlierAttempt, PipelineRow, Waiver
from orchestrator.services.github.client import GitHubClient
from orchestrator.tracing.model import Findings
from orchestrator.values import Value
from orchestrator.words import counted

_WHY_NOT_STARTED = {
    Starts.FOR_SOME_COMMITS: "This commit has not started it, and not every commit does.",
    Starts.NO_LONGER: "Its file or its event has been removed.",
    Starts.DISABLED: "It is disabled on GitHub.",
}


class _NodeTestResult(Value):
    """The result of a conformance pipeline's run."""

    tested: Provenance
    findings: Findings | None = None


@dataclass(frozen=True)
class PipelineStatus:
    """A configured pipeline, or a workflow that has run for this commit."""

    pipeline: Pipeline
    record: PipelineRecord
    step: Step
    """What the scheduler would do about it."""
    is_accepted: bool = False
    """It failed, and people have accepted each failure."""
    same_files: tuple[str, ...] = ()

    def condition(self) -> Condition:
        name, record = self.pipeline.name, self.record
        if is_under_way(record, self.step):
            return Condition(name, Standing.UNDER_WAY)
        if record.awaits_approval:
            return Condition(name, Standing.AWAITS_APPROVAL)
        if record.state is RunState.PASSED:
            return Condition(name, Standing.MET)
        if isinstance(self.step, Wait) and not record.went_wrong:
            reason = Reason(Obstacle.PIPELINE_WAITS, (name, words(self.step.reason)))
            return Condition(name, Standing.STUCK, reason)
        return Condition(name, Standing.ACCEPTED if self.is_accepted else Standing.FAILED)

    def row(self) -> PipelineRow:
        record, current, duplicates = self.record, self.record.current, self.record.duplicates
        earlier = [attempt for attempt in record.history[:-1] if attempt.run.id not in duplicates]
        notes = self._notes_on_the_state()
        for run_id in sorted(record.not_cancelled):
            notes += noted(NoteKind.NOT_CANCELLED, run_id)
        if current and current.run.commit in self.same_files:
            notes += noted(NoteKind.SAME_FILES, current.run.commit[:10])
        is_advice = False
        if result := self._node_test_result():
            is_advice = result.tested.is_advice
            notes += noted(NoteKind.TEXT, result.tested.note)
        elif self.pipeline.config and self.pipeline.config.conformance and record.state is RunState.PASSED:
            is_advice = True  # the first release did not record what a run had tested
            notes += noted(NoteKind.RUNTIME_NOT_RECORDED)
        return PipelineRow(
            name=self.pipeline.name,
            key=self.pipeline.key,
            state=record.state,
            notes=notes + self._notes_on_other_runs(),
            tested=result.tested if result else None,
            is_advice=is_advice,
            is_accepted=self.is_accepted and not is_under_way(record, self.step),
            node_tests=self.pipeline.runs_node_tests,
            unproven_test_jobs=self._unproven_test_jobs(),
            is_local=self.pipeline.is_local,
            findings=result.findings if result else None,
            may_recover=is_under_way(record, self.step) or record.has_unread_failure,
            url=current.run.url if current else "",
            attempts=record.attempt_count,
            earlier=tuple(EarlierAttempt(state=old.state, url=old.run.url) for old in earlier),
        )

    def _unproven_test_jobs(self) -> tuple[str, ...]:
        config, current = self.pipeline.config, self.record.current
        if not (config and config.node_tests and current and current.state is RunState.PASSED):
            return ()
        return tuple(unproven_jobs(current.jobs or {}, config.node_test_jobs))

    def _node_test_result(self) -> _NodeTestResult | None:
        record, current = self.record, self.record.current
        if not (current and current.run.result and record.state.has_result) or record.refusal:
            return None
        try:
            return _NodeTestResult.model_validate(current.run.result)
        except ValidationError:
            return None

    def _notes_on_the_state(self) -> Notes:
        current = self.record.current
        if self.record.refusal:
            return noted(NoteKind.NOT_QUEUED)
        if self.record.awaits_approval:
            return noted(NoteKind.AWAITING_APPROVAL)
        if isinstance(self.step, Wait):
            return self.step.reason
        if current is None:
            return ()
        if isinstance(self.step, Launch):
            return noted(NoteKind.TO_BE_REQUEUED)
        if current.state is RunState.PASSED and (skipped := skipped_jobs(current.jobs or {})):
            return current.notes + noted(NoteKind.JOBS_SKIPPED, job_names(skipped))
        return current.notes

    def _notes_on_other_runs(self) -> Notes:
        """Why a run that people can see on the service does not count."""
        record = self.record
        if record.state is not RunState.PASSED:
            for attempt in reversed(record.latest.values()):
                if attempt.doubt and attempt is not record.current:
                    return noted(NoteKind.RUN_IGNORED, attempt.run.id, words(attempt.doubt))
        if not record.ignored:
            return ()
        *older, newest = record.ignored
        if older:
            others = counted(len(older), "earlier run")
            return noted(NoteKind.RUNS_IGNORED, newest.run.id, others, newest.reason)
        return noted(NoteKind.RUN_IGNORED, newest.run.id, newest.reason)


@dataclass(frozen=True)
class IdleWorkflow:
    """A workflow that was seen on the branch, and that this commit has not started or has skipped."""

    pipeline: Pipeline
    skipped: Attempt | None
    """Its skipped run for this commit."""
    last: Attempt | None
    """Its last real run, for an earlier commit."""
    starts: Starts
    may_still_start: bool
    may_skip: bool = False

    def condition(self) -> Condition:
        name, standing = self.pipeline.name, self._standing()
        reason = None
        if standing is Standing.STUCK:
            reason = Reason(Obstacle.WORKFLOW_NOT_RUN, (name, words(self._notes())))
        return Condition(name, standing, reason)

    def waiver(self) -> Waiver | None:
        """Why the round does without it, unless its row says so."""
        if self._standing() is not Standing.WAIVED or self.row():
            return None
        if self.skipped:
            why = "It skipped itself, which `may_skip` allows."
        elif self.last:
            last = f"Its last run, at {self.last.run.commit[:10]}: {self.last.state.value}."
            why = f"{_WHY_NOT_STARTED[self.starts]} {last}"
        else:
            return None
        return Waiver(name=self.pipeline.name, why=why)

    def row(self) -> PipelineRow | None:
        """None if it has no part in this round."""
        name, key = self.pipeline.name, self.pipeline.key
        if self.last and self._standing() is not Standing.WAIVED:
            return PipelineRow(
                name=name, key=key, state=RunState.WAITING, notes=self._notes(), url=self.last.run.url
            )
        if self.skipped and not self.may_skip:
            notes, url = self.skipped.notes, self.skipped.run.url
            return PipelineRow(name=name, key=key, state=RunState.CANCELLED, notes=notes, url=url, attempts=1)
        return None

    def _standing(self) -> Standing:
        if self.last is None or self.starts in (Starts.NO_LONGER, Starts.DISABLED):
            return Standing.WAIVED
        if self.last.awaits_approval:
            return Standing.AWAITS_APPROVAL
        if self.last.state.is_active or (self.may_still_start and not self.skipped):
            return Standing.UNDER_WAY
        if self.last.state is not RunState.PASSED:
            return Standing.STUCK
        if self.starts is Starts.FOR_EVERY_COMMIT and not self.skipped:
            return Standing.STUCK
        return Standing.WAIVED

    def _notes(self) -> Notes:
        if self.last is None:
            return ()
        commit = self.last.run.commit[:10]
        if self.last.awaits_approval:
            return noted(NoteKind.AWAITING_APPROVAL)
        if self.last.state.is_active:
            return noted(NoteKind.FOR_EARLIER_RUN, commit)
        if self.last.state is RunState.FAILED:
            return noted(NoteKind.FAILED_EARLIER, commit)
        if self.last.state is RunState.CANCELLED:
            return noted(NoteKind.NO_RESULT_EARLIER, commit)
        return noted(NoteKind.FOR_PUSH if self.may_still_start else NoteKind.SHOULD_HAVE_STARTED)


@dataclass(frozen=True)
class Workflows:
    """What a round expects of GitHub Actions. No list says which workflows a commit will start."""

    github: GitHubClient
    scheduler: Scheduler
    branch: IntegrationBranch

    def idle(self, pipeline: Pipeline, *, may_still_start: bool) -> IdleWorkflow:
        scheduler, workflow = self.scheduler, pipeline.workflow
        last, starts = scheduler.ledger.last_run_of(pipeline.key), Starts.FOR_SOME_COMMITS
        if last and workflow:
            commit, base = scheduler.revision.commit, self.branch.pushed_base_tip()
            starts = when_it_starts(workflow, self.branch.repository, commit, last.run.commit, base)
        skipped = scheduler.round.record_of(pipeline.key).current
        may_skip = name_key(pipeline.name) in map(name_key, self.github.config.may_skip)
        idle = IdleWorkflow(pipeline, skipped, last, starts, may_still_start, may_skip)
        is_stuck = idle.condition().standing is Standing.STUCK
        if is_stuck and workflow and workflow.file in self._disabled_files:
            return replace(idle, starts=Starts.DISABLED)
        return idle

    def conditions(self, *, more_may_start: bool, conflicts_with: str | None) -> list[Condition]:
        """Those of GitHub Actions as a whole."""
        subject, events = "GitHub Actions", set(self._runs_by_event())
        if more_may_start and events:
            return [Condition(subject, Standing.TOO_EARLY, Reason(Obstacle.MORE_WORKFLOWS_MAY_START))]
        if more_may_start:
            return [Condition(subject, Standing.UNDER_WAY)]
        if not events:
            return [Condition(subject, Standing.STUCK, Reason(Obstacle.NO_WORKFLOWS))]
        if conflicts_with and events == {"pull_request_target"}:  # such as a labeler, which runs anyway
            reason = Reason(Obstacle.CONFLICT_STOPS_WORKFLOWS, (conflicts_with,))
            return [Condition(subject, Standing.STUCK, reason)]
        return []

    def may_still_start(self, pull: PullRequest | None) -> bool:
        """For `trigger_wait_seconds` after the push, the first run, and the pull request's opening."""
        round_, wait = self.scheduler.round, self.scheduler.policy.trigger_wait
        if not wait:
            return False
        first_run = first_queued([run for runs in self._runs_by_event().values() for run in runs])
        moments = [first_run, pull.opened_at if pull else None]
        if not round_.pushed_earlier:
            moments.append(round_.started_at)
        elif first_run is None:
            moments.append(self._guess_time_of_push(pull))
        return self.scheduler.pipelines_listed_at < max(filter(None, moments)) + wait

    def _guess_time_of_push(self, pull: PullRequest | None) -> datetime:
        """A fresh clone must not restart the wait. A push shows in the pull request's time of change."""
        pushed = self.branch.repository.commit_time(self.scheduler.revision.commit)
        if pull and pull.updated_at:
            pushed = max(pushed, pull.updated_at)
        return min(pushed, self.scheduler.round.started_at)

    def _runs_by_event(self) -> dict[str, list[Run]]:
        """This commit's runs, by the event that started them."""
        runs: dict[str, list[Run]] = {}
        for pipeline in self.scheduler.pipeline_set:
            record = self.scheduler.round.record_of(pipeline.key)
            if pipeline.workflow and record.attempts:
                runs.setdefault(pipeline.workflow.event, []).extend(record.runs.values())
        return runs

    @cached_property
    def _disabled_files(self) -> set[str]:
        """If GitHub does not say, each workflow stays expected."""
        with suppress(ServiceError):
            return self.github.workflows.disabled_files()
        return set()
