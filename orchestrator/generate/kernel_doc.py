"""ONNX Runtime's table of kernels. Its parameters follow onnx, and its ranges follow the kernel tables."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import NamedTuple

from orchestrator.errors import UsageError
from orchestrator.generate.kernel_types import Constraints, Op, ProviderKernels, Range
from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.revisions import History, Revision
from orchestrator.generate.rules import FileRule
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.kernel_doc import TYPES_OF_VARIABLE, parse_kernel_doc
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import counted, series

_SECTION = re.compile(r"^## Operators implemented by (\S+)", re.MULTILINE)
_OR = "<br><br>or<br><br>"


@dataclass(frozen=True)
class Entry:
    """The rows of one op in one provider's section."""

    parameters: str
    types: dict[Range, str]
    lines: list[int] = field(compare=False)


Doc = dict[tuple[str, Op], Entry]
"""By section and op."""


class Known(NamedTuple):
    """A range at a commit at which the doc was right about it."""

    span: Range
    constraints: Constraints
    types: str | None
    """`None` if it had no row, as a kernel with no type constraint or for another platform."""


def draft(history: History, path: str, rule: FileRule) -> Draft:
    text = history.tip.text(path)
    saved = read_doc(path, text)
    if not saved:
        raise CannotGenerate("it has no section of operators in a form that the reader knows")
    writer = _Writer(history, path, saved)
    parameters, ranges = dict(writer.new_parameters()), dict(writer.new_ranges())
    writer.note_unreadable(rule.inputs)
    # What takes the place of each saved line, so that the line numbers in `saved` stay valid.
    lines: list[list[str]] = [[line] for line in text.split("\n")]
    for key in {*parameters, *ranges}:
        entry = saved[key]
        entry = replace(
            entry, parameters=parameters.get(key, entry.parameters), types=ranges.get(key, entry.types)
        )
        for index in entry.lines:
            lines[index] = []
        lines[entry.lines[0]] = list(_rows(key[1][1], entry))
    changes = []
    if ranges:
        changes.append(f"ranges of {counted(len(ranges), 'op')}")
    if parameters:
        changes.append(counted(len(parameters), "parameters cell"))
    return Draft("\n".join(chain.from_iterable(lines)), series(changes), tuple(writer.left))


def read_doc(path: str, text: str) -> Doc:
    doc: Doc = {}
    lines = text.split("\n")
    for section in _SECTION.findall(text):
        for kernel in parse_kernel_doc(path, text, section) or ():
            parameters = lines[kernel.line - 1].split("|")[2].strip()
            entry = doc.setdefault((section, kernel[:2]), Entry(parameters, {}, []))
            if (kernel.start, kernel.end) in entry.types:
                raise CannotGenerate(
                    f"line {kernel.line} repeats the range {kernel.versions} of {kernel.name}"
                )
            entry.types[kernel.start, kernel.end] = kernel.type_cell
            entry.lines.append(kernel.line - 1)
    return doc


def _rows(name: str, entry: Entry) -> Iterator[str]:
    start = f"|{name}|{entry.parameters}|"
    for span in sorted(entry.types, key=lambda span: (span[0], span[1] or math.inf), reverse=True):
        yield f"{start}{_range_text(span)}|{entry.types[span]}|"
        start = "|||"


def _range_text(span: Range) -> str:
    start, end = span
    if end is None:
        return f"{start}+"
    return str(start) if start == end else f"[{start}, {end}]"


def _signature(schema: Schema) -> str:
    parts = [f"*in* {parameter.name}:**{parameter.type}**" for parameter in schema.inputs]
    parts += [f"*out* {parameter.name}:**{parameter.type}**" for parameter in schema.outputs]
    return "<br> ".join(parts)


