"""Carries out the decisions for one commit. The intent to queue is saved before anything is sent."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from orchestrator.pipelines.decisions import Launch, Policy, Wait, duplicates, is_stopping, next_step
from orchestrator.pipelines.examiner import Examiner
from orchestrator.pipelines.ledger import Attempt, Ledger, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.observer import Observer
from orchestrator.pipelines.parallel import for_each
from orchestrator.pipelines.roster import Roster
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)


def _utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Scheduler:
    roster: Roster
    revision: Revision
    ledger: Ledger
    policy: Policy
    observer: Observer
    examiner: Examiner
    save: Callable[[], None]
    now: Callable[[], datetime] = _utc_now
    _listed: list[Run] = field(default_factory=list)

    @property
    def round(self) -> Round:
        return self.ledger.round(self.revision.commit, self.now())

    def step_of(self, pipeline: Pipeline) -> Launch | Wait | None:
        return next_step(pipeline, self.roster, self.round, self.policy, self.now())

    def look(self) -> None:
        """One poll of each runner."""
        self._listed = self.observer.observe(self.ledger, self.roster, self.revision, self.now())

    def read_failures(self) -> None:
        self.examiner.look_up_base(self.round, self.roster, self.now())
        for round_ in filter(None, (self.round, self.ledger.before(self.revision.commit))):
            self.examiner.examine(round_, self.roster)

    def advance(self) -> None:
        """Cancels what is superseded, and queues what is due. Call `look` first."""
        self._sit_out_doubt()
        self._stop([run for run in self._listed if run.commit != self.revision.commit], "superseded")
        launches = [step for pipeline in self.roster if isinstance(step := self.step_of(pipeline), Launch)]
        if launches:
            for launch in launches:
                self.round.track(launch.pipeline.key).sending_since = self.now()
            self.save()
            try:
                for_each(self._launch, launches)
            finally:
                self.save()
            self.look()  # a colleague may have queued at the same moment
        twins = [run for p in self.roster for run in duplicates(p, self.round.track(p.key), self._listed)]
        self._stop(twins, "a duplicate")

    def request(self, pipelines: Iterable[Pipeline]) -> list[Pipeline]:
        """Asks for another attempt of those that have not passed and are not under way. Returns these."""
        requested = []
        for pipeline in pipelines:
            track = self.round.track(pipeline.key)
            if track.went_wrong or (track.unverified and not track.attempts):
                track.requested, track.held, track.refusal = True, False, None
                requested.append(pipeline)
                self._release_consumers_of(pipeline)
        return requested

    def forget_refusals(self) -> None:
        """A refusal queued nothing, so asking again repeats nothing."""
        for track in self.round.tracks.values():
            track.refusal = None

    def cancel(self) -> list[Run]:
        """Stops this integration's runs, and holds back what is not queued yet. Call `look` first."""
        self._sit_out_doubt()
        for track in self.round.tracks.values():
            track.requested, track.sending_since, track.held = False, None, True
        self.save()
        known = (
            run
            for round_ in self.ledger.rounds.values()
            for t in round_.tracks.values()
            for run in t.runs.values()
        )
        keys = {pipeline.key for pipeline in self.roster}
        stopped = self._stop([run for run in known if run.pipeline_key in keys], "as asked")
        if stopped:
            self.look()
        return stopped

    def _release_consumers_of(self, producer: Pipeline) -> None:
        for consumer in self.roster:
            if self.roster.producer_of(consumer) == producer:
                self.round.track(consumer.key).held = False
                self._release_consumers_of(consumer)

    def _sit_out_doubt(self) -> None:
        """After a crash or a lost reply, gives the list time to show what was sent."""
        sent = [track.sending_since for track in self.round.tracks.values() if track.sending_since]
        remaining = (
            min(max(sent) + self.policy.doubt_wait - self.now(), self.policy.doubt_wait) if sent else None
        )
        if remaining and remaining.total_seconds() > 0:
            log.info("Checking what an interrupted run had queued")
            time.sleep(remaining.total_seconds())
            self.look()

    def _launch(self, launch: Launch) -> None:
        pipeline = launch.pipeline
        track, runner = self.round.track(pipeline.key), self.roster.runner_of(pipeline.key)
        try:
            if launch.retry and (number := runner.retry(launch.retry)):
                queued = launch.retry.model_copy(
                    update={"state": RunState.QUEUED, "note": "", "finished_at": None}
                )
                track.add(Attempt(run=queued, number=number, retried_at=self.now(), first_seen_at=self.now()))
                return
            known = {*track.runs, *(run.id for run in self._listed if run.pipeline_key == pipeline.key)}
            run = runner.start(pipeline, self.revision, known, launch.producer)
            track.add(
                Attempt(run=run, started_here=True, first_seen_at=self.now(), seen_active_at=self.now())
            )
        except RefusedError as error:
            track.refusal, track.sending_since, track.requested = str(error), None, False

    def _stop(self, runs: Iterable[Run], why: str) -> list[Run]:
        def stop(run: Run) -> None:
            log.info("Cancelling %s: %s", run.url, why)
            try:
                self.roster.runner_of(run.pipeline_key).cancel(run)
            except RefusedError as error:
                log.warning("Cannot cancel %s: %s", run.url, error.cause)

        active = [run for run in runs if run.state.is_active and not is_stopping(run)]
        for_each(stop, active)
        return active
