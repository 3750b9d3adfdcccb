"""What `integrate REF` is about to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from orchestrator.blocks.model import Bullets, Section
from orchestrator.blocks.text import lines
from orchestrator.blocks.view import View
from orchestrator.cli import output
from orchestrator.cli.shared import Shared
from orchestrator.cli.views.next_step import what_is_left
from orchestrator.cli.views.progress import following
from orchestrator.cli.views.status import show_base, show_finished, summaries_json
from orchestrator.cli.views.text import SIGN_OFF, checklist_section, heading, paragraph, show
from orchestrator.config import Config, name_key
from orchestrator.git.remote import Remote
from orchestrator.integration.finish import Finished
from orchestrator.integration.plan import Plan
from orchestrator.integration.watch import Progress
from orchestrator.report.boxes import is_done
from orchestrator.report.readiness import OpenItem, items_of, open_work
from orchestrator.steps.work import Task, Todo
from orchestrator.words import counted, series

_MOST_NAMES_IN_A_LINE = 4


@dataclass(frozen=True)
class Terminal:
    """The user of a job."""

    confirm: Callable[[], None]

    def show_plan(self, plan: Plan, pipelines: Sequence[str]) -> None:
        _show_plan(plan, pipelines, brief=True)

    def show_advice(self, plan: Plan) -> None:
        show(block for planned in plan.steps.values() for block in planned.advice())

    def show_finished(self, finished: Finished) -> None:
        show_finished(finished)

    def progress(self) -> Progress:
        return following()


def show_preview(plan: Plan, shared: Shared, words: Sequence[str]) -> None:
    """For a run that stops at its plan."""
    branch = plan.context.branch
    names = [pipeline.name for pipeline in plan.context.project.config.pipelines]
    if plan.is_already_integrated:
        where = f"{branch.remote}/{branch.base}" if plan.merged else "This checkout"
        reason = f"{where} pins onnx {plan.context.new.label} already."
        finish = shared.command("finish", "--release", branch.release)
        close_out = "" if shared.yes else f" `{finish}` closes out the report."
        output.say(reason)
        output.say_next(
            f"nothing to integrate. {what_is_left(branch.name, plan.merge)}{close_out}"
            if plan.merged
            else f"nothing to integrate. `{shared.command('ops', '--all')}` shows the support as it stands."
        )
    else:
        reason = plan.blocked_reason or "A dry run queues nothing."
        _show_plan(plan, names, brief=False)
        paragraph(
            "`integrate ops REF` and `integrate bump REF --dry-run` list what is only counted above.",
            style="dim",
        )
        output.say_next(f"nothing was changed. To go ahead: {shared.command(*words)}")
    if shared.as_json:
        items = [OpenItem(kind="blocked", title=reason, group=""), *items_of(plan.base.tasks())]
        items += open_work(plan.work, plan.ticks)
        output.print_json(
            {
                "release": branch.release,
                "branch": branch.name,
                "commit": plan.start,
                "report": None,
                "state": "blocked",
                "reason": reason,
                "pipelines": [
                    {"name": name, "state": "waiting", "attempts": 0, "url": None} for name in names
                ],
                "groups": [],
                "base": plan.base.model_dump(mode="json"),
                **summaries_json(plan.summaries, items, plan.ticks),
            }
        )


def _show_plan(plan: Plan, pipelines: Sequence[str], *, brief: bool) -> None:
    """A run that only resumes shows little more than the list of actions."""
    context, has_news = plan.context, not brief or plan.has_changes or not plan.resumes
    output.say(
        f"ONNX {context.new.label} into {context.project.playbook.display_name}, from {context.old.label}",
        "bold",
    )
    summaries = [it for it in plan.summaries.values() if has_news or it.is_in_every_plan]
    todos = [todo for todo in plan.work.checklist if not is_done(todo, plan.ticks)]
    if has_news:
        show([Section("What it leaves to people", [Bullets([*_left_to_people(plan.work.tasks, todos)])])])
    show((Section(summary.title, summary.describe(View())) for summary in summaries), brief=True)
    if not brief:
        show([checklist_section(todos)])
    if plan.base.behind and not (brief and plan.resumes):
        output.say()
        show_base(plan.base)
    heading("Plan:")
    for number, action in enumerate(_actions(plan, pipelines, in_full=has_news), 1):
        paragraph(action, f"  {number}. ")
    output.say()
    if context.project.config.azure and (warning := context.project.playbook.azure_warning):
        paragraph(f"Before you queue: {warning}", style="yellow")
        output.say()


def _left_to_people(tasks: Sequence[Task], todos: Sequence[Todo]) -> Iterator[str]:
    """The first screen, in the order of the issue's first table."""
    for task in tasks:
        yield lines([task.problem, task.next_step])
    if todos:
        yield lines([counted(len(todos), "checklist item"), f"First: {todos[0].title}"])


