"""What one integration keeps under `.git/integrate/`. Losing it loses nothing that the services hold."""

import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, Field

from orchestrator.branch.merged import PullRequest
from orchestrator.config import Config
from orchestrator.errors import UsageError
from orchestrator.files import patiently, replace_path, write_atomically
from orchestrator.integration.remembered import (
    FORMAT,
    REPORT_FILE,
    STATE_FILE,
    Invocation,
    release_folder,
)
from orchestrator.pipelines.ledger import Ledger
from orchestrator.preflight.results import Check
from orchestrator.report.issue import Location
from orchestrator.triage.model import Failure, dump_failures, load_failures

log = logging.getLogger(__name__)


class State(BaseModel):
    format: int = FORMAT
    invocation: Invocation = Field(default_factory=Invocation)
    started: bool = False
    """A person has asked for the pipelines to be queued. Until then, watching queues nothing."""
    ledger: Ledger = Field(default_factory=Ledger)
    pull_request: PullRequest | None = None
    issue: Location | None = None
    ticks: tuple[str, ...] = ()
    """The issue's, as they were last read, for the commands that use no service."""
    preflight: tuple[Check, ...] = ()
    """The results that this clone has found, or has read in the issue."""
    github_repository: str | None = None
    """Where `pull_request` and `issue` are. Their numbers mean nothing elsewhere."""
    azure_project: str | None = None
    """Likewise for the builds in the ledger."""

    def bind_to(self, config: Config) -> None:
        """Forgets the numbers of a repository or project that the config no longer names."""
        if config.github and config.github.repository.casefold() != self.github_repository:
            self.github_repository = config.github.repository.casefold()
            self.pull_request = self.issue = None
            self.ticks = ()
            self.ledger.forget("actions:")
        if (
            config.azure
            and (place := f"{config.azure.organization}/{config.azure.project}".casefold())
            != self.azure_project
        ):
            self.azure_project = place
            self.ledger.forget("azure:")


class Store:
    def __init__(self, state_folder: Path, release: str) -> None:
        self.folder = release_folder(state_folder, release)
        self._file = self.folder / STATE_FILE
        self._failures: dict[str, tuple[Failure, ...]] = {}

    @property
    def report_file(self) -> Path:
        return self.folder / REPORT_FILE

    def load(self) -> State:
        """Call it under the project's lock, like `save`."""
        try:
            saved = json.loads(patiently(self._file.read_bytes))
            if saved["format"] > FORMAT:
                raise UsageError(
                    f"{self._file} has format {saved['format']}, and this release reads up to {FORMAT}.",
                    "Upgrade integrate.",
                )
            return State.model_validate({**saved, "format": FORMAT})  # the models upgrade what is older
        except FileNotFoundError:
            return State()
        except (ValueError, KeyError, TypeError):
            kept = self._file.with_suffix(".damaged")
            replace_path(self._file, kept)
            log.warning(
                "The saved state was damaged, so it is read again from the services. It is kept as %s", kept
            )
            return State()

    def save(self, state: State) -> None:
        content = state.model_dump_json(indent=1).encode()
        if not self._file.exists() or patiently(self._file.read_bytes) != content:
            write_atomically(self._file, content)

    def keep_failures(self, failures: Sequence[Failure]) -> str:
        """Stores them apart from the state, which is written at every poll. Returns their id."""
        digest = hashlib.sha256()
        for piece in dump_failures(failures):
            digest.update(piece)
        id_ = digest.hexdigest()[:16]
        write_atomically(self._failures_file(id_), dump_failures(failures))
        self._failures[id_] = tuple(failures)
        return id_

    def failures(self, id_: str) -> tuple[Failure, ...] | None:
        """None if their file is lost."""
        if id_ not in self._failures:
            try:
                self._failures[id_] = load_failures(patiently(self._failures_file(id_).read_bytes).decode())
            except (FileNotFoundError, ValueError):
                return None
        return self._failures[id_]

    def _failures_file(self, id_: str) -> Path:
        return self.folder / "failures" / f"{id_}.json"
