"""Chooses the updates that one provider still lacks, and applies them opset by opset."""

from collections.abc import Container, Mapping, Sequence
from itertools import groupby

from orchestrator.branch import Commit
from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.kernels.provider import Done, Outcome, ProviderEditor
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.tables import Kernel, parse_table


def reregister_all(
    workspace: Workspace,
    edited: Files,
    playbook: Playbook,
    provider: str,
    table: Sequence[Kernel],
    updates: Sequence[OpUpdate],
    earlier: Mapping[str, Commit],
    named: Container[str],
) -> Outcome:
    """`updates` are in the order of their versions. `earlier` is what the tool has done on this branch.

    An op stops at the first version that changed more than its types, unless that one is `named`.
    """
    rules, ops = playbook.table(KernelRules).providers[provider], playbook.table(OpsRules)
    gaps = {update: opened for update in updates if (opened := _open_entries(table, update)) is not None}
    waiting = {update for update in gaps if update.change and update.label not in named}
    if not any(gaps[update] for update in gaps.keys() - waiting):
        return Outcome({}, {}, {}, [update for update in gaps if gaps[update]])
    layout_tables = workspace.read(rules.layout_tables).values()
    layout_table = [kernel for file in layout_tables for kernel in parse_table(file, ops.domains).kernels]
    editor = ProviderEditor(workspace, playbook, rules)

    def reason_to_skip(files: Files, update: OpUpdate) -> UnsafeEdit | None:
        code = editor.build.code_of(files, update.domain, update.name).open_at(update.previous)
        if len(code.entries) < len(gaps[update]):
            entry = min(gaps[update], key=lambda each: each.macro.startswith("ONNX_OPERATOR_"))
            # The edits for other ops may have moved it.
            now = parse_table(files[entry.path], ops.domains).kernels if entry.path in files else ()
            entry = next((each for each in now if _same_entry(each, entry)), entry)
            if not entry.macro:
                return UnsafeEdit("code outside the table builds it with a fixed version", entry.location)
            return UnsafeEdit("its table entry is in a form that the tool cannot edit", entry.location)
        if (commit := earlier.get(update.label)) and update.label not in named:
            reason = f"it was re-registered in {commit.id[:10]} and a person has taken that back"
            return UnsafeEdit(reason, code.entries[0].location)
        for other in _open_entries(layout_table, update, other_domain=True) or ():
            reason = f"it is registered in {other.domain} too, which needs a new schema and kernel as well"
            return UnsafeEdit(reason, other.location)
        return None

    def apply(files: Files, due: Sequence[OpUpdate]) -> Outcome:
        skipped = {update: unsafe for update in due if (unsafe := reason_to_skip(files, update))}
        outcome = editor.reregister(files, [update for update in due if update not in skipped])
        return Outcome(outcome.files, outcome.done, {**skipped, **outcome.refused})

    files = {**editor.files, **edited}
    done: dict[OpUpdate, Done] = {}
    refused: dict[OpUpdate, UnsafeEdit] = {}
    left_alone: list[OpUpdate] = []
    for _, group in groupby(gaps, lambda update: update.version):
        reached = {(update.domain, update.name, update.version) for update in done}
        due = [each for each in group if gaps[each] or (each.domain, each.name, each.previous) in reached]
        left_alone += [each for each in due if each in waiting]
        outcome = apply(files, [each for each in due if each not in waiting])
        files, done, refused = {**outcome.files}, {**done, **outcome.done}, {**refused, **outcome.refused}
    # Asked again, each refusal names its line in the files as they will be committed.
    for update in refused if done else ():
        refused[update] = apply(files, [update]).refused.get(update, refused[update])
    return Outcome(files, done, refused, left_alone)


def _open_entries(
    table: Sequence[Kernel], update: OpUpdate, other_domain: bool = False
) -> list[Kernel] | None:
    """The op's entries that are open at the previous version. `None` if the new one is served already."""
    kernels = [k for k in table if k.name == update.name and (k.domain != update.domain) == other_domain]
    if any(kernel.serves(update.version) for kernel in kernels):
        return None
    return [kernel for kernel in kernels if (kernel.start, kernel.end) == (update.previous, None)]


def _same_entry(one: Kernel, other: Kernel) -> bool:
    return (one.name, one.start, one.macro) == (other.name, other.start, other.macro)
