"""What is expected to fail. A prediction is no evidence, so it holds nothing up."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Self

from orchestrator.blocks.model import Block, Bullets, Excerpt, Section
from orchestrator.blocks.text import Text, code, lines, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.steps.summary import Summary, work_of
from orchestrator.steps.work import (
    Doubt,
    Kind,
    NotReregistered,
    StaleFile,
    Task,
    Untested,
    Urgency,
    Work,
    WorkItem,
)
from orchestrator.upstream.schemas import op_label
from orchestrator.values import Value
from orchestrator.words import counted

_NAMED = 3
_MEND_OR_SKIP = "Mend the kernel, or skip the tests with `integrate decide`."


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


class FailingTest(Value):
    """One that has its kernels, and fails on them in a released runtime."""

    test: str
    label: str
    """Of the op that it is about."""
    reason: str
    is_wrong_value: bool
    """The kernel answers, and wrongly. Otherwise it refuses the test."""


class Prediction(Summary):
    title = "Expected to fail"

    not_predicted: str | None = None
    """Why the node tests were not checked."""
    is_expected: bool = True
    """False if the playbook names no test filters. Then only the JSON says that nothing was predicted."""
    checked: int = 0
    """How many node tests the project's filters let run."""
    tests: tuple[str, ...] = ()
    kernels: tuple[MissingKernel, ...] = ()
    """Those with the most tests first."""
    failing: tuple[FailingTest, ...] = ()
    """The rest of `tests`."""
    tried_on: str | None = None
    """The version of this machine's onnxruntime, if the new and changed tests were run on it."""
    uncovered: tuple[str, ...] = ()
    """Labels of the changed ops that have no node test which the project's filters let run."""
    is_substitute: bool = False
    """The tests that were checked are not exactly those of the commit."""
    unseen: tuple[str, ...] = ()
    """Labels of the changed ops of which such a substitute has no test. They are not in `uncovered`."""
    files: tuple[StaleFile, ...] = ()

    @property
    def without_a_kernel(self) -> int:
        return len(self.tests) - len(self.failing)

    def as_json(self) -> dict[str, Any]:
        fields = super().as_json()
        del fields["is_expected"]
        return fields

    def with_other_steps(self, others: Mapping[str, Summary]) -> Self:
        work = work_of(others)
        kernels = tuple(_with_advice(kernel, work) for kernel in self.kernels)
        return self.model_copy(update={"kernels": kernels, "files": tuple(work.every(StaleFile))})

    def work(self) -> Iterator[WorkItem]:
        if not self.not_predicted:
            yield Untested((*self.uncovered, *self.unseen))
        title = f"{counted(len(self.tests), 'node test')} expected to fail"
        if self.kernels:
            lead = f"{self.without_a_kernel:,} of them with" if self.failing else "with"
            problem = phrase("**{}**, {} no kernel for", title, lead)
            labels = [kernel.label for kernel in self.kernels]
            step = "Write the kernels, or run `integrate decide`, which reuses or defers them."
            yield Task(Kind.EXPECTED_FAILURE, title, problem, step, urgency=Urgency.CAN_FOLLOW, ops=labels)
            # A failure on a released runtime is no such proof: the branch's build may pass.
            yield Doubt(
                f"{counted(self.without_a_kernel, 'node test lacks', 'node tests lack')} a kernel",
                "Give those tests a kernel, or skip them with `integrate decide`.",
            )
        elif self.failing:
            labels = [test.label for test in self.failing]
            problem = phrase("**{}**, on the kernels of", title)
            yield Task(
                Kind.EXPECTED_FAILURE, title, problem, _MEND_OR_SKIP, urgency=Urgency.CAN_FOLLOW, ops=labels
            )

    def in_short(self) -> Iterator[str]:
        if self.not_predicted and self.is_expected:
            yield phrase("Node tests were not predicted: {}.", self.not_predicted)
        elif self.is_substitute:
            unseen = phrase(" They have no test of {}.", names(self.unseen, 4)) if self.unseen else ""
            yield phrase("**Incomplete** prediction: it had only another onnx's node tests.{}", unseen)

    def blocks(self, view: View) -> Iterator[Block]:
        if self.not_predicted and self.is_expected:
            yield from self.in_short()
        elif self.is_substitute:
            unseen = phrase(" They have no test of {}.", names(self.unseen, 20)) if self.unseen else ""
            yield phrase(
                "**Incomplete:** only the node tests of another commit of onnx could be built.{} "
                "Of those that the project runs, {} of {} will lack a kernel, and more of this commit's may.",
                unseen,
                f"{self.without_a_kernel:,}",
                f"{self.checked:,}",
            )
        elif not self.not_predicted:
            lacking = f"{self.without_a_kernel:,}" if self.without_a_kernel else "none"
            yield (
                f"Of the {counted(self.checked, 'node test')} that the project runs, "
                f"{lacking} will lack a kernel. This is read from the source, so it says nothing of results."
            )
        for kernel in view.take(self.kernels, Priority.CAUSES, "missing kernel"):
            yield from _kernel_blocks(kernel)
        if self.failing:
            yield phrase(
                "Of the new and changed tests that have a kernel, {} failed on onnxruntime {}. {}",
                f"{len(self.failing):,}",
                self.tried_on or "",
                _MEND_OR_SKIP,
            )
            groups = [list(tests) for _, tests in groupby(self.failing, lambda test: test.label)]
            yield Bullets([_failing_op(tests) for tests in view.take(groups, Priority.CAUSES, "failing op")])
        if self.uncovered:
            yield phrase("The project runs no node test of these changed ops: {}.", names(self.uncovered, 20))
        files = view.take(self.files, Priority.WORK, "generated file")
        items = [phrase("{}: {}", code(file.path), prose(file.reason, 400)) for file in files]
        commands = Excerpt("\n".join(dict.fromkeys(file.command for file in files if file.command)))
        yield Section("Stale generated files", [Bullets(items), commands], len(self.files))


def _with_advice(kernel: MissingKernel, work: Work) -> MissingKernel:
    if kernel.label in work.replaced:
        # A deferral skips the tests that it knows of, so these came later.
        return kernel.advising(
            "It is deferred, but these tests have no skip. Defer it again, which writes them:"
        )
    for op in work.every(NotReregistered):
        if kernel.command and (op.label, op.provider) == (kernel.label, kernel.provider):
            return kernel.advising(op.advice)
    return kernel


def _failing_op(tests: Sequence[FailingTest]) -> Text:
    first = next((test for test in tests if test.is_wrong_value), tests[0])
    count = counted(len(tests), "test")
    if wrong := sum(test.is_wrong_value for test in tests):
        count += f", {wrong:,} with wrong values"
    head = phrase(
        "{}, **{}**: {}.", code(first.label), count, names([failing.test for failing in tests], _NAMED)
    )
    return lines([head, phrase("{}: {}.", code(first.test), prose(first.reason, 300))])


def _kernel_blocks(kernel: MissingKernel) -> Iterator[Block]:
    count = counted(len(kernel.tests), "test")
    through = phrase("Needed by the function body of {}.", names(kernel.through, 6)) if kernel.through else ""
    head = phrase("{}, **{}**: {}.", code(kernel.label), count, prose(kernel.reason, 400))
    yield Bullets([lines([head, through, phrase("Fails {}.", names(kernel.tests, _NAMED))])])
