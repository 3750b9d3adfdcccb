"""Finds a checkout's providers and reads what each one serves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from orchestrator.cpp.source import CppFile, read_sources
from orchestrator.errors import UsageError, nearest
from orchestrator.git import Snapshot
from orchestrator.ops.by_pattern import NO_VERSION, PatternRegistry, find_registrations
from orchestrator.ops.dialect import (
    DialectRegistry,
    Imported,
    OpComment,
    parse_directives,
    parse_version_dict,
)
from orchestrator.ops.inlining import Inliner
from orchestrator.ops.model import NotScanned, UnknownOp
from orchestrator.ops.registry import KernelRegistry, Registry
from orchestrator.ops.tables import read_kernels
from orchestrator.playbook.ops import OpsRules, Provider, choose_providers
from orchestrator.runtime.kernel_doc import read_kernel_doc
from orchestrator.runtime.kernel_types import Definitions, TypeReader
from orchestrator.runtime.providers import discover_tables
from orchestrator.runtime.tables import Kernel, nothing_registered, parse_table
from orchestrator.upstream.schemas import Schemas
from orchestrator.words import counted, listing


@dataclass
class Providers:
    registries: dict[str, Registry] = field(default_factory=dict)
    """Those that were asked for and could be read."""
    primary: tuple[str, ...] = ()
    """Those that should serve every op: the ones that the user named, or the fallback, or else all."""
    fallback: Registry | None = None
    """Read even when it was not asked for, since it decides whether a model loads."""
    not_scanned: list[NotScanned] = field(default_factory=list)
    unknown_ops: list[UnknownOp] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def scan_providers(
    snapshot: Snapshot,
    rules: OpsRules,
    old: Schemas,
    new: Schemas,
    asked: Iterable[str],
    inliner: Inliner | None = None,
) -> Providers:
    scanner = _Scanner(snapshot, rules, old, new, inliner)
    known = [*rules.providers, *scanner.discovered]
    chosen = choose_providers(asked, known, "This checkout has no provider")
    found = scanner.found
    for name in known:
        if not chosen or name in chosen:
            outcome = scanner.scan(name)
            if isinstance(outcome, str):
                found.not_scanned.append(NotScanned(provider=name, reason=outcome))
            else:
                found.registries[name] = outcome
    fallback = rules.fallback_provider
    found.fallback = found.registries.get(fallback or "")
    found.primary = tuple(found.registries)
    if fallback and found.fallback and not chosen:
        found.primary = (fallback,)
    if fallback and chosen and fallback not in chosen:
        outcome = _Scanner(snapshot, rules, old, new, inliner).scan(fallback)
        found.fallback = None if isinstance(outcome, str) else outcome
    return found


class _Scanner:
    """Each way of scanning gives a registry, or the reason why the provider was not scanned."""

    def __init__(
        self, snapshot: Snapshot, rules: OpsRules, old: Schemas, new: Schemas, inliner: Inliner | None
    ) -> None:
        self.inliner = inliner
        self.snapshot = snapshot
        self.rules = rules
        self.both_versions = old, new
        self.op_names = {name for schemas in (old, new) for _, name in schemas.ops}
        self.found = Providers()

    def scan(self, name: str) -> Registry | str:
        provider = self.rules.providers.get(name)
        if provider is None:
            return self._discovered_tables(name)
        if provider.pattern:
            return self._pattern(name, provider, provider.pattern)
        if provider.directives:
            return self._directives(name, provider.directives)
        if provider.tables:
            return self._tables(name, provider)
        return self._doc_alone(provider)

    def _tables(self, name: str, provider: Provider) -> Registry | str:
        table = read_kernels(self.snapshot, self.rules, provider)
        if table is None:
            return "not in this checkout"
        if table.unreadable:
            self.found.warnings.append(
                f"{counted(len(table.unreadable), 'line')} of {name}'s kernel table cannot be read, so an op "
                f"that is shown as missing may be registered there. The first is {table.unreadable[0]}."
            )
        try:
            documented = read_kernel_doc(self.snapshot, self.rules, provider) or []
        except UsageError as error:
            self.found.warnings.append(f"The types of {name}'s kernels are not all known: {error.cause}")
            documented = []
        return self._registry(table.kernels, documented, provider)

    def _registry(
        self, kernels: Sequence[Kernel], documented: Sequence[Kernel], provider: Provider
    ) -> Registry:
        tables, domains = provider.tables, self.rules.domains
        definitions = Definitions(self.snapshot, tables, domains) if tables else None
        types = TypeReader(kernels, documented, definitions, *self.both_versions)
        return KernelRegistry(
            kernels,
            types,
            self.rules.needs_no_kernel,
            casts_float16=provider.casts_float16,
            inliner=self.inliner,
        )

    def _pattern(self, name: str, provider: Provider, pattern: str) -> Registry | str:
        files = read_sources(self.snapshot, self.snapshot.glob(*provider.files))
        if not files:
            return f"no tracked file matches {listing(provider.files)}"
        schemas = Schemas(chain(*self.both_versions))
        kernels = find_registrations(name, pattern, files, self.rules.domains, schemas)
        # Most unknown names are the project's own ops. One that is close to a missing op may be a typo.
        missing = self.op_names - {kernel.name for kernel in kernels}
        for kernel in kernels:
            if kernel.name not in self.op_names and (close := nearest(kernel.name, missing, 1, cutoff=0.85)):
                typo = UnknownOp(name=kernel.name, suggestion=close[0], location=kernel.location)
                self.found.unknown_ops.append(typo)
        if any(kernel.start == NO_VERSION for kernel in kernels):
            self.found.warnings.append(
                f"{name} registers ops by name alone, which does not show the versions or types that work."
            )
        return PatternRegistry(
            kernels, self.rules.needs_no_kernel, expands_functions=provider.expands_functions
        )

    def _doc_alone(self, provider: Provider) -> Registry | str:
        documented = read_kernel_doc(self.snapshot, self.rules, provider)
        if documented is None:
            return f"not described in {self.rules.kernel_doc}"
        if not documented:
            raise nothing_registered(f"{self.rules.kernel_doc}, section {provider.doc_section}")
        return self._registry(documented, documented, provider)

    def _read(self, path: str | None) -> CppFile | None:
        if path is None:
            return None
        return next(iter(read_sources(self.snapshot, [path])), None)

    @cached_property
    def discovered(self) -> dict[str, list[str]]:
        return discover_tables(self.snapshot, self.rules)

    def _discovered_tables(self, name: str) -> Registry | str:
        sources = read_sources(self.snapshot, self.discovered[name])
        tables = [
            parse_table(source, self.rules.domains) for source in sources if "CreateInfo" in source.text
        ]
        kernels = [kernel for table in tables for kernel in table.kernels]
        if name in self.rules.discover.skip or any(table.unreadable for table in tables):
            return "only part of the kernel table can be read"
        if not any(kernel.name in self.op_names for kernel in kernels):
            return "no table of ONNX kernels"
        return self._registry(kernels, (), Provider(tables=tuple(source.path for source in sources)))

    def _directives(self, name: str, path: str) -> Registry | str:
        source = self._read(path)
        if source is None or self._imported is None:
            return "not in this checkout"
        comments = parse_directives(path, source.text, name)
        if comments is None:
            return f"no ==ARCH== comment in {path}"
        self._note_unknown(comments)
        return DialectRegistry(self._imported, comments, self.rules.needs_no_kernel)

    @cached_property
    def _imported(self) -> dict[str, Imported] | None:
        source = self._read(self.rules.version_dict)
        if source is None:
            return None
        imported = parse_version_dict(source.path, source.text)
        self._note_unknown(imported)
        return imported

    def _note_unknown(self, entries: Mapping[str, Imported | OpComment]) -> None:
        for name, entry in entries.items():
            if name not in self.op_names:
                suggestion = next(iter(nearest(name, self.op_names, 1)), None)
                self.found.unknown_ops.append(
                    UnknownOp(name=name, suggestion=suggestion, location=entry.location)
                )
