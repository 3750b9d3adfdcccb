"""What became of each generated file, and what is left to a person."""

from collections.abc import Iterator
from typing import Any, Literal

from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import code, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.steps.summary import Summary
from orchestrator.steps.work import MANAGER, Replaces, StaleFile, Task, Todo, WorkItem
from orchestrator.values import Value
from orchestrator.words import counted

COMMAND = "integrate generate"


class GeneratedFile(Value):
    path: str
    status: Literal["written", "current", "manual"]
    """In a plan, `written` is what will be. `manual` is a file that is not yet right, wholly or in part."""
    reason: str = ""
    """Empty if the file is right and there is nothing more to say."""
    stale: bool = False
    """It is known to be out of date, and `integrate generate` would write it."""
    left: tuple[str, ...] = ()
    """What only a person can write, and why."""


class GenerateSummary(Summary):
    title = "Generated files"

    files: tuple[GeneratedFile, ...] = ()
    todo: tuple[Todo, ...] = ()
    replaced: tuple[str, ...] = ()
    """The ids of the playbook's to-dos that this step has taken over."""
    done: tuple[str, ...] = ()
    """Those among them whose files are all right."""

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        for file in fields["files"]:
            file["reason"] = file["reason"] or "up to date"
        return fields

    def for_reviewers(self) -> Iterator[Block]:
        if paths := [file.path for file in self.files if file.status == "written"]:
            yield phrase("Written by `integrate generate`: {}.", names(paths))

    def work(self) -> Iterator[WorkItem]:
        yield from self.todo
        yield from (Replaces(id_, is_done=id_ in self.done) for id_ in self.replaced)
        for file in self.files:
            if file.stale or file.left:
                yield StaleFile(path=file.path, reason=file.reason, command=COMMAND if file.stale else None)
        if stale := [file.path.rpartition("/")[2] for file in self.files if file.stale]:
            title = counted(len(stale), "stale generated file")
            problem = phrase("**{}:** {}", title, names(stale, 4))
            yield Task("stale-file", title, problem, f"Run `{COMMAND}`.", MANAGER)

    def blocks(self, view: View) -> Iterator[Block]:
        left = [(file.path.rpartition("/")[2], reason) for file in self.files for reason in file.left]
        items = [
            phrase("{}: {}", code(name), prose(f"{reason}.", 400))
            for name, reason in view.take(left, Priority.WORK, "manual part")
        ]
        yield Section("Left to a person", [Bullets(items)], len(left))
        shown = view.take(self.files, Priority.DONE, "generated file")
        items = [phrase("{}: {}", code(file.path), _state_of(file)) for file in shown]
        yield Section("Files", [Bullets(items)], len(self.files), folded=True)


def _state_of(file: GeneratedFile) -> str:
    state = "stale" if file.stale else file.status
    if file.reason and not file.left:  # what is left has a section of its own
        return f"{state}, {file.reason}"
    return state
