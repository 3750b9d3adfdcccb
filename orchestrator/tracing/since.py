"""What is new since an earlier run, which is read from the JSON that it printed."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from orchestrator.conformance.model import Result
from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, read_document
from orchestrator.values import Value

_MAX_SIZE = 50 * MEGABYTE
_MAX_VALUES = 5_000_000
"""More than a run of that size has. An empty list takes twenty times as much in memory as in the file."""


class _Result(NamedTuple):
    test: str
    outcome: str
    cause: str | None


@dataclass(frozen=True)
class EarlierRun:
    onnx_commit: str
    failures: Mapping[str, str | None]
    """The cause of each test that failed."""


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
    text = read_document(path, _MAX_SIZE).text
    if text.count(",") + text.count("[") > _MAX_VALUES:
        raise _refusal(path, "it holds too many values")
    try:
        run = json.loads(text, object_hook=_needed_part)
    except json.JSONDecodeError as error:
        problem = f"it is not valid JSON at line {error.lineno}" if text.strip() else "it is empty"
        raise _refusal(path, problem) from None
    except (ValueError, RecursionError):
        raise _refusal(path, "it is nested too deeply, or holds a number that is too long") from None
    match run:
        case {"onnx": {"commit": str(commit)}, "results": list(results)}:
            for number, result in enumerate(results, 1):
                if not isinstance(result, _Result):
                    raise _refusal(path, f"result {number} has no valid 'test', 'outcome' or 'cause'")
            return EarlierRun(commit, {test: cause for test, outcome, cause in results if outcome == "fail"})
    raise _refusal(path, "it lacks 'onnx.commit' or the list 'results'")


def _refusal(path: Path, problem: str) -> UsageError:
    return UsageError(
        f"{path} is not the output of `integrate conformance --json`: {problem}.",
        "Give --since such a file, and send this run's output to another. Delete it to start afresh.",
    )


def _needed_part(fields: dict[str, Any]) -> object:
    """Each object is cut down as soon as it is parsed. Whole, they take many times the file's size."""
    test, outcome, cause = fields.get("test"), fields.get("outcome"), fields.get("cause")
    if isinstance(test, str) and outcome in ("pass", "fail", "skipped") and isinstance(cause, str | None):
        return _Result(test, sys.intern(outcome), cause and sys.intern(cause))
    return {key: fields[key] for key in ("onnx", "commit", "results") if key in fields} or None


def news_since(earlier: EarlierRun | None, results: Sequence[Result]) -> News:
    before = earlier.failures if earlier else {}
    ran = {result.test: result for result in results if result.outcome != "skipped"}
    failing = {test: result for test, result in ran.items() if result.outcome == "fail"}
    known = {test: None for test, now in failing.items() if test in before and before[test] == now.cause}
    new = [result for test, result in failing.items() if test not in known]
    return News(
        onnx_commit=earlier.onnx_commit if earlier else None,
        new=tuple(result.test for result in new if not result.untestable),
        newly_untestable=tuple(result.test for result in new if result.untestable),
        fixed=tuple(test for test in before if test in ran and ran[test].outcome == "pass"),
        no_longer_run=tuple(test for test in before if test not in ran),
        still_failing=tuple(known),
    )
