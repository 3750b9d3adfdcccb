"""Closes forward declarations and table entries, and lists their copies in the new opset's section."""

import re
from collections.abc import Container, Iterator, Sequence

from orchestrator.cpp.kernel_macros import Symbol, versioned
from orchestrator.cpp.registrations import KernelFile, Listing
from orchestrator.cpp.source import Edit
from orchestrator.kernels.layout import filled
from orchestrator.kernels.placement import (
    Guarded,
    can_reopen,
    insertion_point,
    insertion_points,
    runs,
    under_guards,
)

_HEADING = re.compile(
    r"^[ \t]*//[ \t]*opset[ -]?(\d{1,9})(?:[ \t]*(?:-|to)[ \t]*\d+)?([.:]?)[ \t]*$",
    re.IGNORECASE | re.MULTILINE,
)


def relist(
    file: KernelFile, opened: Sequence[Listing], version: int, width: int, dropped: Container[Symbol] = ()
) -> KernelFile:
    """Ends each of the `opened` listings before `version`, and copies it unless it is `dropped`."""
    starts = {listing.start for listing in opened if listing.symbol not in dropped}
    edits = [Edit(listing.start, listing.end, _closed(listing, version, width)) for listing in opened]

    def adjoin(one: Listing, other: Listing) -> bool:
        return one.kind == other.kind and not file.statements[one.end : other.start].strip(" \t\n,")

    for block in runs([listing for listing in file.listings if not listing.factory], adjoin):
        if chosen := [listing for listing in block if listing.start in starts]:
            edits += _copies(block, chosen, version, width)
    return file.edited(edits)


def _copies(block: list[Listing], chosen: list[Listing], version: int, width: int) -> Iterator[Edit]:
    """They go into the new opset's section if they can, and else right after their originals."""
    file = block[0].file
    elsewhere = chosen
    if section := _section_end(block, version):
        after, heading = section
        outermost = file.guards_at(max(insertion_points(file, after)))
        movable = [listing for listing in chosen if can_reopen(outermost, listing.guards)]
        end = insertion_point(file, after, (listing.guards for listing in movable))
        if movable and end is not None:
            lines = []
            for listing in _in_order(movable):
                lines.append(Guarded(listing.guards, _copy(listing, version, width) + _comma(listing)))
            yield Edit(end, end, f"\n{heading}{under_guards(file.guards_at(end), lines)}")
            elsewhere = [listing for listing in chosen if not can_reopen(outermost, listing.guards)]
    for group in runs(elsewhere, _are_variants_in_a_row):
        yield _right_after(group, version, width)


def _in_order(listings: list[Listing]) -> list[Listing]:
    """By op. Those under an `#if` come last, because clang-format moves a heading that stands above one."""
    depths = {listing.symbol.name: len(listing.guards) for listing in reversed(listings)}
    return sorted(listings, key=lambda listing: (depths[listing.symbol.name], listing.symbol.name))


def _section_end(block: list[Listing], version: int) -> tuple[int, str] | None:
    """The last line of the section that the copies follow, and their heading if there is none yet."""
    file = block[0].file
    start = len(file.statements[: block[0].start].rstrip())
    end = len(file.statements) - len(file.statements[block[-1].end :].lstrip(" \t\n,"))
    headings = list(_HEADING.finditer(file.text, start, end))
    earlier = [heading for heading in headings if int(heading[1]) <= version]
    if not earlier:
        return None
    heading = max(reversed(earlier), key=lambda heading: int(heading[1]))
    section_end = next((other.start() for other in headings if other.start() > heading.start()), end)
    members = [listing for listing in block if heading.end() < listing.start < section_end]
    if members and not _ends_its_line(members[-1]):
        return None
    after = members[-1].end if members else heading.end()
    if int(heading[1]) == version:
        return after, ""
    before = file.text[heading.start() : heading.start(1)]
    return after, f"\n{before}{version}{heading[2]}\n"


def _are_variants_in_a_row(one: Listing, other: Listing) -> bool:
    return one.symbol.name == other.symbol.name and not one.file.code[one.end : other.start].strip(" \t\n,")


def _right_after(group: list[Listing], version: int, width: int) -> Edit:
    last, comma = group[-1], _comma(group[-1])
    copies = f"{comma}\n".join(_copy(listing, version, width) for listing in group)
    if _ends_its_line(last):
        end = last.file.line_end(last.end)
        return Edit(end, end, f"\n{copies}{comma}")
    return Edit(last.end, last.end, f"{comma}\n{copies}")


def _ends_its_line(listing: Listing) -> bool:
    """False for an entry that has no comma, or has the table's closing brace after it."""
    return listing.file.code[listing.end : listing.file.line_end(listing.end)].strip() == _comma(listing)


def _comma(listing: Listing) -> str:
    return "," if listing.kind == "entry" else ""


def _closed(listing: Listing, version: int, width: int) -> str:
    column = listing.file.column(listing.start)
    arguments = (*listing.arguments[:3], str(version - 1), *listing.arguments[3:])
    return _written(listing, " " * column, versioned(listing.macro), arguments, width)[column:]


def _copy(listing: Listing, version: int, width: int) -> str:
    arguments = (*listing.arguments[:2], str(version), *listing.arguments[3:])
    return _written(listing, listing.file.indentation(listing.start), listing.macro, arguments, width)


def _written(listing: Listing, indent: str, macro: str, arguments: Sequence[str], width: int) -> str:
    if listing.has_alias:
        for name, alias in listing.file.entry_aliases.items():
            if short := alias.arguments_for(listing.before, macro, arguments):
                return filled(f"{indent}{name}(", short, "),", width).removesuffix(",")
    closing = ")>," if listing.kind == "entry" else ");"
    return filled(f"{indent}{listing.before}{macro}(", arguments, closing, width).removesuffix(",")
