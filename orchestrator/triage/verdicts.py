"""Is a cause this integration's doing? Every answer but "unknown" rests on a run that can be linked."""

from collections.abc import Sequence
from typing import NamedTuple

from orchestrator.failure_kinds import Owner
from orchestrator.pipelines.model import RunState
from orchestrator.triage.model import Verdict
from orchestrator.triage.proof import Shows, says_no_cause
from orchestrator.triage.sightings import Sighting


class Ruling(NamedTuple):
    verdict: Verdict
    evidence: str
    url: str = ""


def rule_on(sightings: Sequence[Sighting], owner: Owner) -> Ruling:
    first = sightings[0]
    if owner is Owner.INFRASTRUCTURE:
        return Ruling(
            Verdict.INFRASTRUCTURE, f"The log of {first.pipeline} says: {first.failure.message}", first.url
        )
    steady = [each for each in sightings if each.passed_in is None]
    if not steady and (passed := first.passed_in):
        how = "passed" if passed.run.state is RunState.PASSED else "got past it"
        return Ruling(
            Verdict.FLAKY, f"{first.pipeline} {how} in another attempt on the same commit.", passed.run.url
        )
    return _against_the_base(steady)


def _against_the_base(sightings: Sequence[Sighting]) -> Ruling:
    shown = [(each, each.base.shows(each.failure), each.base.run) for each in sightings if each.base]
    same = [
        (each, run)
        for each, shows, run in shown
        if shows is Shows.THE_SAME and not says_no_cause(each.failure)
    ]
    on_base = {each.failure.test for each, _ in same}
    tests = {each.failure.test for each in sightings}
    partly = (
        f" {len(on_base)} of its {len(tests)} tests also fail there." if on_base and on_base < tests else ""
    )
    for each, shows, run in shown:
        if shows is Shows.GOT_PAST:
            how = "passes" if run.state is RunState.PASSED else f"gets past {each.failure.test or 'this'}"
            return Ruling(Verdict.NEW, f"{each.pipeline} {how} on the base branch.{partly}", run.url)
    if on_base == tests:
        each, run = same[0]
        return Ruling(
            Verdict.ALSO_ON_BASE, f"{each.pipeline} fails the same way on the base branch.", run.url
        )
    if not shown:
        return Ruling(Verdict.UNKNOWN, f"The base branch has no run of {sightings[0].pipeline}.")
    each, _, run = next(
        entry for entry in shown if entry[0].failure.test not in on_base or entry is shown[-1]
    )
    how = "failed too, but shows neither this cause nor that it got this far"
    how = how if run.state is RunState.FAILED else "did not finish"
    return Ruling(Verdict.UNKNOWN, f"The base branch's run of {each.pipeline} {how}.{partly}", run.url)
