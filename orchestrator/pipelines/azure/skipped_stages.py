"""Finds builds that passed by leaving out a stage that fails.

No reply tells a stage that a person left out from one that its own condition skipped. But if it failed in
another build of the same commit and parameters, then the pass says nothing of that failure.
"""

from collections.abc import Callable, Sequence

from orchestrator.pipelines.azure.states import BY_PRODUCER, BY_PUSH
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.services.azure.model import Build
from orchestrator.services.retry import RefusedError


class SkippedStages:
    def __init__(self, read_timeline: Callable[[int], Timeline]) -> None:
        self._read_timeline = read_timeline
        self._stages: dict[tuple[int, object], dict[str, str]] = {}

    def among(self, builds: Sequence[Build], is_as_asked: Callable[[Build], bool]) -> dict[str, str]:
        """Of one commit's builds, what each such one left out. Only a pass beside a failure is read."""
        ended = [build for build in builds if build.status == "completed"]
        failed = [build for build in ended if build.result == "failed"]
        return {
            str(build.id): f"the stage {stage} skipped, which failed in run {other.id}"
            for build in ended
            if build.result == "succeeded" and build.reason not in (*BY_PUSH, *BY_PRODUCER)
            for other in failed
            if other.definition_id == build.definition_id and is_as_asked(other) and is_as_asked(build)
            for stage, result in self._results(build).items()
            if result == "skipped" and self._results(other).get(stage) == "failed"
        }

    def _results(self, build: Build) -> dict[str, str]:
        key = build.id, build.finish_time  # a retry in place changes the timeline
        if key not in self._stages:
            try:
                stages = self._read_timeline(build.id).stages
            except RefusedError:
                stages = []
            self._stages[key] = {stage.identifier: stage.result for stage in stages}
        return self._stages[key]
