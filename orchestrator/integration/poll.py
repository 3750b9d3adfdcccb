"""One look at the integration: the scheduler for its commit, and the report that follows from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property, partial

from orchestrator.branch.merged import MergeState
from orchestrator.config import name_key
from orchestrator.decide.history import Acceptance
from orchestrator.decide.sheet import with_failures
from orchestrator.errors import OutageError, ServiceError
from orchestrator.integration.accepted import Judged
from orchestrator.integration.facts import Facts
from orchestrator.integration.parts import Integration
from orchestrator.integration.pipeline_status import IdleWorkflow, PipelineStatus
from orchestrator.integration.state import State
from orchestrator.integration.verdict import (
    Obstacle,
    Situation,
    Standing,
    Verdict,
    blocked,
    of_the_workflows,
    verdict_of,
)
from orchestrator.pipelines.decisions import Policy, is_overridden
from orchestrator.pipelines.model import Pipeline, Revision, Run
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.poller import first_queued
from orchestrator.pipelines.scheduler import Scheduler
from orchestrator.pipelines.workflow_file import Starts, when_it_starts
from orchestrator.refresh.compare import compare_with_base
from orchestrator.refresh.model import BaseStatus
from orchestrator.report.answer import with_fixes
from orchestrator.report.checks import PullChecks
from orchestrator.report.model import BranchCommit, PullState, Report
from orchestrator.report.owners import assign
from orchestrator.report.readiness import OpenItem, open_items
from orchestrator.services.retry import confirmation_seconds
from orchestrator.triage.changes import compare
from orchestrator.triage.grouping import group_failures


@dataclass(frozen=True)
class Status:
    integration: Integration
    report: Report
    ticks: frozenset[str]
    location: str
    """The tracking issue's URL, or the report's path."""
    verdict: Verdict
    unpushed: bool
    """The local branch has commits that the pipelines have not been given."""
    awaits_logs: bool
    """A log that is out of reach may yet show that a failure was transient."""
    merge_here: MergeState
    """As the report's, but with the commits that this clone has not pushed."""
    outage: OutageError | None = None
    """What kept this poll from doing all that was due."""

    @property
    def needs_a_person(self) -> bool:
        return self.verdict.needs_a_person

    @property
    def open_items(self) -> list[OpenItem]:
        return open_items(self.report, self.ticks)


