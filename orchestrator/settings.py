"""Reads the TOML files that users type, and explains what is wrong with one."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from orchestrator.errors import UsageError, did_you_mean
from orchestrator.files import ANSI, read_document

MAX_NESTING = 20

_TYPOGRAPHY = {
    "\u201c": "curly quote",
    "\u201d": "curly quote",
    "\u2018": "curly quote",
    "\u2019": "curly quote",
    "\u00a0": "no-break space",
    "\u200b": "zero-width space",
}
_SECRET_KEY = re.compile(r"token|secret|password|^pat$", re.IGNORECASE)
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"?+|'[^'\n]*+'?+)"""
_NEXT_PART = rf"[ \t]*+\.[ \t]*+{_KEY_PART}"
# Comments and strings are matched so as to be passed over. An open one ends where its line or the file does.
_TOKEN = re.compile(
    r'#.*|"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}|'
    r"'''(?:[^']|'(?!''))*+'{0,5}|"
    rf"{_KEY_PART}(?:{_NEXT_PART}){{0,{MAX_NESTING - 1}}}+(?P<too_deep>{_NEXT_PART})?"
)


class Section(BaseModel):
    """A table of a settings file. Unknown keys are errors."""

    model_config = ConfigDict(frozen=True, extra="forbid")


SectionT = TypeVar("SectionT", bound=Section)
Location = tuple[int | str, ...]
"""The keys and list positions that lead to a value."""


def read_toml(path: Path) -> dict[str, Any]:
    text = re.sub(r"\r+\n?", "\n", read_document(path, default=ANSI).text)
    # tomllib's time grows with the square of a dotted key's length, so those are measured first.
    too_deep = any(token["too_deep"] for token in _TOKEN.finditer(text))
    try:
        table = {} if too_deep else tomllib.loads(text)
        too_deep |= _depth(table) > MAX_NESTING
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.", _syntax_advice(text, str(error))) from error
    except ValueError as error:
        raise UsageError(f"{path} holds a number that is too long.", "Correct it.") from error
    except RecursionError:
        too_deep = True
    if too_deep:
        raise UsageError(f"{path} is nested more than {MAX_NESTING} levels deep.", "Flatten it.")
    return table


def validate(
    model: type[SectionT],
    table: Mapping[str, Any],
    source: Path | str,
    *,
    merged_from: Mapping[Path, Mapping[str, Any]] | None = None,
) -> SectionT:
    """With `merged_from`, an error in a list names the entry's own file, and its number there."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the news.
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        file, location = _origin(problem["loc"], table, merged_from or {}) or (source, problem["loc"])
        cause, next_step = _explain(model, problem["type"], location, problem["msg"])
        raise UsageError(f"{file}: {cause}", next_step) from None


def _origin(
    location: Location, merged: Mapping[str, Any], files: Mapping[Path, Mapping[str, Any]]
) -> tuple[Path, Location] | None:
    """Where the list entry at `location` was typed. None if the location is in no list."""
    depth = next((depth for depth, part in enumerate(location) if isinstance(part, int)), 0)
    keys, entries = location[:depth], _list_at(merged, location[:depth])
    if not entries:
        return None
    entry = entries[int(location[depth])]
    for file, table in files.items():
        if entry in (own := _list_at(table, keys)):
            return file, (*keys, own.index(entry), *location[depth + 1 :])
    return None


def _list_at(table: object, keys: Location) -> list[object]:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table if isinstance(table, list) else []


def _depth(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(_depth, value), default=0) if isinstance(value, list) else 0


def _syntax_advice(text: str, error: str) -> str:
    position = re.search(r"at line (\d+)", error)
    line = text.split("\n")[int(position[1]) - 1] if position else ""
    for character, name in _TYPOGRAPHY.items():
        if character in line:
            return f"That line holds a {name}: type it again in a plain-text editor."
    if line.startswith("```"):
        return "That line is a Markdown code fence: remove it, and the one at the end."
    if "\\" in line:
        return "Put text that holds a backslash in single quotes."
    return "Correct it and run the command again."


def _explain(model: type[Section], kind: str, location: Location, message: str) -> tuple[str, str]:
    where = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")
    if kind == "extra_forbidden":
        key, known = str(location[-1]), _keys_at(model, location[:-1])
        if _SECRET_KEY.search(key):
            return f"unknown key '{where}'.", "Tokens never go in this file: set them in the environment."
        if key in _keys_at(model, ()):
            return f"unknown key '{where}'.", f"Move '{key}' to the top of the file, above the first table."
        return f"unknown key '{where}'.", did_you_mean(key, known, 1) or f"Known keys: {', '.join(known)}."
    if kind == "missing":
        return f"the key '{where}' is missing.", "Add it."
    if kind in ("tuple_type", "list_type"):
        return (
            f"'{where}' must be a list.",
            f"Write [...] around values, or [[{location[-1]}]] above each table.",
        )
    if kind == "model_type":
        return f"'{where}' must be a table.", "Write its keys below a heading in square brackets."
    message = message.removeprefix("Value error, ").rstrip(".")
    return f"{where}: {message}." if where else f"{message}.", "Correct it and run the command again."


def _keys_at(model: type[Section], location: Location) -> list[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for index, part in enumerate(location):
        if part in fields:
            for inner in sections_in(fields[str(part)].annotation):
                return _keys_at(inner, location[index + 1 :])
    return list(fields)


def sections_in(annotation: object) -> Iterator[type[Section]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from sections_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, Section):
        yield annotation
