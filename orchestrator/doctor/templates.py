"""What an Azure pipeline runs: its steps through all templates, and the scripts that they call."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from orchestrator.files import MEGABYTE
from orchestrator.git import Snapshot
from orchestrator.pipelines.azure.resources import parameter_defaults_of, read_document

_DEEPEST = 100
_STEP_KEYS = {"script", "bash", "powershell", "pwsh", "task"}
_COMMENT = re.compile(r"^[ \t]*(?:#|(?i:rem) |::).*", re.MULTILINE)
_FILE_NAME = re.compile(r"[\w.-]+")
_EXPRESSION = re.compile(r"_?\$\{\{.*?\}\}_?")
_PARAMETER = re.compile(r"\$\{\{ *parameters\.(\w+) *\}\}")
_COMPARISON = re.compile(r"\$\{\{ *if +(eq|ne)\( *parameters\.(\w+), *'?([^'()]*?)'? *\) *\}\}")


class Step(NamedTuple):
    job: str
    """Its job's name, with `*` for each expression inside it."""
    text: str
    """Its values, each from the start of a line."""


class _Place(NamedTuple):
    path: str
    parameters: Mapping[str, str]
    job: str = ""
    counts: bool = True
    """What stands here runs with the default parameters, and its failure fails the run."""
    depth: int = 0


@dataclass
class Contents:
    texts: dict[str, str] = field(default_factory=dict)
    """Its own file and every template and script that it may use, by path and without comments."""
    steps: set[Step] = field(default_factory=set)
    """Each step that runs with the default parameters, and whose failure fails the run."""


class PipelineFiles:
    def __init__(self, snapshot: Snapshot, globs: Sequence[str]) -> None:
        # Read in one call, and then held, since most templates serve many pipelines.
        files = snapshot.read_up_to(MEGABYTE, snapshot.glob(*globs))
        self.snapshot = snapshot.with_changes(files)
        self._document = cache(lambda path: read_document(self.snapshot, path) or {})
        self.text = cache(lambda path: _COMMENT.sub("", self.snapshot.text(path) or "").replace("\r", ""))
        self._scripts: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if not path.endswith((".yml", ".yaml")):
                self._scripts[posixpath.basename(path)].append(path)

    def contents(self, path: str) -> Contents:
        found = Contents()
        _Walk(self, found).file(_Place(path, {}))
        found.texts |= self.scripts_called_by("\n".join(found.texts.values()))
        return found

    def document(self, path: str) -> Mapping[str, object]:
        return self._document(path)

    def scripts_called_by(self, text: str) -> dict[str, str]:
        """A script is known by its name, since its folder is often a variable or a container's mount."""
        scripts: dict[str, str] = {}
        callers = [text]
        while callers:
            for name in self._scripts.keys() & set(_FILE_NAME.findall(callers.pop())):
                new = {path: self.text(path) for path in self._scripts[name] if path not in scripts}
                scripts |= new
                callers += new.values()
        return scripts


class _Walk:
    def __init__(self, files: PipelineFiles, found: Contents) -> None:
        self._files = files
        self._found = found
        self._seen: set[tuple[object, ...]] = set()

    def file(self, place: _Place) -> None:
        self._found.texts[place.path] = self._files.text(place.path)
        document = self._files.document(place.path)
        place = place._replace(parameters={**parameter_defaults_of(document), **place.parameters})
        for key, node in document.items():
            if key != "parameters":
                self._node(node, place)

    def _node(self, node: object, place: _Place) -> None:
        parameters = place.parameters
        # Templates and anchors can form loops.
        visit = (id(node), place.job, place.counts, *parameters.values())
        if isinstance(node, str) or place.depth > _DEEPEST or visit in self._seen:
            return
        self._seen.add(visit)
        place = place._replace(depth=place.depth + 1)
        if isinstance(node, list):
            for child in node:
                self._node(child, place)
        if not isinstance(node, dict):
            return
        job = _EXPRESSION.sub("*", str(node.get("job", place.job))).strip("*")
        place = place._replace(job=job, counts=place.counts and _can_fail_the_run(node, parameters))
        if place.counts and _STEP_KEYS & node.keys():
            self._found.steps.add(Step(job, _COMMENT.sub("", _filled("\n".join(_values(node)), parameters))))
            return
        if template := self._template(_filled(node.get("template", ""), parameters), place.path):
            self.file(
                place._replace(path=template, parameters=_arguments(node.get("parameters"), parameters))
            )
        for key, child in node.items():
            self._node(child, place._replace(counts=place.counts and _holds(key, parameters)))

    def _template(self, reference: str, path: str) -> str | None:
        """None for one of another repository. Under `@self` a path may also start at the root."""
        name, _, repository = reference.partition("@")
        if not name or repository not in ("", "self"):
            return None
        folders = (posixpath.dirname(path), "")
        paths = (posixpath.normpath(posixpath.join("/", folder, name)).lstrip("/") for folder in folders)
        return next(filter(self._files.snapshot.exists, paths), None)


def _arguments(table: object, parameters: Mapping[str, str]) -> dict[str, str]:
    """What a template is given. A value under a condition that may not hold is unknown."""
    given: dict[str, str] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        if not key.startswith("${{"):
            given[key] = _filled(value, parameters)
        elif isinstance(value, dict):
            holds = _holds(key, parameters)
            given |= {name: _filled(inner, parameters) if holds else "$" for name, inner in value.items()}
    return given


def _filled(value: object, parameters: Mapping[str, str]) -> str:
    """A `$` in the result stands for what only the service can compute."""
    if not isinstance(value, str):
        return "$"
    return _PARAMETER.sub(lambda used: parameters.get(used[1], "$"), value)[:MEGABYTE]


def _holds(key: str, parameters: Mapping[str, str]) -> bool:
    """Whether what stands under a key is surely used. Of conditions, only a plain comparison is read."""
    if not re.match(r"\$\{\{ *(?:if|else)", key):
        return True
    if not (comparison := _COMPARISON.fullmatch(key)):
        return False
    operator, name, expected = comparison.groups()
    value = parameters.get(name, "$")
    return "$" not in value and (value.casefold() == expected.casefold()) == (operator == "eq")


def _can_fail_the_run(table: Mapping[str, object], parameters: Mapping[str, str]) -> bool:
    def value(key: str, default: str) -> str:
        return _filled(table.get(key, default), parameters).casefold()

    is_on = value("enabled", "true") == "true" and value("condition", "") != "false"
    return is_on and value("continueOnError", "false") == "false"


def _values(step: Mapping[str, object]) -> Iterator[str]:
    inputs = step.get("inputs")
    values = [*step.values(), *(inputs.values() if isinstance(inputs, dict) else ())]
    return (value for value in values if isinstance(value, str))
