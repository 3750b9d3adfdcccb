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
    """The branch or its base has removed its file or its event."""
    DISABLED = auto()
    """Someone has turned it off on GitHub."""


def when_it_starts(
    workflow: Workflow, repository: Repository, commit: str, last_ran_at: str, base: str | None
) -> Starts:
    """A pull request runs the files of its merge with `base`, also those that only the base has."""
    tip, file = Snapshot(repository, commit), workflow.file
    is_on_the_branch = tip.text(file) is not None
    since = commit
    if not is_on_the_branch and repository.commit_of(last_ran_at):
        if Snapshot(repository, last_ran_at).text(file) is not None:
            return Starts.NO_LONGER
        since = last_ran_at
    starts = _by_file(tip, workflow) if is_on_the_branch else Starts.FOR_SOME_COMMITS
    if starts is Starts.NO_LONGER or not (base and file and _has_changed(repository, file, since, base)):
        return starts
    on_the_base = Snapshot(repository, base)
    if on_the_base.text(file) is None:
        return Starts.NO_LONGER
    in_the_merge = _by_file(on_the_base, workflow)
    # The base may have dropped a filter only after the push, so it never makes a workflow more expected.
    return starts if workflow.event == "push" or in_the_merge is Starts.FOR_EVERY_COMMIT else in_the_merge


def _has_changed(repository: Repository, file: str, since: str, tip: str) -> bool:
    path = f":(top,literal){file}"
    return bool(repository.read("rev-list", "-1", f"{since}..{tip}", "--", path, about=[since, tip]))


def _by_file(snapshot: Snapshot, workflow: Workflow) -> Starts:
    return starts_by((read_document(snapshot, workflow.file) or {}).get("on"), workflow.event)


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
