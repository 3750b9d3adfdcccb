"""Closes an op's open definitions in one file, and defines the same kernels at the new version."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from orchestrator.cpp.kernel_macros import Symbol
from orchestrator.cpp.macros import MAX_MACRO_DEPTH, Call, Define
from orchestrator.cpp.registrations import Definition, KernelFile
from orchestrator.cpp.source import Edit, apply_edits
from orchestrator.kernels.layout import FormattedCall, comment, with_continuations
from orchestrator.kernels.placement import Guarded, insertion_point, runs, under_guards
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.kernels.versioned_macros import (
    BACKSLASH_WIDTH,
    BODY_INDENT,
    find_versioned_macro,
    write_versioned_macro,
)


@dataclass(frozen=True)
class _Split:
    """One call, as it is closed and as it is repeated."""

    call: Call
    closed: FormattedCall
    copies: Sequence[FormattedCall]
    """One, unless the new version drops some of the call's kernels."""
    define: Define | None = None
    """The macro in whose body it stands."""


def redefine(
    opened: Sequence[Definition], update: OpUpdate, remark: str, width: int, dropped: Container[Symbol] = ()
) -> KernelFile:
    """`opened` are in one file. The edit is expanded again, and refused unless it has only that effect."""
    original = file = opened[0].file
    kernels = {definition.kernel for definition in opened}
    # Each versioned macro that has to be written first moves the offsets, so the file is read again.
    for _ in range(MAX_MACRO_DEPTH):
        try:
            splitter = _Splitter(file, update, width, dropped)
            definitions = [definition for definition in file.definitions if definition.kernel in kernels]
            edits = splitter.edits(definitions, remark)
        except _VersionedMacroNeeded as needed:
            file = file.edited([needed.edit])
        except UnsafeEdit as unsafe:
            if file is original:
                raise
            # Its line is one of the edited file, which is thrown away.
            raise UnsafeEdit(unsafe.reason, opened[0].location) from None
        else:
            file = file.edited(edits)
            break
    _verify(opened, file, update, dropped)
    return file


class _VersionedMacroNeeded(Exception):
    def __init__(self, edit: Edit) -> None:
        self.edit = edit


