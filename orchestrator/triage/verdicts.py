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
    steady = [occurrence for occurrence in occurrences if occurrence.passed_in is None]
    if not steady and (passed := first.passed_in):
        how = "passed" if passed.run.state is RunState.PASSED else "got past it"
        return Decision(
            Verdict.FLAKY, f"{first.pipeline} {how} in another attempt on the same commit.", passed.run.url
        )
    return _against_the_base(steady)


def _against_the_base(occurrences: Sequence[Occurrence]) -> Decision:
    compared = [(seen, seen.base) for seen in occurrences if seen.base]
    if not compared:
        return Decision(Verdict.UNKNOWN, f"The base branch has no run of {occurrences[0].pipeline}.")
    same = [
        (seen, base)
        for seen, base in compared
        if base.outcome_of(seen.failure) is Outcome.SAME_FAILURE and not says_no_cause(seen.failure)
    ]
    on_base = {seen.failure.test for seen, _ in same}
    tests = {seen.failure.test for seen in occurrences}
    partly = f" {len(on_base)} of its {len(tests)} tests also fail there." if same and on_base < tests else ""
    for seen, base in compared:
        if base.outcome_of(seen.failure) is Outcome.GOT_PAST:
            test = seen.failure.test or "this"
            how = "passes" if base.run.state is RunState.PASSED else f"gets past {test}"
            return Decision(Verdict.NEW, f"{seen.pipeline} {how} on the base branch.{partly}", base.run.url)
    if on_base == tests:
        seen, base = same[0]
        evidence = f"{seen.pipeline} fails the same way on the base branch."
        return Decision(Verdict.ALSO_ON_BASE, evidence, base.run.url)
    seen, base = next((pair for pair in compared if pair[0].failure.test not in on_base), compared[-1])
    how = "failed too, but shows neither this cause nor that it got this far"
    how = how if base.run.state is RunState.FAILED else "did not finish"
    return Decision(Verdict.UNKNOWN, f"The base branch's run of {seen.pipeline} {how}.{partly}", base.run.url)
