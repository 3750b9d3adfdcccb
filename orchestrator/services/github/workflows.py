"""Workflow runs of GitHub Actions, their jobs and their logs."""

import logging
from collections.abc import Iterator
from pathlib import Path

from orchestrator.services import retry
from orchestrator.services.github.endpoint import Endpoint
from orchestrator.services.github.model import Annotation, Job, WorkflowFile, WorkflowRun
from orchestrator.services.github.transport import Transport, download

log = logging.getLogger(__name__)


class Workflows:
    def __init__(self, transport: Transport, repository: str) -> None:
        self._api = Endpoint(transport, f"/repos/{repository}/actions", "actions")
        self._checks = Endpoint(transport, f"/repos/{repository}/check-runs", "checks")

    def check_readable(self) -> None:
        retry.read(lambda: self._api.get("/runs", per_page=1))

    def runs(self, **filters: str) -> Iterator[list[WorkflowRun]]:
        """Pages, newest first. GitHub ends a filtered list after 1,000 runs."""
        return self._api.pages(WorkflowRun, "/runs", "workflow_runs", **filters)

    def disabled_files(self) -> set[str]:
        files = self._api.all(WorkflowFile, "/workflows", "workflows")
        return {file.path for file in files if file.state.startswith("disabled")}

    def run(self, run_id: int) -> WorkflowRun | None:
        return self._api.find(WorkflowRun, f"/runs/{run_id}")

    def rerun(self, run_id: int, *, failed_only: bool) -> None:
        """One try."""
        self._api.write("POST", f"/runs/{run_id}/{'rerun-failed-jobs' if failed_only else 'rerun'}")

    def cancel(self, run_id: int) -> bool:
        """Harmless to repeat. False for a run that has finished or gone."""
        try:
            retry.read(lambda: self._api.write("POST", f"/runs/{run_id}/cancel"))
        except retry.RefusedError as error:
            if error.status not in (409, *retry.GONE):
                raise
            return False
        return True

    def jobs(self, run_id: int, *, all_attempts: bool = False) -> list[Job]:
        """By default, of the latest attempt. A deleted run has none."""
        query = {"filter": "all"} if all_attempts else {}
        return retry.unless_gone(lambda: self._api.all(Job, f"/runs/{run_id}/jobs", "jobs", **query)) or []

    def errors(self, job: Job) -> list[str]:
        """The service's own messages, such as that the runner was lost, if the token may read them."""
        check_run = job.check_run_url.rpartition("/")[2]
        if not check_run.isdecimal():
            return []
        try:
            annotations = next(self._checks.pages(Annotation, f"/{check_run}/annotations"))
        except retry.RefusedError as error:
            log.debug("Going on without the annotations of %s: %s", job.name, error.cause)
            return []
        return [found.message for found in annotations if found.annotation_level == "failure"]

    def save_log(self, job: Job, path: Path) -> bool:
        """False if the job has no log, or no longer."""

        def save() -> None:
            # The signed address lasts a minute, so each try asks for a new one.
            reply = self._api.get(f"/jobs/{job.id}/logs")
            if reply.status == 302:
                download(reply.headers.get("location", ""), path)
            else:
                path.write_bytes(reply.text.encode())

        try:
            retry.read(save)
        except retry.RefusedError as error:
            if error.status not in retry.GONE:
                log.warning("The log of %s cannot be read: %s", job.name, error)
            return False
        return True
