"""What the new onnx demands that the old one did not, and where the project falls short."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from packaging.version import Version

from orchestrator.bump.minimums import NUMBER, Minimums, plain_name
from orchestrator.bump.model import Requirement, StatedVersion
from orchestrator.bump.pins.finders import MAX_FILE_BYTES, files_of
from orchestrator.bump.pins.model import MAX_PINS, Source
from orchestrator.bump.rules import BumpRules
from orchestrator.bump.source_file import line_at
from orchestrator.git import Snapshot
from orchestrator.patterns import find_all
from orchestrator.steps.work import Todo
from orchestrator.words import listing

_FIRST_SHORT_PROTOBUF = 21


def changed_requirements(old: Minimums, new: Minimums) -> list[Requirement]:
    added, before, now = new.added_since(old), old.versions, new.versions
    changed = []
    for name in dict.fromkeys([*now, *added]):
        was, version = before.get(name), now.get(name)
        is_raised = version is not None and (was is None or Version(version) > Version(was))
        if name in added or is_raised:
            changed.append(Requirement(name=name, old=was, new=version, is_new_dependency=name in added))
    return changed


def with_places_below(
    requirements: Sequence[Requirement], files: Snapshot, rules: BumpRules
) -> tuple[Requirement, ...]:
    minimums = {need.name: need.new for need in requirements if need.new}
    below: dict[str, set[StatedVersion]] = {need.name: set() for need in requirements}
    for name, place in _stated_versions(files, rules, minimums):
        if Version(place.version) < Version(_numbered_as(place.version, name, minimums[name])):
            below[name].add(place)
    in_order = attrgetter("path", "line", "version")
    return tuple(
        need.model_copy(update={"below": tuple(sorted(below[need.name], key=in_order))})
        for need in requirements
    )


def _numbered_as(version: str, name: str, minimum: str) -> str:
    """The minimum in the numbering of `version`: protobuf's release 25.1 is its Python package 4.25.1."""
    if name == "protobuf" and Version(version).major >= _FIRST_SHORT_PROTOBUF > Version(minimum).major:
        return minimum.partition(".")[2] or "0"
    return minimum


def _stated_versions(
    files: Snapshot, rules: BumpRules, names: Collection[str]
) -> Iterator[tuple[str, StatedVersion]]:
    for key, rule in rules.requirements.items():
        if not names or (rule.name and plain_name(rule.name) not in names):
            continue
        contents = files.read_up_to(MAX_FILE_BYTES, files_of(rule, files, rules))
        texts = {path: Source(path, content).text.replace("\r\n", "\n") for path, content in contents.items()}
        for path, found in find_all(f"bump.requirements.{key}", rule.pattern, texts, MAX_PINS):
            name, version = plain_name(rule.name or found["name"] or ""), found["version"] or ""
            if name in names and re.fullmatch(NUMBER, version):
                line = line_at(texts[path], found.start("version"))
                yield name, StatedVersion(path=path, line=line, version=version)


def requirement_steps(requirements: Sequence[Requirement]) -> Iterator[Todo]:
    for requirement in requirements:
        for path, group in groupby(requirement.below, lambda place: place.path):
            first, *others = group
            also = listing([f"{place.version} at line {place.line}" for place in others])
            minimum = _numbered_as(first.version, requirement.name, requirement.new or "")
            change = f"from {first.version} to {minimum} or later"
            yield Todo(
                id=f"requirement-{requirement.name}-{requirement.new}-{path}",
                title=f"Raise {requirement.label} {change}: {path}:{first.line}",
                detail=f"Also {also}." if others else None,
            )
