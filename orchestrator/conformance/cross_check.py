"""Computes a wrong output in other ways: with the test's counterpart, and with the reference evaluator."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orchestrator.conformance.blame import CrossCheck, Values
from orchestrator.conformance.pool import Pool, Workers
from orchestrator.conformance.process import Outputs, RunFailure, StartError, Worker
from orchestrator.conformance.suite import NodeTest, Suite
from orchestrator.upstream.cases.content import Datum, UnreadableError, parse_model, unknown_opset
from orchestrator.upstream.cases.interpreter import Interpreter

log = logging.getLogger(__name__)

Results = dict[str, Outputs]


@dataclass(frozen=True)
class Reference:
    interpreter: Interpreter
    version: str


def cross_check(
    suite: Suite, wrong: Sequence[tuple[NodeTest, Values]], workers: Workers, reference: Reference | None
) -> list[CrossCheck]:
    asked = {form.name: form for test, _ in wrong for form in (test, *suite.counterparts_of(test))}
    tests = [test for test in asked.values() if test.damage is None]
    from_runtime = _run_on(workers.runtime, tests)
    from_reference = _ask_reference(workers, reference, tests) if reference and tests else {}
    name = f"onnx {reference.version}'s reference" if reference else ""
    return [
        _cross_check(test, outputs, suite.counterparts_of(test), from_runtime, from_reference, name)
        for test, outputs in wrong
    ]


def _run_on(pool: Pool, tests: Sequence[NodeTest]) -> Results:
    def ask(worker: Worker, batch: Sequence[NodeTest]) -> list[Outputs | RunFailure]:
        return worker.run([test.task(as_written=True) for test in batch])

    answers = zip(tests, pool.map(ask, tests, "Cross-checked"), strict=True)
    return {test.name: answer for test, answer in answers if isinstance(answer, Outputs)}


def _ask_reference(workers: Workers, reference: Reference, tests: Sequence[NodeTest]) -> Results:
    if reference.interpreter == Interpreter():
        # For an opset that it does not know, the evaluator silently runs the op's previous version.
        tests = [test for test in tests if unknown_opset(test.model) is None]
    try:
        return _run_on(workers.evaluator(reference.interpreter), tests)
    except StartError as error:
        log.warning("onnx's reference evaluator does not start, so fewer causes are found: %s", error)
        return {}


def _cross_check(
    test: NodeTest, outputs: Values, related: list[NodeTest], runtime: Results, reference: Results, name: str
) -> CrossCheck:
    op = next((form for form in (test, *related) if not form.is_expanded), None)
    bodies = [test] if test.is_expanded else related
    on_op, by_reference = (results.get(op.name) if op else None for results in (runtime, reference))
    inlined = op is not None and on_op is not None and _was_inlined(op, on_op)
    body, reference_body = (
        next((results[form.name].values for form in bodies if form.name in results), None)
        for results in (runtime, reference)
    )
    if by_reference and by_reference.loaded:
        reference_body = reference_body or (None if test.is_expanded else by_reference.values)
        by_reference = None
    return CrossCheck(
        stored=test.expected,
        runtime=outputs,
        ran_body=test.is_expanded or inlined,
        unoptimized=runtime[test.name].values if test.name in runtime else None,
        kernel=on_op.values if on_op and test.is_expanded else None,
        kernel_is_inlined=inlined,
        body=body,
        reference_op=_typed_like(by_reference.values, outputs) if by_reference else None,
        reference_body=_typed_like(reference_body, outputs) if reference_body else None,
        reference_name=name,
    )


def _was_inlined(test: NodeTest, answer: Outputs) -> bool:
    """With no kernel, the runtime runs the function body, so agreeing with `_expanded` shows nothing."""
    try:
        loaded = parse_model(answer.loaded if isinstance(answer.loaded, bytes) else None)
    except UnreadableError:
        return False
    kept = {node.op_type for node in loaded.graph.node} | {"Constant"}
    return any(node.op_type not in kept for node in test.model.graph.node)


def _typed_like(values: Values, models: Values) -> Values:
    """The reference lets numpy widen some results, which says nothing about their values."""

    def narrowed(value: Datum, model: Datum) -> Datum:
        if (
            isinstance(value, np.ndarray)
            and isinstance(model, np.ndarray)
            and value.dtype.kind == model.dtype.kind == "f"
        ):
            with np.errstate(all="ignore"):
                return value.astype(model.dtype)
        return value

    return list(map(narrowed, values, models)) if len(values) == len(models) else values
