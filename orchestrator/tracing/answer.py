"""Go, no-go or not known yet, for one onnx commit. The issue, the terminal and the JSON all ask `answer`."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from orchestrator.blocks.model import GAP, Block, Bullets, Paragraph, Section, Tone
from orchestrator.blocks.text import Text, code, lines, names, phrase, prose
from orchestrator.blocks.view import Priority, View
from orchestrator.conformance.provenance import Provenance
from orchestrator.tracing.model import Findings, Suspect
from orchestrator.upstream.commits import TracedCommit, UpstreamCommit
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.values import Value
from orchestrator.words import counted, series

Verdict = Literal["go", "no-go", "not known yet"]
_NAMED = 3
_TONES: dict[Verdict, Tone] = {"go": "good", "no-go": "bad", "not known yet": "strong"}
_RUN_ALL = "Run all of its node tests, with `integrate conformance --trace`."


class Pick(UpstreamCommit):
    tests: tuple[str, ...]
    """Those that it was seen to fix."""
    changed_by: tuple[TracedCommit, ...] = ()
    """The commits that last changed those tests."""
    builds_on: tuple[UpstreamCommit, ...] = ()
    """Not in the list, and changed the same tests before it."""
    opset: str = ""

    def describe(self, number: int) -> Text:
        before = names([commit.commit[:10] for commit in self.builds_on], _NAMED)
        return lines(
            [
                phrase(f"({number}) {{}}", self.text),
                phrase("Fixes {}.", names(self.tests, _NAMED)),
                *map(_last_change, self.changed_by[:_NAMED]),
                phrase("It builds on {}, so it may not apply alone.", before) if before else "",
                f"By then the test has moved from {self.opset}." if self.opset else "",
            ]
        )


class Problem(Value):
    title: str
    tests: tuple[str, ...] = ()
    evidence: str = ""
    changed_by: TracedCommit | None = None
    possible_fixes: tuple[UpstreamCommit, ...] = ()
    already_picked: tuple[UpstreamCommit, ...] = ()
    fix_searched: bool = False

    def describe(self) -> Text:
        title = prose(self.title, 200)
        return lines(
            [
                phrase("{}: {}", title, names(self.tests, _NAMED)) if self.tests else title,
                prose(self.evidence, 300),
                _last_change(self.changed_by) if self.changed_by else "",
                *(phrase("Already picked: {}", commit.text) for commit in self.already_picked[-_NAMED:]),
                *(
                    phrase("Possible fix, not confirmed: {}", commit.text)
                    for commit in self.possible_fixes[:_NAMED]
                ),
                f"And {len(self.possible_fixes) - _NAMED} more." if self.possible_fixes[_NAMED:] else "",
                "" if self.fix_searched else "onnx's main was not searched for a fix.",
            ]
        )


def _last_change(commit: TracedCommit) -> Text:
    return phrase(f"Last {'changed' if commit.confirmed else 'touched'} by {{}}", commit.text)


class Answer(Value):
    verdict: Verdict
    reason: str
    onnx_version: str
    onnx_commit: str
    tested: tuple[str, ...]
    limits: tuple[str, ...]
    """What the evidence does not cover."""
    cherry_pick: tuple[Pick, ...]
    """In the order of onnx's main."""
    unfixed: tuple[Problem, ...]
    unsettled: tuple[Problem, ...]
    """Failures that may be in either project."""
    next_steps: tuple[str, ...] = ()
    """What would settle an answer that is not known yet."""
    untested_ops: tuple[str, ...] = ()
    """The changed ops of which no node test ran."""

    @property
    def headline(self) -> Text:
        template = f"**{self.verdict.capitalize()}** for ONNX {{}} at {{}}: {{}}."
        return phrase(template, self.onnx_version, code(self.onnx_commit), self.reason)

    def in_full(self, view: View) -> list[Block]:
        return [GAP, Paragraph(self.headline, _TONES[self.verdict]), *self.blocks(view)]

    def blocks(self, view: View) -> Iterator[Block]:
        yield from self.fixes(view)
        yield _section("Not settled, and may be in either project", self.unsettled, view)
        yield from self.evidence(view)

    def fixes(self, view: View) -> Iterator[Block]:
        picks = view.take(self.cherry_pick, Priority.CAUSES, "cherry-pick")
        described = [pick.describe(number) for number, pick in enumerate(picks, 1)]
        yield Section("Cherry-pick from main, in this order", [Bullets(described)], len(self.cherry_pick))
        yield _section("Bugs with no confirmed fix yet", self.unfixed, view)

    def evidence(self, view: View) -> Iterator[Block]:
        steps = view.take(self.next_steps, Priority.WORK, "next step")
        yield Section("What would settle it", [Bullets([prose(step, 400) for step in steps])])
        notes = [*self.tested, *self.limits]
        if self.untested_ops:
            notes.append(phrase("No test covered these changed ops: {}.", names(self.untested_ops, 40)))
        tested = view.take(notes, Priority.PIPELINES, "test note")
        yield Section("What was tested", [Bullets(tested)])


