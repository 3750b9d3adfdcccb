"""What is new since an earlier run, which is read from the JSON that it printed."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from orchestrator.conformance.model import Result
from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, read_document
from orchestrator.values import Value

_MAX_SIZE = 50 * MEGABYTE


class _Onnx(Value):
    commit: str


class _Result(Value):
    test: str
    outcome: str
    cause: str | None = None


class EarlierRun(Value):
    onnx: _Onnx
    results: tuple[_Result, ...]


class News(Value):
    onnx_commit: str | None
    """That of the earlier run. None if there was none."""
    new: tuple[str, ...]
    """Tests that fail now and did not, or that fail for another cause."""
    newly_untestable: tuple[str, ...]
    fixed: tuple[str, ...]
    no_longer_run: tuple[str, ...]
    """They failed, and are now removed, skipped or not chosen."""
    still_failing: tuple[str, ...]


def read_earlier_run(path: Path) -> EarlierRun | None:
    """None if there is no such file, as on a scheduled job's first day."""
    if not path.exists():
        return None
    try:
        return EarlierRun.model_validate_json(read_document(path, _MAX_SIZE).text.encode("utf-8", "replace"))
    except ValidationError:
        raise UsageError(
            f"{path} is not the output of `integrate conformance --json`.",
            "Give --since such a file, and send this run's output to another. Delete it to start afresh.",
        ) from None


def news_since(earlier: EarlierRun | None, results: Sequence[Result]) -> News:
    before = {it.test: it.cause for it in (earlier.results if earlier else ()) if it.outcome == "fail"}
    ran = {it.test: it for it in results if it.outcome != "skipped"}
    failing = [it for it in ran.values() if it.outcome == "fail"]
    known = {it.test: None for it in failing if it.test in before and before[it.test] == it.cause}
    return News(
        onnx_commit=earlier.onnx.commit if earlier else None,
        new=tuple(it.test for it in failing if it.test not in known and not it.untestable),
        newly_untestable=tuple(it.test for it in failing if it.test not in known and it.untestable),
        fixed=tuple(test for test in before if test in ran and ran[test].outcome == "pass"),
        no_longer_run=tuple(test for test in before if test not in ran),
        still_failing=tuple(known),
    )
