"""One look at the integration: the scheduler for its commit, and the report that follows from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property, partial

from orchestrator.branch.merged import MergeState
from orchestrator.decide.history import Acceptance
from orchestrator.decide.sheet import with_failures
from orchestrator.errors import OutageError
from orchestrator.integration.accepted import Judged
from orchestrator.integration.facts import Facts
from orchestrator.integration.parts import Integration
from orchestrator.integration.pipeline_status import IdleWorkflow, PipelineStatus, Workflows
from orchestrator.integration.state import State
from orchestrator.integration.verdict import (
    Condition,
    Obstacle,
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
class Assessment:
    verdict: Verdict
    report: Report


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

    @cached_property
    def _workflows(self) -> Workflows | None:
        github = self.integration.connections.github
        if github and self.integration.project.config.follows_workflows:
            return Workflows(github, self.scheduler, self.integration.branch)
        return None

    def judged(self, acceptances: Sequence[Acceptance]) -> list[Judged]:
        """The pipelines that get no further attempt by themselves."""
        scheduler, steps = self.scheduler, self.scheduler.steps()
        return [
            self.integration.failures.judge(pipeline, scheduler.round.record_of(pipeline.key), acceptances)
            for pipeline in scheduler.pipeline_set
            if steps[pipeline.key] is None
        ]

    def assess(self) -> Assessment:
        """Where the round stands now."""
        scheduler, workflows, merge = self.scheduler, self._workflows, self.merge
        pull, steps = self.state.pull_request, scheduler.steps()
        may_start = bool(workflows and not merge.is_done and workflows.may_still_start(pull))
        statuses: list[PipelineStatus | IdleWorkflow] = []
        for pipeline in scheduler.pipeline_set:
            record = scheduler.round.record_of(pipeline.key)
            if workflows and pipeline.starts_itself and not record.has_run:
                statuses.append(workflows.idle(pipeline, may_still_start=may_start))
            else:
                is_accepted, same_files = scheduler.is_accepted(pipeline, record), self.facts.same_files
                statuses.append(
                    PipelineStatus(pipeline, record, steps[pipeline.key], is_accepted, same_files)
                )
        conditions = [status.condition() for status in statuses]
        if workflows:
            conditions += workflows.conditions(more_may_start=may_start, conflicts_with=self._conflicts_with)
        verdict = self._verdict(conditions, merge)
        return Assessment(verdict, self._report(statuses, verdict, merge))

    @property
    def _conflicts_with(self) -> str | None:
        return self.base.branch if self.base.conflicts else None

    def _verdict(self, conditions: Sequence[Condition], merge: MergeState) -> Verdict:
        situation = Situation(
            started=self.is_started,
            branch_is_gone=self.state.started and not self.is_pushed,
            unbuildable=self.facts.blocked_reason,
            overridden=is_overridden(self.scheduler.pipeline_set, self.scheduler.round),
            conflicts_with=self._conflicts_with,
        )
        verdict = verdict_of(conditions, situation)
        is_idle = not any(state.is_active for state in self.scheduler.states())
        if verdict.state == "running" and is_idle and merge.is_done:
            return blocked(Obstacle.MERGED)
        return verdict

    def _report(
        self, statuses: Sequence[PipelineStatus | IdleWorkflow], verdict: Verdict, merge: MergeState
    ) -> Report:
        scheduler, facts = self.scheduler, self.facts
        failures, pull = self.integration.failures, self.state.pull_request
        idle = [status for status in statuses if isinstance(status, IdleWorkflow)]
        rows = [row for status in statuses if (row := status.row())]
        pipelines = [scheduler.pipeline_set.named(row.name) for row in rows]
        current = failures.of_round(scheduler.round, pipelines)
        earlier = self.state.ledger.before(facts.commit)
        commits = self.integration.branch.commits(facts.commit)
        judged = self.judged(facts.accepted)
        undecided = [decision for pipeline in judged for decision in pipeline.open]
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
            merge=merge,
            unreadable=facts.unreadable,
            base=self.base,
            pipelines=tuple(rows),
            waivers=tuple(waiver for workflow in idle if (waiver := workflow.waiver())),
            groups=tuple(group_failures(current)),
            accepted=tuple(acceptance for pipeline in judged for acceptance in pipeline.in_force),
            changes=compare(failures.of_round(earlier, pipelines), current) if earlier else None,
            commits=tuple(BranchCommit.of(commit, facts.mechanical) for commit in commits),
            old=facts.old,
            new=facts.new,
            summaries=with_failures(facts.summaries, undecided),
        )
        owners = assign(self.integration.project.config.owners, report)
        return with_fixes(report).model_copy(update={"owners": owners})

    def status(self, assessment: Assessment, outage: OutageError | None = None) -> Status:
        integration, scheduler, report = self.integration, self.scheduler, assessment.report
        unpushed = integration.branch.has_work_beyond(self.facts.commit)
        merge_here = report.merge
        if unpushed:
            merge_here = integration.merge_state(integration.branch.local_tip(), self.state.pull_request)
        integration.publisher.keep_ticks(self.state)
        return Status(
            integration=integration,
            report=report,
            ticks=integration.publisher.ticks(integration.branch.release),
            location=integration.publisher.location(self.state),
            verdict=assessment.verdict,
            unpushed=unpushed,
            merge_here=merge_here,
            awaits_logs=integration.failure_reader.awaits_logs(scheduler.round, scheduler.pipeline_set),
            outage=outage,
        )


@contextmanager
def polling(integration: Integration, *, push: bool = False, fetch: bool = True) -> Iterator[Poll]:
    """Holds the clone's lock for this one poll, so that other commands work beside a watch."""
    config, sync = integration.project.config, integration.sync
    with integration.state() as state:
        if fetch:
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
def polling_after_preflight(
    integration: Integration, *, push: bool = False, fetch: bool = True
) -> Iterator[Poll]:
    """For an action that may queue. What preflight has not seen is built first, between two polls."""
    while True:
        with polling(integration, push=push, fetch=fetch) as poll:
            if not integration.preflight.is_due(poll.facts) or poll.merge.is_done:
                yield poll
                return
        integration.preflight.run_what_is_due(poll.facts)
        fetch = True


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
