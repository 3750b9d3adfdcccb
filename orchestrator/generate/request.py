"""The generate step run alone, as `integrate generate` does."""

import logging
from dataclasses import dataclass, replace

from orchestrator.errors import UsageError
from orchestrator.generate.plan import GeneratePlan, plan_generate
from orchestrator.project import Project
from orchestrator.shell import command_line
from orchestrator.steps.scope import Scope, choose_scope

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GenerateChange:
    project: Project
    scope: Scope
    plan: GeneratePlan

    @classmethod
    def of(cls, project: Project, scope: Scope) -> "GenerateChange":
        return cls(project, scope, plan_generate(project, scope.start, scope.branch.release, scope.new))

    def with_generators_run(self) -> "GenerateChange":
        """Runs code of the checkout, for the files that need it."""
        if not self.plan.to_run:
            return self
        for generator in self.plan.to_run:
            log.info("Running %s.", generator)
        scope = self.scope
        return replace(
            self, plan=plan_generate(self.project, scope.start, scope.branch.release, scope.new, may_run=True)
        )

    def apply(self) -> str | None:
        """Returns the commit, if there was anything to commit. Call it under the project's lock."""
        return self.scope.branch.append(self.plan.changeset) if self.plan.changeset.paths else None


def plan_request(project: Project) -> GenerateChange:
    scope = choose_scope(project, None, None)
    if scope.bump_pending:
        raise UsageError(
            f"{scope.branch.name} does not pin onnx {scope.new.label} yet, which the files depend on.",
            f"Run `{command_line('integrate', 'bump', scope.branch.release)}` first.",
        )
    return GenerateChange.of(project, scope)
