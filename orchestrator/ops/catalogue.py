"""The whole supported-ops table: for each provider and op, the opsets at which a model can use it."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from orchestrator.blocks.model import Block, Column, Section, Table
from orchestrator.blocks.text import lines, link, phrase
from orchestrator.blocks.view import View
from orchestrator.ops.analysis import Survey
from orchestrator.ops.blocks import remarks
from orchestrator.ops.bodies import with_body_needs
from orchestrator.ops.model import Coverage, Support
from orchestrator.ops.registry import Registry
from orchestrator.ops.wording import opset_ranges, support_label
from orchestrator.upstream.schemas import Schema, Schemas, spec_url
from orchestrator.values import Value

_NONE = "none"

Ranges = tuple[tuple[int, int], ...]


class CatalogueRow(Value):
    domain: str
    name: str
    version: int
    """The op's newest version, which `coverage` is about."""
    opsets: Ranges
    """Model opsets, first and last, at which a kernel serves it."""
    function_opsets: Ranges
    """Those at which only its function body serves it."""
    deprecated: bool
    coverage: Coverage
    spec_url: str


Catalogue = dict[str, list[CatalogueRow]]
"""By provider."""


def catalogue(survey: Survey) -> Catalogue:
    schemas = survey.schemas_in_full
    table = {}
    for provider, registry in survey.providers.registries.items():
        table[provider] = [_row(survey, schemas, registry, op) for op in schemas.ops]
    return table


def _row(survey: Survey, schemas: Schemas, registry: Registry, op: tuple[str, str]) -> CatalogueRow:
    newest = schemas.history(*op)[-1]
    top = schemas.opsets[newest.domain]
    coverage = registry.cover(newest)
    if coverage.support == "function" and registry is survey.providers.fallback:
        coverage = with_body_needs(coverage, registry.body_needs(newest, top, build=True))
    support = {}
    if coverage.state != "unversioned":
        for opset in range(1, top + 1):
            if schema := schemas.newest(*op, opset):
                support[opset] = _support(survey, registry, schema, opset)
    return CatalogueRow(
        domain=newest.domain,
        name=newest.name,
        version=newest.version,
        opsets=_ranges(opset for opset, how in support.items() if how == "kernel"),
        function_opsets=_ranges(opset for opset, how in support.items() if how == "function"),
        deprecated=newest.deprecated,
        coverage=coverage,
        spec_url=spec_url(survey.upstream, survey.new.commit, newest.key),
    )


def _support(survey: Survey, registry: Registry, schema: Schema, opset: int) -> Support:
    """The nodes of a body may run on any provider, so only what the fallback lacks rules an opset out."""
    support, fallback = registry.support(schema, opset), survey.providers.fallback
    if support == "function" and fallback:
        lacking_here = registry.body_needs(schema, opset, build=True) or []
        lacking_on_fallback = fallback.body_needs(schema, opset, build=True) or []
        if any(needed in lacking_on_fallback for needed in lacking_here):
            return "missing"
    return support


def _ranges(opsets: Iterable[int]) -> Ranges:
    ranges: list[tuple[int, int]] = []
    for opset in opsets:
        if ranges and ranges[-1][1] == opset - 1:
            ranges[-1] = ranges[-1][0], opset
        else:
            ranges.append((opset, opset))
    return tuple(ranges)


def catalogue_blocks(table: Catalogue, view: View) -> Iterator[Block]:
    columns = ("Op", "Supported at model opsets", Column("Limitations", "below"))
    for provider, every in table.items():
        for domain, in_domain in groupby(every, key=lambda row: row.domain):
            rows, unserved = [], []
            for row in in_domain:
                name, notes = link(row.name, row.spec_url), remarks(row.coverage, view)
                support = _support_in_words(row)
                if not support and not notes and not view.every_detail:
                    unserved.append(name)
                else:
                    rows.append((name, support or _NONE, lines(notes)))
            blocks: list[Block] = [Table(columns, rows)]
            if unserved:
                blocks.append(phrase("At no opset: " + ", ".join(["{}"] * len(unserved)), *unserved))
            yield Section(f"{provider}: {domain}", blocks)


def _support_in_words(row: CatalogueRow) -> str:
    """Empty for an op that no opset supports, and that has nothing else to tell."""
    parts = [opset_ranges(row.opsets)] if row.opsets else []
    if row.coverage.state == "unversioned":
        parts.append(support_label(row.coverage))
    if row.function_opsets:
        parts.append(f"function body only at {opset_ranges(row.function_opsets)}")
    if row.deprecated:
        return "; ".join([*(parts or [_NONE]), f"deprecated from {row.version}"])
    if row.coverage.support == "not-needed":
        parts.append("needs no kernel")
    elif row.coverage.state in ("imported", "behind"):
        if not parts:
            return "none; imported, not supported"
        parts.append(f"version {row.version} is {support_label(row.coverage)}")
    return "; ".join(parts)
