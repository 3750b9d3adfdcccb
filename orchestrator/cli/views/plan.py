"""What `integrate REF` is about to do."""

from collections.abc import Iterator, Sequence

from orchestrator.cli import output
from orchestrator.cli.views import bump as bump_view
from orchestrator.cli.views import ops as ops_view
from orchestrator.cli.views.given import GivenOptions
from orchestrator.cli.views.text import heading, listing, paragraph
from orchestrator.git.remote import Remote
from orchestrator.integration.preparation import Plan
from orchestrator.project import Project
from orchestrator.words import counted

_MOST_NAMES_IN_A_LINE = 4


def show_plan(project: Project, plan: Plan, pipelines: Sequence[str], *, in_full: bool = False) -> None:
    """A run that only resumes shows the steps alone."""
    output.say(
        f"ONNX {plan.target.label} into {project.playbook.display_name}, from {plan.old.label}", "bold"
    )
    if plan.ops:
        heading("The bump:")
        left_to_the_report = () if in_full else ("near_misses", "todo")
        bump_view.show_summary(plan.bump.summary.model_copy(update=dict.fromkeys(left_to_the_report, ())))
        output.say()
        ops_view.show_report(plan.ops, brief=not in_full)
    else:
        output.say()
    output.say("Plan:", "bold")
    for number, step in enumerate(_steps(project, plan, pipelines), 1):
        text, *items = step.split("\n")
        paragraph(text, f"  {number}. ")
        for item in items:
            output.say(f"       {item}")
    output.say()


def show_preview(
    project: Project, plan: Plan, given: GivenOptions, words: Sequence[str], *, as_json: bool
) -> None:
    """For a run that stops at its plan."""
    names = [pipeline.name for pipeline in project.config.pipelines]
    if plan.is_pointless:
        where = f"{plan.branch.remote}/{plan.branch.base}" if plan.merged else "This checkout"
        reason = f"{where} pins onnx {plan.target.label} already."
        output.say(reason)
        output.say_next(
            f"nothing to integrate. {plan.branch.name} can be deleted."
            if plan.merged
            else f"nothing to integrate. `{given.command('ops', '--all')}` shows the support as it stands."
        )
    else:
        reason = plan.bump.summary.blocked_reason or "A dry run queues nothing."
        show_plan(project, plan, names, in_full=True)
        output.say_next(f"nothing was changed. To go ahead: {given.command(*words)}")
    if as_json:
        output.print_json(
            {
                "release": plan.branch.release,
                "branch": plan.branch.name,
                "commit": plan.start,
                "report": None,
                "state": "blocked",
                "reason": reason,
                "pipelines": [
                    {"name": name, "state": "waiting", "attempts": 0, "url": None} for name in names
                ],
                "groups": [],
                "bump": plan.bump.summary.as_json(),
                "ops": plan.ops.as_json() if plan.ops else None,
                "kernels": plan.kernels.summary.model_dump(mode="json") if plan.kernels else None,
            }
        )


def _steps(project: Project, plan: Plan, pipelines: Sequence[str]) -> Iterator[str]:
    config, branch = project.config, plan.branch
    yield from _commits(plan)
    if config.pushes:
        yield f"Push it to {branch.remote} ({Remote(project.repository, branch.remote).url})."
    if config.github:
        yield f"Open a draft pull request in {config.github.repository}, unless there is one."
    if reason := plan.bump.summary.blocked_reason:
        yield f"Queue nothing: {reason}"
    elif pipelines:
        step = f"Run {counted(len(pipelines), 'pipeline')}, once per commit"
        if len(pipelines) <= _MOST_NAMES_IN_A_LINE:
            yield f"{step}: {', '.join(pipelines)}."
        else:
            yield "\n".join([f"{step}:", *pipelines]) if plan.ops else f"{step}."
    if config.azure and config.azure.discover:
        yield f"Include every pipeline whose file matches {' or '.join(config.azure.discover)}."
    if config.github and config.github.actions:
        yield "Follow the commit's GitHub Actions workflows."
    if config.github:
        yield f"Keep one tracking issue in {config.github.repository} up to date."
    else:
        yield "Write the report as a Markdown file." + ("" if config.pushes else " Nothing is pushed.")


def _commits(plan: Plan) -> Iterator[str]:
    name, start = plan.branch.name, plan.start[:10]
    if plan.resumes:
        yield f"Carry on with {name}, at {start}."
    elif plan.own_commits:
        own = counted(plan.own_commits, "commit")
        yield f"Start {name} at {start}, taking along {own} not on {plan.branch.remote}/{plan.branch.base}."
    else:
        yield f"Start {name} at {start}."
    if paths := plan.bump.changeset.paths:
        yield f"Commit the bump, in {counted(len(paths), 'file')}."
    if plan.kernels and plan.kernels.changeset.paths:
        names = [f"{op.name}-{op.version}" for op in plan.kernels.summary.registered]
        yield f"Commit the re-registered kernels of {listing(names)}."