def parameters_cell(cell: str, op: Op, earlier: Sequence[Schemas], new: Schemas) -> str | None:
    """The cell with the new onnx's signatures. `None` if it holds those of no known onnx.

    The runtime adds schemas of its own, so only the old onnx's signatures are taken out. `earlier` are
    the releases that the cell may have been written for, the oldest first.
    """

    def signatures(schemas: Schemas) -> set[str]:
        return {_signature(schema) for schema in schemas.history(*op) if not schema.deprecated}

    listed, wanted = set(filter(None, cell.split(_OR))), signatures(new)
    olds = [signatures(schemas) for schemas in earlier]
    if all(old == wanted for old in olds):
        return cell
    explained = [old for old in (*olds, wanted) if old <= listed]
    if not explained:
        return None
    gone = set[str]().union(*explained)
    # The docs drop the parameters of a version when they deprecate it, and the build does not.
    deprecated = [schema.key for schema in new.history(*op) if schema.deprecated]
    for schemas in earlier:
        gone -= {_signature(schema) for schema in schemas.history(*op) if schema.key in deprecated}
    return _OR.join(sorted((listed - gone) | wanted))


def rows_for(
    kernels: Mapping[Range, Constraints], rows: Mapping[Range, str], known: Sequence[Known]
) -> dict[Range, str]:
    """The types of each range of one op. A new range gets those of a known one with the same constraints."""
    known_spans = {earlier.span for earlier in known}
    for span in rows:
        if span not in kernels and span not in known_spans:
            raise CannotGenerate(f"has a row for {_range_text(span)}, which no kernel table lists")
    # If the same constraints got another cell later, someone wrote it before changing the kernel.
    first_cells = {earlier.constraints: earlier.types for earlier in reversed(known)}.values()
    wanted = {}
    for span, constraints in kernels.items():
        source = _same_types(span, constraints, known)
        if span in rows and (source or rows[span] not in first_cells):
            wanted[span] = rows[span]
        elif source is None and (narrowed := _narrowed_cell(span, constraints, known)):
            wanted[span] = narrowed
        elif source is None:
            raise CannotGenerate(_why_unknown(span, constraints, rows, known))
        elif source.types is not None:
            wanted[span] = source.types
    return wanted


def _same_types(span: Range, constraints: Constraints, known: Sequence[Known]) -> Known | None:
    """A known range with the same constraints: the nearest at or below this one, as it was last written."""
    start = span[0]
    same = []
    for other in reversed(known):
        if other.constraints == constraints and (constraints.complete or other.span[0] == start):
            same.append(other)
    return max(same, key=lambda other: (other.span[0] <= start, other.span[0]), default=None)


def _narrowed_cell(span: Range, constraints: Constraints, known: Sequence[Known]) -> str | None:
    """For a new range with only some of an earlier one's typed kernels: that one's cell, without the rest."""
    if not constraints.complete or not constraints.types or None in constraints.types.values():
        return None

    def narrow(variable: re.Match[str]) -> str:
        taken = constraints.types[variable[1]] or frozenset()
        return f"**{variable[1]}** = " + ", ".join(name for name in variable[2].split(", ") if name in taken)

    for earlier in reversed(known):
        if earlier.types and earlier.span[0] < span[0] and constraints.words < earlier.constraints.words:
            variables = {name for name, _ in TYPES_OF_VARIABLE.findall(earlier.types)}
            if variables == constraints.types.keys():
                return TYPES_OF_VARIABLE.sub(narrow, earlier.types)
    return None


def _why_unknown(
    span: Range, constraints: Constraints, rows: Mapping[Range, str], known: Sequence[Known]
) -> str:
    if not known and not rows:
        return f"is a new kernel, and needs a row for {_range_text(span)}"
    if span in rows:
        return f"had its type constraints edited, so its row for {_range_text(span)} may be wrong"
    if not constraints.complete:
        return f"needs a row for {_range_text(span)}, whose definition cannot be read"
    return f"needs a row for {_range_text(span)}, whose type constraints are not those of an earlier range"


