"""What a failed workflow run leaves behind: its jobs' errors, and the failed steps' part of their logs."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from orchestrator.files import MEGABYTE
from orchestrator.pipelines.evidence import CANCELLED_BY_SOMEONE, TIME_LIMIT, Evidence, FailedStep
from orchestrator.pipelines.model import Run, RunState
from orchestrator.services.github.model import Job, Step
from orchestrator.services.github.workflows import Workflows

_FAILED = ("failure", "timed_out")
_RUNNER_LOST = re.compile(r"lost communication|received a shutdown signal|not acquired by Runner", re.I)
_FAIL_FAST = re.compile(r"was cancell?ed because .* failed", re.I)
_TIMESTAMP = re.compile(rb"(?:\xef\xbb\xbf)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)[.\d]*Z ")


def collect_evidence(workflows: Workflows, run: Run, folder: Path) -> Evidence:
    steps, called_off, is_cancelled = [], False, run.state is RunState.CANCELLED
    for job in workflows.jobs(int(run.id)):
        if job.conclusion not in (*_FAILED, "cancelled"):
            continue
        errors = workflows.errors(job)
        notices = list(filter(CANCELLED_BY_SOMEONE.search, errors))
        # A job that ran out of time or lost its runner can read as cancelled.
        is_explained = job.conclusion in _FAILED or any(
            TIME_LIMIT.search(error) or _RUNNER_LOST.search(error) for error in errors
        )
        if is_explained or any(step.conclusion in _FAILED for step in job.steps):
            steps.append(_failed_step(workflows, job, [it for it in errors if it not in notices], folder))
        if notices or (is_cancelled and not is_explained and not any(map(_FAIL_FAST.search, errors))):
            called_off = True
    return Evidence(tuple(steps), attempt=run.attempt, called_off=called_off or (is_cancelled and not steps))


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
        (_stamp(it.started_at), _stamp(it.completed_at)) for it in steps if it.started_at and it.completed_at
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
