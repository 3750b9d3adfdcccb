"""What a new commit fixed, broke and left as it was."""

from collections.abc import Sequence

from orchestrator.failure_kinds import Category
from orchestrator.triage.grouping import group_failures, group_of, in_order
from orchestrator.triage.model import Changes, Group, PipelineFindings
from orchestrator.triage.occurrences import Occurrence, occurrences_by_cause
from orchestrator.triage.run_index import Outcome, RunIndex


def compare(previous: Sequence[PipelineFindings], current: Sequence[PipelineFindings]) -> Changes:
    """A cause is fixed only when every pipeline that showed it has since got past it.

    A commit neither causes nor fixes a lost agent, so transient failures are left out.
    """
    before = {}
    for cause, occurrences in occurrences_by_cause(previous).items():
        if failing := [seen for seen in occurrences if seen.still_fails and not seen.failure.transient]:
            before[cause] = failing
    now = {
        group.id: group for group in group_failures(current) if group.still_failing and not group.transient
    }
    runs = {pipeline.name: [RunIndex(attempt) for attempt in pipeline.attempts] for pipeline in current}
    fixed: list[Group] = []
    not_known_yet: list[Group] = []
    for cause, occurrences in before.items():
        if cause not in now:
            is_fixed = all(_is_past(seen, runs.get(seen.pipeline, [])) for seen in occurrences)
            (fixed if is_fixed else not_known_yet).append(group_of(cause, occurrences))
    return Changes(
        fixed=tuple(in_order(fixed)),
        new=tuple(group for cause, group in now.items() if cause not in before),
        still_failing=tuple(group for cause, group in now.items() if cause in before),
        not_known_yet=tuple(in_order(not_known_yet)),
    )


def _is_past(occurrence: Occurrence, runs: Sequence[RunIndex]) -> bool:
    shown = {run.outcome_of(occurrence.failure) for run in runs}
    # A test that both passed and failed on the new commit has become flaky, which is no fix.
    is_flaky = Outcome.SAME_FAILURE in shown and occurrence.failure.category is not Category.INFRASTRUCTURE
    return Outcome.GOT_PAST in shown and not is_flaky
