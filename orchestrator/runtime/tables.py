"""A runtime's kernel tables, and the rule by which a kernel matches a schema."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.cache import Results, digest_of_content
from orchestrator.cpp.entries import BUILD, FACTORY_CALL, table_entries
from orchestrator.cpp.source import CppFile, read_sources
from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import Provider
from orchestrator.upstream.schemas import DEFAULT_DOMAIN
from orchestrator.values import Location

_BUILDER = re.compile(
    r'\.SetName\("(\w+)"\)[^;]{0,400}?\.SinceVersion\(\s*(\d{1,9})(?:\s*,\s*(\d{1,9}))?\s*\)'
)


class Kernel(NamedTuple):
    """One registration."""

    domain: str
    name: str
    start: int
    end: int | None
    path: str
    line: int
    span: tuple[int, int] = (0, 0)
    """The offsets in `CppFile.text` of the whole entry, without its comma."""
    type_arguments: tuple[str, ...] = ()
    """The types in a typed entry's class name, as C++ spells them."""
    macro: str = ""
    """The macro as it is written, which may be an alias. Empty for a registration outside a table."""
    type_cell: str = ""
    """For a row of the kernel doc."""

    def serves(self, version: int) -> bool:
        """ONNX Runtime's rule. An open range matches its start alone: `13+` does not serve version 17."""
        return self.start == version or (self.end is not None and self.start <= version <= self.end)

    @property
    def versions(self) -> str:
        if self.end is None:
            return f"{self.start}+"
        return str(self.start) if self.start == self.end else f"{self.start}-{self.end}"

    @property
    def location(self) -> Location:
        return Location(path=self.path, line=self.line)


@dataclass(frozen=True)
class KernelTable:
    kernels: tuple[Kernel, ...]
    unreadable: tuple[Location, ...] = ()
    """Entries in a form that the reader does not know."""


_TABLES = Results("kernel-tables", KernelTable)


def by_op(kernels: Iterable[Kernel]) -> dict[tuple[str, str], list[Kernel]]:
    """By domain and name."""
    grouped: dict[tuple[str, str], list[Kernel]] = {}
    for kernel in kernels:
        grouped.setdefault((kernel.domain, kernel.name), []).append(kernel)
    return grouped


def read_tables(snapshot: Snapshot, provider: Provider, domains: Mapping[str, str]) -> KernelTable | None:
    """`None` if the provider's first table is absent. One that yields nothing is an error."""
    if not provider.tables or not snapshot.exists(provider.tables[0]):
        return None
    if provider.layout_domain:
        domains = {**domains, provider.layout_domain: DEFAULT_DOMAIN}
    kernels: list[Kernel] = []
    unreadable: list[Location] = []
    for source in read_sources(snapshot, provider.tables):
        table = parse_table(source, domains)
        if not table.kernels and table.unreadable:
            raise nothing_registered(str(table.unreadable[0]))
        # A further table may hold nothing yet but the placeholder that keeps its array from being empty.
        if not table.kernels and (source.path == provider.tables[0] or f"{BUILD}<void>" not in source.code):
            raise nothing_registered(source.path)
        kernels += table.kernels
        unreadable += table.unreadable
    if provider.builders:
        for source in read_sources(snapshot, snapshot.glob(*provider.builders)):
            if ".SetName(" in source.text:
                kernels += _built_kernels(source, domains)
    return KernelTable(tuple(kernels), tuple(unreadable))


def nothing_registered(where: str) -> UsageError:
    return UsageError(
        f"{where}: no kernel is registered here in a form that the reader knows.",
        "Check that the file is UTF-8. If the table moved, correct [ops.provider] in the playbook. "
        "--provider scans only those you name.",
    )


def parse_table(source: CppFile, domains: Mapping[str, str]) -> KernelTable:
    inputs = (source.path, digest_of_content(source.text), domains)
    return _TABLES.value(inputs, lambda: _parse_table(source, domains))


def _parse_table(source: CppFile, domains: Mapping[str, str]) -> KernelTable:
    kernels, unreadable = [], []
    for span, _, macro, name in table_entries(source):
        if name is None:
            unreadable.append(source.location(span[0]))
        else:
            domain, line = domains.get(name.domain, name.domain), source.line_at(span[0])
            kernels.append(
                Kernel(domain, name.op, name.start, name.end, source.path, line, span, name.types, macro)
            )
    for call in FACTORY_CALL.finditer(source.statements):
        kernels.append(_outside_table(source, call, DEFAULT_DOMAIN))
    return KernelTable(tuple(kernels), tuple(unreadable))


def _built_kernels(source: CppFile, domains: Mapping[str, str]) -> Iterator[Kernel]:
    for chain in _BUILDER.finditer(source.code):
        domain = DEFAULT_DOMAIN
        if given := re.search(r"\.SetDomain\((\w+)\)", chain[0]):
            domain = domains.get(given[1], given[1])
        yield _outside_table(source, chain, domain)


def _outside_table(source: CppFile, match: re.Match[str], domain: str) -> Kernel:
    name, start, end = match.groups()[-3:]
    line = source.line_at(match.start())
    return Kernel(domain, name, int(start), int(end) if end else None, source.path, line, match.span())
