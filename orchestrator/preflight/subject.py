"""What preflight checks at one commit of the project, all read from git."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from orchestrator.bump.patches.series import find_series, try_series
from orchestrator.bump.rules import BumpRules
from orchestrator.cache import digest_of
from orchestrator.failure_kinds import Owner
from orchestrator.git import Snapshot
from orchestrator.preflight.kernel_edits import check_edits
from orchestrator.preflight.recipe import Recipe
from orchestrator.preflight.results import Check, Status
from orchestrator.preflight.rules import BuildRule, PreflightRules
from orchestrator.preflight.summary import STEP, Build, PreflightSummary
from orchestrator.project import Project
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.words import counted, series, shortened

_MOST_PROBLEMS = 20


@dataclass(frozen=True)
class Side:
    """An onnx commit, and the project's files that hold the patches for it."""

    project: Project
    onnx: OnnxCommit
    files: Snapshot

    @cached_property
    def unpatched(self) -> Snapshot:
        return self.project.upstream.snapshot(self.onnx.commit)

    @cached_property
    def by_series(self) -> Mapping[str | None, Snapshot | None]:
        """onnx after each series of patches, by its name in the playbook. None if one does not apply."""
        playbook = self.project.playbook
        names = playbook.table(BumpRules).patches
        sources: dict[str | None, Snapshot | None] = {None: self.unpatched}
        for name, patches in zip(names, find_series(self.files, playbook), strict=True):
            trials = list(try_series(patches, self.unpatched))
            changes = {path: content for _, trial in trials for path, content in trial.files.items()}
            has_conflict = any(patch.flaw or trial.failed for patch, trial in trials)
            sources[name] = None if has_conflict else self.unpatched.with_changes(changes)
        return sources


@dataclass(frozen=True)
class Subject:
    project: Project
    new: Side
    old: Side
    """Where the branch left its base."""

    @classmethod
    def of(
        cls, project: Project, tree: Snapshot, base: Snapshot, old: OnnxCommit, new: OnnxCommit
    ) -> "Subject":
        return cls(project, Side(project, new, tree), Side(project, old, base))

    @cached_property
    def rules(self) -> dict[str, BuildRule]:
        builds = self.project.table_or_built_in(STEP, PreflightRules).builds
        return {
            name: rule
            for name, rule in builds.items()
            if not rule.if_exists or self.new.files.glob(*rule.if_exists)
        }

    def summary(self, *, with_builds: bool = True) -> PreflightSummary:
        builds, skipped = [], []
        for name, rule in self.rules.items() if with_builds else ():
            if why := self._why_not_built(rule):
                skipped.append(Check(name=name, status=Status.SKIPPED, message=why))
            else:
                builds.append(self._build(name, rule))
        return PreflightSummary(
            onnx_commit=self.new.onnx.commit,
            onnx_url=self.project.upstream.web_url,
            builds=tuple(builds),
            from_git=(*skipped, *self._kernel_checks()),
        )

    def _why_not_built(self, rule: BuildRule) -> str | None:
        if not any(side.unpatched.exists("CMakeLists.txt") for side in (self.new, self.old)):
            return "This onnx has no CMakeLists.txt."
        if None in self.new.by_series.values():
            return "A patch does not apply, so nothing is built."
        if rule.patches not in self.new.by_series:
            return f"The playbook has no `[bump.patches.{rule.patches}]`, which this build names."
        return None

    def _build(self, name: str, rule: BuildRule) -> Build:
        source, recipe = self.new.by_series[rule.patches], Recipe.of(rule)
        assert source is not None
        inputs = (name, source.commit, sorted(source.changes.items()), recipe.options, recipe.definitions)
        return Build(name=name, recipe=recipe, inputs=digest_of(inputs))

    def _kernel_checks(self) -> Iterator[Check]:
        edits = check_edits(self.project.playbook, self.old.files, self.new.files)
        if not edits.providers:
            return
        certain = [str(problem) for problem in edits.problems if problem.is_certain]
        shown = tuple(shortened(certain or [*map(str, edits.problems)], _MOST_PROBLEMS))
        if certain:
            message = f"The kernel tables have {counted(len(certain), 'new problem')}: {certain[0]}."
            yield Check(
                name="kernels", status=Status.FAILED, owner=Owner.RUNTIME, message=message, details=shown
            )
        elif shown:
            message = "The branch defines a kernel in a form that the tool cannot read."
            yield Check(name="kernels", status=Status.SKIPPED, message=message, details=shown)
        else:
            message = f"The edits of {series(edits.providers)} leave each entry declared and defined once."
            yield Check(name="kernels", status=Status.PASSED, message=message)
