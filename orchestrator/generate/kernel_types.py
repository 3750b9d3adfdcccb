"""What decides the types of a provider's kernels, in a form that can be compared between commits.

Only a compiler can list the types. But two ranges whose type constraints are spelt the same have the same.
"""

import posixpath
import re
from dataclasses import dataclass, field
from functools import cache, cached_property

from orchestrator.cpp.constraints import Constraints as TypesByVariable
from orchestrator.cpp.constraints import read_constraints
from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.type_lists import TypeLists
from orchestrator.cpp.workspace import Headers
from orchestrator.generate.model import CannotGenerate
from orchestrator.generate.revisions import Revision
from orchestrator.playbook.kernels import KernelRules
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.build import Build, OpCode
from orchestrator.runtime.matching import merged
from orchestrator.runtime.tables import Kernel, read_tables

Op = tuple[str, str]
Range = tuple[int, int | None]

_TAKES_OUT = re.compile("remove|erase|difference|intersect|filter|conditional", re.IGNORECASE)


@dataclass(frozen=True)
class Constraints:
    words: frozenset[tuple[str, ...]]
    """Each word that a constraint leads to, after its type variable and the conditions of its kernel."""
    complete: bool
    """False if a kernel of the range has no definition that can be read."""
    types: TypesByVariable = field(default_factory=dict, compare=False)
    """The types of all its kernels together, for the variables whose types they all write out."""


class ProviderKernels:
    """One provider's kernels at one commit."""

    def __init__(self, revision: Revision, name: str) -> None:
        playbook = revision.history.playbook
        self._revision = revision
        self._ops, self._rules = playbook.table(OpsRules), playbook.table(KernelRules)
        self._code = self._rules.providers.get(name)
        provider = self._ops.providers[name]
        tables = (*provider.tables, *(self._code.layout_tables if self._code else ()))
        self._provider = provider.model_copy(update={"tables": tables})
        self._sources = self._code.sources if self._code else ()
        # Each is asked for many times: an op at every commit, and a builder for every range.
        self.constraints = cache(self._constraints)
        self._words = cache(self._read_words)
        self._lists_of = cache(self._read_lists)

    @cached_property
    def entries(self) -> dict[Op, dict[Range, list[Kernel]]]:
        table = read_tables(self._revision.snapshot, self._provider, self._ops.domains)
        if table and table.unreadable:
            raise CannotGenerate(f"the kernel table entry at {table.unreadable[0]} cannot be read")
        entries: dict[Op, dict[Range, list[Kernel]]] = {}
        for kernel in table.kernels if table else ():
            entries.setdefault(kernel[:2], {}).setdefault((kernel.start, kernel.end), []).append(kernel)
        return entries

    def ops_touched_since(self, old: "ProviderKernels") -> set[Op]:
        """Every op whose ranges or types can differ. Few files are read, unless a shared list changed."""
        globs = (*self._provider.tables, *self._sources, *self._rules.type_lists)
        paths = {path for side in (self, old) for path in side._revision.snapshot.glob(*globs)}
        changed = {path for path in paths if self._revision.identity(path) != old._revision.identity(path)}
        if not changed:
            return set()
        ops = {*self.entries, *old.entries}
        if changed.intersection(self._rules.type_lists):
            return ops
        # A header's lists of types reach the kernels beside it.
        folders = {posixpath.dirname(path) for path in changed if path.endswith((".h", ".hpp", ".cuh"))}
        affected = changed | {path for path in paths if posixpath.dirname(path) in folders}
        names: set[str] = set()
        for side in (self, old):
            for file in side._revision.read(affected).values():
                names.update(definition.symbol.name for definition in file.definitions)
        return {op for op in ops if op[1] in names or self._listed(op) != old._listed(op)}

    def _listed(self, op: Op) -> set[tuple[Range, tuple[str, ...]]]:
        ranges = self.entries.get(op, {})
        return {(span, kernel.type_arguments) for span, kernels in ranges.items() for kernel in kernels}

    def _constraints(self, op: Op) -> dict[Range, Constraints]:
        ranges = self.entries.get(op, {})
        code = OpCode([], [])
        if ranges and self._build:
            code = self._build.code_of(self._build.files, *op)
        return {span: self._range_constraints(code, span, kernels) for span, kernels in ranges.items()}

    def _range_constraints(self, code: OpCode, span: Range, kernels: list[Kernel]) -> Constraints:
        variants = {"_".join(kernel.type_arguments) for kernel in kernels}
        unread = set(variants)
        words: set[tuple[str, ...]] = set()
        types = []
        for definition in code.definitions:
            symbol = definition.symbol
            if (symbol.start, symbol.end) != span or symbol.types not in variants:
                continue
            guards = set(definition.guards)
            for entry in code.entries:
                if entry.symbol == symbol:
                    guards.update(entry.guards)
            conditions = sorted(" ".join(guard.directives) for guard in guards)
            for variable, word in self._words(definition.file, definition.kernel.builder):
                words.add((*conditions, variable, word))
            types.append(definition.kernel.constraints.types)
            unread.discard(symbol.types)
        words.update((variant,) for variant in unread)
        return Constraints(frozenset(words), not unread, merged(types))

    def _read_words(self, file: KernelFile, builder: str) -> set[tuple[str, str]]:
        """Each type variable of a builder, with each word that its constraint leads to."""
        constraints = read_constraints(builder)
        expressions = dict(constraints.expressions)
        if not constraints.is_complete:
            expressions[""] = builder  # the constraints that cannot be read are compared by all of its words
        local, shared = self._lists_of(file), self._shared_lists
        found = set()
        for variable, expression in expressions.items():
            words = shared.words_reached_from(" ".join(local.words_reached_from(expression)))
            # Each opset often has an alias of its own for the same types. Its name matters only if types
            # are taken out of a list, because the words do not say which.
            if variable and not any(map(_TAKES_OUT.search, words)):
                words = {word for word in words if not word.isdecimal() and not _is_list(word, local, shared)}
            found |= {(variable, word) for word in words}
        return found

    def _read_lists(self, file: KernelFile) -> TypeLists:
        return TypeLists.local_to(self._headers.behind(file))

    @cached_property
    def _build(self) -> Build | None:
        return Build(self._revision, self._code, self._ops.domains) if self._code else None

    @cached_property
    def _headers(self) -> Headers:
        return Headers(self._revision, self._sources)

    @cached_property
    def _shared_lists(self) -> TypeLists:
        return TypeLists(list(self._revision.read(self._rules.type_lists).values()))


def _is_list(word: str, *all_lists: TypeLists) -> bool:
    return any(lists.words_reached_from(word) != {word} for lists in all_lists)
