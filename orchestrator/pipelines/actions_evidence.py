"""What a failed workflow run leaves behind: its jobs' errors, and the failed steps' part of their logs."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from orchestrator.files import MEGABYTE
from orchestrator.pipelines.evidence import CANCELLED_BY_SOMEONE, TIME_LIMIT, Evidence, FailedStep
from orchestrator.pipelines.model import Jobs, JobState, Run, RunState
from orchestrator.services.github.model import Job, Step
from orchestrator.services.github.workflows import Workflows

_FAILED = ("failure", "timed_out")
_RUNNER_LOST = re.compile(r"lost communication|received a shutdown signal|not acquired by Runner", re.I)
_FAIL_FAST = re.compile(r"was cancell?ed because .* failed", re.I)
_TIMESTAMP = re.compile(rb"(?:\xef\xbb\xbf)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]*Z ")


def job_states(jobs: Iterable[Job]) -> Jobs:
    """Of jobs with one name, a failed one counts most and a skipped one least."""
    found: Jobs = {}
    for job in sorted(jobs, key=lambda job: job.conclusion != "success"):
        if job.conclusion == "success":
            found[job.name] = JobState.PASSED
        elif job.conclusion == "skipped":
            found.setdefault(job.name, JobState.SKIPPED)
        elif job.conclusion in _FAILED or (job.conclusion == "cancelled" and job.steps):
            found[job.name] = JobState.FAILED
    return found


def collect_evidence(workflows: Workflows, run: Run, folder: Path) -> Evidence:
    is_cancelled = run.state is RunState.CANCELLED
    jobs = workflows.jobs(int(run.id))
    steps = []
    called_off = False
    for job in jobs:
        if job.conclusion not in (*_FAILED, "cancelled"):
            continue
        messages = workflows.errors(job)
        errors = [message for message in messages if not CANCELLED_BY_SOMEONE.search(message)]
        names_a_person = len(errors) < len(messages)
        # GitHub can list a job that ran out of time or lost its runner as cancelled.
        is_explained = job.conclusion in _FAILED or any(
            TIME_LIMIT.search(message) or _RUNNER_LOST.search(message) for message in messages
        )
        if is_explained or any(step.conclusion in _FAILED for step in job.steps):
            steps.append(_failed_step(workflows, job, errors, folder))
        stopped_by_a_sibling = any(map(_FAIL_FAST.search, messages))
        if names_a_person or (is_cancelled and not is_explained and not stopped_by_a_sibling):
            called_off = True
    called_off = called_off or (is_cancelled and not steps)
    return Evidence(tuple(steps), jobs=job_states(jobs), attempt=run.attempt, called_off=called_off)


def _failed_step(workflows: Workflows, job: Job, errors: list[str], folder: Path) -> FailedStep:
    failed = [step for step in job.steps if step.conclusion in (*_FAILED, "cancelled")]
    folder.mkdir(parents=True, exist_ok=True)
    whole = folder / f"job-{job.id}.log"
    return FailedStep(
        name=f"{job.name} / {failed[0].name}" if failed else job.name,
        errors=tuple(errors),
        log=_part_of_steps(whole, failed) if workflows.save_log(job, whole) else None,
        url=job.html_url,
    )


def _part_of_steps(whole: Path, steps: Sequence[Step]) -> Path:
    """GitHub has one log per job, and an error that an earlier step recovered from is not why the job failed.

    The whole log is used if no error falls within the steps' times.
    """
    spans = [
        (_stamp(step.started_at), _stamp(step.completed_at))
        for step in steps
        if step.started_at and step.completed_at
    ]
    if not spans or len(spans) < len(steps):
        return whole
    part = whole.with_suffix(".failed.log")
    inside = has_error = False
    with whole.open("rb") as source, part.open("wb") as target:
        for line in iter(partial(source.readline, MEGABYTE), b""):
            if stamp := _TIMESTAMP.match(line):
                inside = any(start <= stamp[1] <= end for start, end in spans)
            if inside:
                target.write(line)
                has_error = has_error or b"##[error]" in line
    return part if has_error else whole


def _stamp(moment: datetime) -> bytes:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S").encode()
