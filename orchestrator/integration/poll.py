"""One look at the integration: the scheduler for its commit, and the report that follows from it."""

from dataclasses import dataclass

from orchestrator.integration.facts import Facts
from orchestrator.integration.findings import Findings
from orchestrator.integration.standing import Circumstances, Position, Standing, standing_of
from orchestrator.integration.state import State
from orchestrator.pipelines.decisions import is_overridden
from orchestrator.pipelines.scheduler import Scheduler
from orchestrator.project import Project
from orchestrator.report.model import Report
from orchestrator.triage.changes import compare
from orchestrator.triage.grouping import group_failures


@dataclass(frozen=True)
class Poll:
    project: Project
    release: str
    state: State
    facts: Facts
    scheduler: Scheduler
    findings: Findings
    is_pushed: bool
    """Also true where nothing needs pushing."""

    @property
    def is_started(self) -> bool:
        """A colleague's start shows in the pull request or in the runs."""
        has_runs = any(True for _ in self.state.ledger.attempts())
        return self.is_pushed and (self.state.started or has_runs or self.state.pull_request is not None)

    def positions(self) -> list[Position]:
        scheduler = self.scheduler
        return [
            Position(pipeline, scheduler.round.record_of(pipeline.key), scheduler.step_of(pipeline))
            for pipeline in scheduler.pipeline_set
        ]

    def standing(self) -> Standing:
        scheduler = self.scheduler
        has_workflows = any(pipeline.starts_itself for pipeline in scheduler.pipeline_set)
        around = Circumstances(
            started=self.is_started,
            branch_is_gone=self.state.started and not self.is_pushed,
            unbuildable=self.facts.bump.blocked_reason,
            overridden=is_overridden(scheduler.pipeline_set, scheduler.round),
            workflows_missing=self.project.config.follows_workflows and not has_workflows,
            workflows_may_come=scheduler.now() < scheduler.round.started_at + scheduler.policy.trigger_wait,
        )
        return standing_of(self.positions(), around)

    def report(self) -> Report:
        scheduler, facts, standing = self.scheduler, self.facts, self.standing()
        current = self.findings.of_round(scheduler.round, scheduler.pipeline_set)
        earlier = self.state.ledger.before(facts.commit)
        return Report(
            release=self.release,
            project=self.project.playbook.display_name,
            ref=facts.ref,
            branch=scheduler.revision.branch,
            commit=facts.commit,
            state=standing.state,
            reason=standing.reason,
            pull_url=self.state.pull_request.url if self.state.pull_request else "",
            pipelines=tuple(position.row() for position in self.positions()),
            bump=facts.bump,
            ops=facts.ops,
            kernels=facts.kernels,
            testdata=facts.testdata,
            groups=tuple(group_failures(current)),
            changes=compare(self.findings.of_round(earlier, scheduler.pipeline_set), current)
            if earlier
            else None,
        )