@dataclass(frozen=True)
class _Splitter:
    file: KernelFile
    update: OpUpdate
    width: int
    dropped: Container[Symbol]

    def edits(self, opened: list[Definition], remark: str) -> list[Edit]:
        by_version: dict[int, list[Definition]] = {}
        for definition in opened:
            by_version.setdefault(definition.kernel.version_offset, []).append(definition)
        edits: list[Edit] = []
        splits: list[_Split] = []
        for offset, definitions in by_version.items():
            define = self.file.define_around(offset)
            kept = [definition for definition in definitions if definition.symbol not in self.dropped]
            if len(kept) < len(definitions):
                splits.append(self._split_keeping(kept, offset, define, definitions[0]))
            elif define and (moved := self._moved_to_versioned_macro(define, definitions)):
                splits += moved
                edits.append(self._in_macro(define, [self._new_version_at(offset)]))
            else:
                splits.append(self._split(offset, define, definitions[0]))
        outside = sorted((split for split in splits if not split.define), key=lambda split: split.call.start)
        for group in self._groups(outside):
            edits += self._after_each_other(group, remark)
            if any(split.copies for split in group):
                remark = ""
        for define in dict.fromkeys(split.define for split in splits if split.define):
            inside = [self._within_body(split) for split in splits if split.define == define]
            edits.append(self._in_macro(define, inside, remark))
            remark = ""
        return edits

    def _new_version_at(self, offset: int) -> Edit:
        return Edit(offset, offset + len(str(self.update.previous)), str(self.update.version))

    def _moved_to_versioned_macro(self, define: Define, definitions: list[Definition]) -> list[_Split]:
        """For a macro with the version in its body. Its old calls become calls of its versioned form."""
        previous, splits = str(self.update.previous), []
        if previous in re.findall(r"\d+", define.name) or len(list(self.file.calls_in(define))) > 1:
            return []
        for call in dict.fromkeys(definition.call for definition in definitions):
            closed_macro = find_versioned_macro(call, None, self.file.macros_at(call.start), self.update)
            if call.name != define.name or closed_macro is None:
                return []
            written = FormattedCall.of(self.file, call)
            closed = written.calling(*closed_macro, [previous, str(self.update.version - 1)])
            splits.append(_Split(call, closed, [written.as_copy()]))
        return splits

    def _split(self, offset: int, define: Define | None, definition: Definition) -> _Split:
        """Splits the call that spells the version at `offset`."""
        calls = self.file.calls_in(define) if define else [definition.call]
        found = _argument_at(calls, offset)
        if found is None:
            raise UnsafeEdit("its version is put together by a macro", definition.location)
        call, at = found
        macros = self.file.macros_at(definition.start)
        closed_macro = find_versioned_macro(call, at, macros, self.update)
        if closed_macro is None:
            raise _VersionedMacroNeeded(
                write_versioned_macro(self.file, call, at, macros, self.update, self.width)
            )
        written = FormattedCall.of(self.file, call)
        closed = written.calling(*closed_macro, [str(self.update.version - 1)])
        copy = written.with_argument(at, str(self.update.version)).as_copy()
        return _Split(call, closed, [copy], define)

    def _split_keeping(
        self, kept: list[Definition], offset: int, define: Define | None, first: Definition
    ) -> _Split:
        """Closes all kernels of a call, and defines only the `kept` ones again, with the runtime's macro."""
        if define:
            reason = f"{define.name} also registers a type that {self.update.label} no longer allows"
            raise UnsafeEdit(reason, first.location)
        split = self._split(offset, None, first)
        copies = []
        for definition in kept:
            arguments = list(definition.kernel.arguments)
            arguments[arguments.index(str(self.update.previous))] = str(self.update.version)
            copies.append(split.closed.calling_instead(definition.kernel.macro, arguments))
        return replace(split, copies=copies)

    def _groups(self, splits: list[_Split]) -> Iterator[list[_Split]]:
        """Variants that follow each other are repeated as one block, with the `#if` lines among them."""
        file = self.file
        for group in runs(splits, lambda a, b: file.only_conditions_between(a.closed.end, b.call.start)):
            if self._insertion_point(group) is not None:
                yield group
            else:
                yield from runs(group, lambda a, b: not file.code[a.closed.end : b.call.start].strip())

    def _insertion_point(self, group: list[_Split]) -> int | None:
        guards = (self.file.guards_at(split.call.start) for split in group)
        return insertion_point(self.file, group[-1].closed.end, guards)

    def _after_each_other(self, group: list[_Split], remark: str) -> Iterator[Edit]:
        file, width, last = self.file, self.width, group[-1]
        end = self._insertion_point(group)
        if end is None or file.code[last.closed.end : file.line_end(last.closed.end)].strip():
            raise UnsafeEdit("its definition shares a line with other code", file.location(last.call.start))
        copies = []
        for split in group:
            yield Edit(split.call.start, split.closed.end, split.closed.render(width))
            indent = file.indentation(split.call.start)
            for copy in split.copies:
                text = indent + copy.render(width, len(indent))
                copies.append(Guarded(file.guards_at(split.call.start), text))
        if not copies:
            return
        is_tall = any("\n" in copy.text for copy in copies)
        next_line = file.code[end : file.line_end(end + 1)].strip()
        in_dense_list = not is_tall and next_line and not next_line.startswith("}")
        heading = f"{comment(remark, file.indentation(last.call.start), width)}\n" if remark else ""
        block = under_guards(file.guards_at(end), copies, "\n\n" if is_tall else "\n")
        yield Edit(end, end, ("\n" if in_dense_list else "\n\n") + heading + block)

    def _within_body(self, split: _Split) -> Edit:
        file, start = self.file, split.call.start
        indent = file.indentation(start)
        starts_its_line = len(indent) == file.column(start)
        indent = indent if starts_its_line else " " * BODY_INDENT
        calls = (
            call.render(self.width - BACKSLASH_WIDTH, len(indent))
            for call in (split.closed.as_copy(), *split.copies)
        )
        if starts_its_line:
            return Edit(start, split.closed.end, f"\n{indent}".join(calls))
        return Edit(
            len(file.text[:start].rstrip()), split.closed.end, "".join(f"\n{indent}{call}" for call in calls)
        )

    def _in_macro(self, define: Define, edits: list[Edit], remark: str = "") -> Edit:
        text = with_continuations(apply_edits(self.file.text[define.start : define.end], edits, define.start))
        heading = f"{comment(remark, '', self.width)}\n" if remark else ""
        return Edit(define.start, define.end, heading + text)


def _argument_at(calls: Iterable[Call], offset: int) -> tuple[Call, int] | None:
    """The call and position of the argument that is just the token at `offset`."""
    if offset < 0:
        return None
    for call in calls:
        for position, tokens in enumerate(call.arguments):
            if len(tokens) == 1 and tokens[0].offset == offset:
                return call, position
    return None


def _verify(
    opened: Sequence[Definition], edited: KernelFile, update: OpUpdate, dropped: Container[Symbol]
) -> None:
    original = opened[0].file
    wanted = Counter((definition.kernel, definition.guards) for definition in original.definitions)
    for definition in opened:
        wanted[definition.kernel, definition.guards] -= 1
        wanted[definition.kernel.closed_before(update.version), definition.guards] += 1
        if definition.symbol not in dropped:
            wanted[definition.kernel.opened_at(update.version), definition.guards] += 1
    if +wanted != Counter((definition.kernel, definition.guards) for definition in edited.definitions):
        raise _difference(opened, edited, update)
    if _other_code(original) != _other_code(edited):
        reason = f"{opened[0].call.name} also writes other code, which would change or come twice"
        raise UnsafeEdit(reason, opened[0].location)


def _other_code(file: KernelFile) -> Counter[str]:
    return Counter(token for _, expansion in file.expansions for token in expansion.other_code)


def _difference(opened: Sequence[Definition], edited: KernelFile, update: OpUpdate) -> UnsafeEdit:
    by_symbol = {
        (definition.provider, definition.symbol): definition.kernel for definition in edited.definitions
    }
    for definition in opened:
        was = definition.kernel
        now = by_symbol.get((definition.provider, definition.symbol.opened_at(update.version)), was)
        if now.implementation != was.implementation:
            change = f"`{was.implementation}` would become `{now.implementation}`"
            return UnsafeEdit(f"the implementation is a template on the opset: {change}", definition.location)
        if now.builder != was.builder:
            return UnsafeEdit(
                f"{definition.call.name} chooses the kernel's types by the opset", definition.location
            )
    return UnsafeEdit(f"changing {opened[0].call.name} would change other kernels too", opened[0].location)
