"""One look at the integration: the scheduler for its commit, and the report that follows from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from orchestrator.branch.merged import MergeState
from orchestrator.errors import OutageError
from orchestrator.integration.facts import Facts
from orchestrator.integration.parts import Integration
from orchestrator.integration.state import State
from orchestrator.integration.verdict import (
    Obstacle,
    PipelineStatus,
    Reason,
    Situation,
    Verdict,
    blocked,
    verdict_of,
)
from orchestrator.pipelines.decisions import Policy, is_overridden
from orchestrator.pipelines.model import Revision
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.scheduler import Scheduler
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

    def statuses(self) -> list[PipelineStatus]:
        scheduler, steps = self.scheduler, self.scheduler.steps()
        return [
            PipelineStatus(pipeline, scheduler.round.record_of(pipeline.key), steps[pipeline.key])
            for pipeline in scheduler.pipeline_set
        ]

    def verdict(self) -> Verdict:
        scheduler = self.scheduler
        has_workflows = any(pipeline.starts_itself for pipeline in scheduler.pipeline_set)
        situation = Situation(
            started=self.is_started,
            branch_is_gone=self.state.started and not self.is_pushed,
            unbuildable=self.facts.blocked_reason,
            overridden=is_overridden(scheduler.pipeline_set, scheduler.round),
            workflows_missing=self.integration.project.config.follows_workflows and not has_workflows,
            workflows_may_come=not has_workflows and self._workflows_may_come(),
        )
        statuses = self.statuses()
        verdict = verdict_of(statuses, situation)
        is_idle = not any(status.record.state.is_active for status in statuses)
        if verdict.state == "running" and is_idle and self.merge.is_done:
            return blocked(Obstacle.MERGED)
        if situation.workflows_missing and self.is_started and self.base.conflicts:
            conflict = Reason(Obstacle.CONFLICT_STOPS_WORKFLOWS, (self.base.why_no_workflows,))
            return replace(verdict, reasons=(*verdict.reasons, conflict))
        return verdict

    def _workflows_may_come(self) -> bool:
        """A fresh clone must not restart the wait. A push shows in the pull request's time of change."""
        scheduler, project, pull = self.scheduler, self.integration.project, self.state.pull_request
        since = scheduler.round.started_at
        if scheduler.round.pushed_earlier and project.config.follows_workflows:
            seconds = project.repository.run(
                "log", "-1", "--no-show-signature", "--format=%ct", self.facts.commit
            )
            committed = datetime.fromtimestamp(int(seconds), UTC)
            since = min(since, max(committed, (pull and pull.updated_at) or committed))
        return scheduler.now() < since + scheduler.policy.trigger_wait

    def report(self) -> Report:
        scheduler, facts, verdict = self.scheduler, self.facts, self.verdict()
        failures, pull = self.integration.failures, self.state.pull_request
        current = failures.of_round(scheduler.round, scheduler.pipeline_set)
        earlier = self.state.ledger.before(facts.commit)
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
            pipelines=tuple(status.row() for status in self.statuses()),
            groups=tuple(group_failures(current)),
            changes=compare(failures.of_round(earlier, scheduler.pipeline_set), current) if earlier else None,
            commits=tuple(map(BranchCommit.of, self.integration.branch.commits(facts.commit))),
            old=facts.old,
            new=facts.new,
            summaries=facts.summaries,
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
        facts = integration.facts(pushed or sync.existing_tip())
        if push:  # only the commands that start pipelines push
            integration.connections.allow_onnx_of(facts.commit)
        is_pushed = pushed is not None or not config.pushes
        integration.failures.forget_lost(state.ledger)
        scheduler = scheduler_for(
            integration, state, facts.commit, is_pushed=is_pushed, blocked=bool(facts.blocked_reason)
        )
        scheduler.round.pushed_earlier |= found_pushed == facts.commit
        scheduler.poll()
        base = compare_with_base(
            integration.project, integration.branch, facts.commit, integration.store.folder
        )
        yield Poll(integration, state, facts, base, scheduler, is_pushed)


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
        PipelineSet(integration.connections.runners, revision if is_pushed else None),
        revision,
        state.ledger,
        policy,
        integration.poller,
        integration.failure_reader,
        lambda: integration.store.save(state),
        integration.refused,
    )
