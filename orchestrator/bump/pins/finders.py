"""Finds the pins that a playbook describes. A new kind of pin is a function here and a name in `PinRule`."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from orchestrator.bump.pins.model import MAX_PINS, Pin, Role, Slot, Source
from orchestrator.bump.pins.patterns import find_by_pattern
from orchestrator.bump.pins.requirements import find_requirements, is_commented
from orchestrator.bump.rules import BumpRules, CapRule, FileRule, PinRule
from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE
from orchestrator.git import Snapshot, glob_matches
from orchestrator.playbook import Playbook
from orchestrator.upstream.archives import Format

MAX_FILE_BYTES = 4 * MEGABYTE

_ARCHIVE_URL = re.compile(
    r"(?P<repository>https?://[^\s;\"']{1,200}?/onnx)/archive/(?P<ref>[\w./-]{1,200}?)\.(?P<format>zip|tar\.gz)\b"
)
# On the URL's own line, or named on the next, as in CMake's URL_HASH.
_ARCHIVE_HASH = re.compile(
    r"(?:[^\n]{0,200}?|[^\n]{0,200}\n[^\n]{0,80}?sha(?:1|256|512)\W{1,8})\b([0-9a-f]{128}|[0-9a-f]{64}|[0-9a-f]{40})\b",
    re.IGNORECASE,
)
_ANY_HASH = re.compile(r"(?<![\w/])[0-9a-fA-F]{32,128}\b")
_NEARBY = 300
_ALGORITHM_BY_LENGTH = {40: "sha1", 64: "sha256", 128: "sha512"}


def files_of(rule: FileRule, snapshot: Snapshot, rules: BumpRules) -> list[str]:
    excluded = (*rule.exclude, *rules.exclude)
    return [path for path in snapshot.glob(*rule.files) if not glob_matches(path, excluded)]


class Found(NamedTuple):
    pins: list[Pin]
    """Pins and caps, by path and line."""
    idle_rules: dict[str, str]
    """The rules that find nothing in files that are there, as after a rename, each with its first file."""


def find_pins(snapshot: Snapshot, playbook: Playbook) -> Found:
    """If two rules find the same value, a rule without `only_if_current` wins."""
    table = playbook.table(BumpRules)
    rules: dict[str, PinRule | CapRule] = {f"bump.pins.{name}": rule for name, rule in table.pins.items()}
    rules |= {f"bump.caps.{name}": rule for name, rule in table.caps.items()}
    paths = {name: files_of(rule, snapshot, table) for name, rule in rules.items()}
    sources = _read(snapshot, sorted({path for found in paths.values() for path in found}))
    candidates: list[Pin] = []
    idle = {}
    for name, rule in rules.items():
        in_files = [sources[path] for path in paths[name]]
        matches = list(islice(_by_rule(name, rule, in_files, snapshot, playbook), MAX_PINS + 1))
        if len(matches) > MAX_PINS:
            raise UsageError(
                f"{name} finds more than {MAX_PINS} pins, the last in {matches[-1].path}.",
                "Narrow its 'files' or its pattern.",
            )
        candidates += matches
        # These kinds are pointed at files that may well not name onnx.
        may_be_idle = isinstance(rule, PinRule) and rule.kind in ("requirement", "cgmanifest")
        if in_files and not matches and not may_be_idle:
            idle[name] = in_files[0].path
    pins: list[Pin] = []
    taken: dict[str, list[Slot]] = {}
    for pin in sorted(candidates, key=lambda pin: pin.only_if_current):
        if not any(slot.overlaps(other) for slot in pin.slots for other in taken.get(slot.source.path, ())):
            pins.append(pin)
            for slot in pin.slots:
                taken.setdefault(slot.source.path, []).append(slot)
    return Found(sorted(pins, key=lambda pin: (pin.path, pin.slots[0].start)), idle)


def read_files(snapshot: Snapshot, paths: Iterable[str]) -> dict[str, bytes]:
    contents = snapshot.read_many(paths)
    for path, content in contents.items():
        if len(content) > MAX_FILE_BYTES:
            raise UsageError(
                f"{path} is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB for pins and patches.",
                "Add it to 'exclude' in the playbook.",
            )
    return contents


def _read(snapshot: Snapshot, paths: Iterable[str]) -> dict[str, Source]:
    return {path: Source(path, data) for path, data in read_files(snapshot, paths).items()}


def _by_rule(
    name: str, rule: PinRule | CapRule, sources: list[Source], snapshot: Snapshot, playbook: Playbook
) -> Iterator[Pin]:
    if isinstance(rule, CapRule):
        yield from find_by_pattern(name, rule.pattern, sources)
        return
    if rule.pattern is not None:
        pins = find_by_pattern(name, rule.pattern, sources)
    else:
        finders: dict[str, Callable[[Source], list[Pin]]] = {
            "requirement": find_requirements,
            "archive": find_archives,
            "cgmanifest": lambda source: _cgmanifest(source, playbook.submodule),
            "vcpkg": lambda source: _vcpkg(source, snapshot),
        }
        pins = (pin for source in sources for pin in finders[rule.kind](source))
    yield from (replace(pin, only_if_current=True) if rule.only_if_current else pin for pin in pins)


def find_archives(source: Source) -> list[Pin]:
    pins = []
    for found in islice(_ARCHIVE_URL.finditer(source.text), MAX_PINS + 1):
        if is_commented(source, found.start()):
            continue
        slots = [Slot(source, *found.span("ref"), Role.ARCHIVE_REF)]
        digest = _ARCHIVE_HASH.match(source.text, found.end())
        if digest and "://" not in digest[0]:
            format_: Format = "zip" if found["format"] == "zip" else "tar.gz"
            hash_of = (format_, _ALGORITHM_BY_LENGTH[len(digest[1])])
            slots.append(Slot(source, *digest.span(1), Role.HASH, hash_of))
        around = source.text[max(found.start() - _NEARBY, 0) : found.start()] + " "
        around += source.text[found.end() : found.end() + _NEARBY]
        # Moving the URL alone would leave that hash stale.
        has_stray_hash = len(slots) == 1 and _ANY_HASH.search(around)
        obstacle = "its hash is not where the kind 'archive' looks for one" if has_stray_hash else None
        pins.append(Pin(tuple(slots), found["repository"], obstacle=obstacle))
    return pins


def _cgmanifest(source: Source, submodule: str) -> list[Pin]:
    pins = []
    for component in re.finditer(r"\{[^{}]*+(?P<git>\{[^{}]*+\})[^{}]*+\}", source.text):
        url = _json_value(source, "repositoryUrl", *component.span("git"))
        commit = _json_value(source, "commitHash", *component.span("git"))
        if not (url and commit and re.search(r"[/:]onnx(?:\.git)?/?$", url[1])):
            continue
        comment = _json_value(source, "comments", *component.span())
        words = re.sub(r"\\+", "/", comment[1]).split() if comment else []
        place = words[-1] if words else "onnx"
        nested = "/" in place and place != submodule
        pins.append(
            Pin(
                (Slot(source, *commit.span(1), Role.COMMIT),),
                stays=f"another dependency's onnx, at {place}" if nested else None,
                only_if_current=place.casefold() != "onnx" and place != submodule,
            )
        )
    return pins


def _json_value(source: Source, key: str, start: int, end: int) -> re.Match[str] | None:
    return re.compile(rf'"{key}"\s*:\s*"((?:[^"\\]|\\.)*+)"', re.IGNORECASE).search(source.text, start, end)


def _vcpkg(portfile: Source, snapshot: Snapshot) -> list[Pin]:
    # Comments are blanked, not removed, so that offsets hold.
    code = re.sub(r"#[^\n]*", lambda comment: " " * len(comment[0]), portfile.text)
    pins = []
    for call in re.finditer(r"\bvcpkg_from_github\s*\([^)]*+\)", code, re.IGNORECASE):
        repository, ref, digest = (
            re.compile(shape).search(code, *call.span())
            for shape in (r'\bREPO\s+"?([\w.-]+/onnx)(?![\w.-])', r"\bREF\s+([^\s)]+)", r'\bSHA512\s+"?(\w+)')
        )
        if repository and ref and digest:
            slots = (
                Slot(portfile, *ref.span(1), Role.VCPKG_REF),
                Slot(portfile, *digest.span(1), Role.HASH, ("tar.gz", "sha512")),
                *_vcpkg_manifest(posixpath.join(posixpath.dirname(portfile.path), "vcpkg.json"), snapshot),
            )
            pins.append(Pin(slots, f"https://github.com/{repository[1]}"))
    return pins


def _vcpkg_manifest(path: str, snapshot: Snapshot) -> Iterator[Slot]:
    for manifest in _read(snapshot, [path]).values():
        for role, shape in (
            (Role.VCPKG_VERSION, r'"version(?:-semver|-string)?"\s*:\s*"([^"]*)"'),
            (Role.PORT_VERSION, r'"port-version"\s*:\s*(\d+)'),
        ):
            for found in re.finditer(shape, manifest.text):
                before = manifest.text[: found.start()]
                if before.count("{") - before.count("}") == 1:  # the port's own, not a dependency's
                    yield Slot(manifest, *found.span(1), role)
