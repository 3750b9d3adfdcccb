"""Finds among a test's versions the one that last changed its meaning, and the first that fixes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.tracing.model import Trace
from orchestrator.tracing.trials import Outcome
from orchestrator.upstream.cases.changes import CaseChange
from orchestrator.upstream.cases.diff import change_of
from orchestrator.upstream.cases.history import SHALLOW, GapError, Version
from orchestrator.upstream.commits import TracedCommit, UpstreamCommit

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Search:
    test: str
    files: Callable[[Version], Sequence[Files] | None]
    """The test before and after a version's commit, if they can be had."""
    outcome: Callable[[Files], Outcome]

    def changed_by(self, versions: Sequence[Version], *, rounding_counts: bool) -> TracedCommit | None:
        for version in reversed(versions):
            if version.edit.is_cut_off:
                raise GapError(SHALLOW)
            files = self.files(version)
            if files is None:
                return version.edit.commit.traced(confirmed=False)
            change = change_of(self.test, *files)
            if change and (change.alters_meaning or (rounding_counts and change.noise)):
                return version.edit.commit.traced(confirmed=True)
        return None

    def fix(self, failing: Files, versions: Sequence[Version]) -> Trace:
        """`versions` are main's, oldest first."""
        changes: list[UpstreamCommit] = []
        possible: list[UpstreamCommit] = []
        for index, version in enumerate(versions):
            commit, files = version.edit.commit, self.files(version)
            if version.edit.is_cut_off:
                raise GapError(SHALLOW)
            if files is not None and not files[1]:  # removing a test fixes nothing
                continue
            outcome = "cannot-run" if files is None else self._outcome(version, *files)
            if any(later.after == version.before for later in versions[index + 1 :]):
                outcome = "fails"  # main has taken it back
            if files is not None and outcome == "fixed":
                moved = change_of(self.test, failing, files[1])
                return Trace(
                    fixed_by=commit.traced(confirmed=True),
                    fix_searched=True,
                    fix_opset=moved.new_opset if moved else "",
                    builds_on=tuple(changes),
                )
            if files is None or _alters_meaning(change_of(self.test, *files)):
                changes.append(commit)
                possible.append(commit)
            if outcome == "fails":
                possible.clear()
        first = possible[0].traced(confirmed=False) if possible else None
        return Trace(fixed_by=first, fix_searched=True, possible_fixes=tuple(possible))

    def _outcome(self, version: Version, before: Files, after: Files) -> Outcome:
        outcome = self.outcome(after)
        # A built test must fail before the commit: else the wheel has fixed it, and not the script.
        if outcome == "fixed" and not version.is_stored and not (before and self.outcome(before) == "fails"):
            return "cannot-run"
        return outcome


def _alters_meaning(change: CaseChange | None) -> bool:
    return change is not None and change.alters_meaning
