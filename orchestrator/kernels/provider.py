"""Takes the ops of one provider to a new version: each op completely, or not at all."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.cpp.kernel_macros import Symbol, is_defining_macro, versioned
from orchestrator.cpp.registrations import Definition, Listing
from orchestrator.cpp.type_lists import TypeLists
from orchestrator.cpp.workspace import Files, Headers, Workspace
from orchestrator.kernels.definitions import redefine
from orchestrator.kernels.factories import closing_factory, split_calls
from orchestrator.kernels.fit import review_fit
from orchestrator.kernels.linking import expected_after, matches_expected, require_links
from orchestrator.kernels.opset_checks import review_kernel
from orchestrator.kernels.supported_types import NewTypes, new_types, unconstrained, variants_to_drop
from orchestrator.kernels.tables import relist
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.playbook import Playbook
from orchestrator.playbook.kernels import KernelProvider, KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.build import Build, OpCode
from orchestrator.upstream.type_names import type_names
from orchestrator.words import series


@dataclass(frozen=True)
class Done:
    types: NewTypes
    notes: tuple[str, ...]
    paths: frozenset[str]
    dropped: Mapping[Symbol, frozenset[str]]
    """The typed variants that were closed and not copied, with their types that the op no longer allows."""

    @property
    def types_dropped(self) -> tuple[str, ...]:
        return tuple(sorted({type_names([type_]) for types in self.dropped.values() for type_ in types}))


@dataclass(frozen=True)
class Outcome:
    files: Files
    done: Mapping[OpUpdate, Done]
    refused: Mapping[OpUpdate, UnsafeEdit]
    left_alone: Mapping[OpUpdate, Done | UnsafeEdit] = field(default_factory=dict)
    """Those that wait for a person's approval, each with the result that naming it would have."""