class _Writer:
    def __init__(self, history: History, path: str, saved: Doc) -> None:
        self.left: list[str] = []
        self._history, self._saved = history, saved
        self._doc_at = cache(lambda revision: _read_if_possible(revision, path))
        self._kernels_at = cache(ProviderKernels)
        base = history.base
        # The base branch's checks keep its doc right, unless onnx moved there and the doc did not.
        for written in history.writers(path, base.snapshot.commit, most=1):
            has_moved = written.snapshot.gitlink(history.playbook.submodule) != base.pinned
            if has_moved and any(history.readable([written])):
                base = written
        tip = history.tip
        self._revisions = [
            base,
            *reversed(history.writers(path, tip.snapshot.commit, f"^{base.snapshot.commit}")),
        ]
        if path in tip.snapshot.changes:
            self._revisions.append(tip)

    def new_parameters(self) -> Iterator[tuple[tuple[str, Op], str]]:
        base, new = self._revisions[0], self._history.tip.built_schemas
        earlier = list(dict.fromkeys([base.built_schemas, *self._history.readable(self._revisions[1:])]))
        for key, entry in self._saved.items():
            written_for = earlier
            if key not in self._doc_at(base):  # a person's new row stays, until onnx changes the op again
                written_for = [schemas for schemas in earlier[1:] if schemas.history(*key[1])]
            cell = parameters_cell(entry.parameters, key[1], written_for, new)
            if cell is None:
                self._leave(key, "has parameters that the old onnx does not reproduce")
            elif cell != entry.parameters:
                yield key, cell

    def new_ranges(self) -> Iterator[tuple[tuple[str, Op], dict[Range, str]]]:
        base, sections = self._revisions[0], {section for section, _ in self._saved}
        for name, provider in self._history.playbook.table(OpsRules).providers.items():
            section = provider.doc_section
            if section is None or section not in sections or not provider.tables:
                continue
            old, now = self._kernels_at(base, name), self._kernels_at(self._history.tip, name)
            edited = set()
            for key in {*self._saved, *self._doc_at(base)}:
                saved_ranges, base_ranges = (
                    _types(self._saved, key).keys(),
                    _types(self._doc_at(base), key).keys(),
                )
                if key[0] == section and saved_ranges != base_ranges:
                    edited.add(key[1])
            for op in sorted(now.ops_touched_since(old) | edited):
                key, kernels = (section, op), now.constraints(op)
                if op not in edited and kernels == old.constraints(op):
                    continue
                rows = _types(self._saved, key)
                try:
                    wanted = rows_for(kernels, rows, list(self._known(name, key)))
                    if wanted and not rows:
                        raise CannotGenerate("has lost its rows")
                except CannotGenerate as reason:
                    self._leave(key, str(reason))
                    continue
                if wanted != rows:
                    yield key, wanted

    def note_unreadable(self, globs: Sequence[str]) -> None:
        """Asks for a person when a table that cannot be read was edited, and none of its rows was."""
        base, tip = self._revisions[0], self._history.tip
        providers = self._history.playbook.table(OpsRules).providers.values()
        readable = {provider.doc_section for provider in providers if provider.tables}
        old = self._doc_at(base)
        for key in {*self._saved, *old}:
            if key[0] not in readable and _types(self._saved, key) != _types(old, key):
                return
        for path in tip.snapshot.glob(*globs) if globs else ():
            if tip.identity(path) != base.identity(path):
                self.left.append(f"{path} was edited, and only a build can tell its rows")

    def _known(self, provider: str, key: tuple[str, Op]) -> Iterator[Known]:
        """From the base, and from each commit that changed the op's rows since."""
        previous = None
        for revision in self._revisions:
            rows = _types(self._doc_at(revision), key)
            if rows != previous:
                for span, constraints in self._kernels_at(revision, provider).constraints(key[1]).items():
                    if span in rows or previous is None:
                        yield Known(span, constraints, rows.get(span))
            previous = rows

    def _leave(self, key: tuple[str, Op], reason: str) -> None:
        section, (domain, name) = key
        op = name if domain == DEFAULT_DOMAIN else f"{domain}.{name}"
        self.left.append(f"{op} on {section.removesuffix('ExecutionProvider')} {reason}")


def _types(doc: Doc, key: tuple[str, Op]) -> dict[Range, str]:
    return doc[key].types if key in doc else {}


def _read_if_possible(revision: Revision, path: str) -> Doc:
    """A commit whose doc was broken, and fixed since, tells nothing."""
    try:
        return read_doc(path, revision.text(path))
    except (CannotGenerate, UsageError):
        return {}
