"""pip's ways to name an onnx, in a requirements file or on a command line."""

import re
from dataclasses import replace
from itertools import islice

from packaging.version import InvalidVersion, Version

from orchestrator.bump.pins.model import MAX_PINS, ONNX_REPOSITORY, Pin, Role, Slot, Source
from orchestrator.bump.rules import Untagged
from orchestrator.upstream.refs import OnnxCommit

NAME = r"(?<![\w./$-])(?P<name>onnx(?:\[[\w, -]{0,80}\])?)"
_EXACT = re.compile(
    NAME + r"[ \t]*===?[ \t]*(?P<value>\d+(?:\.\d+)++(?:\.?[a-z]+\d+)*+)(?![\w*+-]|\.[\w*])", re.IGNORECASE
)
_FROM_GIT = re.compile(
    rf"(?:{NAME}[ \t]*@[ \t]*)?git\+\w+://[^\s\"']{{1,200}}?/onnx(?:\.git)?@(?P<value>[\w./-]+)(?:#egg=onnx\b)?",
    re.IGNORECASE,
)
_ANY_PIN = re.compile(rb"onnx(?:\[|[ \t]*==|(?:\.git)?@)")
_COMMENT = re.compile(r"(?:^|\s)#|^\s*(?:rem\s|::|//)", re.IGNORECASE)


def is_commented(source: Source, offset: int) -> bool:
    return _COMMENT.search(source.before_on_line(offset)) is not None


def find_requirements(source: Source) -> list[Pin]:
    # Far quicker than the full shapes, and most files have none.
    if not _ANY_PIN.search(source.ascii_letters):
        return []
    pins = [
        Pin((Slot(source, *found.span(), Role.REQUIREMENT),), obstacle=_obstacle(source, found.end()))
        for shape in (_EXACT, _FROM_GIT)
        for found in islice(shape.finditer(source.text), MAX_PINS + 1)
        if not is_commented(source, found.start())
    ]
    return _without_fallbacks(pins)


def _obstacle(source: Source, end: int) -> str | None:
    continued = re.match(r"(?:[^\n]*\\\r?\n)?[^\n]*", source.text[end : end + 1000])
    return "it lists the hashes of its wheels" if continued and "--hash" in continued[0] else None


def _without_fallbacks(pins: list[Pin]) -> list[Pin]:
    """If markers choose between versions, the older ones stay: they serve platforms that onnx dropped."""
    marked = {
        pin: version
        for pin in pins
        if _has_marker(pin.slots[0]) and (version := as_version(named_by(pin.slots[0])))
    }
    reason = "a fallback that a marker picks for some platforms"
    newest = max(marked.values(), default=None)
    return [replace(pin, stays=reason) if marked.get(pin, newest) != newest else pin for pin in pins]


def _has_marker(slot: Slot) -> bool:
    return (
        re.match(r"\s*;\s*\(?\s*(?:python|platform|sys|os|impl)\w*_", slot.source.after_on_line(slot.end))
        is not None
    )


def as_version(text: str) -> Version | None:
    try:
        return Version(text)
    except InvalidVersion:
        return None


def is_from_git(slot: Slot) -> bool:
    return _FROM_GIT.fullmatch(slot.text) is not None


def _parsed(slot: Slot) -> re.Match[str]:
    found = _FROM_GIT.fullmatch(slot.text) or _EXACT.fullmatch(slot.text)
    assert found is not None
    return found


def named_by(slot: Slot) -> str:
    """The version, or the git URL's ref."""
    return _parsed(slot)["value"]


def rewritten(slot: Slot, onnx: OnnxCommit, untagged: Untagged) -> str | None:
    """The requirement for another onnx, in the form that it has. None if it must wait for a tag."""
    found = _parsed(slot)
    name = found["name"] or "onnx"

    def with_value(value: str) -> str:
        return slot.text[: found.start("value")] + value + slot.text[found.end("value") :]

    if is_from_git(slot):
        if onnx.tag and untagged == "git":
            return f"{name}=={onnx.version}"
        by_hash = re.fullmatch(r"[0-9a-f]{7,40}", found["value"])
        return with_value(onnx.commit if by_hash else onnx.tag or onnx.commit)
    if onnx.tag or (untagged == "rc" and onnx.is_candidate):
        return with_value(onnx.version)
    if untagged == "published" and onnx.is_candidate and as_version(found["value"]) == Version(onnx.version):
        return slot.text  # it names this very candidate, so nobody has to ask the index
    if untagged == "git":
        # No spaces, as it may be a word of a command line. But a marker must not touch a URL.
        gap = " " if slot.source.after_on_line(slot.end).startswith(";") else ""
        return f"{name}@git+{ONNX_REPOSITORY}.git@{onnx.commit}{gap}"
    return None
