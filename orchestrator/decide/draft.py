"""Commits that are planned on top of each other, while the branch stays where it is."""

from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field, replace

from orchestrator.branch import IntegrationBranch
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import scratch_commit


@dataclass
class Draft:
    branch: IntegrationBranch
    start: Snapshot
    changesets: list[Changeset] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    """The real ones, for the first of the changesets."""
    guards: list[AbstractContextManager[None]] = field(default_factory=list)
    """Held around the next real commits."""
    _uncommitted: list[tuple[Changeset, bool]] = field(default_factory=list)
    _tip: Snapshot | None = None

    @property
    def tip(self) -> Snapshot:
        return self._tip or self.start

    @property
    def whole(self) -> Changeset:
        """All changes of files as one, for a diff."""
        files = {path: content for changeset in self.changesets for path, content in changeset.files.items()}
        return Changeset(self.start, files=files)

    def add(self, changeset: Changeset, *, generated: bool = False) -> None:
        """Steps read history too, so the next one needs a real commit. No ref leads to it."""
        repository = self.start.repository
        commit = scratch_commit(
            repository, changeset.write_tree(), self.tip.commit, message=changeset.message
        )
        self.changesets.append(changeset)
        self._uncommitted.append((changeset, generated))
        self._tip = Snapshot(repository, commit)

    @property
    def has_uncommitted(self) -> bool:
        return bool(self._uncommitted)

    def commit(self) -> None:
        """Makes the real commits, all or none. Call it under the project's lock."""
        parent = Snapshot(self.start.repository, self.commits[-1]) if self.commits else self.start
        planned = [
            (replace(changeset, parent=parent), generated) for changeset, generated in self._uncommitted
        ]
        with ExitStack() as held:
            while self.guards:
                held.enter_context(self.guards.pop())
            self.commits += self.branch.append_all(planned, allow_empty=True)
        self._uncommitted.clear()
