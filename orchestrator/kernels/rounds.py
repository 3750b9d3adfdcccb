"""Chooses the type updates that one provider still lacks, and applies them opset by opset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from orchestrator.kernels.provider import Done, Outcome, ProviderEditor
from orchestrator.kernels.rules import KernelRules
from orchestrator.kernels.type_updates import TypeUpdate
from orchestrator.kernels.unsafe import UnsafeEdit
from orchestrator.kernels.workspace import Files, Workspace
from orchestrator.ops.rules import OpsRules
from orchestrator.ops.tables import Kernel, parse_table
from orchestrator.playbook import Playbook
from orchestrator.values import Location


def reregister_all(
    workspace: Workspace,
    edited: Files,
    playbook: Playbook,
    provider: str,
    updates: Sequence[TypeUpdate],
    earlier: Mapping[str, str],
) -> Outcome:
    """`updates` are in the order of their versions. `earlier` is what the tool has done on this branch."""
    rules, ops = playbook.table(KernelRules).providers[provider], playbook.table(OpsRules)

    def entries(paths: Sequence[str]) -> list[Kernel]:
        tables = workspace.read(paths).values()
        return [kernel for table in tables for kernel in parse_table(table, ops.domains).kernels]

    table = entries(ops.providers[provider].tables)
    gaps = [
        update
        for update in updates
        if not any(kernel.serves(update.version) for kernel in _of_op(table, update))
    ]
    if not any(_open_entries(table, update) for update in gaps):
        return Outcome({}, {}, {})
    editor = ProviderEditor(workspace, playbook, rules)
    worker = _Reregistration(editor, table, entries(rules.layout_tables), ops.domains, earlier)

    files = {**editor.files, **edited}
    done: dict[TypeUpdate, Done] = {}
    refused: dict[TypeUpdate, UnsafeEdit] = {}
    for _, same_version in groupby(gaps, lambda update: update.version):
        reached = {(update.domain, update.name, update.version) for update in done}
        due = [
            s for s in same_version if _open_entries(table, s) or (s.domain, s.name, s.previous) in reached
        ]
        outcome = worker.apply(files, due)
        files, done, refused = {**outcome.files}, {**done, **outcome.done}, {**refused, **outcome.refused}
    # Asked again, each refusal names its line in the files as they will be committed.
    for update in refused if done else ():
        refused[update] = worker.apply(files, [update]).refused.get(update, refused[update])
    return Outcome(files, done, refused)


@dataclass(frozen=True)
class _Reregistration:
    editor: ProviderEditor
    table: Sequence[Kernel]
    layout_table: Sequence[Kernel]
    domains: Mapping[str, str]
    undone: Mapping[str, str]
    """The commits that re-registered ops, by label. An op that is a gap again was taken out by a person."""

    def apply(self, files: Files, updates: Sequence[TypeUpdate]) -> Outcome:
        skipped = {update: unsafe for update in updates if (unsafe := self._reason_to_skip(files, update))}
        outcome = self.editor.reregister(files, [update for update in updates if update not in skipped])
        return Outcome(outcome.files, outcome.done, {**skipped, **outcome.refused})

    def _reason_to_skip(self, files: Files, update: TypeUpdate) -> UnsafeEdit | None:
        readable = (
            self.editor.build.code_of(files, update.domain, update.name).open_at(update.previous).entries
        )
        listed = _open_entries(self.table, update)
        if len(readable) < len(listed):
            entry = next((each for each in listed if not each.macro.startswith("ONNX_OPERATOR_")), listed[0])
            return UnsafeEdit(
                "its table entry is in a form that the tool cannot edit", self._place(entry, files)
            )
        if commit := self.undone.get(update.label):
            reason = f"it was re-registered in {commit[:10]} and a person has taken that back"
            return UnsafeEdit(reason, readable[0].location)
        others = [kernel for kernel in self.layout_table if kernel.name == update.name]
        for kernel in others if not any(other.serves(update.version) for other in others) else ():
            if (kernel.start, kernel.end) == (update.previous, None):
                reason = (
                    f"it is registered in {kernel.domain} too, which needs a new schema and kernel as well"
                )
                return UnsafeEdit(reason, kernel.location)
        return None

    def _place(self, entry: Kernel, files: Files) -> Location:
        """Where an entry of the snapshot stands now, after the edits for other ops."""
        if entry.path not in files:
            return entry.location
        now = parse_table(files[entry.path], self.domains).kernels
        wanted = (entry.name, entry.start, entry.macro)
        return next((each for each in now if (each.name, each.start, each.macro) == wanted), entry).location


def _of_op(table: Sequence[Kernel], update: TypeUpdate) -> list[Kernel]:
    return [kernel for kernel in table if kernel.name == update.name and kernel.domain == update.domain]


def _open_entries(table: Sequence[Kernel], update: TypeUpdate) -> list[Kernel]:
    return [
        kernel for kernel in _of_op(table, update) if (kernel.start, kernel.end) == (update.previous, None)
    ]
