"""The commits that record deferrals. They are the only record, so every clone reads the same."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import suppress

from orchestrator.branch.commits import STEP_TRAILER, commits_mentioning, trailers
from orchestrator.branch.records import REVERTS, as_trailer, reverted_among, subject_of
from orchestrator.branch.tips import IntegrationBranch
from orchestrator.git import Repository
from orchestrator.upstream.refs import OnnxCommit
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, op_label
from orchestrator.values import Value
from orchestrator.words import counted, series

STEP = "defer"
DEFERRED_TRAILER = "Onnx-Deferred"
UNDONE_TRAILER = "Onnx-Undeferred"

_SQUASHED_BY_GIT = re.compile(r"^commit [0-9a-f]{40,}\n(?:\S.*\n)+\n", re.MULTILINE)
_SQUASHED_BY_GITHUB = re.compile(r"\n\n\* ")


class Deferral(Value):
    name: str
    version: int
    domain: str = DEFAULT_DOMAIN
    providers: tuple[str, ...] = ()
    """Those whose kernel work is put off. Empty if there is a kernel, which lacks types that tests need."""
    optimizers: bool = False
    """All that is put off is to add the version to the optimizers' lists."""
    regression: bool = False
    """Models that loaded before will not: those with this op, or with one of `also_stops`."""
    also_stops: tuple[str, ...] = ()
    """Labels of the regressions that are deferred with it, since their function bodies need it."""
    why: str

    @property
    def label(self) -> str:
        return op_label(self.domain, self.name, self.version)


def read_deferrals(message: str) -> list[Deferral]:
    """Those that a message makes and does not take back. A squashed one holds many, perhaps indented."""
    found: dict[str, Deferral] = {}
    for key, value in _trailers_in(message):
        if key == UNDONE_TRAILER:
            found.pop(value, None)
        else:
            with suppress(ValueError):  # damaged by hand, so its op is open again
                deferral = Deferral.model_validate_json(value)
                found[deferral.label] = deferral
    return list(found.values())


def _trailers_in(message: str) -> list[tuple[str, str]]:
    return re.findall(rf"^[ \t]*({DEFERRED_TRAILER}|{UNDONE_TRAILER}): (.*\S)", message, re.MULTILINE)


def deferrals_on(branch: IntegrationBranch, tip: str) -> list[Deferral]:
    """Oldest first, without those that were undone or reverted."""
    commits = [commit for commit in branch.tool_commits(tip) if _trailers_in(commit.message)]
    if not commits:
        return []
    reverted = reverted_among([(commit.id, commit.message) for commit in reversed(branch.commits(tip))])
    return read_deferrals("\n".join(commit.message for commit in commits if commit.id not in reverted))


def deferrals_by_release(repository: Repository, tips: Sequence[str]) -> dict[str, list[Deferral]]:
    """Those in the whole history, which includes merged integrations. None was undone or reverted."""
    messages: dict[str, list[str]] = {}
    for message in standing_messages(repository, tips):
        if found := re.search(rf"{STEP_TRAILER}: {STEP} (\S+)", message):
            messages.setdefault(found[1], []).append(message)
    return {release: read_deferrals("\n".join(texts)) for release, texts in messages.items()}


def standing_messages(repository: Repository, tips: Sequence[str]) -> list[str]:
    """All in the history that defer or undo and were not reverted, oldest first."""
    found = commits_mentioning(repository, [REVERTS, f"{DEFERRED_TRAILER}: ", f"{UNDONE_TRAILER}: "], tips)
    commits = [(commit.id, _without_reverted_parts(commit.message)) for commit in reversed(found)]
    reverted = reverted_among(commits)
    return [message for id_, message in reversed(commits) if id_ not in reverted and _trailers_in(message)]


def _without_reverted_parts(message: str) -> str:
    """git lists the messages in a squash newest first, and GitHub oldest first."""
    texts = _SQUASHED_BY_GIT.split(message)[1:] or _SQUASHED_BY_GITHUB.split(message)[::-1]
    if texts == [message] or not _trailers_in(message):
        return message
    parts = [(f"part {number}", textwrap.dedent(text)) for number, text in enumerate(texts)]
    reverted = reverted_among(parts)
    kept = [text for id_, text in reversed(parts) if id_ not in reverted and _trailers_in(text)]
    return "\n\n".join([subject_of(message), *kept])


def deferring_message(
    deferrals: Sequence[Deferral], regressions: Sequence[str], skips: int, release: str, onnx: OnnxCommit
) -> str:
    body = ["The merge goes ahead without this work, for the reason given below."]
    if regressions:
        body.append(f"Models that use {series(regressions)} will not load, though the version before did.")
    if skips:
        body.append(f"Skip {counted(skips, 'node test')} that cannot run without it.")
    subject = f"Defer {series([deferral.label for deferral in deferrals], 3)} for ONNX {release}"
    records = [as_trailer(DEFERRED_TRAILER, deferral) for deferral in deferrals]
    return _message(subject, body, records, release, onnx)


def undoing_message(labels: Sequence[str], skips: int, release: str, onnx: OnnxCommit) -> str:
    body = ["The deferral is taken back."]
    if skips:
        body.append(f"Run {counted(skips, 'node test')} again.")
    subject = f"Stop deferring {series(labels, 3)} for ONNX {release}"
    return _message(subject, body, (f"{UNDONE_TRAILER}: {label}" for label in labels), release, onnx)


def _message(subject: str, body: Iterable[str], own: Iterable[str], release: str, onnx: OnnxCommit) -> str:
    text = textwrap.fill(" ".join(body), 72, break_on_hyphens=False)
    own_trailers = "".join(f"{line}\n" for line in own)
    return f"{subject}\n\n{text}\n\n{trailers(STEP, release, onnx.commit)}{own_trailers}"
