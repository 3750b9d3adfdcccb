"""The pins and patches on the branch, and which of the pins people have set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from orchestrator.branch import BranchState
from orchestrator.branch.commits import WHEEL_TRAILER
from orchestrator.branch.state import Bump
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.model import Choice
from orchestrator.bump.patches.planning import PatchPlan, PatchPlanner
from orchestrator.bump.patches.series import PatchFile, find_series, patches_in
from orchestrator.bump.pins.finders import Found, find_pins
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import PinTarget, decide, raised
from orchestrator.bump.pins.values import disagreeing, ref_named
from orchestrator.bump.rules import BumpRules
from orchestrator.git import Snapshot
from orchestrator.git.merging import changed_paths
from orchestrator.project import Project
from orchestrator.shell import command_line
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.upstream.refs import OnnxCommit, Target

HASHES_TRAILER = "Onnx-Archive-Hashes"


def carry_on_command(target: Target) -> str:
    return command_line("integrate", "bump", target.ref)


@dataclass(frozen=True)
class Pinned:
    project: Project
    state: BranchState
    found_wheels: frozenset[str] = frozenset()
    """Candidates that are known to be published, beside those that the branch's bumps have recorded."""
    _facts: dict[str, OnnxFacts] = field(default_factory=dict, init=False, repr=False, compare=False)
    _found: dict[Snapshot, Found] = field(default_factory=dict, init=False, repr=False, compare=False)

    def facts(self, onnx: OnnxCommit) -> OnnxFacts:
        return self._facts.setdefault(onnx.commit, OnnxFacts(self.project.upstream, onnx.commit))

    def pin_target(self, onnx: OnnxCommit) -> PinTarget:
        return self._pin_target(onnx, self.held)

    def _pin_target(self, onnx: OnnxCommit, held: Collection[tuple[str, ...]]) -> PinTarget:
        """A patch release, or a release after its candidate, is no reason to raise a cap that lags."""
        top_opset = self.facts(onnx).top_opset
        has_new_opset = (top_opset or 0) > (self.facts(self.state.old).top_opset or 0)
        is_new_series = Version(onnx.version).release[:2] > Version(self.state.old.version).release[:2]
        untagged = self.project.playbook.table(BumpRules).untagged
        if untagged == "published" and onnx.version in self.published_wheels:
            untagged = "rc"
        return PinTarget(
            onnx, untagged, top_opset, has_new_opset or is_new_series, self.state.ever_pinned, held
        )

    @cached_property
    def published_wheels(self) -> frozenset[str]:
        """From git alone, so that only the bump asks the index, and every clone agrees with it."""
        return self.found_wheels.union(*(bump.commit.values(WHEEL_TRAILER) for bump in self.state.bumps))

    def found_in(self, files: Snapshot) -> Found:
        if files not in self._found:
            self._found[files] = find_pins(files, self.project.playbook)
        return self._found[files]

    @property
    def pins(self) -> list[Pin]:
        return self.found_in(self.state.tip).pins

    @cached_property
    def original_pins(self) -> list[Pin]:
        return self._pins_at(self.state.fork.commit)

    def _pins_at(self, commit: str) -> list[Pin]:
        if commit == self.state.tip.commit:
            return self.pins
        return find_pins(Snapshot(self.project.repository, commit), self.project.playbook).pins

    @cached_property
    def original_patches(self) -> dict[str, PatchFile]:
        return patches_in(self.state.fork, self.project.playbook)

    @property
    def hashes_source(self) -> str | None:
        """How the archive hashes were last made: `git` or `download`."""
        sources = [source for bump in self.state.bumps for source in bump.commit.values(HASHES_TRAILER)]
        return sources[-1] if sources else None

    @cached_property
    def changed_so_far(self) -> set[str]:
        """The submodule, and the files with pins and patches, as far as they differ from the fork point."""
        state = self.state
        if state.fork is state.tip:
            return set()
        patches, originals = patches_in(state.tip, self.project.playbook), self.original_patches
        lists = {patch.listed_in for path, patch in originals.items() if path not in patches}
        files = {state.submodule, *patches, *originals, *lists}
        files |= {slot.source.path for pin in self.pins for slot in pin.slots}
        return changed_paths(state.repository, state.fork.commit, state.tip.commit) & files

    def plan_patches(
        self,
        files: Snapshot,
        target: Target,
        *,
        home: Path | None = None,
        choices: Mapping[str, Choice] | None = None,
        resolutions: Mapping[str, bytes] | None = None,
    ) -> PatchPlan:
        """Carries the patches in `files` to `target`. Only with `home` do this machine's work trees count."""
        series = find_series(files, self.project.playbook)
        if not any(series):
            return PatchPlan()
        planner = PatchPlanner(
            project=files,
            bases=self._patch_bases(),
            originals=self.original_patches,
            onnx=self.project.upstream.snapshot(target.commit),
            carry_on=carry_on_command(target),
            home=home,
            choices=choices or {},
            resolutions=resolutions,
        )
        return planner.plan(series)

    def _patch_bases(self) -> list[Snapshot]:
        """The build patches the archive that it downloads, which is not always the submodule's commit."""
        upstream = self.project.upstream
        archives = [pin for pin in (*self.pins, *self.original_pins) if pin.hashes]
        refs = dict.fromkeys(ref for pin in archives if (ref := ref_named(pin, pin.slots[0])))
        downloaded = [commit for ref in refs if (commit := upstream.repository.commit_of(ref))]
        pinned = [onnx.commit for onnx in self.state.ever_pinned]
        others = [commit for commit in downloaded if commit not in pinned]
        return [upstream.snapshot(commit) for commit in dict.fromkeys([*pinned[:-1], *others, pinned[-1]])]

    @cached_property
    def held(self) -> set[tuple[str, ...]]:
        """The pins that people's commits set to something other than the onnx that was pinned then."""
        held = {pin.identity for bump in self.state.bumps for pin in self._held_by_amending(bump)}
        ends = [*(f"{bump.commit.id}^" for bump in self.state.bumps[1:]), self.state.tip.commit]
        for bump, revision in zip(self.state.bumps, ends, strict=False):
            end = self.project.repository.commit_of(revision)
            if end is None or end == bump.commit.id:
                continue
            before = self._pins_at(bump.commit.id)
            known, paths = {pin.identity for pin in before}, {pin.path for pin in before}
            changed = [pin for pin in self._pins_at(end) if pin.identity not in known and pin.path in paths]
            if changed and (seen := self.state.as_seen_by(bump)):
                pinned_then = [seen, self.state.onnx_at(end)]
                differing = [pin for pin in changed if self._disagrees_with_all(pin, pinned_then)]
                held |= {
                    pin.identity for pin in differing if not self._came_with_base(pin, bump.commit.id, end)
                }
        return held

    def _held_by_amending(self, bump: Bump) -> Collection[Pin]:
        """The pins that a bump of the tool must have moved, and that its amended commit leaves."""
        branch = self.state.branch
        if not bump.is_recorded or not branch.is_amended(bump.commit):
            return ()
        then, onnx = self.project.state_of(branch, bump.commit.id), self.state.as_seen_by(bump)
        if onnx is None:
            return ()
        return decide(self._pins_at(bump.commit.id), Pinned(self.project, then)._pin_target(onnx, ())).moves

    def _came_with_base(self, pin: Pin, since: str, until: str) -> bool:
        """Whether a merge of the base brought it in between two commits, and no person's commit set it."""

        def count_at(commit: str) -> int:
            return sum(other.identity == pin.identity for other in self._pins_at(commit))

        repository, base = self.project.repository, self.state.branch.fork_point(until)
        if repository.is_ancestor(base, since) or not count_at(base):
            return False
        commits = [
            commit
            for commit in self.state.branch.peoples_commits(until, pin.path)
            if not repository.is_ancestor(commit, since)
        ]
        return not any(count_at(commit) > count_at(f"{commit}^") for commit in commits)

    def _disagrees_with_all(self, pin: Pin, candidates: Sequence[OnnxCommit]) -> bool:
        if pin.is_cap:
            return bool(raised(pin, self.facts(candidates[0]).top_opset))
        return all(disagreeing(pin, onnx) for onnx in candidates)

    def picked_up(self, since: str | None, until: str) -> tuple[UpstreamCommit, ...]:
        """The commits that onnx gained, oldest first."""
        upstream = self.project.upstream
        if since is None or since == until or upstream.find_commit(since) is None:
            return ()
        listing = upstream.repository.run_bytes(
            "log", "-z", "--reverse", "--format=%H %s", f"{since}..{until}", "--"
        )
        entries = listing.decode("utf-8", "replace").split("\0")[:-1]
        return tuple(UpstreamCommit(commit=entry[:40], subject=entry[41:]) for entry in entries)
