"""The type constraints of a provider's kernels.

The kernel doc has them all and is quick to read, but it needs a build, so it lags. The definitions in C++
are current, but slow to find, and often name a list of types that only a compiler could spell out. So they
are read only for a new registration that the doc lacks, and before reporting that a kernel does not fit.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath

from orchestrator.cpp.constraints import Constraints
from orchestrator.cpp.registrations import Definition, KernelFile
from orchestrator.cpp.type_lists import TypeLists, takes_type
from orchestrator.errors import UsageError
from orchestrator.files import Document
from orchestrator.git import Snapshot
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.excerpt import files_naming
from orchestrator.runtime.kernel_doc import documented_types, read_kernel_doc
from orchestrator.runtime.matching import merged, mismatch, renamed
from orchestrator.runtime.tables import Kernel, by_op
from orchestrator.upstream.schemas import Schema, SchemaKey, Schemas
from orchestrator.values import Location

_NO_SCHEMAS = Schemas(())


@dataclass(frozen=True)
class KernelTypes:
    """The types of the kernels that are registered for one version of an op."""

    constraints: Constraints = field(default_factory=dict)
    mismatch: str | None = None
    """Why none of them can match a node."""
    location: Location | None = None
    """Where the constraints are written, if the definitions were read."""


class Definitions:
    """The kernels that the files below a provider's tables define."""

    def __init__(self, snapshot: Snapshot, tables: Iterable[str], domains: Mapping[str, str]) -> None:
        self._snapshot = snapshot
        self._folders = [PurePosixPath(table).parent for table in tables]
        self._domains = domains
        self._searched: set[str] = set()
        self._files: dict[str, KernelFile] = {}

    def of(self, schema: Schema, expected: Collection[str] = ()) -> list[Definition]:
        """Those of every version of the op. `expected` are ops to search for at the same time."""
        if schema.name not in self._searched:
            names = {schema.name, *expected} - self._searched
            self._searched |= names
            for file in self._files_naming(names, "*.cc"):
                self._files.setdefault(file.path, file)
        definitions = []
        for file in self._files.values():
            if not file.may_name(schema.name):
                continue
            for definition in file.definitions:
                symbol = definition.symbol
                if (self._domains.get(symbol.domain), symbol.name) == (schema.domain, schema.name):
                    definitions.append(definition)
        return definitions

    @cached_property
    def type_lists(self) -> TypeLists:
        """The named lists that the provider's own files define."""
        return TypeLists(self._files_naming(["MLDataType"], "*.cc", "*.h"))

    def _files_naming(self, words: Collection[str], *patterns: str) -> list[KernelFile]:
        globs = [str(folder / "**" / pattern) for folder in self._folders for pattern in patterns]
        contents = files_naming(self._snapshot, words, globs)
        return [KernelFile(path, Document.decode(content).text) for path, content in contents.items()]


