"""Finds where onnx has put lines that a patch changes, and names that it has put nowhere."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from orchestrator.bump.patches.languages import CMAKE, Language, language_of
from orchestrator.bump.patches.regions import Region
from orchestrator.bump.patches.series import PatchFile
from orchestrator.git import Snapshot
from orchestrator.values import Location

Versions = Mapping[str, tuple[bytes, bytes]]
"""The old and the new content of files, by path."""

_LONG_LINE = 24
_CMAKE_DEFINITION = (
    rb"(?i:\b(?:set|option|function|macro|add_library|add_executable|add_custom_target)\s*\("
    rb"|\b(?:list|file|string)\s*\(\s*\w+\s)\s*"
)


def changed_files(language: Language, old: Snapshot, new: Snapshot) -> Versions:
    old_ids, new_ids = old.object_ids(), new.object_ids()
    paths = sorted({*old.glob(*language.globs), *new.glob(*language.globs)})
    changed = [path for path in paths if old_ids.get(path) != new_ids.get(path)]
    before, after = old.read_many(changed), new.read_many(changed)
    return {path: (before.get(path, b""), after.get(path, b"")) for path in changed}


def contested_lines(region: Region, language: Language, patched: bytes) -> list[bytes]:
    """The code that the patch changes and onnx no longer has here. `endif()` and the like tell nothing."""
    still_here = {line.strip() for line in region.onnx}
    gone = [line for line in region.base if line not in region.patched and line.strip() not in still_here]
    statements = dict.fromkeys(language.code(line).strip() for line in gone)
    return [
        statement
        for statement in statements
        if re.search(rb"\w", statement) and (len(statement) >= _LONG_LINE or statement not in patched)
    ]


def places_of(statement: bytes, content: bytes, language: Language) -> list[int]:
    """The lines at which it starts, however it is spaced or broken into lines."""
    if max(re.findall(rb"\w+", statement), key=len) not in content:
        return []
    tokens = re.findall(rb"\w+|\S", statement)
    pattern = rb"\s*".join(
        rb"\b%b\b" % token if re.match(rb"\w", token) else re.escape(token) for token in tokens
    )
    code = language.code(content)
    return [code.count(b"\n", 0, found.start()) + 1 for found in re.finditer(pattern, code)]


def gained_places(statements: Iterable[bytes], files: Versions, language: Language) -> Iterator[Location]:
    """One place for each statement and file that has it more often than before."""
    for statement in statements:
        for path, (old, new) in files.items():
            places = places_of(statement, new, language)
            if places and len(places) > len(places_of(statement, old, language)):
                yield Location(path=path, line=places[0])


def lost_names(
    patch: PatchFile, old: Snapshot, new: Snapshot, skipped: Collection[str] = ()
) -> tuple[str, ...]:
    """The names in the patch's added lines that the old onnx had, and that the new one has nowhere."""
    added: dict[Language, list[bytes]] = {}
    for diff in () if patch.flaw else patch.parsed.diffs:
        if diff.path in skipped:
            continue
        lines = [text for hunk in diff.hunks for sign, text in hunk.lines if sign == b"+"]
        added.setdefault(language_of(diff.path), []).extend(lines)
    lost: set[bytes] = set()
    for language, lines in added.items():
        if names := own_names(lines, language):
            before = [content for content, _ in changed_files(language, old, new).values()]
            names = names_found(names, before, language, _CMAKE_DEFINITION if language is CMAKE else b"")
        if names:
            lost |= names - names_found(names, new.read_many(new.glob(*language.globs)).values(), language)
    return tuple(sorted(name.decode() for name in lost))


def own_names(lines: Iterable[bytes], language: Language) -> set[bytes]:
    """Without plain words, which are mostly the language's, and the names of its standard library."""
    text = re.sub(rb"\bstd::[\w:]+|\bCMAKE_\w+|#\s*include\s*<.*", b"", b"".join(lines))
    return {name for name in language.names([text]) if re.search(rb"_|[a-z][A-Z]", name)}


def names_found(
    names: set[bytes], contents: Iterable[bytes], language: Language, preceded_by: bytes = b""
) -> set[bytes]:
    found: set[bytes] = set()
    for content in contents:
        if candidates := [name for name in names - found if name in content]:
            code = language.without_prose(content)
            found.update(name for name in candidates if re.search(rb"%b\b%b\b" % (preceded_by, name), code))
    return found
