"""The causes that show in a single run, with no need to ask a counterpart or the reference."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from orchestrator.conformance.gaps import KernelGap
from orchestrator.conformance.model import Cause, Stage
from orchestrator.conformance.process import RunFailure
from orchestrator.conformance.suite import NodeTest
from orchestrator.failure_kinds import Category, Owner
from orchestrator.upstream.cases.compare import LARGEST_NOISE, Difference, Tolerance, compare, worst
from orchestrator.upstream.cases.content import Datum, Side, all_nodes, declared, element_type, type_name
from orchestrator.words import clip, series

MARGIN = 1.5
"""Rounding differs between processors and compilers, so a tolerance gets this much room."""

_NUMPY_TYPES = range(onnx.TensorProto.COMPLEX128 + 1)
_RANDOM_OPS = {
    "Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike",
}  # fmt: skip
_NO_KERNEL = re.compile(r"NOT_IMPLEMENTED|No Op registered|not a registered function/op")
_MACHINE_LIMIT = re.compile(r"construct locale|bad.alloc|Failed to allocate|MemoryError|out of memory", re.I)
_BINDING_LIMIT = re.compile(r"numpy|ml_dtypes|data type .{1,40} not understood|input data type", re.I)
_OPTIONAL_LIMIT = "missing type information needed to construct the ORT tensor"
_PREAMBLE = re.compile(
    r"\[ONNXRuntimeError\] : \d+ : \w+ : |Exception during initialization: |Fatal error: "
    r"|Non-zero status code returned while running \w+ node\. Name:'[^']*' Status Message: ?"
    r"| node with name ''|onnxruntime::\S+::Locale\(.{0,80}?\(\)> "
)
_SOURCE_PLACE = re.compile(
    r"\S{1,300}\.(?:cc|h|cpp):\d+ (?:[^(]{0,300}\(.{0,600}?\)(?: const)?(?: \[with [^\]]*\])? )?"
)


@dataclass(frozen=True)
class Diagnosis:
    cause: Cause
    category: Category
    evidence: str
    also: Cause | None = None
    owner: Owner | None = None
    """Where the evidence says more than the cause does."""
    local: bool = False
    needed_atol: float | None = None
    stage: Stage | None = None
    kernel: KernelGap | None = None


def differences(
    test: NodeTest, actual: Sequence[Datum], expected: Sequence[Datum], tolerance: Tolerance
) -> list[Difference]:
    if len(actual) != len(expected) or len(actual) != len(test.output_labels):
        return [Difference("shape", "the result", f"has {len(actual)} outputs instead of {len(expected)}")]
    pairs = zip(actual, expected, test.output_labels, strict=True)
    return [found for got, wanted, label in pairs for found in compare(got, wanted, tolerance, label)]


def category_of(difference: Difference) -> Category:
    return Category.NUMERIC_MISMATCH if difference.kind == "values" else Category.SHAPE_MISMATCH


def round_tolerance(needed: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that leaves the margin."""
    exponent = math.floor(math.log10(needed * MARGIN))
    return next(atol for step in (1, 2, 5, 10) if (atol := float(f"{step}e{exponent}")) >= needed * MARGIN)


def from_run_failure(
    test: NodeTest, failure: RunFailure, unsupported_version: Callable[[], str | None]
) -> Diagnosis:
    stage, message = failure.stage, tidy(failure.message)
    if stage == "crash":
        return Diagnosis(Cause.CRASH, Category.CRASH, f"The runtime's process died with {message}.")
    if stage == "timeout":
        return Diagnosis(Cause.TIMEOUT, Category.TIMEOUT, f"The runtime gave no answer in {message}.")
    if stage == "load" and (limit := unsupported_version()):
        evidence = f"This runtime cannot load any model of {limit}."
        return Diagnosis(Cause.UNSUPPORTED_OPSET, Category.UNSUPPORTED_OPSET, evidence, local=True)
    if _MACHINE_LIMIT.search(failure.message):
        evidence = f"This machine lacks what the test needs: {message}."
        return Diagnosis(Cause.ENVIRONMENT, Category.UNKNOWN, evidence, local=True)
    if _NO_KERNEL.search(failure.message):
        return Diagnosis(Cause.MISSING_KERNEL, Category.MISSING_KERNEL, f"The runtime says: {message}.")
    if stage == "run" and _BINDING_LIMIT.search(failure.message) and (limit := _binding_limit(test)):
        return Diagnosis(Cause.ENVIRONMENT, Category.UNKNOWN, limit)
    if stage == "run" and _OPTIONAL_LIMIT in failure.message:
        evidence = "The Python binding cannot pass an optional sequence."
        return Diagnosis(Cause.ENVIRONMENT, Category.UNKNOWN, evidence)
    if stage == "run" and (contradiction := _contradiction(test, "input")):
        return Diagnosis(Cause.TEST_DATA, Category.TEST_DATA, contradiction)
    return Diagnosis(Cause.UNDECIDED, Category.UNKNOWN, f"The runtime cannot {stage} the model: {message}.")


