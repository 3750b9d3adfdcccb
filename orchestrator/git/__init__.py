"""All use of git. GitPython is imported in `repository` alone."""

from orchestrator.git.repository import GitError, Repository
from orchestrator.git.snapshot import Snapshot, glob_matches

__all__ = ["GitError", "Repository", "Snapshot", "glob_matches"]