@dataclass
class Poll:
    integration: Integration
    state: State
    facts: Facts
    base: BaseStatus
    scheduler: Scheduler
    is_pushed: bool
    """Also true where nothing needs pushing."""
    checks: PullChecks = field(default_factory=PullChecks)

    def read_checks(self) -> None:
        self.checks = self.integration.publisher.read_checks(self.facts.commit)

    @property
    def can_be_queued(self) -> bool:
        scheduler = self.scheduler
        return not self.facts.blocked_reason or is_overridden(scheduler.pipeline_set, scheduler.round)

    @property
    def is_started(self) -> bool:
        """A colleague's start shows in the pull request or in the runs."""
        has_runs = any(True for _ in self.state.ledger.attempts())
        return self.is_pushed and (self.state.started or has_runs or self.state.pull_request is not None)

    @property
    def merge(self) -> MergeState:
        return self.integration.merge_state(self.facts.commit, self.state.pull_request)

    def needs_another_pull_request(self) -> bool:
        pull = self.state.pull_request
        return pull is not None and pull.state == "merged" and not self.merge.is_done

    def _pull_state(self) -> PullState | None:
        if self.integration.project.config.github is None:
            return None
        pull = self.state.pull_request
        return "missing" if pull is None or self.needs_another_pull_request() else pull.state

    def statuses(self) -> list[PipelineStatus | IdleWorkflow]:
        scheduler, steps = self.scheduler, self.scheduler.steps()
        workflows_may_start = self._workflows_may_start()
        found: list[PipelineStatus | IdleWorkflow] = []
        for pipeline in scheduler.pipeline_set:
            record = scheduler.round.record_of(pipeline.key)
            if pipeline.starts_itself and not record.has_run:
                found.append(self._idle_workflow(pipeline, workflows_may_start))
            else:
                is_accepted, same_files = scheduler.is_accepted(pipeline, record), self.facts.same_files
                found.append(PipelineStatus(pipeline, record, steps[pipeline.key], is_accepted, same_files))
        return found

    def judged(self, acceptances: Sequence[Acceptance]) -> list[Judged]:
        """The pipelines that get no further attempt by themselves."""
        scheduler, steps = self.scheduler, self.scheduler.steps()
        return [
            self.integration.failures.judge(pipeline, scheduler.round.record_of(pipeline.key), acceptances)
            for pipeline in scheduler.pipeline_set
            if steps[pipeline.key] is None
        ]

    def _idle_workflow(self, pipeline: Pipeline, may_still_start: bool) -> IdleWorkflow:
        project, workflow = self.integration.project, pipeline.workflow
        last, starts = self.state.ledger.last_run_of(pipeline.key), Starts.FOR_SOME_COMMITS
        if last and workflow:
            base = self.integration.branch.pushed_base_tip()
            starts = when_it_starts(workflow, project.repository, self.facts.commit, last.run.commit, base)
        skipped = self.scheduler.round.record_of(pipeline.key).current
        allowed = project.config.github.may_skip if project.config.github else ()
        may_skip = name_key(pipeline.name) in map(name_key, allowed)
        idle = IdleWorkflow(pipeline, skipped, last, starts, may_still_start, may_skip)
        is_stuck = idle.expectation().standing is Standing.STUCK
        if is_stuck and workflow and workflow.file in self._disabled_workflows:
            return replace(idle, starts=Starts.DISABLED)
        return idle

    @cached_property
    def _disabled_workflows(self) -> set[str]:
        """Their files. If GitHub does not say, each workflow stays expected."""
        with suppress(ServiceError):
            if github := self.integration.connections.github:
                return github.workflows.disabled_files()
        return set()

    def verdict(self) -> Verdict:
        scheduler = self.scheduler
        expectations = [status.expectation() for status in self.statuses()]
        conflicts_with = self.base.branch if self.base.conflicts else None
        if self.integration.project.config.follows_workflows:
            events = {
                pipeline.workflow.event
                for pipeline in scheduler.pipeline_set
                if pipeline.workflow and scheduler.round.record_of(pipeline.key).attempts
            }
            expectations += of_the_workflows(
                events, more_may_start=self._workflows_may_start(), conflicts_with=conflicts_with
            )
        situation = Situation(
            started=self.is_started,
            branch_is_gone=self.state.started and not self.is_pushed,
            unbuildable=self.facts.blocked_reason,
            overridden=is_overridden(scheduler.pipeline_set, scheduler.round),
            conflicts_with=conflicts_with,
        )
        verdict = verdict_of(expectations, situation)
        records = [scheduler.round.record_of(pipeline.key) for pipeline in scheduler.pipeline_set]
        is_idle = not any(record.state.is_active for record in records)
        if verdict.state == "running" and is_idle and self.merge.is_done:
            return blocked(Obstacle.MERGED)
        return verdict

    def _workflow_runs(self) -> list[Run]:
        runs: list[Run] = []
        for pipeline in self.scheduler.pipeline_set:
            if pipeline.starts_itself:
                runs += self.scheduler.round.record_of(pipeline.key).runs.values()
        return runs

    def _workflows_may_start(self) -> bool:
        """For `trigger_wait_seconds` after the push, the first run, and the pull request's opening."""
        scheduler, pull = self.scheduler, self.state.pull_request
        config = self.integration.project.config
        if not (config.follows_workflows and config.trigger_wait) or self.merge.is_done:
            return False
        first_run = first_queued(self._workflow_runs())
        events = [first_run, pull.opened_at if pull else None]
        if not scheduler.round.pushed_earlier:
            events.append(scheduler.round.started_at)
        elif first_run is None:
            events.append(self._guess_time_of_push())
        return scheduler.pipelines_listed_at < max(filter(None, events)) + scheduler.policy.trigger_wait

    def _guess_time_of_push(self) -> datetime:
        """A fresh clone must not restart the wait. A push shows in the pull request's time of change."""
        repository, pull = self.integration.project.repository, self.state.pull_request
        pushed = repository.commit_time(self.facts.commit)
        if pull and pull.updated_at:
            pushed = max(pushed, pull.updated_at)
        return min(pushed, self.scheduler.round.started_at)

    def report(self) -> Report:
        scheduler, facts, verdict = self.scheduler, self.facts, self.verdict()
        failures, pull = self.integration.failures, self.state.pull_request
        statuses = self.statuses()
        idle = [status for status in statuses if isinstance(status, IdleWorkflow)]
        rows = [row for status in statuses if (row := status.row())]
        pipelines = [scheduler.pipeline_set.named(row.name) for row in rows]
        current = failures.of_round(scheduler.round, pipelines)
        earlier = self.state.ledger.before(facts.commit)
        judged = self.judged(facts.accepted)
        report = Report(
            release=self.integration.branch.release,
            project=self.integration.project.playbook.display_name,
            ref=facts.ref,
            branch=scheduler.revision.branch,
            commit=facts.commit,
            state=verdict.state,
            reason=verdict.reason,
            pull_url=pull.url if pull else "",
            pull_state=self._pull_state(),
            pull_checks=self.checks,
            merge=self.merge,
            unreadable=facts.unreadable,
            base=self.base,
            pipelines=tuple(rows),
            waivers=tuple(waiver for workflow in idle if (waiver := workflow.waiver())),
            groups=tuple(group_failures(current)),
            accepted=tuple(acceptance for pipeline in judged for acceptance in pipeline.in_force),
            changes=compare(failures.of_round(earlier, pipelines), current) if earlier else None,
            commits=tuple(map(BranchCommit.of, self.integration.branch.commits(facts.commit))),
            old=facts.old,
            new=facts.new,
            summaries=with_failures(facts.summaries, [it for pipeline in judged for it in pipeline.open]),
        )
        owners = assign(self.integration.project.config.owners, report)
        return with_fixes(report).model_copy(update={"owners": owners})

    def status(self, report: Report | None = None, outage: OutageError | None = None) -> Status:
        integration, scheduler = self.integration, self.scheduler
        unpushed = integration.branch.has_work_beyond(self.facts.commit)
        newest = integration.branch.local_tip() if unpushed else self.facts.commit
        integration.publisher.keep_ticks(self.state)
        return Status(
            integration=integration,
            report=report or self.report(),
            ticks=integration.publisher.ticks(integration.branch.release),
            location=integration.publisher.location(self.state),
            verdict=self.verdict(),
            unpushed=unpushed,
            merge_here=integration.merge_state(newest, self.state.pull_request),
            awaits_logs=integration.failure_reader.awaits_logs(scheduler.round, scheduler.pipeline_set),
            outage=outage,
        )


