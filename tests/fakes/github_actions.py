"""The workflow runs, jobs and logs of the GitHub fake."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.fakes.github_shapes import PAGING, REPO, accepts, error
from tests.fakes.server import Reply, numbers_from, route

RUN = REPO + r"/actions/runs/(?P<run_id>\d+)"


@dataclass
class Job:
    id: int
    name: str = "build"
    conclusion: str = "failure"
    log: str | None = None
    errors: tuple = ()
    """Annotations at the level `failure`."""
    steps: list = field(default_factory=lambda: [{"name": "Run tests", "conclusion": "failure"}])


@dataclass
class WorkflowRun:
    id: int
    name: str
    path: str
    commit: str
    branch: str
    repository: str
    event: str = "pull_request"
    status: str = "in_progress"
    conclusion: str | None = None
    attempt: int = 1
    jobs: list = field(default_factory=list)
    earlier_jobs: list = field(default_factory=list)
    too_old: bool = False
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class ActionsRoutes:
    def __init__(self):
        super().__init__()
        self.workflow_runs = {}
        self.on_rerun = lambda run: None
        """Called when a new attempt has been queued."""
        self.disabled_workflows = set()
        """Their files."""
        self._workflow_ids = {}
        self._ids = numbers_from(7001)
        self._signatures = set()

    # Set-up for tests

    def add_workflow_run(self, name, commit, branch, conclusion=None, *, log=None, jobs=None, **fields):
        """Still in progress unless it has a conclusion."""
        path = f".github/workflows/{name.lower().replace(' ', '-')}.yml"
        fields = {"path": path, "repository": self.repository, **fields}
        with self.lock:
            run = WorkflowRun(next(self._ids), name, commit=commit, branch=branch, **fields)
            self._workflow_ids.setdefault(run.path, 101 + len(self._workflow_ids))
            self.workflow_runs[run.id] = run
            if conclusion:
                self.finish_workflow_run(run, conclusion, log=log, jobs=jobs)
            return run

    def finish_workflow_run(self, run, conclusion="success", *, log=None, jobs=None):
        """`jobs` maps names to conclusions, and the failed ones get the log. By default there is one job."""
        with self.lock:
            run.status, run.conclusion = "completed", conclusion
            if jobs is None and log is not None:
                jobs = {"build": "failure"}
            elif jobs is None and conclusion == "success":
                jobs = {job.name: "success" for job in run.earlier_jobs} or {"build": "success"}
            for name, result in (jobs or {}).items():
                steps = [] if result == "skipped" else [{"name": "Run tests", "conclusion": result}]
                self.add_job(
                    run, name, conclusion=result, steps=steps, log=log if result == "failure" else None
                )

    def delete_workflow_run(self, run):
        del self.workflow_runs[run.id]

    def add_job(self, run, name="build", **fields):
        run.jobs.append(Job(next(self._ids), name, **fields))
        return run.jobs[-1]

    def cancel_as(self, login, run):
        self.add_cancelled_job(run, "running", f"The run was canceled by @{login}.")
        self.finish_workflow_run(run, "cancelled")

    def add_cancelled_job(self, run, name, *reasons, log=None):
        steps = [
            {"name": "Run tests", "conclusion": "cancelled"},
            {"name": "Upload", "conclusion": "skipped"},
        ]
        errors = (*reasons, "The operation was canceled.")
        return self.add_job(run, name, conclusion="cancelled", errors=errors, steps=steps, log=log)

    def expire_log_addresses(self):
        self._signatures.clear()

    # Shapes

    def _show_run(self, run):
        return {
            "id": run.id,
            "name": run.name,
            "path": run.path,
            "workflow_id": self._workflow_ids[run.path],
            "event": run.event,
            "head_sha": run.commit,
            "head_branch": run.branch,
            "head_repository": {"full_name": run.repository},
            "status": run.status,
            "conclusion": run.conclusion,
            "run_number": run.id - 7000,
            "run_attempt": run.attempt,
            "html_url": f"{self.web_url}/actions/runs/{run.id}",
            "created_at": run.created_at.strftime("%Y-%m-%dT%XZ"),
            "updated_at": f"2026-01-01T00:{run.attempt:02}:00Z",
        }

    def _show_job(self, run, job):
        return {
            "id": job.id,
            "name": job.name,
            "status": "completed",
            "conclusion": job.conclusion,
            "html_url": f"{self.web_url}/actions/runs/{run.id}/job/{job.id}",
            "check_run_url": f"{self.api_url}/repos/{self.repository}/check-runs/{job.id}",
            "steps": [{"number": n, "status": "completed", **step} for n, step in enumerate(job.steps, 1)],
        }

    def _job(self, job_id):
        jobs = (job for run in self.workflow_runs.values() for job in run.jobs)
        return next((job for job in jobs if job.id == int(job_id)), None)

    def _rerun(self, request, run_id, conclusions):
        if (run := self.workflow_runs.get(int(run_id))) is None:
            return error(404, "Not Found")
        if not self.caller(request).can_push:
            return error(403, "Must have admin rights to Repository.")
        if run.status != "completed":
            return error(403, "This workflow is already running")
        if run.too_old:
            return error(403, "Unable to retry this workflow run because it was created over a month ago")
        if run.conclusion not in conclusions:
            return error(403, "This workflow run cannot be retried")
        run.earlier_jobs += run.jobs
        run.status, run.conclusion, run.attempt, run.jobs = "queued", None, run.attempt + 1, []
        self.on_rerun(run)
        return Reply({}, 201)

    # Routes

    @route("GET", REPO + "/actions/runs")
    @accepts("branch", "head_sha", "status", *PAGING)
    def list_workflow_runs(self, request):
        runs = [
            run
            for run in reversed(self.workflow_runs.values())
            if request.query.get("branch") in (None, run.branch)
            and request.query.get("head_sha") in (None, run.commit)
            and request.query.get("status", run.status) in (run.status, run.conclusion)
        ]
        return self.page(request, runs[:1000], self._show_run, "workflow_runs")

    @route("GET", REPO + "/actions/workflows")
    @accepts(*PAGING)
    def list_workflows(self, request):
        def show(path):
            state = "disabled_manually" if path in self.disabled_workflows else "active"
            return {"id": self._workflow_ids[path], "path": path, "state": state}

        return self.page(request, [*self._workflow_ids], show, "workflows")

    @route("GET", RUN)
    def get_workflow_run(self, request, run_id):
        run = self.workflow_runs.get(int(run_id))
        return Reply(self._show_run(run)) if run else error(404, "Not Found")

    @route("POST", RUN + "/rerun-failed-jobs")
    def rerun_failed_jobs(self, request, run_id):
        return self._rerun(request, run_id, ("failure", "cancelled", "timed_out"))

    @route("POST", RUN + "/rerun")
    def rerun_workflow(self, request, run_id):
        return self._rerun(request, run_id, ("failure", "cancelled", "timed_out", "skipped", "success"))

    @route("POST", RUN + "/cancel")
    def cancel_workflow_run(self, request, run_id):
        if (run := self.workflow_runs.get(int(run_id))) is None:
            return error(404, "Not Found")
        if run.status == "completed":
            return error(409, "Cannot cancel a workflow run that is completed.")
        self.cancel_as(self.caller(request).login, run)
        return Reply({}, 202)

    @route("GET", RUN + "/jobs")
    @accepts("filter", *PAGING)
    def list_jobs(self, request, run_id):
        if (run := self.workflow_runs.get(int(run_id))) is None:
            return error(404, "Not Found")
        jobs = run.earlier_jobs + run.jobs if request.query.get("filter") == "all" else run.jobs
        return self.page(request, jobs, lambda job: self._show_job(run, job), "jobs")

    @route("GET", REPO + r"/check-runs/(?P<job_id>\d+)/annotations")
    @accepts(*PAGING)
    def list_annotations(self, request, job_id):
        notes = [
            ("warning", "An action is deprecated."),
            *(("failure", it) for it in self._job(job_id).errors),
        ]
        return self.page(request, notes, lambda note: {"annotation_level": note[0], "message": note[1]})

    @route("GET", REPO + r"/actions/jobs/(?P<job_id>\d+)/logs")
    def get_log_address(self, request, job_id):
        job = self._job(job_id)
        if job is None or job.log is None:
            return error(404, "Not Found")
        signature = f"signature{next(self._ids)}"
        self._signatures.add(signature)
        return Reply(status=302, headers={"Location": f"{self.url}/storage/{job.id}?sig={signature}"})

    @route("GET", r"/storage/(?P<job_id>\d+)")
    def download_log(self, request, job_id):
        if request.query.get("sig") not in self._signatures:
            return Reply(b"<Error><Code>AuthenticationFailed</Code></Error>", 403)
        return Reply(self._job(job_id).log.encode("utf-8-sig"))
