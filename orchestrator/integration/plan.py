"""The local half of `integrate REF`: each step plans its commit on top of those before it."""

import logging
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from orchestrator.branch import BranchState, IntegrationBranch
from orchestrator.branch.commits import BUMP, PinMove
from orchestrator.branch.merged import MergeState, Stage
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.integration.parts import Integration
from orchestrator.preflight.building import has_cmake
from orchestrator.preflight.summary import STEP as PREFLIGHT
from orchestrator.preflight.summary import PreflightSummary
from orchestrator.project import Project
from orchestrator.refresh.compare import compare_with_base
from orchestrator.refresh.model import BaseStatus
from orchestrator.refresh.plan import RefreshPlan, plan_refresh
from orchestrator.shell import command_line
from orchestrator.steps.protocol import Context, Planned, all_steps
from orchestrator.steps.summary import Summary, reconciled, work_of
from orchestrator.steps.work import Work
from orchestrator.upstream.cases.loading import build_with
from orchestrator.upstream.refs import Target
from orchestrator.upstream.trust import may_run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    ref: str
    issue: int | None = None
    dry_run: bool = False
    wait: bool = True
    allow_downgrade: bool = False
    skipped: Set[str] = frozenset()
    """The names of steps."""
    unattended: bool = False
    """It may also close out an integration that it finds merged."""
    onnx_pythons: Sequence[str] = ()
    """Interpreters whose onnx builds the node tests."""


@dataclass(frozen=True)
class Plan:
    context: Context
    request: Request
    start: str
    steps: Mapping[str, Planned]
    resumes: bool
    merge: MergeState
    own_commits: int
    """The user's commits that a new branch takes along, because the base branch on the remote lacks them."""
    base: BaseStatus
    refresh: RefreshPlan | None = None
    """After an earlier merge, or if the config asks. It comes first, and the steps are planned again."""
    ticks: frozenset[str] = frozenset()
    """The ticks in the report. They are read only if the plan shows a checklist."""
    has_queued: bool = False
    """The branch has been queued on Azure, so somebody has been told what those pipelines do."""
    has_new_pipelines: bool = True
    """Some pipeline has not been in a round of this clone, so the plan names them all."""
    preflight: PreflightSummary | None = None
    """With the results that this clone knows."""

    @property
    def merged(self) -> bool:
        """The branch is left over: the base has its onnx, and there is no more to bring."""
        return self.resumes and self.merge.is_done and not self.steps[BUMP].changeset.paths

    @property
    def merges_base(self) -> bool:
        return self.refresh is not None and not self.refresh.conflicts

    @property
    def summaries(self) -> dict[str, Summary]:
        summaries = {name: planned.summary for name, planned in self.steps.items()}
        if self.preflight:
            summaries[PREFLIGHT] = self.preflight
        return reconciled(summaries)

    @property
    def builds(self) -> list[str]:
        """The names of the configurations in which it is going to build onnx."""
        return [build.name for build in self.preflight.undecided] if self.preflight and has_cmake() else []

    @property
    def has_changes(self) -> bool:
        return self.merges_base or any(planned.changeset.paths for planned in self.steps.values())

    @property
    def work(self) -> Work:
        return work_of(self.summaries)

    @property
    def blocked_reason(self) -> str | None:
        return self.work.blocked_reason

    @property
    def is_already_integrated(self) -> bool:
        """The base pins this onnx already."""
        if self.resumes:
            return self.merged
        project, context = self.context.project, self.context
        is_on_the_base = project.pinned_commit(context.branch.fork_point(self.start)) == context.new.commit
        return is_on_the_base and not (self.steps[BUMP].changeset.paths or self.blocked_reason)

    @property
    def runs_foreign_code(self) -> bool:
        """This machine would run code of a pull request or fork, so the user must agree."""
        project, commit = self.context.project, self.context.new.commit
        runs_code = project.config.runs_locally or bool(self.builds)
        return runs_code and not may_run(project.upstream, commit, asked=False)

    def apply(self) -> None:
        for name, planned in self.steps.items():
            all_steps()[name].apply(self.context, planned)


def make_plan(integration: Integration, target: Target, request: Request) -> Plan:
    project, branch = integration.project, integration.branch
    for step in all_steps().values():
        step.check_config(project)
    with project.repository.steady():
        branch.require_writable()
        state, resumes = project.state_of(branch), branch.tip() is not None
        start = state.tip.commit
        context = Context(project, branch, state.old, target, request.allow_downgrade)
        build_with(request.onnx_pythons, project.upstream, [state.old, target], dry_run=request.dry_run)
        plan = Plan(
            context=context,
            request=request,
            start=start,
            steps=_plan_steps(context, state.tip, request, resumes=resumes),
            resumes=resumes,
            merge=integration.merge_state_here(),
            own_commits=0 if resumes else branch.commits_beyond_base(start),
            base=compare_with_base(project, branch, start),
        )
        if not resumes and (move := state.assumed_integration):
            _warn_of_assumption(state, move)
        return replace(plan, refresh=_plan_refresh(project, branch)) if _needs_refresh(plan) else plan


def _warn_of_assumption(state: BranchState, move: PinMove) -> None:
    """Said before the branch starts, since where it starts decides the old onnx."""
    log.warning(
        "%s moved the submodule to onnx %s, and no pin or cap shows whether that was integrated. "
        "This plan assumes so, because that commit changed other files too. "
        "If it was not, start before it: run `%s`, and then this command again.",
        move.commit[:10],
        state.old.label,
        command_line("git", "switch", "--detach", f"{move.commit[:10]}~1"),
    )


def _plan_steps(context: Context, tree: Snapshot, request: Request, *, resumes: bool) -> dict[str, Planned]:
    steps: dict[str, Planned] = {}
    for name, step in all_steps().items():
        try:
            planned = None if name in request.skipped else step.plan(context, tree)
        except UsageError as error:
            if not resumes or BUMP not in steps or steps[BUMP].changeset.paths:
                raise
            # A person's commit is tested even if a step cannot read it.
            log.warning("The %s step is left out. %s", name, error.cause)
            continue
        if planned:
            steps[name], tree = planned, planned.changeset.result
    return steps


def _needs_refresh(plan: Plan) -> bool:
    if not plan.resumes or plan.merged or not plan.base.behind:
        return False
    # Without the base, a second pull request would conflict with the first, or hold nothing.
    if plan.merge.stage is not Stage.OPEN:
        return True
    return plan.context.project.config.refresh_on_conflict and bool(plan.base.conflicts)


def _plan_refresh(project: Project, branch: IntegrationBranch) -> RefreshPlan | None:
    try:
        return plan_refresh(project, branch)
    except UsageError as error:
        log.warning("%s is not merged in. %s", branch.base, error.cause)  # the branch is tested anyway
        return None
