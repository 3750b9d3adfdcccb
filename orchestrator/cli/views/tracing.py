"""What `integrate conformance` adds for ONNX: commits, the answer, reproductions and news."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.blocks.model import GAP, Block, Bullets, Line, Section
from orchestrator.blocks.text import lines, names, phrase
from orchestrator.blocks.view import Priority, View
from orchestrator.conformance.job import Report
from orchestrator.tracing.answer import Answer, NodeRun, answer
from orchestrator.tracing.job import Traced
from orchestrator.tracing.model import Trace
from orchestrator.tracing.repro import SCRIPT
from orchestrator.tracing.since import News
from orchestrator.upstream.commits import TracedCommit
from orchestrator.words import counted


@dataclass(frozen=True)
class ForOnnx:
    """Each part is None unless its option was given."""

    report: Report
    traced: Traced | None
    reproductions: Mapping[str, Path] | None
    news: News | None

    @property
    def answer(self) -> Answer | None:
        if self.traced is None:
            return None
        return answer(self.report.onnx, [NodeRun(self.report.tested, self.traced.findings)])

    @property
    def next_step(self) -> str:
        if self.news and not self.news.new:
            return "nothing: no failure is new."
        given = self.answer
        if given and given.verdict == "no-go" and not self.report.plan:
            attach = "the reproductions" if self.reproductions else "what --repro DIR writes"
            return f"send ONNX's release manager this answer, with {attach}."
        return ""

    def added_to(self, payload: dict[str, Any]) -> dict[str, Any]:
        for result in payload["results"]:
            if self.traced:
                trace = self.traced.traces.get(result["test"], Trace())
                result.update(trace.model_dump(mode="json", exclude={"fix_position"}))
            if self.reproductions is not None:
                folder = self.reproductions.get(result["test"])
                result["repro"] = str(folder) if folder else None
        parts = {"answer": self.answer, "findings": self.traced and self.traced.findings, "since": self.news}
        return payload | {key: part.model_dump(mode="json") for key, part in parts.items() if part}

    def blocks(self, view: View, *, dry_run: bool) -> Iterator[Block]:
        if self.traced:
            yield _commits(self.traced, view)
        if self.news:
            yield _news(self.news, view.limits.get(Priority.WORK))
        if self.reproductions:
            example = next(iter(self.reproductions.values()))
            written = counted(len(self.reproductions), "reproduction")
            yield GAP
            yield f"{'Would write' if dry_run else 'Wrote'} {written}. Python runs each one, such as:"
            yield Line(f"  {example / SCRIPT}")
        if given := self.answer:
            yield from given.in_full(view)


def _commits(traced: Traced, view: View) -> Block:
    groups: dict[tuple[TracedCommit | None, TracedCommit | None], list[str]] = defaultdict(list)
    suspects = [suspect.test for suspect in traced.findings.suspects]
    for test in dict.fromkeys([*suspects, *traced.traces]):
        trace = traced.traces[test]
        if trace.changed_by or trace.fixed_by:
            groups[trace.changed_by, trace.fixed_by].append(test)
    most_tests = view.limits.get(Priority.TESTS)
    entries = [
        lines([names(tests, most_tests), _said("changed by", changed), _said("fixed by", fixed)])
        for (changed, fixed), tests in view.take([*groups.items()], Priority.CAUSES, "traced change")
    ]
    return Section("The onnx commits behind the failures", [Bullets(entries)])


def _said(verb: str, commit: TracedCommit | None) -> str:
    if commit is None:
        return ""
    return phrase("{} {}", verb if commit.confirmed else f"perhaps {verb}", commit.text)


def _news(news: News, most: int | None) -> Block:
    kinds = {
        "New failures": news.new,
        "Newly untestable on this runtime": news.newly_untestable,
        "Fixed": news.fixed,
        "No longer run": news.no_longer_run,
    }
    entries = [
        phrase(f"{kind} ({len(tests):,}): {{}}", names(tests, most)) for kind, tests in kinds.items() if tests
    ]
    blocks: list[Block] = [Bullets(entries) if entries else "Nothing is new."]
    if news.still_failing:
        blocks.append(f"Failing as before: {counted(len(news.still_failing), 'test')}.")
    title = f"Since the run at {news.onnx_commit[:10]}" if news.onnx_commit else "There is no earlier run"
    return Section(title, blocks)
