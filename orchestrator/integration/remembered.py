"""What every command knows of an integration: the options that it was started with, and its ticks.

This reads the saved state with no lock, no service and few imports, since local commands need it too.
"""

import json
import os
from pathlib import Path

from orchestrator.config import CONFIG_NAME
from orchestrator.files import patiently, write_atomically
from orchestrator.git import Repository
from orchestrator.project import Project, state_folder_of
from orchestrator.redaction import redact
from orchestrator.values import Value

STATE_FILE = "state.json"
FORMAT = 2
REPORT_FILE = "report.md"


class Invocation(Value):
    """The options that say what an integration works with."""

    upstream: str | None = None
    playbook: str | None = None
    config: Path | None = None


class Remembered(Value):
    """The keys of the same names in `State`."""

    invocation: Invocation = Invocation()
    ticks: tuple[str, ...] = ()


def invocation_of(project: Project) -> Invocation:
    upstream = project.upstream_location
    if upstream and redact(upstream) != upstream:
        upstream = None  # a token is never stored
    return Invocation(upstream=upstream, playbook=project.playbook_location, config=project.config_path)


def release_folder(state_folder: Path, release: str) -> Path:
    return state_folder / "releases" / release


def remembered(repository: Repository, release: str) -> Remembered | None:
    """None if this clone has not worked on the release. A damaged file is for `Store` to report."""
    file = release_folder(state_folder_of(repository), release) / STATE_FILE
    if not os.path.isfile(file):  # noqa: PTH113 (Path raises if a mistyped REF is too long for a name)
        return None
    try:
        return Remembered.model_validate_json(patiently(file.read_bytes))
    except ValueError:
        return None


def remember_options(project: Project, release: str) -> None:
    """Later commands that work on this release take them as their defaults."""
    file = release_folder(project.state_folder, release) / STATE_FILE
    with project.locked():
        if not file.exists():  # every other key has a default, and `State` takes half a second to import
            invocation = invocation_of(project).model_dump(mode="json")
            write_atomically(file, json.dumps({"format": FORMAT, "invocation": invocation}).encode())
            return
        from orchestrator.integration.state import Store

        store = Store(project.state_folder, release)
        state = store.load()
        state.invocation = invocation_of(project)
        store.save(state)


def remembered_options(repository: Repository, release: str | None) -> Invocation:
    """The defaults for a command that works on this release."""
    saved = remembered(repository, release) if release else None
    if saved is None:
        return Invocation()
    config = saved.invocation.config
    if config and not _replaces_the_default(config, repository):
        return saved.invocation.model_copy(update={"config": None})
    return saved.invocation


def _replaces_the_default(config: Path, repository: Repository) -> bool:
    own = repository.path / CONFIG_NAME
    if not config.exists() or config == own.resolve():
        return False
    # The work trees of a clone share its state, and each keeps its own pipelines.toml.
    is_of_another_work_tree = config.name == CONFIG_NAME and (config.parent / ".git").exists()
    return not (is_of_another_work_tree and own.exists())


def known_ticks(project: Project, release: str) -> frozenset[str]:
    """Those in the report's file. With a tracking issue, those that it had at the last poll."""
    if project.config.github:
        saved = remembered(project.repository, release)
        return frozenset(saved.ticks if saved else ())
    report = release_folder(project.state_folder, release) / REPORT_FILE
    if not report.exists():
        return frozenset()
    from orchestrator.report.file import read_ticks  # slow to import

    return read_ticks(release, report)


def last_release(repository: Repository) -> str | None:
    """The one that this clone worked on last."""
    files = state_folder_of(repository).glob(f"releases/*/{STATE_FILE}")
    newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
    return newest.parent.name if newest else None
