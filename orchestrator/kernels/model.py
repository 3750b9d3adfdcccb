"""What re-registration did, and what it left to a person."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, Self

from orchestrator.blocks.model import Block, Bullets, Column, Excerpt, Section, Table
from orchestrator.blocks.text import Text, code, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.branch.commits import DECIDE
from orchestrator.kernels.evidence import Experiment
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import NotReregistered, Reregistered, Task, Todo, WorkItem
from orchestrator.upstream.schemas import op_label
from orchestrator.values import Value
from orchestrator.words import counted, series


class ProviderOp(Value):
    name: str
    version: int
    domain: str
    provider: str

    @property
    def label(self) -> str:
        return op_label(self.domain, self.name, self.version)


class Registered(ProviderOp):
    """An op whose kernels now also serve `version`, with their lists of types as they were."""

    previous_version: int
    types_to_add: tuple[str, ...] = ()
    """What the new version allows and the previous one did not, such as `float8e8m0`."""
    types_claimed: tuple[str, ...] = ()
    """For an op that a person named: the new types that its kernel gains through a shared list."""
    types_dropped: tuple[str, ...] = ()
    """Those of its kernels that were not copied, because the new version no longer allows them."""
    review: bool = False
    """The description or more changed besides the types, so the behaviour may have changed too."""
    change: str = ""
    """For an op that a person named: what changed, in one line. Empty if it only gained types."""
    description_change: str = ""
    """The changed sentences of the description, each on a line that starts with `- ` or `+ `."""
    notes: tuple[str, ...] = ()
    """Anything else that a reviewer should look at."""
    files: tuple[str, ...] = ()
    objection: str = ""
    """The node test that the old kernel failed when a person named the op, as a clause."""

    def despite(self, objection: str) -> Self:
        return self.model_copy(update={"objection": objection})


def objection_warnings(ops: Iterable[Registered]) -> list[str]:
    objections = {op.label: op.objection for op in ops if op.objection}
    return [f"{label} is registered although {objection}." for label, objection in objections.items()]


class Manual(ProviderOp):
    """An op that could not be edited safely, and was not edited at all."""

    reason: str
    file: str
    line: int

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}"


class LeftAlone(ProviderOp):
    """An op with an open kernel that needs a person's approval, and that nobody named.

    It changed more than its types, its kernel would gain a type, or its old kernel fails a test.
    """

    change: str
    command: str | None
    """Registers it. None with an `obstacle` or an `objection`."""
    types_claimed: tuple[str, ...] = ()
    obstacle: str = ""
    """Why and where the edit would be refused even if the op were named."""
    objection: str = ""
    """The node test that the old kernel fails, as a clause."""
    evidence: str = ""
    """Of the experiment, if one ran. It names the runtime, which is this machine's."""

    @property
    def defer_command(self) -> str:
        return f'integrate defer {self.label} --why "..."'

    @property
    def advice(self) -> str:
        """For one without a `command`. It leads up to `defer_command`."""
        if self.objection:
            return f"It needs work, since {self.objection}. To merge without it:"
        return f"It takes an edit by hand, since {self.obstacle}. To merge without it:"

    def knowing(self, experiment: Experiment | None, objection: str) -> Self:
        evidence = experiment.evidence if experiment and experiment.runtime_version else ""
        command = None if objection else self.command
        return self.model_copy(update={"evidence": evidence, "objection": objection, "command": command})


