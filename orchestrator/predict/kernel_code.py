"""Whether an op's kernel was edited between two trees, so that a run of one says nothing of the other.

It goes by names: one file often holds many ops, and an edit of one must not silence the others.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from posixpath import dirname

from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.source import Edit, apply_edits
from orchestrator.cpp.workspace import Workspace
from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.kernel_types import Definitions
from orchestrator.upstream.schemas import Schema

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_END_OF_A_BLOCK = re.compile(r"^\}", re.MULTILINE)


def with_edited_kernels(
    playbook: Playbook, before: Snapshot, after: Snapshot, ops: Collection[Schema]
) -> set[str]:
    """An op counts if its name is in that of an edited file, or in edited code, in its kernel's folder."""
    rules = playbook.table(OpsRules)
    tables = rules.providers[rules.fallback_provider or ""].tables
    differing = {path for path, _ in before.object_ids().items() ^ after.object_ids().items()}
    definitions, names = Definitions(after, tables, rules.domains), {op.name for op in ops}
    old, new = Workspace(before), Workspace(after)
    edited = set()
    for op in ops:
        folders = {dirname(definition.file.path) for definition in definitions.of(op, names)}
        paths = [path for path in differing if dirname(path) in folders and path not in tables]
        if any(_words(op.name) <= _words(name) for name in _names_in_edits(old, new, paths)):
            edited.add(op.name)
    return edited


def _names_in_edits(old: Workspace, new: Workspace, paths: Sequence[str]) -> set[str]:
    before, after = old.read(paths), new.read(paths)
    names: set[str] = set()
    for path in paths:
        if blocks := _blocks(before.get(path)) ^ _blocks(after.get(path)):
            names.update([PurePosixPath(path).stem], re.findall(r"\w+", " ".join(blocks)))
    return names


def _blocks(file: KernelFile | None) -> set[str]:
    """Its functions and classes, without comments, layout and registrations."""
    if file is None:
        return set()
    code = apply_edits(file.statements, (Edit(call.start, call.end, "") for call, _ in file.expansions))
    return {" ".join(block.replace(";", " ").split()) for block in _END_OF_A_BLOCK.split(code)} - {""}


def _words(name: str) -> frozenset[str]:
    """`SpaceToDepth` has those of `space_depth_ops`, and `ReduceMax` those of `ReduceAggregatorMax`."""
    return frozenset(word.lower() for word in _WORD.findall(name)) - {"to"}
