"""Adds an op's new version to the optimizer and layout lists that hold its previous one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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
    def is_shared(self) -> bool:
        """A named list that other ops use too cannot be changed for one of them."""
        return self.found.form == "shared"

    @property
    def span(self) -> tuple[int, int]:
        found = self.found
        return found.spans[found.versions.index(self.after) if found.form == "rows" else 0]


def extensions(lists: Iterable[VersionList], steps: Sequence[Step]) -> Iterator[Extension]:
    """`steps` are in the order of their versions, and one may lead on from another."""
    for found in lists:
        by_last = {version: Extension(found, version, []) for version in found.versions}
        for step in steps:
            is_the_op = (step.domain, step.name) == (found.domain, found.name)
            if is_the_op and step.previous in by_last and step.version not in found.versions:
                by_last[step.version] = by_last.pop(step.previous)
                by_last[step.version].steps.append(step)
        yield from (extension for extension in by_last.values() if extension.steps)


def extended(workspace: Workspace, all_lists: Iterable[Extension], width: int) -> Files:
    wanted = [extension for extension in all_lists if not extension.is_shared]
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
    rows = [f"\n{file.indentation(start)}{before}{step.version}{after}" for step in extension.steps]
    line_end = file.line_end(end)
    if code[end:line_end].strip() == ",":
        return Edit(line_end, line_end, "".join(f"{row}," for row in rows))
    return Edit(end, end, "".join(f",{row}" for row in rows))
