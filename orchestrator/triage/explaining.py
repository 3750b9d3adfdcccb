"""Chooses the lines that say why a step failed, whatever tool printed them."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise, takewhile

from orchestrator.triage import symptoms
from orchestrator.triage.clean_up import clean_up_start
from orchestrator.triage.context import is_of_localhost, symptom_of
from orchestrator.triage.failures import generalised
from orchestrator.triage.hit import Hit, Weight, joined
from orchestrator.triage.line_kinds import ENDING, TESTS_FAILED, TRACED, Kind, kind_of, kind_of_text, says_why
from orchestrator.triage.log import Line, Log
from orchestrator.triage.recovery import is_of_a_download
from orchestrator.triage.steps import Step

REACH = 1500
"""Lines, back from the step's end."""

_LAST_LINES = 7
_ERRORS = 6
_LINES_OF_WORK = 3
_AROUND_A_HIT = 30
_JUST_ABOVE = 3
# A line loses one point each time that its distance from the end doubles.
_POINTS = {
    Kind.ERROR: 12,
    Kind.COMPLAINT: 7,
    Kind.PLAIN: 3,
    Kind.WARNING: 2,
    Kind.ECHO: -9,
    Kind.ROUTINE: -12,
}
_MARKED_ONLY = 9
_IN_THE_SOURCE = 4
_IN_THE_CLEAN_UP = -12
_AT_A_LINE = re.compile(r"^\W*(?:e: )?\S*\w\.[A-Za-z]\w*(?::\d+[: ]|\(\d+,\d+\))|\d:\d+ +error ")
_POINTER = re.compile(r" *--> \S+:\d")
_FRAME_OR_HINT = re.compile(r"\s+(?:at |File |\.\.\. )|\W*(?i:note|hint|help)")
# Maven, Gradle and MSBuild say that they failed before they say why, so theirs are not here.
_LAST_WORD = re.compile(
    r"^(?:ninja: build stopped|g?make(?:\[\d+\])?: \*\*\*(?!.*ignored)|FAIL\s.*\[build failed\]"
    r"|\w+: Build did NOT complete|error: could not compile)"
)
_NOT_THE_NETWORK = re.compile(r"(?i)refused|assert|expect|\btests?\b|deadline exceeded|\bEOF\b|rate limit")


@dataclass(slots=True)
class _Entry:
    line: Line
    kind: Kind
    is_in_the_source: bool = False
    """It is an error at a line of a source file."""
    points: float = 0

    def worth(self) -> int:
        if self.is_in_the_source:
            return _POINTS[Kind.ERROR] + _IN_THE_SOURCE
        # The service's mark is also put on the heading of an error.
        is_only_marked = self.kind is Kind.ERROR and kind_of_text(self.line.text) is Kind.PLAIN
        return _MARKED_ONLY if is_only_marked else _POINTS[self.kind]

    def says_why(self) -> bool:
        return self.kind >= Kind.COMPLAINT and says_why(self.line.text)


