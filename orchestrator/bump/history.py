"""What an integration branch has pinned so far, and what people have changed on it, from git alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from packaging.version import Version

from orchestrator.branch import IntegrationBranch, ToolCommit
from orchestrator.bump.onnx_facts import OnnxFacts
from orchestrator.bump.patches.series import PatchFile, find_series
from orchestrator.bump.pins.finders import Found, find_pins
from orchestrator.bump.pins.model import Pin
from orchestrator.bump.pins.moving import PinTarget, raised
from orchestrator.bump.pins.values import disagreeing, ref_named
from orchestrator.bump.rules import BumpRules
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.upstream.commits import UpstreamCommit
from orchestrator.upstream.refs import OnnxCommit, Target, describe

STEP = "bump"
REF_TRAILER = "Onnx-Ref"
TAG_TRAILER = "Onnx-Tag"
VERSION_TRAILER = "Onnx-Version"
HASHES_TRAILER = "Onnx-Archive-Hashes"


def _trailer(commit: ToolCommit, key: str) -> str | None:
    found = re.search(rf"^{key}: (\S+)", commit.message, re.MULTILINE)
    return found[1] if found else None


@dataclass(frozen=True)
class History:
    project: Project
    branch: IntegrationBranch
    tip: Snapshot
    _facts: dict[str, OnnxFacts] = field(default_factory=dict, init=False, repr=False, compare=False)

    def facts(self, onnx: OnnxCommit) -> OnnxFacts:
        return self._facts.setdefault(onnx.commit, OnnxFacts(self.project.upstream, onnx.commit))

    def pin_target(self, onnx: OnnxCommit) -> PinTarget:
        """A patch release, or a release after its candidate, is no reason to raise a cap that lags."""
        top_opset = self.facts(onnx).top_opset
        has_new_opset = (top_opset or 0) > (self.facts(self.original).top_opset or 0)
        is_new_series = Version(onnx.version).release[:2] > Version(self.original.version).release[:2]
        untagged = self.project.playbook.table(BumpRules).untagged
        return PinTarget(
            onnx, untagged, top_opset, has_new_opset or is_new_series, self.ever_pinned, self.held
        )

    @cached_property
    def bumps(self) -> list[ToolCommit]:
        """Oldest first."""
        return [commit for commit in self.branch.tool_commits(self.tip.commit) if commit.step == STEP]

    @cached_property
    def fork(self) -> Snapshot:
        commit = self.branch.fork_point(self.tip.commit)
        return self.tip if commit == self.tip.commit else Snapshot(self.project.repository, commit)

    @cached_property
    def pinned(self) -> OnnxCommit:
        return self._onnx_at(self.tip.commit)

    @property
    def target(self) -> Target:
        """The pinned commit, with the ref and version under which the last bump asked for it."""
        onnx = self.pinned
        ref = version = None
        if self.bumps and self.bumps[-1].onnx_commit == onnx.commit:
            ref = _trailer(self.bumps[-1], REF_TRAILER)
            version = None if onnx.tag else _trailer(self.bumps[-1], VERSION_TRAILER)
        return Target(
            commit=onnx.commit,
            version=version or onnx.version,
            tag=onnx.tag,
            ref=ref or onnx.tag or onnx.commit,
            release=self.branch.release,
        )

    @property
    def last_tag(self) -> str | None:
        """The release tag that the last bump saw on its commit."""
        return _trailer(self.bumps[-1], TAG_TRAILER) if self.bumps else None

    @property
    def hashes_source(self) -> str | None:
        """How the archive hashes were last made: `git` or `download`."""
        return next(filter(None, (_trailer(bump, HASHES_TRAILER) for bump in reversed(self.bumps))), None)

    def as_seen_by(self, bump: ToolCommit) -> OnnxCommit | None:
        """The onnx that a bump pinned, without a tag that came later. None if onnx has lost the commit."""
        if not (bump.onnx_commit and self.project.upstream.find_commit(bump.onnx_commit)):
            return None
        onnx = describe(self.project.upstream, bump.onnx_commit)
        return onnx if _trailer(bump, TAG_TRAILER) else onnx.model_copy(update={"tag": None})

    @cached_property
    def as_bumped(self) -> OnnxCommit:
        """The pinned onnx, without a tag that came after the last bump."""
        is_last_bumps = self.bumps and self.bumps[-1].onnx_commit == self.pinned.commit
        return (self.as_seen_by(self.bumps[-1]) if is_last_bumps else None) or self.pinned

    @cached_property
    def original(self) -> OnnxCommit:
        """The onnx from before the integration."""
        return self.pinned if self.fork is self.tip else self._onnx_at(self.fork.commit)

    def _onnx_at(self, commit: str) -> OnnxCommit:
        return describe(self.project.upstream, self.project.pinned_commit(commit))

    @cached_property
    def ever_pinned(self) -> list[OnnxCommit]:
        """Newest first. A commit that onnx has since lost to a forced push is left out."""
        between = filter(None, map(self.as_seen_by, reversed(self.bumps)))
        return list(dict.fromkeys([self.pinned, *between, self.original]))

    @cached_property
    def found(self) -> Found:
        return find_pins(self.tip, self.project.playbook)

    @property
    def pins(self) -> list[Pin]:
        return self.found.pins

    @cached_property
    def original_pins(self) -> list[Pin]:
        return self._pins_at(self.fork.commit)

    def _pins_at(self, commit: str) -> list[Pin]:
        if commit == self.tip.commit:
            return self.pins
        return find_pins(Snapshot(self.project.repository, commit), self.project.playbook).pins

    @cached_property
    def original_patches(self) -> dict[str, PatchFile]:
        return {
            patch.path: patch for series in find_series(self.fork, self.project.playbook) for patch in series
        }

    def patch_bases(self) -> list[Snapshot]:
        """The build patches the archive that it downloads, which is not always the submodule's commit."""
        upstream = self.project.upstream
        archives = [pin for pin in (*self.pins, *self.original_pins) if pin.hashes]
        refs = dict.fromkeys(ref for pin in archives if (ref := ref_named(pin, pin.slots[0])))
        downloaded = [commit for ref in refs if (commit := upstream.repository.commit_of(ref))]
        pinned = [onnx.commit for onnx in self.ever_pinned]
        others = [commit for commit in downloaded if commit not in pinned]
        return [
            Snapshot(upstream.repository, commit)
            for commit in dict.fromkeys([*pinned[:-1], *others, pinned[-1]])
        ]

    @cached_property
    def held(self) -> set[tuple[str, ...]]:
        """The pins that people's commits set to something other than the onnx that was pinned then."""
        held = set()
        ends = [*(f"{bump.id}^" for bump in self.bumps[1:]), self.tip.commit]
        for bump, revision in zip(self.bumps, ends, strict=False):
            end = self.project.repository.commit_of(revision)
            if end is None or end == bump.id:
                continue
            before = self._pins_at(bump.id)
            known, paths = {pin.identity for pin in before}, {pin.path for pin in before}
            changed = [pin for pin in self._pins_at(end) if pin.identity not in known and pin.path in paths]
            if changed and (seen := self.as_seen_by(bump)):
                pinned_then = [seen, self._onnx_at(end)]
                differing = [pin for pin in changed if self._disagrees_with_all(pin, pinned_then)]
                held |= {pin.identity for pin in differing if not self._came_with_base(pin, bump.id, end)}
        return held

    def _came_with_base(self, pin: Pin, since: str, until: str) -> bool:
        """Whether a merge of the base brought it in between two commits, and no person's commit set it."""

        def count_at(commit: str) -> int:
            return sum(it.identity == pin.identity for it in self._pins_at(commit))

        repository, base = self.project.repository, self.branch.fork_point(until)
        if repository.is_ancestor(base, since) or not count_at(base):
            return False
        commits = [
            it for it in self.branch.peoples_commits(until, pin.path) if not repository.is_ancestor(it, since)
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
