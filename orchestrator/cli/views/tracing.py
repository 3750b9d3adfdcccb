"""What `integrate conformance` adds for ONNX: commits, the answer, reproductions and news."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.blocks.model import Block, Bullets, Section
from orchestrator.blocks.text import lines, names, phrase
from orchestrator.cli import output
from orchestrator.cli.views.answer import show_answer
from orchestrator.cli.views.text import paragraph, show
from orchestrator.conformance.job import Report
from orchestrator.tracing.answer import Answer, NodeRun, answer
from orchestrator.tracing.job import Traced
from orchestrator.tracing.model import Trace
from orchestrator.tracing.repro import SCRIPT
from orchestrator.tracing.since import News
from orchestrator.upstream.commits import TracedCommit
from orchestrator.words import counted, shortened

_SHOWN = 8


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
        if (given := self.answer) and given.verdict == "no-go" and not self.report.plan:
            attach = "the reproductions" if self.reproductions else "what --repro DIR writes"
            return f"send ONNX's release manager this answer, with {attach}."
        return ""

    def added_to(self, payload: dict[str, Any]) -> dict[str, Any]:
        for result in payload["results"]:
            if self.traced:
                trace = self.traced.traces.get(result["test"], Trace())
                result.update(trace.model_dump(mode="json", exclude={"fix_position"}))
            if self.reproductions is not None:
                result["repro"] = (folder := self.reproductions.get(result["test"])) and str(folder)
        parts = {"answer": self.answer, "findings": self.traced and self.traced.findings, "since": self.news}
        return payload | {key: part.model_dump(mode="json") for key, part in parts.items() if part}

    def show(self, *, everything: bool, dry_run: bool) -> None:
        most = None if everything else _SHOWN
        if self.traced:
            show([_commits(self.traced, most)])
        if self.news:
            show([_news(self.news, most)])
        if self.reproductions:
            example = next(iter(self.reproductions.values()))
            written = counted(len(self.reproductions), "reproduction")
            output.say()
            paragraph(f"{'Would write' if dry_run else 'Wrote'} {written}. Python runs each one, such as:")
            output.say(f"  {example / SCRIPT}")
        if given := self.answer:
            show_answer(given, everything=everything, more="--all")


def _commits(traced: Traced, most: int | None) -> Block:
    groups: dict[tuple[TracedCommit | None, TracedCommit | None], list[str]] = defaultdict(list)
    for test in dict.fromkeys([*(it.test for it in traced.findings.suspects), *traced.traces]):
        groups[traced.traces[test].changed_by, traced.traces[test].fixed_by].append(test)
    entries = [
        lines([names(tests, most and 1), _said("changed by", changed), _said("fixed by", fixed)])
        for (changed, fixed), tests in groups.items()
        if changed or fixed
    ]
    return Section("The onnx commits behind the failures", [Bullets(shortened(entries, most and 2 * most))])


def _said(verb: str, commit: TracedCommit | None) -> str:
    return phrase(f"{'' if commit.confirmed else 'perhaps '}{verb} {{}}", commit.text) if commit else ""


def _news(news: News, most: int | None) -> Block:
    kinds = {
        "New failures": news.new,
        "Newly untestable on this runtime": news.newly_untestable,
        "Fixed": news.fixed,
        "No longer run": news.no_longer_run,
    }
    entries = [phrase(f"{kind} ({len(it):,}): {{}}", names(it, most)) for kind, it in kinds.items() if it]
    same = f"Failing as before: {counted(len(news.still_failing), 'test')}." if news.still_failing else ""
    title = f"Since the run at {news.onnx_commit[:10]}" if news.onnx_commit else "There is no earlier run"
    return Section(title, [Bullets(entries) if entries else "Nothing is new.", same])
