"""`integrate bump REF`"""

from typing import Annotated

import typer

from orchestrator.cli import options, output
from orchestrator.errors import UsageError

Ref = Annotated[
    str | None,
    typer.Argument(
        metavar="REF", help="An onnx branch, tag, commit, version or pull request.", show_default=False
    ),
]
Continue = Annotated[
    bool,
    typer.Option(
        "--continue", help="Carry on after a patch conflict. Without REF, onnx stays at the pinned commit."
    ),
]


def register(app: typer.Typer) -> None:
    app.command()(bump)


def bump(
    ref: Ref = None,
    dry_run: options.DryRun = False,
    carry_on: Continue = False,
    allow_downgrade: options.AllowDowngrade = False,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Commit the submodule, pins, patches and opset caps on the integration branch. Pushes nothing."""
    from orchestrator.branch import require_clean
    from orchestrator.bump.apply import apply_bump
    from orchestrator.bump.plan import pinned_target, plan_bump
    from orchestrator.cli.views import bump as view
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.project import open_project
    from orchestrator.upstream.refs import resolve

    if ref is None and not carry_on:
        raise UsageError("Which onnx should it be?", "Give a REF, as in `integrate bump rel-1.22.0`.")
    project = open_project(repo, playbook, upstream, config)
    if not dry_run:
        require_clean(project.repository)  # before anything is downloaded
    target = pinned_target(project) if ref is None else resolve(project.upstream, ref)
    plan = plan_bump(project, target, allow_downgrade=allow_downgrade)
    if not dry_run:
        apply_bump(project, plan)

    given = GivenOptions(project.repository.path, repo, upstream, playbook, config)
    if as_json:
        output.print_json(view.payload(plan, given, ref or "--continue", dry_run=dry_run))
    elif dry_run:
        output.print_document(plan.changeset.diff())
    view.show(plan, given, target.ref, ref or "--continue", dry_run=dry_run, allow_downgrade=allow_downgrade)
    output.finish(failed=plan.summary.blocked_reason is not None)