class Output:
    """The end of a step's output, and the lines around a hit in it."""

    def __init__(self, log: Log, step: Step, near: Hit | None = None, reach: int = REACH) -> None:
        self._near = near
        self._entries = _entries({line.start: line for line in _lines(log, step, near, reach)})
        self._end = clean_up_start(log, [entry.line for entry in self._entries])
        said = [at for at in range(self._end) if self._entries[at].kind > Kind.ECHO]
        self._last = said[-_LAST_LINES:]
        self._award_points()

    def explain(self, hit: Hit) -> Hit:
        """Adds the lines that may say more. A hit that gives no reason also gets a message."""
        entries = self._entries
        if not entries:
            return hit
        ranked = sorted(range(len(entries)), key=lambda at: (-entries[at].points, -at))
        best = self._first_of_its_list(self._reason(ranked), hit)
        shown = {*self._last, *self._with_context(best, 4)}
        for index in self._other_errors(ranked):
            shown.update(self._with_context(index, 1))
        shown.update(at for at, entry in enumerate(entries) if entry.line.start == hit.start)
        echoes = [
            at for at in range(self._end) if entries[at].kind is Kind.ECHO and not entries[at].line.flagged
        ]
        shown.update(echoes[-3:])  # they name the command that failed
        if not self._last:
            shown.update(range(len(entries))[-_LAST_LINES:])
        excerpt = joined(list(self._texts(sorted(shown))))
        if symptoms.is_vague(hit.symptom):
            # A known failure must not be recognised by an error that is far from the end.
            text = joined([entries[at].line.text for at in sorted({*self._last, best})])
            text = f"{text}\n{hit.symptom.message}".strip()
            return replace(hit, symptom=self._symptom(best, hit.symptom), text=text, excerpt=excerpt)
        if entries[best].says_why() and _leaves_the_reason_open(hit):
            return replace(hit, symptom=hit.symptom.saying(self._message(best)), excerpt=excerpt)
        own = hit.text.splitlines()[:10]
        more = [entries[at].line.text for at in sorted(shown) if entries[at].line.text not in own]
        return replace(hit, excerpt=joined([*own, "...", *more] if more else own))

    def ends_on_more_than(self, hits: Sequence[Hit]) -> bool:
        """Whether its best line is an error that comes after all that the readers found."""
        best = max(self._entries, key=lambda entry: entry.points, default=None)
        read_up_to = max(hit.end for hit in hits if hit.weight >= Weight.CAUSE)
        return best is not None and best.kind >= Kind.COMPLAINT and best.line.start >= read_up_to

    def got_past(self, hits: Sequence[Hit]) -> bool:
        """Whether work went on after these errors, no tool gave up, and the step ended on another error."""
        read_up_to = max(hit.end for hit in hits)
        later = [entry for entry in self._entries[: self._end] if entry.line.start >= read_up_to]
        if any(entry.kind is Kind.ECHO and not re.search(ENDING, entry.line.text) for entry in later):
            return False
        last_words = [entry for entry in later if entry.kind > Kind.ECHO][-1:]
        between = takewhile(lambda entry: entry.kind < Kind.COMPLAINT, later)
        work = [entry for entry in between if entry.kind is Kind.PLAIN and not entry.line.text[0].isspace()]
        return len(work) >= _LINES_OF_WORK and any(entry.kind is Kind.ERROR for entry in last_words)

    def is_clean_up(self, hit: Hit) -> bool:
        return any(entry.line.start <= hit.start for entry in self._entries[self._end :][:1])

    def build_stopped_before(self, fault: Hit) -> Line | None:
        """Where a build had already given up, unless that was an earlier try of a download."""
        before = [entry for entry in self._entries if entry.line.start < fault.start]
        stop = next((at for at, entry in enumerate(before) if _LAST_WORD.search(entry.line.text)), None)
        if stop is None:
            return None
        faults = (symptom_of([entry.line]) for entry in before[:stop] if entry.kind is not Kind.WARNING)
        return None if any(found and found.transient for found in faults) else before[stop].line

    def failed_tests(self) -> Line | None:
        """A count of failed tests, by any runner."""
        counts = (entry for entry in self._entries if entry.kind >= Kind.COMPLAINT)
        return next((entry.line for entry in counts if TESTS_FAILED.search(entry.line.text[:500])), None)

    def _award_points(self) -> None:
        # Progress and hints do not put a distance between an error and the end.
        places = list(accumulate(entry.kind > Kind.ECHO for entry in self._entries))
        ends = [places[self._end - 1]] if self._end else [0]
        if self._near and self._near.weight > Weight.EXIT:
            ends += [
                places[at] for at, entry in enumerate(self._entries) if entry.line.start == self._near.start
            ]
        last = max((at for at in range(self._end) if self._entries[at].kind is not Kind.ECHO), default=0)
        for index, entry in enumerate(self._entries):
            distance = min(abs(end - places[index]) for end in ends)
            fault = symptom_of([entry.line]) if entry.kind >= Kind.COMPLAINT and index < last else None
            # The step went on after that fault.
            worth = _POINTS[Kind.WARNING] if fault and fault.transient else entry.worth()
            entry.points = worth - math.log2(1 + distance) + (_IN_THE_CLEAN_UP if index >= self._end else 0)

    def _reason(self, ranked: list[int]) -> int:
        """The best line. If that says only that something failed, an error or a complaint that says why."""
        entries, best = self._entries, ranked[0]
        if entries[best].kind < Kind.COMPLAINT or says_why(self._message(best)):
            return best
        for at in ranked:
            is_an_error = entries[at].kind is Kind.ERROR and entries[at].points > _POINTS[Kind.PLAIN]
            if (is_an_error or best - _JUST_ABOVE <= at < best) and entries[at].says_why():
                return at
        return best

    def _other_errors(self, ranked: list[int]) -> list[int]:
        """The best errors that differ from each other, and the step's first."""
        entries = self._entries
        best, *rest = ranked
        least = Kind.COMPLAINT if entries[best].kind >= Kind.COMPLAINT else Kind.WARNING
        distinct = {generalised(entries[best].line.text[:200]): best}
        for at in (at for at in rest if entries[at].kind >= least and at < self._end):
            if len(distinct) < _ERRORS:
                distinct.setdefault(generalised(entries[at].line.text[:200]), at)
        first = [at for at in range(self._end) if entries[at].kind is Kind.ERROR][:1]
        # With no error at all, a warning may have been treated as one.
        warnings = [] if first else [at for at in rest if entries[at].kind is Kind.WARNING][:3]
        return [*distinct.values(), *first, *warnings]

    def _first_of_its_list(self, best: int, hit: Hit) -> int:
        """A tool's later errors follow from its first, or are only more of the same."""
        entries = self._entries
        if entries[best].is_in_the_source or hit.symptom.rule == symptoms.BUILD_STOPPED.rule:
            return next((at for at in range(self._end) if entries[at].is_in_the_source), best)
        label = entries[best].line.text.split()[0]
        if entries[best].kind is not Kind.ERROR or label == "Caused":  # a chain of causes ends on the first
            return best
        alike = takewhile(lambda at: entries[at].line.text.split()[0] == label, range(best, -1, -1))
        return min(
            (at for at in alike if entries[at].kind is Kind.ERROR and entries[at].says_why()), default=best
        )

    def _with_context(self, index: int, following: int) -> Iterator[int]:
        """With the heading that it stands under, and the lines that go on with it."""
        yield index
        texts = [entry.line.text for entry in self._entries]
        if texts[index][0].isspace():
            yield from islice((at for at in range(index - 1, -1, -1) if not texts[at][0].isspace()), 1)
        elif index and following > 1 and self._entries[index - 1].kind >= Kind.ECHO:
            yield index - 1
        if following > 1 or texts[index].endswith(":") or "".join(texts[index + 1 : index + 2])[:1].isspace():
            after = range(index + 1, self._end)[:following]
            yield from takewhile(lambda at: self._entries[at].kind is not Kind.ROUTINE, after)

    def _texts(self, indexes: list[int]) -> Iterator[str]:
        for previous, index in zip([indexes[0] - 1, *indexes], indexes, strict=False):
            if index > previous + 1:
                yield "..."
            yield self._entries[index].line.text

    def _symptom(self, best: int, vague: symptoms.Symptom) -> symptoms.Symptom:
        entry = self._entries[best]
        if entry.kind <= Kind.ECHO:
            return vague if vague.message else vague.saying(entry.line.text)
        if TRACED.match(entry.line.text):
            # In a pipe, the command that failed need not be the last.
            lines = [self._entries[at].line.text for at in self._last[-2:]]
            commands = "; ".join(TRACED.sub("", text, 1) for text in lines if TRACED.match(text))
            return vague.saying(f"Failed with no message, after: {commands or entry.line.text}")
        if fault := self._fault_of_the_network():
            return fault
        is_a_compilers = entry.is_in_the_source and vague.rule == symptoms.BUILD_STOPPED.rule
        for at in (best, *self._last[-1:]):
            if self._entries[at].kind is not Kind.WARNING and not is_a_compilers:
                found = symptoms.diagnose_test(self._entries[at].line.text)
                if found is not symptoms.UNEXPLAINED and not found.transient:
                    return found
        return vague.saying(self._message(best))

    def _message(self, best: int) -> str:
        """A heading goes on in the next line."""
        line, *following = (entry.line for entry in self._entries[best : best + 2])
        goes_on = line.text.endswith(":") and following and not following[0].flagged
        return f"{line.text} {following[0].text}" if goes_on else line.text

    def _fault_of_the_network(self) -> symptoms.Symptom | None:
        """Only if it is the step's last word, and no error before it is about anything else."""
        errors = [entry.line for entry in self._entries[: self._end] if entry.kind is Kind.ERROR]
        if not all(map(is_of_a_download, errors)) or self.failed_tests():
            return None
        for entry in reversed(self._entries[: self._end]):
            if entry.kind is Kind.ECHO or (
                entry.kind is Kind.ROUTINE and _FRAME_OR_HINT.match(entry.line.text)
            ):
                continue
            if entry.kind < Kind.COMPLAINT or not is_of_a_download(entry.line) or is_of_localhost(entry.line):
                break
            if (fault := symptom_of([entry.line])) and not _NOT_THE_NETWORK.search(entry.line.text):
                return fault
        return None


