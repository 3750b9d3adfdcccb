"""The lines that people tick or write on. Each has a hidden id, so that its wording can change."""

import re
from collections.abc import Set

from orchestrator.blocks.text import is_linkable
from orchestrator.playbook.former_ids import ID_BY_TITLE
from orchestrator.report.markers import digest
from orchestrator.report.model import PipelineRow, Report
from orchestrator.steps.work import Todo, Work

_TODO = "todo:"
LINE_ID = re.compile(r" ?<!-- ((?:todo|requeue|op):\w+)( done)? -->")
"""`done` marks a box that the tool ticked, which is no tick of a person's."""
_BOX = re.compile(r"^[ \t]*[-*+] +\[([ xX])\] .*?<!-- ((?:todo|requeue):\w+) -->", re.MULTILINE)
_MOST_REMEMBERED = 100
# The first release had one to-do for the whole kernel doc, where there now is one for the rows that it lacks.
_FORMER_IDS = {**ID_BY_TITLE, "operator-kernels-doc": "operator-kernels-doc"}


def todo_id(todo: Todo) -> str:
    return _TODO + (digest(todo.id, todo.holds_for) if todo.holds_for else digest(todo.id))


def is_done(todo: Todo, ticks: Set[str]) -> bool:
    return todo.done or _is_ticked(todo, ticks)


def open_todos(work: Work, ticks: Set[str]) -> list[Todo]:
    return [todo for todo in work.checklist if not is_done(todo, ticks)]


def _is_ticked(todo: Todo, ticks: Set[str]) -> bool:
    return todo_id(todo) in ticks or (not todo.is_renewed and not _former_ticks(todo).isdisjoint(ticks))


def _former_ticks(todo: Todo) -> set[str]:
    """As earlier releases stored a tick on it. Theirs do not say what they were made on."""
    former = (old for old, new in _FORMER_IDS.items() if f"{todo.id}-".startswith(f"{new}-"))
    return {_TODO + digest(id_) for id_ in (todo.id, *former)}


def requeue_id(report: Report, row: PipelineRow) -> str:
    """Names one failed attempt, so a tick is used up as soon as the next attempt exists."""
    return "requeue:" + digest(report.commit, row.key, row.attempts, row.url if is_linkable(row.url) else "")


def box(box_id: str, label: str, ticks: Set[str]) -> str:
    return f"- [{'x' if box_id in ticks else ' '}] {label} <!-- {box_id} -->"


def done_box(box_id: str, label: str) -> str:
    return f"- [x] {label} (done on the branch) <!-- {box_id} done -->"


def op_id(label: str) -> str:
    return f"<!-- op:{digest(label)} -->"


def read_boxes(text: str) -> dict[str, bool]:
    """Whether each is ticked, by id."""
    return {box_id: mark != " " for mark, box_id in _BOX.findall(text)}


def without_ids(text: str) -> str:
    return LINE_ID.sub("", text)


def ticked_rows(report: Report, ticks: Set[str]) -> list[PipelineRow]:
    return [
        row for row in report.pipelines if row.can_be_requeued and ticks and requeue_id(report, row) in ticks
    ]


def todo_ticks(ticks: Set[str]) -> frozenset[str]:
    return frozenset(tick for tick in ticks if tick.startswith(_TODO))


def lasting_ticks(report: Report, ticks: Set[str]) -> frozenset[str]:
    """Drops used re-queues. A to-do that has left the list may come back, and is then still done."""
    current = {todo_id(todo) for todo in report.work.checklist if _is_ticked(todo, ticks)}
    # These are carried over once, or they would also tick the rows of a kernel that is written later.
    carried = {_TODO + digest(id_) for id_ in _FORMER_IDS}.union(*map(_former_ticks, report.work.checklist))
    former = sorted(tick for tick in ticks - current - carried if tick.startswith(_TODO))[:_MOST_REMEMBERED]
    return frozenset({*current, *former, *(requeue_id(report, row) for row in ticked_rows(report, ticks))})
