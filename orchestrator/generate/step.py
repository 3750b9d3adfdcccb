"""The step that commits the generated files."""

from collections.abc import Iterator

from orchestrator.generate.plan import GeneratePlan, drafts_of, plan_generate, summary_of
from orchestrator.generate.redo import redo_generate, written_on
from orchestrator.generate.running import remembered_runs
from orchestrator.generate.summary import COMMAND, GenerateSummary
from orchestrator.git import Snapshot
from orchestrator.project import Project
from orchestrator.steps.protocol import Context, Planned, Redo, Redone, Step
from orchestrator.upstream.refs import OnnxCommit


class GenerateStep(Step):
    summary_type = GenerateSummary

    def plan(self, context: Context, tree: Snapshot) -> GeneratePlan | None:
        planned = plan_generate(context.project, tree, context.branch.release, context.new)
        return planned if planned.summary.files else None

    def apply(self, context: Context, planned: Planned) -> None:
        """The user has seen by now that the checkout's code will run."""
        if isinstance(planned, GeneratePlan) and planned.to_run:
            branch = context.branch
            planned = plan_generate(
                context.project, branch.start(), branch.release, context.new, may_run=True
            )
        super().apply(context, planned)

    def redo(self, context: Context, tree: Snapshot, redo: Redo) -> Redone | None:
        return redo_generate(context, tree, redo)

    def summarise(self, context: Context, tip: Snapshot) -> GenerateSummary | None:
        files = drafts_of(context.project, tip)
        return summary_of(files, written_on(context.branch, tip), is_plan=False) if files else None

    def local_inputs(self) -> list[str]:
        return remembered_runs()

    def check(self, project: Project, files: Snapshot, onnx: OnnxCommit) -> Iterator[tuple[str, str]]:
        tree = files.with_changes({}, {project.playbook.submodule: onnx.commit})
        for file in drafts_of(project, tree):
            draft = file.draft
            if file.content is not None:
                yield file.path, f"is stale ({draft.note}): run `{COMMAND}`"
            elif not (draft.is_known or draft.left):
                yield file.path, f"may be stale, since its inputs have changed: run `{COMMAND}`"
            yield from ((file.path, f"needs a person: {reason}") for reason in draft.left)
            yield from draft.elsewhere


STEP = GenerateStep()
