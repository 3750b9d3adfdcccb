"""The integration branch: its name, the trailers that mark the tool's commits, and appending to it."""

import logging
import re
from dataclasses import dataclass, replace

from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import adds_nothing, is_cut_off
from orchestrator.git.process import uninterrupted
from orchestrator.git.switching import switch
from orchestrator.shell import command_line
from orchestrator.words import listing

log = logging.getLogger(__name__)

PREFIX = "integrate/onnx-"
STEP_TRAILER = "Onnx-Integrate"
COMMIT_TRAILER = "Onnx-Commit"
REFRESH = "refresh"
"""The step in the trailer of a commit that merges the base in."""

_UNFINISHED = {
    "MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
}  # fmt: skip


@dataclass(frozen=True)
class ToolCommit:
    """A commit that carries the tool's trailers."""

    id: str
    step: str
    onnx_commit: str | None
    message: str


def trailers(step: str, release: str, onnx_commit: str) -> str:
    """The last paragraph of every commit message that the tool writes."""
    return f"{STEP_TRAILER}: {step} {release}\n{COMMIT_TRAILER}: {onnx_commit}\n"


def release_of(branch_name: str | None) -> str | None:
    return branch_name.removeprefix(PREFIX) if branch_name and branch_name.startswith(PREFIX) else None


def default_branch(repository: Repository, remote: str) -> str | None:
    """The remote's default branch, as far as this clone knows."""
    prefix = f"refs/remotes/{remote}/"
    if named := repository.recall("symbolic-ref", "--quiet", f"{prefix}HEAD").text:
        return named.removeprefix(prefix)
    places = ((name, f"{folder}{name}") for folder in (prefix, "refs/heads/") for name in ("main", "master"))
    return next((name for name, ref in places if repository.commit_of(ref)), None)


def require_clean(repository: Repository) -> None:
    for marker, operation in _UNFINISHED.items():
        if (repository.git_folder / marker).exists():
            raise UsageError(
                f"A git {operation} is under way in {repository.path}.", "Finish or abort it first."
            )
    if modified := repository.modified_paths():
        paths = listing(modified, 5)
        raise UsageError(f"Tracked files are modified: {paths}.", "Commit or stash them, then run again.")


