"""The commits that record who decided what, and why. They are the only record, so every clone agrees."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from orchestrator.branch import Commit, trailers
from orchestrator.branch.commits import DECIDE, DECIDED_TRAILER
from orchestrator.branch.records import as_trailer, reverted_among
from orchestrator.values import Value
from orchestrator.words import counted

ACCEPTED_TRAILER = "Onnx-Accepted"
UNACCEPTED_TRAILER = "Onnx-Unaccepted"

_Record = TypeVar("_Record", bound=Value)


class Decided(Value):
    id: str
    choice: str
    by: str
    why: str


class FailureGroup(Value):
    """The failures of one cause in one pipeline."""

    id: str
    pipeline: str
    key: str
    """The pipeline's, which outlasts a change of its name."""
    title: str
    failures: tuple[str, ...]
    """A digest of each. A failure that is not among them is another one."""


class Acceptance(FailureGroup):
    by: str
    why: str
    at: str
    """The commit that it was decided on, which tells it from a later one with the same id."""

    @property
    def name(self) -> str:
        return f"{self.id} {self.at}"


def standing(commits: Sequence[Commit]) -> list[Commit]:
    """Without those that were reverted. Both lists are oldest first."""
    reverted = reverted_among([(commit.id, commit.message) for commit in reversed(commits)])
    return [commit for commit in commits if commit.id not in reverted]


def acceptances_in(commits: Sequence[Commit], release: str) -> list[Acceptance]:
    """Those that were not taken back. The order does not matter, since a squash may turn it round."""
    own = [commit for commit in standing(commits) if commit.is_by(DECIDE, release)]
    undone = {name for commit in own for name in commit.values(UNACCEPTED_TRAILER)}
    found = {record.name: record for commit in own for record in _read(commit, ACCEPTED_TRAILER, Acceptance)}
    return [acceptance for name, acceptance in found.items() if name not in undone]


def decided_in(commit: Commit) -> list[Decided]:
    return list(_read(commit, DECIDED_TRAILER, Decided))


def _read(commit: Commit, trailer: str, kind: type[_Record]) -> Iterator[_Record]:
    for value in commit.values(trailer):
        with suppress(ValueError):  # damaged by hand, so it is open again
            yield kind.model_validate_json(value)


def with_decisions(message: str, decisions: Iterable[Decided]) -> str:
    """`message` ends with the tool's trailers."""
    return _with_lines(message, [as_trailer(DECIDED_TRAILER, decided) for decided in decisions])


def accepting_message(acceptances: Sequence[Acceptance], release: str, onnx_commit: str) -> str:
    subject = f"Accept {counted(len(acceptances), 'failure')} for ONNX {release}"
    body = "The merge does not wait for these. Any other failure in the same pipeline still holds it."
    lines = [as_trailer(ACCEPTED_TRAILER, acceptance) for acceptance in acceptances]
    return _with_lines(message_of(subject, body, release, onnx_commit), lines)


def unaccepting_message(acceptances: Sequence[Acceptance], release: str, onnx_commit: str) -> str:
    subject = f"Stop accepting {counted(len(acceptances), 'failure')} for ONNX {release}"
    lines = [f"{UNACCEPTED_TRAILER}: {acceptance.name}" for acceptance in acceptances]
    return _with_lines(message_of(subject, "The merge waits for these again.", release, onnx_commit), lines)


def message_of(subject: str, body: str, release: str, onnx_commit: str) -> str:
    text = textwrap.fill(body, 72, break_on_hyphens=False, break_long_words=False)
    return f"{subject}\n\n{text}\n\n{trailers(DECIDE, release, onnx_commit)}"


def _with_lines(message: str, lines: Sequence[str]) -> str:
    return "\n".join([message.rstrip(), *lines, ""])
