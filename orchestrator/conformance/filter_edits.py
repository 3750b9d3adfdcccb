"""Plans the tolerances and skips that `--write` and `integrate defer` add to the project's files."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from orchestrator.conformance.cpp_skips import CppSkips, fails_in_cpp
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import Cause, FilterEdit, Result
from orchestrator.conformance.projectfiles import ProjectFile, SavedFile
from orchestrator.conformance.settings import Settings
from orchestrator.errors import UsageError
from orchestrator.files import read_document, write_atomically
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.redaction import printable
from orchestrator.words import clip

_ATOL_TABLE = "atol_overrides"
_LONGEST_REASON = 240
# Any other failure shows nothing about another device, which keeps running the test.
_ON_EVERY_DEVICE = {
    Cause.TEST_DATA, Cause.FUNCTION_BODY, Cause.MISSING_KERNEL, Cause.NONDETERMINISTIC, Cause.ENVIRONMENT,
}  # fmt: skip


@dataclass(frozen=True)
class WritePlan:
    edits: list[FilterEdit] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    """Tests that fail only on this build or machine, or on a provider that has no list."""
    files: dict[SavedFile, bytes] = field(default_factory=dict)
    """Each file as it was read, and as it is to be."""

    def apply(self) -> None:
        for file in self.files:
            if read_document(file.location, default=file.saved.encoding) != file.saved:
                raise UsageError(
                    f"{file.path} was changed while the tests ran, so nothing was written.",
                    "Run the same command again.",
                )
        for file, content in self.files.items():
            write_atomically(file.location, content)


def plan_edits(
    failures: Sequence[Result], skipped: Collection[str], settings: Settings, version: str, provider: str
) -> WritePlan:
    """`failures` fail under the project's tolerances. The filter file already covers those in `skipped`."""
    rules, filters, overrides = settings.rules, settings.filters, settings.overrides
    assert filters
    edits, left_alone, for_cpp = [], [], []
    skips: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for result in failures:
        test, reason = result.test, _reason(result, version)
        place = _place(result, rules, provider)
        if test in skipped:
            for_cpp.append(result)
        elif overrides and result.needed_atol is not None:  # the C++ runner reads this file too
            edits.append(
                FilterEdit(test=test, path=overrides.path, reason=reason, atol=result.suggested_atol)
            )
        elif place is None:
            left_alone.append(test)
            for_cpp.append(result)
        else:
            pattern = _anchored(test, place[1])
            edits.append(FilterEdit(test=test, path=filters.path, reason=reason, pattern=pattern))
            skips[place[0]].append((json.dumps(pattern), reason))
            for_cpp.append(result)
    files: dict[SavedFile, bytes] = {}
    content = filters.content
    for name, items in skips.items():
        content = _extended(content, name, "[]", items, filters.saved.newline)
        files[filters] = content.text.encode("utf-8", "replace")
    if overrides and (tolerances := [edit for edit in edits if edit.atol]):
        files[overrides] = _with_tolerances(overrides, tolerances).text.encode("utf-8", "replace")
    edits.sort(key=lambda edit: edit.atol is None)
    in_cpp = _plan_cpp(for_cpp, settings, version, provider)
    left_alone = [test for test in left_alone if all(edit.test != test for edit in in_cpp.edits)]
    return WritePlan([*edits, *in_cpp.edits], left_alone, files | in_cpp.files)


def _place(result: Result, rules: ConformanceRules, provider: str) -> tuple[str, Sequence[str]] | None:
    """The list and the devices for its skip. None if any skip would hide the test where it passes."""
    if result.local:
        return None
    if result.cause in _ON_EVERY_DEVICE:
        return rules.skip_lists[0], rules.devices
    own = rules.on_provider(provider)
    place = own.skip_lists[0], own.devices[:1]
    is_the_cpus = place == (rules.skip_lists[0], rules.devices[:1])
    return None if is_the_cpus and provider != "cpu" else place


def _plan_cpp(failures: Sequence[Result], settings: Settings, version: str, provider: str) -> WritePlan:
    if (file := settings.cpp) is None:
        return WritePlan()
    listed = settings.skipped_in_cpp(provider)
    reasons: dict[str | None, dict[str, str]] = defaultdict(dict)
    for result in failures:
        if result.test not in listed and fails_in_cpp(result, has_overrides=settings.overrides is not None):
            scope = None if provider == "cpu" or result.cause in _ON_EVERY_DEVICE else provider
            if scope is None or scope in settings.rules.provider:
                reasons[scope][result.test] = _reason(result, version)
    text, edits = file.saved.text, []
    for scope, by_test in reasons.items():
        if insertion := CppSkips(file.path, text).insertion(by_test, scope):
            text = insertion.into(text, file.saved.newline)
            edits += [FilterEdit(test=test, path=file.path, reason=why) for test, why in by_test.items()]
    return WritePlan(edits, files={file: file.saved.encode(text)} if edits else {})


def _reason(result: Result, version: str) -> str:
    return as_comment(f"onnx {version}, {result.cause}: {result.evidence}")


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
