"""Runs node tests on the runtime, and gives each failure its cause."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import onnx
from onnx import helper

from orchestrator.conformance.blame import Values, blame
from orchestrator.conformance.cross_check import Reference, cross_check
from orchestrator.conformance.missing_kernels import find_gap
from orchestrator.conformance.model import OWNERS, UNTESTABLE, Cause, Result, Runtime
from orchestrator.conformance.pool import Workers
from orchestrator.conformance.process import Outputs, Registration, RunFailure, Task, Worker
from orchestrator.conformance.provenance import CPU, short_name
from orchestrator.conformance.suite import NodeTest, Suite
from orchestrator.conformance.symptoms import (
    Diagnosis,
    differences,
    from_fallback,
    from_outputs,
    from_run_failure,
    round_tolerance,
)
from orchestrator.errors import UsageError
from orchestrator.failure_kinds import Category
from orchestrator.upstream.cases.compare import Difference, Tolerance, worst
from orchestrator.upstream.cases.content import UnsupportedError, opsets
from orchestrator.words import clip

_IR_REFUSED = re.compile(r"Unsupported model IR version|Unknown model file format version")
_OPSET_REFUSED = re.compile(r"No Op registered|under development|is till opset|not a registered function/op")
# Ops that have not changed since their domain's first opset, and so load at every opset that a runtime knows.
_PROBES = {"ai.onnx": ("Not", onnx.TensorProto.BOOL), "ai.onnx.ml": ("Binarizer", onnx.TensorProto.FLOAT)}


@dataclass(frozen=True)
class _WrongOutput:
    outputs: Values
    difference: Difference


@dataclass
class NodeRunner:
    suite: Suite
    workers: Workers
    tolerance_of: Callable[[str], Tolerance]
    reference: Reference | None
    _loads: dict[tuple[str, int], bool] = field(default_factory=dict)
    _fell_back: set[str] = field(default_factory=set)
    _kernels: Sequence[Registration] | None = None

    def run(self, names: Sequence[str]) -> list[Result]:
        tests = self.suite.tests(names)
        answers = self.workers.runtime.map(self._run, tests, "Ran")
        diagnoses: dict[str, Diagnosis] = {}
        wrong: list[tuple[NodeTest, _WrongOutput]] = []
        for test, answer in zip(tests, answers, strict=True):
            if isinstance(answer, _WrongOutput):
                wrong.append((test, answer))
            elif answer:
                diagnoses[test.name] = answer
        outputs = [(test, output.outputs) for test, output in wrong]
        checks = cross_check(self.suite, outputs, self.workers, self.reference)
        for (test, output), seen in zip(wrong, checks, strict=True):
            diagnoses[test.name] = blame(output.difference, seen, self._agreement(test))
        return [self._result(name, diagnoses.get(name)) for name in dict.fromkeys(names)]

    def _run(self, worker: Worker, tests: Sequence[NodeTest]) -> list[Diagnosis | _WrongOutput | None]:
        readable = [test for test in tests if test.damage is None]
        answers = iter(worker.run([test.task() for test in readable]))
        return [
            _unreadable(test.damage) if test.damage else self._judge(worker, test, next(answers))
            for test in tests
        ]

    def _judge(
        self, worker: Worker, test: NodeTest, answer: Outputs | RunFailure
    ) -> Diagnosis | _WrongOutput | None:
        if isinstance(answer, RunFailure):
            failed = from_run_failure(test, answer, lambda: self._unsupported_version(worker, test, answer))
            if failed.cause is Cause.MISSING_KERNEL:
                failed = self._with_its_kernel(worker, test, answer, failed)
            return replace(failed, stage=answer.stage)
        found = differences(test, answer.values, test.expected, self.tolerance_of(test.name))
        difference = worst(found)
        if difference is None:
            if answer.left_to_cpu is None:
                return None
            op = self.suite.op_of(test.name) or test.name
            return from_fallback(answer.left_to_cpu, op, short_name(worker.about()["provider"]))
        if answer.left_to_cpu is not None:
            self._fell_back.add(test.name)
        if explained := from_outputs(test, answer.values, found):
            return explained
        if self.reference:
            self.workers.evaluator(self.reference.interpreter)  # it starts while the other tests run
        return _WrongOutput(answer.values, difference)

    def _with_its_kernel(
        self, worker: Worker, test: NodeTest, refusal: RunFailure, failed: Diagnosis
    ) -> Diagnosis:
        if self._kernels is None:
            [answer] = worker.run([Task(b"", lists_kernels=True)])
            self._kernels = answer.kernels if isinstance(answer, Outputs) else ()
        forms = [form for form in (test, *self.suite.counterparts_of(test)) if form.damage is None]
        gap = find_gap(refusal.message, [form.model for form in forms], self._kernels)
        return replace(failed, kernel=gap, evidence=f"{gap.title}. {failed.evidence}") if gap else failed

    def _unsupported_version(self, worker: Worker, test: NodeTest, refusal: RunFailure) -> str | None:
        """Asked of the runtime itself: for too new an opset it gives the same error as for a missing op."""
        for domain, version in opsets(test.model).items():
            if domain in _PROBES and (domain, version) not in self._loads:
                [answer] = worker.run([Task(_probe(domain, version))])
                refused = isinstance(answer, RunFailure) and _OPSET_REFUSED.search(answer.message)
                self._loads[domain, version] = not refused
            if not self._loads.get((domain, version), True):
                return f"opset {version}" if domain == "ai.onnx" else f"opset {version} of {domain}"
        return f"IR version {test.model.ir_version}" if _IR_REFUSED.search(refusal.message) else None

    def _agreement(self, test: NodeTest) -> Callable[[Values, Values], bool]:
        tolerance = self.tolerance_of(test.name)
        return lambda one, other: all(found.is_noise for found in differences(test, one, other, tolerance))

    def _result(self, name: str, found: Diagnosis | None) -> Result:
        op = self.suite.op_of(name)
        if found is None:
            return Result(test=name, op=op, outcome="pass")
        fallback = [Cause.CPU_FALLBACK] if name in self._fell_back else []
        return Result(
            test=name,
            op=op,
            outcome="fail",
            cause=found.cause,
            causes=(found.cause, *filter(None, [found.also]), *fallback),
            owner=found.owner or OWNERS[found.cause],
            category=found.category,
            evidence=found.evidence,
            stage=found.stage,
            kernel=found.kernel,
            untestable=found.cause in UNTESTABLE,
            local=found.local,
            needed_atol=found.needed_atol,
            suggested_atol=round_tolerance(found.needed_atol) if found.needed_atol else None,
        )


def require_provider(runtime: Runtime, workers: Workers) -> None:
    """Listed is not enough: without its driver or libraries, a provider silently gives way to the CPU."""
    if not runtime.provider:
        raise UsageError(
            f"onnxruntime {runtime.version} has no provider '{workers.provider}'. "
            f"It has: {', '.join(runtime.providers)}.",
            "Name one of those, or pass a build that has it as --python PATH.",
        )
    if runtime.provider != CPU:
        [answer] = workers.runtime.workers[0].run([Task(_probe("ai.onnx", 13))])
        if isinstance(answer, RunFailure):
            raise UsageError(
                f"{runtime.provider} does not start on this machine: {clip(answer.message, 300)}.",
                "Check its device, driver and libraries.",
            )


def _unreadable(damage: Exception) -> Diagnosis:
    if isinstance(damage, UnsupportedError):
        evidence = f"The tool cannot read it: {damage}."
        return Diagnosis(Cause.ENVIRONMENT, Category.UNKNOWN, evidence, local=True)
    return Diagnosis(Cause.TEST_DATA, Category.TEST_DATA, f"The stored test is broken: {damage}.")


def _probe(domain: str, version: int) -> bytes:
    op, element = _PROBES[domain]
    name = "" if domain == "ai.onnx" else domain
    x, y = (helper.make_tensor_value_info(value, element, [1]) for value in "xy")
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], domain=name)], "probe", [x], [y])
    imports = [helper.make_opsetid(*entry) for entry in {"": 7, name: version}.items()]
    model: bytes = helper.make_model(graph, opset_imports=imports, ir_version=4).SerializeToString()
    return model
