"""What a compiler, a linker and the kernel registry would say about one op's kernels."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from orchestrator.cpp.registrations import Definition, Listing, Mention, Symbol
from orchestrator.cpp.source import exclusive
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.runtime.build import OpCode

AnyMention = TypeVar("AnyMention", Listing, Definition)


def expected_after(code: OpCode, update: OpUpdate, dropped: Container[Symbol]) -> OpCode:
    """What the update should leave. Each mention keeps its place, so that an error can name a line."""
    listings = _split(code.listings, update, dropped)
    definitions = _split(code.definitions, update, dropped)
    return OpCode(list(listings), list(definitions))


def require_links(code: OpCode) -> None:
    """Every entry is listed, declared and defined exactly once, and no two ranges overlap."""
    for entry in code.entries:
        same = [listing for listing in code.listings if listing.symbol == entry.symbol]
        _require_once(entry, [listing for listing in same if listing.kind == "entry"], "in a table")
        if "class" not in entry.before and not entry.factory:  # `class` in an entry declares it there
            above = [
                listing for listing in same if listing.file is entry.file and listing.start < entry.start
            ]
            _require_once(entry, [listing for listing in above if listing.kind == "declaration"], "declared")
        definitions = [definition for definition in code.definitions if definition.symbol == entry.symbol]
        _require_once(entry, definitions, "defined")
    for one, other in combinations(code.entries, 2):
        if _overlap(one.symbol, other.symbol) and not _never_together(one, other):
            raise UnsafeEdit(f"the ranges of {one.symbol} and {other.symbol} would overlap", other.location)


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


def _require_once(entry: Listing, mentions: Sequence[Mention], what: str) -> None:
    if not mentions:
        where = " in a form that the tool can read" if what == "defined" else ""
        raise UnsafeEdit(f"the table entry {entry.symbol} is not {what}{where}", entry.location)
    for one, other in combinations(mentions, 2):
        if not _never_together(one, other):
            raise UnsafeEdit(f"{entry.symbol} would be {what} twice, also at {one.location}", other.location)


def _never_together(one: Mention, other: Mention) -> bool:
    return one.file is other.file and exclusive(one.guards, other.guards)


def _overlap(one: Symbol, other: Symbol) -> bool:
    """An open range serves its start alone."""
    return (
        (one.domain, one.types) == (other.domain, other.types)
        and one.start <= (other.end or other.start)
        and other.start <= (one.end or one.start)
    )