def _section(title: str, problems: Sequence[Problem], view: View) -> Section:
    shown = view.take(problems, Priority.CAUSES, "upstream note")
    return Section(title, [Bullets([problem.describe() for problem in shown])], len(problems))


class NodeRun(NamedTuple):
    tested: Provenance
    findings: Findings


class Lack(NamedTuple):
    """Evidence that a go needs, and that is not there."""

    why: str
    next_step: str


@dataclass(frozen=True)
class Builds:
    """What the project's other pipelines show. Only those of a branch that pins the commit belong here."""

    passed: str = ""
    """Which have passed this commit's node tests, in words."""
    no_evidence: Sequence[Lack] = ()
    """Why none has. A conformance run can make up for that."""
    waiting: Sequence[Lack] = ()
    """What stops a go whatever else has passed."""
    bugs: Sequence[Problem] = ()
    unsettled: Sequence[Problem] = ()
    untested: Sequence[str] = ()
    """The changed ops of which those pipelines run no test."""
    limits: Sequence[str] = ()


def answer(onnx: OnnxCommit, runs: Sequence[NodeRun], builds: Builds | None = None) -> Answer:
    runs = [run for run in runs if run.tested.onnx_commit == onnx.commit]
    exact = [run for run in runs if not run.tested.substitute]
    bugs = {found.test: found for found in _suspects(exact) if found.is_onnx_bug}
    doubted = {found.test: found for found in _suspects(runs) if found.test not in bugs}
    other = builds or Builds()
    picks = _picks(bugs.values())
    fixed = {test for pick in picks for test in pick.tests}
    unfixed = [
        *_problems(bug for bug in bugs.values() if bug.test not in fixed),
        *_not_yet_listed(other.bugs, bugs),
    ]
    unsettled = [*_problems(doubted.values()), *_not_yet_listed(other.unsettled, {**bugs, **doubted})]

    lacks = list(dict.fromkeys(_lacks(runs, other, unsettled)))
    needs = []
    if picks:
        needs.append(f"{counted(len(picks), 'fix', 'fixes')} to cherry-pick")
    if unfixed:
        needs.append(f"{counted(len(unfixed), 'bug')} with no confirmed fix")
    verdict: Verdict
    if needs:
        verdict, reason = "no-go", series(needs)
    elif lacks:
        verdict, reason = "not known yet", series([*dict.fromkeys(lack.why for lack in lacks)])
    else:
        verdict, reason = "go", "nothing that was tested shows a fault in it"
    limits = [limit for run in runs for limit in _limits(run)]
    limits += other.limits
    if other.passed and not runs:
        limits.append("Tests that those pipelines skip were not run.")
    return Answer(
        verdict=verdict,
        reason=reason,
        onnx_version=onnx.version,
        onnx_commit=onnx.commit,
        tested=tuple(dict.fromkeys(filter(None, (other.passed, *(run.tested.summary for run in runs))))),
        limits=tuple(dict.fromkeys(limits)),
        cherry_pick=tuple(picks),
        unfixed=tuple(unfixed),
        unsettled=tuple(unsettled),
        next_steps=() if needs else tuple(dict.fromkeys(lack.next_step for lack in lacks)),
        untested_ops=tuple(_untested(exact, other)),
    )


def _suspects(runs: Sequence[NodeRun]) -> list[Suspect]:
    return [suspect for run in runs for suspect in run.findings.suspects]


def _untested(runs: Sequence[NodeRun], other: Builds) -> list[str]:
    coverage = [op for run in runs for op in run.findings.coverage]
    candidates = other.untested if other.passed or not runs else [op.label for op in coverage if op.changed]
    return sorted({*candidates} - {op.label for op in coverage if op.ran})


