"""Finds a playbook, and lays it over those that it extends."""

import tomllib
from copy import deepcopy
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.errors import UsageError, did_you_mean, nearest
from orchestrator.files import shipped_file
from orchestrator.git import Snapshot
from orchestrator.playbook.model import Playbook
from orchestrator.settings import read_toml, validate

FORMAT = 1
MAX_EXTENDS = 8
_LOADING_KEYS = ("format", "extends", "replace")
_RETIRED_TODO = "optimizer-versions"
_RETIRED_TITLE = "Check that the optimizers match the ops of opset {opset}"


def built_in_playbooks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(shipped_file("playbooks").glob("*.toml"))}


def load_playbook(name_or_file: str) -> Playbook:
    path = _locate(name_or_file, Path())
    files: dict[Path, dict[str, Any]] = {}
    table = {"name": path.stem, **_read(path, (), files)}
    return validate(Playbook, table, path, merged_from=files)


def defined_names(name_or_file: str, dotted_key: str) -> set[str]:
    """The keys of one table, with those that a `replace` has dropped."""
    table: Any = _read(_locate(name_or_file, Path()), (), {}, replacing=False)
    for key in dotted_key.split("."):
        table = table.get(key) if isinstance(table, dict) else None
    return set(table) if isinstance(table, dict) else set()


def recognise(snapshot: Snapshot) -> Playbook:
    """The built-in playbook that fits a checkout."""
    for name, path in built_in_playbooks().items():
        table = _parse_built_in(path.read_text(encoding="utf-8"))
        if snapshot.gitlink(table["submodule"]) and all(map(snapshot.glob, table.get("recognise", ()))):
            return load_playbook(name)
    raise UsageError(
        f"{snapshot.repository.path} is no known project ({', '.join(built_in_playbooks())}).",
        "Run this in a checkout of one, pass --repo DIR, or describe the project with --playbook FILE.",
    )


def _read_table(path: Path) -> dict[str, Any]:
    """A built-in playbook is known to be valid UTF-8 and TOML, and every command would pay for the checks."""
    if path in built_in_playbooks().values():
        return deepcopy(_parse_built_in(path.read_text(encoding="utf-8")))
    return read_toml(path)


@cache  # it is read to recognise the project, and again to load it
def _parse_built_in(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


def _locate(name_or_file: str, folder: Path) -> Path:
    built_in = built_in_playbooks()
    name = name_or_file.strip()
    if name.casefold() in built_in:
        return built_in[name.casefold()]
    if (folder / name).is_file():
        return folder / name
    raise UsageError(
        f"'{name}' is neither a built-in playbook nor a file.",
        did_you_mean(name, built_in, 1) or f"Give a path, or one of: {', '.join(built_in)}.",
    )


def _read(
    path: Path, extended_by: tuple[Path, ...], files: dict[Path, dict[str, Any]], *, replacing: bool = True
) -> dict[str, Any]:
    """Adds to `files` the own table of each file that it reads."""
    if path.resolve() in extended_by or len(extended_by) > MAX_EXTENDS:
        raise UsageError(
            f"{path} extends itself, or more than {MAX_EXTENDS} levels of playbooks.", "Correct 'extends'."
        )
    table = files[path] = _read_table(path)
    _refuse_mistyped_loading_keys(table, path)
    if (version := str(table.pop("format", FORMAT)).strip()) != str(FORMAT):
        raise UsageError(
            f"{path} has format {version}, and this release reads {FORMAT}.", "Upgrade integrate."
        )
    inherited: dict[str, Any] = {}
    for parent in _pop_names(table, "extends", path):
        above = _read(
            _locate(parent, path.parent), (*extended_by, path.resolve()), files, replacing=replacing
        )
        inherited = _merge(inherited, above)
    for key in _pop_names(table, "replace", path) if replacing else ():
        if not f"{key}.".startswith(f"bump.todo.{_RETIRED_TODO}."):
            _forget(inherited, key, path)
    return _without_retired_todo(_merge(inherited, table))


def _without_retired_todo(table: dict[str, Any]) -> dict[str, Any]:
    """Stored playbooks may copy, amend or replace it. Under a title of their own, it is theirs and stays."""
    bump = table.get("bump")
    todos = bump.get("todo") if isinstance(bump, dict) else None
    todo = todos.get(_RETIRED_TODO) if isinstance(todos, dict) else None
    if todos and isinstance(todo, dict) and todo.get("title", _RETIRED_TITLE) == _RETIRED_TITLE:
        del todos[_RETIRED_TODO]
    return table


def _refuse_mistyped_loading_keys(table: dict[str, Any], path: Path) -> None:
    """The model never sees these keys, so it cannot suggest them."""
    known = [*_LOADING_KEYS, *Playbook.model_fields]
    for key in table:
        if key not in known and set(nearest(key, known, 1)) & set(_LOADING_KEYS):
            raise UsageError(f"{path}: unknown key '{key}'.", did_you_mean(key, known, 1))


def _pop_names(table: dict[str, Any], key: str, path: Path) -> list[str]:
    value = table.pop(key, [])
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"{path}: '{key}' must be a name or a list of names.", "Correct it.")
    return names


def _forget(inherited: dict[str, Any], dotted_key: str, path: Path) -> None:
    table: Any = inherited
    for key in dotted_key.split("."):
        if not isinstance(table, dict) or key not in table:
            hint = did_you_mean(key, table, 1) if isinstance(table, dict) else ""
            raise UsageError(
                f"{path}: 'replace' names '{dotted_key}', which is not inherited.", hint or "Remove it."
            )
        holder, table = table, table[key]
    del holder[key]


def _merge(base: dict[str, Any], overlay: dict[str, Any]) -> dict[str, Any]:
    """Tables merge, lists grow, and any other value is replaced."""
    merged = dict(base)
    for key, value in overlay.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = _merge(base[key], value)
        elif isinstance(value, list) and isinstance(base.get(key), list):
            merged[key] = base[key] + [item for item in value if item not in base[key]]
        else:
            merged[key] = value
    return merged
