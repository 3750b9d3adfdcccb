"""A person's choices, as typed on the command line or saved in the sheet. Pure."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from orchestrator.decide.model import COMMAND, Choice, Decision
from orchestrator.defer.request import checked_reason
from orchestrator.errors import UsageError, did_you_mean
from orchestrator.redaction import printable
from orchestrator.words import clip, counted, shortened

LEAVE_OPEN = "open"

_PROBLEM = "#! "
_WIDTH = 100
_MOST_PROBLEMS = 10
_HELP = """\
#
# Each line is: CHOICE ID [your reason]. Suggestions are filled in. Save and close to commit them.
#
#   reuse    register the old kernel for the new version
#   defer    merge without the op, and skip its tests
#   onnx, patch, both
#            where they conflict, keep onnx's lines, the patch's, or both
#   skip     skip the tests            unskip   run them again
#   accept   merge in spite of this failure. It needs a reason.
#   open     decide later, as when you delete the line
#
# With every line deleted, nothing is changed.
"""


@dataclass(frozen=True)
class Answer:
    decision: Decision
    choice: Choice
    why: str = ""


class MistypedError(UsageError):
    def __init__(self, problems: Sequence[str], next_step: str) -> None:
        super().__init__("\n".join(shortened(problems, _MOST_PROBLEMS)), next_step)
        self.problems = problems


def from_arguments(typed: Sequence[str], why: str, decisions: Sequence[Decision]) -> list[Answer]:
    entries = []
    for word in typed:
        id_, _, choice = word.partition("=")
        entries.append(_Entry("", id_.strip(), choice.strip(), why))
    return _checked(entries, decisions, f"Nothing was changed. `{COMMAND}` lists the ids and their choices.")


def from_sheet(text: str, decisions: Sequence[Decision], why: str = "") -> list[Answer]:
    """`why` is for the lines that give no reason."""
    entries = [replace(entry, why=entry.why or why) for entry in _entries_in(text)]
    return _checked(entries, decisions, f"Nothing was changed. `{COMMAND}` opens your sheet again.")


def suggestions(decisions: Iterable[Decision], why: str) -> list[Answer]:
    """A failure is accepted only with a person's reason."""
    return [
        Answer(decision, decision.suggested, why)
        for decision in decisions
        if decision.suggested and (why or decision.suggested is not Choice.ACCEPT)
    ]


def reason_from(typed: str) -> str:
    """Empty for one without a word in it."""
    reason = checked_reason(typed)
    return reason if any(map(str.isalnum, reason)) else ""


def sheet_text(release: str, decisions: Sequence[Decision], why: str = "") -> str:
    chosen = {answer.decision.id: answer.choice for answer in suggestions(decisions, why)}
    entries = [_entry_text(decision, chosen.get(decision.id, LEAVE_OPEN)) for decision in decisions]
    return "\n".join([f"# {counted(len(decisions), 'decision')} for ONNX {release}\n{_HELP}", *entries])


def offered_again(kept: str, decisions: Sequence[Decision]) -> str:
    """The person's own text, with what is wrong or outdated on top, and the decisions that it lacks below."""
    own = "".join(f"{line}\n" for line in _lines(kept.rstrip()) if not line.startswith(_PROBLEM))
    named = {entry.id.casefold() for entry in _entries_in(own)}
    added = [
        _entry_text(decision, LEAVE_OPEN) for decision in decisions if decision.id.casefold() not in named
    ]
    problems: list[str] = []
    try:
        from_sheet(own, decisions)
    except MistypedError as error:
        problems += error.problems
    for decision in decisions:
        # A line may hold a suggestion from before a new candidate or a new run.
        if decision.id.casefold() in named and _comments(decision) not in own:
            problems.append(f"Check your line for {decision.id}. This is its evidence now:")
            problems += [line.removeprefix("# ") for line in _comments(decision).splitlines()]
    return "".join(f"{_PROBLEM}{problem}\n" for problem in problems) + "\n".join([own, *added])


def is_emptied(text: str) -> bool:
    return not any(_entries_in(text))


@dataclass(frozen=True)
class _Entry:
    line: str
    """As it stands in the sheet. Empty for an argument."""
    id: str
    choice: str
    why: str


def _lines(text: str) -> list[str]:
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _entries_in(text: str) -> Iterator[_Entry]:
    for line in map(str.strip, _lines(text)):
        if line and not line.startswith("#"):
            choice, id_, why, *_ = [*line.split(maxsplit=2), "", ""]
            yield _Entry(line, id_, choice, why)


def _entry_text(decision: Decision, choice: str) -> str:
    return f"{choice} {decision.id}\n{_comments(decision)}"


def _comments(decision: Decision) -> str:
    suggestion = f" Suggested: {decision.suggested}." if decision.suggested else " No suggestion."
    notes = [*decision.description, f"Choices: {', '.join(decision.choices)}.{suggestion}"]
    wrapper = textwrap.TextWrapper(_WIDTH, "#   ", "#   ", break_long_words=False, break_on_hyphens=False)
    return "".join(f"{line}\n" for note in notes for line in wrapper.wrap(printable(note)))


def _checked(entries: Sequence[_Entry], decisions: Sequence[Decision], advice: str) -> list[Answer]:
    """Names every mistake at once."""
    answers: dict[str, Answer] = {}
    problems = []
    left_open = [entry for entry in entries if entry.line and entry.choice.casefold() == LEAVE_OPEN]
    open_ids = {entry.id.casefold() for entry in left_open}
    for entry in entries:
        if entry in left_open:
            continue
        try:
            answer = _answer(entry, decisions)
            id_ = answer.decision.id
            first = answers.setdefault(id_, answer)
            if first.choice is not answer.choice or id_.casefold() in open_ids:
                raise UsageError(f"{id_} is given two choices.")
            reasons = dict.fromkeys(filter(None, (first.why, answer.why)))
            answers[id_] = replace(first, why="; ".join(reasons))
        except UsageError as error:
            place = f"In '{_shown(entry.line)}': " if entry.line else ""
            problems.append(f"{place}{error}")
    if problems:
        raise MistypedError(problems, advice)
    return list(answers.values())


def _answer(entry: _Entry, decisions: Sequence[Decision]) -> Answer:
    if not (entry.id and entry.choice):
        form = "CHOICE ID, and then any reason" if entry.line else f"ID=CHOICE, not '{_shown(entry.id)}'"
        raise UsageError(f"Write {form}.")
    exact = [decision for decision in decisions if decision.id == entry.id]
    found = exact or [decision for decision in decisions if decision.id.casefold() == entry.id.casefold()]
    if len(found) != 1:
        hint = did_you_mean(entry.id, [decision.id for decision in decisions], 1)
        raise UsageError(f"'{_shown(entry.id)}' is no open decision.", hint)
    [decision] = found
    if entry.choice.casefold() not in decision.choices:
        raise UsageError(
            f"{decision.id} takes {' or '.join(decision.choices)}, not '{_shown(entry.choice)}'."
        )
    answer = Answer(decision, Choice(entry.choice.casefold()), reason_from(entry.why))
    if answer.choice is Choice.ACCEPT and not answer.why:
        how = "Write it after the id." if entry.line else "Give it with --why TEXT."
        raise UsageError(f"Accepting {decision.id} needs a reason.", how)
    return answer


def _shown(typed: str) -> str:
    return clip(" ".join(printable(typed).split()), 60)
