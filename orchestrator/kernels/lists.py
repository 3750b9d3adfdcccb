"""Adds an op's new version to the lists that hold its previous one: in optimizers, layout code and docs."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.cpp.macros import tokenise
from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.source import CppFile, Edit
from orchestrator.cpp.workspace import Files, Workspace
from orchestrator.kernels.layout import wrapped
from orchestrator.kernels.opset_checks import optimizer_check
from orchestrator.kernels.provider import Done
from orchestrator.kernels.updates import OpUpdate
from orchestrator.runtime.version_lists import VersionList
from orchestrator.words import listing


@dataclass(frozen=True)
class Extension:
    found: VersionList
    after: int
    """The version in the list that the new ones follow."""
    updates: list[OpUpdate]

    @property
    def span(self) -> tuple[int, int]:
        found = self.found
        if found.form == "rows":
            return found.spans[found.versions.index(self.after)]
        return found.spans[0]


@dataclass(frozen=True)
class ListEdits:
    extensions: list[Extension] = field(default_factory=list)
    left: list[tuple[OpUpdate, str]] = field(default_factory=list)
    """Why a list stays as it is. That optimizer then skips the op, which is slower but never wrong."""

    def paths(self, update: OpUpdate) -> set[str]:
        return {extension.found.location.path for extension in self.extensions if update in extension.updates}

    def notes(self, update: OpUpdate) -> list[str]:
        notes = list(dict.fromkeys(note for skipped, note in self.left if skipped == update))
        if update.change and (names := sorted(posixpath.basename(path) for path in self.paths(update))):
            notes.append(
                f"Check that these optimizers, which now take it, respect the change: {listing(names)}."
            )
        return notes


def plan_lists(workspace: Workspace, lists: Sequence[VersionList], updates: Sequence[OpUpdate]) -> ListEdits:
    """`updates` are in the order of their versions, and one may lead on from another."""
    edits = ListEdits()
    for found in lists:
        by_last = {version: Extension(found, version, []) for version in found.versions}
        for update in updates:
            is_the_op = (update.domain, update.name) == (found.domain, found.name)
            if not is_the_op or update.previous not in by_last or update.version in found.versions:
                continue
            if note := _reason_to_skip(workspace, found, lists, update):
                edits.left.append((update, note))
            else:
                by_last[update.version] = by_last.pop(update.previous)
                by_last[update.version].updates.append(update)
        edits.extensions.extend(extension for extension in by_last.values() if extension.updates)
    return edits


def _reason_to_skip(
    workspace: Workspace, found: VersionList, lists: Iterable[VersionList], update: OpUpdate
) -> str | None:
    if found.form == "shared":
        return (
            f"The version list at {found.location} serves other ops too, so it still lacks {update.version}."
        )
    if found.form != "list":  # only a plain list lets the op into code that it did not reach before
        return None
    file = workspace.read([found.location.path])[found.location.path]
    in_file = [other for other in lists if other.location.path == file.path]
    known = {other.spans[0][0] for other in in_file}
    if check := optimizer_check(update, file, known):
        fault = (
            f"{check.location} tests `{check.written}`, which gives a different result at {update.version}"
        )
    elif branch := _outdated_branch(found, in_file, update):
        fault = f"The branch at {branch.location} stops at version {max(branch.versions)}"
    else:
        return None
    return f"{fault}, so that file's version lists still lack {update.version}."


def _outdated_branch(
    found: VersionList, in_file: Iterable[VersionList], update: OpUpdate
) -> VersionList | None:
    """A branch for the op's later versions that nobody extended when `found` was extended."""
    op = found.domain, found.name
    branches = [other for other in in_file if other.form == "branch" and (other.domain, other.name) == op]
    if not branches:
        return None
    newest = max(branches, key=lambda branch: max(branch.versions))
    is_for_later_versions = min(found.versions) < min(newest.versions)
    if is_for_later_versions and max(newest.versions) < update.previous:
        return newest
    return None


def extended(workspace: Workspace, wanted: Sequence[Extension], width: int) -> Files:
    files = workspace.read(extension.found.location.path for extension in wanted)
    # From the end of each file, so that the offsets which are still needed stay as they are.
    for extension in sorted(wanted, key=lambda extension: (extension.span, extension.after), reverse=True):
        file = files[extension.found.location.path]
        extend = _more_rows if extension.found.form == "rows" else _more_numbers
        files[file.path] = file.edited([extend(file, extension.span[0], extension)])
    return {path: _rewrapped(workspace.read([path])[path], file, width) for path, file in files.items()}


def _rewrapped(original: KernelFile, file: KernelFile, width: int) -> KernelFile:
    unchanged = set(original.text.split("\n"))
    lines = (line if line in unchanged else wrapped(line, width) for line in file.text.split("\n"))
    return KernelFile(file.path, "\n".join(lines))


def _version_end(file: CppFile, start: int, extension: Extension) -> int:
    version = next(token for token in tokenise(file.code, start) if token.text == str(extension.after))
    return version.offset + len(version.text)


def _more_numbers(file: CppFile, start: int, extension: Extension) -> Edit:
    end = _version_end(file, start, extension)
    return Edit(end, end, "".join(f", {update.version}" for update in extension.updates))


def _more_rows(file: CppFile, brace: int, extension: Extension) -> Edit:
    code, version_end = file.code, _version_end(file, brace, extension)
    start = brace - len(re.split(r"[^\w:]", code[file.line_start(brace) : brace])[-1])
    end = code.index("}", version_end) + 1
    before, after = file.text[start : version_end - len(str(extension.after))], file.text[version_end:end]
    indent = file.indentation(start)
    starts_its_line = len(indent) == file.column(start)
    gap = f"\n{indent}" if starts_its_line else " "
    rows = [f"{gap}{before}{update.version}{after}" for update in extension.updates]
    line_end = file.line_end(end)
    if starts_its_line and code[end:line_end].strip() == ",":
        return Edit(line_end, line_end, "".join(f"{row}," for row in rows))
    return Edit(end, end, "".join(f",{row}" for row in rows))


def with_new_ranges(
    workspace: Workspace, path: str | None, done: Mapping[OpUpdate, Done]
) -> tuple[Files, Mapping[OpUpdate, Done]]:
    """Edits a generated Markdown table of a provider's ranges, as its generator would.

    A row reads `| Abs | ai.onnx(6-12,13+) |`. An op whose row lacks its open range gets a note.
    """
    if not path or not (doc := workspace.read([path]).get(path)):
        return {}, done
    noted = {}
    for update, result in done.items():
        row = rf"^\| {re.escape(update.name)} \| (?:[^|\n]*; )?{re.escape(update.domain)}\((?:[\d,+-]*,)?"
        if found := re.search(rf"{row}({update.previous}\+)\)", doc.text, re.MULTILINE):
            closed = "-".join(map(str, sorted({update.previous, update.version - 1})))
            doc = doc.edited([Edit(*found.span(1), f"{closed},{update.version}+")])
            noted[update] = replace(result, paths=result.paths | {path})
        else:
            note = f"{path} does not list {update.name} as {update.previous}+. Run its generator."
            noted[update] = replace(result, notes=(*result.notes, note))
    return {path: doc}, noted
