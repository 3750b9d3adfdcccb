"""Puts new lines where they stand under the same `#if` as the lines that they copy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from orchestrator.cpp.source import CppFile, Guards, holds_within

Item = TypeVar("Item")


class Guarded(NamedTuple):
    guards: Guards
    text: str


def runs(items: Sequence[Item], adjoin: Callable[[Item, Item], bool]) -> list[list[Item]]:
    """Groups the items that follow each other directly."""
    groups = [[item] for item in items[:1]]
    for one, following in pairwise(items):
        if adjoin(one, following):
            groups[-1].append(following)
        else:
            groups.append([following])
    return groups


def insertion_points(file: CppFile, offset: int) -> Iterator[int]:
    """The end of the line at `offset`, and of each `#endif` that follows with no code between."""
    end = file.line_end(offset)
    yield end
    while end < len(file.text):
        start, end = end + 1, file.line_end(end + 1)
        if line := "".join(file.code[start:end].split()):
            if line != "#endif":
                return
            yield end


def can_reopen(around: Guards, guards: Guards) -> bool:
    """True if plain `#if` lines lead from `around` to `guards`. A lone `#else` would read badly."""
    return holds_within(around, guards) and all(len(guard.directives) == 1 for guard in guards[len(around) :])


def insertion_point(file: CppFile, offset: int, all_guards: Iterable[Guards]) -> int | None:
    """The first place after `offset` from which all these guards can be opened."""
    wanted = set(all_guards)
    for end in insertion_points(file, offset):
        if all(can_reopen(file.guards_at(end), guards) for guards in wanted):
            return end
    return None


def under_guards(around: Guards, items: Iterable[Guarded], separator: str = "\n") -> str:
    """The texts, with the `#if` and `#endif` lines that each needs at a place that `around` guards."""
    text, current = "", around
    for guards, body in items:
        while not holds_within(current, guards):
            text += "\n#endif"
            current = current[:-1]
        if text:
            text += separator
        for guard in guards[len(current) :]:
            text += f"{guard.directives[0]}\n"
        text += body
        current = guards
    return text + "\n#endif" * (len(current) - len(around))
