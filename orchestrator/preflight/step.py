"""The step that commits nothing. It says what is to be built, and `integration/preflight.py` builds it."""

from collections.abc import Iterator

from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.preflight.kernel_edits import check_edits
from orchestrator.preflight.subject import Subject
from orchestrator.preflight.summary import PreflightSummary
from orchestrator.project import Project
from orchestrator.steps.protocol import Context, Planned, Step
from orchestrator.values import Location


class PreflightStep(Step):
    summary_type = PreflightSummary

    def plan(self, context: Context, tree: Snapshot) -> Planned | None:
        summary = self.summarise(context, tree)
        return Planned(Changeset(tree, "", {}), summary) if summary else None

    def summarise(self, context: Context, tip: Snapshot) -> PreflightSummary | None:
        if not context.project.config.preflight:
            return None
        summary = subject_of(context, tip).summary(with_builds=context.new.commit != context.old.commit)
        return summary if summary.checks else None

    def problems(self, project: Project, files: Snapshot) -> Iterator[tuple[Location, str]]:
        base = Snapshot(project.repository, project.fork_point())
        for problem in check_edits(project.playbook, base, files).problems:
            if problem.is_certain:
                yield problem.location, problem.message


def subject_of(context: Context, tree: Snapshot) -> Subject:
    base = context.project.state_of(context.branch, tree.commit).fork
    return Subject.of(context.project, tree, base, context.old, context.new)


STEP = PreflightStep()
