"""Reads and writes unified diffs."""

import re
from dataclasses import dataclass
from pathlib import PureWindowsPath

from orchestrator.files import UTF_8, Document, encoding_of
from orchestrator.git.trees import blob_id
from orchestrator.upstream.scratch import scratch

_HUNK_HEADER = re.compile(rb"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")


class MalformedPatchError(Exception):
    """Says what is wrong, as the end of a sentence about the patch."""


@dataclass(frozen=True)
class Hunk:
    old_start: int
    new_start: int
    lines: tuple[tuple[bytes, bytes], ...]
    """Each line's sign (a space, minus or plus), and its text."""

    @property
    def old(self) -> list[bytes]:
        return [text for sign, text in self.lines if sign != b"+"]

    @property
    def new(self) -> list[bytes]:
        return [text for sign, text in self.lines if sign != b"-"]

    @property
    def context(self) -> tuple[int, int]:
        """The number of unchanged lines before the first change, and after the last."""
        changes = [index for index, (sign, _) in enumerate(self.lines) if sign != b" "]
        return (changes[0], len(self.lines) - 1 - changes[-1]) if changes else (len(self.lines), 0)

    def reversed(self) -> "Hunk":
        opposite = {b" ": b" ", b"+": b"-", b"-": b"+"}
        return Hunk(
            self.new_start, self.old_start, tuple((opposite[sign], text) for sign, text in self.lines)
        )


@dataclass(frozen=True)
class FileDiff:
    old_path: str | None
    """None for a file that is created, as `new_path` is for one that is deleted."""
    new_path: str | None
    hunks: tuple[Hunk, ...]
    raw: bytes

    @property
    def path(self) -> str:
        return self.new_path or self.old_path or ""

    @property
    def paths(self) -> set[str]:
        return {path for path in (self.old_path, self.new_path) if path}


@dataclass(frozen=True)
class Patch:
    preamble: bytes
    diffs: tuple[FileDiff, ...]

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(path for diff in self.diffs for path in sorted(diff.paths)))


def split_lines(content: bytes) -> list[bytes]:
    """Splits at line feeds only. `bytes.splitlines` also splits at a carriage return."""
    return re.findall(rb"[^\n]*\n|[^\n]+", content)


def parse(content: bytes) -> Patch:
    mark = Document.decode(content).mark.encode()
    lines = split_lines(content.removeprefix(mark))
    found: list[tuple[int, list[bytes], list[Hunk]]] = []
    index = 0
    while index < len(lines):
        if not _starts_a_file(lines, index):
            index += 1
            continue
        start, index = index, _end_of_header(lines, index)
        header, hunks = lines[start:index], []
        while index < len(lines) and lines[index].startswith(b"@@ -"):
            hunk, index = _read_hunk(lines, index)
            hunks.append(hunk)
        found.append((start, header, hunks))
    if not found:
        if content.strip():
            encoding = encoding_of(content)
            hint = "" if encoding == UTF_8 else f" (it is saved as {encoding.upper()})"
            raise MalformedPatchError(f"holds no unified diff{hint}")
        return Patch(content, ())
    ends = [start for start, _, _ in found[1:]] + [len(lines)]
    diffs = tuple(
        FileDiff(*_paths_in(header), tuple(hunks), b"".join(lines[start:end]))
        for (start, header, hunks), end in zip(found, ends, strict=True)
    )
    return Patch(mark + b"".join(lines[: found[0][0]]), diffs)


def _names_files(lines: list[bytes], index: int) -> bool:
    return lines[index].startswith(b"--- ") and b"".join(lines[index + 1 : index + 2]).startswith(b"+++ ")


def _starts_a_file(lines: list[bytes], index: int) -> bool:
    return lines[index].startswith(b"diff --git ") or _names_files(lines, index)


def _end_of_header(lines: list[bytes], start: int) -> int:
    for index in range(start, len(lines)):
        if _names_files(lines, index):
            return index + 2
        if index > start and lines[index].startswith(b"diff --git "):
            return index
    return len(lines)


def _read_hunk(lines: list[bytes], start: int) -> tuple[Hunk, int]:
    header = _HUNK_HEADER.match(lines[start])
    if header is None:
        raise MalformedPatchError(f"has a broken hunk header at line {start + 1}")
    old_left, new_left = int(header[2] or 1), int(header[4] or 1)
    body: list[tuple[bytes, bytes]] = []
    index = start + 1
    while old_left or new_left:
        line = lines[index] if index < len(lines) else b""
        sign, text = line[:1], line[1:]
        if line in (b"\n", b"\r\n") or sign == b"\t":  # an editor has stripped the space of a context line
            sign, text = b" ", line
        if sign != b"+":
            old_left -= 1
        if sign != b"-":
            new_left -= 1
        if sign not in (b" ", b"+", b"-") or min(old_left, new_left) < 0:
            raise MalformedPatchError(f"has a hunk at line {start + 1} whose line counts are wrong")
        index += 1
        if index < len(lines) and lines[index].startswith(b"\\"):
            text, index = text.removesuffix(b"\n"), index + 1
        body.append((sign, text))
    return Hunk(int(header[1]), int(header[3]), tuple(body)), index


def _paths_in(header: list[bytes]) -> tuple[str | None, str | None]:
    text = b"".join(header).decode("utf-8", "surrogateescape").replace("\r\n", "\n")
    named = re.search(r"^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+)", text, re.MULTILINE)
    named = named or re.match(r'diff --git ("?a/.+) ("?b/.+)', text)
    if named is None:
        raise MalformedPatchError("has a header that names no file")
    old, new = _inside_onnx(named[1]), _inside_onnx(named[2])
    if "\nnew file mode" in text:
        old = None
    if "\ndeleted file mode" in text:
        new = None
    if old is None and new is None:
        raise MalformedPatchError("has a header that names no file")
    # `diff -u file.orig file` names two files and means one.
    return (new, new) if old and new and "\nrename from " not in text else (old, new)


def _inside_onnx(name: str) -> str | None:
    """The path as `-p1` reads it."""
    name = name.strip()
    if name == "/dev/null":
        return None
    if name.startswith('"'):
        quoted = name.strip('"').encode("utf-8", "surrogateescape")
        unescaped = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), quoted)
        name = unescaped.decode("utf-8", "surrogateescape")
    path = PureWindowsPath(name.partition("/")[2])
    if path.anchor or not path.parts or any(part.casefold() in ("..", ".git") for part in path.parts):
        raise MalformedPatchError(f"names '{name}', which with -p1 is no path inside onnx")
    return path.as_posix()


def file_diff(path: str, old: bytes | None, new: bytes | None, mode: str) -> bytes:
    """As `git diff` writes it. Empty if nothing changes."""
    if old == new:
        return b""
    with scratch({"old": old or b"", "new": new or b""}) as place:
        output = place.git("diff", "--no-index", "--text", "--", "old", "new").output
    ids = "..".join("0" * 7 if side is None else blob_id(side)[:7] for side in (old, new))
    header = f"diff --git a/{path} b/{path}\n"
    if old is None or new is None:
        header += f"{'new' if old is None else 'deleted'} file mode {mode}\nindex {ids}\n"
    else:
        header += f"index {ids} {mode}\n"
    _, at, hunks = output.partition(b"\n@@ ")
    if at:
        end = "\t" if " " in path else ""  # without the tab, patch cuts the name at its first space
        old_name = "/dev/null" if old is None else f"a/{path}{end}"
        new_name = "/dev/null" if new is None else f"b/{path}{end}"
        header += f"--- {old_name}\n+++ {new_name}"
    return header.encode("utf-8", "surrogateescape") + at + hunks
