"""The local half of `integrate REF`: each step plans its commit on top of those before it."""

import logging
from collections.abc import Mapping, Set
from dataclasses import dataclass

from orchestrator.branch import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.project import Project
from orchestrator.refresh.compare import compare_with_base
from orchestrator.refresh.model import BaseStatus
from orchestrator.refresh.plan import RefreshPlan, plan_refresh
from orchestrator.steps.protocol import Context, Planned, all_steps
from orchestrator.steps.summary import Summary, reconciled
from orchestrator.upstream.refs import Target, describe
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


@dataclass(frozen=True)
class Plan:
    context: Context
    request: Request
    start: str
    steps: Mapping[str, Planned]
    resumes: bool
    merged: bool
    """The branch is left over: the base branch has its onnx by now."""
    own_commits: int
    """The user's commits that a new branch takes along, because the base branch on the remote lacks them."""
    base: BaseStatus
    refresh: RefreshPlan | None
    """Where the config asks for one. It comes first, and the steps are then planned again."""
    ticks: frozenset[str] = frozenset()
    """The report's, where the plan shows a checklist."""

    @property
    def left_over(self) -> list[str]:
        """The commits of a merged branch that the base lacks."""
        branch = self.context.branch
        base = branch.pushed_base_tip()
        return branch.commits_not_in(base, self.context.project.playbook.submodule) if base else []

    @property
    def merges_base(self) -> bool:
        return self.refresh is not None and not self.refresh.conflicts

    @property
    def summaries(self) -> dict[str, Summary]:
        return reconciled({name: planned.summary for name, planned in self.steps.items()})

    @property
    def has_changes(self) -> bool:
        return self.merges_base or any(planned.changeset.paths for planned in self.steps.values())

    @property
    def blocked_reason(self) -> str | None:
        return next(filter(None, (it.summary.blocked_reason for it in self.steps.values())), None)

    @property
    def is_pointless(self) -> bool:
        """The checkout pins this onnx already, as it does once the integration is merged."""
        return self.merged or not (self.resumes or self.steps["bump"].changeset.paths or self.blocked_reason)

    @property
    def runs_foreign_code(self) -> bool:
        """Pipelines on this machine would run code of a pull request or fork, so the user must agree."""
        project, commit = self.context.project, self.context.new.commit
        return project.config.runs_locally and not may_run(project.upstream, commit, asked=False)

    def apply(self) -> None:
        for name, planned in self.steps.items():
            all_steps()[name].apply(self.context, planned)


def make_plan(project: Project, target: Target, request: Request) -> Plan:
    for step in all_steps().values():
        step.check_config(project)
    branch = project.branch(target.release)
    branch.require_writable()
    start = tree = branch.start()
    old = describe(project.upstream, project.pinned_commit(branch.fork_point(start.commit)))
    context = Context(project, branch, old, target, request.allow_downgrade)
    resumes, steps = branch.tip() is not None, dict[str, Planned]()

    def only_resumes() -> bool:
        return resumes and "bump" in steps and not steps["bump"].changeset.paths

    for name, step in all_steps().items():
        try:
            planned = None if name in request.skipped else step.plan(context, tree)
        except UsageError as error:
            if not only_resumes():
                raise
            log.warning(
                "The %s step is left out. %s", name, error.cause
            )  # a person's commit is tested anyway
            continue
        if planned:
            steps[name], tree = planned, planned.changeset.result
    merged = only_resumes() and _is_merged(project, branch, start.commit, old.commit)
    own_commits = 0 if resumes else branch.commits_beyond_base(start.commit)
    base = compare_with_base(project, branch, start.commit)
    is_due = project.config.refresh_on_conflict and resumes and base.conflicts and not merged
    refresh = _plan_refresh(project, branch) if is_due else None
    return Plan(context, request, start.commit, steps, resumes, merged, own_commits, base, refresh)


def _plan_refresh(project: Project, branch: IntegrationBranch) -> RefreshPlan | None:
    try:
        return plan_refresh(project, branch)
    except UsageError as error:
        log.warning("%s is not merged in. %s", branch.base, error.cause)  # the branch is tested anyway
        return None


def _is_merged(project: Project, branch: IntegrationBranch, tip: str, old_pin: str) -> bool:
    """A squashed merge shows only in the pin."""
    base = branch.pushed_base_tip()
    return base is not None and (
        project.repository.is_ancestor(tip, base)
        or project.pinned_commit(base) == project.pinned_commit(tip) != old_pin
    )
