"""Carries out the decisions for one commit. The intent to queue is saved before anything is sent."""

import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from orchestrator.errors import CredentialError, ServiceError
from orchestrator.pipelines.approvals import check_approvals
from orchestrator.pipelines.decisions import Launch, Policy, Step, duplicates, next_steps
from orchestrator.pipelines.failure_reader import FailureReader
from orchestrator.pipelines.ledger import Attempt, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.poller import Poller
from orchestrator.pipelines.runner import for_each
from orchestrator.services.retry import DeniedError, RefusedError
from orchestrator.words import counted

log = logging.getLogger(__name__)

_POLL_IS_FRESH_FOR = timedelta(seconds=2)


def _utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass
class Refusals:
    """What the services have refused this command. It outlives a poll, so that each is asked only once."""

    writes: dict[str, ServiceError] = field(default_factory=dict)
    """By the pipeline's key, or another name for what was written. They end the command with exit code 3."""
    unneeded_runs: set[str] = field(default_factory=set)
    """The addresses of superseded or duplicate runs that could not be cancelled."""

    def add(self, subject: str, error: ServiceError) -> None:
        log.warning("%s The rest goes on.", error.cause)
        self.writes[subject] = error

    @property
    def error(self) -> ServiceError | None:
        errors = [self.writes[subject] for subject in sorted(self.writes)]
        if len(errors) < 2:
            return next(iter(errors), None)
        others = counted(len(errors) - 1, "other write was", "other writes were")
        return CredentialError(f"{errors[0].cause} {others} refused too.", errors[0].next_step)


