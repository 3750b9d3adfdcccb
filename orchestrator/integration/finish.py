"""The end: once the branch is merged, its runs stop and the report is closed out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from orchestrator.branch.commits import STEP_TRAILER, commits_mentioning
from orchestrator.branch.merged import MergeState
from orchestrator.decide.left_over import left_over
from orchestrator.defer.earlier import deferred_by
from orchestrator.integration.parts import Integration
from orchestrator.integration.poll import scheduler_for
from orchestrator.pipelines.model import Run
from orchestrator.pipelines.poller import Poller
from orchestrator.report.closing import Closing
from orchestrator.report.follow_up import FollowUp
from orchestrator.services.github.model import Pull


@dataclass(frozen=True)
class Finished:
    closing: Closing
    location: str
    cancelled: Sequence[Run]
    merge: MergeState
    """With the commits that this clone has not pushed."""


def finish(integration: Integration) -> Finished | None:
    """None, with nothing changed, while there is no evidence of the merge. The branch may be gone."""
    project, branch = integration.project, integration.branch
    with integration.state() as state:
        integration.sync.fetch()
        tip, pull = branch.pushed_tip() or branch.local_tip(), integration.publisher.read_pull_request(state)
        found = state.pull_request if pull else None
        if not integration.merge_state(tip, found, was_started=state.started).is_done:
            return None
        base = branch.base_tip(is_shared=project.config.pushes)
        # This clone's branch may lag behind what was merged, or hold a deferral that was never pushed.
        merged = project.repository.commit_of(pull.head.sha) if pull and pull.head.sha else tip
        tips = [*filter(None, (merged, base))] or [project.repository.head()]
        closing = _closing(integration, tips, pull)
        left = left_over(project, branch.release, tips, closing.deferred)
        last_commit = (pull.head.sha if pull else "") or tip or next(reversed(state.ledger.rounds), "0" * 40)
        scheduler = scheduler_for(integration, state, last_commit, is_pushed=True, blocked=True)
        # Every commit of a merged branch is superseded, also one that this clone never saw.
        scheduler = replace(scheduler, poller=Poller(lambda *_: True))
        scheduler.poll()
        try:
            cancelled = [*scheduler.cancel(), *scheduler.stop_superseded()]
        finally:  # a run that cannot be cancelled does not keep the issue open
            closing = integration.publisher.hand_on(state, FollowUp(closing, left, project.config.owners))
            integration.publisher.close_out(state, closing)
        if refusal := integration.refused.error:
            raise refusal
        newest = branch.local_tip() if branch.has_work_beyond(branch.pushed_tip()) else tip
        return Finished(
            closing,
            integration.publisher.location(state),
            [*{run.url: run for run in cancelled}.values()],
            integration.merge_state(newest, found, was_started=True),
        )


def _closing(integration: Integration, tips: Sequence[str], pull: Pull | None) -> Closing:
    project, release = integration.project, integration.branch.release
    bumps = commits_mentioning(project.repository, [f"{STEP_TRAILER}: bump {release}"], tips)
    beginnings = [commit.written_at for commit in bumps]
    if pull and pull.created_at:
        beginnings.append(datetime.fromisoformat(pull.created_at))
    now = datetime.now(UTC)
    start = min(beginnings, default=now)
    merged = datetime.fromisoformat(pull.merged_at) if pull and pull.merged_at else now
    return Closing(
        release=release,
        project=project.playbook.display_name,
        pull_number=pull.number if pull else None,
        pull_url=pull.html_url if pull else "",
        days=max((merged - start).days, 0),
        deferred=tuple(deferred_by(project, release, tips)),
    )
