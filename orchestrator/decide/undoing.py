"""Takes decisions back."""

from collections.abc import Sequence

from orchestrator.branch import Commit
from orchestrator.branch.deferrals import deferrals_on
from orchestrator.decide import history
from orchestrator.decide.draft import Draft
from orchestrator.decide.model import Choice
from orchestrator.defer.plan import Planner
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.git.changeset import Changeset
from orchestrator.predict.node_tests import NodeTests
from orchestrator.shell import command_line
from orchestrator.steps.protocol import Context
from orchestrator.words import series


def plan_undo(context: Context, draft: Draft, typed: Sequence[str]) -> list[str]:
    """Returns the ids. It takes acceptances and deferrals, since git cannot revert an empty commit."""
    project, branch = context.project, context.branch
    commits = branch.commits(draft.tip.commit)
    acceptances = history.acceptances_in(commits, branch.release)
    deferred = [deferral.label for deferral in deferrals_on(branch, draft.tip.commit)]
    known = {id_.casefold(): id_ for id_ in (*deferred, *(acceptance.id for acceptance in acceptances))}
    for id_ in typed:
        if id_.casefold() not in known:
            raise _refusal(id_, commits, [*known.values()])
    ids = list(dict.fromkeys(known[id_.casefold()] for id_ in typed))
    if labels := [id_ for id_ in ids if id_ in deferred]:
        tests = NodeTests(project.playbook, draft.tip, project.upstream, context.new)
        draft.add(Planner(context, tests).undo(labels).changeset)
    if going := [acceptance for acceptance in acceptances if acceptance.id in ids]:
        draft.add(
            Changeset(draft.tip, history.unaccepting_message(going, branch.release, context.new.commit))
        )
    return ids


def _refusal(id_: str, commits: Sequence[Commit], known: Sequence[str]) -> UsageError:
    for commit in reversed(history.standing(commits)):
        decided = history.decided_in(commit)
        if own := next((record for record in decided if record.id.casefold() == id_.casefold()), None):
            if own.choice == Choice.DEFER:
                break  # it was taken back already
            others = [record.id for record in decided if record is not own]
            also = f" That opens {series(others, 5)} again too." if others else ""
            revert = command_line("git", "revert", commit.id[:10])
            return UsageError(f"{own.id}={own.choice} is an edit of files.", f"Run `{revert}`.{also}")
    return UsageError(
        f"'{id_}' is not deferred or accepted on this branch.",
        did_you_mean(id_, known, 1) or "`git log` shows what was decided.",
    )
