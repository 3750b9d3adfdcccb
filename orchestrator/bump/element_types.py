"""New element types, which a project has to add to each of its own lists of types."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from orchestrator.bump.source_file import SourceFile, line_at
from orchestrator.bump.sources import Search, Sources
from orchestrator.shell import command_line
from orchestrator.steps.work import Todo
from orchestrator.upstream.ir import Ir
from orchestrator.words import listing, series

_FILES_SHOWN = 20
_TEST = re.compile(r"(?:^|[/_.])test", re.IGNORECASE)


class TypeList(NamedTuple):
    """A file's names of element types, such as `DATA_TYPE_FLOAT` and `DATA_TYPE_INT2`."""

    line: int
    size: int
    has_new_types: bool


def element_type_steps(sources: Sources, old: Ir, new: Ir) -> Iterator[Todo]:
    """One to-do, until every file that lists the newest of the old types has the new ones."""
    added = tuple(name for name in new.data_types if name not in old.data_types)
    if not added or not old.data_types:
        return
    title = f"Add the new element {'type' if len(added) == 1 else 'types'} {series(added)}"
    todo = partial(Todo, id=f"element-types-{added[-1]}", title=title)
    for newest in reversed(old.data_types[1:]):  # a project can be some types behind onnx
        look = partial(_type_lists, old.data_types, newest, added)
        found = sources.search(Search(("element types", old.data_types, newest, added), TypeList, look))
        if found:
            lacking = {path: lists[0] for path, lists in found.items() if not lists[0].has_new_types}
            if lacking:
                search = command_line(
                    "git", "grep", "-l", "-I", "-e", newest.upper(), "-e", newest.capitalize()
                )
                detail = f"These files list {newest}, the newest type so far: {_places(lacking)}."
                yield todo(detail=detail, command=search if len(lacking) > _FILES_SHOWN else None)
            return
    yield todo(detail="No file was found that lists the older types.")


def _places(lists: Mapping[str, TypeList]) -> str:
    """Public headers come first, then the longest lists, and tests last."""
    paths = sorted(
        lists, key=lambda path: (bool(_TEST.search(path)), "include/" not in path, -lists[path].size)
    )
    return listing([f"{path}:{lists[path].line}" for path in paths], _FILES_SHOWN)


def _type_lists(
    old_types: Sequence[str], newest: str, added: Sequence[str], file: SourceFile
) -> Iterator[TypeList]:
    """A list spells the first type, `float`, as it spells the newest. The longest comes first."""
    lists = []
    for spell in (str.upper, str.capitalize, str.lower):
        if spell(newest).encode() not in file.content:
            continue
        code = file.code
        for prefix, offset in _prefixes(spell(newest), code).items():
            if not prefix and spell is str.lower:
                continue  # these are types of C++ or CUDA
            names = {name for name in (*old_types, *added) if _has(prefix + spell(name), code)}
            if old_types[0] in names:
                lists.append(TypeList(line_at(code, offset), len(names), names.issuperset(added)))
    yield from sorted(lists, key=lambda found: -found.size)


def _prefixes(name: str, text: str) -> dict[str, int]:
    """What stands before the name, such as `TensorProto.` or `DATA_TYPE_`, and where it first does."""
    prefixes: dict[str, int] = {}
    for found in re.finditer(rf"{name}(?<![A-Za-z0-9]{name})\b", text):
        before = text[max(found.start() - 80, 0) : found.start()]
        prefix = re.split(r"[^\w.:]", before)[-1]
        prefixes.setdefault(prefix or before[-1:].strip(" \t\n,<({"), found.start())
    return prefixes


def _has(word: str, text: str) -> bool:
    return word in text and re.search(rf"{re.escape(word)}\b", text) is not None
