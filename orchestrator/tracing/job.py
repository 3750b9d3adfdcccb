"""Traces the failures of one conformance run. Whatever goes wrong here, the run keeps its results."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial

from orchestrator.conformance.filters import skipped_tests
from orchestrator.conformance.job import Report
from orchestrator.conformance.jsonc import Jsonc
from orchestrator.conformance.model import Cause, Result
from orchestrator.conformance.projectfiles import read_committed, read_project_file
from orchestrator.conformance.provenance import short_name
from orchestrator.errors import ServiceError
from orchestrator.failure_kinds import Owner
from orchestrator.git import GitError, Snapshot
from orchestrator.processes import DEADLINE_VARIABLE
from orchestrator.project import Project
from orchestrator.tracing.model import Findings, LastChange, Suspect, Trace
from orchestrator.tracing.scripts import Scripts
from orchestrator.tracing.search import Files, Search
from orchestrator.tracing.trials import Trials
from orchestrator.upstream.cases.building import InstalledOnnx
from orchestrator.upstream.cases.history import (
    SHALLOW,
    GapError,
    History,
    Version,
    split_at_picks,
)
from orchestrator.upstream.cases.loading import CaseLoader
from orchestrator.upstream.cases.versions import NODE_DATA
from orchestrator.upstream.refs import main_commit
from orchestrator.upstream.trust import may_run
from orchestrator.words import counted

log = logging.getLogger(__name__)

NO_MAIN = "The clone of onnx has no branch main, so no fix was looked for. Fetch it there."
NOT_RUN = "The test scripts of a pull request or fork were not run. Leave out --dry-run to run them."
_TIME_LIMIT_MINUTES = 10
_TESTS_PER_READ = 50


@dataclass(frozen=True)
class Traced:
    traces: Mapping[str, Trace]
    """Of each failing test."""
    findings: Findings
    hidden: Sequence[Result]
    """Failures of tests whose skips the branch has added."""


def trace_failures(
    report: Report, loader: CaseLoader, project: Project | None = None, *, asked: bool = False
) -> Traced:
    """Only if `asked` does it run the test scripts of a pull request or a fork."""
    failures = [result for result in report.results if result.outcome == "fail"]
    tracer = _Tracer(report, loader, asked=asked)
    hidden: list[Result] = []
    with tracer.noting_gaps():
        hidden = [
            result.model_copy(update={"evidence": f"The branch skips it. {result.evidence}"})
            for result in _run_newly_skipped(report, project)
            if _may_be_onnx_bug(result) or result.cause is Cause.UNSUPPORTED_OPSET
        ]
    failures += hidden
    skips_unchecked = bool(tracer.gaps)
    tracer.traces = {result.test: Trace() for result in failures}
    if failures:
        log.info("Tracing %s through onnx's history", counted(len(failures), "failure"))
        with tracer.noting_gaps():
            tracer.find_fixes([result for result in failures if _may_be_onnx_bug(result)])
        with tracer.noting_gaps():
            tracer.find_changes(sorted(failures, key=lambda result: not _may_be_onnx_bug(result)))
    suspects = tuple(
        Suspect(**result.model_dump(include={"test", "op", "cause", "owner", "evidence"}), trace=trace)
        for result, trace in zip(failures, tracer.traces.values(), strict=True)
        if _may_be_onnx_bug(result)
    )
    outcomes = Counter(result.outcome for result in report.results)
    causes = Counter(result.cause for result in failures)
    changed = defaultdict(list)
    for test, trace in tracer.traces.items():
        changed[trace.changed_by].append(test)
    findings = Findings(
        suspects=suspects,
        changes=tuple(
            LastChange(commit=commit, tests=tuple(tests)) for commit, tests in changed.items() if commit
        ),
        passed=outcomes["pass"],
        skipped=outcomes["skipped"],
        too_new=causes[Cause.UNSUPPORTED_OPSET],
        untestable=causes[Cause.ENVIRONMENT],
        other_failures=sum(result.owner is Owner.RUNTIME for result in failures),
        skips_unchecked=skips_unchecked,
        main=tracer.main,
        gaps=tuple(dict.fromkeys(tracer.gaps)),
        coverage=tuple(op for op in report.coverage if op.changed),
    )
    return Traced(tracer.traces, findings, hidden)


def _seconds_to_spend() -> float:
    """A pipeline that times out loses its results, so tracing takes at most half of what is left."""
    deadline = os.environ.get(DEADLINE_VARIABLE, "")
    left = int(deadline) - time.time() if deadline.isdecimal() else float("inf")
    return min(_TIME_LIMIT_MINUTES * 60, left / 2)


def _may_be_onnx_bug(result: Result) -> bool:
    return result.owner in (Owner.ONNX, Owner.BOTH)


class _Tracer:
    def __init__(self, report: Report, loader: CaseLoader, *, asked: bool) -> None:
        self._asked = asked
        self.traces: dict[str, Trace] = {}
        self.gaps: list[str] = []
        self.main: str | None = None
        self._report, self._loader, self._tested = report, loader, report.onnx.commit
        self._history = History(loader.upstream.repository)
        self._trials = Trials(report.runner.workers, report.runtime, report.runner.tolerance_of)
        self._deadline = time.monotonic() + _seconds_to_spend()

    @contextmanager
    def noting_gaps(self) -> Iterator[None]:
        try:
            yield
        except GapError as gap:
            self.gaps.append(str(gap))
        except Exception as error:
            # The error itself may name local paths, so it stays out of what is published.
            log.warning("Tracing failed: %s", error)
            log.debug("Where it failed:", exc_info=True)
            reason = "git cannot read onnx's history" if isinstance(error, GitError) else "of a fault"
            self.gaps.append(f"Tracing stopped early, because {reason}. The run's log says more.")

    def find_changes(self, failures: Sequence[Result]) -> None:
        stored = self._stored_versions(failures, self._tested, None)
        scripted = self._script_versions(failures, self._tested, None)
        for result in self._preloading(failures, stored):
            with self.noting_gaps():
                found = self._search(result).changed_by(
                    [*stored[result.test], *scripted[result.test]],
                    rounding_counts=result.cause is Cause.TOLERANCE,
                )
                self.traces[result.test] = self.traces[result.test].model_copy(update={"changed_by": found})

    def find_fixes(self, failures: Sequence[Result]) -> None:
        if not failures:
            return
        main, tested, repository = self._find_main(), self._tested, self._history.repository
        if repository.merge_base(tested, main) is None:
            raise GapError(SHALLOW)
        order = repository.run("rev-list", "--first-parent", "--reverse", main, f"^{tested}", "--").split()
        stored = self._stored_versions(failures, main, tested)
        stored_on_branch = self._stored_versions(failures, tested, main)
        scripted = self._script_versions(failures, main, tested)
        scripted_on_branch = self._script_versions(failures, tested, main)
        for result in self._preloading(failures, stored):
            with self.noting_gaps():
                [test] = self._report.runner.suite.tests([result.test])
                picked, ahead = split_at_picks(stored[test.name], stored_on_branch[test.name])
                also_picked, further = split_at_picks(scripted[test.name], scripted_on_branch[test.name])
                trace = self._search(result).fix(test.files, [*ahead, *further])
                self.traces[test.name] = trace.model_copy(
                    update={
                        "fix_position": order.index(trace.fixed_by.commit) if trace.fixed_by else 0,
                        "already_picked": tuple(version.edit.commit for version in (*picked, *also_picked)),
                    }
                )

    def _find_main(self) -> str:
        try:
            self._loader.upstream.refresh()
        except ServiceError as error:
            log.warning("%s", error)
            self.gaps.append("onnx could not be fetched, so its newest fixes may be missing. Run it again.")
        self.main = main_commit(self._loader.upstream)
        if self.main is None:
            raise GapError(NO_MAIN)
        return self.main

    def _stored_versions(
        self, failures: Sequence[Result], tip: str, without: str | None
    ) -> dict[str, list[Version]]:
        folders = {result.test: [f"{NODE_DATA}/{result.test}"] for result in failures}
        versions = self._history.versions(tip, [without], folders, stored=True)
        return {test: [version for version in found if version.after] for test, found in versions.items()}

    def _script_versions(
        self, failures: Sequence[Result], tip: str, without: str | None
    ) -> dict[str, list[Version]]:
        """Those since onnx stopped storing its tests."""
        if self._history.stores_tests(tip):
            return {result.test: [] for result in failures}
        sources = {result.test: self._scripts.sources(result.test, tip) for result in failures}
        versions = self._history.versions(tip, [without, self._history.removal(tip)], sources, stored=False)
        return {
            test: [version for version in found if self._scripts.differ(test, version.before, version.after)]
            for test, found in versions.items()
        }

    def _preloading(
        self, failures: Sequence[Result], stored: Mapping[str, list[Version]]
    ) -> Iterator[Result]:
        for start in range(0, len(failures), _TESTS_PER_READ):
            batch = failures[start : start + _TESTS_PER_READ]
            self._history.preload(version for result in batch for version in stored[result.test])
            yield from batch

    def _search(self, result: Result) -> Search:
        return Search(result.test, partial(self._files, result), partial(self._trials.outcome, result.test))

    def _files(self, result: Result, version: Version) -> Sequence[Files] | None:
        if time.monotonic() > self._deadline:
            raise GapError("Tracing ran out of time. Another run goes further.")
        if version.is_stored:
            return self._history.case_files(version)
        # A build takes seconds, which is not spent on the runtime's own failures.
        if not _may_be_onnx_bug(result) or version.edit.parent is None:
            return None
        commit = version.edit.commit.commit
        if not may_run(self._loader.upstream, commit, asked=self._asked):
            self.gaps.append(NOT_RUN)
            return None
        return self._scripts.build(result.test, [version.edit.parent, commit])

    @cached_property
    def _scripts(self) -> Scripts:
        builder = self._loader.builder_of(self._report.onnx)
        wheels = [builder, InstalledOnnx.own()] if builder else [InstalledOnnx.own()]
        return Scripts(self._loader.upstream, self._history, self._report.runner.suite, self._tested, wheels)


def _run_newly_skipped(report: Report, project: Project | None) -> list[Result]:
    """Runs the tests whose skips the branch has added. A skip gets CI green, and fixes nothing in ONNX."""
    names = [result.test for result in report.results if result.outcome == "skipped"]
    if project is None or not names:
        return []
    rules = project.playbook.conformance.on_provider(short_name(report.tested.provider).lower())
    if rules.filters is None or (now := read_project_file(project.repository, rules.filters)) is None:
        return []
    at_fork = read_committed(Snapshot(project.repository, project.fork_point()), rules.filters)
    skipped, skipped_before = (
        skipped_tests(rules, filters, names, report.runtime.bits, lambda: report.runner.suite.newest_opset)
        for filters in (now.content, Jsonc(rules.filters, at_fork.text) if at_fork else None)
    )
    return report.runner.run(sorted(skipped.keys() - skipped_before.keys()))
