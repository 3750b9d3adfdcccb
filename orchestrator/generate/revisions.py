"""The commits at which a generated file may have been right, each with the onnx that it pinned."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import TypeVar

from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.workspace import Workspace
from orchestrator.errors import UsageError
from orchestrator.generate.model import CannotGenerate
from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook
from orchestrator.runtime.second_pin import downloaded_ref, pin_disagreement
from orchestrator.upstream.definitions import StaleDocs, find_stale_docs
from orchestrator.upstream.refs import OnnxCommit, describe, resolve
from orchestrator.upstream.schemas import Schemas, read_schemas
from orchestrator.upstream.source import Upstream

Meaning = TypeVar("Meaning")

_MOST_ORIGINS = 3


class Revision(Workspace):
    """The project's files at one commit. A file that two revisions share is parsed once."""

    def __init__(self, history: "History", snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.history = history

    def identity(self, path: str) -> str | bytes | None:
        """Equal for two revisions only if the file is."""
        snapshot = self.snapshot
        if path in snapshot.changes or not snapshot.exists(path):
            return snapshot.changes.get(path)
        return snapshot.entries[path].id

    def read(self, paths: Iterable[str]) -> dict[str, KernelFile]:
        parsed = self.history.parsed
        keys = {path: (path, self.identity(path)) for path in paths}
        unread = super().read(path for path, key in keys.items() if key not in parsed)
        parsed.update((keys[path], file) for path, file in unread.items())
        return {path: parsed[key] for path, key in keys.items() if key in parsed}

    def text(self, path: str) -> str:
        file = self.read([path]).get(path)
        if file is None:
            raise CannotGenerate(f"{path} is missing")
        return file.text

    def matching(self, globs: Iterable[str]) -> list[KernelFile]:
        """In the order of the globs. One of them must match."""
        globs = list(globs)
        files = self.read(path for glob in globs for path in self.snapshot.glob(glob))
        if not files:
            raise CannotGenerate(f"the checkout has no {' or '.join(globs)}")
        return list(files.values())

    @cached_property
    def pinned(self) -> str:
        submodule = self.history.playbook.submodule
        if commit := self.snapshot.gitlink(submodule):
            return commit
        raise CannotGenerate(f"{self.snapshot.commit[:10]} has no submodule at {submodule}")

    @cached_property
    def onnx(self) -> OnnxCommit:
        return describe(self.history.upstream, self.pinned)

    @property
    def schemas(self) -> Schemas:
        return self.history.schemas_at(self.onnx.commit)

    @cached_property
    def built_schemas(self) -> Schemas:
        """Those of the onnx that the build downloads, which has not always been the submodule's."""
        history, playbook = self.history, self.history.playbook
        ref = downloaded_ref(playbook, self.snapshot)
        if ref and pin_disagreement(playbook, self.snapshot, history.upstream) and not self._is_bumped():
            with suppress(UsageError):  # `check` and `ops` report a pin that the upstream lacks
                return history.schemas_at(resolve(history.upstream, ref).commit)
        return self.schemas

    def _is_bumped(self) -> bool:
        """Then the submodule is what is meant, and a pin that differs has still to follow."""
        base = self.history.base
        is_later = self.history.repository.is_ancestor(base.snapshot.commit, self.snapshot.commit)
        return is_later and self.pinned != base.pinned


class History:
    def __init__(
        self, playbook: Playbook, upstream: Upstream, base: str, tip: Snapshot, *, may_run: bool = False
    ) -> None:
        """`base` is the last commit that `tip` shares with the base branch."""
        self.may_run = may_run
        """Whether wheels may be installed, and the checkout's scripts run."""
        self.playbook = playbook
        self.upstream = upstream
        self.repository = tip.repository
        self.parsed: dict[tuple[str, str | bytes | None], KernelFile] = {}
        self.schemas_at = cache(lambda commit: read_schemas(upstream, commit))
        self.at = cache(lambda commit: Revision(self, Snapshot(self.repository, commit)))
        self.base = self.at(base)
        self.tip = Revision(self, tip)

    @cached_property
    def stale_docs(self) -> StaleDocs | None:
        return find_stale_docs(self.upstream, self.tip.pinned, self.tip.schemas)

    def writers(self, path: str, *revisions: str, most: int = -1) -> list[Revision]:
        """The commits that changed a file, newest first. A merge counts as one."""
        commits = self.repository.list_commits(
            "--first-parent", f"--max-count={most}", *revisions, paths=[path]
        )
        return [self.at(commit) for commit in commits]

    def origins(self, path: str) -> Iterator[Revision]:
        """Where the file as it is now may have been generated, the likeliest first."""
        is_untouched = self.base.identity(path) == self.tip.identity(path)
        if is_untouched:
            yield self.base
        yield from self.writers(path, self.tip.snapshot.commit, most=_MOST_ORIGINS)
        if not is_untouched:
            yield self.base

    def require_reproduced(
        self,
        path: str,
        saved: Meaning,
        make: Callable[[Revision], Meaning],
        difference: Callable[[Meaning, Meaning], str],
    ) -> None:
        """Older inputs must give the saved file. Otherwise it holds more than the rule knows."""
        faults = []
        for origin in self.origins(path):
            try:
                made = make(origin)
            except (CannotGenerate, UsageError) as error:
                faults.append(f"the old file cannot be generated for comparison, since {clause(error)}")
                continue
            if made == saved:
                return
            faults.append(
                f"the inputs at {origin.snapshot.commit[:10]} do not reproduce the old file "
                f"({difference(saved, made)}), so it was edited by hand or its generator has changed"
            )
        raise CannotGenerate(faults[0])

    def readable(self, revisions: Iterable[Revision]) -> Iterator[Schemas]:
        """The built schemas of those whose onnx the upstream still has."""
        for revision in revisions:
            with suppress(UsageError, CannotGenerate):
                yield revision.built_schemas


def clause(error: Exception) -> str:
    return (error.cause if isinstance(error, UsageError) else str(error)).rstrip(".")


def first_difference(saved: str, made: str) -> str:
    pairs = enumerate(zip(saved.split("\n"), made.split("\n"), strict=False), 1)
    shorter = min(saved.count("\n"), made.count("\n")) + 1
    return f"line {next((number for number, (one, other) in pairs if one != other), shorter)} differs"
