"""JSON with `//` comments, as fragile as ONNX Runtime's loader, with positions for editing in place."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from orchestrator.errors import UsageError

MAX_NESTING = 20

_COMMENT = re.compile(r"//[^\r\n]*")
_TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[\[\]{}]|[^\s\[\]{},:"]+')
_AFTER_AN_ITEM = re.compile(r"[ \t]*,?[ \t]*(?://[ \t]*([^\r\n]*))?")


@dataclass(frozen=True)
class Node:
    start: int
    """For a member of an object, where its key starts."""
    value_start: int
    end: int
    key: str | None = None
    children: tuple["Node", ...] = ()

    def member(self, key: str) -> "Node | None":
        """If a key is there twice, the last one counts."""
        return next((child for child in reversed(self.children) if child.key == key), None)


class Jsonc:
    def __init__(self, path: str, text: str) -> None:
        text = text if "\n" in text else text.replace("\r", "\n")
        self.path, self.text = path, text
        # The project's loader cuts each line at `//`, even inside a string.
        bare = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
        self._require_shallow(bare)
        try:
            self.value: dict[str, Any] = json.loads(bare)
        except ValueError as error:
            raise self._rejection(bare, error) from None
        if not isinstance(self.value, dict):
            raise UsageError(f"{path} must hold one object in braces.", "Correct it, or pass --no-filters.")
        tokens = _TOKEN.finditer(bare)
        self.root = _node(next(tokens), tokens)

    def line_of(self, position: int) -> int:
        return bisect_left(self._line_ends, position) + 1

    @cached_property
    def _line_ends(self) -> list[int]:
        return [found.start() for found in re.finditer("\n", self.text)]

    def _require_shallow(self, bare: str) -> None:
        depth = 0
        for token in _TOKEN.finditer(bare):
            depth += (token[0] in "[{") - (token[0] in "]}")
            if depth > MAX_NESTING:
                raise UsageError(f"{self.path} is nested more than {MAX_NESTING} levels deep.", "Flatten it.")

    def _rejection(self, bare: str, error: ValueError) -> UsageError:
        if not isinstance(error, json.JSONDecodeError):
            return UsageError(f"{self.path} holds a number that is too long.", "Correct it.")
        before, after = bare[: error.pos].rstrip(), bare[error.pos :]
        position, problem = error.pos, error.msg.removesuffix(" at")
        if not bare.strip():
            problem = "the file is empty"
        elif before.endswith(",") and after.startswith(("]", "}")):
            position, problem = len(before), "a comma after the last item"
        elif "trailing comma" in problem:
            problem = "a comma after the last item"
        elif after.startswith("/*"):
            problem = "a /* */ comment"
        elif "control character" in problem or "Unterminated" in problem:
            problem = "a string that does not end, or holds //"
        elif after and not after[0].isascii():
            problem = f"the character U+{ord(after[0]):04X}, such as a word processor leaves"
        return UsageError(
            f"{self.path}, line {self.line_of(position)}: {problem}. The project's loader rejects it too.",
            "Correct it, or pass --no-filters.",
        )

    def replaced(self, node: Node, value: str) -> "Jsonc":
        return Jsonc(self.path, self.text[: node.value_start] + value + self.text[node.end :])

    def appended(self, container: Node, items: list[tuple[str, str]], newline: str) -> "Jsonc":
        """Adds items, each on a line of its own with its comment, and moves nothing that is there."""
        text, closing = self.text, container.end - 1
        last = container.children[-1] if container.children else None
        outer = self._indent_at(container.start)
        on_own_line = last is not None and self.line_of(last.start) != self.line_of(container.value_start)
        indent = self._indent_at(last.start) if last and on_own_line else outer + self._indent_unit()
        lines = ""
        for number, (item, comment) in enumerate(items, 1):
            lines += newline + indent + item
            if number < len(items):
                lines += ","
            if comment:
                lines += f" // {comment}"
        head = text[:closing].rstrip()
        gap = text[len(head) : closing]
        if "\n" in gap:  # spaces at the end of the last line stay on it
            kept = len(gap) - len(gap.lstrip(" \t"))
            head, gap = head + gap[:kept], gap[kept:]
        else:
            gap = newline + outer
        if last:
            head = f"{head[: last.end]},{head[last.end :]}"
        return Jsonc(self.path, head + lines + gap + text[closing:])

    def comment_after(self, item: Node) -> str:
        """The one that follows it on its line."""
        return self._after(item)[1] or ""

    def without(self, items: Collection[Node]) -> "Jsonc":
        """Takes back what `appended` did, for items of the root's members. Other comments stay."""
        cuts = []
        for container in self.root.children:
            going = [item for item in container.children if item in items]
            for item in going:
                lead = self.text[: item.start].rstrip(" \t")
                is_alone = self.text.startswith(("\r", "\n"), self._after(item).end())
                start = len(lead.removesuffix("\n").removesuffix("\r")) if is_alone else item.start
                cuts.append((start, self._after(item).end()))
            kept = [item for item in container.children if item not in going]
            if kept and kept[-1] != container.children[-1]:
                comma = self.text.index(",", kept[-1].end)
                cuts.append((comma, comma + 1))
        text = self.text
        for start, end in sorted(cuts, reverse=True):
            text = text[:start] + text[end:]
        return Jsonc(self.path, text)

    def _after(self, item: Node) -> re.Match[str]:
        found = _AFTER_AN_ITEM.match(self.text, item.end)
        assert found  # all of it is optional
        return found

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _indent_unit(self) -> str:
        return (self._indent_at(self.root.children[0].start) if self.root.children else "") or "    "


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]], key: re.Match[str] | None = None) -> Node:
    """From text that is known to be valid."""
    children, last = [], first
    if first[0] in "[{":
        while (last := next(tokens))[0] not in "]}":
            children.append(_node(next(tokens), tokens, last) if first[0] == "{" else _node(last, tokens))
    name = json.loads(key[0]) if key else None
    return Node((key or first).start(), first.start(), last.end(), name, tuple(children))
