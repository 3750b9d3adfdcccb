"""Commits that were on the remote's branch until someone removed them. The tool never pushes those again."""

from orchestrator.branch.amending import without_digest
from orchestrator.branch.commits import KERNELS, REFRESH
from orchestrator.branch.tips import IntegrationBranch
from orchestrator.errors import UsageError
from orchestrator.shell import command_line
from orchestrator.words import listing


class Removals:
    def __init__(self, branch: IntegrationBranch) -> None:
        self._branch = branch
        self._git = branch.repository.run
        self._tracking = f"refs/remotes/{branch.remote}/{branch.name}"
        self._folder = f"refs/integrate/pushed/{branch.remote}/{branch.release}"

    def remember(self, *tips: str | None) -> None:
        """In refs of its own, since a reflog expires, can be turned off, and goes with a pruned branch."""
        for tip in filter(None, tips):
            if (ref := f"{self._folder}/{tip}") not in self._branch.repository.refs().commits:
                self._git("update-ref", ref, tip)

    def _earlier_tips(self) -> set[str]:
        """The reflog adds those that only the user's own fetches and pushes saw."""
        repository = self._branch.repository
        logged = repository.attempt("rev-list", "--walk-reflogs", self._tracking, "--").text.split()
        as_cloned = repository.commit_of(f"{self._tracking}@{{{len(logged)}}}") if logged else None
        remembered = [
            tip for ref, tip in repository.refs().commits.items() if ref.startswith(f"{self._folder}/")
        ]
        return {*remembered, *logged, *filter(None, [as_cloned])}

    def _unpushed(self, *tips: str) -> list[str]:
        """Oldest first."""
        kept = filter(None, (self._branch.pushed_tip(), self._branch.pushed_base_tip()))
        revisions = "".join(f"{line}\n" for line in (*tips, *(f"^{commit}" for commit in kept)))
        return self._git("rev-list", "--reverse", "--topo-order", "--stdin", stdin=revisions.encode()).split()

    def _copies(self, source: str, tip: str) -> set[str]:
        """The commits of `tip` that repeat one of `source`: rebased, or written again by the tool."""
        marked = self._branch.repository.list_commits("--cherry-mark", "--right-only", f"{source}...{tip}")
        copies = {line.removeprefix("=") for line in marked if line.startswith("=")}
        originals = {
            without_digest(commit.message): commit.id for commit in self._branch.tool_commits(source)
        }
        for commit in self._branch.tool_commits(tip):
            if originals.get(without_digest(commit.message), commit.id) != commit.id:
                copies.add(commit.id)
        return copies

    def brought_back_by(self, tip: str) -> list[str]:
        """The removed commits, or copies of them, that a push of `tip` would publish. Oldest first."""
        earlier, pushed = self._earlier_tips(), self._branch.pushed_tip()
        removed = set(self._unpushed(*earlier)) if earlier - {pushed} else set()
        if not removed:
            return []
        for old_tip in earlier & removed:
            removed |= self._copies(old_tip, tip)
        only_rebased = self._copies(pushed, tip) if pushed else set()
        return [commit for commit in self._unpushed(tip) if commit in removed - only_rebased]

    def refusal(self, tip: str) -> UsageError | None:
        """For a branch that is still on the remote."""
        commits = self.brought_back_by(tip)
        if not commits:
            return None
        name, remote = self._branch.name, self._branch.remote
        theirs = f"{remote}/{name}"
        shown = self._git("log", "--no-walk=unsorted", "--format=%h (%s)", *commits[:100], "--").split("\n")
        if commits == self._unpushed(tip)[: len(commits)]:
            accept = f"`{command_line('git', 'rebase', '--onto', theirs, commits[-1][:10], name)}`"
        else:
            accept = f"`{command_line('git', 'rebase', '-i', theirs, name)}` and drop what is named above"
        is_ahead = self._branch.repository.is_ancestor(self._tracking, tip)
        rebase = "" if is_ahead else f"`{command_line('git', 'rebase', theirs, name)}` and "
        steps = {
            step for own in self._branch.tool_commits(tip) if own.id in commits for step, _ in own.steps
        } - {REFRESH}
        remade = ""
        if steps == {KERNELS}:
            remade = " `integrate REF` would make the tool's commits again, unless you pass --no-kernels."
        elif steps:
            remade = " `integrate REF` would make the tool's commits again."
        return UsageError(
            f"A force-push removed {listing(shown, 3)} from {theirs}, and the tool does not undo that.",
            f"To accept the removal, run {accept}, then `integrate queue`.{remade} "
            f"To push it again on purpose, run {rebase}`{command_line('git', 'push', remote, name)}`.",
        )