class ProviderEditor:
    def __init__(self, workspace: Workspace, playbook: Playbook, provider: KernelProvider) -> None:
        rules, domains = playbook.table(KernelRules), playbook.table(OpsRules).domains
        self.build = Build(workspace, provider, domains)
        self._borrowers = [Build(workspace, code, domains) for code in provider.borrowers]
        # One provider's kernels often derive from another's, as CUDA's from the CPU's.
        self._headers = Headers(
            workspace, (glob for other in rules.providers.values() for glob in other.sources)
        )
        self._width = rules.line_width
        self._shared_types = TypeLists(list(workspace.read(rules.type_lists).values()))
        self._own_types = TypeLists(
            [file for file in self.build.files.values() if "MLDataType>" in file.text]
        )
        header = workspace.snapshot.text(rules.macro_header) if rules.macro_header else None
        self._runtime_macros = set(re.findall(r"define\s+(ONNX_\w+)\(", header or ""))

    @property
    def files(self) -> Files:
        return {path: file for build in (self.build, *self._borrowers) for path, file in build.files.items()}

    def reregister(self, files: Files, updates: Sequence[OpUpdate]) -> Outcome:
        """`updates` all lead to one version, so that each table is edited, and read again, only once."""
        refused: dict[OpUpdate, UnsafeEdit] = {}
        while True:
            draft = files
            done: dict[OpUpdate, Done] = {}
            for update in updates:
                if update in refused:
                    continue
                try:
                    draft, done[update] = self._redefine(draft, update)
                except UnsafeEdit as unsafe:
                    refused[update] = unsafe
            draft = self._relist(draft, done)
            broken = {}
            for update, result in done.items():
                if failure := self._link_failure(files, draft, update, result):
                    broken[update] = failure
            if not broken:
                return Outcome(draft, done, refused)
            refused |= broken  # and start again without them

    def _codes(self, files: Files, update: OpUpdate) -> list[OpCode]:
        """The op in the provider's own build, and then in each build that borrows its definitions."""
        own = self.build.code_of(files, update.domain, update.name)
        codes = [own]
        for borrower in self._borrowers:
            code = borrower.code_of(files, update.domain, update.name)
            if not code.open_at(update.previous).definitions:
                listings = [listing for listing in code.listings if listing.symbol.start >= update.previous]
                codes.append(OpCode(listings, own.definitions))
        return codes

    def _redefine(self, files: Files, update: OpUpdate) -> tuple[Files, Done]:
        """Checks that the op can be copied, and edits its definitions. Raises `UnsafeEdit` if it cannot."""
        codes = self._codes(files, update)
        own = codes[0]
        listings = [listing for code in codes for listing in code.open_at(update.previous).listings]
        self._require_editable(listings)
        for code in codes:
            require_links(code)
            require_links(expected_after(code, update, dropped=()))

        by_file: dict[str, list[Definition]] = {}
        for definition in own.open_at(update.previous).definitions:
            by_file.setdefault(definition.file.path, []).append(definition)
        listed = {entry.symbol for entry in own.entries}
        served: dict[Definition, TypeLists] = {}
        notes: list[str] = []
        for path, definitions in by_file.items():
            sources = self._headers.behind(files[path])
            notes += review_kernel(update, sources)
            lists = TypeLists.local_to(sources)
            # A definition that no table lists is never registered, so its types do not count.
            served |= {definition: lists for definition in definitions if definition.symbol in listed}
        notes += review_fit(update, list(served), own.definitions)
        dropped = variants_to_drop(update, served, self._shared_types, self._own_types)
        types = new_types(update, served, self._shared_types)
        for variable in unconstrained(update, served):
            notes.append(
                f"The kernel puts no limit on {variable}, so it is also given that variable's new types."
            )

        remark = _remark(update, types)
        edited = {}
        for path, definitions in by_file.items():
            if definitions[0].factory:
                closing = closing_factory(own, update.previous)
                edited[path] = split_calls(definitions, closing, update.version, remark, self._width)
            else:
                edited[path] = redefine(definitions, update, remark, self._width, dropped)
                newly_used = edited[path].registering_macros - files[path].registering_macros
                self._require_macros(filter(is_defining_macro, newly_used), definitions[0])
        paths = frozenset({*edited, *(listing.file.path for listing in listings)})
        return {**files, **edited}, Done(types, tuple(dict.fromkeys(notes)), paths, dropped)

    def _require_editable(self, listings: Iterable[Listing]) -> None:
        for listing in listings:
            if listing.kind == "other":
                reason = f"the class of {listing.symbol} is also used outside a table"
                raise UnsafeEdit(reason, listing.location)
            if not listing.factory:
                self._require_macros([versioned(listing.macro)], listing)

    def _require_macros(self, macros: Iterable[str], place: Listing | Definition) -> None:
        if self._runtime_macros and (lacking := sorted(set(macros) - self._runtime_macros)):
            raise UnsafeEdit(f"the runtime has no macro {lacking[0]}", place.location)

    def _relist(self, files: Files, done: Mapping[OpUpdate, Done]) -> Files:
        """Edits the declarations and table entries of the ops whose definitions are `done`."""
        if not done:
            return files
        for update in done:
            files = self._split_factory_calls(files, update)
        by_file: dict[str, list[Listing]] = {}
        dropped: set[Symbol] = set()
        for update, result in done.items():
            dropped.update(result.dropped)
            for code in self._codes(files, update):
                for listing in code.open_at(update.previous).listings:
                    by_file.setdefault(listing.file.path, []).append(listing)
        version = next(iter(done)).version
        edited = dict(files)
        for path, listings in by_file.items():
            edited[path] = relist(files[path], listings, version, self._width, dropped)
        return edited

    def _split_factory_calls(self, files: Files, update: OpUpdate) -> Files:
        code = self.build.code_of(files, update.domain, update.name)
        entries = code.open_at(update.previous).entries
        for path in {entry.file.path for entry in entries if entry.factory}:
            calls = [entry for entry in entries if entry.file.path == path]
            closed = next(found for found in code.definitions if found.symbol.end == update.version - 1)
            files = {**files, path: split_calls(calls, closed.factory, update.version, "", self._width)}
        return files

    def _link_failure(self, before: Files, after: Files, update: OpUpdate, done: Done) -> UnsafeEdit | None:
        """Reads the edited text again, and checks it."""
        for was, now in zip(self._codes(before, update), self._codes(after, update), strict=True):
            opened = was.open_at(update.previous)
            place = [*opened.entries, *opened.definitions][0].location
            if not matches_expected(expected_after(was, update, done.dropped), now):
                return UnsafeEdit("its table is laid out in a way that cannot be edited safely", place)
            try:
                require_links(now)
            except UnsafeEdit as unsafe:
                return UnsafeEdit(unsafe.reason, place)
        return None


def _remark(update: OpUpdate, types: NewTypes) -> str:
    """The comment above the new definition."""
    to_do = []
    if update.change:
        to_do.append(f"Review this kernel for opset {update.version}: {update.change}.")
    if types.claimed:
        to_do.append(f"Test {series(types.claimed)}, new in opset {update.version} and in the shared list.")
    if types.to_add:
        to_do.append(f"Add support for {series(types.to_add)}, new in opset {update.version}.")
    if to_do:
        return f"TODO: {' '.join(to_do)}"
    return f"Opset {update.version} added only types that this kernel already has."
