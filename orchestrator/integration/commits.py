"""The branch's own commits, for a reviewer."""

from orchestrator.branch import IntegrationBranch
from orchestrator.defer.history import STEP as DEFER
from orchestrator.report.model import BranchCommit


def commits_of(branch: IntegrationBranch, tip: str) -> tuple[BranchCommit, ...]:
    mechanical = {it.id for it in branch.tool_commits(tip) if it.step != DEFER}
    bases = filter(None, (branch.fork_point(tip), branch.pushed_base_tip()))
    listing = branch.repository.run(
        "log", "-z", "--reverse", "--format=%H%n%an%n%s", tip, *(f"^{base}" for base in bases), "--"
    )
    return tuple(
        BranchCommit(id=id_, author=author, subject=subject, is_mechanical=id_ in mechanical)
        for id_, author, subject in (record.split("\n", 2) for record in listing.split("\0")[:-1])
    )