class TypeReader:
    def __init__(
        self,
        kernels: Iterable[Kernel] = (),
        documented: Iterable[Kernel] = (),
        definitions: Definitions | None = None,
        old: Schemas = _NO_SCHEMAS,
        new: Schemas = _NO_SCHEMAS,
    ) -> None:
        self._kernels = by_op(kernels)
        self._documented = by_op(documented)
        self._definitions = definitions
        self._schemas = new
        self._known: dict[SchemaKey, KernelTypes] = {}
        self._to_read = {schema.key for schema in new.added_since(old) if self._is_worth_reading(schema)}

    def of(self, schema: Schema) -> KernelTypes:
        if schema.key not in self._known:
            self._known[schema.key] = self._read(schema)
        return self._known[schema.key]

    def documented(self, schema: Schema, start: int | None) -> Constraints:
        """The doc's types for the op's registration at `start`, which need not serve this version."""
        return merged(documented_types(row) for row in self._rows(schema) if row.start == start)

    def takes(self, schema: Schema, variable: str, type_: str) -> bool | None:
        """Whether a definition of this version takes the type. It is slow. `None` if they do not tell."""
        if self._definitions is None:
            return None
        starts = self._starts(schema)
        answers = set()
        for definition in self._definitions.of(schema):
            if definition.symbol.start in starts:
                own, further = TypeLists([definition.file]), self._definitions.type_lists
                answers.add(takes_type(definition.kernel, variable, type_, [own], further))
        if True in answers:
            return True
        return False if answers == {False} else None

    def _starts(self, schema: Schema) -> set[int]:
        kernels = self._kernels.get((schema.domain, schema.name), ())
        return {kernel.start for kernel in kernels if kernel.serves(schema.version)}

    def _rows(self, schema: Schema) -> list[Kernel]:
        return self._documented.get((schema.domain, schema.name), [])

    def _earlier(self, schema: Schema) -> list[Schema]:
        history = self._schemas.history(schema.domain, schema.name)
        return [earlier for earlier in history if earlier.version < schema.version]

    def _is_worth_reading(self, schema: Schema) -> bool:
        """Whether the definitions of a new version should be read, because the doc lacks its rows."""
        if self._starts(schema) <= {row.start for row in self._rows(schema)}:
            return False
        if self._documented:
            return True
        # The doc never has this provider. Reading is slow, so do it only where a copy would not fit.
        earlier = self._earlier(schema)
        return bool(earlier and renamed(earlier[-1], schema))

    def _read(self, schema: Schema) -> KernelTypes:
        starts, rows = self._starts(schema), self._rows(schema)
        if not starts:
            return KernelTypes()
        documented = [documented_types(row) for row in rows if row.start in starts]
        likely = documented
        if not documented:
            # A registration that the doc lacks is most likely a copy of the last one that it has.
            older = sorted((row for row in rows if row.start <= schema.version), key=lambda row: row.start)
            likely = [documented_types(row) for row in older[-1:]]
        is_suspect = any(mismatch(constraints, schema) for constraints in likely)
        if self._definitions and (is_suspect or schema.key in self._to_read):
            defined = self._definitions.of(schema, {key.name for key in self._to_read})
            if current := [definition for definition in defined if definition.symbol.start in starts]:
                variants = [_constraints(definition, defined, rows) for definition in current]
                return self._judge(variants, schema, current[0].location)
        if is_suspect:
            return self._judge(documented, schema, None)
        return KernelTypes(merged(documented))

    def _judge(
        self, variants: Sequence[Constraints], schema: Schema, location: Location | None
    ) -> KernelTypes:
        """There is a mismatch only if none of the typed variants fits."""
        fitting = [variant for variant in variants if not mismatch(variant, schema)]
        if variants and not fitting:
            reason = mismatch(variants[0], schema, *self._earlier(schema))
            return KernelTypes(merged(variants), reason, location)
        return KernelTypes(merged(fitting), None, location)


def read_types(
    snapshot: Snapshot, rules: OpsRules, name: str, kernels: Sequence[Kernel], old: Schemas, new: Schemas
) -> TypeReader:
    """For the `kernels` in the tables of one provider. A kernel doc that cannot be read is left out."""
    provider = rules.providers[name]
    documented = None
    with suppress(UsageError):
        documented = read_kernel_doc(snapshot, rules, provider)
    definitions = Definitions(snapshot, provider.tables, rules.domains)
    return TypeReader(kernels, documented or (), definitions, old, new)


def _constraints(definition: Definition, defined: list[Definition], rows: list[Kernel]) -> Constraints:
    """Where a definition only names a list, its types are those documented for another that names it too."""
    types_of_list: dict[str, frozenset[str]] = {}
    # The definition's own row comes last, so that it wins.
    for row in sorted(rows, key=lambda row: (row.start == definition.symbol.start, row.start)):
        documented = documented_types(row)
        for other in defined:
            expressions = other.kernel.constraints.expressions
            if other.symbol.start == row.start and expressions.keys() == documented.keys():
                for name, expression in expressions.items():
                    types_of_list[expression] = documented[name]
    own = definition.kernel.constraints
    return {name: types or types_of_list.get(own.expressions[name]) for name, types in own.types.items()}
