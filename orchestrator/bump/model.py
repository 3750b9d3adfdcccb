"""What a bump did and what it leaves to people. Nothing here names a path of one machine."""

from collections.abc import Iterator, Mapping
from typing import Self

from pydantic import Field

from orchestrator.blocks.model import Block, Bullets, Column, Section, Table
from orchestrator.blocks.text import Text, code, command_line, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.bump.patches.model import PatchConflict, PatchOutcome, conflicts_to_decide
from orchestrator.bump.removed.model import Removal
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import MANAGER, Doubt, Kind, Task, Todo, Urgency, WorkItem
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.values import Location, Value
from orchestrator.words import counted, listing, series

TRIAL = "trial-commit"
_LABELS = {"cmake": "CMake", "python": "Python", "c++": "C++", "macos": "macOS"}


class NearMiss(Location):
    """A line that looks like an onnx pin, and stays."""

    text: str
    """The part of the line that looks like one."""
    reason: str


class Reminder(Location):
    """A comment or skip that waits for this onnx or an older one."""

    text: str
    is_overdue: bool = False
    """It was due before this integration, so it does not hold up the merge."""

    def sentence(self) -> Text:
        return phrase("{}: {}", code(str(self)), code(self.text, 160))


class StatedVersion(Location):
    version: str


class Requirement(Value):
    """A minimum of onnx's that rose, or a dependency that it gained. None means no stated version."""

    name: str
    old: str | None
    new: str | None
    is_new_dependency: bool = False
    below: tuple[StatedVersion, ...] = ()
    """Where the project names a lower version."""

    @property
    def label(self) -> str:
        return _LABELS.get(self.name, self.name)

    def sentence(self) -> str:
        needs = f"{self.label} {self.new} or later" if self.new else self.label
        before = f"it was {self.old}" if self.old else "no minimum was stated before"
        places = names([*map(str, self.below)], 4)
        below = phrase(" The project is below that in {}.", places) if self.below else ""
        return phrase("{} ({}).{}", needs, "a new dependency" if self.is_new_dependency else before, below)


