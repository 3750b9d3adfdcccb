"""GitHub Actions as a runner. A push starts its workflows; the tool follows, re-runs and cancels them."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path, PurePosixPath

from orchestrator.config import name_key
from orchestrator.errors import CredentialError
from orchestrator.pipelines.actions_evidence import collect_evidence, job_states
from orchestrator.pipelines.evidence import Evidence
from orchestrator.pipelines.jobs import failed_jobs, is_skipped
from orchestrator.pipelines.model import Jobs, JobState, Pipeline, Progress, Revision, Run, RunState, Workflow
from orchestrator.pipelines.notes import NoteKind, Notes, noted
from orchestrator.pipelines.runner import Runner
from orchestrator.services.github.client import GitHubClient
from orchestrator.services.github.model import WorkflowRun
from orchestrator.services.retry import DeniedError, RefusedError, write_once

log = logging.getLogger(__name__)

BASE_PAGES = 5
_KEY_PREFIX = "actions:"

_BY_CONCLUSION: dict[str, tuple[RunState, Notes]] = {
    "success": (RunState.PASSED, ()),
    "failure": (RunState.FAILED, ()),
    "timed_out": (RunState.FAILED, noted(NoteKind.TIMED_OUT)),
    "startup_failure": (RunState.FAILED, noted(NoteKind.NEVER_STARTED)),
    "cancelled": (RunState.CANCELLED, ()),
    "skipped": (RunState.CANCELLED, noted(NoteKind.SKIPPED)),
    "action_required": (RunState.QUEUED, noted(NoteKind.AWAITING_APPROVAL)),
    "": (RunState.CANCELLED, noted(NoteKind.NO_RESULT)),
}


class ActionsRunner(Runner):
    """A pipeline is a workflow and an event: a green `push` run must not hide a red `pull_request` run."""

    def __init__(
        self, client: GitHubClient, is_earlier: Callable[[str, str], bool] = lambda _a, _b: False
    ) -> None:
        """`is_earlier(a, b)` says whether commit b was built on commit a."""
        self._workflows = client.workflows
        self._is_earlier = is_earlier
        self._has_warned = False
        self._history: list[WorkflowRun] | None = None
        """All runs of the branch. They are read once, and later polls read only the newest."""
        self._has_listed_history = False
        self._keys_at_commit: set[str] = set()
        self._cancelling: set[tuple[str, int | None]] = set()
        """The runs that we told to stop. GitHub has no status for that."""

    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        """Each workflow that has run on the branch, for this commit or another."""
        if revision is None:
            return []
        if self._history is None:
            self._history = self._all(branch=revision.branch)
        runs = self._of_branch([*self._history, *self._all(head_sha=revision.commit)], revision)
        self._keys_at_commit = _keys_at(revision.commit, runs)
        if not self._keys_at_commit and os.environ.get("GITHUB_ACTIONS") == "true" and not self._has_warned:
            self._has_warned = True
            log.warning(
                "No workflow has run for this commit yet. A push with Actions' own token starts none: "
                "push with a person's or an app's token."
            )
        newest = {_key(run): run for run in runs}
        pipelines = []
        for key, name in _names(newest).items():
            workflow = Workflow(name=name, file=_file(newest[key]), event=newest[key].event)
            pipelines.append(Pipeline(name, key, starts_itself=True, workflow=workflow))
        return sorted(pipelines, key=lambda pipeline: name_key(pipeline.name))

    def follows(self, key: str) -> bool:
        return key.startswith(_KEY_PREFIX)

    def list_runs(self, pipelines: Sequence[Pipeline], revision: Revision) -> list[Run]:
        keys = {pipeline.key for pipeline in pipelines}
        if not keys:
            return []
        listed = self._newest_runs(revision)
        if not self._has_listed_history:
            listed = [*(self._history or ()), *listed]
            self._has_listed_history = True
        ours = [run for run in self._of_branch(listed, revision) if _key(run) in keys]
        runs = [self._with_cancellation(run, revision) for run in ours]
        # A label or a comment can start a run that skips itself. Beside a real run it is no attempt.
        skipped = {run.id for run in runs if run.has_note(NoteKind.SKIPPED)}
        real = {(run.pipeline_key, run.commit) for run in runs if run.id not in skipped}
        return [run for run in runs if run.id not in skipped or (run.pipeline_key, run.commit) not in real]

    def _newest_runs(self, revision: Revision) -> list[WorkflowRun]:
        """Reads pages until they hold the commit's runs and end in a finished run of an older commit."""
        listed: list[WorkflowRun] = []
        for page in self._workflows.runs(branch=revision.branch):
            listed += page
            is_past = page and page[-1].head_sha != revision.commit and page[-1].status == "completed"
            if is_past and self._keys_at_commit <= _keys_at(revision.commit, listed):
                break
        # The branch's list can lag behind the commit's.
        if not self._keys_at_commit <= _keys_at(revision.commit, listed):
            listed += self._all(head_sha=revision.commit)
        return listed

    def _all(self, **filters: str) -> list[WorkflowRun]:
        return list(chain.from_iterable(self._workflows.runs(**filters)))

    def _of_branch(self, listed: Iterable[WorkflowRun], revision: Revision) -> list[WorkflowRun]:
        """Oldest first, without this tool's own workflow. Of two readings of a run, the later is kept."""
        by_id = {run.id: run for run in listed if run.head_branch in ("", revision.branch)}
        own = {_workflow_key(run) for run in by_id.values() if is_own_run(str(run.id), _file(run))}
        runs = [run for _, run in sorted(by_id.items()) if _workflow_key(run) not in own]
        # Any fork can have a branch of this name. A run of one of our commits shows which is ours.
        at_commit = (run for run in runs if run.head_sha == revision.commit)
        earlier = (run for run in reversed(runs) if self._is_earlier(run.head_sha, revision.commit))
        if (ours := next(chain(at_commit, earlier), None)) is None:
            return []
        return [run for run in runs if run.head_repository.full_name == ours.head_repository.full_name]

    def find_run(self, run: Run) -> Run | None:
        found = self._workflows.run(int(run.id))
        return _as_run(found) if found else None

    def start(
        self, pipeline: Pipeline, revision: Revision, known: Collection[str], producer: Run | None
    ) -> Run:
        raise RefusedError(
            f"GitHub will not run '{pipeline.name}' again.",
            f"Push a commit to {revision.branch}: only that starts a new run.",
            status=409,
        )

    def jobs(self, run: Run) -> Jobs:
        jobs = job_states(self._workflows.jobs(int(run.id)))
        if (run.attempt or 1) > 1 and JobState.SKIPPED in jobs.values():
            ever = job_states(self._workflows.jobs(int(run.id), all_attempts=True))
            for job in failed_jobs(ever):
                if is_skipped(job, jobs):
                    jobs[job] = JobState.SKIPPED_AFTER_FAILING
        return jobs

    def retry(self, run: Run) -> int | None:
        if (before := self._workflows.run(int(run.id))) is None:
            return None
        if before.status != "completed" or before.run_attempt > (run.attempt or before.run_attempt):
            return before.run_attempt  # someone else has re-run it

        def send() -> int:
            has_failed_jobs = before.conclusion in ("failure", "timed_out", "cancelled")
            self._workflows.rerun(before.id, failed_only=has_failed_jobs)
            return before.run_attempt + 1

        def look_up() -> int | None:
            now = self._workflows.run(before.id)
            started = now and (now.run_attempt > before.run_attempt or now.status != "completed")
            return before.run_attempt + 1 if started else None

        try:
            return write_once(send, look_up)
        except RefusedError as error:
            if (attempt := look_up()) is not None:
                return attempt
            if isinstance(error, CredentialError):
                raise DeniedError(error.cause, error.next_step) from error
            log.warning("%s cannot be re-run. %s", before.name, error.cause)
            return None

    def progress(self, run: Run) -> Progress:
        now = self.find_run(run) or run
        return Progress(now.attempt or 1, now.state.is_finished)

    def cancel(self, run: Run) -> None:
        if self._workflows.cancel(int(run.id)):
            self._cancelling.add((run.id, run.attempt))

    def evidence(self, run: Run, folder: Path) -> Evidence:
        return collect_evidence(self._workflows, run, folder)

    def base_runs(self, pipelines: Sequence[Pipeline], branch: str) -> list[Run]:
        if not pipelines:
            return []
        found: dict[str, Run] = {}
        pages = self._workflows.runs(branch=branch, status="completed")
        for listed in chain.from_iterable(islice(pages, BASE_PAGES)):
            run = _as_run(listed)
            # A pull request from a fork's `main` is listed under that name too.
            is_base = listed.head_branch == branch and not listed.event.startswith("pull_request")
            if is_base and run.state.has_result:
                for pipeline in pipelines:
                    if pipeline.key.startswith(_workflow_key(listed)):  # whatever its event
                        found.setdefault(pipeline.key, run.model_copy(update={"pipeline_key": pipeline.key}))
            if len(found) == len(pipelines):
                break
        return list(found.values())

    def _with_cancellation(self, listed: WorkflowRun, revision: Revision) -> Run:
        run = _as_run(listed)
        if run.state.is_active and (run.id, run.attempt) in self._cancelling:
            return run.in_state(RunState.RUNNING, noted(NoteKind.CANCELLING))
        # GitHub counts a run that nobody approved as completed, and would refuse to cancel it at every poll.
        if run.state.is_active and listed.status == "completed" and run.commit != revision.commit:
            return run.in_state(RunState.CANCELLED, noted(NoteKind.NEVER_APPROVED))
        return run


