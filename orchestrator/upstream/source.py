"""Where onnx is read from: a local git directory in place, or a cached clone of a URL."""

import hashlib
import logging
import re
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.errors import OutageError, UsageError
from orchestrator.files import cache_folder
from orchestrator.git import Repository, Snapshot
from orchestrator.git.remote import SSH_HOST
from orchestrator.locks import holding

log = logging.getLogger(__name__)

ONNX_URL = "https://github.com/onnx/onnx.git"
TEST_DATA = "onnx/backend/test/data"
_FETCH_SECONDS = 30 * 60
_URL = re.compile(rf"(?:https?|ssh|git)://|{SSH_HOST}(?![:/]/|:)")
_FULL_HASH = re.compile(r"[0-9a-f]{40}")


class Upstream:
    def __init__(self, location: str) -> None:
        self.location = location
        self._refreshed = False
        path = _local_path(location)
        self.is_local = path is not None
        self.repository = _open_in_place(path) if path else _open_cache(location)

    @property
    def web_url(self) -> str:
        """The repository's page on GitHub, for links. A local clone stands for onnx itself."""
        hosted = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/*$", self.location)
        return (
            f"https://github.com/{hosted[1]}"
            if hosted and not self.is_local
            else ONNX_URL.removesuffix(".git")
        )

    def snapshot(self, commit: str) -> Snapshot:
        """onnx's files at a commit that a project pins."""
        found = self.find_commit(commit)
        if found is None:
            raise UsageError(
                f"The onnx commit {commit} is not in {self.location}.",
                f"Fetch it there with `git fetch origin {commit}`, or pass an --upstream that has it.",
            )
        return Snapshot(self.repository, found)

    def find_commit(self, commit: str) -> str | None:
        if found := self.repository.commit_of(commit):
            return found
        self.refresh()
        if self.repository.commit_of(commit) is None and _FULL_HASH.fullmatch(commit):
            # A pinned commit may be reachable only from a pull ref.
            self.fetch_if_there(f"{commit}:refs/pinned/{commit}")
        return self.repository.commit_of(commit)

    def refresh(self) -> None:
        """Brings the cache's branches and tags up to date, once."""
        if not self.is_local and not self._refreshed:
            log.info("Fetching %s", self.location)
            if complaint := self._fetch(
                "--prune", "--", self.location, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
            ):
                raise self._unreachable(complaint)
            self._refreshed = True

    def fetch_if_there(self, refspec: str) -> None:
        if not self.is_local:
            complaint = self._fetch("--", self.location, refspec)
            if complaint and not re.search("couldn't find remote ref|not our ref|unadvertised", complaint):
                raise self._unreachable(complaint)

    def _fetch(self, *arguments: str) -> str | None:
        with holding(self.repository.path.with_suffix(".lock")):
            result = self.repository.attempt(
                "fetch", "--quiet", "--no-tags", "--no-write-fetch-head", *arguments, timeout=_FETCH_SECONDS
            )
        return (result.complaint or "git fetch failed") if result.status else None

    def _unreachable(self, complaint: str) -> OutageError:
        return OutageError(
            f"Cannot fetch onnx from {self.location}: {complaint.splitlines()[0]}",
            "Check the network and run again, or pass a local clone of onnx as --upstream.",
        )


def _local_path(location: str) -> Path | None:
    if location.startswith("file://"):
        from urllib.request import url2pathname  # it brings http and ssl along

        return Path(url2pathname(urlsplit(location).path))
    return None if _URL.match(location) else Path(location).expanduser()


def _open_in_place(path: Path) -> Repository:
    if path.is_dir():
        repository = Repository(path.resolve(), read_only=True)
        # An empty prefix rules out a mere subfolder of another checkout, such as an uninitialised submodule.
        found = repository.probe("--show-prefix")
        if not found.status and not found.text:
            return repository
    raise UsageError(f"{path} is not a git repository.", "Pass a clone of onnx, or its URL, as --upstream.")


def _open_cache(url: str) -> Repository:
    folder = cache_folder() / "upstream" / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.git"
    folder.mkdir(parents=True, exist_ok=True)
    with holding(folder.with_suffix(".lock")):
        return Repository(folder) if (folder / "objects").is_dir() else Repository.create(folder, bare=True)
