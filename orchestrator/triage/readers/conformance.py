"""The JSON that `integrate conformance` prints. Its failures come with a diagnosis."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import FiniteFloat, ValidationError

from orchestrator.conformance.gaps import KernelGap
from orchestrator.errors import UsageError
from orchestrator.failure_kinds import Category
from orchestrator.files import MEGABYTE, read_document
from orchestrator.triage import symptoms
from orchestrator.triage.hit import Hit, failed_test
from orchestrator.values import Value

_MAX_SIZE = 50 * MEGABYTE
_SYMPTOMS = (
    symptoms.NO_KERNEL,
    symptoms.NEW_OPSET,
    symptoms.WRONG_VALUES,
    symptoms.WRONG_SHAPE,
    symptoms.BAD_DATA,
    symptoms.CRASH,
    symptoms.TIMEOUT,
    symptoms.UNEXPLAINED,
)
_SHOWS_AS = dict.fromkeys(
    ("onnx-test-data", "onnx-function-body", "tolerance", "nondeterministic", "disagreement"),
    Category.NUMERIC_MISMATCH,
)


class Result(Value):
    test: str
    outcome: str
    cause: str | None = None
    suggested_atol: FiniteFloat | None = None
    op: str | None = None
    evidence: str | None = None
    category: str | None = None
    kernel: KernelGap | None = None


class _Report(Value):
    results: tuple[Result, ...]


def read_file(path: Path) -> Iterator[tuple[Hit, Result | None]]:
    try:
        report = _Report.model_validate_json(read_document(path, _MAX_SIZE).text.encode("utf-8", "replace"))
    except (ValidationError, UsageError):
        yield failed_test(None, [f"{path.name} is not the output of `integrate conformance --json`."]), None
        return
    for result in report.results:
        if result.outcome == "fail":
            found = failed_test(result.test, (result.evidence or "").splitlines(), suite="onnx")
            symptom = _symptom(result, found.symptom)
            symptom = replace(symptom, subject=result.kernel.op) if result.kernel else symptom
            yield replace(found, symptom=symptom, op=result.op, reader="conformance"), result


def _symptom(result: Result, seen: symptoms.Symptom) -> symptoms.Symptom:
    category = result.category or (
        seen.category if seen.explains else _SHOWS_AS.get(result.cause or "", result.cause)
    )
    if category == seen.category:
        return seen
    symptom = next((known for known in _SYMPTOMS if known.category == category), symptoms.UNEXPLAINED)
    return symptom if result.evidence else symptom.saying(f"Diagnosed as {result.cause or 'undecided'}.")
