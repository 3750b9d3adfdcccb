"""Runs the pipelines that have a `command` or `conformance = true`, in the checkout."""

import contextlib
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from orchestrator.config import PipelineConfig, name_key
from orchestrator.files import patiently, write_atomically
from orchestrator.git import Repository
from orchestrator.pipelines import settings
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.local import checkout
from orchestrator.pipelines.local.folder import JOB_VARIABLE, Job, Outcome, RunFolder
from orchestrator.pipelines.model import Pipeline, Revision, Run, RunState
from orchestrator.pipelines.notes import NoteKind, has_note, noted, words
from orchestrator.pipelines.runner import Runner
from orchestrator.redaction import redact
from orchestrator.services.retry import RefusedError

log = logging.getLogger(__name__)

# -P keeps a folder of the checkout, such as `onnxruntime`, from standing in for the installed package.
_PYTHON_MODULE = (sys.executable, "-P", "-m")
_CONFORMANCE_OPTIONS = ("--python", "--provider", "--onnx-python", "--match", "--changed")


class LocalRunner(Runner):
    """It retries nothing in place, so that each attempt keeps its log."""

    def __init__(
        self,
        configs: Sequence[PipelineConfig],
        repository: Repository,
        folder: Path,
        options: Sequence[str],
        config_file: Path | None,
        holds_failure: Callable[[Path], bool],
        may_run: Callable[[str], bool],
        is_foreign: Callable[[str], bool],
    ) -> None:
        """`folder` holds one release's runs. `options` are passed on to `integrate conformance`.

        `holds_failure` reads a JUnit file. `may_run` says whether the onnx that a commit pins may run here,
        and `is_foreign` whether it is a pull request's or a fork's.
        """
        self._configs = {f"local:{name_key(config.name)}": config for config in configs}
        self._repository = repository
        self._folder = folder
        self._options = options
        root = repository.path.resolve()
        self._config_file: str | None = None
        if config_file and config_file.is_relative_to(root):
            self._config_file = config_file.relative_to(root).as_posix()
        self._holds_failure = holds_failure
        self._may_run = may_run
        self._is_foreign = is_foreign
        self._damaged: set[Path] = set()
        self._numbering = threading.Lock()
        self._supervisors: dict[str, subprocess.Popen[bytes]] = {}

    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        return [Pipeline(config.name, key, config, config.after) for key, config in self._configs.items()]

    def list_runs(self, pipelines: Sequence[Pipeline], revision: Revision) -> list[Run]:
        keys = {pipeline.key for pipeline in pipelines}
        runs = (self._run_in(RunFolder(job.parent)) for job in sorted(self._folder.glob("*/job.json")))
        return [run for run in runs if run and run.pipeline_key in keys]

    def find_run(self, run: Run) -> Run | None:
        folder = self._folder_of(run)
        return self._updated(run, folder) if folder.job_file.exists() else None

    def start(
        self, pipeline: Pipeline, revision: Revision, known: Collection[str], producer: Run | None
    ) -> Run:
        if mismatch := checkout.mismatch(self._repository, revision.commit):
            raise RefusedError(
                f"The checkout does not hold exactly {revision.commit[:10]}: {mismatch}.",
                f"Switch to {revision.branch}, commit or stash your edits, run "
                "`git submodule update --recursive`, and then `integrate requeue`.",
                status=409,
            )
        if not self._may_run(revision.commit):
            raise RefusedError(
                "The branch pins a pull request or fork of onnx, whose code would run on this machine.",
                "If you trust it, run `integrate requeue`.",
                status=409,
            )
        config = self._configs[pipeline.key]
        job = Job(
            name=pipeline.name,
            key=pipeline.key,
            branch=revision.branch,
            commit=revision.commit,
            checkout=self._repository.path,
            command=self._command(config),
            prints_results=config.conformance,
            junit=config.junit,
            rewrites=tuple(glob for other in self._configs.values() for glob in other.rewrites),
            timeout_minutes=config.timeout_minutes,
            config_file=self._config_file,
            runs_foreign_code=self._is_foreign(revision.commit),
        )
        job = _masked(job)
        with self._numbering:
            taken = [path.name for path in self._folder.glob("*")] + list(known)
            number = 1 + max((int(name) for name in taken if name.isdigit()), default=0)
            folder = RunFolder(self._folder / f"{number:04}")
            write_atomically(folder.job_file, job.model_dump_json().encode())
        return self._updated(_queued(job, folder), folder)

    def difference(self, pipeline: Pipeline, run: Run) -> str:
        if run.settings is None:
            return "a command that is no longer on record"
        config = self._configs[pipeline.key]
        asked = _settings(self._command(config), config.junit)
        if run.settings_digest == settings.digest(asked):
            return ""
        return settings.difference(run.settings, asked, "settings")

    def consumes(self, pipeline: Pipeline, run: Run, producer: Run) -> bool:
        return int(run.id) > int(producer.id)  # runs are numbered as they start

    def cancel(self, run: Run) -> None:
        folder = self._folder_of(run)
        if folder.job_file.exists():
            folder.cancel_request.touch()

    def evidence(self, run: Run, folder: Path) -> Evidence:
        kept = self._folder_of(run)
        if not kept.job_file.exists():
            return Evidence(steps=(FailedStep("Command", ("The run's folder was deleted.",)),))
        if kept.results.exists() and b'"results"' in patiently(kept.results.read_bytes):
            return Evidence(conformance_file=kept.results)
        job, outcome = kept.job(), kept.outcome()
        if outcome and has_note(outcome.notes, NoteKind.JUNIT_FAILED) and kept.junit_files():
            return Evidence(junit_files=kept.junit_files())
        errors = (outcome.error,) if outcome and outcome.error else ()
        step = FailedStep(job.name if job else "Command", errors, kept.log if kept.log.exists() else None)
        return Evidence(steps=(step,), junit_files=kept.junit_files())

    def _command(self, config: PipelineConfig) -> str | tuple[str, ...]:
        if config.command:
            return config.command
        given = {
            "python": config.python,
            "onnx-python": config.onnx_python,
            "match": config.match,
            "provider": config.provider,
        }
        chosen = [f"--{name}={value}" for name, value in given.items() if value]
        changed = ["--changed"] if config.changed else []
        command = ("orchestrator", "conformance", "--json", "--trace")
        return (*_PYTHON_MODULE, *command, *self._options, *chosen, *changed)

    def _folder_of(self, run: Run) -> RunFolder:
        return RunFolder(self._folder / run.id)

    def _run_in(self, folder: RunFolder) -> Run | None:
        if job := folder.job():
            return self._updated(_queued(job, folder), folder)
        if folder.path not in self._damaged:
            self._damaged.add(folder.path)
            log.warning("%s is damaged, so it is ignored. Its folder can be deleted.", folder.job_file)
        return None

    def _updated(self, run: Run, folder: RunFolder) -> Run:
        # In this order, because the process writes its outcome before it lets go of the lock.
        began = folder.log.exists()
        alive = began and not folder.outcome_file.exists() and folder.is_alive()
        has_ended = folder.outcome_file.exists()
        outcome = self._outcome(folder) if has_ended else None
        if outcome:
            ended = run.in_state(outcome.state, outcome.notes)
            return ended.model_copy(update={"finished_at": outcome.finished_at, "result": outcome.result})
        run = run.model_copy(update={"finished_at": None, "result": None})
        if has_ended:
            return run.in_state(RunState.CANCELLED, noted(NoteKind.OUTCOME_DAMAGED))
        if began and not alive:
            return run.in_state(RunState.CANCELLED, noted(NoteKind.PROCESS_GONE))
        if not began and not self._has_supervisor(folder):
            return run.in_state(RunState.FAILED, noted(NoteKind.NEVER_STARTED))
        state = RunState.RUNNING if began else RunState.QUEUED
        if folder.cancel_request.exists():
            return run.in_state(state, noted(NoteKind.CANCELLING))
        return run.in_state(state)

    def _outcome(self, folder: RunFolder) -> Outcome | None:
        """Exit code 0 is a pass only once the declared JUnit files agree. They are read once."""
        outcome = folder.outcome()
        if outcome is None or outcome.state is not RunState.PASSED or outcome.junit_read:
            return outcome
        job, files = folder.job(), folder.junit_files()
        if not files and not (job and job.junit):
            return outcome
        outcome = outcome.model_copy(update={"junit_read": True})
        if not files or any(map(self._holds_failure, files)):
            notes = noted(NoteKind.JUNIT_FAILED)
            error = f"The command {words(notes)}."
            outcome = outcome.model_copy(update={"state": RunState.FAILED, "notes": notes, "error": error})
        with contextlib.suppress(OSError):
            folder.save(outcome)
        return outcome

    def _has_supervisor(self, folder: RunFolder) -> bool:
        """Starts one if needed: the command that queued the run may have been killed before it could."""
        if supervisor := self._supervisors.get(folder.path.name):
            return supervisor.poll() is None or folder.log.exists()
        self._supervisors[folder.path.name] = subprocess.Popen(
            [*_PYTHON_MODULE, "orchestrator.pipelines.local.supervisor", str(folder.path)],
            env={**os.environ, JOB_VARIABLE: self._unmasked(folder.job())},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        return True

    def _unmasked(self, job: Job | None) -> str:
        """A masked job as JSON, with its real command. Empty if it is not masked, or the command changed."""
        if job and (config := self._configs.get(job.key)):
            command = self._command(config)
            if job.masked_settings == settings.digest(_settings(command, job.junit)):
                return job.model_copy(update={"command": command, "masked_settings": ""}).model_dump_json()
        return ""


def _masked(job: Job) -> Job:
    """The job as it is stored, with no secret in its command."""
    command = redact(job.command) if isinstance(job.command, str) else tuple(map(redact, job.command))
    if command == job.command:
        return job
    digest = settings.digest(_settings(job.command, job.junit))
    return job.model_copy(update={"command": command, "masked_settings": digest})


def _queued(job: Job, folder: RunFolder) -> Run:
    return Run(
        id=folder.path.name,
        pipeline_key=job.key,
        commit=job.commit,
        state=RunState.QUEUED,
        url=str(folder.log),
        attempt=1,
        settings=_settings(job.command, job.junit),
        settings_digest=job.masked_settings,
    )


def _settings(command: str | tuple[str, ...], junit: Sequence[str]) -> dict[str, str]:
    """The parts of the config that affect a result. The tool's own path and the time limit do not."""
    found = {}
    if isinstance(command, str):
        found["command"] = command
        if junit:
            found["junit"] = ", ".join(sorted(junit))
        return found
    for word in command:
        option, _, value = word.partition("=")
        if option in _CONFORMANCE_OPTIONS:
            found[option.removeprefix("--")] = value or "true"
    return found
