"""`integrate generate`"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from orchestrator.blocks.model import Block, Line
from orchestrator.cli import options
from orchestrator.cli.runner import Change, Result
from orchestrator.cli.session import Session

if TYPE_CHECKING:
    from orchestrator.generate.request import GenerateChange
    from orchestrator.steps.work import Todo


def generate(session: Session, dry_run: options.DryRun = False) -> Result:
    """Commit the generated files that are stale, without a build."""
    from orchestrator.cli.views.steps import open_todos
    from orchestrator.generate.request import plan_request

    with session.changing() as project:
        change, commit = plan_request(project), None
        if not dry_run:
            change = change.with_generators_run()
            commit = change.apply()

    plan, branch = change.plan, change.scope.branch
    return Result(
        json=lambda: {
            "onnx": change.scope.new.bare.model_dump(mode="json"),
            "to_run": plan.to_run,
            **plan.summary.as_json(),
        },
        blocks=_blocks(session, change),
        change=Change(branch, plan.changeset, commit),
        would_commit_on=branch if plan.changeset.paths or plan.to_run else None,
        next_step=_next_step(session, change, open_todos(session, project, branch, plan.summary)),
    )


def _blocks(session: Session, change: "GenerateChange") -> Iterator[Block]:
    from orchestrator.cli.views.steps import commit_headline, summary_blocks

    project, plan, branch = change.project, change.plan, change.scope.branch
    if not plan.summary.files:
        playbook = project.playbook.name
        yield f"This checkout has none of the files under [generate] in the playbook '{playbook}'."
        return
    if session.dry_run:
        yield from (Line(f"Would run {generator}.") for generator in plan.to_run)
    if plan.changeset.paths or not plan.to_run:
        yield commit_headline(session, branch, plan.changeset)
    yield from summary_blocks(session, project, branch, plan.summary)


def _next_step(session: Session, change: "GenerateChange", todos: Sequence["Todo"]) -> str:
    if todos:
        return f"do what is left and commit it, then check again: {session.command('generate')}"
    if change.plan.changeset.paths:
        # Not `queue`, which overrides the gates and a patch conflict.
        ref = change.project.state_of(change.scope.branch).target.ref
        return f"review the commit with `git show`, then test the branch: {session.command(ref)}"
    return f"see whether the pins and patches agree too: {session.command('check')}"
