"""Where a Python file uses a module or name that onnx has lost."""

import ast
import re
from collections.abc import Iterator

from orchestrator.bump.removed.model import Use
from orchestrator.bump.removed.python_api import Dotted, LostPython, imports_of, parse
from orchestrator.bump.removed.python_visitor import uses_in
from orchestrator.bump.source_file import SourceFile, line_at

_FROM_IMPORT = re.compile(r"from[ \t]+onnx\b[\w.]*[ \t]+import[ \t]*(?:\((?:#.*|[^)])*+\)|(?:.*\\\n)*.*)")
_IMPORT = re.compile(r"import[ \t][\w., \t]*\bonnx\b.*")
_ATTRIBUTES = r"(?:\.\w+)+"
# A module under another name, and an attribute by its name.
_INDIRECT_USES = (re.compile(r"= (\w++)(?:\.[a-z_]++)*+(?= *[#\n])"), re.compile(r"getattr\((\w+)"))


def python_uses(file: SourceFile, lost: LostPython) -> Iterator[Use]:
    if b"onnx" not in file.content or not _may_use(file.text, lost):
        return
    tree = parse(file.text)
    if tree is not None:
        try:
            yield from uses_in(tree, lost)
            return
        except RecursionError:
            pass
    # It is written for a later Python. An import that is not indented has no guard.
    for offset, statement in _import_statements(file.text):
        if offset == 0 or file.text[offset - 1] == "\n":
            for use in uses_in(statement, lost):
                yield use._replace(line=use.line + line_at(file.text, offset) - 1)


def _import_statements(text: str) -> Iterator[tuple[int, ast.Module]]:
    for pattern in (_FROM_IMPORT, _IMPORT):
        for found in pattern.finditer(text):
            if statement := parse(found[0]):
                yield found.start(), statement


def _may_use(text: str, lost: LostPython) -> bool:
    """A quick look that errs towards yes. Parsing every file that imports onnx would take seconds."""
    aliases: list[tuple[str, Dotted]] = [("onnx", ("onnx",))]
    nodes = [node for _, statement in _import_statements(text) for node in statement.body]
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for alias, target, needed in imports_of(node):
            if alias == "*" or lost.lost_part_of(needed):
                return True
            if target[0] == "onnx" and (alias, target) not in aliases:
                aliases.append((alias, target))
    for alias, target in aliases:
        if f"{alias}." not in text:
            continue
        for attributes in set(re.findall(rf"{alias}(?<![\w.]{alias})({_ATTRIBUTES})", text)):
            if lost.lost_part_of((*target, *attributes[1:].split("."))):
                return True
    heads = {head for pattern in _INDIRECT_USES for head in pattern.findall(text)}
    return any(alias in heads for alias, _ in aliases)
