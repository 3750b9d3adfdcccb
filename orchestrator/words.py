"""Counts, lists and long text, shortened the same way everywhere."""

from collections.abc import Sequence


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def shortened(items: Sequence[str], most: int | None, more: str = "and {} more") -> list[str]:
    """The first items, and then one that counts the rest."""
    shown = list(items[:most])
    return [*shown, more.format(f"{len(items) - len(shown):,}")] if len(shown) < len(items) else shown


def series(items: Sequence[str], most: int | None = None) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    *first, last = shortened(items, most, "{} more") or [""]
    return f"{', '.join(first)} and {last}" if first else last


def listing(items: Sequence[str], most: int = 6) -> str:
    """`a, b, c`, or `a, b and 7 more`."""
    return series(items, most) if len(items) > most else ", ".join(items)


def clip(text: str, limit: int, mark: str = "...") -> str:
    return text if len(text) <= limit else text[: limit - len(mark)] + mark


def clip_middle(text: str, limit: int) -> str:
    """A long line often ends on its reason."""
    return text if len(text) <= limit else f"{text[: limit * 3 // 5 - 5]} ... {text[-(limit * 2 // 5) :]}"
