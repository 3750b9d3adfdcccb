"""Names the onnx commits behind each changed case."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress

from orchestrator.git import GitError
from orchestrator.testdata.model import DataSummary
from orchestrator.upstream.cases.changes import CaseChange
from orchestrator.upstream.cases.content import UnreadableError, parse_model
from orchestrator.upstream.cases.diff import change_of, diff_trees
from orchestrator.upstream.cases.history import SCRIPTS, GapError, History, Version, scripts_of
from orchestrator.upstream.cases.tree import MODEL, NODE, DataTree
from orchestrator.upstream.commits import TracedCommit, blobs_at
from orchestrator.upstream.source import TEST_DATA

log = logging.getLogger(__name__)


def summarise_changes(old: DataTree, new: DataTree) -> DataSummary:
    found = diff_trees(old, new)
    summary = DataSummary.of(found.cases, found.total)
    return summary.model_copy(update={"notable": with_commits(summary.notable, old, new)})


def with_commits(cases: Sequence[CaseChange], old: DataTree, new: DataTree) -> tuple[CaseChange, ...]:
    """A folder has no history, and a clone may lack some. Such cases come back as they are."""
    found: Mapping[str, list[TracedCommit]] = {}
    if old.snapshot and new.snapshot:
        names = [case.name for case in cases if case.alters_meaning]
        try:
            found = _commits(
                names, History(new.snapshot.repository), old.snapshot.commit, new.snapshot.commit, new
            )
        except (GapError, GitError) as error:
            log.warning("The commits behind the changed cases are not named: %s", error)
    return tuple(case.model_copy(update={"commits": tuple(found.get(case.name, ()))}) for case in cases)


def _commits(
    names: Sequence[str], history: History, old: str, new: str, tree: DataTree
) -> dict[str, list[TracedCommit]]:
    stored = history.versions(new, [old], {name: [f"{TEST_DATA}/{name}"] for name in names}, stored=True)
    built = [name for name in names if tree.origin.source == "built" and name.startswith(NODE)]
    stored |= {name: [version for version in stored[name] if version.after] for name in built}
    history.preload(version for versions in stored.values() for version in versions)

    def alters_meaning(name: str, version: Version) -> bool:
        change = change_of(name, *history.case_files(version))
        return change is not None and change.alters_meaning and not version.edit.is_cut_off

    found = {
        name: [
            version.edit.commit.traced(confirmed=True)
            for version in versions
            if alters_meaning(name, version)
        ]
        for name, versions in stored.items()
    }
    if built := [name for name in built if name in tree.cases]:
        scripts = history.read(blobs_at(history.repository, new, [SCRIPTS]))
        watched = {name: scripts_of(scripts, name.removeprefix(NODE), _op(tree, name)) for name in built}
        for name, versions in history.versions(
            new, [old, history.removal(new)], watched, stored=False
        ).items():
            found[name] += [
                version.edit.commit.traced(confirmed=False)
                for version in versions
                if not version.edit.is_cut_off
            ]
    return found


def _op(tree: DataTree, case: str) -> str:
    path = f"{case.partition('_expanded')[0]}/{MODEL}"
    with suppress(KeyError, IndexError, UnreadableError):
        return parse_model(tree.read([path])[path]).graph.node[-1].op_type
    return ""
