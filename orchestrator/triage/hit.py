"""A hit is a possible failure that a reader found in a log. `filtering` decides whether it counts."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from orchestrator.redaction import redact
from orchestrator.triage.log import Line
from orchestrator.triage.symptoms import UNEXPLAINED, Symptom, diagnose_test
from orchestrator.words import clip_middle

_KEPT_LINES = 80
_KEPT_OF_A_LINE = 1500
_KEPT_CHARACTERS = 16_000
# A stack frame, or the source that a JavaScript runner quotes.
FRAME = re.compile(r"\s+(?:at \S|\.\.\. \d+ (?:more|common)|\u276f |>? *\d* ?\|)")


class Weight(IntEnum):
    NOISE = 0
    """Lines that only look like a failure. Reporting them keeps other readers off them."""
    EXIT = 1
    """"Exit code 1". It counts only if its step shows nothing else."""
    KNOCK_ON = 2
    """"Build stopped". It counts only if its step shows no cause."""
    CAUSE = 3
    """A tool's error. It counts unless the step recovered."""
    RESULT = 4
    """A failed test, or the service's own error. It always counts."""


@dataclass(frozen=True, slots=True)
class Hit:
    weight: Weight
    symptom: Symptom = UNEXPLAINED
    text: str = ""
    """Its lines in the log."""
    test: str | None = None
    """As the runner prints it."""
    suite: str = ""
    """The class or file of a Python test."""
    start: int = 0
    end: int = 0
    """The search goes on from here."""
    stream: str = ""
    summary_of: tuple[int, int, str] | None = None
    """A start, an end and a stream. It counts only if nothing else was found in that part of the log."""
    reader: str = ""
    op: str | None = None
    """Where the source names it. It is used if the test's name does not tell."""
    excerpt: str = ""
    """Shown in place of `text`, which is what rules and known failures see."""


class Reader(NamedTuple):
    name: str
    trigger: str
    """An RE2 pattern for the lines worth a look, which should be rare in passing logs. It sees raw bytes, so
    it must not span a place where colours change."""
    read: Callable[[Line], Iterable[Hit]]


def joined(lines: Sequence[str]) -> str:
    """The lines that are not blank, and of very many the first and the last."""
    kept = [line for line in lines if line.strip()]
    if len(kept) > _KEPT_LINES:
        kept[_KEPT_LINES * 3 // 4 : -_KEPT_LINES // 4] = ["..."]
    # Masked before each cut, since half a secret no longer looks like one.
    kept = [
        clip_middle(redact(line), _KEPT_OF_A_LINE) if len(line) > _KEPT_OF_A_LINE else line for line in kept
    ]
    text = "\n".join(kept)
    return redact(text)[:_KEPT_CHARACTERS] if len(text) > _KEPT_CHARACTERS else text


def at(
    line: Line,
    weight: Weight,
    symptom: Symptom = UNEXPLAINED,
    shown: Sequence[Line] = (),
    test: str | None = None,
) -> Hit:
    """A hit at one line, which it shows unless others are given."""
    text = joined([other.text for other in shown or (line,)])
    return Hit(weight, symptom, text, test, start=line.start, end=line.end)


def reported_test(test: str | None, heading: Line, body: Sequence[Line]) -> Hit:
    """A failed test, from the line that names it and the error under that line."""
    message = [line.text.strip() for line in body if not FRAME.match(line.text)]
    return failed_test(test, message, (heading.start, max(line.end for line in (heading, *body))))


def failed_test(
    test: str | None,
    lines: Sequence[str],
    span: tuple[int, int] = (0, 0),
    *,
    suite: str = "",
    stack: Sequence[str] = (),
    output: Sequence[str] = (),
) -> Hit:
    """`lines` say why it failed. What it printed on the way is used only if they do not."""
    text = joined(lines)
    symptom = diagnose_test(text, joined(stack))
    if not symptom.explains:
        errors = joined([line for line in output if "[E:onnxruntime" in line or "error:" in line][-5:])
        if (logged := diagnose_test(errors)).is_about_a_model:
            symptom, text = logged, f"{errors}\n{text}"
    return Hit(Weight.RESULT, symptom, text, test, suite, *span)
