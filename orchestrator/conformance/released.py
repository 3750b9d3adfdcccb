"""Tries restamped node tests on an installed onnxruntime, and remembers how each went."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from packaging.version import InvalidVersion, Version
from pydantic import Field

from orchestrator.cache import Results, digest_of
from orchestrator.conformance.filters import Tolerances
from orchestrator.conformance.installed import runtime_files
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.missing_kernels import NO_KERNEL, serves
from orchestrator.conformance.model import UNTESTABLE, Cause
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.process import Outputs, Registration, RunFailure, StartError, Task
from orchestrator.conformance.projectfiles import read_committed
from orchestrator.conformance.restamping import Restamped
from orchestrator.conformance.suite import NodeTest
from orchestrator.conformance.symptoms import differences, from_outputs, from_run_failure, tidy
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.upstream.cases.compare import Tolerance, worst
from orchestrator.upstream.cases.interpreter import Interpreter
from orchestrator.values import Value

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
_TYPE_NOT_ALLOWED = re.compile(
    r"Type '[^']*' of input parameter .* is invalid|Invalid tensor data type|not currently registered or supp"
)
_TOO_NEW = re.compile(r"No Op registered|under development|is till opset|Unsupported model IR version")
_CHECK_BY_ONNX = re.compile(r"INVALID_GRAPH|InferenceError|Type Error|invalid model")
_NEEDS_NO_KERNEL = "Constant"


class Outcome(StrEnum):
    SAME = "same"
    WRONG_VALUES = "wrong-values"
    REFUSED = "refused"
    """For types that the kernel has. A crash and a hang count too."""
    NEW_TYPE = "new-type"
    NO_EVIDENCE = "no-evidence"


class Trial(Value):
    outcome: Outcome
    reason: str = ""
    """For a failure, a clause that follows the test's name."""
    is_certain: bool = False
    """The kernel itself failed, and clearly. So it will on another machine, and with another onnx."""

    @property
    def has_failed(self) -> bool:
        return self.outcome in (Outcome.WRONG_VALUES, Outcome.REFUSED)


class _Record(Value):
    """All that was tried on one installed runtime."""

    version: str
    trials: dict[str, Trial] = Field(default_factory=dict)


_TRIALS = Results("trials", _Record)


class NoRuntimeError(Exception):
    """The tool's own environment has no onnxruntime that starts."""


@dataclass
class ReleasedRuntime:
    """For a Python that the user named, a missing runtime is a `UsageError`, else a `NoRuntimeError`."""

    interpreter: Interpreter
    tolerance_of: Callable[[str], Tolerance]
    checkout_version: str | None = None
    version: str | None = None
    """Known once a test was tried."""

    @classmethod
    def for_checkout(cls, tree: Snapshot, rules: ConformanceRules, python: str | None) -> "ReleasedRuntime":
        """With the tolerances and the version that the checkout has."""
        tolerances = Tolerances()
        try:
            if rules.overrides and (overrides := read_committed(tree, rules.overrides)):
                tolerances = Tolerances.read(Jsonc(rules.overrides, overrides.text))
        except UsageError as error:  # an experiment is advice, which must not stop a step
            log.warning("Node tests are tried with the default tolerances. %s", error.cause)
        version = tree.text(rules.version_file) if rules.version_file else None
        return cls(Interpreter.named(python, "--python"), tolerances.of, version and version.strip())

    @property
    def releases_ahead(self) -> int | None:
        """Of the checkout, in minor releases. Negative for an older runtime, and None if it is not known."""
        try:
            own, checkout = Version(self.version or ""), Version(self.checkout_version or "")
        except InvalidVersion:
            return None
        return own.minor - checkout.minor if own.major == checkout.major else None

    def try_all(self, tests: Sequence[Restamped]) -> list[Trial]:
        """Starts a worker only for tests that these files of the runtime have not yet seen."""
        if not tests:
            return []
        record = _TRIALS.get(self._files) or _Record(version="")
        keys = [self._key(test) for test in tests]
        untried = {key: test for key, test in zip(keys, tests, strict=True) if key not in record.trials}
        trials = dict(record.trials)
        self.version = record.version
        if untried:
            lasting = dict(trials)
            answers, kernels = self._run([*untried.values()])
            for (key, form), answer in zip(untried.items(), answers, strict=True):
                trials[key] = judge(form, answer, kernels, self.tolerance_of(form.test.name))
                if not _may_be_chance(answer):
                    lasting[key] = trials[key]
            _TRIALS.put(self._files, _Record(version=self.version, trials=lasting))
        return [trials[key] for key in keys]

    def _key(self, restamped: Restamped) -> str:
        test = restamped.test
        return digest_of((sorted(test.files.items()), restamped.ops, self.tolerance_of(test.name)))

    @cached_property
    def _files(self) -> str:
        files = runtime_files(self.interpreter)
        if files is None:
            raise self._unusable("it is not installed")
        return files

    def _run(self, tests: Sequence[Restamped]) -> tuple[list[Outputs | RunFailure], Sequence[Registration]]:
        with Workers(self.interpreter, 1, TIMEOUT_SECONDS) as workers:
            [worker] = workers.runtime.workers
            try:
                self.version = str(worker.about()["version"])
                listed, *answers = worker.run(
                    [Task(b"", lists_kernels=True), *(form.test.task() for form in tests)]
                )
            except StartError as error:
                log.warning("onnxruntime does not start, so no node test is tried: %s.", error)
                raise self._unusable(str(error)) from None
        return answers, listed.kernels if isinstance(listed, Outputs) else ()

    def _unusable(self, reason: str) -> Exception:
        if self.interpreter == Interpreter():
            return NoRuntimeError()
        return UsageError(
            f"{self.interpreter.python} cannot start onnxruntime: {reason}.",
            "Install numpy and onnxruntime there, or pass another --python.",
        )


