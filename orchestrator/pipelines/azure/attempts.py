"""Retries a build's failed stages in place, and tells how far that has come."""

import logging

from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.pipelines.model import Progress
from orchestrator.services import retry
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.model import Build, Record
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)


class Attempts:
    def __init__(self, client: AzureClient) -> None:
        self._client = client
        self._earlier: dict[tuple[int, str], list[Record]] = {}

    def timeline(self, build_id: int) -> Timeline:
        return Timeline(self._client.timeline(build_id))

    def progress(self, build_id: int, timeline: Timeline) -> Progress:
        attempt = timeline.attempt(lambda stage: self._first_attempt(build_id, stage))
        return Progress(attempt, timeline.is_finished)

    def retry(self, build: Build) -> int | None:
        """The new attempt's number, or None if nothing could be retried."""
        timeline = self.timeline(build.id)
        now = self.progress(build.id, timeline)
        # Someone has retried it already. The timeline or the build may be the first to show that.
        if now.attempt > 1 and (not now.finished or build.result == "succeeded"):
            return now.attempt
        if build.status != "completed":
            return now.attempt + 1 if now.finished else now.attempt
        started = [self._retry_stage(build.id, stage, timeline) for stage in timeline.retryable_stages]
        return now.attempt + 1 if any(started) else None

    def _retry_stage(self, build_id: int, stage: Record, before: Timeline) -> bool:
        def send() -> bool:
            self._client.retry_stage(build_id, stage.identifier)
            return True

        def look_up() -> bool | None:
            timeline = self.timeline(build_id)
            now = timeline.stage(stage.identifier)
            if now and (now.state != "completed" or timeline.attempt_of(now) > before.attempt_of(stage)):
                return True
            return None

        try:
            return retry.write_once(send, look_up)
        except RefusedError as error:
            log.debug("%s", error.cause)
            return bool(look_up())  # the service also refuses a retry that is already under way

    def _first_attempt(self, build_id: int, stage: Record) -> Record | None:
        first = next((earlier for earlier in stage.previous_attempts if earlier.attempt == 1), None)
        if first is None or not first.timeline_id:
            return None
        key = build_id, first.timeline_id
        if key not in self._earlier:
            try:
                self._earlier[key] = self._client.timeline(*key)
            except RefusedError:
                self._earlier[key] = []
        for record in self._earlier[key]:
            if record.id == first.record_id and record.attempt == 1:
                return record
        return None
