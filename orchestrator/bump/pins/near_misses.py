"""Lines that look like a pin and stay, listed so that a person can overrule the playbook."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from orchestrator.bump.model import NearMiss
from orchestrator.bump.pins.finders import MAX_FILE_BYTES, files_of, find_archives
from orchestrator.bump.pins.model import Pin, Source
from orchestrator.bump.pins.requirements import NAME, find_requirements, is_commented
from orchestrator.bump.pins.values import disagreeing
from orchestrator.bump.rules import BumpRules
from orchestrator.git import Snapshot, glob_matches
from orchestrator.redaction import printable
from orchestrator.upstream.refs import OnnxCommit

_MAX_PER_FILE = 20
_SEARCH_STRINGS = (
    *(f"onnx{gap}{sign}" for gap in ("", " ") for sign in "=<>~"),
    *("onnx[", "/onnx.git@", "/onnx@", "/onnx/archive/"),
)
_CLAUSE = r"(?:[<>~!=]=|[<>])[ \t]*\d[\w.*]*"
_RANGE = re.compile(rf"{NAME}[ \t]*(?P<range>{_CLAUSE}(?:[ \t]*,[ \t]*{_CLAUSE}){{0,9}})", re.IGNORECASE)
_WHOLE_NAME = re.compile(rb"onnx(?![\w./-])")
_BARE_LINE = re.compile(rf"^[ \t]*{NAME}[ \t]*(?:[;#\r]|$)", re.IGNORECASE | re.MULTILINE)
_BARE_ARGUMENT = re.compile(
    rf"\bpip[\d.]* +install\b(?:[^\n&|;]|[\\^`]\r?\n){{0,500}}?"
    rf"[ \t][\"']?{NAME}[\"']?(?=\s|$)(?![ \t]*[<>=~!@])"
)


def find_near_misses(
    snapshot: Snapshot,
    rules: BumpRules,
    pins: Sequence[Pin],
    staying: Mapping[Pin, str],
    old: OnnxCommit,
    new: OnnxCommit,
) -> tuple[NearMiss, ...]:
    misses = {(pin.path, pin.line): _pin_miss(pin, why) for pin, why in staying.items()}
    known = {(slot.source.path, slot.line) for pin in pins for slot in pin.slots}
    globs = (*rules.watch, *(glob for rule in rules.pins.values() for glob in rule.files))
    paths = snapshot.containing([*_SEARCH_STRINGS, old.commit], *globs)
    for path, content in snapshot.read_up_to(MAX_FILE_BYTES, paths).items():
        source = Source(path, content)
        excluded = glob_matches(path, rules.exclude) or any(
            glob_matches(path, rule.files) and glob_matches(path, rule.exclude)
            for rule in rules.pins.values()
        )
        reason = "excluded by the playbook" if excluded else "no pin of the playbook"
        for miss in islice(_look_alikes(source, reason, old, new), _MAX_PER_FILE):
            if (path, miss.line) not in known:
                misses.setdefault((path, miss.line), miss)
    for miss in _without_a_version(snapshot, rules):
        misses.setdefault((miss.path, miss.line), miss)
    return tuple(miss for _, miss in sorted(misses.items()))


def _without_a_version(snapshot: Snapshot, rules: BumpRules) -> Iterator[NearMiss]:
    """Only where the playbook expects pins that always follow the submodule, which is in CI."""
    for rule in rules.pins.values():
        if rule.kind != "requirement" or rule.only_if_current:
            continue
        for path, content in snapshot.read_up_to(MAX_FILE_BYTES, files_of(rule, snapshot, rules)).items():
            source = Source(path, content)
            shape = _BARE_LINE if path.endswith((".txt", ".in")) else _BARE_ARGUMENT
            letters = source.ascii_letters
            if not _WHOLE_NAME.search(letters) or (shape is _BARE_ARGUMENT and b"pip" not in letters):
                continue
            for found in islice(shape.finditer(source.text), _MAX_PER_FILE):
                if not is_commented(source, found.start("name")):
                    yield _miss(
                        source, *found.span("name"), "no version, so it takes each release on its first day"
                    )


def _look_alikes(source: Source, reason: str, old: OnnxCommit, new: OnnxCommit) -> Iterator[NearMiss]:
    for pin in (*find_requirements(source), *find_archives(source)):
        if disagreeing(pin, new):
            yield _pin_miss(pin, reason)
    for found in _RANGE.finditer(source.text):
        is_exact = found["range"].startswith("==") and "*" not in found["range"]
        if not is_exact and not is_commented(source, found.start()):
            verdict = "a range" if _allows(found["range"], new) else f"a range that shuts out {new.version}"
            yield _miss(source, *found.span(), verdict)
    if old.commit != new.commit:
        for found in re.finditer(old.commit, source.text):
            yield _miss(source, *found.span(), "the old commit")


def _allows(specifiers: str, onnx: OnnxCommit) -> bool:
    try:
        return SpecifierSet(specifiers).contains(onnx.final_version)
    except InvalidSpecifier:
        return True


def _miss(source: Source, start: int, end: int, reason: str) -> NearMiss:
    text = printable(source.text[start:end])
    return NearMiss(path=source.path, line=source.line_at(start), text=text, reason=reason)


def _pin_miss(pin: Pin, reason: str) -> NearMiss:
    return _miss(pin.slots[0].source, pin.slots[0].start, pin.slots[0].end, reason)
