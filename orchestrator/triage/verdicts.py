"""Did this integration cause a failure? Every answer but "unknown" rests on a run that can be linked."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.model import RunState
from orchestrator.triage.model import Verdict
from orchestrator.triage.occurrences import Occurrence
from orchestrator.triage.run_index import Outcome, says_no_cause


class Decision(NamedTuple):
    verdict: Verdict
    evidence: str
    url: str = ""


def decide_verdict(occurrences: Sequence[Occurrence], owner: Owner) -> Decision:
    first = occurrences[0]
    if owner is Owner.INFRASTRUCTURE:
        return Decision(
            Verdict.INFRASTRUCTURE, f"The log of {first.pipeline} says: {first.failure.message}", first.url
        )
    steady = [each for each in occurrences if each.passed_in is None]
    if not steady and (passed := first.passed_in):
        how = "passed" if passed.run.state is RunState.PASSED else "got past it"
        return Decision(
            Verdict.FLAKY, f"{first.pipeline} {how} in another attempt on the same commit.", passed.run.url
        )
    return _against_the_base(steady)


def _against_the_base(occurrences: Sequence[Occurrence]) -> Decision:
    shown = [(each, each.base.outcome_of(each.failure), each.base.run) for each in occurrences if each.base]
    same = [
        (each, run)
        for each, outcome, run in shown
        if outcome is Outcome.SAME_FAILURE and not says_no_cause(each.failure)
    ]
    on_base = {each.failure.test for each, _ in same}
    tests = {each.failure.test for each in occurrences}
    partly = (
        f" {len(on_base)} of its {len(tests)} tests also fail there." if on_base and on_base < tests else ""
    )
    for each, outcome, run in shown:
        if outcome is Outcome.GOT_PAST:
            how = "passes" if run.state is RunState.PASSED else f"gets past {each.failure.test or 'this'}"
            return Decision(Verdict.NEW, f"{each.pipeline} {how} on the base branch.{partly}", run.url)
    if on_base == tests:
        each, run = same[0]
        return Decision(
            Verdict.ALSO_ON_BASE, f"{each.pipeline} fails the same way on the base branch.", run.url
        )
    if not shown:
        return Decision(Verdict.UNKNOWN, f"The base branch has no run of {occurrences[0].pipeline}.")
    each, _, run = next(
        entry for entry in shown if entry[0].failure.test not in on_base or entry is shown[-1]
    )
    how = "failed too, but shows neither this cause nor that it got this far"
    how = how if run.state is RunState.FAILED else "did not finish"
    return Decision(Verdict.UNKNOWN, f"The base branch's run of {each.pipeline} {how}.{partly}", run.url)