@dataclass
class Scheduler:
    pipeline_set: PipelineSet
    revision: Revision
    ledger: Ledger
    policy: Policy
    poller: Poller
    failure_reader: FailureReader
    save: Callable[[], None]
    refused: Refusals
    now: Callable[[], datetime] = _utc_now
    is_accepted: Callable[[Pipeline, PipelineRecord], bool] = lambda *_: False
    """Whether people have accepted all that failed in it."""
    pipelines_listed_at: datetime = field(default_factory=_utc_now)
    _listed: list[Run] = field(default_factory=list)
    _polled_at: datetime | None = None
    _has_read: bool = False

    @property
    def round(self) -> Round:
        return self.ledger.round(self.revision.commit, self.now())

    def steps(self) -> dict[str, Step]:
        round_ = self.round
        accepted = {
            pipeline.key
            for pipeline in self.pipeline_set
            if self.is_accepted(pipeline, round_.record_of(pipeline.key))
        }
        return next_steps(self.pipeline_set, round_, self.policy, self.now(), accepted)

    def states(self) -> set[RunState]:
        round_ = self.round
        return {round_.record_of(pipeline.key).state for pipeline in self.pipeline_set}

    def poll(self) -> None:
        """One poll of each runner."""
        self._listed = self.poller.update(self.ledger, self.pipeline_set, self.revision, self.now())
        self._polled_at = self.now()
        active = {(run.pipeline_key, run.id) for run in self._listed if run.state.is_active}
        for key, record in self.round.tracks.items():
            record.not_cancelled = [id_ for id_ in record.not_cancelled if (key, id_) in active]

    def read_failures(self) -> None:
        """Reads what a list of runs does not show: why runs failed, and which ones wait for a person."""
        reader, pipeline_set, is_first = self.failure_reader, self.pipeline_set, not self._has_read
        for round_ in filter(None, (self.round, self.ledger.before(self.revision.commit))):
            reader.read_failures(round_, pipeline_set, again=is_first)
        if reader.look_up_base(self.round, pipeline_set, self.now()):
            reader.read_failures(self.round, pipeline_set, again=False)
        if is_first:
            check_approvals(self.round, pipeline_set, self.policy.approval_wait, self.now())
        self._has_read = True

    def stop_superseded(self) -> list[Run]:
        """Cancels the runs of earlier commits, and our own that the config no longer asks for."""
        known = {(run.pipeline_key, run.id): run for run in (*self.ledger.runs(), *self._listed)}
        workflows = self.ledger.workflows
        superseded = {key: run for key, run in known.items() if not self.revision.counts(run, workflows)}
        for ignored in self.ledger.ignored():
            key = ignored.run.pipeline_key, ignored.run.id
            if ignored.started_here:
                superseded[key] = ignored.run
            else:
                superseded.pop(key, None)  # someone else's experiment
        for pipeline in self.pipeline_set:
            # A path filter may keep this commit from starting a workflow. Its last run is then needed.
            if pipeline.starts_itself and (last := self.ledger.last_run_of(pipeline.key)):
                superseded.pop((pipeline.key, last.run.id), None)
        stopped = self._stoppable(superseded.values())
        self._cancel_unneeded(stopped, "superseded")
        return stopped

    def advance(self) -> None:
        """Queues what is due. Call `poll` first."""
        for key, record in self.round.tracks.items():
            if record.denied and key not in self.refused.writes:  # the permission may have been granted since
                record.refusal, record.denied = None, False
        self._wait_for_unconfirmed_runs()
        is_fresh = self._polled_at is not None and self.now() - self._polled_at < _POLL_IS_FRESH_FOR
        if self._due() and not is_fresh:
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
        extra: list[Run] = []
        for pipeline in self.pipeline_set:
            extra += duplicates(pipeline, self.round.record_of(pipeline.key), self._listed)
        self._cancel_unneeded(extra, "a duplicate")

    def request(self, pipelines: Iterable[Pipeline]) -> list[Pipeline]:
        """Asks for another attempt of the pipelines that need one, and returns them."""
        requested = []
        for pipeline in pipelines:
            record = self.round.record_of(pipeline.key)
            no_run_counts = not record.attempts and bool(record.unverified or record.ignored)
            if record.went_wrong or no_run_counts:
                record.requested, record.held, record.refusal = True, False, None
                requested.append(pipeline)
        self._release_those_waiting_for(requested)
        return requested

    def forget_refusals(self) -> None:
        """A refused request queued nothing, so it is safe to send again."""
        for record in self.round.tracks.values():
            record.refusal = None

    def override(self) -> None:
        """Releases every pipeline that has no run, even if it is blocked, gated or cancelled."""
        self.round.overridden = True
        for record in self.round.tracks.values():
            if not record.attempts:
                record.held = False

    def cancel(self) -> list[Run]:
        """Stops this integration's runs, and holds back what is not queued yet. Call `poll` first."""
        self._wait_for_unconfirmed_runs()
        for record in self.round.tracks.values():
            record.requested, record.sending_since, record.held = False, None, True
        self.save()
        own = (ignored.run for ignored in self.ledger.ignored() if ignored.started_here)
        stopped = self._stoppable((*self.ledger.runs(), *own))

        def stop(run: Run) -> None:
            if refusal := self._stop(run, "as asked"):
                self.refused.add(run.url, refusal)

        for_each(stop, stopped)
        if stopped:
            self.poll()
        return stopped

    def _due(self) -> list[Launch]:
        by_key = self.steps()
        steps = [by_key[pipeline.key] for pipeline in self.pipeline_set]
        return [step for step in steps if isinstance(step, Launch)]

    def _release_those_waiting_for(self, requested: Iterable[Pipeline]) -> None:
        pipeline_set, awaited = self.pipeline_set, {pipeline.key for pipeline in requested}
        for pipeline in pipeline_set.producers_first:
            if (producer := pipeline_set.producer_of(pipeline)) and producer.key in awaited:
                self.round.record_of(pipeline.key).held = False
                awaited.add(pipeline.key)
        if any(gate.key in awaited for gate in pipeline_set.gates):
            for pipeline in filter(pipeline_set.waits_for_gates, pipeline_set):
                record = self.round.record_of(pipeline.key)
                if not record.attempts:
                    record.held = False

    def _wait_for_unconfirmed_runs(self) -> None:
        """After a crash or a lost reply, gives the list time to show what was sent."""
        sent = [record.sending_since for record in self.round.tracks.values() if record.sending_since]
        if not sent:
            return
        whole_wait = self.policy.confirmation_wait
        remaining = max(sent) + whole_wait - self.now()
        if remaining > timedelta():
            log.info("Checking what an interrupted run had queued")
            time.sleep(min(remaining, whole_wait).total_seconds())  # the clock may have been set back
            self.poll()

    def _launch(self, launch: Launch) -> None:
        pipeline = launch.pipeline
        record, runner = self.round.record_of(pipeline.key), self.pipeline_set.runner_of(pipeline.key)
        try:
            if launch.retry and (number := runner.retry(launch.retry)):
                queued = launch.retry.model_copy(
                    update={"state": RunState.QUEUED, "notes": (), "finished_at": None}
                )
                attempt = self._new_attempt(queued, number=number)
                attempt.retried_at = attempt.seen_at
            else:
                known = {*record.runs, *(run.id for run in self._listed if run.pipeline_key == pipeline.key)}
                attempt = self._new_attempt(runner.start(pipeline, self.revision, known, launch.producer))
                attempt.started_here = True
            record.add(attempt)
        except (RefusedError, DeniedError) as error:
            record.refusal, record.sending_since, record.requested = str(error), None, False
            record.denied = isinstance(error, DeniedError)
            if record.denied:
                self.refused.add(pipeline.key, error)

    def _new_attempt(self, run: Run, number: int = 1) -> Attempt:
        now = self.now()
        return Attempt(run=run, number=number, seen_at=now, seen_active_at=now, active_since=now)

    def _cancel_unneeded(self, runs: Iterable[Run], why: str) -> None:
        """A refusal is only a warning, since a run that nobody needs does not affect the round."""
        asked = self.refused.unneeded_runs

        def stop(run: Run) -> None:
            if refusal := self._stop(run, why):
                log.warning("Cannot cancel %s: %s", run.url, refusal)
                asked.add(run.url)

        for_each(stop, [run for run in self._stoppable(runs) if run.url not in asked])

    def _stoppable(self, runs: Iterable[Run]) -> list[Run]:
        return [run for run in runs if run.can_be_cancelled and self.pipeline_set.reaches(run.pipeline_key)]

    def _stop(self, run: Run, why: str) -> ServiceError | None:
        """Returns the service's refusal, if any."""
        log.info("Cancelling %s: %s", run.url, why)
        try:
            self.pipeline_set.runner_of(run.pipeline_key).cancel(run)
        except (RefusedError, DeniedError) as refusal:
            record = self.round.record_of(run.pipeline_key)
            if run.id not in record.not_cancelled:
                record.not_cancelled.append(run.id)
            return refusal
        for record in self.ledger.records_of(run.pipeline_key):
            if attempt := record.latest.get(run.id):
                attempt.cancelled_here = True
        return None
