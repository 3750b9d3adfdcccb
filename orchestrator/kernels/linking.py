"""What a compiler, a linker and the kernel registry would say about one op's kernels."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple, TypeVar

from orchestrator.cpp.kernel_macros import Symbol
from orchestrator.cpp.registrations import Definition, Listing, Mention
from orchestrator.cpp.source import exclusive
from orchestrator.kernels.updates import OpUpdate, UnsafeEdit
from orchestrator.runtime.build import OpCode
from orchestrator.values import Location

AnyMention = TypeVar("AnyMention", Listing, Definition)


def expected_after(code: OpCode, update: OpUpdate, dropped: Container[Symbol]) -> OpCode:
    """What the update should leave. Each mention keeps its place, so that an error can name a line."""
    listings = _split(code.listings, update, dropped)
    definitions = _split(code.definitions, update, dropped)
    return OpCode(list(listings), list(definitions))


class LinkProblem(NamedTuple):
    symbol: Symbol
    what: str
    """Without any place, so that it is the same after lines have moved."""
    location: Location
    also_at: Location | None = None
    lacks_definition: bool = False

    @property
    def reason(self) -> str:
        return f"{self.what}, also at {self.also_at}" if self.also_at else self.what


def link_problems(code: OpCode) -> Iterator[LinkProblem]:
    """Every entry must be listed, declared and defined exactly once, and no two ranges may overlap."""
    for entry in code.entries:
        same = [listing for listing in code.listings if listing.symbol == entry.symbol]
        yield from _unless_once(entry, [listing for listing in same if listing.kind == "entry"], "in a table")
        if "class" not in entry.before and not entry.factory:  # `class` in an entry declares it there
            above = [
                listing for listing in same if listing.file is entry.file and listing.start < entry.start
            ]
            declarations = [listing for listing in above if listing.kind == "declaration"]
            yield from _unless_once(entry, declarations, "declared")
        definitions = [definition for definition in code.definitions if definition.symbol == entry.symbol]
        yield from _unless_once(entry, definitions, "defined")
    for one, other in combinations(code.entries, 2):
        if (
            one.symbol != other.symbol
            and _overlap(one.symbol, other.symbol)
            and not _never_together(one, other)
        ):
            first, second = sorted(map(str, (one.symbol, other.symbol)))
            yield LinkProblem(
                other.symbol, f"the ranges of {first} and {second} would overlap", other.location
            )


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


def _unless_once(entry: Listing, mentions: Sequence[Mention], what: str) -> Iterator[LinkProblem]:
    symbol = entry.symbol
    if not mentions and what == "defined":
        problem = f"the table entry {symbol} is not defined in a form that the tool can read"
        yield LinkProblem(symbol, problem, entry.location, lacks_definition=True)
    elif not mentions:
        yield LinkProblem(symbol, f"the table entry {symbol} is not {what}", entry.location)
    for one, other in combinations(mentions, 2):
        if not _never_together(one, other):
            yield LinkProblem(symbol, f"{symbol} would be {what} twice", other.location, one.location)


def _never_together(one: Mention, other: Mention) -> bool:
    return one.file is other.file and exclusive(one.guards, other.guards)


def _overlap(one: Symbol, other: Symbol) -> bool:
    """An open range serves its start alone."""
    return (
        (one.domain, one.types) == (other.domain, other.types)
        and one.start <= (other.end or other.start)
        and other.start <= (one.end or one.start)
    )
