"""Tells whether a runtime is the checkout's own build, from the commit and version that it reports."""

from packaging.version import InvalidVersion, Version

from orchestrator.conformance.model import Runtime
from orchestrator.conformance.provenance import Build
from orchestrator.git import Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project


def compare_with_checkout(runtime: Runtime, project: Project | None) -> Build:
    if project is None:
        return "no-checkout"
    repository, rules = project.repository, project.playbook.conformance
    head = repository.head()
    if built := runtime.commit and repository.commit_of(runtime.commit):
        # Committing what --write wrote calls for no new build.
        if changed_paths(repository, built, head) <= {*rules.written_files}:
            return "branch"
        if repository.is_ancestor(built, head):
            return "older"
    version = Snapshot(repository, head).text(rules.version_file) if rules.version_file else None
    if _is_older(runtime.version, version or ""):
        return "older"
    return "other" if runtime.commit else "unknown"


def _is_older(version: str, other: str) -> bool:
    try:
        return Version(version).release < Version(other).release
    except InvalidVersion:
        return False
