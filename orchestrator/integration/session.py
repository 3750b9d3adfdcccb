"""The steps of an integration once its branch exists. Each takes the lock for one poll, and no longer."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from time import sleep

from orchestrator.errors import OutageError, UsageError
from orchestrator.integration.connections import Connections
from orchestrator.integration.facts import Facts, facts_of
from orchestrator.integration.findings import Findings
from orchestrator.integration.homes import Homes
from orchestrator.integration.poll import Poll
from orchestrator.integration.state import State, Store, invocation_of
from orchestrator.integration.sync import BranchSync
from orchestrator.pipelines.decisions import Policy
from orchestrator.pipelines.failure_reader import FailureReader
from orchestrator.pipelines.model import Revision
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.poller import Poller
from orchestrator.pipelines.scheduler import Scheduler
from orchestrator.project import Project
from orchestrator.report.model import Report
from orchestrator.services.retry import confirmation_seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Status:
    report: Report
    location: str
    """The tracking issue's URL, or the report's path."""
    needs_a_person: bool
    unpushed: bool
    """The local branch has commits that the pipelines have not been given."""
    awaits_logs: bool
    """A log that is out of reach may yet show that a failure was transient."""
    outage: OutageError | None = None
    """What kept this poll from doing all that was due."""


class Session:
    def __init__(self, project: Project, release: str, *, issue: int | None = None) -> None:
        if issue and not project.config.github:
            raise UsageError(
                "--issue needs a [github] table in the config.", "Add one, or leave --issue out."
            )
        self.project = project
        self.branch = project.branch(release)
        self.store = Store(project.state_folder, release)
        self.connections = Connections(project, self.store.folder / "runs")
        self.sync = BranchSync(self.branch, self.connections.remote, project.config)
        self._issue = issue
        self._findings = Findings(self.store, project.playbook)
        self._poller = Poller(project.repository.is_ancestor)
        self._facts: Facts | None = None
        self._unstoppable: set[str] = set()

    def check(self) -> PipelineSet:
        """Finds a missing token, pipeline or issue before anything is changed."""
        pipeline_set = self.connections.check()
        self._homes.check_adopted(self.branch.release)
        return pipeline_set

    def remember_options(self) -> None:
        with self._state() as state:
            state.invocation = invocation_of(self.project)

    def look(self) -> Status:
        """Changes nothing on any service."""
        with self._polling() as poll:
            self._homes.look_up(poll.state, self.branch.release)
            poll.scheduler.read_failures()
            status = self._status(poll, poll.report())
            self._homes.write_file(status.report)
            return status

    def publish(self) -> Status:
        with self._polling() as poll:
            self._homes.look_up(poll.state, self.branch.release)
            poll.scheduler.read_failures()
            return self._published(poll)

    def carry_on(self) -> Status:
        """One poll of a watch. It moves on what was started, and starts nothing else."""
        with self._polling() as poll:
            if not poll.is_started:
                self._homes.look_up(poll.state, self.branch.release)
            if not poll.is_started:
                return self._status(poll, poll.report())
            self.sync.follow(poll.facts.commit)
            return self._advance(poll)

    def queue(self, *, override: bool) -> Status:
        with self._polling(push=True) as poll:
            poll.state.started = True
            if override:
                poll.scheduler.override()
            poll.scheduler.forget_refusals()
            return self._advance(poll)

    def requeue(self, names: Sequence[str]) -> Status:
        if names and self.branch.has_work_beyond(self.branch.pushed_tip()):
            with self._polling() as poll:  # a wrong name is found before the push
                for name in names:
                    poll.scheduler.pipeline_set.named(name)
        with self._polling(push=True) as poll:
            pipeline_set = poll.scheduler.pipeline_set
            chosen = [pipeline_set.named(name) for name in names]
            poll.scheduler.read_failures()  # a retry in place hides the failed attempt's logs
            requested = poll.scheduler.request(chosen or pipeline_set)
            for pipeline in chosen:
                if pipeline not in requested:
                    state = poll.scheduler.round.record_of(pipeline.key).state
                    log.info("%s is not re-queued: its state is %s.", pipeline.name, state)
            log.info(
                "Re-queueing: %s", ", ".join(pipeline.name for pipeline in requested) or "nothing has failed"
            )
            return self._advance(poll) if poll.is_started else self._status(poll, poll.report())

    def cancel(self) -> Status:
        with self._polling() as poll:
            if not poll.scheduler.cancel():
                log.info("Nothing is queued or running.")
            self._homes.look_up(poll.state, self.branch.release)
            poll.scheduler.read_failures()
            return self._published(poll) if poll.is_started else self._status(poll, poll.report())

    def _advance(self, poll: Poll) -> Status:
        """An outage in one step does not hold up the others: the issue must say what is known."""
        scheduler, outages = poll.scheduler, list[OutageError]()
        with _noting(outages):
            scheduler.stop_superseded()
        self._give_way(scheduler)
        with _noting(outages):
            self._homes.open_pull_request(poll.state, poll.report)
        with _noting(outages):
            scheduler.read_failures()
        with _noting(outages):
            ticked = self._homes.ticked(poll.state, poll.report())
            for pipeline in scheduler.request(map(scheduler.pipeline_set.named, ticked)):
                log.info("Re-queueing %s, whose box is ticked", pipeline.name)
        with _noting(outages):
            scheduler.advance()
            scheduler.read_failures()
        report = poll.report()
        with _noting(outages):
            self._homes.publish(poll.state, report)
        return self._status(poll, report, *outages[:1])

    def _give_way(self, scheduler: Scheduler) -> None:
        """Whoever has just pushed may be about to queue, and no service can lock that out."""
        if self.sync.colleague_is_at_work:
            log.info("Someone else has just pushed to %s. Looking at what they queue", self.branch.name)
            sleep(min(scheduler.policy.confirmation_wait, scheduler.policy.trigger_wait).total_seconds())
            scheduler.poll()
            self.sync.colleague_is_at_work = False

    def _published(self, poll: Poll) -> Status:
        report = poll.report()
        self._homes.publish(poll.state, report)
        return self._status(poll, report)

    def _status(self, poll: Poll, report: Report, outage: OutageError | None = None) -> Status:
        return Status(
            report=report,
            location=self._homes.location(poll.state),
            needs_a_person=poll.standing().needs_a_person,
            unpushed=self.branch.has_work_beyond(poll.facts.commit),
            awaits_logs=self._failure_reader.awaits_logs(poll.scheduler.round, poll.scheduler.pipeline_set),
            outage=outage,
        )

    @contextmanager
    def _state(self) -> Iterator[State]:
        with self.project.locked():
            state = self.store.load()
            state.bind_to(self.project.config)
            try:
                yield state
            finally:
                self.store.save(state)

    @contextmanager
    def _polling(self, *, push: bool = False) -> Iterator[Poll]:
        config = self.project.config
        with self._state() as state:
            self.sync.fetch()
            if push:
                self.sync.push()
            pushed = self.branch.pushed_tip() if config.pushes else None
            commit = pushed or self.sync.existing_tip()
            revision, is_pushed = Revision(self.branch.name, commit), pushed is not None or not config.pushes
            if self._facts is None or self._facts.commit != commit:
                self._facts = facts_of(self.project, self.branch, commit, self.store.folder)
            self._findings.op_names = self._facts.op_names
            self._findings.forget_lost(state.ledger)
            policy = Policy(
                config.max_requeues,
                timedelta(seconds=config.trigger_wait),
                timedelta(seconds=confirmation_seconds()),
                blocked=self._facts.bump.blocked_reason is not None,
            )
            pipeline_set = PipelineSet(self.connections.runners, revision if is_pushed else None)
            scheduler = Scheduler(
                pipeline_set,
                revision,
                state.ledger,
                policy,
                self._poller,
                self._failure_reader,
                lambda: self.store.save(state),
                self._unstoppable,
            )
            scheduler.poll()
            yield Poll(
                self.project, self.branch.release, state, self._facts, scheduler, self._findings, is_pushed
            )

    @cached_property
    def _base(self) -> str | None:
        return self.branch.base or (
            self.connections.remote.default_branch() if self.project.config.pushes else None
        )

    @cached_property
    def _failure_reader(self) -> FailureReader:
        return FailureReader(self._findings.read, self._base)

    @cached_property
    def _homes(self) -> Homes:
        config = self.project.config
        pushed_to = self.connections.remote.hosted_name or (config.github.repository if config.github else "")
        head = f"{pushed_to.partition('/')[0]}:{self.branch.name}"
        adopt = self._issue or (config.github.issue if config.github else None)
        return Homes(self.store.report_file, self.connections.github, head, config.base, adopt)


@contextmanager
def _noting(outages: list[OutageError]) -> Iterator[None]:
    try:
        yield
    except OutageError as error:
        outages.append(error)
