"""A group's title: what kind of failure it is, and the error's own words. No id depends on it."""

import re
from collections.abc import Sequence

from orchestrator.failure_kinds import Category
from orchestrator.triage import symptoms
from orchestrator.triage.failures import NO_REASON, generalised
from orchestrator.triage.line_kinds import Kind, kind_of_text
from orchestrator.triage.model import Failure
from orchestrator.words import clip, clip_middle

_LONGEST_NAME = 80
_LONGEST_WORDS = 150
_LINES_UNDER_A_HEADING = 4

_PREFIX = re.compile(
    r"""
    [^\w'"`\u2018(\[<./$@-]+                                      # bullets and marks
    |\[[^\]]{1,30}\]:?\ |[EF]\d{4}\ [^\]]{1,80}\]\ |[\d:.,/-]{8,}\  # a logger's level, name and time
    |npm\ (?:ERR!|error)\ |(?:ERROR|FATAL|E|error)\ +(?![A-Z]+\d)
    |(?i:(?:fatal\ )?error|fatal|warning|e|stderr|caused\ by|(?:ba)?sh(?::\ (?:line\ )?\d+)?)\ ?:\ +
    """,
    re.VERBOSE,
)
_LONG_NAME = re.compile(r"(?<!\S)(\S{12})\S{8,}(\S{24})")
_ONLY_THAT_IT_FAILED = re.compile(r"(?i)(?:\w+: )?(?:[^\s:]+ ){,6}(?:failed|unsuccessful)[.!]?")
_SHORTER = (
    (re.compile(r" -> \[Help \d\]| \[[^\[\]]*proj\]"), ""),
    (re.compile(r"\bhttps?://([^/\s]+)/\S+/(?=[\w.-])"), r"\1/.../"),
    (re.compile(r"\b[A-Za-z]:[\\/](?:[\w.()+~-]+(?: [\w.()+~-]+){0,3}\\+|[\w.+~-]+/)+(?=[\w.])"), ""),
    (re.compile(r"(?:file://|(?<![\w:/.)>*-]))(?:~|\.\.?)?(?:/[\w.+~@-]+)+/(?=[\w.])"), ""),
    (re.compile(r"(?<![\w:/\\.-])(?:[\w.+-]+[/\\]){3,}(?=[\w+-]+\.[A-Za-z])"), ""),
    (re.compile(r"\b(?:[a-z_]\w*\.)+(?=[A-Z]\w*(?:Error|Exception|Timeout)\b)"), ""),
    (re.compile(r"\b([0-9a-f]{10})[0-9a-f]{22,}\b"), r"\1"),
)


def title_for(label: str, lead: Failure, failures: Sequence[Failure]) -> str:
    """In `label`, `{}` stands for the op, test or package. What stands in brackets needs it."""
    subject = _subject(lead)
    start = re.sub(r"\[(.*)\]", r"\1" if subject else "", label).replace("{}", subject)
    if subject and (lead.category is Category.UNSUPPORTED_OPSET or _is_about_an_op(lead)):
        return start  # each runner words these differently, and none says more
    words = _words_of(lead)
    if not label:
        start = _place(lead, failures)
    elif subject not in f"{start} {lead.message}":
        words = f"{words} ({subject})".lstrip()
    return ": ".join(filter(None, (start, words))) or lead.message


def own_words(message: str) -> str:
    """Without folders, and without what loggers and wrappers put in front."""
    for pattern, replacement in _SHORTER:
        message = pattern.sub(replacement, message)
    while (prefix := _PREFIX.match(message)) and prefix.end() < len(message):
        message = message[prefix.end() :]
    # Advice follows an error, but so may its reason.
    first, *later = re.split(r"(?<=\w\w\.) (?=[A-Z])", message)
    while later and len(" ".join([first, *later])) > _LONGEST_WORDS and not _complains(later[-1]):
        later.pop()
    return _fitted(" ".join([first, *later])).rstrip(":")


def _fitted(text: str) -> str:
    """Long names give way first, and then the middle."""
    if len(text) > _LONGEST_WORDS:
        text = _LONG_NAME.sub(r"\1...\2", text)
    return clip_middle(text, _LONGEST_WORDS)


def _complains(sentence: str) -> bool:
    return kind_of_text(sentence) >= Kind.COMPLAINT


def _is_about_an_op(lead: Failure) -> bool:
    is_of_a_model = lead.category in symptoms.ABOUT_A_MODEL or lead.rule == symptoms.WRONG_TYPE.rule
    return is_of_a_model and bool(lead.op)


def _subject(lead: Failure) -> str:
    is_the_message = lead.signature == generalised(lead.message)
    return "" if is_the_message else clip(lead.signature or lead.op or lead.test or "", _LONGEST_NAME)


def _place(lead: Failure, failures: Sequence[Failure]) -> str:
    """The test if it is the only one, or the step if no tool's error was recognised in it."""
    if len({failure.test for failure in failures}) > 1:
        return lead.op or ""
    step = lead.step.rpartition(" / ")[2] if lead.rule == symptoms.EXIT_CODE.rule else ""
    return clip(lead.test or step, _LONGEST_NAME)


def _words_of(lead: Failure) -> str:
    """Those of the message, and of the excerpt where the message leaves the reason to other lines."""
    if lead.message == NO_REASON:
        return ""
    lines = [" ".join(line.split()) for line in lead.excerpt.splitlines()]
    start = lead.message[:_LONGEST_NAME]
    place = next((at for at, line in enumerate(lines) if start in line), None)
    if place is None:
        return own_words(lead.message)
    if lead.message.endswith("..."):
        return own_words(start + lines[place].partition(start)[2])
    if lead.message.endswith(":"):
        under = lines[place + 1 :][:_LINES_UNDER_A_HEADING]
        return own_words(
            " ".join([lead.message, *(line for line in under if kind_of_text(line) > Kind.ECHO)])
        )
    words = own_words(lead.message)
    errors = [own_words(line) for line in lines if kind_of_text(line) is Kind.ERROR]
    reasons = [error for error in errors if not _ONLY_THAT_IT_FAILED.fullmatch(error)]
    if reasons and _ONLY_THAT_IT_FAILED.fullmatch(words):
        return _fitted(f"{words.rstrip('.!')}, after {reasons[-1]}")
    return words
