"""Operator schemas at a commit of onnx, from its generated docs: a release branch has no wheel."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from packaging.version import Version

from orchestrator.cache import Results
from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, Document
from orchestrator.git import Repository, Snapshot
from orchestrator.upstream.changelog import (
    END_OF_INDEX,
    Anchor,
    Attribute,
    Entry,
    IndexRow,
    Page,
    Parameter,
    changelog_entries,
    parse_index,
)
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream

DEFAULT_DOMAIN = "ai.onnx"
ML_DOMAIN = "ai.onnx.ml"

CHANGELOG, INDEX = "docs/Changelog.md", "docs/Operators.md"
ML_CHANGELOG, ML_INDEX = "docs/Changelog-ml.md", "docs/Operators-ml.md"
MAX_PAGE_BYTES = 32 * MEGABYTE


class SchemaKey(NamedTuple):
    domain: str
    name: str
    version: int


@dataclass(frozen=True)
class Schema:
    """One version of an op. The docs give a deprecated one no attributes, inputs, outputs or types."""

    domain: str
    name: str
    version: int
    deprecated: bool = False
    function: bool | None = None
    """`None` when it is not known: the docs tell only for an op's newest version."""
    description: str = ""
    attributes: Mapping[str, Attribute] = field(default_factory=dict)
    inputs: tuple[Parameter, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    types: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What each type variable allows."""

    @cached_property
    def key(self) -> SchemaKey:
        return SchemaKey(self.domain, self.name, self.version)

    @property
    def label(self) -> str:
        return op_label(*self.key)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The inputs, then the outputs."""
        return (*self.inputs, *self.outputs)

    @property
    def prose(self) -> str:
        """The description, followed by those of the attributes, inputs and outputs."""
        attributes = (f"{name}: {attribute.description}" for name, attribute in self.attributes.items())
        parameters = (f"{parameter.name}: {parameter.description}" for parameter in self.parameters)
        return "\n".join([self.description, *attributes, *parameters])


def op_label(domain: str, name: str, version: int) -> str:
    """The name that onnx's docs give a schema, which is also its anchor there."""
    return f"{name}-{version}" if domain == DEFAULT_DOMAIN else f"{domain}.{name}-{version}"


class Schemas:
    """Every version of every op. Iterates in the order of domain, name and version."""

    def __init__(self, schemas: Iterable[Schema]) -> None:
        by_key = {schema.key: schema for schema in schemas}
        self._by_key: dict[tuple[str, str, int], Schema] = {key: by_key[key] for key in sorted(by_key)}
        self._by_op: dict[tuple[str, str], list[Schema]] = {}
        for schema in self:
            self._by_op.setdefault((schema.domain, schema.name), []).append(schema)

    def __iter__(self) -> Iterator[Schema]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, domain: str, name: str, version: int) -> Schema | None:
        return self._by_key.get((domain, name, version))

    def added_since(self, old: "Schemas") -> list[Schema]:
        return [self._by_key[key] for key in sorted(self._by_key.keys() - old._by_key.keys())]

    @property
    def ops(self) -> list[tuple[str, str]]:
        """The domain and name of each op."""
        return list(self._by_op)

    def history(self, domain: str, name: str) -> list[Schema]:
        """An op's versions, oldest first."""
        return self._by_op.get((domain, name), [])

    def newest(self, domain: str, name: str, opset: int | None = None) -> Schema | None:
        """An op's newest version, or the one that a model at `opset` uses."""
        versions = reversed(self.history(domain, name))
        return next((schema for schema in versions if opset is None or schema.version <= opset), None)

    def last_opset(self, schema: Schema) -> int:
        """The newest opset at which a model uses this version."""
        for other in self.history(schema.domain, schema.name):
            if other.version > schema.version:
                return other.version - 1
        return self.opsets.get(schema.domain, schema.version)

    @cached_property
    def opsets(self) -> dict[str, int]:
        """The newest opset of each domain."""
        return dict(sorted({(schema.domain, schema.version) for schema in self}))

    def knowing_functions(self, flags: Mapping[SchemaKey, bool]) -> "Schemas":
        """With `function` filled in where it was not known."""
        learnt = [
            replace(schema, function=flags[schema.key])
            for schema in self
            if schema.function is None and schema.key in flags
        ]
        return Schemas([*self, *learnt]) if learnt else self


_SCHEMAS = Results("schemas", list[Schema])


def read_schemas(upstream: Upstream, commit: str) -> Schemas:
    """Raises `UsageError`, with the file and line, rather than return part of them."""
    return _schemas_at(upstream.repository, upstream.snapshot(commit).commit)


@lru_cache(maxsize=4)  # every step reads the same two commits
def _schemas_at(onnx: Repository, commit: str) -> Schemas:
    return Schemas(_SCHEMAS.value(commit, lambda: _parse_docs(Snapshot(onnx, commit))))


