"""`integrate REF`, from the ref to the first poll, and how the single steps find their integration."""

import logging
from contextlib import suppress
from dataclasses import replace

from orchestrator.branch import PREFIX, release_of
from orchestrator.config import load_config
from orchestrator.errors import ServiceError, UsageError
from orchestrator.git.remote import RemoteMovedError
from orchestrator.integration.preparation import Choices, Plan, apply_plan, make_plan
from orchestrator.integration.session import Session, Status
from orchestrator.integration.state import Store
from orchestrator.playbook import load_playbook
from orchestrator.project import Project
from orchestrator.upstream.refs import Target, is_hash, release_named, resolve

log = logging.getLogger(__name__)

_PUSH_RACES = 3


def plan_job(session: Session, target: Target, choices: Choices) -> Plan:
    """Builds on a colleague's branch where there is one."""
    with session.project.locked():
        session.store.load()  # state from a later release is refused before anything changes
        session.sync.fetch()
        return make_plan(session.project, target, choices)


def preview_job(session: Session, target: Target, choices: Choices) -> Plan:
    """The same plan with no lock taken, and without the remote if it cannot be reached."""
    try:
        session.sync.fetch()
    except ServiceError as error:
        log.warning("The plan may miss a colleague's commits. %s", error.cause)
    return make_plan(session.project, target, choices, in_full=True)


def check_push(session: Session, plan: Plan) -> None:
    has_news = plan.bump.changeset.paths or plan.start != session.branch.pushed_tip()
    if session.project.config.pushes and has_news:
        with suppress(RemoteMovedError):
            session.connections.remote.check_push(plan.start, session.branch.name)


def start_job(session: Session, plan: Plan) -> Status:
    """Commits, pushes and queues. If another run got there first, it plans again on top of that work."""
    with session.project.locked():
        for _ in range(_PUSH_RACES):
            with suppress(RemoteMovedError):
                return _commit_and_queue(session, plan)
        return _commit_and_queue(session, plan)


def _commit_and_queue(session: Session, plan: Plan) -> Status:
    session.sync.fetch()
    if session.branch.start().commit != plan.start:
        plan = make_plan(session.project, plan.target, plan.choices)
    apply_plan(session.project, plan)
    session.remember_options()
    return session.queue(override=False)


def resume(project: Project, ref: str | None, issue: int | None = None) -> Session:
    """The integration that `--release` names, or that of the current branch."""
    release = _release(project, ref)
    with project.locked():
        last = Store(project.state_folder, release).load().invocation
    if project.config_path is None and last.config and last.config.exists():
        project = replace(project, config=load_config(last.config), config_path=last.config)
    if project.playbook_location is None and last.playbook:
        project = replace(project, playbook=load_playbook(last.playbook), playbook_location=last.playbook)
    project = replace(project, upstream_location=project.upstream_location or last.upstream)
    session = Session(project, release, issue=issue)
    session.check()
    return session


def _release(project: Project, ref: str | None) -> str:
    if ref is not None:
        return release_of(ref) or (
            resolve(project.upstream, ref).release if is_hash(ref) else release_named(ref)
        )
    if branch := project.current_integration():
        return branch.release
    refs = project.repository.run("for-each-ref", "--format=%(refname)", f"refs/**/{PREFIX}*").split()
    releases = ", ".join(dict.fromkeys(ref.partition(PREFIX)[2] for ref in refs))
    raise UsageError(
        "The checkout is not on an integration branch.",
        f"Pass --release with one of: {releases}."
        if releases
        else "Start one with `integrate REF`, or pass --release REF.",
    )
