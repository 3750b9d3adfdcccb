"""A step that runs alone asks the later ones here, so that it lists no work that they have settled."""

import logging

from orchestrator.branch import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.steps.summary import Summary

log = logging.getLogger(__name__)


def summary_if_committed(
    name: str, project: Project, branch: IntegrationBranch | None, tip: Snapshot | None = None
) -> Summary | None:
    """That step's summary, which is worth its time only if the step has a commit on the branch."""
    if branch is None or (commit := branch.local_tip()) is None:
        return None
    if not any(own.is_by(name, branch.release) for own in branch.tool_commits(commit)):
        return None
    from orchestrator.steps.protocol import Context, all_steps

    try:
        state = project.state_of(branch, commit)
        return all_steps()[name].summarise(Context.at(project, state), tip or state.tip)
    except UsageError as error:
        log.warning("What `%s` has settled is not taken into account. %s", name, error.cause)
        return None
