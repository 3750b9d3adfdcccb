"""Where the integration branch and its base stand, here and on the remote, and appending to it."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.branch.amending import is_amended, with_digest
from orchestrator.branch.commits import REFRESH, STEP_TRAILER, Commit, commits_mentioning, read_commits
from orchestrator.errors import UsageError
from orchestrator.git import Repository, Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.git.merging import is_cut_off
from orchestrator.git.process import uninterrupted
from orchestrator.git.switching import switch
from orchestrator.shell import command_line
from orchestrator.words import listing

log = logging.getLogger(__name__)

PREFIX = "integrate/onnx-"

_UNFINISHED = {
    "MERGE_HEAD": "merge", "rebase-merge": "rebase", "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick", "REVERT_HEAD": "revert",
}  # fmt: skip


def release_of(branch_name: str | None) -> str | None:
    return branch_name.removeprefix(PREFIX) if branch_name and branch_name.startswith(PREFIX) else None


def known_releases(repository: Repository) -> list[str]:
    """The releases that have an integration branch, here or on a remote."""
    marker = f"/{PREFIX}"
    return list(dict.fromkeys(ref.partition(marker)[2] for ref in repository.refs().commits if marker in ref))


def default_branch(repository: Repository, remote: str) -> str | None:
    """The remote's default branch, as far as this clone knows."""
    refs, prefix = repository.refs(), f"refs/remotes/{remote}/"
    if named := refs.targets.get(f"{prefix}HEAD"):
        return named.removeprefix(prefix)
    for folder in (prefix, "refs/heads/"):
        for name in ("main", "master"):
            if folder + name in refs.commits:
                return name
    return None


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
    """The remote of the base, if that is not `remote`, as when the branch goes to a fork."""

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
        return self._tip_of(f"refs/heads/{self.name}")

    def pushed_tip(self) -> str | None:
        """Where the remote's branch stood at the last fetch or push."""
        return self._tip_of(f"refs/remotes/{self.remote}/{self.name}")

    def tip(self) -> str | None:
        """The branch's newest commit, here or on the remote."""
        local, pushed = self.local_tip(), self.pushed_tip()
        if local is None or pushed is None or self.repository.is_ancestor(pushed, local):
            return local or pushed
        # Commits of the tool that were never pushed are made again on top of a colleague's.
        if not self.has_work_beyond(pushed):
            return pushed
        # A rebase would turn the merged commits of the base into the branch's own.
        has_merge = self.repository.list_commits("--merges", "-1", f"{pushed}..{local}")
        pull = command_line("git", "pull", "--no-rebase" if has_merge else "--rebase", self.remote, self.name)
        raise UsageError(
            f"{self.name} and {self.remote}/{self.name} each have commits that the other lacks.",
            f"Run `{command_line('git', 'switch', self.name)}` and `{pull}` first. "
            "If you rebased it here, push that yourself: the tool never forces a push.",
        )

    def has_work_beyond(self, commit: str | None) -> bool:
        """Whether there is something here to push. The tool's commits that a rebase replaced do not count."""
        local = self.local_tip()
        if local is None or commit is None or self.repository.is_ancestor(commit, local):
            return local not in (None, commit)
        unpushed = read_commits(self.repository, [local], [*filter(None, (commit, self.pushed_base_tip()))])
        return not all(self._was_written_here(own.id) for own in unpushed)

    def _was_written_here(self, commit: str) -> bool:
        """True only for a commit that the tool wrote in this clone. Amending changes the id."""
        return self._tip_of(self._generated_ref(commit)) is not None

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

    def commits(self, tip: str) -> list[Commit]:
        """The commits up to `tip` that the base lacks, oldest first."""
        bases, fork = self._base_tips(), self.fork_point(tip)
        if bases:
            commits = read_commits(self.repository, [tip], bases)
            if all(commit.id != fork for commit in commits):
                return commits
        return read_commits(self.repository, [tip], [*bases, fork])

    def tool_commits(self, tip: str) -> list[Commit]:
        """The branch's commits that carry the tool's trailer for this release."""
        if bases := self._base_tips():
            commits = read_commits(self.repository, [tip], bases)
        else:
            commits = commits_mentioning(self.repository, [f"{STEP_TRAILER}: "], [tip])
        return [commit for commit in commits if any(release == self.release for _, release in commit.steps)]

    def untouched_commits(self, tip: str) -> list[Commit]:
        """The `tool_commits` that no person has amended."""
        return [commit for commit in self.tool_commits(tip) if not self.is_amended(commit)]

    def is_amended(self, commit: Commit) -> bool:
        return not self._was_written_here(commit.id) and is_amended(self.repository, commit)

    def peoples_commits(self, tip: str, *paths: str) -> list[str]:
        """The branch's commits to one of the files that a person wrote or amended. No merges."""
        since_fork = f"{self.fork_point(tip)}..{tip}"
        commits = self.repository.list_commits("--full-history", "--no-merges", since_fork, paths=paths)
        own = {commit.id for commit in self.untouched_commits(tip)}
        return [commit for commit in commits if commit not in own]

    def peoples_merges(self, tip: str) -> list[str]:
        """The branch's merge commits that a person wrote or amended, newest first."""
        own = {commit.id for commit in self.untouched_commits(tip)}
        merges = [commit.id for commit in reversed(self.commits(tip)) if len(commit.parents) > 1]
        return [commit for commit in merges if commit not in own]

    def prefetch(self, tip: str) -> None:
        """In a partial clone, fetches in one go the files of the fork point and of the commits since."""
        if self.repository.objects.promisor and not self.is_cut_short(tip):
            own = [commit.id for commit in self.commits(tip)]
            self.repository.objects.prefetch_files([self.fork_point(tip), *own])

    def fork_point(self, tip: str) -> str:
        """The last commit that `tip` shares with the base."""
        if (self.local_tip() or self.pushed_tip()) and self.is_cut_short(tip):
            raise UsageError(
                f"This shallow clone does not reach back to where {self.name} began.",
                "Run `git fetch --unshallow`, then run the command again.",
            )
        if bases := self._base_tips():
            commits = read_commits(self.repository, [tip], bases)
            if commits and all(len(commit.parents) == 1 for commit in commits):
                return commits[0].parents[0]
        own = self.tool_commits(tip)
        # A refresh names its base, also where this clone's own is older.
        refreshes = [commit for commit in own if commit.is_by(REFRESH, self.release)]
        bases += [parent for commit in refreshes for parent in commit.parents[1:]]
        if bases and (shared := self.repository.merge_base(tip, *bases)):
            return shared
        # With no base to compare with, the tool's first commit is all there is to go by.
        return own[0].parents[0] if own and own[0].parents else tip

    def is_cut_short(self, tip: str) -> bool:
        """Whether a shallow clone's history may end among the branch's own commits."""
        if not is_cut_off(self.repository, tip, *(f"^{base}" for base in self._base_tips())):
            return False
        # A branch that was started in this clone begins at or after its boundary.
        own = self.tool_commits(tip)
        return not (own and self._was_written_here(own[0].id))

    def commits_beyond_base(self, commit: str) -> int:
        bases = self._base_tips()
        return len(read_commits(self.repository, [commit], bases[:1])) if bases else 0

    def commits_behind(self, commit: str, base: str) -> int:
        """How many commits of `base` the branch lacks at `commit`."""
        if is_cut_off(self.repository, f"{commit}...{base}"):
            raise UsageError(
                f"This shallow clone does not reach back to where {self.name} left {self.base}.",
                "Run `git fetch --unshallow`.",
            )
        if self.fork_point(commit) == base:
            return 0
        if self.repository.merge_base(commit, base) is None:
            raise UsageError(f"{self.name} and {self.base} share no commit.", "Correct `base` in the config.")
        return self.repository.count_commits(base, beyond=commit)

    def pushed_base_tip(self) -> str | None:
        return self.base and self._tip_of(f"refs/remotes/{self.base_remote or self.remote}/{self.base}")

    def local_base_tip(self) -> str | None:
        return self.base and self._tip_of(f"refs/heads/{self.base}")

    def base_tip(self, *, is_shared: bool) -> str | None:
        """The base on the remote. If nothing is pushed, the local base counts too, unless it is behind."""
        pushed, local = self.pushed_base_tip(), self.local_base_tip()
        if is_shared or local is None:
            return pushed
        return local if pushed is None or self.repository.is_ancestor(pushed, local) else pushed

    def _base_tips(self) -> list[str]:
        return [*dict.fromkeys(filter(None, (self.pushed_base_tip(), self.local_base_tip())))]

    def _tip_of(self, ref: str) -> str | None:
        return self.repository.refs().commits.get(ref)

    def require_writable(self) -> None:
        self._refuse_the_base()
        require_clean(self.repository)

    def _refuse_the_base(self) -> None:
        if self.name in (self.configured_base, default_branch(self.repository, self.remote)):
            raise UsageError(
                f"{self.name} is the default or base branch, and the tool never commits there.",
                f"If that is wrong, correct `base` "
                f"or run `{command_line('git', 'remote', 'set-head', self.remote, '--auto')}`.",
            )

    def append(self, changeset: Changeset, *, generated: bool = True, allow_empty: bool = False) -> str:
        """Commits on the branch and checks it out, wholly or not at all. Returns the new tip.

        An empty changeset only checks the branch out, unless `allow_empty`. Pass `generated=False` for
        one that holds a person's work, so that it is never dropped in favour of a colleague's commit.
        """
        return self.append_all([(changeset, generated)], allow_empty=allow_empty)[-1]

    def append_all(self, planned: Sequence[tuple[Changeset, bool]], *, allow_empty: bool) -> list[str]:
        """As `append`, for pairs of a changeset and `generated`. The branch moves only once."""
        commits: list[str] = []
        generated_commits = []
        with self.repository.steady():
            self._refuse_the_base()  # `check_out` refuses a work tree that is not clean
            if planned[0][0].parents[0] != self.start().commit:
                raise UsageError(
                    f"{self.name} moved while the change was being planned.", "Run the command again."
                )
            for change, generated in planned:
                parent = Snapshot(self.repository, commits[-1]) if commits else change.parent
                changeset = replace(change, parent=parent)
                has_changes = changeset.paths or changeset.merges
                if has_changes or allow_empty:
                    commits.append(with_digest(changeset).write(sign_off=self.signs_off))
                else:
                    commits.append(parent.commit)
                if has_changes and generated:
                    generated_commits.append(commits[-1])
        with uninterrupted():
            self.check_out(commits[-1])
            for commit in generated_commits:
                self.repository.run("update-ref", self._generated_ref(commit), commit)
        return commits

    def check_out(self, commit: str) -> None:
        repository = self.repository
        repository.forget_refs()  # a person may have switched or committed since the poll began
        if repository.current_branch() == self.name and repository.head() == commit:
            return
        if elsewhere := self._other_work_tree():
            raise UsageError(f"{self.name} is checked out in {elsewhere}.", "Run the command there.")
        if self.has_work_beyond(commit):
            raise UsageError(f"{self.name} moved while the tool was at work.", "Run the command again.")
        require_clean(repository)
        if repository.current_branch() is None:
            self._warn_of_unreachable_commits(commit)
        switch(repository, commit, self.name)

    def _warn_of_unreachable_commits(self, going_to: str) -> None:
        kept = ("--branches", "--remotes", "--tags", going_to)
        if loose := self.repository.list_commits("--max-count=1", "HEAD", "--not", *kept):
            log.warning("The detached HEAD is on no branch. To keep it: git branch NAME %s", loose[0][:10])

    def _other_work_tree(self) -> str | None:
        if self.local_tip() is None or self.repository.current_branch() == self.name:
            return None
        return (
            self.repository.run("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{self.name}") or None
        )
