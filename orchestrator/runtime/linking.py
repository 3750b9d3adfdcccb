"""What a compiler, a linker and the kernel registry would say about one op's kernels."""

from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import combinations
from typing import NamedTuple

from orchestrator.cpp.kernel_macros import Symbol
from orchestrator.cpp.registrations import Listing, Mention
from orchestrator.cpp.source import exclusive
from orchestrator.runtime.build import OpCode
from orchestrator.values import Location


class Fault(Enum):
    """Each value is the message, with a gap for each kernel."""

    NOT_DECLARED = "the table entry {} is not declared"
    NOT_DEFINED = "the table entry {} is not defined in a form that the tool can read"
    LISTED_TWICE = "{} would be in a table twice"
    DECLARED_TWICE = "{} would be declared twice"
    DEFINED_TWICE = "{} would be defined twice"
    OVERLAP = "the ranges of {} and {} would overlap"


class LinkProblem(NamedTuple):
    fault: Fault
    symbols: tuple[Symbol, ...]
    """Two for an overlap, and otherwise one."""
    location: Location
    also_at: Location | None = None

    @property
    def identity(self) -> tuple[Fault, tuple[Symbol, ...]]:
        """It stays the same when lines move."""
        return self.fault, self.symbols

    @property
    def reason(self) -> str:
        message = self.fault.value.format(*self.symbols)
        return f"{message}, also at {self.also_at}" if self.also_at else message


def link_problems(code: OpCode) -> Iterator[LinkProblem]:
    """Every entry must be listed, declared and defined exactly once, and no two ranges may overlap."""
    for entry in code.entries:
        yield from _repeats(
            [other for other in code.entries if other.symbol == entry.symbol], Fault.LISTED_TWICE
        )
        if "class" not in entry.before and not entry.factory:  # `class` in an entry declares it there
            declarations = [listing for listing in code.listings if _declares(listing, entry)]
            if not declarations:
                yield LinkProblem(Fault.NOT_DECLARED, (entry.symbol,), entry.location)
            yield from _repeats(declarations, Fault.DECLARED_TWICE)
        definitions = [definition for definition in code.definitions if definition.symbol == entry.symbol]
        if not definitions:
            yield LinkProblem(Fault.NOT_DEFINED, (entry.symbol,), entry.location)
        yield from _repeats(definitions, Fault.DEFINED_TWICE)
    for one, other in combinations(code.entries, 2):
        if _overlap(one.symbol, other.symbol) and not _never_together(one, other):
            symbols = tuple(sorted((one.symbol, other.symbol), key=str))
            yield LinkProblem(Fault.OVERLAP, symbols, other.location)


def _declares(listing: Listing, entry: Listing) -> bool:
    is_above = listing.file is entry.file and listing.start < entry.start
    return is_above and listing.kind == "declaration" and listing.symbol == entry.symbol


def _repeats(mentions: Sequence[Mention], fault: Fault) -> Iterator[LinkProblem]:
    for one, other in combinations(mentions, 2):
        if not _never_together(one, other):
            yield LinkProblem(fault, (one.symbol,), other.location, one.location)


def _never_together(one: Mention, other: Mention) -> bool:
    return one.file is other.file and exclusive(one.guards, other.guards)


def _overlap(one: Symbol, other: Symbol) -> bool:
    """For two different kernels. An open range serves only the version that it starts at."""
    return (
        one != other
        and (one.domain, one.types) == (other.domain, other.types)
        and one.start <= (other.end or other.start)
        and other.start <= (one.end or one.start)
    )
