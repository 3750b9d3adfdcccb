"""git in a throw-away folder, ignoring the user's settings, for results that must be the same everywhere."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from orchestrator.git import Repository
from orchestrator.git.commands import GitResult


def neutral_environment(**more: str) -> dict[str, str]:
    settings = {"core.autocrlf": "false", "core.eol": "lf", "core.attributesFile": os.devnull}
    environment = {
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
        "GIT_CONFIG_PARAMETERS": "",
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_DIFF_OPTS": "",
    }
    for index, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return environment | more


def create_borrowing(folder: Path, lender: Repository, *, bare: bool) -> Repository:
    """A new repository that reads another's objects, and none of its refs, settings or attributes."""
    repository = Repository.create(folder, bare=bare, env=neutral_environment())
    git_folder = folder if bare else folder / ".git"
    objects = (lender.common_folder / "objects").as_posix()
    (git_folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
    if (shallow := lender.common_folder / "shallow").is_file():
        (git_folder / "shallow").write_bytes(shallow.read_bytes())
    return repository


@dataclass(frozen=True)
class Scratch:
    folder: Path

    def git(self, *arguments: str, stdin: bytes | None = None) -> GitResult:
        environment = neutral_environment(GIT_DIR="no-repository")
        return Repository(self.folder).attempt(*arguments, stdin=stdin, env=environment)

    def read(self, path: str) -> bytes | None:
        file = self.folder / path
        return file.read_bytes() if file.is_file() and not file.is_symlink() else None


@contextmanager
def scratch(files: Mapping[str, bytes]) -> Iterator[Scratch]:
    """A folder that holds these files and is in no repository."""
    with tempfile.TemporaryDirectory(prefix="integrate-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        yield Scratch(folder)
