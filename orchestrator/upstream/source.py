"""Where onnx is read from: a local git directory in place, or a cached clone of a URL."""

import logging
import re
from pathlib import Path
from urllib.parse import urlsplit

from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.remote import SSH_HOST, transfer_failure
from orchestrator.upstream.clone_cache import CachedClone

log = logging.getLogger(__name__)

ONNX_URL = "https://github.com/onnx/onnx.git"
TEST_DATA = "onnx/backend/test/data"
_WITHOUT_NETWORK = " Or pass a local clone of onnx as --upstream."
_URL = re.compile(rf"(?:https?|ssh|git)://|{SSH_HOST}(?![:/]/|:)")
_FULL_HASH = re.compile(r"[0-9a-f]{40}")


class Upstream:
    def __init__(self, location: str) -> None:
        self.location = location
        self._refreshed = False
        path = _local_path(location)
        self.is_local = path is not None
        self._cache: CachedClone | None = None
        if path:
            self.repository = _open_in_place(path)
        else:
            self._cache = CachedClone(location)
            self.repository = self._cache.repository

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
        if self._cache and not self._refreshed:
            log.info("Fetching %s", self.location)
            result = self._cache.fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", prune=True)
            if result.status:
                raise transfer_failure(result, self.location, _WITHOUT_NETWORK)
            self._refreshed = True

    def fetch_if_there(self, refspec: str) -> None:
        if self._cache:
            result = self._cache.fetch(refspec)
            is_absent = re.search("couldn't find remote ref|not our ref|unadvertised", result.complaint)
            if result.status and not is_absent:
                raise transfer_failure(result, self.location, _WITHOUT_NETWORK)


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
