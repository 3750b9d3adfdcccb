"""The skips in the filter file that waited for this release, and whether their tests pass now."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from packaging.version import Version

from orchestrator.bump.reminders import waits_in
from orchestrator.cache import digest_of
from orchestrator.conformance.filters import Skip, read_skips
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.decide.model import Choice, UnskipDecision
from orchestrator.playbook.conformance import ConformanceRules
from orchestrator.predict.node_tests import NodeTests
from orchestrator.redaction import printable
from orchestrator.steps.protocol import Context
from orchestrator.upstream.trust import may_run
from orchestrator.words import clip, counted, series

_LONGEST_NAME = 40


class WaitingSkip(NamedTuple):
    skip: Skip
    comment: str


class Runs(NamedTuple):
    runtime: str = ""
    failures: Mapping[str, str] = {}
    """Why, by test."""
    not_run: str = ""
    """Why nothing ran, as a clause."""


def waiting_skips(
    filters: Jsonc, rules: ConformanceRules, version: Version, before: str
) -> list[WaitingSkip]:
    """A wait for "the next release" counts if the text from `before` the integration has it too."""
    lines = filters.text.split("\n")
    by_line = {skip.line: skip for skip in read_skips(filters, rules.skip_lists)}
    found: dict[int, WaitingSkip] = {}
    for index, awaited in waits_in(lines):
        if (lines[index].strip() in before) if awaited is None else (awaited <= version):
            # A comment on a line of its own is about the entry below it.
            entry = next((at for at in range(index, len(lines)) if not _is_comment(lines[at])), index)
            if skip := by_line.get(entry + 1):
                found.setdefault(skip.line, WaitingSkip(skip, lines[index].partition("//")[2].strip()))
    return list(found.values())


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("//")


def unskip_decisions(context: Context, tests: NodeTests, python: str | None) -> Iterator[UnskipDecision]:
    project, rules = context.project, tests.playbook.conformance
    if tests.filters is None:
        return
    before = project.state_of(context.branch, tests.tree.commit).fork.text(tests.filters.path) or ""
    waiting = waiting_skips(tests.filters, rules, Version(context.new.final_version), before)
    if not waiting:
        return
    names = [] if tests.why_unknown() else tests.names
    on_cpu = {f"{name}_{rules.devices[0]}": name for name in names}
    matched = {it.skip.line: [on_cpu[run] for run in it.skip.pattern.among(on_cpu)] for it in waiting}
    runs = _run(
        context, tests, sorted({name for its_names in matched.values() for name in its_names}), python
    )
    decisions = (decision_on(it, matched[it.skip.line], runs) for it in waiting)
    yield from {decision.id: decision for decision in decisions}.values()


def decision_on(waiting: WaitingSkip, tests: Sequence[str], runs: Runs) -> UnskipDecision:
    pattern = waiting.skip.pattern.text
    failing = [test for test in tests if test in runs.failures]
    suggested = None
    if runs.not_run:
        outcome = f"No test ran: {runs.not_run}."
    elif not tests:
        outcome = "It matches no node test on the CPU, so none was seen to pass."
    elif failing:
        outcome = (
            f"Not passing: {series(failing, 2)}. Why: {clip(runs.failures[failing[0]], 200).rstrip('.')}."
        )
    else:
        outcome = f"{counted(len(tests), 'test')} passed on the CPU of onnxruntime {runs.runtime}."
        suggested = Choice.UNSKIP
    comment = f" Its comment: {clip(printable(waiting.comment), 160)}" if waiting.comment else ""
    return UnskipDecision(
        id=_id_of(pattern),
        kind="test",
        subject=tests[0] if len(tests) == 1 else printable(pattern),
        choices=(Choice.UNSKIP,),
        suggested=suggested,
        evidence=f"{outcome}\nThe skip waited for this release.{comment}",
        pattern=pattern,
    )


def _id_of(pattern: str) -> str:
    """A pattern that is more than the start of a name gets a digest, so that no two share an id."""
    bare = pattern.removeprefix("^")
    name = "".join(re.findall(r"^\w*", bare, re.ASCII))[:_LONGEST_NAME]
    is_whole = pattern == f"^{name}"
    return f"skipped-{name}" if is_whole else f"skipped-{name.rstrip('_')}-{digest_of(pattern)[:4]}"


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

    runtime = ReleasedRuntime.beside(tests.tree, tests.playbook.conformance, python)
    try:
        with Workers(runtime.interpreter, 1, TIMEOUT_SECONDS) as workers:
            version = str(workers.runtime.workers[0].about()["version"])
            results = NodeRunner(Suite(tests.data), workers, runtime.tolerance_of, None).run(names)
    except StartError:
        return Runs(not_run="onnxruntime does not start. Install the [onnxruntime] extra, or pass --python")
    failures = {result.test: result.evidence for result in results if result.outcome != "pass"}
    # That runtime may have a kernel which the checkout lacks.
    failures |= {test: gaps[0].reason for test, gaps in tests.gaps(names).items()}
    return Runs(version, failures)
