"""`init` and `doctor`: writing a config, and checking it."""

from orchestrator.blocks.model import Line, Tone
from orchestrator.cli import options, output
from orchestrator.cli.runner import Result
from orchestrator.cli.session import Session

_TONES: dict[str, Tone] = {"ok": "plain", "warning": "caution", "failed": "error"}


def init(session: Session, dry_run: options.DryRun = False) -> Result:
    """Write a commented pipelines.toml for this checkout."""
    from orchestrator.config import CONFIG_NAME
    from orchestrator.doctor.scaffold import draft_config, write_config
    from orchestrator.project import open_checkout

    project = open_checkout(session.repository, session.options_to_read().playbook)
    project.pinned_commit()
    path, text = session.given.config or project.repository.path / CONFIG_NAME, draft_config(project)
    fields = {"config": str(path), "written": not dry_run}
    if dry_run:
        return Result(json=lambda: fields, document=text, would_change=True)
    write_config(path, text)
    return Result(
        json=lambda: fields,
        blocks=[Line(f"Wrote {path} for {project.playbook.display_name}.")],
        next_step=f"read it, set the tokens that it names, and run `{session.command('doctor')}`.",
    )


def doctor(session: Session) -> Result:
    """Check the config, tokens, push access and every pipeline. Changes nothing."""
    from orchestrator.doctor.examination import examine

    checks = []
    for check in examine(session.project()):  # each is shown at once, since some are slow
        checks.append(check)
        line = f"{check.status:8}{check.name}: {check.message} {check.next_step}"
        output.show([Line(line.rstrip(), _TONES[check.status])])
    exit_code = max(check.exit_code for check in checks)
    next_step = f"see the plan for a release with `{session.full_command('rel-X.Y.Z', '--dry-run')}`."
    if exit_code:
        next_step = f"fix what failed, and run `{session.command('doctor')}` again."
    return Result(json=lambda: {"checks": checks}, next_step=next_step, exit_code=exit_code)
