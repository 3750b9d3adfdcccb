"""Drafts every file of a playbook's `[generate]` table. Nothing here changes the checkout."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import get_args

from orchestrator.cpp.registrations import KernelFile
from orchestrator.cpp.workspace import Workspace
from orchestrator.errors import UsageError
from orchestrator.generate import backend_tests, kernel_doc, op_list, resolver, running, webgl
from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.revisions import History, Revision, clause
from orchestrator.generate.rules import FileRule, GenerateRules, Kind

_GENERATORS: Mapping[Kind, Callable[[History, str, FileRule], Draft]] = {
    "op-list": op_list.draft,
    "resolver-array": resolver.draft,
    "kernel-doc": kernel_doc.draft,
    "webgl-table": webgl.draft,
    "script": running.draft_printed_file,
    "test-names": backend_tests.draft,
}
_FROM_DOCS = ("op-list", "resolver-array", "kernel-doc", "webgl-table")


@dataclass(frozen=True)
class FileDraft:
    name: str
    rule: FileRule
    path: str
    draft: Draft
    content: bytes | None
    """In the file's own encoding and line ends. `None` if it does not change."""


def draft_files(history: History, rules: GenerateRules) -> Iterator[FileDraft]:
    """Each sees the files before it as they will be. One that fails does not hold up the others."""
    for name, rule in sorted(rules.files.items(), key=lambda item: get_args(Kind).index(item[1].kind)):
        for path in history.tip.snapshot.glob(*rule.files):
            workspace = Workspace(history.tip.snapshot)
            try:
                workspace.read([path])
                draft = _GENERATORS[rule.kind](history, path, rule)
                if rule.kind in _FROM_DOCS and (stale := history.stale_docs):
                    draft = replace(
                        draft, left=(*draft.left, f"it may be stale, because {stale.describe(4)}")
                    )
                content = workspace.encoded({path: KernelFile(path, draft.text)}).get(path)
            except (CannotGenerate, UsageError) as error:
                draft, content = Draft("", left=(clause(error),)), None
            if content is not None:
                history.tip = Revision(history, history.tip.snapshot.with_changes({path: content}))
            yield FileDraft(name, rule, path, draft, content)
