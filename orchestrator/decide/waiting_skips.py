"""The skips in the filter file that waited for this release, and whether their tests pass now."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from orchestrator.bump.reminders import waits_in
from orchestrator.cache import digest_of
from orchestrator.conformance.filters import Pattern, read_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.decide.model import Choice, UnskipDecision, as_sentence
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.predict.node_tests import NodeTests
from orchestrator.redaction import printable
from orchestrator.steps.protocol import Context
from orchestrator.upstream.trust import may_run
from orchestrator.words import clip, counted, series

_LONGEST_NAME = 16


class WaitingSkip(NamedTuple):
    pattern: Pattern
    comment: str
    heading: str = ""
    """The lines of a comment that counts the entries below it. Without them, it would point at others."""


class Runs(NamedTuple):
    runtime: str = ""
    failures: Mapping[str, str] = {}
    """Why, by test."""
    not_run: str = ""
    """Why nothing ran, as a clause."""
    is_newer: bool = False


def waiting_skips(before: Jsonc, rules: ConformanceRules, version: Version) -> list[WaitingSkip]:
    """`before` is the file at the fork point: once an entry is gone, its comment stands above another."""
    lines = before.text.split("\n")
    by_index = {skip.line - 1: skip.pattern for skip in read_skips(before, rules.skip_lists)}
    due = {index for index, awaited in waits_in(lines) if awaited is None or awaited <= version}
    found = []
    above: list[int] = []
    heading: list[int] = []
    for index, line in enumerate(lines):
        if _is_comment(line):
            above.append(index)
            continue
        # A comment on lines of its own is about the next entry, or about as many as it says.
        has_comment_above = not due.isdisjoint(above)
        if above or index not in due:
            heading = above if has_comment_above else []
        above = []
        if index in by_index and (has_comment_above or index in due):
            said = [lines[at] for at in heading if at in due][-1:] or [line]
            counted_by = "".join(f"{lines[at]}\n" for at in heading) if index in due else ""
            found.append(WaitingSkip(by_index[index], said[0].partition("//")[2].strip(), counted_by))
    return found


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def unskip_decisions(context: Context, tests: NodeTests, python: str | None) -> Iterator[UnskipDecision]:
    project, rules = context.project, tests.playbook.conformance
    fork = project.state_of(context.branch, tests.tree.commit).fork
    before = NodeTests(project.playbook, fork, project.upstream, context.old).filters
    if before is None or tests.filters is None:
        return
    waiting = waiting_skips(before, rules, Version(context.new.final_version))
    present = {skip.pattern.text for skip in read_skips(tests.filters, rules.skip_lists)} if waiting else ()
    by_pattern = {skip.pattern.text: skip for skip in waiting if skip.pattern.text in present}
    if not by_pattern:
        return
    on_cpu = {f"{name}_{rules.devices[0]}": name for name in ([] if tests.why_unknown() else tests.names)}
    matched = {text: [on_cpu[run] for run in skip.pattern.among(on_cpu)] for text, skip in by_pattern.items()}
    runs = _run(context, tests, sorted({name for names in matched.values() for name in names}), python)
    for text, skip in by_pattern.items():
        beside = [other.pattern.text for other in by_pattern.values() if other.heading == skip.heading]
        yield decision_on(skip, matched[text], runs, beside)


def decision_on(
    waiting: WaitingSkip, tests: Sequence[str], runs: Runs, beside: Sequence[str] = ()
) -> UnskipDecision:
    """`beside` are the patterns that are left under its heading."""
    pattern = waiting.pattern.text
    failing = [test for test in tests if test in runs.failures]
    suggested = None
    if runs.not_run:
        outcome = f"No test ran: {runs.not_run}."
    elif not tests:
        outcome = "It matches no node test on the CPU, so none was seen to pass."
    elif failing:
        outcome = f"Not passing: {series(failing, 2)}. Why: {as_sentence(runs.failures[failing[0]])}"
    else:
        outcome = f"{counted(len(tests), 'test')} passed on the CPU of onnxruntime {runs.runtime}."
        suggested = Choice.UNSKIP
        if runs.is_newer:
            outcome += " That runtime is newer than the checkout, which may still fail."
    comment = f" Its comment: {clip(printable(waiting.comment), 160)}" if waiting.comment else ""
    return UnskipDecision(
        id=_id_of(pattern),
        kind="test",
        subject=tests[0] if len(tests) == 1 else printable(pattern),
        choices=(Choice.UNSKIP,),
        suggested=suggested,
        evidence=f"{outcome}\nThe skip waited for this release.{comment}",
        pattern=pattern,
        heading=waiting.heading,
        under_heading=tuple(beside),
    )


def _id_of(pattern: str) -> str:
    """A pattern that is more than a short start of a name gets a digest, so that no two share an id."""
    first_word = re.sub(r"\W.*", "", pattern.removeprefix("^").removeprefix("test_"), flags=re.ASCII)
    name = first_word[:_LONGEST_NAME]
    is_whole = pattern == f"^test_{name}"
    return f"skipped-{name}" if is_whole else f"skipped-{name.rstrip('_')}-{digest_of(pattern)[:6]}"


def _run(context: Context, tests: NodeTests, names: Sequence[str], python: str | None) -> Runs:
    if why := tests.why_unknown():
        return Runs(not_run=why)
    if not names:
        return Runs()
    if not may_run(context.project.upstream, context.new.commit, asked=False):
        return Runs(not_run="the tests of a pull request or fork run only with `integrate conformance`")

    # These import onnx, which is slow.
    from orchestrator.conformance.pool import Workers
    from orchestrator.conformance.process import StartError
    from orchestrator.conformance.released import TIMEOUT_SECONDS, ReleasedRuntime
    from orchestrator.conformance.running import NodeRunner
    from orchestrator.conformance.suite import Suite

    runtime = ReleasedRuntime.for_checkout(tests.tree, tests.playbook.conformance, python)
    try:
        with Workers(runtime.interpreter, 1, TIMEOUT_SECONDS) as workers:
            runtime.version = str(workers.runtime.workers[0].about()["version"])
            results = NodeRunner(Suite(tests.data), workers, runtime.tolerance_of, None).run(names)
    except StartError:
        return Runs(not_run="onnxruntime does not start. Install the [onnxruntime] extra, or pass --python")
    failures = {result.test: result.evidence for result in results if result.outcome != "pass"}
    # That runtime may have a kernel which the checkout lacks.
    failures |= {test: gaps[0].reason for test, gaps in tests.gaps(names).items()}
    return Runs(runtime.version, failures, is_newer=(runtime.releases_ahead or 0) > 0)
