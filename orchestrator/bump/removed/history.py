"""Which commit of onnx removed something, and where it went."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from orchestrator.bump.removed.cmake import CMakeApi, api_of
from orchestrator.bump.removed.cpp_api import LostCpp, offer_of
from orchestrator.bump.removed.model import Kind, Lost
from orchestrator.bump.removed.python_api import module_name, read_module
from orchestrator.bump.removed.tree import OnnxTree, proto_names
from orchestrator.bump.source_file import decoded
from orchestrator.git import Snapshot
from orchestrator.git.commands import GitError
from orchestrator.upstream.commits import UpstreamCommit, edits


def removing_commit(lost: Lost, new: OnnxTree) -> UpstreamCommit | None:
    """The last one that took it out of its file. None if the clone lacks that history or its content."""
    repository, revisions = new.files.repository, f"{lost.old}..{new.commit}"
    if lost.is_file:
        last = repository.run("rev-list", "--first-parent", "-1", revisions, "--", f":(literal){lost.file}")
        if not last or last in repository.shallow_boundary():
            return None
        subject = repository.run_bytes("log", "-1", "--encoding=UTF-8", "--format=%s", last, "--")
        return UpstreamCommit(commit=last, subject=subject.decode("utf-8", "replace").strip())
    history = [edit for edit in edits(repository, [revisions], [lost.file]) if lost.file in edit.changes]
    try:
        blobs = repository.objects.read(
            filter(None, (id_ for edit in history for id_ in edit.changes[lost.file]))
        )
    except GitError:
        return None
    word = _last_word(lost).encode()
    versions = []
    for edit in history:
        before, after = (blobs.get(id_) if id_ else b"" for id_ in edit.changes[lost.file])
        if before is None or after is None:
            return None
        if word in before:
            versions.append((edit.commit, before, after))
    # Parsing is slow, so the commits that changed a line with the name go first.
    versions.sort(key=lambda version: _lines_with(word, version[1]) == _lines_with(word, version[2]))
    removing = (
        commit for commit, before, after in versions if _defines(lost, before) and not _defines(lost, after)
    )
    return next(removing, None)


def _last_word(lost: Lost) -> str:
    return re.split(r"[.:]", lost.name)[-1]


def _lines_with(word: bytes, content: bytes) -> list[bytes]:
    return [line for line in content.splitlines() if word in line]


def _defines(lost: Lost, content: bytes) -> bool:
    word = _last_word(lost)
    match lost.kind:
        case Kind.PYTHON if lost.file.endswith(".proto"):
            return any(name[-1] == word for name in proto_names(decoded(content)))
        case Kind.PYTHON:
            module = read_module(lost.file, decoded(content))
            holder = module.names.get(lost.name.split(".")[-2])
            return word in module.names or word in getattr(holder, "names", ())
        case Kind.CMAKE:
            api = CMakeApi.of({lost.file: content})
            return lost.name in api.targets or lost.name in api.variables
        case Kind.SYMBOL:
            return tuple(lost.name.split("::")) in offer_of(lost.file, content).symbols
        case _:
            offer = offer_of(lost.file, content)
            return word in offer.macros or word in offer.switches


def new_place(
    lost: Lost, members: Sequence[str], commit: UpstreamCommit | None, new: OnnxTree, cpp: LostCpp
) -> str | None:
    """`members` are the names that the project takes from a lost module."""
    if lost.is_file and commit and (path := _renamed(lost.file, commit.commit, new)):
        return ".".join(module_name(path)) if lost.kind is Kind.PYTHON else path
    if lost.kind is Kind.HEADER:
        content = Snapshot(new.files.repository, lost.old).read(lost.file)
        return cpp.new_header_of(offer_of(lost.file, content or b""))
    if lost.kind is Kind.CMAKE:
        api, words = api_of(new), sorted(lost.name.split("_"))
        return next(
            (name for name in (*api.variables, *api.targets) if sorted(name.split("_")) == words), None
        )
    if lost.kind is Kind.PYTHON and lost.is_file:
        return next(filter(None, (_module_with(member, new) for member in members[:5])), None)
    if lost.kind is Kind.PYTHON and (module := _module_with(_last_word(lost), new)):
        return f"{module}.{_last_word(lost)}"
    if lost.kind is Kind.SYMBOL and (namesakes := dict(cpp.namesakes(_last_word(lost)))):
        name, header = next(iter(namesakes.items()))
        return f"{'::'.join(name)} ({header})" if len(namesakes) == 1 else None
    return None


def _renamed(path: str, commit: str, new: OnnxTree) -> str | None:
    """A folder went where most of its files did."""
    options = ("-r", "-z", "-M", "-l500", "--name-status", "--diff-filter=RD")
    fields = iter(
        new.files.repository.attempt("diff-tree", *options, f"{commit}^", commit).text.split("\0")[:-1]
    )
    targets: Counter[str | None] = Counter()
    for status in fields:
        source, target = next(fields), next(fields) if status.startswith("R") else None
        if source == path:
            targets[target] += 1
        elif source.startswith(f"{path}/"):
            levels = source.count("/") - path.count("/")
            targets[target and posixpath.normpath(target + "/.." * levels)] += 1
    best = next((target for target, _ in targets.most_common(1)), None)
    return best if best in new.paths else None


def _module_with(name: str, new: OnnxTree) -> str | None:
    """The one module that defines the name."""
    definition = rf"^((def|class) {name}[(:]|{name} *[:=])"
    files = new.files.grep(["onnx/**/*.py"], "-E", "-e", definition)
    modules = [file for file in files if "/test/" not in file]
    return ".".join(module_name(modules[0])) if len(modules) == 1 else None
