"""Closes and repeats the statements that call a factory template, or instantiate it."""

import re
from collections.abc import Sequence

from orchestrator.cpp.entries import FACTORY_CALL, builders_of
from orchestrator.cpp.registrations import Definition, KernelFile, Listing
from orchestrator.cpp.source import Edit
from orchestrator.kernels.layout import comment
from orchestrator.kernels.updates import UnsafeEdit
from orchestrator.runtime.build import OpCode

_SINCE = re.compile(r"\.SinceVersion\([^()]*\)")
_STATEMENT = re.compile(r"\s*(?:template\s+\w+\s+|(?:\w+\()?[\w.>-]*Register\()Create[^;{}]*;\s*")


def closing_factory(code: OpCode, previous: int) -> str:
    """The template that takes an end too: the one that the op's older ranges use."""
    opened = code.open_at(previous).definitions[0]
    closed_ranges = [
        other
        for other in code.definitions
        if other.factory and other.symbol.end and other.file is opened.file
    ]
    if not closed_ranges:
        raise UnsafeEdit(f"{opened.factory} is never given an end, so it may not take one", opened.location)
    closed = max(closed_ranges, key=lambda definition: definition.symbol.start)
    if not _builders(opened) <= _builders(closed):
        raise UnsafeEdit(f"{closed.factory} builds another kernel than {opened.factory}", closed.location)
    for mention in (*code.open_at(previous).entries, *code.open_at(previous).definitions):
        file, start = mention.file, mention.file.line_start(mention.start)
        stands_alone = file.statements[:start].rstrip().endswith((";", "{", "}"))
        if not (stands_alone and _STATEMENT.fullmatch(file.statements, start, file.line_end(start))):
            raise UnsafeEdit(
                f"the call of {opened.factory} is no plain statement of one line", mention.location
            )
    return closed.factory


def split_calls(
    opened: Sequence[Listing | Definition], closing: str, version: int, remark: str, width: int
) -> KernelFile:
    """`opened` are in one file. Each copy follows its original, and so stands under the same `#if`."""
    file, edits = opened[0].file, []
    for mention in opened:
        call = FACTORY_CALL.match(file.statements, mention.start)
        assert call is not None
        indent, end = file.indentation(mention.start), file.line_end(mention.start)
        before = file.text[file.line_start(mention.start) : mention.start]
        copy = f"{before}{call['function']}<{version}>{file.statements[call.end() : end].rstrip()}"
        heading = f"{comment(remark, indent, width)}\n" if remark else ""
        edits += [
            Edit(*call.span(), f"{closing}<{mention.symbol.start}, {version - 1}>"),
            Edit(end, end, f"\n{heading}{copy}"),
        ]
    return file.edited(edits)


def _builders(definition: Definition) -> set[str]:
    return {_SINCE.sub("", builder) for builder in builders_of(definition.file, definition.factory)}
