"""The cached clone of a URL. If a cleaner, a crash or a full disk has damaged it, it is made again."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from orchestrator.files import cache_folder, remove_folder, write_atomically
from orchestrator.git import Repository
from orchestrator.git.commands import GitResult
from orchestrator.locks import holding

log = logging.getLogger(__name__)

_FETCH_SECONDS = 30 * 60
# Housekeeping in the background would change the files after they are recorded.
_IN_THE_FOREGROUND = ("-c", "gc.autoDetach=false", "-c", "maintenance.autoDetach=false")


class CachedClone:
    def __init__(self, url: str) -> None:
        self._url = url
        self._folder = cache_folder() / "upstream" / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.git"
        self._lock = self._folder.with_suffix(".lock")
        self._record = self._folder.with_suffix(".sound")
        """Holds the fingerprint that the clone had when it was last known to be sound."""
        self.repository = Repository(self._folder)
        with holding(self._lock):
            self._repair()

    def fetch(self, *refspecs: str, prune: bool = False) -> GitResult:
        options = ["--quiet", "--no-tags", "--no-write-fetch-head", *(["--prune"] if prune else [])]
        with holding(self._lock):
            self._repair()
            result = self.repository.attempt(
                *_IN_THE_FOREGROUND, "fetch", *options, "--", self._url, *refspecs, timeout=_FETCH_SECONDS
            )
            if not result.status:
                write_atomically(self._record, self._fingerprint())
        return result

    def _repair(self) -> None:
        """The slow check runs only if something other than a finished fetch has changed the files."""
        with suppress(FileNotFoundError):
            if self._record.read_bytes() == self._fingerprint():
                return
        # Only the holder of our lock writes here, so these are left by a git that was killed.
        for pattern in ("*.lock", "tmp_pack_*"):
            for left_over in self._folder.rglob(pattern):
                left_over.chmod(0o600)
                left_over.unlink()
        if not self._is_sound():
            if self._folder.exists():
                log.info("The cached clone of %s is damaged, so it is made again", self._url)
            remove_folder(self._folder)
            Repository.create(self._folder, bare=True)
        write_atomically(self._record, self._fingerprint())

    def _is_sound(self) -> bool:
        if not (self._folder / "config").is_file() or (self._folder / ".git").exists():
            return False
        if (
            self.repository.attempt("rev-parse", "--is-bare-repository", "--show-object-format").text
            != "true\nsha1"
        ):
            return False
        return not self.repository.attempt("fsck", "--no-dangling", "--no-progress").status

    def _fingerprint(self) -> bytes:
        stamps = []
        for path in sorted(filter(Path.is_file, self._folder.rglob("*"))):
            status = path.stat()
            # git touches an object's file whenever a conflict's work tree stores the same content.
            is_object = path.is_relative_to(self._folder / "objects")
            stamps.append((str(path), status.st_size, 0 if is_object else status.st_mtime_ns))
        has_refs = (self._folder / "refs").is_dir()  # git needs that folder even when it is empty
        return hashlib.sha256(repr((stamps, has_refs)).encode()).hexdigest().encode()
