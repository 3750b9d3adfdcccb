"""A group's title: what kind of failure it is, and the error's own words. No id depends on it."""

import re
from collections.abc import Sequence
from itertools import takewhile

from orchestrator.failure_kinds import Category
from orchestrator.triage import symptoms
from orchestrator.triage.failures import NO_REASON, generalised
from orchestrator.triage.line_kinds import Kind, kind_of_text, says_why
from orchestrator.triage.model import Failure
from orchestrator.triage.run_index import says_no_cause
from orchestrator.words import clip

LONGEST_TITLE = 200

_LONGEST_NAME = 80
_LONGEST_WITH_ADVICE = 150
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
_NEEDLESS = (
    (re.compile(r" -> \[Help \d\]| \[[^\[\]]*proj\]"), ""),
    (re.compile(r"\bhttps?://([^/\s]+)/\S+/(?=[\w.-])"), r"\1/.../"),
    # Folders: on a drive, from the root, and relative. A service masks a secret part as `***`.
    (re.compile(r"\b[A-Za-z]:[\\/](?:[\w.()+~*-]+(?: [\w.()+~-]+){0,3}\\+|[\w.+~*-]+/)+(?=[\w.*])"), ""),
    (re.compile(r"(?:file://|(?<![\w:/.)>*-]))(?:~|\.\.?)?(?:/[\w.+~@*-]+)+/(?=[\w.])"), ""),
    (re.compile(r"(?<![\w:/\\.-])(?:[\w.+*-]+[/\\]){3,}(?=[\w+-]+\.[A-Za-z])"), ""),
    # An exception's package, and most of a hash.
    (re.compile(r"\b(?:[a-z_]\w*\.)+(?=[A-Z]\w*(?:Error|Exception|Timeout)\b)"), ""),
    (re.compile(r"\b([0-9a-f]{10})[0-9a-f]{22,}\b"), r"\1"),
)
# In this order, while the words are too long: a type's other name, namespaces, the middle of a long name.
_GIVES_WAY = (
    (re.compile(r" \{aka [^{}]*\}| \(aka '[^']*'\)"), ""),
    (re.compile(r"\b(?:\w+::)+|\b(?:[A-Za-z]\w*\.){2,}(?=[A-Z])"), ""),
    (re.compile(r"(?<!\S)(\S{12})\S{16,}(\S{24})"), r"\1...\2"),
)


def title_for(label: str, lead: Failure, failures: Sequence[Failure]) -> str:
    """In `label`, `{}` stands for the op, test or package. What stands in brackets needs it."""
    subject = _subject(lead)
    start = re.sub(r"\[(.*)\]", r"\1" if subject else "", label).replace("{}", subject)
    if subject and (lead.category is Category.UNSUPPORTED_OPSET or _is_about_an_op(lead)):
        return start  # each runner words these differently, and none says more
    end = f" ({subject})" if label and subject not in f"{start} {lead.message}" else ""
    start = start or _place(lead, failures)
    words = own_words(_error_of(lead), LONGEST_TITLE - len(f"{start}: {end}"))
    return ": ".join(filter(None, (start, words))) + end or lead.message


def own_words(message: str, room: int = LONGEST_TITLE) -> str:
    """Without folders, without what loggers and wrappers put in front, and without advice."""
    for pattern, replacement in _NEEDLESS:
        message = pattern.sub(replacement, message)
    sentences = re.split(r"(?<=\w\w\.) (?=[A-Z])", _without_prefixes(message))
    # Advice follows an error, but so may its reason.
    while len(" ".join(sentences)) > _LONGEST_WITH_ADVICE and len(sentences) > 1:
        if kind_of_text(sentences[-1]) >= Kind.COMPLAINT:
            break
        sentences.pop()
    return _fitted(" ".join(sentences).rstrip(":"), room)


def _without_prefixes(line: str) -> str:
    while (prefix := _PREFIX.match(line)) and prefix.end() < len(line):
        line = line[prefix.end() :]
    return line


def _fitted(text: str, room: int) -> str:
    """Whole words go last, and from the middle, because a long line often ends on its reason."""
    for pattern, replacement in _GIVES_WAY:
        if len(text) > room:
            text = pattern.sub(replacement, text)
    if len(text) <= room:
        return text
    tail = text[-(room // 3) :].partition(" ")[2]
    head = text[: room - len(f" ... {tail}")].rpartition(" ")[0]
    return f"{head} ... {tail}".strip()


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


def _error_of(lead: Failure) -> str:
    """The whole message, and where it leaves the reason to them, the lines that follow it."""
    message = lead.message
    if message == NO_REASON:
        return ""
    lines = [" ".join(line.split()) for line in lead.excerpt.splitlines()]
    kept = message.removesuffix("...")
    place = next((index for index, line in enumerate(lines) if kept[-40:] in line), -1)
    if kept != message and place >= 0:
        return kept + lines[place].partition(kept[-40:])[2]
    # Of a step that no reader explains, the message is the best line already.
    if says_no_cause(lead) or (says_why(message) and not message.endswith(":")):
        return message
    following = list(takewhile(lambda line: line not in ("...", message), lines[place + 1 :]))
    errors = [line for line in following if kind_of_text(line) is Kind.ERROR and says_why(line)]
    said = [
        line for line in map(_without_prefixes, errors[:1] or following) if kind_of_text(line) > Kind.ECHO
    ]
    return " ".join([message, *said[:_LINES_UNDER_A_HEADING]])
