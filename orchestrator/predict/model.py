"""What is expected to fail. A prediction is no evidence, so it has no tasks and blocks nothing."""

from collections.abc import Iterator, Mapping, Set
from typing import Self

from orchestrator.blocks.model import Block, Bullets, Excerpt, Section
from orchestrator.blocks.text import code, command_line, lines, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.generate.summary import COMMAND as GENERATE
from orchestrator.generate.summary import GenerateSummary
from orchestrator.kernels.model import KernelsSummary
from orchestrator.steps.summary import Summary, Task
from orchestrator.upstream.schemas import op_label
from orchestrator.values import Value
from orchestrator.words import counted

NO_FILTERS = "the playbook names no file of test filters"
"""Then no prediction is expected, and only the JSON says so."""
_NAMED = 3


class MissingKernel(Value):
    """With the tests that need it. A test that needs two kernels is under both."""

    domain: str
    name: str
    version: int
    provider: str
    reason: str
    tests: tuple[str, ...]
    through: tuple[str, ...] = ()
    """Labels of the ops whose function bodies need it."""
    advice: str
    command: str | None = None
    """Supplies the kernel. `None` when a person has to."""
    defer_command: str

    @property
    def label(self) -> str:
        return op_label(self.domain, self.name, self.version)

    def advising(self, advice: str) -> Self:
        return self.model_copy(update={"advice": advice, "command": None})


class StaleFile(Value):
    path: str
    reason: str
    command: str | None
    """`None` when a person has to write it."""


class Prediction(Summary):
    title = "Expected to fail"
    is_in_every_plan = True

    not_predicted: str | None = None
    """Why the node tests were not checked."""
    checked: int = 0
    """How many node tests the project's filters let run."""
    tests: tuple[str, ...] = ()
    kernels: tuple[MissingKernel, ...] = ()
    """Those with the most tests first."""
    files: tuple[StaleFile, ...] = ()

    def without_ops(self, labels: Set[str]) -> Self:
        """A deferral's skips take its tests away. Any that are left came later, and do fail."""
        advice = "It is deferred, but these tests have no skip. Defer it again, which writes them:"
        kernels = tuple(it.advising(advice) if it.label in labels else it for it in self.kernels)
        return self.model_copy(update={"kernels": kernels})

    def beside(self, others: Mapping[str, Summary]) -> Self:
        edits, generated = others.get("kernels"), others.get("generate")
        by_hand = {
            (op.label, op.provider): f"Register it by hand at {op.location}, or merge without it:"
            for op in (edits.manual if isinstance(edits, KernelsSummary) else ())
        }
        kernels = tuple(
            it.advising(advice) if it.command and (advice := by_hand.get((it.label, it.provider))) else it
            for it in self.kernels
        )
        files = tuple(
            StaleFile(path=it.path, reason=it.reason, command=GENERATE if it.stale else None)
            for it in (generated.files if isinstance(generated, GenerateSummary) else ())
            if it.stale or it.left
        )
        return self.model_copy(update={"kernels": kernels, "files": files})

    def hints(self) -> Iterator[Task]:
        if self.kernels:
            title, first = f"{counted(len(self.tests), 'node test')} expected to fail", self.kernels[0]
            problem = phrase("**{}**, for want of {}", title, names([it.label for it in self.kernels], 4))
            step = phrase(
                "Start with {}" if first.command else "Write the kernel, or {}",
                command_line(first.command or first.defer_command),
            )
            yield Task("expected-failure", title, problem, step)

    def blocks(self, view: View) -> Iterator[Block]:
        if self.not_predicted and self.not_predicted != NO_FILTERS:
            yield phrase("Node tests were not predicted: {}.", self.not_predicted)
        elif not self.not_predicted:
            yield (
                f"Of the {counted(self.checked, 'node test')} that the project runs, "
                f"{f'{len(self.tests):,}' if self.tests else 'none'} will lack a kernel. "
                "This is read from the source, so it says nothing of results."
            )
        for kernel in view.take(self.kernels, Priority.CAUSES, "missing kernel"):
            yield from _kernel_blocks(kernel)
        files = view.take(self.files, Priority.WORK, "generated file")
        items = [phrase("{}: {}", code(it.path), prose(it.reason, 400)) for it in files]
        commands = Excerpt("\n".join({it.command: None for it in files if it.command}))
        yield Section("Stale generated files", [Bullets(items), commands], len(self.files))


def _kernel_blocks(kernel: MissingKernel) -> Iterator[Block]:
    count = counted(len(kernel.tests), "test")
    through = phrase("Needed by the function body of {}.", names(kernel.through, 6)) if kernel.through else ""
    head = phrase("{}, **{}**: {}.", code(kernel.label), count, prose(kernel.reason, 400))
    yield Bullets([lines([head, through, phrase("Fails {}.", names(kernel.tests, _NAMED)), kernel.advice])])
    yield Excerpt("\n".join(filter(None, (kernel.command, kernel.defer_command))))
