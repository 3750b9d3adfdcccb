"""Takes the ops of one provider to a new version: each wholly, or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.cpp.registrations import Definition, Listing, is_defining_macro, versioned
from orchestrator.cpp.type_lists import TypeLists
from orchestrator.cpp.workspace import Files, Headers, Workspace
from orchestrator.kernels.definitions import redefine
from orchestrator.kernels.factories import closing_factory, split_calls
from orchestrator.kernels.fit import review_fit
from orchestrator.kernels.linking import expected_after, matches_expected, require_links
from orchestrator.kernels.opset_checks import review_kernel
from orchestrator.kernels.supported_types import types_to_add, unconstrained
from orchestrator.kernels.tables import relist
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelProvider, KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.build import Build, OpCode
from orchestrator.words import series


@dataclass(frozen=True)
class Done:
    types_to_add: tuple[str, ...]
    notes: tuple[str, ...]
    paths: frozenset[str]


@dataclass(frozen=True)
class Outcome:
    files: Files
    done: Mapping[OpUpdate, Done]
    refused: Mapping[OpUpdate, UnsafeEdit]
    left_alone: Sequence[OpUpdate] = ()


class ProviderEditor:
    def __init__(self, workspace: Workspace, playbook: Playbook, provider: KernelProvider) -> None:
        rules, domains = playbook.table(KernelRules), playbook.table(OpsRules).domains
        self.build = Build(workspace, provider, domains)
        self._borrowers = [Build(workspace, code, domains) for code in provider.borrowers]
        # One provider's kernels often derive from another's, as CUDA's from the CPU's.
        self._headers = Headers(
            workspace, (glob for each in rules.providers.values() for glob in each.sources)
        )
        self._width = rules.line_width
        self._shared_types = TypeLists(list(workspace.read(rules.type_lists).values()))
        header = workspace.snapshot.text(rules.macro_header) if rules.macro_header else None
        self._runtime_macros = set(re.findall(r"define\s+(ONNX_\w+)\(", header or ""))

    @property
    def files(self) -> Files:
        return {path: file for build in (self.build, *self._borrowers) for path, file in build.files.items()}

    def reregister(self, files: Files, updates: Sequence[OpUpdate]) -> Outcome:
        """`updates` all lead to one version, so that each table is edited, and read again, only once."""
        refused: dict[OpUpdate, UnsafeEdit] = {}
        while True:
            draft, done = files, {}
            for update in (update for update in updates if update not in refused):
                try:
                    draft, done[update] = self._redefined(draft, update)
                except UnsafeEdit as unsafe:
                    refused[update] = unsafe
            draft = self._relisted(draft, list(done))
            broken = {update: fault for update in done if (fault := self._link_failure(files, draft, update))}
            if not broken:
                return Outcome(draft, done, refused)
            refused |= broken

    def _codes(self, files: Files, update: OpUpdate) -> list[OpCode]:
        """The op in the provider's own build, and then in each build that borrows its definitions."""
        own = self.build.code_of(files, update.domain, update.name)
        borrowed = (borrower.code_of(files, update.domain, update.name) for borrower in self._borrowers)
        return [own] + [
            OpCode([each for each in code.listings if each.symbol.start >= update.previous], own.definitions)
            for code in borrowed
            if not code.open_at(update.previous).definitions
        ]

    def _redefined(self, files: Files, update: OpUpdate) -> tuple[Files, Done]:
        codes = self._codes(files, update)
        listings = [listing for code in codes for listing in code.open_at(update.previous).listings]
        for listing in listings:
            if listing.kind == "other":
                raise UnsafeEdit(
                    f"the class of {listing.symbol} is also used outside a table", listing.location
                )
            self._require_macros([] if listing.factory else [versioned(listing.macro)], listing)
        for code in codes:
            require_links(code)
            require_links(expected_after(code, update))
        by_file: dict[str, list[Definition]] = {}
        for definition in codes[0].open_at(update.previous).definitions:
            by_file.setdefault(definition.file.path, []).append(definition)
        sources = {path: self._headers.behind(files[path]) for path in by_file}
        notes = list(review_kernel(update, (file for each in sources.values() for file in each)))
        lists = {path: TypeLists.local_to(each) for path, each in sources.items()}
        # A definition that no table lists is never registered, so its types do not count.
        listed = {entry.symbol for entry in codes[0].entries}
        served = {
            each: lists[path] for path, group in by_file.items() for each in group if each.symbol in listed
        }
        notes += review_fit(update, list(served), codes[0].definitions)
        to_add = types_to_add(update, served, self._shared_types)
        edited = {}
        remark = _remark(update, to_add)
        for path, group in by_file.items():
            if group[0].factory:
                closing = closing_factory(codes[0], update.previous)
                edited[path] = split_calls(group, closing, update.version, remark, self._width)
                continue
            edited[path] = redefine(group, update, remark, self._width)
            used = edited[path].registering_macros - files[path].registering_macros
            self._require_macros(filter(is_defining_macro, used), group[0])
        notes += (
            f"The kernel puts no limit on {variable}, so it is also given that variable's new types."
            for variable in unconstrained(update, served)
        )
        paths = frozenset({*edited, *(listing.file.path for listing in listings)})
        return {**files, **edited}, Done(to_add, tuple(dict.fromkeys(notes)), paths)

    def _require_macros(self, macros: Iterable[str], place: Listing | Definition) -> None:
        if self._runtime_macros and (lacking := sorted(set(macros) - self._runtime_macros)):
            raise UnsafeEdit(f"the runtime has no macro {lacking[0]}", place.location)

    def _relisted(self, files: Files, updates: Sequence[OpUpdate]) -> Files:
        for update in updates:
            code = self.build.code_of(files, update.domain, update.name)
            for path in {each.file.path for each in code.open_at(update.previous).entries if each.factory}:
                calls = [each for each in code.open_at(update.previous).entries if each.file.path == path]
                closing = next(
                    each.factory for each in code.definitions if each.symbol.end == update.version - 1
                )
                files = {**files, path: split_calls(calls, closing, update.version, "", self._width)}
        by_file: dict[str, list[Listing]] = {}
        for update in updates:
            for code in self._codes(files, update):
                for listing in code.open_at(update.previous).listings:
                    by_file.setdefault(listing.file.path, []).append(listing)
        edited = {
            path: relist(files[path], each, updates[0].version, self._width) for path, each in by_file.items()
        }
        return {**files, **edited}

    def _link_failure(self, before: Files, after: Files, update: OpUpdate) -> UnsafeEdit | None:
        """Checks the edited text, as it is read again."""
        for was, now in zip(self._codes(before, update), self._codes(after, update), strict=True):
            opened = was.open_at(update.previous)
            place = [*opened.entries, *opened.definitions][0].location
            if not matches_expected(expected_after(was, update), now):
                return UnsafeEdit("its table is laid out in a way that cannot be edited safely", place)
            try:
                require_links(now)
            except UnsafeEdit as unsafe:
                return UnsafeEdit(unsafe.reason, place)
        return None


def _remark(update: OpUpdate, to_add: Sequence[str]) -> str:
    adding = f"Add support for {series(to_add)}, new in opset {update.version}." if to_add else ""
    if update.change:
        return f"TODO: Review this kernel for opset {update.version}: {update.change}. {adding}".rstrip()
    return (
        f"TODO: {adding}"
        if adding
        else f"Opset {update.version} added only types that this kernel already has."
    )