def _may_be_chance(answer: Outputs | RunFailure) -> bool:
    """A busy machine can cause a hang, and a lack of memory a crash."""
    return isinstance(answer, RunFailure) and answer.stage in ("timeout", "crash")


def judge(
    restamped: Restamped, answer: Outputs | RunFailure, kernels: Sequence[Registration], tolerance: Tolerance
) -> Trial:
    """`kernels` are the runtime's, if it lists them."""
    for op in restamped.ops:
        has_kernel = any(kernel.op == op.name and serves(kernel, op.version) for kernel in kernels)
        if kernels and not has_kernel and op.name != _NEEDS_NO_KERNEL:
            return Trial(outcome=Outcome.NO_EVIDENCE)  # at best a function body ran
    if isinstance(answer, RunFailure):
        return _judge_refusal(restamped.test, answer)
    return _judge_outputs(restamped.test, answer, tolerance)


def _judge_refusal(test: NodeTest, failure: RunFailure) -> Trial:
    if failure.stage == "crash":
        return Trial(outcome=Outcome.REFUSED, reason=f"crashes the runtime ({failure.message})")
    if failure.stage == "timeout":
        return Trial(outcome=Outcome.REFUSED, reason=f"gets no answer in {failure.message}")
    if failure.stage == "load":
        if NO_KERNEL.search(failure.message) or _TYPE_NOT_ALLOWED.search(failure.message):
            return Trial(outcome=Outcome.NEW_TYPE)
        if _TOO_NEW.search(failure.message):
            return Trial(outcome=Outcome.NO_EVIDENCE)
    if from_run_failure(test, failure, lambda: None).cause in (*UNTESTABLE, Cause.TEST_DATA):
        return Trial(outcome=Outcome.NO_EVIDENCE)
    return Trial(
        outcome=Outcome.REFUSED,
        reason=f"is refused: {tidy(failure.message)}",
        is_certain=not _CHECK_BY_ONNX.search(failure.message),
    )


def _judge_outputs(test: NodeTest, outputs: Outputs, tolerance: Tolerance) -> Trial:
    found = differences(test, outputs.values, test.expected, tolerance)
    difference = worst(found)
    if difference is None:
        return Trial(outcome=Outcome.SAME)
    if explained := from_outputs(test, outputs.values, found):
        return Trial(outcome=Outcome.SAME if explained.cause is Cause.TOLERANCE else Outcome.NO_EVIDENCE)
    reason = f"gives wrong values: {difference}"
    return Trial(outcome=Outcome.WRONG_VALUES, reason=reason, is_certain=not difference.is_slight)
