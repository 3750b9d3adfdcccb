"""Reads from a pipeline's YAML whose output it consumes, and its parameters' defaults."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import yaml

from orchestrator.files import MEGABYTE
from orchestrator.git.snapshot import Snapshot

_MAX_EXTENDS = 5
_MAX_CONDITIONS = 5
_DECLARATION = re.compile(r"\bpipelines[\"']?\s*:")


class UnreadableError(Exception):
    """The file may declare a producer, but it is not possible to tell which."""


@dataclass(frozen=True)
class Resource:
    """An entry of `resources.pipelines`."""

    alias: str
    source: str
    project: str
    has_trigger: bool

    @property
    def is_computed(self) -> bool:
        return "$" in self.source


def consumed_by(snapshot: Snapshot, path: str) -> list[Resource]:
    """The resources of the file and of the templates that it extends. Empty if the file is missing."""
    found: dict[str, Resource] = {}
    for _ in range(_MAX_EXTENDS):
        document = _load(snapshot, path)
        for entry in _pipeline_entries(document):
            resource = _resource(entry)
            if found.setdefault(resource.alias, resource).source != resource.source:
                raise UnreadableError(f"{path} chooses the source of '{resource.alias}' by a condition")
        templates = (name for table in _values(document, "extends") for name in _values(table, "template"))
        template = next(templates, "")
        name, _, repository = str(template).partition("@")
        if not name or repository not in ("", "self"):
            break
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(path), name)).lstrip("/")
    return list(found.values())


def parameter_defaults(snapshot: Snapshot, path: str) -> dict[str, str]:
    """The defaults that are plain values. Empty if the file is missing or cannot be read."""
    return parameter_defaults_of(read_document(snapshot, path) or {})


def parameter_defaults_of(document: Mapping[str, object]) -> dict[str, str]:
    declared = document.get("parameters")
    if isinstance(declared, list):
        entries = [entry for entry in declared if isinstance(entry, dict)]
        declared = {str(entry.get("name")): entry.get("default") for entry in entries}
    if not isinstance(declared, dict):
        return {}
    return {name: default for name, default in declared.items() if isinstance(default, str)}


def read_document(snapshot: Snapshot, path: str) -> dict[str, object] | None:
    """None for a file that is not there or cannot be read."""
    try:
        document = _parse(snapshot.text(path) or "", path)
    except UnreadableError:
        return None
    return document if isinstance(document, dict) else None


def _load(snapshot: Snapshot, path: str) -> object:
    text = snapshot.text(path) or ""
    return _parse(text, path) if _DECLARATION.search(text) or "extends" in text else None


def _parse(text: str, path: str) -> object:
    if len(text) > MEGABYTE:
        raise UnreadableError(f"{path} is larger than 1 MB")
    try:
        return yaml.load(text, yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError):
        if _DECLARATION.search(text):
            raise UnreadableError(f"{path} is not valid YAML") from None
        return None


def _branches(node: object) -> list[object]:
    """The node, and what its `${{ if }}` keys insert. Each once, since anchors can form a loop."""
    nodes, level = {id(node): node}, [node]
    for _ in range(_MAX_CONDITIONS):
        inner = {
            id(child): child for parent in level for child in _children(parent) if id(child) not in nodes
        }
        nodes |= inner
        level = list(inner.values())
    return list(nodes.values())


def _children(node: object) -> list[object]:
    if isinstance(node, dict):
        return [value for key, value in node.items() if key.startswith("${{")]
    return node if isinstance(node, list) else []


def _values(node: object, key: str) -> Iterator[object]:
    return (table[key] for table in _branches(node) if isinstance(table, dict) and key in table)


def _pipeline_entries(document: object) -> Iterator[object]:
    for resources in _values(document, "resources"):
        for entries in _values(resources, "pipelines"):
            for entry in _branches(entries):
                if isinstance(entry, dict) and "pipeline" in entry:
                    yield entry


def _resource(entry: object) -> Resource:
    def text(key: str) -> str:
        """A `$` stands for a value that the service computes."""
        values = {value.strip() if isinstance(value, str) else "$" for value in _values(entry, key)}
        return "$" if len(values) > 1 else "".join(values)

    trigger = next(_values(entry, "trigger"), "none")
    switch = trigger.get("enabled", "true") if isinstance(trigger, dict) else trigger
    has_trigger = not (isinstance(switch, str) and switch.lower() in ("none", "false"))
    return Resource(text("pipeline"), text("source"), text("project"), has_trigger)
