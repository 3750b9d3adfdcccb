"""The end: once the branch is merged, its runs stop and the report is closed out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator.branch import STEP_TRAILER
from orchestrator.defer.earlier import merged_deferrals
from orchestrator.git import Snapshot
from orchestrator.integration.parts import Integration
from orchestrator.integration.poll import scheduler_for
from orchestrator.ops.analysis import analyse_ops
from orchestrator.ops.model import OpsReport
from orchestrator.pipelines.model import Run
from orchestrator.pipelines.poller import Poller
from orchestrator.report.closing import Closing
from orchestrator.report.pull import starts_from
from orchestrator.services.github.model import Pull
from orchestrator.upstream.refs import describe


@dataclass(frozen=True)
class Finished:
    closing: Closing
    location: str
    cancelled: Sequence[Run]


def finish(integration: Integration) -> Finished | None:
    """None, with nothing changed, while there is no evidence of the merge. The branch may be gone."""
    project, branch = integration.project, integration.branch
    with integration.state() as state:
        integration.sync.fetch()
        base = branch.pushed_base_tip() if project.config.pushes else None
        base = base or (project.repository.commit_of(f"refs/heads/{branch.base}") if branch.base else None)
        tip, pull = branch.pushed_tip() or branch.local_tip(), integration.publisher.find_pull()
        if not _is_merged(integration, tip, base, pull, was_started=state.started):
            return None
        integration.publisher.read_pull_request(state)
        # This clone's branch may lag behind what was merged, or hold a deferral that was never pushed.
        merged = project.repository.commit_of(pull.head.sha) if pull and pull.head.sha else tip
        closing = _closing(integration, [*filter(None, (merged, base))] or [project.repository.head()], pull)
        last_commit = (pull.head.sha if pull else "") or tip or next(reversed(state.ledger.rounds), "0" * 40)
        scheduler = scheduler_for(integration, state, last_commit, is_pushed=True, blocked=True)
        # Every commit of a merged branch is superseded, also one that this clone never saw.
        scheduler = replace(scheduler, poller=Poller(lambda *_: True))
        scheduler.poll()
        try:
            cancelled = [*scheduler.cancel(), *scheduler.stop_superseded()]
        finally:  # a run that cannot be cancelled does not keep the issue open
            integration.publisher.close_out(state, closing)
        if refusal := integration.refused.error:
            raise refusal
        return Finished(
            closing, integration.publisher.location(state), [*{run.url: run for run in cancelled}.values()]
        )


def _is_merged(
    integration: Integration, tip: str | None, base: str | None, pull: Pull | None, *, was_started: bool
) -> bool:
    """An open pull request is not merged, whatever the base pins. A squash shows in git only by the pin."""
    project, branch = integration.project, integration.branch
    if pull and pull.merged_at:
        # Unless a newer commit of the same release has been bumped to since, under the same name.
        return not (tip and base and _is_ahead(integration, tip, base))
    if base is None or (pull and pull.state == "open") or not (tip or pull or was_started):
        return False
    pinned = describe(project.upstream, project.pinned_commit(base))
    if tip is None or project.repository.is_ancestor(tip, base):
        # The base may have had an earlier candidate all along, while this pull request was given up.
        return pinned.final_version == branch.release and not (pull and starts_from(pull, pinned))
    return project.pinned_commit(branch.fork_point(tip)) != project.pinned_commit(tip) == pinned.commit


def _is_ahead(integration: Integration, tip: str, base: str) -> bool:
    project = integration.project
    ours, theirs = (describe(project.upstream, project.pinned_commit(it)) for it in (tip, base))
    is_older = project.upstream.repository.is_ancestor(ours.commit, theirs.commit)
    return ours.final_version == theirs.final_version and not is_older


def _closing(integration: Integration, tips: Sequence[str], pull: Pull | None) -> Closing:
    project, release = integration.project, integration.branch.release
    tree = Snapshot(project.repository, tips[0])

    def ops() -> OpsReport:
        onnx = describe(project.upstream, project.pinned_commit(tree.commit))
        return analyse_ops(project.playbook, tree, project.upstream, onnx, onnx)

    written = project.repository.run(
        "log", "--format=%aI", "--fixed-strings", f"--grep={STEP_TRAILER}: bump {release}", *tips, "--"
    )
    now = datetime.now(UTC)
    start = min(
        map(
            datetime.fromisoformat,
            [*written.split(), *([pull.created_at] if pull and pull.created_at else [])],
        ),
        default=now,
    )
    merged = datetime.fromisoformat(pull.merged_at) if pull and pull.merged_at else now
    return Closing(
        release=release,
        project=project.playbook.display_name,
        pull_number=pull.number if pull else None,
        pull_url=pull.html_url if pull else "",
        days=max((merged - start).days, 0),
        deferred=tuple(
            it for it in merged_deferrals(project.playbook, tree, tips, ops) if it.release == release
        ),
    )
