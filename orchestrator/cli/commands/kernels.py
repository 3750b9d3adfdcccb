"""`integrate kernels [REF]`"""

from contextlib import nullcontext
from typing import Annotated

import typer

from orchestrator.cli import options, output

Providers = Annotated[
    list[str] | None,
    typer.Option("--provider", metavar="NAME", help="cpu (the default) or cuda. May be repeated."),
]
Backlog = Annotated[
    bool, typer.Option("--backlog", help="Also take in the types-only gaps that older bumps left.")
]


def register(app: typer.Typer) -> None:
    app.command()(kernels)


def kernels(
    ref: options.OptionalRef = None,
    from_ref: options.From = None,
    dry_run: options.DryRun = False,
    providers: Providers = None,
    backlog: Backlog = False,
    repo: options.Repo = None,
    upstream: options.Upstream = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Re-register kernels for ops that only gained types, as a commit on the integration branch."""
    from orchestrator.branch import require_clean
    from orchestrator.cli.views import kernels as view
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.kernels.plan import chosen_providers, plan_kernels
    from orchestrator.kernels.scope import choose_scope
    from orchestrator.project import open_project

    project = open_project(repo, playbook, upstream, config)
    asked = chosen_providers(project.playbook, providers or ())
    if not dry_run:
        require_clean(project.repository)  # the plan reads commits, and would not see a person's edits
    with nullcontext() if dry_run else project.locked():
        scope = choose_scope(project, ref, from_ref)
        plan = plan_kernels(
            project.playbook,
            scope.start,
            project.upstream,
            scope.old,
            scope.new,
            release=scope.branch.release,
            providers=asked,
            backlog=backlog,
        )
        commit = scope.branch.append(plan.changeset) if plan.changeset.paths and not dry_run else None

    if as_json:
        output.print_json(view.payload(plan, scope, commit, dry_run=dry_run))
    elif dry_run:
        output.print_document(plan.changeset.diff())
    view.show(plan, scope, project.playbook, asked, dry_run=dry_run)
    words = [
        *([ref] if ref else []),
        *(["--from", from_ref] if from_ref else []),
        *(word for name in providers or () for word in ("--provider", name)),
        *(["--backlog"] if backlog else []),
    ]
    given = GivenOptions(project.repository.path, repo, upstream, playbook, config)
    output.say()
    output.say_next(view.next_step(plan, scope, given, ref, words, dry_run=dry_run))
