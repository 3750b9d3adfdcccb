"""What a new commit fixed, broke and left as it was."""

from collections.abc import Sequence

from orchestrator.failure_kinds import Category
from orchestrator.triage.grouping import group_failures, group_of, in_order
from orchestrator.triage.model import Changes, Group, PipelineFindings
from orchestrator.triage.proof import Shows, Witness
from orchestrator.triage.sightings import Sighting, sightings_by_cause


def compare(previous: Sequence[PipelineFindings], current: Sequence[PipelineFindings]) -> Changes:
    """A cause is fixed only when every pipeline that showed it has since got past it.

    A commit neither causes nor fixes a lost agent, so transient failures are left out.
    """
    before = {
        cause: failing
        for cause, sightings in sightings_by_cause(previous).items()
        if (failing := [each for each in sightings if each.still_fails and not each.failure.transient])
    }
    now = {
        group.id: group for group in group_failures(current) if group.still_failing and not group.transient
    }
    runs = {pipeline.name: [Witness(attempt) for attempt in pipeline.attempts] for pipeline in current}
    fixed: list[Group] = []
    not_known_yet: list[Group] = []
    for cause, sightings in before.items():
        if cause not in now:
            is_fixed = all(_is_past(each, runs.get(each.pipeline, [])) for each in sightings)
            (fixed if is_fixed else not_known_yet).append(group_of(cause, sightings))
    return Changes(
        fixed=tuple(in_order(fixed)),
        new=tuple(group for cause, group in now.items() if cause not in before),
        still_failing=tuple(group for cause, group in now.items() if cause in before),
        not_known_yet=tuple(in_order(not_known_yet)),
    )


def _is_past(sighting: Sighting, runs: Sequence[Witness]) -> bool:
    shown = {run.shows(sighting.failure) for run in runs}
    # A test that both passed and failed on the new commit has become flaky, which is no fix.
    is_flaky = Shows.THE_SAME in shown and sighting.failure.category is not Category.INFRASTRUCTURE
    return Shows.GOT_PAST in shown and not is_flaky
