"""Turns hits into failures: named, redacted, clipped and deduplicated."""

import re
from collections.abc import Iterable, Sequence

from orchestrator.failure_kinds import Category
from orchestrator.playbook.failures import KnownFailure
from orchestrator.redaction import printable
from orchestrator.triage import symptoms
from orchestrator.triage.hit import Hit
from orchestrator.triage.model import Failure
from orchestrator.triage.names import Names
from orchestrator.triage.numbers import numbers_in
from orchestrator.words import clip, clip_middle

NO_REASON = "Failed, and nothing says why."

_EXCERPT_LINES = 14
_CHOSEN_LINES = 50
_LINE_WIDTH = 240

_PREAMBLE = re.compile(
    r"^.*(?::\d+|unknown file): Failure$|^\S+:\d+$|^[\w.]*Error:$|^Failed$|^thread .*panicked at \S+:$"
)
_BOILERPLATE = re.compile(
    r"\S+\.(?:h|cc):\d+ .*? was false\. (?=\w)"
    r"|^onnxruntime\.capi\.\S+ (?:\[ONNXRuntimeError\] : \d+ : )?"
    r"|^[\d-]+ [\d:.,]+ (?:\[\w:[^\]]*\] |\S+ \[\w+\] - )"
)
_VARIABLE = re.compile(r"\S*[/\\]|\b0x\w+|\b[0-9a-f]{7,}\b|\d+(?:\.\d+)*")
_FOLDERS = re.compile(r"(?<![\w:/.\\-])(?:[A-Z]:)?(?:[/\\][\w.+~-]+){3,}(?=(?:[/\\][\w.+-]+){2})")
_GENERIC = re.compile(r"(?i)assert|^expected|^value of|^failed")


def to_failure(found: Hit, names: Names, known: Sequence[KnownFailure] = ()) -> Failure:
    symptom, text = found.symptom, printable(found.text)
    test, op = None, None
    if found.test:
        test, op = names.identify(found.test, found.suite, ran_a_model=symptom.is_about_a_model)
        test, op = _clipped(printable(test)), op or (found.op and printable(found.op))
    subject = symptom.subject and _clipped(printable(symptom.subject))
    if symptom.category is Category.MISSING_KERNEL:
        op = subject or op
    message = _message(found, text)
    failure = Failure(
        test=test,
        op=op,
        category=symptom.category,
        transient=symptom.transient,
        message=message,
        numbers=numbers_in(text),
        excerpt=_excerpt(printable(found.excerpt), message, _CHOSEN_LINES)
        if found.excerpt
        else _excerpt(text, message, _EXCERPT_LINES),
        reader=found.reader,
        suite=_suite(found),
        rule=symptom.rule,
        signature=_signature(symptom, subject, test, op, message),
    )
    searched = f"{printable(found.test or '')}\n{text}" if known else ""
    return next((_as_known(failure, entry) for entry in known if entry.matches(searched)), failure)


def deduplicate(failures: Iterable[Failure]) -> list[Failure]:
    """A test is named by its section, by the summary and by the result file. The most detailed is kept."""
    kept: dict[tuple[str, ...], Failure] = {}
    for failure in failures:
        key = (failure.test, failure.category) if failure.test else ("", failure.rule, failure.signature)
        if key not in kept or _detail(failure) > _detail(kept[key]):
            kept[key] = failure
    explained = {failure.test for failure in kept.values() if failure.test and _explains(failure)}
    return [failure for failure in kept.values() if _explains(failure) or failure.test not in explained]


def generalised(text: str) -> str:
    """Without what differs between two runs: folders, addresses, hashes and numbers."""
    return " ".join(_VARIABLE.sub("#", text).split())


def _suite(found: Hit) -> str:
    """Each of unittest's scripts is a process of its own, and the first that fails may end the step."""
    if found.reader != "unittest":
        return ""
    return _clipped(printable(found.suite.removesuffix(f".{found.test}").rpartition(".")[2]))


def _explains(failure: Failure) -> bool:
    return failure.category is not Category.UNKNOWN or bool(failure.known)


def _detail(failure: Failure) -> tuple[bool, bool, bool]:
    return bool(failure.cause), bool(failure.known), bool(failure.excerpt)


def _message(found: Hit, text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if not _PREAMBLE.match(line.strip())]
    message = printable(found.symptom.message)
    message = " ".join(_BOILERPLATE.sub("", (message or next(iter(lines), "")).strip()).split())
    if len(message) > _LINE_WIDTH and (full_stop := message.rfind(". ", _LINE_WIDTH // 3, _LINE_WIDTH)) > 0:
        return message[: full_stop + 1]
    return _clipped(message) or NO_REASON


def _excerpt(text: str, message: str, most: int) -> str:
    lines = [_shortened(line) for line in text.splitlines()]
    if len(lines) > most:
        lines[most:] = ["..."]
    if lines and message[:40] not in " ".join(" ".join(lines).split()) and message[:40] in text:
        lines.append(message)
    return "\n".join(lines)


def _shortened(line: str) -> str:
    """Long paths give way first."""
    return clip_middle(_FOLDERS.sub("...", line), 2 * _LINE_WIDTH) if len(line) > _LINE_WIDTH else line


def _clipped(line: str) -> str:
    return clip(line, _LINE_WIDTH)


def _signature(
    symptom: symptoms.Symptom, subject: str, test: str | None, op: str | None, message: str
) -> str:
    category = symptom.category
    if category is Category.UNSUPPORTED_OPSET:
        return f"{'IR version' if symptom.rule == symptoms.NEW_IR.rule else 'opset'} {subject}".strip()
    if symptom.rule == symptoms.REGISTERED_TWICE.rule:
        return subject or "schemas"
    if category in (Category.INFRASTRUCTURE, Category.STALE_DOCS):
        return ""
    if category in (Category.BUILD_ERROR, Category.DEPENDENCY):
        return subject or generalised(message)
    if category is Category.UNKNOWN and symptom.rule != symptoms.WRONG_TYPE.rule:
        # Many tests that raise one error have one cause. Two failed assertions need not.
        is_specific = not test or not (_GENERIC.search(message) or len(message) < 20)
        return generalised(message) if is_specific else op or test or ""
    return op or test or ""


def _as_known(failure: Failure, entry: KnownFailure) -> Failure:
    return failure.model_copy(
        update={
            "known": entry.name,
            "advice": entry.advice,
            "owner": entry.owner,
            "todo": entry.todo,
            "transient": failure.transient if entry.requeue is None else entry.requeue,
        }
    )
