"""Between the scheduler and triage: failed runs are read and kept, and rounds become groups."""

from collections.abc import Callable, Iterable, Sequence

from orchestrator.decide.history import Acceptance
from orchestrator.integration.accepted import Judged, judge
from orchestrator.integration.state import Store
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.ledger import Attempt, Diagnosis, Ledger, PipelineRecord, Round
from orchestrator.pipelines.model import Pipeline, RunState
from orchestrator.playbook import Playbook
from orchestrator.triage.model import AttemptFindings, Failure, PipelineFindings
from orchestrator.triage.reading import is_transient, read_evidence
from orchestrator.triage.symptoms import DENIED

_DENIED = {"category": DENIED.category, "rule": DENIED.rule, "signature": "", "transient": False}


class Failures:
    def __init__(self, store: Store, playbook: Playbook, op_names: Callable[[], Sequence[str]]) -> None:
        self._store = store
        self._playbook = playbook
        self._op_names = op_names

    def read(self, evidence: Evidence) -> Diagnosis:
        is_empty = evidence.called_off and not (evidence.steps or evidence.tests)
        failures = () if is_empty else self._failures_in(evidence)
        return Diagnosis(
            id=self._store.keep_failures(failures),
            transient=is_transient(failures) and not evidence.called_off,
            partial=evidence.partial,
            empty=is_empty,
        )

    def forget_lost(self, ledger: Ledger) -> None:
        """An attempt whose failures are no longer on disk is read again."""
        for attempt in ledger.attempts():
            if attempt.finding and self._store.failures(attempt.finding.id) is None:
                attempt.finding = None

    def of_round(self, round_: Round, pipelines: Iterable[Pipeline]) -> list[PipelineFindings]:
        return [self._of_record(pipeline.name, round_.record_of(pipeline.key)) for pipeline in pipelines]

    def judge(self, pipeline: Pipeline, record: PipelineRecord, acceptances: Sequence[Acceptance]) -> Judged:
        if record.state is not RunState.FAILED:
            return Judged()
        return judge(pipeline, record, self._of_record(pipeline.name, record), acceptances)

    def is_accepted(
        self, acceptances: Sequence[Acceptance], pipeline: Pipeline, record: PipelineRecord
    ) -> bool:
        """Asked many times in a poll, so it groups no failures of a pipeline without an acceptance."""
        own = [acceptance for acceptance in acceptances if acceptance.key == pipeline.key]
        return bool(own) and self.judge(pipeline, record, own).is_accepted

    def _of_record(self, name: str, record: PipelineRecord) -> PipelineFindings:
        attempts = [self._of_attempt(attempt) for attempt in record.history]
        if record.refusal:
            failures = self._failures_in(Evidence(steps=(FailedStep("Queueing", (record.refusal,)),)))
            if record.denied:
                failures = (failures[0].model_copy(update=_DENIED),)
            # Nothing ran, so it must not read as an attempt that got past the earlier failures.
            state = RunState.CANCELLED if attempts else RunState.FAILED
            attempts.append(AttemptFindings(state=state, failures=failures))
        base = self._of_attempt(record.base) if record.base else None
        # A failed base run that has not been read yet would make every failure look new.
        readable = base and (base.state is RunState.PASSED or base.failures)
        return PipelineFindings(name=name, attempts=tuple(attempts), base=base if readable else None)

    def _of_attempt(self, attempt: Attempt) -> AttemptFindings:
        failures = self._store.failures(attempt.finding.id) if attempt.finding else None
        return AttemptFindings(state=attempt.state, url=attempt.run.url, failures=failures or ())

    def _failures_in(self, evidence: Evidence) -> tuple[Failure, ...]:
        return tuple(read_evidence(evidence, known=self._playbook.known_failures, op_names=self._op_names()))
