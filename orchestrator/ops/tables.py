"""A runtime's kernel tables, and the rule by which a kernel matches a schema."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from orchestrator.errors import UsageError
from orchestrator.git import Snapshot
from orchestrator.ops.cpp import Macro, Source, blank_spans, read_sources
from orchestrator.ops.model import Location
from orchestrator.ops.rules import OpsRules, Provider
from orchestrator.upstream.operators import DEFAULT_DOMAIN

_BUILD = "BuildKernelCreateInfo"
_MAX_ALIAS_DEPTH = 8
_ENTRY = _BUILD + r"\s*+<\s*+(?:class\s++)?(?P<named>[^<>;]*+)>(?!\s*+\(\s*+\)\s*+\{)"
_CALL = re.compile(r"(?:\w*+::)*+(\w++)\s*+\(([^()]*+)\)\s*+")
_CLASS_NAME = re.compile(r"ONNX_OPERATOR_(VERSIONED_)?(?:(?:[A-Z]+_)?TYPED_)?KERNEL_CLASS_NAME")
# The provider, the domain, the first version, perhaps the last, and then any types and the op.
_OPEN_ARGUMENTS = re.compile(r"[^,]*,\s*([^,\s]+)\s*,\s*(\d{1,9})\s*,()(.+)", re.DOTALL)
_CLOSED_ARGUMENTS = re.compile(r"[^,]*,\s*([^,\s]+)\s*,\s*(\d{1,9})\s*,\s*(\d{1,9})\s*,(.+)", re.DOTALL)
_HELPER_CALL = re.compile(
    r"Create(?!Info<)(\w+?)(?:Versioned)?KernelInfo<\s*(\d{1,9})(?:\s*,\s*(\d{1,9}))?\s*>"
)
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
    """The offsets in `Source.text` of the whole entry, without its comma."""
    type_arguments: tuple[str, ...] = ()
    """The types in a typed entry's class name, as C++ spells them."""
    macro: str = ""
    """The macro as it is written, which may be an alias. Empty for a registration outside a table."""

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


def read_kernels(snapshot: Snapshot, rules: OpsRules, provider: Provider) -> KernelTable | None:
    """`None` if the provider's first table is absent. One that yields nothing is an error."""
    if not provider.tables or not snapshot.exists(provider.tables[0]):
        return None
    domains = rules.domains | ({provider.layout_domain: DEFAULT_DOMAIN} if provider.layout_domain else {})
    kernels: list[Kernel] = []
    unreadable: list[Location] = []
    for source in read_sources(snapshot, provider.tables):
        table = parse_table(source, domains)
        # A further table may hold nothing yet but the placeholder that keeps its array from being empty.
        is_placeholder = source.path != provider.tables[0] and f"{_BUILD}<void>" in source.code
        if not table.kernels and (table.unreadable or not is_placeholder):
            raise nothing_registered(str(table.unreadable[0]) if table.unreadable else source.path)
        kernels += table.kernels
        unreadable += table.unreadable
    for source in read_sources(snapshot, snapshot.glob(*provider.builders) if provider.builders else ()):
        kernels += _built_kernels(source, domains) if ".SetName(" in source.text else ()
    return KernelTable(tuple(kernels), tuple(unreadable))


def nothing_registered(where: str) -> UsageError:
    return UsageError(
        f"{where}: no kernel is registered here in a form that the reader knows.",
        "If the table moved, correct [ops.provider] in the playbook. --provider scans only those you name.",
    )


def parse_table(source: Source, domains: Mapping[str, str]) -> KernelTable:
    """The live entries of one file. Forward declarations are not entries."""
    macros = {macro.name: macro for macro in source.macros if macro.parameters is not None}
    code = blank_spans(source.code, (macro.span for macro in source.macros))
    kernels, unreadable = [], []
    line, counted = 1, 0
    for match in _entries(code, macros):
        line, counted = line + code.count("\n", counted, match.start()), match.start()
        if (match["named"] or "").strip() == "void":
            continue
        if kernel := _kernel(match, source.path, line, macros, domains):
            kernels.append(kernel)
        else:
            unreadable.append(source.location(match.start()))
    for call in _HELPER_CALL.finditer(code):
        kernels.append(_outside_table(source, call, DEFAULT_DOMAIN))
    return KernelTable(tuple(kernels), tuple(unreadable))


def _entries(code: str, macros: Mapping[str, Macro]) -> Iterator[re.Match[str]]:
    shorthands = [name for name, macro in macros.items() if _BUILD in macro.body]
    # A leading \b would keep the engine from skipping to the first letters of these names.
    calls = (rf"{name}(?<!\w{name})\s*\([^()]*\)" for name in shorthands)
    return re.finditer("|".join([_ENTRY, *calls]), code)


def _kernel(
    entry: re.Match[str], path: str, line: int, macros: Mapping[str, Macro], domains: Mapping[str, str]
) -> Kernel | None:
    written = _CALL.fullmatch(entry["named"] or entry[0])
    call = _resolve_aliases(written, macros) if written and written[1] in macros else written
    shape = _CLASS_NAME.fullmatch(call[1]) if call else None
    if written is None or call is None or shape is None:
        return None
    fields = (_CLOSED_ARGUMENTS if shape[1] else _OPEN_ARGUMENTS).fullmatch(call[2])
    if fields is None:
        return None
    domain, start, end, rest = fields.groups()
    *types, name = map(str.strip, rest.split(","))
    domain = domains.get(domain, domain)
    return Kernel(
        domain,
        name,
        int(start),
        int(end) if end else None,
        path,
        line,
        entry.span(),
        tuple(types),
        written[1],
    )


def _resolve_aliases(call: re.Match[str] | None, macros: Mapping[str, Macro]) -> re.Match[str] | None:
    for _ in range(_MAX_ALIAS_DEPTH):
        if call is None or call[1] not in macros or _CLASS_NAME.fullmatch(call[1]):
            break
        expansion = macros[call[1]].expand(_arguments(call))
        entry = re.fullmatch(rf"{_ENTRY}[\s,]*", expansion)
        call = _CALL.fullmatch(entry["named"] if entry else expansion)
    return call


def _arguments(call: re.Match[str]) -> list[str]:
    return list(map(str.strip, call[2].split(",")))


def _built_kernels(source: Source, domains: Mapping[str, str]) -> Iterator[Kernel]:
    for chain in _BUILDER.finditer(source.code):
        domain = re.search(r"\.SetDomain\((\w+)\)", chain[0])
        yield _outside_table(source, chain, domains.get(domain[1], domain[1]) if domain else DEFAULT_DOMAIN)


def _outside_table(source: Source, match: re.Match[str], domain: str) -> Kernel:
    name, start, end = match.groups()
    line = source.line_at(match.start())
    return Kernel(domain, name, int(start), int(end) if end else None, source.path, line, match.span())