class KernelsSummary(Summary):
    title = "Kernels"

    registered: tuple[Registered, ...] = ()
    manual: tuple[Manual, ...] = ()
    left_alone: tuple[LeftAlone, ...] = ()
    is_beside_the_sheet: bool = False
    """Then the sheet of decisions shows what was left alone."""
    due: tuple[str, ...] = ()
    """Labels of the ops that need nobody, and that the next `integrate REF` registers."""
    todo: tuple[Todo, ...] = ()
    """What these edits oblige a person to do, such as regenerating a file from a build."""

    @property
    def follow_ups(self) -> list[str]:
        return [todo.title for todo in self.todo]

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        del fields["is_beside_the_sheet"], fields["due"]
        return {**fields, "follow_ups": self.follow_ups}

    def in_short(self) -> Iterator[str]:
        if labels := {op.label for op in self.registered}:
            providers = series([*dict.fromkeys(op.provider for op in self.registered)], 4)
            to_review = len({op.label for op in self.registered if op.review or op.notes})
            review = f", {to_review:,} of them to review" if to_review else ""
            yield f"Kernels: {counted(len(labels), 'op')} re-registered on {providers}{review}."

    def for_reviewers(self) -> Iterator[Block]:
        if plain := dict.fromkeys(op.label for op in self.registered if not op.types_claimed):
            yield phrase(
                "Registered again with the same implementation and no type added: {}.", names([*plain], 60)
            )
        if to_review := dict.fromkeys(op.label for op in self.registered if op.review):
            yield phrase("**Look closer** at {}, where more than the types changed.", names([*to_review], 60))
        claimed = {op.label: op.types_claimed for op in self.registered if op.types_claimed}
        for label, types in claimed.items():
            yield phrase(
                "Registered again, and now claims {} through a shared list: {}.", series(types), code(label)
            )
        for warning in objection_warnings(self.registered):
            yield phrase("**Warning:** {}", prose(warning, 400))

    def with_other_steps(self, others: Mapping[str, Summary]) -> Self:
        still_open = self.without_ops(work_of(others).replaced.keys())
        return still_open.model_copy(update={"is_beside_the_sheet": DECIDE in others})

    def without_ops(self, deferred: Set[str]) -> Self:
        manual = tuple(op for op in self.manual if op.label not in deferred)
        left_alone = tuple(op for op in self.left_alone if op.label not in deferred)
        return self.model_copy(update={"manual": manual, "left_alone": left_alone})

    def work(self) -> Iterator[WorkItem]:
        yield from self.todo
        yield from (Reregistered(op.label) for op in self.registered)
        for refused in self.manual:
            advice = f"Register it by hand at {refused.location}, or merge without it:"
            yield NotReregistered(refused.label, refused.provider, advice)
        for waiting in self.left_alone:
            if not waiting.command:
                yield NotReregistered(waiting.label, waiting.provider, waiting.advice)
        if self.manual:
            title = counted(len(self.manual), "manual kernel edit")
            labels = [op.label for op in self.manual]
            items = [f"Register {op.label} on {op.provider} by hand, at {op.location}" for op in self.manual]
            step = "Register them by hand. `integrate kernels --dry-run` has the lines."
            yield Task("kernel-edit", title, phrase("**{}:**", title), step, items=items, ops=labels)

    def blocks(self, view: View) -> Iterator[Block]:
        manual = [
            (code(op.label), op.provider, prose(f"{op.reason.rstrip('.')}.", 300), code(op.location))
            for op in view.take(self.manual, Priority.WORK, "manual kernel edit")
        ]
        table = Table(("Op", "Provider", Column("Why", "below"), Column("Where", "below")), manual)
        yield Section("Left to a person, since no edit was safe", [table], len(self.manual))
        left_alone = () if self.is_beside_the_sheet else self.left_alone
        waiting = [
            (code(op.label), op.provider, prose(op.change, 300), prose(op.evidence, 500), _what_next(op))
            for op in view.take(left_alone, Priority.WORK, "changed op")
        ]
        columns = (Column(title, "below") for title in ("What changed", "Its node tests", "What to do"))
        table = Table(("Op", "Provider", *columns), waiting)
        yield Section("Left alone, since each needs a decision", [table], len(self.left_alone))
        # An op's changed sentences are the same for every provider, so they are shown once.
        shown: set[str] = set()
        for provider in dict.fromkeys(op.provider for op in self.registered):
            ops = [op for op in self.registered if op.provider == provider]
            yield _registered(provider, ops, frozenset(shown), view)
            shown.update(op.label for op in ops)


def _what_next(op: LeftAlone) -> Text:
    if op.command:
        return phrase("if the kernel can serve it: {}", code(op.command))
    return phrase("{} {}", prose(op.advice, 500), code(op.defer_command))


def _registered(provider: str, ops: Sequence[Registered], shown: Set[str], view: View) -> Section:
    """`shown` are the labels whose changed sentences stand under an earlier provider."""
    rows = []
    for op in view.take(ops, Priority.DONE, "re-registered kernel"):
        rows.append((code(op.label), ", ".join(op.types_to_add)))
    blocks: list[Block] = [Table(("Op", Column("Types to add", "grouped", "still to add: ")), rows)]
    to_review = [op for op in ops if op.review or op.notes]
    for op in view.take(to_review, Priority.WORK, "kernel review"):
        if op.change:
            blocks.append(phrase("Review {}: {}", code(op.label), prose(op.change, 300)))
        elif op.review and op.label in shown:
            blocks.append(phrase("Review {}: its description changed too, as shown above", code(op.label)))
        elif op.review:
            blocks.append(phrase("Review {}: its description changed too", code(op.label)))
        else:
            blocks.append(phrase("Review {}:", code(op.label)))
        if op.label not in shown:
            blocks.append(Excerpt(op.description_change, "diff", view.limits.get(Priority.LOG_LINES)))
        blocks.append(Bullets([prose(note, 300) for note in op.notes]))
    title = f"{counted(len(ops), 'op')} re-registered on {provider}"
    if not any(op.types_claimed for op in ops):
        title += ", with no type added"
    if to_review:
        title += f", {len(to_review):,} of them to review"
    return Section(title, blocks, folded=True)
