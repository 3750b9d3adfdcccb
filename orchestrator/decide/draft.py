"""Commits that are planned on top of each other, while the branch stays where it is."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from orchestrator.branch import IntegrationBranch
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset

Applier = Callable[[Changeset], object]
"""Makes the real commit."""

_NOBODY = {
    f"GIT_{role}_{part}": "integrate" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


@dataclass
class Draft:
    branch: IntegrationBranch
    start: Snapshot
    changesets: list[Changeset] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    """The real ones, for the first of the changesets."""
    _appliers: list[Applier] = field(default_factory=list)
    _tip: Snapshot | None = None

    @property
    def tip(self) -> Snapshot:
        return self._tip or self.start

    @property
    def whole(self) -> Changeset:
        """All changes of files as one, for a diff."""
        files = {path: content for it in self.changesets for path, content in it.files.items()}
        return Changeset(self.start, files=files)

    def add(self, changeset: Changeset, apply: Applier | None = None) -> None:
        """Steps read history too, so the next one needs a real commit. No ref leads to it."""
        repository = self.start.repository
        commit = repository.run(
            "commit-tree", "--no-gpg-sign", "-p", self.tip.commit, changeset.write_tree(),
            stdin=changeset.message.encode("utf-8", "replace"), env=_NOBODY,
        )  # fmt: skip
        self.changesets.append(changeset)
        self._appliers.append(apply or self._append)
        self._tip = Snapshot(repository, commit)

    @property
    def has_uncommitted(self) -> bool:
        return len(self.commits) < len(self.changesets)

    def commit(self) -> None:
        """Makes the real commits. Call it under the project's lock."""
        while self.has_uncommitted:
            position = len(self.commits)
            parent = Snapshot(self.start.repository, self.commits[-1]) if self.commits else self.start
            self._appliers[position](replace(self.changesets[position], parent=parent))
            self.commits.append(self.branch.start().commit)

    def _append(self, changeset: Changeset) -> None:
        self.branch.append(changeset, generated=False, allow_empty=True)
