"""Decisions as commit messages hold them: one line of JSON each, which a revert takes back."""

import re
from collections.abc import Sequence

from orchestrator.values import Value

REVERTS = "This reverts commit "

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
# Words that make a service skip CI or close an issue, wherever in a message they stand.
_ACTS_ON_A_SERVICE = re.compile(
    r"\[(?=[^\]]{0,20}\b(?:skip|no)\b)|\*(?=\*\*NO_CI)|:(?=\s*true)"
    r"|(?:(?<=close)|(?<=close[sd])|(?<=fix)|(?<=fixe[sd])|(?<=resolve)|(?<=resolve[sd]))"
    r"[: ](?= *(?:\S*#\d|gh-\d|http))",
    re.IGNORECASE,
)


def as_trailer(key: str, record: Value) -> str:
    """JSON's escapes keep people's words whole, and stop them from acting as a trailer or a command."""

    def defused(string: re.Match[str]) -> str:
        return _ACTS_ON_A_SERVICE.sub(lambda found: f"\\u{ord(found[0]):04x}", string[0])

    return f"{key}: {_JSON_STRING.sub(defused, record.model_dump_json(exclude_defaults=True))}"


def reverted_among(commits: Sequence[tuple[str, str]]) -> set[str]:
    """`commits` are ids and messages, newest first. A revert that was itself reverted does not count."""
    reverted: set[str] = set()
    for position, (id_, message) in enumerate(commits):
        older = [(other, text) for other, text in commits[position + 1 :] if other not in reverted]
        named = [] if id_ in reverted else re.findall(rf"^{REVERTS}([0-9a-f]{{7,}})", message, re.MULTILINE)
        for prefix in named:
            # After a rebase the id is of a commit that is gone, and only the subject is left to go by.
            targets = [other for other, _ in older if other.startswith(prefix)]
            targets += [other for other, text in older if subject_of(message) in _revert_subjects(text)]
            reverted.update(targets[:1])
    return reverted


def subject_of(message: str) -> str:
    return message.partition("\n")[0].strip()


def _revert_subjects(message: str) -> tuple[str, str]:
    subject = subject_of(message)
    return f'Revert "{subject}"', f"Reapply {subject.removeprefix('Revert ')}"
