"""Reads from a GitHub workflow's YAML whether a commit should have started it."""

from enum import Enum, auto

from orchestrator.git import Repository, Snapshot
from orchestrator.pipelines.azure.resources import read_document
from orchestrator.pipelines.model import Workflow


class Starts(Enum):
    FOR_EVERY_COMMIT = auto()
    FOR_SOME_COMMITS = auto()
    """It has a filter, is not started by commits, or its file cannot be read."""
    NO_LONGER = auto()
    """The branch has removed its file or its event."""


def when_it_starts(workflow: Workflow, repository: Repository, commit: str, last_ran_at: str) -> Starts:
    snapshot = Snapshot(repository, commit)
    if snapshot.text(workflow.file) is None:
        # A pull request also runs the workflows that only its base has.
        is_known = repository.commit_of(last_ran_at) is not None
        if is_known and Snapshot(repository, last_ran_at).text(workflow.file) is not None:
            return Starts.NO_LONGER
        return Starts.FOR_SOME_COMMITS
    events = (read_document(snapshot, workflow.file) or {}).get("on")
    return starts_by(events, workflow.event)


def starts_by(events: object, event: str) -> Starts:
    """`events` is the value of the file's `on` key."""
    if isinstance(events, str):
        events = [events]
    if not isinstance(events, list | dict):
        return Starts.FOR_SOME_COMMITS
    if event not in events:
        return Starts.NO_LONGER
    if event not in ("push", "pull_request", "pull_request_target"):
        return Starts.FOR_SOME_COMMITS
    filters = events[event] if isinstance(events, dict) else None
    if not isinstance(filters, dict):
        return Starts.FOR_EVERY_COMMIT
    if "paths" in filters or "paths-ignore" in filters:
        return Starts.FOR_SOME_COMMITS
    if "synchronize" not in filters.get("types", ["synchronize"]):
        return Starts.FOR_SOME_COMMITS
    return Starts.FOR_EVERY_COMMIT