@dataclass(frozen=True)
class IntegrationBranch:
    repository: Repository
    release: str
    remote: str = "origin"
    configured_base: str | None = None
    signs_off: bool = False
    base_remote: str | None = None
    """If that is not `remote`, as when the branch goes to a fork."""

    @property
    def name(self) -> str:
        return PREFIX + self.release

    @property
    def base(self) -> str | None:
        """The branch that the integration is to be merged into."""
        return self.configured_base or default_branch(self.repository, self.remote)

    @property
    def is_trial(self) -> bool:
        """For a pull request or a fork's branch, which is tried and never merged."""
        return not re.fullmatch(r"[\d.]+|main", self.release)

    def local_tip(self) -> str | None:
        return self.repository.commit_of(f"refs/heads/{self.name}")

    def pushed_tip(self) -> str | None:
        """Where the remote's branch stood at the last fetch or push."""
        return self.repository.commit_of(f"refs/remotes/{self.remote}/{self.name}")

    def tip(self) -> str | None:
        """The branch's newest commit, here or on the remote."""
        local, pushed = self.local_tip(), self.pushed_tip()
        if local is None or pushed is None or self.repository.is_ancestor(pushed, local):
            return local or pushed
        # Commits of the tool that were never pushed are made again on top of a colleague's.
        if not self.has_work_beyond(pushed):
            return pushed
        # A rebase would turn the merged commits of the base into the branch's own.
        has_merge = self.repository.run("rev-list", "--merges", "-1", f"{pushed}..{local}", "--")
        pull = command_line("git", "pull", "--no-rebase" if has_merge else "--rebase", self.remote, self.name)
        raise UsageError(
            f"{self.name} and {self.remote}/{self.name} each have commits that the other lacks.",
            f"Run `{command_line('git', 'switch', self.name)}` and `{pull}` first. "
            "If you rebased it here, push that yourself: the tool never forces a push.",
        )

    def has_work_beyond(self, commit: str | None) -> bool:
        """Whether there is something here to push. The tool's commits that a rebase replaced are not."""
        local = self.local_tip()
        if local is None or commit is None or self.repository.is_ancestor(commit, local):
            return local not in (None, commit)
        others = (f"^{it}" for it in (commit, self.pushed_base_tip()) if it)
        return not all(map(self._was_written_here, self.repository.run("rev-list", local, *others).split()))

    def _was_written_here(self, commit: str) -> bool:
        """True only for a commit that the tool wrote in this clone. Amending changes the id."""
        return self.repository.commit_of(self._generated_ref(commit)) is not None

    def _generated_ref(self, commit: str) -> str:
        return f"refs/integrate/generated/{commit}"

    def start(self) -> Snapshot:
        """What the next commit builds on: the branch's tip, else HEAD, or where a trial at HEAD began."""
        if tip := self.tip():
            return Snapshot(self.repository, tip)
        head, release = self.repository.head(), release_of(self.repository.current_branch())
        if release and (current := replace(self, release=release)).is_trial:
            head = current.fork_point(head)
        return Snapshot(self.repository, head)

    def tool_commits(self, tip: str) -> list[ToolCommit]:
        """The tool's commits for this release up to `tip`, oldest first."""
        records = self.repository.read(
            "log", "-z", "--reverse", "--format=%H%n%B", "--fixed-strings", f"--grep={STEP_TRAILER}: ",
            tip, *(f"^{commit}" for commit in self._base_tips()), "--", about=[tip],
        )  # fmt: skip
        commits = []
        for record in records.split("\0")[:-1]:
            id_, _, message = record.partition("\n")
            if step := re.search(rf"^{STEP_TRAILER}: (\S+) {re.escape(self.release)}\r?$", message, re.M):
                onnx = re.search(rf"^{COMMIT_TRAILER}: ([0-9a-f]{{40}})", message, re.M)
                commits.append(ToolCommit(id_, step[1], onnx[1] if onnx else None, message))
        return commits

    def fork_point(self, tip: str) -> str:
        """The project's last commit before this integration, or the last that it merged from the base."""
        if (self.local_tip() or self.pushed_tip()) and self.is_cut_short(tip):
            raise UsageError(
                f"This shallow clone does not reach back to where {self.name} began.",
                "Run `git fetch --unshallow`, then run the command again.",
            )
        if (commits := self.tool_commits(tip)) and (parent := self.repository.commit_of(f"{commits[0].id}^")):
            # A refresh names its base, also where this clone's own is older.
            bases = [*self._base_tips(), *(f"{it.id}^2" for it in commits if it.step == REFRESH)]
            shared = self.repository.attempt(
                "merge-base", tip, *filter(self.repository.commit_of, bases)
            ).text
            return shared if shared and not self.repository.is_ancestor(shared, parent) else parent
        if self.local_tip() is None and self.pushed_tip() is None:
            return tip
        return next(filter(None, (self.repository.merge_base(tip, base) for base in self._base_tips())), tip)

    def is_cut_short(self, tip: str) -> bool:
        """Whether a shallow clone's history may end among the branch's own commits."""
        cut = is_cut_off(self.repository, tip, *(f"^{it}" for it in self._base_tips()))
        # A branch that was started in this clone begins at or after its boundary.
        return cut and not any(self._was_written_here(it.id) for it in self.tool_commits(tip)[:1])

    def peoples_commits(self, tip: str, *paths: str) -> list[str]:
        """Those of the branch that change one of the files, and are neither the tool's nor the base's."""
        listing = self.repository.run(
            "rev-list", "--full-history", "--no-merges", f"{self.fork_point(tip)}..{tip}", "--",
            *(f":(top,literal){path}" for path in paths),
        )  # fmt: skip
        own = {commit.id for commit in self.tool_commits(tip)}
        return [commit for commit in listing.split() if commit not in own]

    def commits_not_in(self, base: str, submodule: str) -> list[str]:
        """The branch's commits whose changes no merge or squash has brought into `base`."""
        repository, tip = self.repository, self.start().commit
        commits = repository.run("rev-list", "--first-parent", f"{base}..{tip}", "--").split()
        # The base may have changed the same lines since, so the commits that moved its pin count too.
        moves = repository.run("rev-list", "--first-parent", f"{tip}..{base}", "--", submodule).split()
        for position, commit in enumerate(commits):
            if any(adds_nothing(repository, commit, landed) for landed in (*moves, base)):
                return commits[:position]
        return commits

    def commits_beyond_base(self, commit: str) -> int:
        bases = self._base_tips()
        return int(self.repository.run("rev-list", "--count", f"{bases[0]}..{commit}")) if bases else 0

    def pushed_base_tip(self) -> str | None:
        base = self.base
        return self.repository.commit_of(self._pushed_base_ref(base)) if base else None

    def _pushed_base_ref(self, base: str) -> str:
        return f"refs/remotes/{self.base_remote or self.remote}/{base}"

    def _base_tips(self) -> list[str]:
        base = self.base
        if base is None:
            return []
        refs = [self._pushed_base_ref(base), f"refs/heads/{base}"]
        listed = self.repository.run("for-each-ref", "--format=%(refname) %(objectname)", *refs)
        tips = dict(line.split(" ") for line in listed.split("\n") if line)
        return [tips[ref] for ref in refs if ref in tips]

    def require_writable(self) -> None:
        if self.name in (self.configured_base, default_branch(self.repository, self.remote)):
            raise UsageError(
                f"{self.name} is the default or base branch, and the tool never commits there.",
                f"If that is wrong, correct `base` "
                f"or run `{command_line('git', 'remote', 'set-head', self.remote, '--auto')}`.",
            )
        require_clean(self.repository)

    def append(self, changeset: Changeset, *, generated: bool = True, allow_empty: bool = False) -> str:
        """Commits on the branch and checks it out, wholly or not at all. Returns the new tip.

        An empty changeset only checks the branch out, unless `allow_empty`. Pass `generated=False` for
        one that holds a person's work, so that it is never dropped in favour of a colleague's commit.
        """
        self.require_writable()
        if changeset.parents[0] != self.start().commit:
            raise UsageError(
                f"{self.name} moved while the change was being planned.", "Run the command again."
            )
        has_changes = changeset.paths or changeset.merges
        commits = has_changes or allow_empty
        commit = changeset.write(sign_off=self.signs_off) if commits else changeset.parent.commit
        with uninterrupted():
            self.check_out(commit)
            if has_changes and generated:
                self.repository.run("update-ref", self._generated_ref(commit), commit)
        return commit

    def check_out(self, commit: str) -> None:
        repository = self.repository
        if repository.current_branch() == self.name and repository.head() == commit:
            return
        if elsewhere := self._other_work_tree():
            raise UsageError(f"{self.name} is checked out in {elsewhere}.", "Run the command there.")
        require_clean(repository)
        if repository.current_branch() is None:
            self._warn_of_unreachable_commits(commit)
        switch(repository, commit, self.name)

    def _warn_of_unreachable_commits(self, going_to: str) -> None:
        kept = ("--branches", "--remotes", "--tags", going_to)
        if loose := self.repository.run("rev-list", "--max-count=1", "HEAD", "--not", *kept, "--"):
            log.warning("The detached HEAD is on no branch. To keep it: git branch NAME %s", loose[:10])

    def _other_work_tree(self) -> str | None:
        if self.repository.current_branch() == self.name:
            return None
        return (
            self.repository.run("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{self.name}") or None
        )
