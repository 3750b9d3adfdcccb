"""Decides what becomes of each patch on a new onnx."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from orchestrator.bump.patches.applying import try_on
from orchestrator.bump.patches.causes import conflict_causes
from orchestrator.bump.patches.drafts import Draft
from orchestrator.bump.patches.model import Choice, OpenFile, PatchOutcome, PatchStatus, Settled
from orchestrator.bump.patches.rebasing import Merge, merge, write_decided_parts, write_patch
from orchestrator.bump.patches.series import PatchFile, Series, without_mention
from orchestrator.bump.patches.unified import parse
from orchestrator.bump.patches.work_trees import Unfinished, WorkTree, digest, list_work_trees
from orchestrator.errors import IntegrateError
from orchestrator.git import Snapshot


@dataclass(frozen=True)
class Conflict:
    """What a person must do, and where on this machine."""

    paths: tuple[str, ...]
    """The patch and its copies."""
    files: tuple[str, ...]
    folder: Path | None = None
    """None for a patch that has a `flaw`, or that `waits_for` another."""
    unfinished: Unfinished = field(default_factory=Unfinished)
    flaw: str | None = None
    waits_for: str | None = None
    draft: Draft | None = None
    undecided: tuple[OpenFile, ...] = ()


@dataclass(frozen=True)
class _Verdict:
    content: bytes | None = None
    conflict: Conflict | None = None
    resolved_in: Mapping[str, str] = field(default_factory=dict)
    settled: tuple[Settled, ...] = ()
    decided: tuple[str, ...] = ()
    """The keys of the conflicts that a choice resolved."""
    partly_decided: bytes | None = None
    """The new content of a patch that is still in conflict."""


@dataclass
class PatchPlan:
    outcomes: list[PatchOutcome] = field(default_factory=list)
    files: dict[str, bytes | None] = field(default_factory=dict)
    conflicts: list[Conflict] = field(default_factory=list)
    resolved_in: dict[str, str] = field(default_factory=dict)
    """The work trees whose edits the new patches hold, by name, with their fingerprints."""
    decided: dict[str, list[str]] = field(default_factory=dict)
    """The patches in which a choice resolved a conflict, by the conflict's key."""


def dropped_files(before: PatchFile, after: bytes) -> tuple[str, ...]:
    return tuple(sorted({*before.onnx_paths} - {*parse(after).paths}))


