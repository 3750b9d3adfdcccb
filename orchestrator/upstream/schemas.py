"""Operator schemas at a commit of onnx, from its generated docs: a release branch has no wheel."""

import re
from collections.abc import Iterable

from packaging.version import Version

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE, Document
from orchestrator.upstream.changelog import END_OF_INDEX, Page, parse_changelog, parse_index
from orchestrator.upstream.operators import DEFAULT_DOMAIN, ML_DOMAIN, Schema, SchemaKey, Schemas, op_label
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.source import Upstream

__all__ = ["DEFAULT_DOMAIN", "ML_DOMAIN", "Schema", "SchemaKey", "Schemas", "read_schemas"]

CHANGELOG, INDEX = "docs/Changelog.md", "docs/Operators.md"
ML_CHANGELOG, ML_INDEX = "docs/Changelog-ml.md", "docs/Operators-ml.md"
MAX_PAGE_BYTES = 32 * MEGABYTE


def read_schemas(upstream: Upstream, commit: str) -> Schemas:
    """Raises `UsageError`, with the file and line, rather than return part of them."""
    contents = _read(upstream, commit, [CHANGELOG, INDEX, ML_CHANGELOG, ML_INDEX])
    pages = {path: _page(path, commit, content) for path, content in contents.items()}
    for path in (CHANGELOG, INDEX, *([ML_CHANGELOG] if ML_INDEX in pages else [])):
        if path not in pages:
            raise missing_page(path, commit)
    documented = _documented(pages[CHANGELOG], pages[INDEX], may_be_empty=False)
    if ML_CHANGELOG in pages:
        documented += _documented(pages[ML_CHANGELOG], pages.get(ML_INDEX), may_be_empty=True)
    return Schemas(documented)


def _read(upstream: Upstream, commit: str, paths: list[str]) -> dict[str, bytes]:
    """Listing onnx's thousands of test files takes longer than reading these, so it comes second."""
    found = upstream.repository.read_objects(f"{commit}:{path}" for path in paths)
    if len(found) == len(paths):
        return dict(zip(paths, found.values(), strict=True))
    return upstream.snapshot(commit).read_many(paths)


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
        content = content.partition(END_OF_INDEX.encode())[0]  # a fiftieth of the page
    text = Document.decode(content).text
    return Page(name, text.replace("\r\n", "\n") if "\r" in text else text)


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
        if row.newest not in listed:
            raise index.error(row.offset, f"{op_label(*row.newest)} is not in {changelog.name}")
    return list(Schemas(schemas).knowing_functions({row.newest: row.function for row in rows}))


def with_older_functions(
    upstream: Upstream, onnx: OnnxCommit, schemas: Schemas, wanted: Iterable[SchemaKey]
) -> Schemas:
    """Learns whether superseded versions are functions, from the last release in which each was newest."""
    unknown = {key for key in wanted if (schema := schemas.get(*key)) and schema.function is None}
    flags: dict[SchemaKey, bool] = {}
    for tag in _releases_before(upstream, onnx) if unknown else ():
        content = upstream.repository.attempt("cat-file", "blob", f"refs/tags/{tag}:{INDEX}").output
        try:
            flags = {row.newest: row.function for row in parse_index(_page(INDEX, tag, content))} | flags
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
