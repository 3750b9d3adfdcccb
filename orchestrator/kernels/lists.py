"""Adds an op's new version to the optimizer and layout lists that hold its previous one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from orchestrator.kernels.branching import optimizer_fork
from orchestrator.kernels.layout import wrapped
from orchestrator.kernels.preprocessor import CppFile, Edit, tokenise
from orchestrator.kernels.registrations import KernelFile
from orchestrator.kernels.steps import Step
from orchestrator.kernels.workspace import Files, Workspace
from orchestrator.ops.optimizers import VersionList


@dataclass(frozen=True)
class Extension:
    found: VersionList
    after: int
    """The version in the list that the new ones follow."""
    steps: list[Step]

    @property
    def span(self) -> tuple[int, int]:
        found = self.found
        return found.spans[found.versions.index(self.after) if found.form == "rows" else 0]


@dataclass(frozen=True)
class ListEdits:
    extensions: list[Extension] = field(default_factory=list)
    left: list[tuple[Step, str]] = field(default_factory=list)
    """Why a list stays as it is. That optimizer then passes the op by, which is slower but never wrong."""

    def paths(self, step: Step) -> set[str]:
        return {extension.found.path for extension in self.extensions if step in extension.steps}

    def notes(self, step: Step) -> list[str]:
        return list(dict.fromkeys(note for each, note in self.left if each == step))


def plan_lists(workspace: Workspace, lists: Sequence[VersionList], steps: Sequence[Step]) -> ListEdits:
    """`steps` are in the order of their versions, and one may lead on from another."""
    edits = ListEdits()
    for found in lists:
        by_last = {version: Extension(found, version, []) for version in found.versions}
        for step in steps:
            is_the_op = (step.domain, step.name) == (found.domain, found.name)
            if not is_the_op or step.previous not in by_last or step.version in found.versions:
                continue
            if note := _obstacle(workspace, found, lists, step):
                edits.left.append((step, note))
            else:
                by_last[step.version] = by_last.pop(step.previous)
                by_last[step.version].steps.append(step)
        edits.extensions.extend(extension for extension in by_last.values() if extension.steps)
    return edits


def _obstacle(
    workspace: Workspace, found: VersionList, lists: Iterable[VersionList], step: Step
) -> str | None:
    if found.form == "shared":
        return f"The version list at {found.location} serves other ops too, so it still lacks {step.version}."
    if found.form != "list":  # only a plain list lets the op into code that it did not reach before
        return None
    file = workspace.read([found.path])[found.path]
    beside = [each for each in lists if each.path == file.path]
    known = {workspace.offset(file.path, each.spans[0][0]) for each in beside}
    if fork := optimizer_fork(step, file, known):
        fault = f"{fork.location} tests `{fork.written}`, which turns out otherwise at {step.version}"
    elif branch := _forgotten_branch(found, beside, step):
        fault = f"The branch at {branch.location} stops at version {max(branch.versions)}"
    else:
        return None
    return f"{fault}, so that file's version lists still lack {step.version}."


def _forgotten_branch(found: VersionList, beside: Iterable[VersionList], step: Step) -> VersionList | None:
    """One that handles what a later version brought, and that nobody extended when `found` was."""
    op = found.domain, found.name
    branches = [each for each in beside if each.form == "branch" and (each.domain, each.name) == op]
    newest = max(branches, key=lambda each: max(each.versions), default=None)
    if newest and min(found.versions) < min(newest.versions) and max(newest.versions) < step.previous:
        return newest
    return None


def extended(workspace: Workspace, wanted: Sequence[Extension], width: int) -> Files:
    files = workspace.read(extension.found.path for extension in wanted)
    # From the end of each file, so that the offsets which are still needed stay as they are.
    for extension in sorted(wanted, key=lambda each: (each.span, each.after), reverse=True):
        path = extension.found.path
        start = workspace.offset(path, extension.span[0])
        if extension.found.form == "rows":
            files[path] = files[path].edited([_more_rows(files[path], start, extension)])
        else:
            files[path] = files[path].edited([_more_numbers(files[path], start, extension)])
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
    return Edit(end, end, "".join(f", {step.version}" for step in extension.steps))


def _more_rows(file: CppFile, brace: int, extension: Extension) -> Edit:
    code, version_end = file.code, _version_end(file, brace, extension)
    start = brace - len(re.split(r"[^\w:]", code[brace - file.column(brace) : brace])[-1])
    end = code.index("}", version_end) + 1
    before, after = file.text[start : version_end - len(str(extension.after))], file.text[version_end:end]
    indent = file.indentation(start)
    starts_its_line = len(indent) == file.column(start)
    gap = f"\n{indent}" if starts_its_line else " "
    rows = [f"{gap}{before}{step.version}{after}" for step in extension.steps]
    line_end = file.line_end(end)
    if starts_its_line and code[end:line_end].strip() == ",":
        return Edit(line_end, line_end, "".join(f"{row}," for row in rows))
    return Edit(end, end, "".join(f",{row}" for row in rows))
