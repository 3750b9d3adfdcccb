"""`init` and `doctor`: writing a config, and checking it."""

from dataclasses import replace

import typer

from orchestrator.cli import options, output
from orchestrator.cli.shared import Shared, add_command


def register(app: typer.Typer) -> None:
    add_command(app, init, hidden=("upstream", "yes"))
    add_command(app, doctor, hidden=("yes",))


def init(shared: Shared, dry_run: options.DryRun = False) -> None:
    """Write a commented pipelines.toml for this checkout."""
    from orchestrator.config import CONFIG_NAME
    from orchestrator.integration.scaffold import draft_config, write_config
    from orchestrator.project import open_checkout

    project = open_checkout(shared.repo, shared.playbook)
    project.pinned_commit()
    path, text = shared.config or project.repository.path / CONFIG_NAME, draft_config(project)
    if dry_run:
        output.print_document(text)
    else:
        write_config(path, text)
        output.say(f"Wrote {path} for {project.playbook.display_name}.")
        command = replace(shared, upstream=None).command("doctor")
        output.say_next(f"read it, set the tokens that it names, and run `{command}`.")
    if shared.as_json:
        output.print_json({"config": str(path), "written": not dry_run})


def doctor(shared: Shared) -> None:
    """Check the config, tokens, push access and every pipeline. Changes nothing."""
    from orchestrator.integration.doctor import examine

    project, checks = shared.project(), []
    for check in examine(project):
        checks.append(check)
        style = {"ok": None, "warning": "yellow", "failed": "red"}[check.status]
        output.say(f"{check.status:8}{check.name}: {check.message} {check.next_step}".rstrip(), style)
    code = max(check.exit_code for check in checks)
    output.say_next(
        f"fix what failed, and run `{shared.command('doctor')}` again."
        if code
        else f"see the plan for a release with `{shared.command('rel-X.Y.Z', '--dry-run')}`."
    )
    if shared.as_json:
        output.print_json({"checks": [check.model_dump(mode="json") for check in checks]})
    raise typer.Exit(code)
