"""ONNX Runtime's generated table of kernels, the only place that lists all their types."""

import re
from collections.abc import Mapping
from functools import lru_cache

from orchestrator.cpp.source import read_sources
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules, Provider
from orchestrator.runtime.tables import Kernel
from orchestrator.upstream.changelog import split_types

_SECTION = "## Operators implemented by "
_DOMAIN_ROW = re.compile(r"\|\s*\*\*Operator Domain:\*\* \*([\w.]+)\*")
_VERSIONS = re.compile(r"(\d{1,9})(\+?)|\[(\d{1,9}), *(\d{1,9})\]")
TYPES_OF_VARIABLE = re.compile(r"\*\*(\w+)\*\* = ([^<]+)")


def documented_types(row: Kernel) -> Mapping[str, frozenset[str]]:
    """By type variable, in onnx's spelling."""
    return _types_in(row.type_cell)


@lru_cache(maxsize=1024)  # most rows repeat another's types
def _types_in(cell: str) -> Mapping[str, frozenset[str]]:
    cell = re.sub(r"map\((\w+), ?tensor\((\w+)\)\)", r"map(\1, \2)", cell)
    return {variable: split_types(types) for variable, types in TYPES_OF_VARIABLE.findall(cell)}


def read_kernel_doc(snapshot: Snapshot, rules: OpsRules, provider: Provider) -> list[Kernel] | None:
    """The provider's rows. `None` if the checkout has no such doc, or no section for the provider."""
    if provider.doc_section and rules.kernel_doc:
        for doc in read_sources(snapshot, [rules.kernel_doc]):
            return parse_kernel_doc(doc.path, doc.text, provider.doc_section)
    return None


def parse_kernel_doc(path: str, text: str, section: str) -> list[Kernel] | None:
    """`None` if the doc has no section for this provider."""
    heading = re.search(rf"{_SECTION}{re.escape(section)}\s*?\n", text)
    if heading is None:
        return None
    body = text[heading.end() :].partition(_SECTION)[0]
    rows, domain, name = [], None, None
    for number, line in enumerate(body.split("\n"), text.count("\n", 0, heading.end()) + 1):
        if marker := _DOMAIN_ROW.match(line):
            domain, name = marker[1], None
        elif domain and line.startswith("|") and line.strip("| \r"):
            cells = [cell.strip() for cell in line.split("|")[1:]]
            name = cells[0] or name  # a blank name continues the row above
            versions = _VERSIONS.fullmatch(cells[2]) if len(cells) > 3 else None
            if versions is None or name is None:
                raise UsageError(
                    f"{path}:{number}: this row is in a form that the reader does not know.",
                    "Regenerate the file. If its form has changed, upgrade integrate.",
                )
            single, is_open, first, last = versions.groups()
            start = int(single or first)
            end = None if is_open else int(last or single)
            rows.append(Kernel(domain, name, start, end, path, number, type_cell=cells[3]))
    return rows
