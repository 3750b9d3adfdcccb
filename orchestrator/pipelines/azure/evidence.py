"""Fetches what a failed build left: the failed steps' logs, and its latest attempt's test results."""

import itertools
import logging
from pathlib import Path

from orchestrator.errors import ServiceError
from orchestrator.pipelines.azure.steps import failed_records
from orchestrator.pipelines.azure.timeline import Timeline
from orchestrator.pipelines.evidence import FailedStep, FailedTest
from orchestrator.services.azure.client import AzureClient
from orchestrator.services.azure.model import Build, PublishedRun
from orchestrator.services.retry import RefusedError, UnavailableError

log = logging.getLogger(__name__)

MAX_TESTS = 20_000
_MAX_OUTAGES = 3
_RETRIED = ("Stage", "Phase")


def failed_steps(
    client: AzureClient, build: Build, timeline: Timeline, folder: Path, url: str
) -> tuple[tuple[FailedStep, ...], bool]:
    """Also returns whether a log could not be downloaded. The timeline's own errors are kept anyway."""
    outages: list[UnavailableError] = []

    def download(log_id: int) -> Path | None:
        if len(outages) >= _MAX_OUTAGES:
            return None
        try:
            return client.download_log(build.id, log_id, folder / f"build-{build.id}-log-{log_id}.txt")
        except (RefusedError, UnavailableError) as error:
            log.warning("%s", error.cause)
            if isinstance(error, UnavailableError):
                outages.append(error)
            return None

    found = failed_records(timeline, is_cancelled=build.result == "canceled")
    logs = {log_id: download(log_id) for log_id in dict.fromkeys(step.log_id for step in found) if log_id}
    steps = []
    for step in found:
        step_url = url + step.anchor if "?" in url else url
        steps.append(FailedStep(step.name, step.errors, logs.get(step.log_id or 0), step_url))
    if build.validation_errors:
        steps.insert(0, FailedStep("Validation", build.validation_errors, url=url))
    return tuple(steps), bool(outages)


def failed_tests(client: AzureClient, build: Build, timeline: Timeline) -> tuple[FailedTest, ...]:
    """A token that may not read test results is no error, since the logs name most failing tests too."""
    runs = (run for run in client.published_runs(build) if _has_failures(run) and counts(run, timeline))
    results = (result for run in runs for result in client.bad_results(run))
    tests = []
    try:
        for result in itertools.islice(results, MAX_TESTS):
            if name := result.automated_test_name or result.test_case_title:
                message = result.error_message or f"The test's outcome is {result.outcome}."
                tests.append(FailedTest(name, message, result.stack_trace))
    except ServiceError as error:
        log.warning("Going on without the test results of build %s. %s", build.id, error.cause)
    return tuple(dict.fromkeys(tests))


def _has_failures(run: PublishedRun) -> bool:
    return not run.total_tests or run.total_tests != run.passed_tests


def counts(run: PublishedRun, timeline: Timeline) -> bool:
    """False for the results of an earlier attempt, which stay listed, or of a stage or job that passed."""
    stage = timeline.stage(run.stage)
    if stage and stage.result == "succeeded":
        return False
    if run.job_attempt and (job := timeline.job(run.stage, run.phase, run.job)):
        return job.result != "succeeded" and run.job_attempt >= job.attempt
    attempt = run.stage_attempt or run.job_attempt
    if stage and attempt:
        return attempt >= timeline.attempt_of(stage)
    retried = [record for record in timeline.records if record.attempt > 1 and record.type in _RETRIED]
    if not retried:
        return True
    if attempt:
        return attempt >= max(record.attempt for record in retried)
    starts = [record.start_time for record in retried if record.start_time and record.result != "succeeded"]
    return bool(starts and run.completed_date and run.completed_date >= min(starts))
