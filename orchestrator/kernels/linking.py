"""What a compiler, a linker and the kernel registry would say about one op's kernels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from orchestrator.kernels.preprocessor import exclusive
from orchestrator.kernels.registrations import Definition, Listing, Mention, Symbol
from orchestrator.kernels.steps import Step
from orchestrator.kernels.unsafe import UnsafeEdit


@dataclass(frozen=True)
class OpCode:
    """Every place that names a kernel of one op, in one provider's build."""

    listings: Sequence[Listing]
    definitions: Sequence[Definition]

    def open_at(self, version: int) -> "OpCode":
        return OpCode(
            [listing for listing in self.listings if listing.symbol.is_open_at(version)],
            [definition for definition in self.definitions if definition.symbol.is_open_at(version)],
        )

    @property
    def entries(self) -> list[Listing]:
        return [listing for listing in self.listings if listing.kind == "entry"]


def require_links(code: OpCode) -> None:
    """Every entry is listed, declared and defined exactly once, and no two ranges overlap."""
    for entry in code.entries:
        same = [listing for listing in code.listings if listing.symbol == entry.symbol]
        _require_once(entry, [each for each in same if each.kind == "entry"], "in a table")
        above = [each for each in same if each.file is entry.file and each.start < entry.start]
        if "class" not in entry.before:
            _require_once(entry, [each for each in above if each.kind == "declaration"], "declared")
        _require_once(entry, [each for each in code.definitions if each.symbol == entry.symbol], "defined")
    for one, other in combinations(code.entries, 2):
        if _overlap(one.symbol, other.symbol) and not _never_together(one, other):
            raise UnsafeEdit(f"the ranges of {one.symbol} and {other.symbol} overlap", other.location)


def require_split(before: OpCode, after: OpCode, step: Step) -> None:
    """Each open listing became a closed and a new one under its own `#if`, and no other changed."""
    opened, version = before.open_at(step.previous).listings, step.version
    wanted = _census(before.listings) - _census(opened)
    for each in opened:
        for symbol in (each.symbol.closed_before(version), each.symbol.opened_at(version)):
            wanted[each.file.path, each.kind, symbol, each.guards] += 1
    if opened and wanted != _census(after.listings):
        raise UnsafeEdit("its table is laid out in a way that cannot be edited safely", opened[0].location)


def _census(listings: Iterable[Listing]) -> Counter[tuple[object, ...]]:
    return Counter((each.file.path, each.kind, each.symbol, each.guards) for each in listings)


def _require_once(entry: Listing, mentions: Sequence[Mention], what: str) -> None:
    if not mentions:
        where = " in a form that the tool can read" if what == "defined" else ""
        raise UnsafeEdit(f"the table entry {entry.symbol} is not {what}{where}", entry.location)
    for one, other in combinations(mentions, 2):
        if not _never_together(one, other):
            raise UnsafeEdit(f"{entry.symbol} is {what} twice, first at {one.location}", other.location)


def _never_together(one: Mention, other: Mention) -> bool:
    return one.file is other.file and exclusive(one.guards, other.guards)


def _overlap(one: Symbol, other: Symbol) -> bool:
    """An open range serves its start alone."""
    return (
        (one.domain, one.types) == (other.domain, other.types)
        and one.start <= (other.end or other.start)
        and other.start <= (one.end or one.start)
    )
