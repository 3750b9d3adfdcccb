"""Chooses the steps that one provider still has to take, and takes them opset by opset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from orchestrator.files import Document
from orchestrator.kernels.provider import Done, Outcome, ProviderEditor
from orchestrator.kernels.rules import KernelRules
from orchestrator.kernels.steps import Step
from orchestrator.kernels.unsafe import UnsafeEdit
from orchestrator.kernels.workspace import Files, Workspace
from orchestrator.ops.cpp import Source, read_sources
from orchestrator.ops.model import Location
from orchestrator.ops.rules import OpsRules
from orchestrator.ops.tables import Kernel, parse_table
from orchestrator.playbook import Playbook


def reregister_all(
    workspace: Workspace,
    edited: Files,
    playbook: Playbook,
    provider: str,
    steps: Sequence[Step],
    earlier: Mapping[str, str],
) -> Outcome:
    """`steps` are in the order of their versions. `earlier` is what the tool has done on this branch."""
    rules = playbook.table(KernelRules).providers[provider]

    def entries(paths: Sequence[str]) -> list[Kernel]:
        sources = read_sources(workspace.snapshot, paths)
        return [
            kernel
            for source in sources
            for kernel in parse_table(source, playbook.table(OpsRules).domains).kernels
        ]

    table = entries(playbook.table(OpsRules).providers[provider].tables)
    gaps = [step for step in steps if not any(kernel.serves(step.version) for kernel in _of_op(table, step))]
    if not any(_open_entries(table, step) for step in gaps):
        return Outcome({}, {}, {})
    editor = ProviderEditor(workspace, playbook, rules)
    worker = _Worker(editor, table, entries(rules.layout_tables), playbook.table(OpsRules).domains, earlier)

    files = {**editor.files, **edited}
    done: dict[Step, Done] = {}
    refused: dict[Step, UnsafeEdit] = {}
    for _, same_version in groupby(gaps, lambda step: step.version):
        reached = {(step.domain, step.name, step.version) for step in done}
        due = [
            s for s in same_version if _open_entries(table, s) or (s.domain, s.name, s.previous) in reached
        ]
        outcome = worker.take(files, due)
        files, done, refused = {**outcome.files}, {**done, **outcome.done}, {**refused, **outcome.refused}
    # Asked again, each refusal names its line in the files as they will be committed.
    for step in refused if done else ():
        refused[step] = worker.take(files, [step]).refused.get(step, refused[step])
    return Outcome(files, done, refused)


@dataclass(frozen=True)
class _Worker:
    editor: ProviderEditor
    table: Sequence[Kernel]
    layout_table: Sequence[Kernel]
    domains: Mapping[str, str]
    undone: Mapping[str, str]
    """The commits that re-registered ops, by label. An op that is a gap again was taken out by a person."""

    def take(self, files: Files, steps: Sequence[Step]) -> Outcome:
        held_back = {step: unsafe for step in steps if (unsafe := self._objection(files, step))}
        outcome = self.editor.reregister(files, [step for step in steps if step not in held_back])
        return Outcome(outcome.files, outcome.done, {**held_back, **outcome.refused})

    def _objection(self, files: Files, step: Step) -> UnsafeEdit | None:
        readable = self.editor.build.code_of(files, step.domain, step.name).open_at(step.previous).entries
        listed = _open_entries(self.table, step)
        if len(readable) < len(listed):
            entry = next((each for each in listed if not each.macro.startswith("ONNX_OPERATOR_")), listed[0])
            return UnsafeEdit(
                "its table entry is in a form that the tool cannot edit", self._place(entry, files)
            )
        if commit := self.undone.get(step.label):
            reason = f"it was re-registered in {commit[:10]} and a person has taken that back"
            return UnsafeEdit(reason, readable[0].location)
        others = [kernel for kernel in self.layout_table if kernel.name == step.name]
        for kernel in others if not any(other.serves(step.version) for other in others) else ():
            if (kernel.start, kernel.end) == (step.previous, None):
                reason = (
                    f"it is registered in {kernel.domain} too, which needs a new schema and kernel as well"
                )
                return UnsafeEdit(reason, kernel.location)
        return None

    def _place(self, entry: Kernel, files: Files) -> Location:
        """Where an entry of the snapshot stands now, after the edits for other ops."""
        if entry.path not in files:
            return entry.location
        now = parse_table(Source(entry.path, Document(files[entry.path].text)), self.domains).kernels
        wanted = (entry.name, entry.start, entry.macro)
        return next((each for each in now if (each.name, each.start, each.macro) == wanted), entry).location


def _of_op(table: Sequence[Kernel], step: Step) -> list[Kernel]:
    return [kernel for kernel in table if kernel.name == step.name and kernel.domain == step.domain]


def _open_entries(table: Sequence[Kernel], step: Step) -> list[Kernel]:
    return [kernel for kernel in _of_op(table, step) if (kernel.start, kernel.end) == (step.previous, None)]