def _workflow_key(run: WorkflowRun) -> str:
    return f"{_KEY_PREFIX}{run.workflow_id or run.path or run.name}:"


def _key(run: WorkflowRun) -> str:
    return _workflow_key(run) + run.event


def _state_of(run: WorkflowRun) -> tuple[RunState, Notes]:
    if run.status == "completed":
        unknown = RunState.CANCELLED, noted(NoteKind.OTHER_CONCLUSION, run.conclusion)
        return _BY_CONCLUSION.get(run.conclusion, unknown)
    if run.status in ("waiting", "action_required"):
        return RunState.QUEUED, noted(NoteKind.AWAITING_APPROVAL)
    if run.status == "in_progress":
        return RunState.RUNNING, ()
    return RunState.QUEUED, ()


def _as_run(run: WorkflowRun) -> Run:
    state, notes = _state_of(run)
    return Run(
        id=str(run.id),
        pipeline_key=_key(run),
        commit=run.head_sha,
        state=state,
        url=run.html_url,
        name=f"#{run.run_number}" if run.run_number else "",
        notes=notes,
        attempt=run.run_attempt,
        queued_at=run.created_at,
        finished_at=run.updated_at if state.is_finished else None,
    )


def _keys_at(commit: str, runs: Iterable[WorkflowRun]) -> set[str]:
    return {_key(run) for run in runs if run.head_sha == commit}


def is_own_run(run_id: str, file: str = "") -> bool:
    """Whether the tool runs in this workflow run or file. Waiting for that would never end."""
    own_id = os.environ.get("GITHUB_RUN_ID")
    own_file = os.environ.get("GITHUB_WORKFLOW_REF", "").partition("@")[0].split("/", 2)[-1]
    return bool((own_id and run_id == own_id) or (own_file and file == own_file))


def _file(run: WorkflowRun) -> str:
    return run.path.partition("@")[0]


def _names(runs: dict[str, WorkflowRun]) -> dict[str, str]:
    """By key. If two share a name, the event is added, and the file too if that is not enough."""
    names = {key: " ".join(run.name.split()) or _file(run) or key for key, run in runs.items()}
    uses = Counter(map(name_key, names.values()))
    with_event = Counter((name_key(names[key]), run.event) for key, run in runs.items())
    for key, run in runs.items():
        if with_event[name_key(names[key]), run.event] > 1:
            names[key] += f" ({PurePosixPath(_file(run)).name or run.workflow_id}, {run.event})"
        elif uses[name_key(names[key])] > 1:
            names[key] += f" ({run.event})"
    return names
