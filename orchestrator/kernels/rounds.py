"""Chooses the updates that one provider still lacks, and applies them opset by opset."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.kernels.judging import Judge
from orchestrator.kernels.provider import Done, Outcome, ProviderEditor
from orchestrator.kernels.records import Record
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
from orchestrator.runtime.tables import Kernel, parse_table

_Apply = Callable[[Files, Sequence[OpUpdate]], Outcome]


def reregister_all(
    workspace: Workspace,
    edited: Files,
    playbook: Playbook,
    provider: str,
    table: Sequence[Kernel],
    updates: Sequence[OpUpdate],
    earlier: Mapping[str, Record],
    named: Container[str],
    judge: Judge,
) -> Outcome:
    """`updates` are in the order of their versions. `earlier` is what the tool has done on this branch.

    An op stops at the first version that needs a person's approval, unless that one is `named`.
    """
    rules, domains = playbook.kernels.providers[provider], playbook.ops.domains
    # The open entries of each version that has no kernel. There are none yet where an update follows another.
    gaps: dict[OpUpdate, list[Kernel]] = {}
    for update in updates:
        kernels = [kernel for kernel in table if (kernel.domain, kernel.name) == (update.domain, update.name)]
        if not any(kernel.serves(update.version) for kernel in kernels):
            gaps[update] = _open_at(kernels, update.previous)
    if not any(gaps.values()):
        return Outcome({}, {}, {})
    layout_table: list[Kernel] = []
    for file in workspace.read(rules.layout_tables).values():
        layout_table += parse_table(file, domains).kernels
    editor = ProviderEditor(workspace, playbook, rules)
    # A choice that was taken back is open again.
    chosen_before = {label for label, record in earlier.items() if (label, provider) in record.named}
    needing_approval = partial(_needing_approval, named, chosen_before, judge)

    def reason_to_skip(files: Files, update: OpUpdate) -> UnsafeEdit | None:
        code = editor.build.code_of(files, update.domain, update.name).open_at(update.previous)
        if len(code.entries) < len(gaps[update]):
            return _unreadable_entry(gaps[update], files, domains)
        is_taken_back = update.label in earlier and update.label not in named
        if is_taken_back and not update.change and update.label not in chosen_before:
            commit = earlier[update.label].commit
            reason = f"it was re-registered in {commit.id[:10]} and a person has taken that back"
            return UnsafeEdit(reason, code.entries[0].location)
        return _open_in_another_layout(layout_table, update)

    def apply(files: Files, due: Sequence[OpUpdate]) -> Outcome:
        skipped = {update: unsafe for update in due if (unsafe := reason_to_skip(files, update))}
        outcome = editor.reregister(files, [update for update in due if update not in skipped])
        return Outcome(outcome.files, outcome.done, {**skipped, **outcome.refused})

    outcome = _in_rounds({**editor.files, **edited}, gaps, apply, needing_approval)
    return _with_current_lines(outcome, apply) if outcome.done else outcome


def _in_rounds(
    files: Files,
    gaps: Mapping[OpUpdate, Sequence[Kernel]],
    apply: _Apply,
    needing_approval: Callable[[Outcome], Mapping[OpUpdate, Done | UnsafeEdit]],
) -> Outcome:
    done: dict[OpUpdate, Done] = {}
    refused: dict[OpUpdate, UnsafeEdit] = {}
    left_alone: dict[OpUpdate, Done | UnsafeEdit] = {}
    for _, same_version in groupby(gaps, lambda update: update.version):
        reached = {update.after.key for update in done}
        due = [update for update in same_version if gaps[update] or update.before.key in reached]
        # All are tried, so that nobody is told to name an op that would then be refused.
        outcome = apply(files, due)
        left_alone.update(needing_approval(outcome))
        if not left_alone.keys().isdisjoint([*outcome.done, *outcome.refused]):
            outcome = apply(files, [update for update in due if update not in left_alone])
        files = outcome.files
        done.update(outcome.done)
        refused.update(outcome.refused)
    return Outcome(files, done, refused, left_alone)


def _needing_approval(
    named: Container[str], chosen_before: Container[str], judge: Judge, tried: Outcome
) -> dict[OpUpdate, Done | UnsafeEdit]:
    results: dict[OpUpdate, Done | UnsafeEdit] = {**tried.done, **tried.refused}
    waiting = {update for update in results if _needs_naming(update, named, chosen_before)}
    may_claim = named if judge.may_claim is None else judge.may_claim
    reworded = {}
    for update, done in tried.done.items():
        if done.types.claimed and update.label not in may_claim:
            waiting.add(update)
        elif update.description_change and update not in waiting and update.label not in named:
            reworded[update.label] = update
    waiting.update(reworded[label] for label in judge.holds_back([*reworded]))
    return {update: result for update, result in results.items() if update in waiting}


def _needs_naming(update: OpUpdate, named: Container[str], chosen_before: Container[str]) -> bool:
    return (bool(update.change) or update.label in chosen_before) and update.label not in named


def _with_current_lines(outcome: Outcome, apply: _Apply) -> Outcome:
    """The edits have moved lines. Asks again, so that each refusal names its line in the new files."""

    def again(update: OpUpdate, unsafe: UnsafeEdit) -> UnsafeEdit:
        return apply(outcome.files, [update]).refused.get(update, unsafe)

    refused = {update: again(update, unsafe) for update, unsafe in outcome.refused.items()}
    left_alone = {
        update: again(update, result) if isinstance(result, UnsafeEdit) else result
        for update, result in outcome.left_alone.items()
    }
    return replace(outcome, refused=refused, left_alone=left_alone)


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
