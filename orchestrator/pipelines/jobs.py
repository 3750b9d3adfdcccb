"""Checks a pass against its jobs, since a service also reports success for a run that left its work out.

A job may be skipped by its own conditions, as one that only publishes from `main` is. But a job that failed
or was cut short must run again, and something must have run.
"""

import logging
import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase

from orchestrator.pipelines.ledger import Attempt, Ledger, PipelineRecord
from orchestrator.pipelines.model import Jobs, JobState, Pipeline, RunState
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.pipelines.pipeline_set import PipelineSet
from orchestrator.pipelines.runner import Runner, for_each
from orchestrator.redaction import printable
from orchestrator.services.retry import RefusedError, UnavailableError
from orchestrator.words import clip, listing

log = logging.getLogger(__name__)

JobsOf = Callable[[Attempt], Jobs]


def check_passes(ledger: Ledger, pipeline_set: PipelineSet) -> None:
    """Sets the `doubt` of each pass, from the newest commit back to the first with an accepted result."""

    def check(pipeline: Pipeline) -> None:
        records = ledger.records_of(pipeline.key)
        jobs_of = _reader(pipeline_set.runner_of(pipeline.key), records)
        while records:
            record = records.pop()
            earlier = [attempt for older in records for attempt in older.history]
            for attempt in record.latest.values():
                if attempt.run.state is RunState.PASSED:
                    _check_pass(attempt, record.attempts, earlier, jobs_of, pipeline)
            if record.state.has_result:
                return

    for_each(check, [pipeline for pipeline in pipeline_set if not pipeline.is_local])


def _check_pass(
    passed: Attempt,
    beside: Sequence[Attempt],
    earlier: Sequence[Attempt],
    jobs_of: JobsOf,
    pipeline: Pipeline,
) -> None:
    has_always_passed = all(other.run.state is RunState.PASSED for other in (*beside, *earlier))
    if passed.run.did_work and has_always_passed and not pipeline.runs_node_tests:
        passed.doubt = ()  # no job has to run again, so the request is saved
        return
    try:
        jobs = jobs_of(passed)
        if jobs and len(skipped_jobs(jobs)) == len(jobs):
            # A workflow that skips itself is common, and may not apply to this commit.
            passed.doubt = noted(NoteKind.SKIPPED if pipeline.starts_itself else NoteKind.NOTHING_RAN)
        else:
            passed.doubt = left_out_of(passed, beside, earlier, jobs_of)
    except UnavailableError as error:
        if passed.doubt != noted(NoteKind.JOBS_UNREAD):
            log.warning("Cannot read the jobs of %s: %s", passed.run.url, error.cause)
        passed.doubt = noted(NoteKind.JOBS_UNREAD)


def left_out_of(
    passed: Attempt, beside: Sequence[Attempt], earlier: Sequence[Attempt], jobs_of: JobsOf
) -> Notes:
    """Says so if a passed run left out a job that still has to pass.

    `beside` are the attempts at its commit, and `earlier` those at earlier commits, oldest first.
    `jobs_of` may send a request, so it is asked as little as possible.
    """
    jobs = jobs_of(passed)
    if not jobs:  # the service does not list them
        return ()
    for attempt in beside:
        if missing := [job for job in _failed_jobs(attempt, jobs_of) if not _has_run(job, jobs)]:
            return noted(NoteKind.JOBS_LEFT_OUT, job_names(missing), attempt.run.id)
    if missing := [job for job, state in jobs.items() if state is JobState.SKIPPED_AFTER_FAILING]:
        return noted(NoteKind.JOBS_LEFT_OUT, job_names(missing), passed.run.id)
    if not skipped_jobs(jobs):
        return ()
    for index, attempt in enumerate(earlier):
        # A new commit can rename or remove a job, so here a job that is only absent is not missed.
        missing = [job for job in _failed_jobs(attempt, jobs_of) if is_skipped(job, jobs)]
        for later in earlier[index + 1 :]:
            missing = [job for job in missing if jobs_of(later).get(job) is not JobState.PASSED]
        if missing:
            return noted(NoteKind.JOBS_LEFT_OUT, job_names(missing), attempt.run.id)
    return ()


def unproven_jobs(jobs: Jobs, patterns: Sequence[str]) -> list[str]:
    """The jobs that did not pass, and may be those that `patterns` stand for.

    If no job matches, any that did not pass may be the one.
    """
    meant = [job for job in jobs if any(fnmatchcase(job.lower(), pattern.lower()) for pattern in patterns)]
    return [job for job in meant or jobs if jobs[job] is not JobState.PASSED]


def skipped_jobs(jobs: Jobs) -> list[str]:
    return [job for job in jobs if not _has_run(job, jobs)]


def failed_jobs(jobs: Jobs) -> list[str]:
    return [job for job, state in jobs.items() if state is JobState.FAILED]


def is_skipped(job: str, jobs: Jobs) -> bool:
    """A skipped stage, matrix or called workflow is listed once, under the start of its jobs' names."""
    if job in jobs:
        return not _has_run(job, jobs)
    for skipped in skipped_jobs(jobs):
        start, expression, _ = skipped.partition("${{")
        if job.startswith(start) and (expression or re.match(r"\.| \(| / ", job.removeprefix(start))):
            return True
    return False


def job_names(jobs: Sequence[str]) -> str:
    return listing([clip(printable(job), 60) for job in sorted(jobs)], 3)


def _has_run(job: str, jobs: Jobs) -> bool:
    """In a run that passed, a failed job is one that is allowed to fail."""
    return jobs.get(job) in (JobState.PASSED, JobState.FAILED)


def _failed_jobs(attempt: Attempt, jobs_of: JobsOf) -> list[str]:
    if attempt.run.state is RunState.PASSED or attempt.is_skipped:
        return []
    return failed_jobs(jobs_of(attempt))


def _reader(runner: Runner, records: Sequence[PipelineRecord]) -> JobsOf:
    """Reads an attempt's jobs once. A service shows only those of a run's latest attempt."""
    readable = {id(attempt) for record in records for attempt in record.latest.values()}

    def jobs_of(attempt: Attempt) -> Jobs:
        if attempt.jobs is None and attempt.run.state.is_finished and id(attempt) in readable:
            attempt.jobs = read_jobs(runner, attempt)
        return attempt.jobs or {}

    return jobs_of


def read_jobs(runner: Runner, attempt: Attempt) -> Jobs:
    try:
        return runner.jobs(attempt.run)
    except RefusedError as error:
        log.warning("Going on without the jobs of %s: %s", attempt.run.url, error.cause)
        return {}
