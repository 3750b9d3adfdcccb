"""The content of git objects. What a partial clone lacks is fetched in one go."""

import logging
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from orchestrator.git.commands import FIXED_REVISION, TRANSFER_SECONDS, Git

log = logging.getLogger(__name__)


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git

    def read(self, ids: Iterable[str]) -> dict[str, bytes]:
        """Each is an id, or `COMMIT:PATH`. Those that the clone lacks are left out."""
        wanted = list(dict.fromkeys(ids))
        self.prefetch(wanted)
        return {id_: found.content for id_, found in self._git.ask("contents", wanted).items()}

    def sizes(self, ids: Iterable[str]) -> dict[str, int]:
        """In bytes, without reading the content. Objects that the clone lacks are left out."""
        wanted = list(dict.fromkeys(ids))
        self.prefetch(wanted)
        return {id_: found.size for id_, found in self._git.ask("info", wanted).items()}

    @cached_property
    def promisor(self) -> str | None:
        """The remote from which a partial clone fetches the content that it lacks."""
        if self._git.is_read_only or not any(self._git.common_folder.glob("objects/pack/*.promisor")):
            return None
        settings = self._git.attempt("config", "--type=bool", "--get-regexp", r"^remote\..*\.promisor$").text
        marked = re.search(r"^remote\.(.+)\.promisor true$", settings, re.MULTILINE)
        return marked[1] if marked else self._git.attempt("config", "extensions.partialClone").text or None

    def prefetch(self, ids: Iterable[str]) -> None:
        """In a partial clone, fetches the missing ones in one go. git would connect once for each."""
        if not self.promisor:
            return
        if wanted := set(filter(FIXED_REVISION.fullmatch, ids)):
            present = self._list_objects(sorted(wanted), "--ignore-missing")
            self._fetch_objects(wanted - set(present))

    def prefetch_files(self, commits: Iterable[str]) -> None:
        """`prefetch` for all files in which these commits differ from HEAD."""
        if self.promisor:
            trees = [*(f"{commit}^{{tree}}" for commit in commits), "^HEAD^{tree}"]
            self._fetch_objects({line[1:] for line in self._list_objects(trees) if line.startswith("?")})

    def _list_objects(self, revisions: Sequence[str], *options: str) -> list[str]:
        """Fetches nothing. The id of a missing file in a tree comes after a question mark."""
        command = ("rev-list", "--objects", "--no-object-names", "--missing=print", *options, "--stdin")
        return self._git.attempt(*command, stdin=_as_lines(revisions)).text.split()

    def _fetch_objects(self, ids: set[str]) -> None:
        """A failure is left to the command that reads the objects, which tries again and reports it."""
        if not ids or not self.promisor:
            return
        result = self._git.attempt(
            "-c", "fetch.negotiationAlgorithm=noop", "fetch", "--quiet", "--no-tags", "--no-auto-gc",
            "--no-write-fetch-head", "--no-recurse-submodules", "--filter=blob:none", "--stdin",
            "--", self.promisor, stdin=_as_lines(sorted(ids)), timeout=TRANSFER_SECONDS,
        )  # fmt: skip
        if result.status:
            log.debug("Could not fetch %d objects: %s", len(ids), result.complaint)


def _as_lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode("utf-8", "surrogateescape")
