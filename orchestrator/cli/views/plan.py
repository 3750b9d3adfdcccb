"""What `integrate REF` is about to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.blocks.model import GAP, Block, Bullets, Line, Paragraph, Section
from orchestrator.blocks.terminal import briefly
from orchestrator.blocks.text import lines
from orchestrator.blocks.view import View
from orchestrator.cli import output
from orchestrator.cli.runner import SIGN_OFF, Result
from orchestrator.cli.session import Session
from orchestrator.cli.views.next_step import what_is_left
from orchestrator.cli.views.progress import following
from orchestrator.cli.views.status import base_blocks, finished_blocks, summaries_json
from orchestrator.cli.views.steps import checklist_section
from orchestrator.config import Config, name_key
from orchestrator.git.remote import Remote
from orchestrator.integration.finish import Finished
from orchestrator.integration.plan import Plan
from orchestrator.integration.watch import Progress
from orchestrator.preflight.checking import NO_CMAKE
from orchestrator.report.boxes import is_done
from orchestrator.report.readiness import OpenItem, items_of, open_work
from orchestrator.steps.work import Task, Todo
from orchestrator.words import counted, series

_MOST_NAMES_IN_A_LINE = 4


@dataclass(frozen=True)
class Terminal:
    """What a job shows and asks while it runs."""

    confirm: Callable[[], None]

    def show_plan(self, plan: Plan, pipelines: Sequence[str]) -> None:
        output.show([*_plan_blocks(plan, pipelines, brief=True), GAP])

    def show_advice(self, plan: Plan) -> None:
        output.show(block for planned in plan.steps.values() for block in planned.advice())

    def show_finished(self, finished: Finished) -> None:
        output.show(finished_blocks(finished))

    def progress(self) -> Progress:
        return following()


def preview_result(session: Session, plan: Plan) -> Result:
    """For a run that stops at its plan: a dry run, or one with nothing to integrate."""
    needs_a_person = bool(plan.blocked_reason) and not plan.merged
    if plan.is_already_integrated:
        branch = plan.context.branch
        where = f"{branch.remote}/{branch.base}" if plan.merged else "This checkout"
        reason = f"{where} pins onnx {plan.context.new.label} already."
        return Result(
            json=lambda: _preview_json(plan, reason),
            blocks=[Line(reason)],
            next_step=f"nothing to integrate. {_instead_of_integrating(session, plan)}",
            needs_a_person=needs_a_person,
        )
    ref = plan.request.ref
    details = [session.command("ops", ref), session.command("bump", ref, "--dry-run")]
    return Result(
        json=lambda: _preview_json(plan, plan.blocked_reason or "A dry run queues nothing."),
        blocks=[
            *_plan_blocks(plan, _configured_pipelines(plan), brief=False),
            GAP,
            Line("These list what is only counted above:", "aside"),
            *(Line(f"  {command}", "aside") for command in details),
        ],
        would_change=True,
        needs_a_person=needs_a_person,
    )


def _instead_of_integrating(session: Session, plan: Plan) -> str:
    if not plan.merged:
        return f"`{session.command('ops', '--all')}` shows the support as it stands."
    branch = plan.context.branch
    left = what_is_left(branch.name, plan.merge)
    if plan.request.unattended:  # such a run closes out the report by itself
        return left
    return f"{left} `{session.command('finish', '--release', branch.release)}` closes out the report."


def _configured_pipelines(plan: Plan) -> list[str]:
    return [pipeline.name for pipeline in plan.context.project.config.pipelines]


def _preview_json(plan: Plan, reason: str) -> dict[str, Any]:
    items = [OpenItem(kind="blocked", title=reason, group=""), *items_of(plan.base.tasks())]
    items += open_work(plan.work, plan.ticks)
    return {
        "release": plan.context.branch.release,
        "branch": plan.context.branch.name,
        "commit": plan.start,
        "report": None,
        "state": "blocked",
        "reason": reason,
        "pipelines": [
            {"name": name, "state": "waiting", "attempts": 0, "url": None}
            for name in _configured_pipelines(plan)
        ],
        "checks": [],
        "groups": [],
        "base": plan.base.model_dump(mode="json"),
        **summaries_json(plan.summaries, items, plan.ticks),
    }


def _plan_blocks(plan: Plan, pipelines: Sequence[str], *, brief: bool) -> Iterator[Block]:
    """A run that only resumes shows little more than the list of actions."""
    context, project = plan.context, plan.context.project
    has_news = not brief or plan.has_changes or not plan.resumes
    yield Line(
        f"ONNX {context.new.label} into {project.playbook.display_name}, from {context.old.label}", "strong"
    )
    todos = [todo for todo in plan.work.checklist if not is_done(todo, plan.ticks)]
    if has_news:
        yield Section("What it leaves to people", [Bullets([*_left_to_people(plan.work.tasks, todos)])])
    for summary in plan.summaries.values():
        if has_news or summary.is_in_every_plan:
            yield from briefly([Section(summary.title, summary.describe(View()))])
    if not brief:
        yield checklist_section(todos)
    if plan.base.behind and not (brief and plan.resumes):
        yield from (GAP, *base_blocks(plan.base))
    yield Section("Plan:", [Bullets([*_actions(plan, pipelines, in_full=has_news)], numbered=True)])
    if project.config.azure and (warning := project.playbook.azure_warning):
        yield from (GAP, Paragraph(f"Before you queue: {warning}", "caution"))


def _left_to_people(tasks: Sequence[Task], todos: Sequence[Todo]) -> Iterator[str]:
    """The first screen, in the order of the issue's first table."""
    for task in tasks:
        yield lines([task.problem, task.next_step])
    if todos:
        yield lines([counted(len(todos), "checklist item"), f"First: {todos[0].title}"])


