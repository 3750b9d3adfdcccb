"""Starts the merge in the work tree, with only what needs a person left to resolve."""

from orchestrator.git import GitError
from orchestrator.git.repository import FIX_AND_RERUN
from orchestrator.refresh.plan import RefreshPlan


def start_merge(plan: RefreshPlan) -> None:
    """From here on it is git's own merge, which `git commit` ends and `git merge --abort` takes back."""
    branch, repository = plan.branch, plan.branch.repository
    assert plan.changeset
    branch.require_writable()
    tree = plan.changeset.write_tree()
    branch.check_out(plan.tip)
    # The strategy changes no file, so git's own conflicts never appear.
    repository.run("merge", "--quiet", "--no-ff", "--no-commit", "--strategy=ours", plan.base)
    checked_out = repository.attempt(
        "read-tree", "-m", "-u", "--no-recurse-submodules", plan.tip, tree, detached=True
    )
    if checked_out.status:
        repository.run("merge", "--abort")
        raise GitError(f"Cannot start the merge: {checked_out.complaint}", FIX_AND_RERUN)
    paths = dict.fromkeys(line.partition("\t")[2] for line in plan.unmerged)
    repository.update_index([*(f"0 {'0' * len(tree)}\t{path}" for path in paths), *plan.unmerged])
    message = repository.path / repository.run("rev-parse", "--git-path", "MERGE_MSG")
    message.write_bytes(f"{plan.changeset.message}\n".encode("utf-8", "replace"))