def _actions(plan: Plan, pipelines: Sequence[str], *, in_full: bool) -> Iterator[str]:
    project, branch = plan.context.project, plan.context.branch
    config, name, start = project.config, branch.name, plan.start[:10]
    if plan.resumes:
        yield f"Carry on with {name}, at {start}."
    elif plan.own_commits:
        own = counted(plan.own_commits, "commit")
        yield f"Start {name} at {start}, taking along {own} not on {branch.remote}/{branch.base}."
    else:
        yield f"Start {name} at {start}."
    yield from _refresh_actions(plan)
    commits = [action for planned in plan.steps.values() for action in planned.actions()]
    yield from commits
    if (commits or plan.merges_base) and branch.signs_off:
        yield f"Sign off {SIGN_OFF}"
    if config.pushes:
        yield f"Push it to {branch.remote} ({Remote(project.repository, branch.remote).url})."
    if config.github:
        yield f"Open a draft pull request in {config.github.repository}, unless there is one."
    if reason := plan.blocked_reason:
        yield f"Queue nothing: {reason}"
    elif pipelines:
        step = f"Run {counted(len(pipelines), 'pipeline')}, once per commit"
        if len(pipelines) <= _MOST_NAMES_IN_A_LINE:
            yield f"{step}: {', '.join(pipelines)}."
        else:
            yield "\n  ".join([f"{step}:", *pipelines]) if in_full else f"{step}."
        yield from _gate_actions(config)
    yield from _foreign_code_actions(plan)
    if config.azure and config.azure.discover:
        yield f"Include every pipeline whose file matches {' or '.join(config.azure.discover)}."
    if config.github and config.github.actions:
        yield "Follow the commit's GitHub Actions workflows."
    if config.github:
        yield f"Keep one tracking issue in {config.github.repository} up to date."
    else:
        yield "Write the report as a Markdown file." + ("" if config.pushes else " Nothing is pushed.")


def _refresh_actions(plan: Plan) -> Iterator[str]:
    if revert := plan.merge.reverted_by:
        yield f"Bring it in again: {revert[:10]} on {plan.base.branch} reverted an earlier merge."
    if plan.refresh:
        yield from plan.refresh.actions()
    elif plan.context.project.config.refresh_on_conflict and not plan.base.conflicts:
        yield f"Do not merge {plan.base.branch or 'the base'} in: that waits for a run that finds a conflict."


def _foreign_code_actions(plan: Plan) -> Iterator[str]:
    if plan.runs_foreign_code:
        onnx, pipelines = plan.context.new.label, plan.context.project.config.pipelines
        local = series([pipeline.name for pipeline in pipelines if pipeline.is_local])
        yield f"Run code of a pull request or fork, onnx {onnx}, as you on this machine, in {local}."


def _gate_actions(config: Config) -> Iterator[str]:
    """Names the gates, after the producers that the config gives them."""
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
