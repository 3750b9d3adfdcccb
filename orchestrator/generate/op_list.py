"""A C++ list of `{domain, "Op", version}` rows, which must hold the newest version of each of its ops."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from orchestrator.cpp.source import CppFile, Edit, apply_edits
from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.revisions import History
from orchestrator.generate.rules import FileRule
from orchestrator.playbook.ops import OpsRules
from orchestrator.upstream.schemas import SchemaKey, op_label
from orchestrator.words import counted, listing

_ROW = re.compile(
    r'^[ \t]*[\w:]*\{\s*(\w+)\s*,\s*"(\w+)"\s*,\s*(\d{1,9})\s*\}[ \t]*,(?=[ \t]*$)', re.MULTILINE
)
_ANY_ROW = re.compile(r',\s*"\w+"\s*,')


class Row(NamedTuple):
    key: SchemaKey
    match: re.Match[str]


def read_rows(file: CppFile, domains: Mapping[str, str]) -> list[Row]:
    """Rows under an `#if` count as present."""
    rows = [
        Row(SchemaKey(domains.get(row[1], row[1]), row[2], int(row[3])), row)
        for row in _ROW.finditer(file.code)
    ]
    if not rows or len(rows) != len(_ANY_ROW.findall(file.code)):
        raise CannotGenerate(f'{file.path} does not list its ops as one {{domain, "Op", version}}, a line')
    return rows


def draft(history: History, path: str, _rule: FileRule) -> Draft:
    file, schemas = history.tip.read([path])[path], history.tip.built_schemas
    by_op: dict[tuple[str, str], list[Row]] = {}
    for row in sorted(read_rows(file, history.playbook.table(OpsRules).domains), key=lambda row: row.key):
        by_op.setdefault(row.key[:2], []).append(row)
    edits, added, removed, left = [], [], [], []
    for op, rows in by_op.items():
        if (newest := schemas.newest(*op)) is None:  # the project's own op
            continue
        kept = [row for row in rows if row.key.version <= newest.version]
        for row in rows[len(kept) :]:
            if kept and _was_in_onnx(history, path, row.key):
                edits.append(Edit(row.match.start(), file.line_end(row.match.end()) + 1, ""))
                removed.append(op_label(*row.key))
            else:
                left.append(f"it lists {op_label(*row.key)}, which onnx does not have")
        for schema in schemas.history(*op):
            if kept and schema.version > kept[-1].key.version:
                edits.append(_copied(file, kept[-1].match, schema.version))
                added.append(schema.label)
    return Draft(apply_edits(file.text, edits), "; ".join(_changes(added, removed)), tuple(left))


def _was_in_onnx(history: History, path: str, key: SchemaKey) -> bool:
    """A release branch can take a version back."""
    return any(schemas.get(*key) for schemas in history.readable(history.origins(path)))


def _copied(file: CppFile, row: re.Match[str], version: int) -> Edit:
    end = file.line_end(row.end())
    before, after = file.code[row.start() : row.start(3)], file.code[row.end(3) : row.end()]
    return Edit(end, end, f"\n{before}{version}{after}")


def _changes(added: list[str], removed: list[str]) -> Iterator[str]:
    for labels, verb in ((added, "added"), (removed, "removed")):
        if labels:
            yield f"{counted(len(labels), 'row')} {verb}: {listing(labels)}"
