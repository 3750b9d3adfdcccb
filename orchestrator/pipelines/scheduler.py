"""Carries out the decisions for one commit. The intent to queue is saved before anything is sent."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from orchestrator.pipelines.decisions import Launch, Policy, Step, duplicates, is_stopping, next_steps
from orchestrator.pipelines.failure_reader import FailureReader
from orchestrator.pipelines.ledger import Attempt, Ledger, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.parallel import for_each
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.poller import Poller
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

_POLL_IS_FRESH_FOR = timedelta(seconds=2)


def _utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Scheduler:
    pipeline_set: PipelineSet
    revision: Revision
    ledger: Ledger
    policy: Policy
    poller: Poller
    failure_reader: FailureReader
    save: Callable[[], None]
    unstoppable: set[str]
    """The addresses of runs that the service refused to cancel. It outlives the poll, to ask only once."""
    now: Callable[[], datetime] = _utc_now
    _listed: list[Run] = field(default_factory=list)
    _polled_at: datetime | None = None
    _has_read: bool = False

    @property
    def round(self) -> Round:
        return self.ledger.round(self.revision.commit, self.now())

    def steps(self) -> dict[str, Step]:
        return next_steps(self.pipeline_set, self.round, self.policy, self.now())

    def poll(self) -> None:
        """One poll of each runner."""
        self._listed = self.poller.update(self.ledger, self.pipeline_set, self.revision, self.now())
        self._polled_at = self.now()

    def read_failures(self) -> None:
        self.failure_reader.look_up_base(self.round, self.pipeline_set, self.now())
        for round_ in filter(None, (self.round, self.ledger.before(self.revision.commit))):
            self.failure_reader.read_failures(round_, self.pipeline_set, again=not self._has_read)
        self._has_read = True

    def stop_superseded(self) -> list[Run]:
        """Runs of earlier commits, and this clone's own that the config no longer asks for."""
        known = {(run.pipeline_key, run.id): run for run in (*self.ledger.runs(), *self._listed)}
        superseded = {key: run for key, run in known.items() if run.commit != self.revision.commit}
        for ignored in self.ledger.ignored():
            key = ignored.run.pipeline_key, ignored.run.id
            if ignored.started_here:
                superseded[key] = ignored.run
            else:
                superseded.pop(key, None)  # somebody's own experiment
        stopped = self._stoppable(superseded.values())
        self._cancel_unneeded(stopped, "superseded")
        return stopped

    def advance(self) -> None:
        """Queues what is due. Call `poll` first."""
        self._wait_for_unconfirmed_runs()
        if self._due() and not (self._polled_at and self.now() - self._polled_at < _POLL_IS_FRESH_FOR):
            self.poll()  # reading logs can take minutes, in which a trigger or a colleague may have acted
        if launches := self._due():
            for launch in launches:
                self.round.record_of(launch.pipeline.key).sending_since = self.now()
            self.save()
            try:
                for_each(self._launch, launches)
            finally:
                self.save()
            self.poll()  # a colleague may have queued at the same moment
        records = [(pipeline, self.round.record_of(pipeline.key)) for pipeline in self.pipeline_set]
        extra = [run for pipeline, record in records for run in duplicates(pipeline, record, self._listed)]
        self._cancel_unneeded(extra, "a duplicate")

    def request(self, pipelines: Iterable[Pipeline]) -> list[Pipeline]:
        """Asks for another attempt of those that have not passed and are not under way. Returns these."""
        requested = []
        for pipeline in pipelines:
            record = self.round.record_of(pipeline.key)
            if record.went_wrong or ((record.unverified or record.ignored) and not record.attempts):
                record.requested, record.held, record.refusal = True, False, None
                requested.append(pipeline)
        self._release_those_waiting_for(requested)
        return requested

    def forget_refusals(self) -> None:
        """A refusal queued nothing, so asking again repeats nothing."""
        for record in self.round.tracks.values():
            record.refusal = None

    def override(self) -> None:
        """A person asks for every pipeline that has no run, also when blocked, gated or cancelled."""
        self.round.overridden = True
        for record in self.round.tracks.values():
            record.held = record.held and bool(record.attempts)

    def cancel(self) -> list[Run]:
        """Stops this integration's runs, and holds back what is not queued yet. Call `poll` first."""
        self._wait_for_unconfirmed_runs()
        for record in self.round.tracks.values():
            record.requested, record.sending_since, record.held = False, None, True
        self.save()
        own = (ignored.run for ignored in self.ledger.ignored() if ignored.started_here)
        stopped = self._stoppable((*self.ledger.runs(), *own))
        for_each(lambda run: self._stop(run, "as asked"), stopped)
        if stopped:
            self.poll()
        return stopped

    def _due(self) -> list[Launch]:
        steps = self.steps()
        return [step for pipeline in self.pipeline_set if isinstance(step := steps[pipeline.key], Launch)]

    def _release_those_waiting_for(self, requested: Iterable[Pipeline]) -> None:
        pipeline_set, awaited = self.pipeline_set, {pipeline.key for pipeline in requested}
        for pipeline in pipeline_set.producers_first:
            if (producer := pipeline_set.producer_of(pipeline)) and producer.key in awaited:
                self.round.record_of(pipeline.key).held = False
                awaited.add(pipeline.key)
        if any(gate.key in awaited for gate in pipeline_set.gates):
            for pipeline in filter(pipeline_set.waits_for_gates, pipeline_set):
                record = self.round.record_of(pipeline.key)
                record.held = record.held and bool(record.attempts)

    def _wait_for_unconfirmed_runs(self) -> None:
        """After a crash or a lost reply, gives the list time to show what was sent."""
        sent = [record.sending_since for record in self.round.tracks.values() if record.sending_since]
        wait = self.policy.confirmation_wait
        if sent and (seconds := min(max(sent) + wait - self.now(), wait).total_seconds()) > 0:
            log.info("Checking what an interrupted run had queued")
            time.sleep(seconds)
            self.poll()

    def _launch(self, launch: Launch) -> None:
        pipeline = launch.pipeline
        record, runner = self.round.record_of(pipeline.key), self.pipeline_set.runner_of(pipeline.key)
        try:
            if launch.retry and (number := runner.retry(launch.retry)):
                queued = launch.retry.model_copy(
                    update={"state": RunState.QUEUED, "note": "", "finished_at": None}
                )
                now = self.now()
                record.add(
                    Attempt(run=queued, number=number, retried_at=now, seen_at=now, seen_active_at=now)
                )
                return
            known = {*record.runs, *(run.id for run in self._listed if run.pipeline_key == pipeline.key)}
            run = runner.start(pipeline, self.revision, known, launch.producer)
            record.add(Attempt(run=run, started_here=True, seen_at=self.now(), seen_active_at=self.now()))
        except RefusedError as error:
            record.refusal, record.sending_since, record.requested = str(error), None, False

    def _cancel_unneeded(self, runs: Iterable[Run], why: str) -> None:
        """A refusal only warns: an unneeded run is no reason to end a watch."""

        def stop(run: Run) -> None:
            try:
                self._stop(run, why)
            except RefusedError as error:
                log.warning("Cannot cancel %s: %s", run.url, error)
                self.unstoppable.add(run.url)

        for_each(stop, [run for run in self._stoppable(runs) if run.url not in self.unstoppable])

    def _stoppable(self, runs: Iterable[Run]) -> list[Run]:
        active = (run for run in runs if run.state.is_active and not is_stopping(run))
        return [run for run in active if self.pipeline_set.reaches(run.pipeline_key)]

    def _stop(self, run: Run, why: str) -> None:
        log.info("Cancelling %s: %s", run.url, why)
        self.pipeline_set.runner_of(run.pipeline_key).cancel(run)
