"""`integrate generate`"""

from contextlib import nullcontext
from typing import TYPE_CHECKING

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command
from orchestrator.errors import UsageError
from orchestrator.words import counted

if TYPE_CHECKING:
    from orchestrator.generate.plan import GeneratePlan
    from orchestrator.kernels.scope import Scope
    from orchestrator.project import Project


def register(app: typer.Typer) -> None:
    add_command(app, generate)


def generate(shared: Shared, dry_run: options.DryRun = False) -> None:
    """Commit the generated files that are stale, without a build."""
    from orchestrator.branch import require_clean
    from orchestrator.generate.plan import plan_generate
    from orchestrator.kernels.scope import choose_scope

    project = shared.project()
    if not dry_run:
        require_clean(project.repository)  # the plan reads commits, and would not see a person's edits
    with nullcontext() if dry_run else project.locked():
        scope = choose_scope(project, None, None)
        if scope.bump_pending:
            raise UsageError(
                f"{scope.branch.name} does not pin onnx {scope.new.label} yet, which the files depend on.",
                f"Run `{shared.command('bump', scope.branch.release)}` first.",
            )
        plan = plan_generate(project, scope.start, scope.branch.release, scope.new)
        for what in plan.to_run:
            output.say(f"{'Would run' if dry_run else 'Running'} {what}.")
        if plan.to_run and not dry_run:
            plan = plan_generate(project, scope.start, scope.branch.release, scope.new, may_run=True)
        commit = scope.branch.append(plan.changeset) if plan.changeset.paths and not dry_run else None

    if shared.as_json:
        output.print_json(
            {
                "onnx": scope.new.bare.model_dump(mode="json"),
                "branch": scope.branch.name,
                "commit": commit,
                "changed": plan.changeset.paths,
                "to_run": plan.to_run,
                **plan.summary.as_json(),
                "diff": plan.changeset.diff() if dry_run else None,
            }
        )
    elif dry_run:
        output.print_document(plan.changeset.diff())
    _show(project, plan, scope, dry_run=dry_run)
    output.say()
    output.say_next(_next_step(shared, project, plan, scope, dry_run=dry_run))


def _show(project: "Project", plan: "GeneratePlan", scope: "Scope", *, dry_run: bool) -> None:
    from orchestrator.cli.views.text import paragraph, show_sign_off, show_summary

    if not plan.summary.files:
        paragraph(
            f"This checkout has none of the files under [generate] in the playbook '{project.playbook.name}'."
        )
        return
    if paths := plan.changeset.paths:
        verb = "Would commit" if dry_run else "Committed"
        output.say(f"{verb} {counted(len(paths), 'file')} on {scope.branch.name}.", "bold")
    elif not plan.to_run:
        output.say("Nothing to commit.", "bold")
    if dry_run and (plan.changeset.paths or plan.to_run):
        show_sign_off(scope.branch)
    show_summary(plan.summary)


def _next_step(
    shared: Shared, project: "Project", plan: "GeneratePlan", scope: "Scope", *, dry_run: bool
) -> str:
    if dry_run and (plan.changeset.paths or plan.to_run):
        return f"nothing was changed. To go ahead: {shared.command('generate')}"
    if plan.summary.todo:
        return f"do what is left and commit it, then check again: {shared.command('generate')}"
    if plan.changeset.paths:
        # Not `queue`, which overrides the gates and a patch conflict.
        ref = project.state_of(scope.branch).target.ref
        return f"review the commit with `git show`, then test the branch: {shared.command(ref)}"
    return f"see whether the pins and patches agree too: {shared.command('check')}"