def _entries(by_start: dict[int, Line]) -> list[_Entry]:
    entries = [_Entry(line, kind_of(line)) for _, line in sorted(by_start.items())]
    entries = [entry for entry in entries if entry.kind is not Kind.FILLER]
    for entry in entries:
        if entry.kind is Kind.ERROR and _AT_A_LINE.search(entry.line.text[:500]):
            entry.is_in_the_source = True
    # rustc and ruff point to the source in the next line, and ruff's error has no label.
    for entry, following in pairwise(entries):
        if entry.kind in (Kind.PLAIN, Kind.COMPLAINT, Kind.ERROR) and _POINTER.match(following.line.text):
            entry.kind, entry.is_in_the_source = Kind.ERROR, True
    return entries


def _leaves_the_reason_open(hit: Hit) -> bool:
    """The service marks any line, and a tool's last word is often only a count."""
    if hit.test or hit.symptom.rule != symptoms.UNEXPLAINED.rule:
        return False
    message = hit.symptom.message or hit.text.partition("\n")[0]
    return hit.reader == "service" or not says_why(message) or kind_of_text(message) is Kind.ECHO


def _lines(log: Log, step: Step, near: Hit | None, reach: int) -> Iterator[Line]:
    end, stream = min(step.end, log.size), ""
    if near and near.reader == "docker" and (failed := next(log.lines_from(near.start), None)):
        # BuildKit runs several commands at once, and ends by quoting the Dockerfile.
        end, stream = failed.end, "".join(re.findall(r"^#\d+", failed.text))
    back = takewhile(lambda line: line.start >= step.start, islice(log.lines_before(end), reach))
    yield from (line for line in back if not stream or line.stream == stream)
    if near and near.weight > Weight.EXIT:
        for lines in (log.lines_before(near.start), log.lines_from(near.start)):
            yield from (line for line in islice(lines, _AROUND_A_HIT) if step.start <= line.start < end)
