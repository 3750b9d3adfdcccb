"""`init` and `doctor`: writing a config, and checking it."""

import typer

from orchestrator.cli import options, output


def register(app: typer.Typer) -> None:
    app.command()(init)
    app.command()(doctor)


def init(
    dry_run: options.DryRun = False,
    repo: options.Repo = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    upstream: options.UnneededUpstream = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Write a commented pipelines.toml for this checkout."""
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.config import CONFIG_NAME
    from orchestrator.integration.scaffold import draft_config, write_config
    from orchestrator.project import open_checkout

    project = open_checkout(repo, playbook)
    path, text = config or project.repository.path / CONFIG_NAME, draft_config(project)
    if dry_run:
        output.print_document(text)
    else:
        write_config(path, text)
        output.say(f"Wrote {path} for {project.playbook.display_name}.")
        command = GivenOptions(project.repository.path, repo, None, playbook, config).command("doctor")
        output.say_next(f"read it, set the tokens that it names, and run `{command}`.")
    if as_json:
        output.print_json({"config": str(path), "written": not dry_run})


def doctor(
    repo: options.Repo = None,
    playbook: options.Playbook = None,
    config: options.Config = None,
    upstream: options.UnneededUpstream = None,
    as_json: options.Json = False,
    verbose: options.Verbose = False,
    yes: options.UnneededYes = False,
) -> None:
    """Check the config, tokens, push access and every pipeline. Changes nothing."""
    from orchestrator.cli.views.given import GivenOptions
    from orchestrator.integration.doctor import examine
    from orchestrator.project import open_project

    project, checks = open_project(repo, playbook, None, config), []
    given = GivenOptions(project.repository.path, repo, upstream, playbook, config)
    for check in examine(project):
        checks.append(check)
        style = {"ok": None, "warning": "yellow", "failed": "red"}[check.status]
        output.say(f"{check.status:8}{check.name}: {check.message} {check.next_step}".rstrip(), style)
    code = max(check.exit_code for check in checks)
    output.say_next(
        f"mend what failed, and run `{given.command('doctor')}` again."
        if code
        else f"see the plan for a release with `{given.command('rel-X.Y.Z', '--dry-run')}`."
    )
    if as_json:
        output.print_json({"checks": [check.model_dump(mode="json") for check in checks]})
    raise typer.Exit(code)