def from_fallback(ops: Sequence[str], tested_op: str, provider: str) -> Diagnosis:
    """Right outputs, which say nothing of the provider. The project's runners count them as a pass."""
    evidence = (
        f"{series(ops, 5)} fell back from {provider} to the CPU."
        if ops
        else f"No node ran on {provider}: the outputs were worked out while the model loaded."
    )
    gap = KernelGap(
        op=ops[0] if ops and tested_op not in ops else tested_op, lack="provider", provider=provider
    )
    return Diagnosis(Cause.CPU_FALLBACK, Category.MISSING_KERNEL, evidence, local=True, kernel=gap)


def from_outputs(test: NodeTest, outputs: Sequence[Datum], found: Sequence[Difference]) -> Diagnosis | None:
    """None when only a cross-check can say more."""
    difference = worst(found)
    assert difference
    category = category_of(difference)
    if difference.kind != "values":
        if limit := _binding_limit(test):
            return Diagnosis(Cause.ENVIRONMENT, category, limit)
        contradiction = _contradiction(test, "output") if difference.kind == "type" else None
        return Diagnosis(Cause.TEST_DATA, category, contradiction) if contradiction else None
    if op := _random_op(test):
        evidence = f"{op} draws random numbers, so no runtime has to give the stored ones."
        return Diagnosis(Cause.NONDETERMINISTIC, category, evidence)
    needed = max(other.needed_atol for other in found)
    if difference.is_noise:
        reason = "which is rounding noise"
    elif (
        needed <= LARGEST_NOISE
        and (own := test.own_tolerance)
        and not differences(test, outputs, test.expected, own)
    ):
        reason = "which onnx's own tolerance for this test allows"
    else:
        return None
    return Diagnosis(Cause.TOLERANCE, category, f"The runtime's {difference}, {reason}.", needed_atol=needed)


def tidy(message: str) -> str:
    """One line, without the runtime's source locations and C++ signatures."""
    text = _SOURCE_PLACE.sub("", _PREAMBLE.sub("", " ".join(message[:4000].split())))
    return clip(text, 246, " [cut]").rstrip(". ") or "no reason given"


def _binding_limit(test: NodeTest) -> str | None:
    graph = test.model.graph
    types = {element_type(value.type) for value in (*graph.input, *graph.output)}
    narrow = sorted(type_name(element) for element in types if element not in _NUMPY_TYPES)
    return f"The Python binding cannot pass {' or '.join(narrow)} values." if narrow else None


def _contradiction(test: NodeTest, side: Side) -> str | None:
    """Stored data that does not fit its own model is wrong whatever a runtime does."""
    for data_set in test.data_sets:
        values = list(data_set.inputs.values()) if side == "input" else data_set.outputs
        for value, declaration in zip(values, declared(test.model, side), strict=False):
            if isinstance(value, np.ndarray) and (misfit := _misfit(value, declaration.type.tensor_type)):
                return f"The stored {side} '{declaration.name}' {misfit} that the test's own model declares."
    return None


def _misfit(value: NDArray[Any], declaration: onnx.TypeProto.Tensor) -> str | None:
    element = declaration.elem_type
    if element and element in _NUMPY_TYPES and value.dtype != onnx.helper.tensor_dtype_to_np_dtype(element):
        return f"is {value.dtype.name}, not the {type_name(element)}"
    dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in declaration.shape.dim]
    fits = len(dims) == value.ndim and all(dim in (None, n) for dim, n in zip(dims, value.shape, strict=True))
    if declaration.HasField("shape") and not fits:
        return f"has shape {list(value.shape)}, not the {dims}"
    return None


def _random_op(test: NodeTest) -> str | None:
    for node in all_nodes(test.model.graph):
        if node.op_type in _RANDOM_OPS:
            return node.op_type
        if node.op_type == "Dropout" and any(_drops(node, feed) for feed in test.feeds):
            return "Dropout in training mode"
    return None


def _drops(node: onnx.NodeProto, feed: dict[str, Datum]) -> bool:
    ratio, training = [*node.input[1:3], "", ""][:2]
    return bool(training) and all(np.any(np.asarray(feed.get(name, 1))) for name in (ratio, training))
