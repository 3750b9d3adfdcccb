"""Checks that an update gives exactly the kernels that it should, and that they link."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from orchestrator.cpp.kernel_macros import Symbol
from orchestrator.cpp.registrations import Definition, Listing
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.runtime.build import OpCode
from orchestrator.runtime.linking import link_problems

AnyMention = TypeVar("AnyMention", Listing, Definition)


def expected_after(code: OpCode, update: OpUpdate, dropped: Container[Symbol]) -> OpCode:
    """What the update should leave. Each mention keeps its place, so that an error can name a line."""
    listings = _split(code.listings, update, dropped)
    definitions = _split(code.definitions, update, dropped)
    return OpCode(list(listings), list(definitions))


def require_links(code: OpCode) -> None:
    if problem := next(link_problems(code), None):
        raise UnsafeEdit(problem.reason, problem.location)


def matches_expected(expected: OpCode, edited: OpCode) -> bool:
    """The same kernels are named in the same files, in the same ways and under the same `#if`."""
    return _count_mentions(expected) == _count_mentions(edited)


def _count_mentions(code: OpCode) -> Counter[tuple[object, ...]]:
    counts: Counter[tuple[object, ...]] = Counter()
    for listing in code.listings:
        counts[listing.kind, listing.file.path, listing.symbol, listing.guards] += 1
    for definition in code.definitions:
        counts["definition", definition.file.path, definition.symbol, definition.guards] += 1
    return counts


def _split(
    mentions: Iterable[AnyMention], update: OpUpdate, dropped: Container[Symbol]
) -> Iterator[AnyMention]:
    for mention in mentions:
        if mention.symbol.is_open_at(update.previous):
            yield replace(mention, symbol=mention.symbol.closed_before(update.version))
            if mention.symbol not in dropped:
                yield replace(mention, symbol=mention.symbol.opened_at(update.version))
        else:
            yield mention