@dataclass
class PatchPlanner:
    project: Snapshot
    bases: Sequence[Snapshot]
    """The commits of onnx that the patches may have been written for, likeliest first."""
    originals: Mapping[str, PatchFile]
    """The patches as they were before the integration."""
    onnx: Snapshot
    carry_on: str
    home: Path | None = None
    """The folder of this machine's work trees. Without it they are ignored."""
    choices: Mapping[str, Choice] = field(default_factory=dict)
    """By the key of the conflict."""
    resolutions: Mapping[str, bytes] | None = None
    """For a replay: what people made of the patches. Those that build on one in conflict need not wait."""

    @cached_property
    def _work_trees(self) -> list[WorkTree]:
        return list_work_trees(self.home) if self.home else []

    def plan(self, all_series: Sequence[Series]) -> PatchPlan:
        plan = PatchPlan()
        patches = [patch for series in all_series for patch in series]
        verdicts: dict[bytes, _Verdict] = {}
        for series in all_series:
            bases, source = self.bases, self.onnx
            in_conflict: list[PatchFile] = []
            for patch in series:
                copies = [other for other in patches if other.content == patch.content]
                verdict = verdicts.get(patch.content)
                if verdict is None or not _fits_copy(verdict, patch, source):
                    verdict = self._decide(patch, [patch] if verdict else copies, bases, source, in_conflict)
                    verdicts.setdefault(patch.content, verdict)
                    if verdict.conflict:
                        plan.conflicts.append(verdict.conflict)
                    plan.resolved_in |= verdict.resolved_in
                self._record(plan, patch, verdict)
                if patch is not series[-1]:
                    bases = [self._patched(base, patch) for base in bases]
                content = (self.resolutions or {}).get(patch.path) if verdict.conflict else verdict.content
                if content is None:
                    in_conflict.append(patch)
                elif content and patch is not series[-1]:
                    source = source.with_changes(replace(patch, content=content).try_on(source).files)
        return plan

    def _patched(self, base: Snapshot, patch: PatchFile) -> Snapshot:
        """An earlier run may have rebased this patch, while the next still builds on the original."""
        result = patch.try_on(base)
        if result.failed and (original := self.originals.get(patch.path, patch)) != patch:
            result = original.try_on(base)
        return base.with_changes(result.files)

    def _decide(
        self,
        patch: PatchFile,
        copies: Sequence[PatchFile],
        bases: Sequence[Snapshot],
        source: Snapshot,
        in_conflict: Sequence[PatchFile],
    ) -> _Verdict:
        """`in_conflict` are earlier patches of its series, which `source` therefore lacks."""
        paths = tuple(copy.path for copy in copies)
        if patch.flaw:
            return _Verdict(conflict=Conflict(paths, (), flaw=patch.flaw))
        # Copies can only stay identical if the text also suits git, which is the stricter tool.
        with_git = any(copy.with_git for copy in copies)
        parsed = patch.parsed
        if not any(try_on(source, parsed.diffs, with_git=tool).failed for tool in {patch.with_git, with_git}):
            return _Verdict(patch.content)
        # Wait for an earlier patch of the same file. Without it, its lines would seem removed by onnx.
        if blocker := next((other for other in in_conflict if {*other.onnx_paths} & {*parsed.paths}), None):
            failed = try_on(source, parsed.diffs, with_git=with_git).failed
            return _Verdict(conflict=Conflict(paths, failed, waits_for=blocker.path))
        edited = [
            tree
            for tree in self._work_trees
            if (tree.record.patch_path, tree.record.patch_digest) == (patch.path, digest(patch.content))
            and tree.is_edited
        ]
        merged = merge(parsed, bases, source, with_git=with_git)
        settled, taken = tuple(merged.settled), {}
        if edited:
            tree = edited[-1]
            if left := tree.unfinished:
                files = (*left.marked, *left.undone, *left.missing) or tree.record.conflicts
                conflict = Conflict(
                    paths, files, tree.folder, left, undecided=self._described(merged, source)
                )
                return _Verdict(conflict=conflict, settled=settled)
            parsed = parse(write_patch(parsed, tree.base, tree.files, with_git=with_git))
            taken = {**tree.record.inherited, tree.folder.name: tree.fingerprint}
            merged = merge(parsed, [tree.base], source, with_git=with_git)
            settled = tuple(dict.fromkeys([*settled, *merged.settled]))
        chosen = {path: file for path, file in merged.conflicts.items() if file.key in self.choices}
        for path, chosen_in in chosen.items():
            merged.files[path] = merged.conflicts.pop(path).resolved(self.choices[chosen_in.key])
        verdict = _Verdict(settled=settled, decided=tuple(file.key for file in chosen.values()))
        if merged.conflicts:
            draft = Draft(patch.path, patch.content, source, merged, taken)
            files, folder = tuple(merged.conflicts), draft.folder_in(self.home or Path())
            undecided = self._described(merged, source)
            conflict = Conflict(
                paths, files, folder, Unfinished(marked=files), draft=draft, undecided=undecided
            )
            partly = (
                write_decided_parts(parsed, source, merged, chosen, with_git=with_git) if chosen else None
            )
            return replace(verdict, conflict=conflict, partly_decided=partly)
        content = write_patch(parsed, source, merged.files, with_git=with_git)
        if failed := try_on(source, parse(content).diffs, with_git=patch.with_git).failed:
            raise IntegrateError(
                f"The rebased {patch.path} would not apply to {', '.join(failed)}, so nothing was changed.",
                "Rebase that patch by hand and commit it, then run again.",
            )
        return replace(verdict, content=content, resolved_in=taken)

    def _described(self, merged: Merge, onnx: Snapshot) -> tuple[OpenFile, ...]:
        if self.resolutions is not None:
            return ()  # this is slow, and a replay does not need it
        return tuple(file.described(conflict_causes(file, onnx)) for file in merged.conflicts.values())

    def _record(self, plan: PatchPlan, patch: PatchFile, verdict: _Verdict) -> None:
        for key in verdict.decided:
            plan.decided.setdefault(key, []).append(patch.path)
        if verdict.partly_decided:
            plan.files[patch.path] = verdict.partly_decided
        if verdict.conflict:
            files, undecided = verdict.conflict.files, verdict.conflict.undecided
            plan.outcomes.append(
                PatchOutcome(
                    path=patch.path,
                    status="conflict",
                    conflicts=files,
                    carry_on=self.carry_on,
                    caused_by=tuple(dict.fromkeys(commit for file in undecided for commit in file.caused_by)),
                    settled=verdict.settled,
                    undecided=undecided,
                )
            )
            return
        content = verdict.content or b""
        status: PatchStatus = "applies" if content == patch.content else "rebased"
        plan.outcomes.append(
            PatchOutcome(
                path=patch.path,
                status=status,
                dropped=dropped_files(patch, content),
                by_hand=bool(verdict.resolved_in or verdict.decided),
                settled=verdict.settled,
            )
        )
        if status == "rebased":
            plan.files[patch.path] = content
        if status == "rebased" and not content and patch.listed_in:
            listing = self.project.with_changes(plan.files).read(patch.listed_in) or b""
            plan.files |= {patch.path: None, patch.listed_in: without_mention(listing, patch.path)}


def _fits_copy(verdict: _Verdict, copy: PatchFile, source: Snapshot) -> bool:
    """A copy is rebased like the original, unless earlier patches of its own series are in the way."""
    return not verdict.content or not replace(copy, content=verdict.content).try_on(source).failed
