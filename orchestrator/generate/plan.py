"""Plans the commit of the generated files, and tells their state at a commit."""

import hashlib
import textwrap
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from orchestrator.branch import trailers
from orchestrator.generate.drafts import FileDraft, draft_files
from orchestrator.generate.revisions import History
from orchestrator.generate.rules import GenerateRules
from orchestrator.generate.running import RECEIPT_TRAILER
from orchestrator.generate.summary import COMMAND, GeneratedFile, GenerateSummary
from orchestrator.git import Snapshot
from orchestrator.git.changeset import Changeset
from orchestrator.project import Project
from orchestrator.steps.protocol import Planned
from orchestrator.steps.work import Todo
from orchestrator.upstream.refs import OnnxCommit, describe
from orchestrator.words import counted, listing, series, shortened

STEP = "generate"

_MOST_REASONS = 8


@dataclass(frozen=True)
class GeneratePlan(Planned):
    summary: GenerateSummary
    to_run: tuple[str, ...]
    """What must run before the changeset is complete."""

    def actions(self) -> Sequence[str]:
        paths = self.changeset.paths
        names = listing([path.rpartition("/")[2] for path in paths])
        return [
            *(f"Run {what}, and commit what it generates." for what in self.to_run),
            *([f"Commit {counted(len(paths), 'generated file')}: {names}."] if paths else []),
        ]


def drafts_of(project: Project, tree: Snapshot, *, may_run: bool = False) -> list[FileDraft]:
    rules = project.table_or_built_in(STEP, GenerateRules)
    if not rules.files:
        return []
    onnx = describe(project.upstream, tree.gitlink(project.playbook.submodule) or project.pinned_commit())
    branch = project.branch(onnx.final_version)
    base = project.state_of(branch, tree.commit).fork.commit
    if base == tree.commit and (pushed := branch.pushed_base_tip()):
        # No pipeline has checked the generated files of commits on the base that were never pushed.
        base = project.repository.merge_base(base, pushed) or base
    history = History(project.playbook, project.upstream, base, tree, may_run=may_run)
    return list(draft_files(history, rules))


def plan_generate(
    project: Project, tree: Snapshot, release: str, onnx: OnnxCommit, *, may_run: bool = False
) -> GeneratePlan:
    """Only with `may_run` does it install a wheel or run a script of the checkout."""
    files = drafts_of(project, tree, may_run=may_run)
    contents = contents_of(files)
    message = _commit_message(files, release, onnx) if contents else ""
    summary = summary_of(files, contents, is_plan=True)
    return GeneratePlan(Changeset(tree, message, contents), summary, tuple(still_to_run(files)))


def contents_of(files: Sequence[FileDraft]) -> dict[str, bytes]:
    """The new contents of the files that change."""
    return {file.path: file.content for file in files if file.content is not None}


def still_to_run(files: Sequence[FileDraft]) -> list[str]:
    return list(dict.fromkeys(file.draft.to_run for file in files if file.draft.to_run))


def _commit_message(files: Sequence[FileDraft], release: str, onnx: OnnxCommit) -> str:
    written = [file for file in files if file.content is not None]
    notes = (
        f"- {file.path}\n" + textwrap.fill(file.draft.note, 72, initial_indent="  ", subsequent_indent="  ")
        for file in written
    )
    return "\n\n".join(
        [
            f"Regenerate {counted(len(written), 'file')} for ONNX {onnx.version}",
            "They follow from onnx and from the project's sources, and would\notherwise be stale.",
            "\n".join(notes),
            trailers(STEP, release, onnx.commit) + receipts(files),
        ]
    )


def receipts(files: Sequence[FileDraft]) -> str:
    return "".join(f"{RECEIPT_TRAILER}: {file.draft.receipt}\n" for file in files if file.draft.receipt)


def summary_of(files: Sequence[FileDraft], written: Collection[str], *, is_plan: bool) -> GenerateSummary:
    """A plan counts what is about to be written as done. Otherwise that is stale."""
    outcomes = tuple(_outcome(file, file.path in written, is_plan=is_plan) for file in files)
    replaced = tuple(dict.fromkeys(file.rule.todo for file in files if file.rule.todo))
    manual = {outcome.path for outcome in outcomes if outcome.status == "manual"}
    unfinished = {file.rule.todo for file in files if file.path in manual}
    return GenerateSummary(
        files=outcomes,
        todo=tuple(_todos(files, is_plan=is_plan)),
        replaced=replaced,
        done=tuple(id_ for id_ in replaced if id_ not in unfinished),
    )


def _outcome(file: FileDraft, is_written: bool, *, is_plan: bool) -> GeneratedFile:
    path, draft = file.path, file.draft
    stale = file.content is not None and not is_plan
    if draft.left:
        done = [f"written: {draft.note}"] if is_plan and is_written else []
        reason = "; ".join([*shortened(draft.left, _MOST_REASONS), *done])
        return GeneratedFile(path=path, status="manual", reason=reason, stale=stale, left=draft.left)
    if stale:
        return GeneratedFile(path=path, status="manual", reason=f"stale ({draft.note})", stale=True)
    if not draft.is_known:
        status = "written" if is_plan else "manual"
        lead = "if it changes, by running" if is_plan else f"may be stale, until `{COMMAND}` runs"
        return GeneratedFile(path=path, status=status, reason=f"{lead} {draft.to_run}")
    return GeneratedFile(path=path, status="written" if is_written else "current", reason=draft.note)


def _todos(files: Sequence[FileDraft], *, is_plan: bool) -> Iterator[Todo]:
    by_id: dict[str, list[FileDraft]] = {}
    for file in files:
        if file.draft.left or not (file.draft.is_known or is_plan):
            by_id.setdefault(_todo_id(file), []).append(file)
    for id_, group in by_id.items():
        paths, rule = series([file.path for file in group]), group[0].rule
        reasons = list(dict.fromkeys(reason for file in group for reason in file.draft.left))
        if reasons:
            why = f"`{COMMAND}` left this: {'; '.join(shortened(reasons, _MOST_REASONS))}."
            detail = f"{why} {rule.by_hand or ''}".strip()
            yield Todo(id=id_, title=f"Update {paths} by hand", detail=detail, command=rule.command)
        else:
            detail = f"This runs {group[0].draft.to_run}."
            yield Todo(id=id_, title=f"Regenerate {paths}", detail=detail, command=COMMAND)
    for file in files:
        for path, fault in file.draft.elsewhere:
            yield Todo(id=f"{STEP}-{path}", title=f"Correct {path}", detail=f"It {fault}.")


def _todo_id(file: FileDraft) -> str:
    """A tick for the rows of some ops must not hide rows that go missing later.

    Issues store this id, and it holds a hash of the reasons. So rewording one of those clears its tick.
    """
    name = file.rule.todo or f"{STEP}-{file.name}"
    if file.rule.kind == "kernel-doc" and file.draft.text:
        return f"{name}-{hashlib.sha256(ascii(file.draft.left).encode()).hexdigest()[:8]}"
    return name
