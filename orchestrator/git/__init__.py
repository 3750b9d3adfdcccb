"""Runs git, and reads and writes commits with it."""

from orchestrator.git.repository import GitError, Repository
from orchestrator.git.snapshot import Snapshot, glob_matches

__all__ = ["GitError", "Repository", "Snapshot", "glob_matches"]