@contextmanager
def polling(integration: Integration, *, push: bool = False) -> Iterator[Poll]:
    """Holds the clone's lock for this one poll, so that other commands work beside a watch."""
    config, sync = integration.project.config, integration.sync
    with integration.state() as state:
        sync.fetch()
        found_pushed = integration.branch.pushed_tip() if config.pushes and not state.ledger.rounds else None
        if push:
            sync.push()
        pushed = integration.branch.pushed_tip() if config.pushes else None
        facts = integration.preflight.with_results(integration.facts(pushed or sync.existing_tip()), state)
        if push:  # only the commands that start pipelines push
            integration.connections.allow_onnx_of(facts.commit)
        is_pushed = pushed is not None or not config.pushes
        integration.failures.forget_lost(state.ledger)
        scheduler = scheduler_for(
            integration, state, facts.commit, is_pushed=is_pushed, blocked=bool(facts.blocked_reason)
        )
        scheduler.revision = replace(scheduler.revision, same_files=facts.same_files)
        scheduler.is_accepted = partial(integration.failures.is_accepted, facts.accepted)
        scheduler.round.pushed_earlier |= found_pushed == facts.commit
        scheduler.poll()
        base = compare_with_base(
            integration.project, integration.branch, facts.commit, integration.store.folder
        )
        yield Poll(integration, state, facts, base, scheduler, is_pushed)


@contextmanager
def polling_after_preflight(integration: Integration, *, push: bool = False) -> Iterator[Poll]:
    """For an action that may queue. What preflight has not seen is built first, between two polls."""
    while True:
        with polling(integration, push=push) as poll:
            if not integration.preflight.is_due(poll.facts) or poll.merge.is_done:
                yield poll
                return
        integration.preflight.run_what_is_due(poll.facts)


def scheduler_for(
    integration: Integration, state: State, commit: str, *, is_pushed: bool, blocked: bool
) -> Scheduler:
    config, revision = integration.project.config, Revision(integration.branch.name, commit)
    policy = Policy(
        config.max_requeues,
        timedelta(seconds=config.trigger_wait),
        timedelta(seconds=confirmation_seconds()),
        blocked=blocked,
        approval_wait=timedelta(seconds=config.approval_check),
    )
    return Scheduler(
        PipelineSet(integration.connections.runners, revision if is_pushed else None, state.ledger.workflows),
        revision,
        state.ledger,
        policy,
        integration.poller,
        integration.failure_reader,
        lambda: integration.store.save(state),
        integration.refused,
    )