def _actions(plan: Plan, pipelines: Sequence[str], *, in_full: bool) -> Iterator[str]:
    project, branch, config = plan.context.project, plan.context.branch, plan.context.project.config
    yield from _preflight_actions(plan)
    yield _start_action(plan)
    yield from _refresh_actions(plan)
    commits = [action for planned in plan.steps.values() for action in planned.actions()]
    yield from commits
    if (commits or plan.merges_base) and branch.signs_off:
        yield f"Sign off {SIGN_OFF}"
    if config.pushes:
        yield f"Push it to {branch.remote} ({Remote(project.repository, branch.remote).url})."
    if config.github and plan.blocked_reason:
        yield "Open no pull request yet, since it would start workflows on a commit that cannot build."
    elif config.github:
        yield f"Open a draft pull request in {config.github.repository}, unless there is one."
    yield from _pipeline_actions(plan, pipelines, in_full=in_full)
    if config.github:
        yield f"Keep one tracking issue in {config.github.repository} up to date."
    elif config.pushes:
        yield "Write the report as a Markdown file."
    else:
        yield "Write the report as a Markdown file. Nothing is pushed."


def _preflight_actions(plan: Plan) -> Iterator[str]:
    if plan.builds:
        yield (
            f"Preflight: build and link onnx on this machine ({', '.join(plan.builds)}). "
            "A failure holds the pull request and the queue."
        )
    elif plan.preflight and plan.preflight.undecided:
        yield f"Skip preflight's builds. {NO_CMAKE}"


def _start_action(plan: Plan) -> str:
    branch, start = plan.context.branch, plan.start[:10]
    if plan.resumes:
        return f"Carry on with {branch.name}, at {start}."
    if plan.own_commits:
        own = counted(plan.own_commits, "commit")
        return f"Start {branch.name} at {start}, taking along {own} not on {branch.remote}/{branch.base}."
    return f"Start {branch.name} at {start}."


def _pipeline_actions(plan: Plan, pipelines: Sequence[str], *, in_full: bool) -> Iterator[str]:
    config = plan.context.project.config
    if reason := plan.blocked_reason:
        yield f"Queue nothing: {reason}"
    elif pipelines:
        step = f"Run {counted(len(pipelines), 'pipeline')}, once per commit"
        if len(pipelines) <= _MOST_NAMES_IN_A_LINE:
            yield f"{step}: {', '.join(pipelines)}."
        elif in_full:
            yield "\n  ".join([f"{step}:", *pipelines])
        else:
            yield f"{step}."
        yield from _gate_actions(config)
    if plan.runs_foreign_code:
        onnx = plan.context.new.label
        places = [pipeline.name for pipeline in config.pipelines if pipeline.is_local]
        local = series(["preflight", *places] if plan.builds else places)
        yield f"Run code of a pull request or fork, onnx {onnx}, as you on this machine, in {local}."
    if config.azure and config.azure.discover:
        yield f"Include every pipeline whose file matches {' or '.join(config.azure.discover)}."
    if config.github and config.github.actions:
        yield "Follow the commit's GitHub Actions workflows."


def _refresh_actions(plan: Plan) -> Iterator[str]:
    if revert := plan.merge.reverted_by:
        yield f"Bring it in again: {revert[:10]} on {plan.base.branch} reverted an earlier merge."
    if plan.refresh:
        yield from plan.refresh.actions()
    elif plan.context.project.config.refresh_on_conflict and not plan.base.conflicts:
        yield f"Do not merge {plan.base.branch or 'the base'} in: that waits for a run that finds a conflict."


def _gate_actions(config: Config) -> Iterator[str]:
    """Names the gates, and before them the pipelines that they must wait for."""
    gates = [pipeline.name for pipeline in config.pipelines if pipeline.gate]
    producers = {name_key(pipeline.name): pipeline.after for pipeline in config.pipelines}
    names = {name_key(gate): f"the gate {gate}" for gate in gates}
    for gate in gates:
        producer = producers[name_key(gate)]
        while producer and name_key(producer) not in names:
            names = {name_key(producer): producer, **names}
            producer = producers.get(name_key(producer))
    if gates:
        until = "the gate has" if len(gates) == 1 else "the gates have"
        yield f"Start with {series([*names.values()])}, and hold the others until {until} passed."
