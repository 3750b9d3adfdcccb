"""Plans the tolerances and skips that `--write` and `integrate defer` add to the project's files."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import Cause, FilterEdit, Result
from orchestrator.conformance.projectfiles import ProjectFile
from orchestrator.errors import UsageError
from orchestrator.files import ANSI, read_document, write_atomically
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.redaction import printable
from orchestrator.words import clip

_ATOL_TABLE = "atol_overrides"
_LONGEST_REASON = 240
# A failure of the CPU's kernel shows nothing about another device, which keeps running the test.
_ON_EVERY_DEVICE = {
    Cause.TEST_DATA, Cause.FUNCTION_BODY, Cause.MISSING_KERNEL, Cause.NONDETERMINISTIC, Cause.ENVIRONMENT,
}  # fmt: skip


@dataclass(frozen=True)
class WritePlan:
    edits: list[FilterEdit] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """Tests that fail only on this runtime build or machine."""
    files: dict[ProjectFile, Jsonc] = field(default_factory=dict)
    """Each file as it was read, and as it is to be."""

    def apply(self) -> None:
        for file in self.files:
            if read_document(file.location, default=ANSI) != file.saved:
                raise UsageError(
                    f"{file.content.path} was changed while the tests ran, so nothing was written.",
                    "Run the same command again.",
                )
        for file, content in self.files.items():
            write_atomically(file.location, content.text.encode("utf-8", "replace"))


def plan_edits(
    failures: Sequence[Result],
    rules: ConformanceRules,
    filters: ProjectFile,
    overrides: ProjectFile | None,
    version: str,
) -> WritePlan:
    """`failures` are the tests that fail under the project's present skips and tolerances."""
    tolerances, skips = [], []
    for result in (result for result in failures if not result.local):
        reason = as_comment(f"onnx {version}, {result.cause}: {result.evidence}")
        if overrides is None or result.needed_atol is None:
            pattern = _anchored(result.test, rules.devices[: None if result.cause in _ON_EVERY_DEVICE else 1])
            skips.append(
                FilterEdit(test=result.test, path=filters.content.path, reason=reason, pattern=pattern)
            )
        else:
            path = overrides.content.path
            tolerances.append(
                FilterEdit(test=result.test, path=path, reason=reason, atol=result.suggested_atol)
            )
    files = {}
    if skips:
        items = [(json.dumps(skip.pattern), skip.reason) for skip in skips]
        files[filters] = _extended(filters.content, rules.skip_lists[0], "[]", items, filters.saved.newline)
    if tolerances and overrides:
        files[overrides] = _with_tolerances(overrides, tolerances)
    return WritePlan([*tolerances, *skips], [result.test for result in failures if result.local], files)


def with_exact_skips(
    filters: Jsonc, rules: ConformanceRules, comments: Mapping[str, str], newline: str
) -> Jsonc:
    """Skips these tests on every device. `comments` are by test."""
    items = [(json.dumps(_anchored(test, rules.devices)), comment) for test, comment in comments.items()]
    return _extended(filters, rules.skip_lists[0], "[]", items, newline)


def format_tolerance(atol: float) -> str:
    """As people write it: 1e-4."""
    return f"{Decimal(repr(atol)).normalize():e}".replace("e+", "e")


def as_comment(reason: str) -> str:
    """One line of ASCII, which every editor and loader leaves intact."""
    text = " ".join(printable(reason).split())
    return clip(text.encode("ascii", "replace").decode(), _LONGEST_REASON)


def _anchored(test: str, devices: Sequence[str]) -> str:
    """`^test_x$` would match nothing, since runners append the device, and `^test_x` too much."""
    name = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", test)
    device = f"({'|'.join(devices)})" if len(devices) > 1 else devices[0]
    return f"^{name}_{device}$"


def exactly_skipped(pattern: str, devices: Sequence[str]) -> str | None:
    """The test, if this is a pattern that `with_exact_skips` writes."""
    test = pattern.removeprefix("^").removesuffix(_anchored("", devices)[1:]).replace("\\", "")
    return test if _anchored(test, devices) == pattern else None


def _with_tolerances(overrides: ProjectFile, edits: Sequence[FilterEdit]) -> Jsonc:
    content, new = overrides.content, []
    for edit in edits:
        atol = format_tolerance(edit.atol or 0)
        table = content.root.member(_ATOL_TABLE)
        if entry := table and table.member(edit.test):
            content = content.replaced(entry, atol)
        else:
            new.append((f"{json.dumps(edit.test)}: {atol}", edit.reason))
    return _extended(content, _ATOL_TABLE, "{}", new, overrides.saved.newline) if new else content


def _extended(content: Jsonc, key: str, empty: str, items: list[tuple[str, str]], newline: str) -> Jsonc:
    if content.root.member(key) is None:
        content = content.appended(content.root, [(f"{json.dumps(key)}: {empty}", "")], newline)
    container = content.root.member(key)
    assert container
    return content.appended(container, items, newline)
