"""Starts the merge in the work tree, with only what needs a person left to resolve."""

from orchestrator.files import write_atomically
from orchestrator.git.merging import scratch_commit
from orchestrator.git.switching import switched
from orchestrator.refresh.plan import RefreshPlan


def start_merge(plan: RefreshPlan) -> None:
    """From here on it is git's own merge, which `git commit` ends and `git merge --abort` takes back."""
    branch, repository = plan.branch, plan.branch.repository
    assert plan.changeset
    branch.require_writable()
    merged = scratch_commit(repository, plan.changeset.write_tree(), plan.tip)
    branch.check_out(plan.tip)
    paths = dict.fromkeys(line.partition("\t")[2] for line in plan.unmerged)
    message = f"{plan.changeset.message}\n".encode("utf-8", "replace")
    with switched(repository, merged):
        repository.run("symbolic-ref", "HEAD", f"refs/heads/{branch.name}")
        repository.update_index([*(f"0 {'0' * len(merged)}\t{path}" for path in paths), *plan.unmerged])
        write_atomically(repository.git_folder / "MERGE_MSG", message)
        # Last, because from now on a commit claims to hold all of the base.
        write_atomically(repository.git_folder / "MERGE_HEAD", f"{plan.base}\n".encode())
