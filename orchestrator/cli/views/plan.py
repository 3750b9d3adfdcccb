"""What `integrate REF` is about to do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.blocks.model import GAP, Block, Bullets, Line, Paragraph, Section
from orchestrator.blocks.terminal import height
from orchestrator.blocks.text import joined, phrase
from orchestrator.blocks.view import View
from orchestrator.branch.commits import BUMP
from orchestrator.cli import output
from orchestrator.cli.runner import SIGN_OFF, Result
from orchestrator.cli.session import Session
from orchestrator.cli.views.next_step import what_is_left
from orchestrator.cli.views.progress import following
from orchestrator.cli.views.status import base_sentences, finished_blocks, summaries_json
from orchestrator.cli.views.steps import checklist_section
from orchestrator.config import Config, name_key
from orchestrator.integration.finish import Finished
from orchestrator.integration.plan import Plan
from orchestrator.integration.watch import Progress
from orchestrator.preflight.checking import NO_CMAKE
from orchestrator.report.boxes import open_todos
from orchestrator.report.readiness import OpenItem, items_of, open_work
from orchestrator.steps.summary import what_changes
from orchestrator.steps.work import Kind, Task, Todo
from orchestrator.words import counted, listing, series, shortened

_MOST_LINES = 54
"""With the question or the next command, that is one screen of 60."""
_MOST_PIPELINES = 24


@dataclass(frozen=True)
class Terminal:
    """What a job shows and asks while it runs."""

    confirm: Callable[[], None]
    everything: bool = False

    def show_plan(self, plan: Plan, pipelines: Sequence[str]) -> None:
        output.show([*_plan_blocks(plan, pipelines, everything=self.everything), GAP])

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
    return Result(
        json=lambda: _preview_json(plan, plan.blocked_reason or "A dry run queues nothing."),
        blocks=_plan_blocks(plan, _configured_pipelines(plan), everything=session.everything),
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


def _plan_blocks(plan: Plan, pipelines: Sequence[str], *, everything: bool) -> list[Block]:
    """What the user agrees to is never left out. A run that only resumes shows no more than that."""
    context, project = plan.context, plan.context.project
    has_news = plan.request.dry_run or plan.has_changes or not plan.resumes
    title = f"ONNX {context.new.label} into {project.playbook.display_name}, from {context.old.label}"
    agreed: list[Block] = [
        Section("Plan:", [Bullets([*_actions(plan, pipelines, everything=everything)], numbered=True)])
    ]
    for caution in _cautions(plan, pipelines):
        agreed += [GAP, Paragraph(caution, "caution")]
    findings: list[Block] = []
    if has_news or everything:
        changes = what_changes(plan.summaries)
        if plan.base.behind:
            changes += base_sentences(plan.base)
        todos = open_todos(plan.work, plan.ticks)
        room = None if everything else _MOST_LINES - height([title, *agreed])
        findings = overview(changes, plan.work.tasks, todos, room)
        if everything:
            findings += [Section(step.title, step.describe(View())) for step in plan.summaries.values()]
            findings.append(checklist_section(todos))
    return [Line(title, "strong"), *findings, *agreed]


def _cautions(plan: Plan, pipelines: Sequence[str]) -> Iterator[str]:
    """What to know before a round starts. A plan that queues nothing has none."""
    context, config = plan.context, plan.context.project.config
    if plan.blocked_reason or not (pipelines or config.pushes):
        return
    is_new_round = plan.has_changes or not plan.has_queued or plan.start != context.branch.pushed_tip()
    if is_new_round and plan.work.has(Kind.EXPECTED_FAILURE):
        first = f"`integrate bump {context.new.ref}` and " if plan.steps[BUMP].changeset.paths else ""
        yield f"This round is expected to fail. To avoid that, first run {first}`integrate decide`."
    if not plan.has_queued and config.azure and (warning := context.project.playbook.azure_warning):
        yield f"Before you queue: {warning}"


def overview(
    changes: Sequence[str], tasks: Sequence[Task], todos: Sequence[Todo], room: int | None
) -> list[Block]:
    """To fit into `room` lines, next steps are dropped, last first, and then both lists are cut."""

    def blocks(with_step: int, most: int | None) -> list[Block]:
        left = [
            joined(" ", [phrase("{}.", task.problem), task.next_step]) if index < with_step else task.problem
            for index, task in enumerate(tasks)
        ]
        left = shortened(left, most)
        if todos:
            left.append(phrase("{}. First: {}", counted(len(todos), "checklist item"), todos[0].title))
        shown: list[Block] = [
            Section("What changes", [Bullets(shortened(changes, most))]),
            Section("Yours to decide or do", [Bullets(left)]),
        ]
        return shown if room is None else [*shown, Line("  --all shows the details.", "aside")]

    tries = [(with_step, None) for with_step in range(len(tasks), 0, -1)]
    cuts = [(1, most) for most in range(max(len(changes), len(tasks), 1), 0, -1)]
    fitting = (blocks(*limits) for limits in (*tries, *cuts))
    return next((shown for shown in fitting if room is None or height(shown) <= room), blocks(0, 1))


def _actions(plan: Plan, pipelines: Sequence[str], *, everything: bool) -> Iterator[str]:
    project, branch, config = plan.context.project, plan.context.branch, plan.context.project.config
    yield _start_action(plan)
    yield from _refresh_actions(plan)
    commits = [action for planned in plan.steps.values() for action in planned.actions()]
    yield from commits
    if (commits or plan.merges_base) and branch.signs_off:
        yield f"Sign off {SIGN_OFF}"
    yield from _preflight_actions(plan)
    if config.pushes:
        yield f"Push it to {branch.remote} ({project.remote.url})."
    if config.github and plan.blocked_reason:
        yield "Open no pull request yet, since it would start workflows on a commit that cannot build."
    elif config.github:
        yield f"Open a draft pull request in {config.github.repository}, unless there is one."
    yield from _pipeline_actions(plan, pipelines, everything=everything)
    if config.github:
        yield f"Keep one tracking issue in {config.github.repository} up to date."
    elif config.pushes:
        yield "Write the report as a Markdown file."
    else:
        yield "Write the report as a Markdown file. Nothing is pushed."


def _preflight_actions(plan: Plan) -> Iterator[str]:
    if plan.builds:
        yield (
            f"Preflight: build and link onnx with these changes, on this machine ({', '.join(plan.builds)}). "
            "A failure holds the pull request and the queue."
        )
    elif plan.preflight and plan.preflight.undecided:
        yield f"Skip preflight's builds. {NO_CMAKE}"


def _start_action(plan: Plan) -> str:
    branch, start = plan.context.branch, plan.start[:10]
    if plan.resumes:
        return f"Continue with {branch.name}, at {start}."
    if plan.own_commits:
        own = counted(plan.own_commits, "commit")
        return f"Start {branch.name} at {start}, taking along {own} not on {branch.remote}/{branch.base}."
    return f"Start {branch.name} at {start}."


def _pipeline_actions(plan: Plan, pipelines: Sequence[str], *, everything: bool) -> Iterator[str]:
    config = plan.context.project.config
    if reason := plan.blocked_reason:
        yield f"Queue nothing: {reason}"
    elif pipelines:
        step = f"Run {counted(len(pipelines), 'pipeline')}, once per commit"
        most = len(pipelines) if everything else _MOST_PIPELINES
        are_new = plan.has_new_pipelines or (config.azure and not plan.has_queued)
        yield f"{step}: {listing(pipelines, most)}." if are_new or everything else f"{step}."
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
        yield f"Start with {series([*names.values()], 6)}, and hold the others until {until} passed."
