"""The integration branch. Its state follows from the trees, and trailers only say who did what.

`tips` knows where it stands and appends to it, `state` what it holds, and `merged` whether the base has it.
"""

from orchestrator.branch.commits import REFRESH, Commit, trailers
from orchestrator.branch.state import BranchState
from orchestrator.branch.tips import PREFIX, IntegrationBranch, release_of, require_clean

__all__ = [
    "PREFIX",
    "REFRESH",
    "BranchState",
    "Commit",
    "IntegrationBranch",
    "release_of",
    "require_clean",
    "trailers",
]