def _lacks(runs: Sequence[NodeRun], other: Builds, unsettled: Sequence[Problem]) -> Iterator[Lack]:
    """A go needs a run of this commit's node tests, and no failure that may still be ONNX's bug."""
    if unsettled:
        why = f"{counted(len(unsettled), 'cause')} may be in either project"
        yield Lack(why, "Find out whose they are, as `integrate conformance --trace` does for node tests.")
    yield from other.waiting
    if any(_why_no_evidence(run) is None for run in runs):
        return
    if other.passed:
        # Its pass does not make up for tests that the runtime is known to be unable to run.
        yield from filter(None, map(_not_run, runs))
    elif lacks := [*filter(None, map(_why_no_evidence, runs)), *other.no_evidence]:
        yield from lacks
    elif not other.waiting:
        yield Lack("nothing has tested this commit", _RUN_ALL)


def _not_run(run: NodeRun) -> Lack | None:
    if run.findings.too_new:
        return Lack("the runtime is too old for some of its tests", "Run them on the branch's own build.")
    if run.findings.skips_unchecked:
        return Lack("the tests that the branch skips could not be checked", _RUN_ALL)
    return None


def _why_no_evidence(run: NodeRun) -> Lack | None:
    """None if the run is enough for a go."""
    tested = run.tested
    if tested.substitute:
        step = "Build onnx at this commit, and give its Python as `--onnx-python`."
        return Lack("the tests that ran are not exactly this commit's", step)
    if lack := _not_run(run):
        return lack
    if not run.findings.passed:
        return Lack("none of its tests has passed", _RUN_ALL)
    if not tested.selection or tested.tests_run + run.findings.skipped == tested.tests_in_all:
        return None
    if tested.chosen_by_name:
        return Lack("only the tests that match were run", _RUN_ALL)
    if not tested.changed_since_release:  # a bug that an earlier candidate had too is in no changed test
        return Lack("only the tests changed since an unreleased onnx were run", _RUN_ALL)
    return None


def _limits(run: NodeRun) -> Iterator[str]:
    found = run.findings
    if run.tested.caution:
        yield run.tested.caution
    for number, why in (
        (found.too_new, "Too new for the runtime"),
        (found.untestable, "Could not be tested through Python or on this machine"),
        (found.skipped, "Skipped"),
        (found.other_failures, "Failed for a reason in the runtime"),
    ):
        if number:
            yield f"{why}: {counted(number, 'test')}."
    if found.main:
        yield f"Fixes were looked for on onnx's main up to {found.main[:10]}."
    yield from found.gaps


def _picks(bugs: Iterable[Suspect]) -> list[Pick]:
    fixed: dict[TracedCommit, list[Suspect]] = defaultdict(list)
    for bug in sorted(bugs, key=lambda bug: (bug.trace.fix_position, bug.test)):
        if (fix := bug.trace.fixed_by) and fix.confirmed:
            fixed[fix].append(bug)
    listed = {fix.commit for fix in fixed}
    return [_pick(fix, its_bugs, listed) for fix, its_bugs in fixed.items()]


def _pick(fix: TracedCommit, bugs: Sequence[Suspect], listed: Container[str]) -> Pick:
    """`listed` are all the commits that are to be picked."""
    traces = [bug.trace for bug in bugs]
    earlier = [commit for trace in traces for commit in trace.builds_on if commit.commit not in listed]
    return Pick(
        commit=fix.commit,
        subject=fix.subject,
        tests=tuple(bug.test for bug in bugs),
        changed_by=tuple(dict.fromkeys(trace.changed_by for trace in traces if trace.changed_by)),
        builds_on=tuple(dict.fromkeys(earlier)),
        opset=max(trace.fix_opset for trace in traces),
    )


def _problems(suspects: Iterable[Suspect]) -> Iterator[Problem]:
    groups: dict[object, list[Suspect]] = defaultdict(list)
    for suspect in suspects:
        groups[
            suspect.op or suspect.test, suspect.cause, suspect.trace.changed_by, suspect.trace.fixed_by
        ].append(suspect)
    for first, *others in groups.values():
        trace = first.trace
        confirmed = (trace.fixed_by,) if trace.fixed_by and trace.fixed_by.confirmed else ()
        yield Problem(
            title=f"{first.op or 'No op'} ({first.cause})",
            tests=tuple(suspect.test for suspect in (first, *others)),
            evidence=first.evidence,
            changed_by=trace.changed_by,
            possible_fixes=confirmed or trace.possible_fixes,
            already_picked=trace.already_picked,
            fix_searched=trace.fix_searched,
        )


def _not_yet_listed(problems: Sequence[Problem], traced: Iterable[str]) -> list[Problem]:
    """Leaves out the problems whose tests were all traced. A pipeline's log may show the same tests."""
    return [problem for problem in problems if not problem.tests or not {*problem.tests} <= {*traced}]