def _parse_docs(files: Snapshot) -> list[Schema]:
    commit = files.commit
    contents = files.read_many([CHANGELOG, INDEX, ML_CHANGELOG, ML_INDEX])
    pages = {path: _page(path, commit, content) for path, content in contents.items()}
    for path in (CHANGELOG, INDEX, *([ML_CHANGELOG] if ML_INDEX in pages else [])):
        if path not in pages:
            raise missing_page(path, commit)
    documented = _documented(pages[CHANGELOG], pages[INDEX], may_be_empty=False)
    if ML_CHANGELOG in pages:
        documented += _documented(pages[ML_CHANGELOG], pages.get(ML_INDEX), may_be_empty=True)
    return documented


def missing_page(path: str, commit: str) -> UsageError:
    return UsageError(
        f"onnx has no {path} at {commit[:10]}, so its operators cannot be read.",
        "Check that --upstream is a clone of onnx. If onnx moved the file, upgrade integrate.",
    )


def _page(path: str, commit: str, content: bytes) -> Page:
    name = f"{path} of onnx {commit[:10]}"
    if len(content) > MAX_PAGE_BYTES:
        raise UsageError(
            f"{name} is larger than the limit of {MAX_PAGE_BYTES // MEGABYTE} MB.", "Check --upstream."
        )
    if path in (INDEX, ML_INDEX):
        content = content.partition(END_OF_INDEX.encode())[0]  # the rest of this large page is not needed
    text = Document.decode(content).text
    return Page(name, text.replace("\r\n", "\n") if "\r" in text else text)


def parse_changelog(page: Page) -> list[Schema]:
    schemas: dict[SchemaKey, Schema] = {}
    for offset, entry in changelog_entries(page):
        schema = _schema(entry)
        if schema.key in schemas:
            raise page.error(offset, f"{schema.label} is listed twice")
        schemas[schema.key] = schema
    return list(schemas.values())


@lru_cache(maxsize=4096)  # two releases then share their unchanged schemas, which makes them quick to compare
def _schema(entry: Entry) -> Schema:
    return Schema(
        *_key(entry.anchor),
        deprecated=entry.deprecated,
        description=entry.description,
        attributes=entry.attributes,
        inputs=entry.inputs,
        outputs=entry.outputs,
        types=entry.types,
    )


def _key(anchor: Anchor) -> SchemaKey:
    return SchemaKey(anchor.domain or DEFAULT_DOMAIN, anchor.name, anchor.version)


def function_flags_in(rows: Iterable[IndexRow]) -> dict[SchemaKey, bool]:
    """Whether the newest version of each op in an index is a function."""
    return {_key(row.newest): row.function for row in rows}


def _documented(changelog: Page, index: Page | None, *, may_be_empty: bool) -> list[Schema]:
    schemas = parse_changelog(changelog)
    if not schemas and not (may_be_empty and "Changelog" in changelog.text):
        raise changelog.error(0, "no operator is listed in a form that the reader knows")
    if index is None:
        return schemas
    rows = parse_index(index)
    if schemas and not rows:
        raise index.error(0, "there is no table of operators in a form that the reader knows")
    listed = {schema.key for schema in schemas}
    for row in rows:
        # The two are generated together, so this finds a Changelog that was cut short.
        if _key(row.newest) not in listed:
            raise index.error(row.offset, f"{op_label(*_key(row.newest))} is not in {changelog.name}")
    return list(Schemas(schemas).knowing_functions(function_flags_in(rows)))


def with_older_functions(
    upstream: Upstream, onnx: OnnxCommit, schemas: Schemas, wanted: Iterable[SchemaKey]
) -> Schemas:
    """Learns whether superseded versions are functions, from the last release in which each was newest."""
    unknown = {key for key in wanted if (schema := schemas.get(*key)) and schema.function is None}
    flags: dict[SchemaKey, bool] = {}
    if not unknown:
        return schemas
    for tag in _releases_before(upstream, onnx):
        content = upstream.repository.attempt("cat-file", "blob", f"refs/tags/{tag}:{INDEX}").output
        try:
            flags = function_flags_in(parse_index(_page(INDEX, tag, content))) | flags
        except UsageError:
            break  # the early releases have another form of index, which leaves the rest unknown
        oldest = {key[:2]: key.version for key in sorted(flags, reverse=True)}
        # An op that the index lacks is younger than this release, or an ML op, which is never a function.
        if flags and all(oldest.get(key[:2], 0) <= key.version for key in unknown):
            break
    return schemas.knowing_functions(flags) if flags else schemas


def _releases_before(upstream: Upstream, onnx: OnnxCommit) -> list[str]:
    """Newest first, and one tag for each minor release."""
    tags = upstream.repository.run("tag", "--list", "v*").split()
    releases = sorted((tag for tag in tags if re.fullmatch(r"v\d{1,6}(\.\d{1,6}){2}", tag)), key=Version)
    by_minor = {Version(tag).release[:2]: tag for tag in releases if Version(tag) <= Version(onnx.version)}
    return list(reversed(by_minor.values()))


def spec_url(upstream: Upstream, commit: str, key: SchemaKey) -> str:
    page = ML_CHANGELOG if key.domain == ML_DOMAIN else CHANGELOG
    return f"{upstream.web_url}/blob/{commit}/{page}#{op_label(*key)}"
