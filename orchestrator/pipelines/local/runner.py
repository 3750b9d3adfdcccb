"""Runs the pipelines that have a `command` or `conformance = true`, in the checkout."""

import subprocess
import sys
import threading
from collections.abc import Collection, Sequence
from pathlib import Path

from orchestrator.config import PipelineConfig, name_key
from orchestrator.files import write_atomically
from orchestrator.git import Repository
from orchestrator.pipelines.evidence import Evidence, FailedStep
from orchestrator.pipelines.local.folder import Job, RunFolder
from orchestrator.pipelines.model import CANCELLING, Pipeline, Progress, Revision, Run, RunState
from orchestrator.services.retry import RefusedError

# -P keeps a folder of the checkout, such as `onnxruntime`, from standing in for the installed package.
_PYTHON_MODULE = (sys.executable, "-P", "-m")


class LocalRunner:
    def __init__(
        self,
        configs: Sequence[PipelineConfig],
        repository: Repository,
        folder: Path,
        options: Sequence[str] = (),
    ) -> None:
        """`folder` holds one release's runs. `options` are passed on to `integrate conformance`."""
        self._configs = {f"local:{name_key(config.name)}": config for config in configs}
        self._repository = repository
        self._folder = folder
        self._options = options
        self._numbering = threading.Lock()
        self._supervisors: dict[str, subprocess.Popen[bytes]] = {}

    def pipelines(self, revision: Revision | None) -> list[Pipeline]:
        return [Pipeline(config.name, key, config, config.after) for key, config in self._configs.items()]

    def list_runs(self, pipelines: Sequence[Pipeline], revision: Revision) -> list[Run]:
        keys = {pipeline.key for pipeline in pipelines}
        runs = (self._read(RunFolder(job.parent)) for job in sorted(self._folder.glob("*/job.json")))
        return [run for run in runs if run.pipeline_key in keys]

    def find_run(self, run: Run) -> Run | None:
        folder = self._folder_of(run)
        return self._read(folder) if folder.job_file.exists() else None

    def start(
        self, pipeline: Pipeline, revision: Revision, known: Collection[str], producer: Run | None
    ) -> Run:
        if self._repository.head() != revision.commit or self._repository.modified_paths():
            raise RefusedError(
                f"The checkout does not hold exactly {revision.commit[:10]}.",
                f"Switch to {revision.branch}, commit or stash your edits, and run `integrate queue`.",
                status=409,
            )
        config = self._configs[pipeline.key]
        job = Job(
            name=pipeline.name,
            key=pipeline.key,
            branch=revision.branch,
            commit=revision.commit,
            checkout=self._repository.path,
            command=config.command or self._conformance_command(config),
            prints_results=config.conformance,
            junit=config.junit,
            timeout_minutes=config.timeout_minutes,
        )
        with self._numbering:
            taken = [path.name for path in self._folder.glob("*")] + list(known)
            number = 1 + max((int(name) for name in taken if name.isdigit()), default=0)
            folder = RunFolder(self._folder / f"{number:04}")
            write_atomically(folder.job_file, job.model_dump_json().encode())
        return self._read(folder)

    def consumes(self, pipeline: Pipeline, run: Run, producer: Run) -> bool:
        return True  # only this tool starts local runs, and only after their producer

    def retry(self, run: Run) -> None:
        """A local run is always started anew, so that each attempt keeps its log."""

    def progress(self, run: Run) -> Progress:
        return Progress(1, run.state.is_finished)

    def cancel(self, run: Run) -> None:
        folder = self._folder_of(run)
        if folder.job_file.exists():
            folder.cancel_request.touch()

    def evidence(self, run: Run, folder: Path) -> Evidence:
        kept = self._folder_of(run)
        if not kept.job_file.exists():
            return Evidence(steps=(FailedStep("Command", ("The run's folder was deleted.",)),))
        if kept.results.exists() and b'"results"' in kept.results.read_bytes():
            return Evidence(conformance_file=kept.results)
        outcome = kept.outcome()
        errors = (outcome.error,) if outcome and outcome.error else ()
        step = FailedStep(kept.job().name, errors, kept.log if kept.log.exists() else None)
        return Evidence(steps=(step,), junit_files=tuple(sorted(kept.junit.glob("*"))))

    def base_runs(self, pipelines: Sequence[Pipeline], branch: str) -> list[Run]:
        return []

    def _conformance_command(self, config: PipelineConfig) -> tuple[str, ...]:
        given = {"python": config.python, "onnx-python": config.onnx_python, "match": config.match}
        chosen = [f"--{name}={value}" for name, value in given.items() if value]
        changed = ["--changed"] if config.changed else []
        return (*_PYTHON_MODULE, "orchestrator", "conformance", "--json", *self._options, *chosen, *changed)

    def _folder_of(self, run: Run) -> RunFolder:
        return RunFolder(self._folder / run.id)

    def _read(self, folder: RunFolder) -> Run:
        job = folder.job()
        # In this order, because the process writes its outcome before it lets go of the lock.
        began = folder.log.exists()
        alive = began and not folder.outcome_file.exists() and folder.is_alive()
        outcome = folder.outcome()
        if outcome:
            state, note = outcome.state, outcome.note
        elif began and not alive:
            state, note = RunState.CANCELLED, "its process is gone"
        elif not began and not self._has_supervisor(folder):
            state, note = RunState.FAILED, "never started"
        else:
            state = RunState.RUNNING if began else RunState.QUEUED
            note = CANCELLING if folder.cancel_request.exists() else ""
        return Run(
            id=folder.path.name,
            pipeline_key=job.key,
            commit=job.commit,
            state=state,
            url=str(folder.log),
            note=note,
            attempt=1,
            finished_at=outcome.finished_at if outcome else None,
        )

    def _has_supervisor(self, folder: RunFolder) -> bool:
        """Starts one for a run that has not begun, also after a command that was killed before it could."""
        if supervisor := self._supervisors.get(folder.path.name):
            return supervisor.poll() is None or folder.log.exists()
        self._supervisors[folder.path.name] = subprocess.Popen(
            [*_PYTHON_MODULE, "orchestrator.pipelines.local.supervisor", str(folder.path)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
            | getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        return True
