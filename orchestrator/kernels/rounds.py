"""Chooses the updates that one provider still lacks, and applies them opset by opset."""

from collections.abc import Container, Mapping, Sequence
from itertools import groupby

from orchestrator.branch import Commit
from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.kernels.provider import Done, Outcome, ProviderEditor
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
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
    rules, domains = playbook.kernels.providers[provider], playbook.ops.domains
    # The open entries of each version that has no kernel. There are none yet where an update follows another.
    gaps: dict[OpUpdate, list[Kernel]] = {}
    for update in updates:
        kernels = [kernel for kernel in table if (kernel.domain, kernel.name) == (update.domain, update.name)]
        if not any(kernel.serves(update.version) for kernel in kernels):
            gaps[update] = _open_at(kernels, update.previous)
    needs_naming = {update for update in gaps if update.change and update.label not in named}
    can_start = [update for update, opened in gaps.items() if opened]
    if needs_naming.issuperset(can_start):
        return Outcome({}, {}, {}, can_start)
    layout_table: list[Kernel] = []
    for file in workspace.read(rules.layout_tables).values():
        layout_table += parse_table(file, domains).kernels
    editor = ProviderEditor(workspace, playbook, rules)

    def reason_to_skip(files: Files, update: OpUpdate) -> UnsafeEdit | None:
        code = editor.build.code_of(files, update.domain, update.name).open_at(update.previous)
        if len(code.entries) < len(gaps[update]):
            return _unreadable_entry(gaps[update], files, domains)
        if update.label in earlier and update.label not in named:
            reason = (
                f"it was re-registered in {earlier[update.label].id[:10]} and a person has taken that back"
            )
            return UnsafeEdit(reason, code.entries[0].location)
        return _open_in_another_layout(layout_table, update)

    def apply(files: Files, due: Sequence[OpUpdate]) -> Outcome:
        skipped = {update: unsafe for update in due if (unsafe := reason_to_skip(files, update))}
        outcome = editor.reregister(files, [update for update in due if update not in skipped])
        return Outcome(outcome.files, outcome.done, {**skipped, **outcome.refused})

    files: Files = {**editor.files, **edited}
    done: dict[OpUpdate, Done] = {}
    refused: dict[OpUpdate, UnsafeEdit] = {}
    left_alone: list[OpUpdate] = []
    for _, same_version in groupby(gaps, lambda update: update.version):
        reached = {update.after.key for update in done}
        due = [update for update in same_version if gaps[update] or update.before.key in reached]
        left_alone += [update for update in due if update in needs_naming]
        outcome = apply(files, [update for update in due if update not in needs_naming])
        files = outcome.files
        done.update(outcome.done)
        refused.update(outcome.refused)
    if done:
        # The edits have moved lines. Ask again, so that each refusal names its line in the new files.
        for update in refused:
            refused[update] = apply(files, [update]).refused.get(update, refused[update])
    return Outcome(files, done, refused, left_alone)


def _open_at(kernels: Sequence[Kernel], version: int) -> list[Kernel]:
    return [kernel for kernel in kernels if (kernel.start, kernel.end) == (version, None)]


def _open_in_another_layout(layout_table: Sequence[Kernel], update: OpUpdate) -> UnsafeEdit | None:
    kernels = [
        kernel for kernel in layout_table if kernel.name == update.name and kernel.domain != update.domain
    ]
    opened = _open_at(kernels, update.previous)
    if not opened or any(kernel.serves(update.version) for kernel in kernels):
        return None
    reason = f"it is registered in {opened[0].domain} too, which needs a new schema and kernel as well"
    return UnsafeEdit(reason, opened[0].location)


def _unreadable_entry(opened: Sequence[Kernel], files: Files, domains: Mapping[str, str]) -> UnsafeEdit:
    """Blames an entry that does not use one of the runtime's own macros."""
    entry = min(opened, key=lambda kernel: kernel.macro.startswith("ONNX_OPERATOR_"))
    if entry.path in files:  # the edits for other ops may have moved it
        for now in parse_table(files[entry.path], domains).kernels:
            if (now.name, now.start, now.macro) == (entry.name, entry.start, entry.macro):
                entry = now
                break
    if not entry.macro:
        return UnsafeEdit("code outside the table builds it with a fixed version", entry.location)
    return UnsafeEdit("its table entry is in a form that the tool cannot edit", entry.location)
