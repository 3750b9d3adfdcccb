"""`integrate REF`: the whole job, from the ref to the end of the round."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Protocol

from orchestrator.errors import IntegrateError
from orchestrator.git.remote import RemoteMovedError
from orchestrator.integration import actions, rights
from orchestrator.integration.finish import Finished, finish
from orchestrator.integration.parts import Integration
from orchestrator.integration.plan import Plan, Request, make_plan
from orchestrator.integration.poll import Status
from orchestrator.integration.remembered import remember_options
from orchestrator.integration.watch import Progress, watch
from orchestrator.preflight.step import subject_of
from orchestrator.preflight.summary import STEP as PREFLIGHT
from orchestrator.preflight.summary import preflight_in
from orchestrator.project import Project
from orchestrator.refresh.plan import plan_refresh
from orchestrator.upstream.refs import Target, resolve

log = logging.getLogger(__name__)

_PUSH_RACES = 3


class User(Protocol):
    def show_plan(self, plan: Plan, pipelines: Sequence[str]) -> None: ...

    @property
    def confirm(self) -> Callable[[], None]:
        """Raises, unless the user agrees to the plan."""

    def show_advice(self, plan: Plan) -> None: ...

    def show_finished(self, finished: Finished) -> None: ...

    def progress(self) -> Progress: ...


def run_job(project: Project, request: Request, user: User) -> Plan | Status:
    """Returns the plan if it stops there: in a dry run, or with nothing to integrate."""
    target = resolve(project.upstream, request.ref)
    integration = Integration(project, target.release, request.issue)
    plan = _plan(integration, target, request)
    if plan.is_already_integrated and request.unattended and not request.dry_run:
        _finish(integration, user)
    if request.dry_run or plan.is_already_integrated:
        return plan

    pipelines = integration.check()
    _check_push(integration, plan)
    known = {key for round_ in integration.store.load().ledger.rounds.values() for key in round_.tracks}
    plan = replace(
        plan,
        has_queued=integration.has_queued_on_azure(),
        has_new_pipelines=any(pipeline.key not in known for pipeline in pipelines),
    )
    user.show_plan(plan, [pipeline.name for pipeline in pipelines])
    if project.config.pushes or plan.runs_foreign_code:
        user.confirm()

    _run_preflight(integration, plan)
    status = _start(integration, plan)
    user.show_advice(plan)
    if request.wait:
        status = watch(integration, status, user.progress())
    if status.report.merge.is_done:
        _finish(integration, user)
    return status


def _finish(integration: Integration, user: User) -> None:
    if finished := finish(integration):
        user.show_finished(finished)


def _plan(integration: Integration, target: Target, request: Request) -> Plan:
    """Builds on a colleague's branch. A dry run takes no lock, and does without an unreachable remote."""
    with nullcontext() if request.dry_run else integration.project.locked():
        if not request.dry_run:
            integration.store.load()  # state from a later release is refused before anything changes
        try:
            integration.sync.fetch()
        except IntegrateError as error:
            if not request.dry_run:
                raise
            log.warning("The plan may miss a colleague's commits. %s", error.cause)
        integration.sync.refuse_removed_commits()
        plan = make_plan(integration, target, request)
        state = integration.store.load()
        plan = replace(plan, has_queued=state.ledger.has_run_on_azure)
        if summary := preflight_in(plan.summaries):
            plan = replace(plan, preflight=integration.preflight.known_here(summary, state))
    shows_checklist = (
        plan.resumes and not plan.is_already_integrated and (request.dry_run or plan.has_changes)
    )
    return replace(plan, ticks=_ticks(integration)) if shows_checklist else plan


def _ticks(integration: Integration) -> frozenset[str]:
    try:
        return integration.publisher.read_ticks(integration.store.load(), integration.branch.release)
    except IntegrateError as error:
        log.warning("The checklist may show items that are ticked. %s", error.cause)
        return frozenset()


def _check_push(integration: Integration, plan: Plan) -> None:
    branch = integration.branch
    integration.sync.refuse_deleted_branch(plan.start)
    if integration.project.config.pushes and (plan.has_changes or plan.start != branch.pushed_tip()):
        with suppress(RemoteMovedError):
            integration.connections.remote.check_push(plan.start, branch.name)
        rights.check_before_push(integration.connections, is_first_push=branch.pushed_tip() is None)


def _run_preflight(integration: Integration, plan: Plan) -> None:
    """On the planned files, so that it needs no lock, and its result is there before anything is pushed."""
    if plan.builds:  # the plan said so, and for a pull request or fork the user has agreed
        integration.preflight.agreed_to = plan.context.new.commit
    if plan.preflight is None or not plan.preflight.undecided:
        return
    with integration.state() as state:
        summary = integration.preflight.known_anywhere(plan.preflight, state)
    subject = subject_of(plan.context, plan.steps[PREFLIGHT].changeset.result)
    integration.preflight.run(subject, summary, summary.undecided)


def _start(integration: Integration, plan: Plan) -> Status:
    """If another run pushed first, it plans again on top of that work."""
    with integration.project.locked():
        for _ in range(_PUSH_RACES):
            with suppress(RemoteMovedError):
                return _commit_and_queue(integration, plan)
        return _commit_and_queue(integration, plan)


def _commit_and_queue(integration: Integration, plan: Plan) -> Status:
    integration.sync.fetch()
    integration.sync.refuse_removed_commits()
    if integration.branch.start().commit != plan.start:
        plan = make_plan(integration, plan.context.new, plan.request)
    if plan.refresh and plan.merges_base:
        project, refresh = integration.project, plan.refresh
        if (plan_refresh(project, refresh.branch, may_run=True) if refresh.to_run else refresh).apply():
            plan = make_plan(integration, plan.context.new, plan.request)
    plan.apply()
    remember_options(integration.project, integration.branch.release)
    return actions.queue(integration, override=False, fetch=False)
