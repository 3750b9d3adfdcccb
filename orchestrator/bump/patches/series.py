"""Finds the patches that a playbook names, and tries them in the order of the build."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.bump.patches.applying import ApplyResult, try_on
from orchestrator.bump.patches.unified import MalformedPatchError, Patch, parse
from orchestrator.bump.pins.finders import files_of, read_files
from orchestrator.bump.rules import BumpRules
from orchestrator.files import Document
from orchestrator.git import Snapshot
from orchestrator.playbook import Playbook


@dataclass(frozen=True)
class PatchFile:
    path: str
    content: bytes
    with_git: bool
    listed_in: str | None

    @cached_property
    def parsed(self) -> Patch:
        return parse(self.content)

    @cached_property
    def flaw(self) -> str | None:
        """Why the patch can apply to no source at all, as the end of a sentence."""
        try:
            is_empty = not self.parsed.diffs
        except MalformedPatchError as error:
            return str(error)
        is_refused = is_empty and self.with_git and self.listed_in
        return "is empty, which `git apply` refuses" if is_refused else None

    @property
    def onnx_paths(self) -> list[str]:
        return [] if self.flaw else self.parsed.paths

    def try_on(self, source: Snapshot) -> ApplyResult:
        if self.flaw:
            return ApplyResult({}, ())
        return try_on(source, self.parsed.diffs, with_git=self.with_git)


Series = Sequence[PatchFile]


def find_series(snapshot: Snapshot, playbook: Playbook) -> list[Series]:
    found: list[Series] = []
    seen: set[str] = set()
    rules = playbook.table(BumpRules)
    for rule in rules.patches.values():
        paths = [path for path in files_of(rule, snapshot, rules) if path not in seen]
        if rule.listed_in:
            listing = re.sub(r"#.*", "", snapshot.text(rule.listed_in) or "")
            places = {path: at.start() for path in paths if (at := re.search(_mention(path), listing))}
            paths = sorted(places, key=places.__getitem__)
        else:
            paths = [path for glob in rule.files for path in snapshot.glob(glob) if path in paths]
        contents = read_files(snapshot, paths)
        seen.update(paths)
        with_git = rule.applied_with == "git"
        found.append(
            [PatchFile(path, content, with_git, rule.listed_in) for path, content in contents.items()]
        )
    return found


def patches_in(snapshot: Snapshot, playbook: Playbook) -> dict[str, PatchFile]:
    return {patch.path: patch for series in find_series(snapshot, playbook) for patch in series}


def try_series(series: Series, onnx: Snapshot) -> Iterator[tuple[PatchFile, ApplyResult]]:
    for patch in series:
        result = patch.try_on(onnx)
        yield patch, result
        if not result.failed:
            onnx = onnx.with_changes(result.files)


def effects(
    files: Snapshot, playbook: Playbook, onnx: Snapshot
) -> dict[str, Mapping[str, bytes | None] | None]:
    """onnx's files as each of the project's patches leaves them. None for a patch that does not apply."""
    trials = (pair for series in find_series(files, playbook) for pair in try_series(series, onnx))
    return {patch.path: None if trial.failed else trial.files for patch, trial in trials}


def without_mention(listing: bytes, path: str) -> bytes:
    """The list of patches without this one. A line that held nothing else is removed too."""
    document = Document.decode(listing)
    word = rf'"?[^\s"()#]*?{_mention(path)}"?'
    text = re.sub(rf"(?m)^[ \t]*{word}[ \t]*(?:#.*|\r)?\n", "", document.text)
    return document.encode(re.sub(rf"(?m)^([^#\n]*?)[ \t]+{word}", r"\1", text))


def _mention(path: str) -> str:
    return rf"(?<![\w.-]){re.escape(posixpath.basename(path))}(?![\w.-])"