class BumpSummary(Summary):
    title = "The bump"

    old: OnnxCommit
    new: OnnxCommit
    branch: str
    changed: tuple[str, ...] = ()
    patches: tuple[PatchOutcome, ...] = ()
    todo: tuple[Todo, ...] = ()
    near_misses: tuple[NearMiss, ...] = ()
    reminders: tuple[Reminder, ...] = ()
    requirements: tuple[Requirement, ...] = ()
    removed: tuple[Removal, ...] = ()
    """What onnx no longer has and the project uses. People see each as a to-do."""
    notes: tuple[str, ...] = ()
    picked_up: tuple[UpstreamCommit, ...] = ()
    """What the release branch gained after the integration's first bump, oldest first."""
    is_undone: bool = False
    """The branch pins the onnx that it started from."""
    outdated_pins: tuple[str, ...] = ()
    """The files whose pins another bump would move."""
    other_sources: tuple[str, ...] = ()
    """The files whose pins stay, and name the sources of another onnx."""
    other_wheels: tuple[str, ...] = ()
    """The files that name a wheel which is not known to have this commit's node tests."""
    data_todos: dict[str, bool] = Field(default_factory=dict)
    """The to-dos about onnx's test data, by id. True for one that only concerns the build machines."""

    @property
    def conflicts(self) -> list[PatchOutcome]:
        return [patch for patch in self.patches if patch.status == "conflict"]

    @property
    def patch_conflicts(self) -> list[PatchConflict]:
        """Those that a choice can resolve."""
        return conflicts_to_decide(self.patches)

    def in_short(self) -> Iterator[str]:
        if self.changed:
            rebased = sum(patch.status == "rebased" for patch in self.patches)
            patches = f", with {counted(rebased, 'patch', 'patches')} rebased" if rebased else ""
            yield f"The bump changes {counted(len(self.changed), 'file')}{patches}."
        if needs := [f"{need.label} {need.new or ''}".strip() for need in self.requirements]:
            yield f"onnx now requires {series(needs, 5)}."

    def for_reviewers(self) -> Iterator[Block]:
        patches = [patch.sentence() for patch in self.patches if patch.status != "applies" or patch.settled]
        moved = phrase(
            "onnx moves from {} to {}, in {}.",
            code(self.old.label),
            code(self.new.label),
            counted(len(self.changed), "file"),
        )
        yield Bullets([moved, *patches, *self.warnings])

    def with_other_steps(self, others: Mapping[str, Summary]) -> Self:
        done = {item.id for item in work_of(others).replaced.values() if item.is_done}
        return self.model_copy(update={"todo": tuple(todo for todo in self.todo if todo.id not in done)})

    def work(self) -> Iterator[WorkItem]:
        for todo in self.todo:
            if todo.id == TRIAL:  # no tick makes a trial ready
                yield Task(
                    "trial", "a trial", phrase("**{}**", todo.title), todo.detail or "", MANAGER, [todo.title]
                )
            else:
                yield todo
        yield from self._doubts()
        if self.is_undone:
            yield Task(
                Kind.NO_BUMP,
                "no bump",
                "**The branch holds no bump**",
                "Run `integrate REF --allow-downgrade`, unless it was undone on purpose.",
                MANAGER,
                urgency=Urgency.HOLDS_THE_QUEUE,
                reason=f"The branch holds no bump: it pins onnx {self.old.label}, as its base does.",
            )
        if self.conflicts:
            yield self._conflict_task()
        if paths := self.outdated_pins:
            title = counted(len(paths), "outdated pin")
            yield Task(
                "pin",
                title,
                phrase("**{}** in {}", title, names(paths, 2)),
                "Run `integrate REF` again, which moves pins.",
                MANAGER,
                [f"Outdated pin in {path}" for path in paths],
            )

    def _doubts(self) -> Iterator[Doubt]:
        again = "Run `integrate REF` again."
        if self.is_undone:
            yield Doubt("the branch holds no bump", again, is_about_the_build=True)
        if self.conflicts:
            yield Doubt(
                "a patch does not apply to it", "Resolve the patch conflict.", is_about_the_build=True
            )
        if self.outdated_pins:
            yield Doubt("some of the branch's pins name another onnx", again, is_about_the_build=True)
        if self.other_sources:
            step = f"Move the pins in {listing(self.other_sources, 3)}."
            yield Doubt("the build may download another onnx", step, is_about_the_build=True)
        if self.other_wheels:
            step = f"Pin a wheel of this commit in {listing(self.other_wheels, 3)}, once there is one."
            yield Doubt("the Python pins name a wheel that need not have this commit's tests", step)
        data_todos = self.data_todos | {item.todo().id: False for item in self.removed if item.is_test_data}
        for todo in self.todo:
            if todo.id in data_todos:
                yield Doubt(
                    "the pipelines may read another commit's test data",
                    f"{todo.title}. Then run the pipelines, and tick that item.",
                    todo=todo.id,
                    only_on_build_machines=data_todos[todo.id],
                )

    def _conflict_task(self) -> Task:
        paths = [patch.path for patch in self.conflicts]
        step = "Rebase the patch, and commit it."
        if command := next((patch.carry_on for patch in self.conflicts if patch.carry_on), None):
            step = phrase("Run {} and resolve it.", command_line(command))
        if self.patch_conflicts:
            step = phrase("{} Or take one side with `integrate decide`.", step)
        verb = "does" if len(paths) == 1 else "do"
        return Task(
            Kind.PATCH_CONFLICT,
            counted(len(paths), "patch conflict"),
            phrase("**Patch conflict** in {}", names(paths, 2)),
            step,
            MANAGER,
            [f"Patch conflict in {path}" for path in paths],
            Urgency.HOLDS_THE_QUEUE,
            f"{series(paths)} {verb} not apply to onnx {self.new.version}.",
        )

    def blocks(self, view: View) -> Iterator[Block]:
        if self.old.commit != self.new.commit:
            yield f"onnx moves from {self.old.label} to {self.new.label}."
        rebased = [patch for patch in self.patches if patch.status != "conflict" and not patch.is_untouched]
        patches = [
            *view.take(self.conflicts, Priority.WORK, "patch conflict"),
            *view.take(rebased, Priority.DONE, "patch file"),
        ]
        yield Bullets(
            [*(patch.sentence() for patch in patches), *view.take(self.notes, Priority.WORK, "note")]
        )
        needs = [need.sentence() for need in view.take(self.requirements, Priority.WORK, "requirement")]
        yield Section("What onnx now requires", [Bullets(needs)], len(self.requirements))
        overdue = [reminder for reminder in self.reminders if reminder.is_overdue]
        shown = [
            reminder.sentence() for reminder in view.take(overdue, Priority.BACKGROUND, "older reminder")
        ]
        yield Section("Reminders of older releases, for later", [Bullets(shown)], len(overdue), folded=True)
        changed = view.take(self.changed, Priority.BACKGROUND, "changed file")
        yield Section("Changed files", [Bullets([*map(code, changed)])], len(self.changed), folded=True)
        commits = [commit.text for commit in view.take(self.picked_up, Priority.BACKGROUND, "onnx commit")]
        yield Section(
            "Picked up from onnx since the first bump", [Bullets(commits)], len(self.picked_up), folded=True
        )
        misses = [
            (code(str(miss)), code(miss.text, 120), prose(miss.reason, 200))
            for miss in view.take(self.near_misses, Priority.BACKGROUND, "unchanged pin")
        ]
        table = Table(("Where", Column("Line", "grouped"), Column("Why", "grouped")), misses)
        yield Section("Lines that look like a pin, and stay", [table], len(self.near_misses), folded=True)
