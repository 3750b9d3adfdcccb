"""Runs git, and reads and writes commits with it."""

from orchestrator.git.commands import GitError
from orchestrator.git.repository import Repository
from orchestrator.git.snapshot import Snapshot, glob_matches

__all__ = ["GitError", "Repository", "Snapshot", "glob_matches"]
