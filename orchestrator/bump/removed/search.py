"""Finds what onnx removed and the project still uses, from git alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial

from orchestrator.bump.removed.cmake import LostCMake, cmake_definitions
from orchestrator.bump.removed.cpp_api import LostCpp
from orchestrator.bump.removed.cpp_uses import cpp_definitions, cpp_uses, header_uses
from orchestrator.bump.removed.history import new_place, removing_commit
from orchestrator.bump.removed.model import Kind, Lost, Removal, Use
from orchestrator.bump.removed.paths import LostPaths, is_test_data
from orchestrator.bump.removed.python_api import LostPython
from orchestrator.bump.removed.python_uses import python_uses
from orchestrator.bump.removed.tree import OnnxTree
from orchestrator.bump.source_file import Language, SourceFile
from orchestrator.bump.sources import Search, Sources
from orchestrator.cache import Results
from orchestrator.git import Repository, Snapshot
from orchestrator.values import Location

_FATES = Results("removals", Removal)


class _Comparison:
    """Of onnx with its past. Nothing is read before a file of the project calls for it."""

    def __init__(self, onnx: Repository, olds: tuple[str, ...], new: str, submodule: str) -> None:
        self._olds = [OnnxTree(Snapshot(onnx, old)) for old in olds]
        self._new = OnnxTree(Snapshot(onnx, new))
        self._paths = LostPaths(self._olds, self._new, submodule)
        self._python = LostPython(self._olds, self._new)

    @cached_property
    def _cpp(self) -> LostCpp:
        return LostCpp(self._olds, self._new)

    @cached_property
    def _cmake(self) -> LostCMake:
        return LostCMake(self._olds, self._new, self._cpp.switches)

    def uses_in(self, file: SourceFile) -> Iterator[Use]:
        if file.language is Language.PATCH or not file.names_onnx:
            return
        yield from self._paths.uses(file)
        if file.language in (Language.HEADER, Language.CPP):
            yield from header_uses(file, self._paths)
            yield from cpp_uses(file, self._cpp)
            return
        if file.language is Language.PYTHON:
            yield from python_uses(file, self._python)
        if file.language is Language.CMAKE or b"ONNX" in file.content or b"--target" in file.content:
            yield from self._cmake.uses(file)

    def describe(self, lost: Lost, members: Sequence[str]) -> Removal:
        """Without its uses."""
        inputs = (tuple(lost), members, self._new.commit)
        if saved := _FATES.get(inputs):
            return saved
        commit = removing_commit(lost, self._new)
        removal = Removal(
            kind=lost.kind,
            name=lost.name,
            uses=(),
            moved_to=new_place(lost, members, commit, self._new, self._cpp),
            commit=commit,
            is_test_data=lost.kind is Kind.PATH and any(map(is_test_data, members)),
        )
        if commit:  # else a fuller clone may know more
            _FATES.put(inputs, removal)
        return removal


_comparison = lru_cache(maxsize=1)(_Comparison)


def find_removed(
    sources: Sources, submodule: str, olds: Sequence[Snapshot], new: Snapshot
) -> tuple[Removal, ...]:
    """What one of `olds`, which come newest first, had and `new` lacks. Paths that tests read come first."""
    commits = tuple(dict.fromkeys(old.commit for old in olds if old.commit != new.commit))
    if not commits:
        return ()
    comparison = _comparison(new.repository, commits, new.commit, submodule)
    found = sources.search(Search(("removed", commits, new.commit, submodule), Use, comparison.uses_in))
    own_names = _own_names(sources, [use for uses in found.values() for use in uses])
    places: dict[Lost, set[tuple[str, int]]] = defaultdict(set)
    members: dict[Lost, set[str]] = defaultdict(set)
    for path, uses in found.items():
        for use in uses:
            if own_names.isdisjoint(use.unless_defined) and not _is_own_header(use.lost, sources.files):
                places[use.lost].add((path, use.line))
                members[use.lost].update(filter(None, [use.member]))
    removals = []
    for lost, lines in places.items():
        locations = tuple(Location(path=path, line=line) for path, line in sorted(lines))
        removals.append(
            comparison.describe(lost, sorted(members[lost])).model_copy(update={"uses": locations})
        )
    return tuple(sorted(removals, key=lambda removal: (not removal.is_test_data, removal.kind, removal.name)))


def _is_own_header(lost: Lost, files: Snapshot) -> bool:
    return lost.kind is Kind.HEADER and bool(files.glob(f"**/{lost.name}"))


def _own_names(sources: Sources, uses: Sequence[Use]) -> set[str]:
    """The names in `Use.unless_defined` that the project does define itself."""
    names = tuple(sorted({name for use in uses for name in use.unless_defined}))
    if not names:
        return set()
    words = {re.findall(r"\w+", name)[-1] for name in names}
    found = sources.search(Search(("definitions", names), str, partial(_definitions, names, tuple(words))))
    return {name for defined in found.values() for name in defined}


def _definitions(names: Sequence[str], words: Sequence[str], file: SourceFile) -> set[str]:
    present = [word for word in words if word.encode() in file.content]
    if not present:
        return set()
    match file.language:
        case Language.HEADER | Language.CPP:
            return set(cpp_definitions(file)).intersection(names)
        case Language.CMAKE:
            return set(cmake_definitions(file)).intersection(names)
        case Language.PATCH:
            restored = [word for word in present if _is_restored(word, file.text)]
            return {name for name in names if re.findall(r"\w+", name)[-1] in restored}
    return set()


def _is_restored(word: str, patch: str) -> bool:
    """Whether the patch gives it back to onnx, as by taking `static` off a function."""
    function = r"(?!static\b)\w[\w:<>&*(), ]*[ *&](?=\w+\()"
    starts = rf"#[ \t]*define |(?:option|add_library|add_custom_target)\(|{function}"
    return re.search(rf"^\+(?:{starts}){word}\b", patch, re.MULTILINE) is not None
