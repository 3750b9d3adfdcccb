"""What changed between two sets of test data, judged by parsed content."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import onnx

from orchestrator.upstream.cases.changes import CHANGES, CaseChange, Change
from orchestrator.upstream.cases.compare import Difference, Tolerance, compare, worst
from orchestrator.upstream.cases.content import (
    DataFile,
    Stored,
    UnreadableError,
    needed_files,
    parse_model,
    parse_stored,
    to_datum,
)
from orchestrator.upstream.cases.graphs import graph_change, opset_change, stamp_change
from orchestrator.upstream.cases.tree import MODEL, DataTree, path_in

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class DataDiff:
    cases: list[CaseChange]
    other_files: list[str]
    """Those that differ and are neither a case's model nor its tensors, such as `data.json`."""
    total: int


def diff_trees(old: DataTree, new: DataTree) -> DataDiff:
    cases = [CaseChange(name=name, changes=("added",)) for name in new.cases.keys() - old.cases.keys()]
    cases += [
        CaseChange(name=name, changes=("removed",), matters=True, why="removed")
        for name in old.cases.keys() - new.cases.keys()
    ]
    suspects = {path for path in {*old.files, *new.files} if not old.is_known_equal(new, path)}
    names = [
        name
        for name in sorted(old.cases.keys() & new.cases.keys())
        if any(path_in(name, file) in suspects for file in (*old.cases[name], *new.cases[name]))
    ]
    for name, before, after in zip(names, old.read_cases(names), new.read_cases(names), strict=True):
        if change := _case_change(name, _content_files(before), _content_files(after)):
            cases.append(change)
    cases.sort(key=lambda case: case.name)
    return DataDiff(cases, list(_other_files(old, new, suspects)), len(new.cases))


def change_of(name: str, before: Files, after: Files) -> CaseChange | None:
    """For two versions of one case, each given as its files. It has none where it does not exist."""
    if bool(before) != bool(after):
        return CaseChange(name=name, changes=("added" if after else "removed",))
    return _case_change(name, _content_files(before), _content_files(after))


def _is_content(file: str) -> bool:
    return file == MODEL or DataFile.named(file) is not None


def _content_files(files: Files) -> Files:
    return {file: content for file, content in files.items() if _is_content(file)}


def _other_files(old: DataTree, new: DataTree, suspects: set[str]) -> Iterator[str]:
    reported: set[str] = set()
    for tree, other in ((old, new), (new, old)):
        for name, files in tree.cases.items():
            is_in_both = name in other.cases
            reported.update(path_in(name, file) for file in files if _is_content(file) or not is_in_both)
    for path in sorted(suspects - reported):
        if path not in old.files or path not in new.files or old.read([path]) != new.read([path]):
            yield path


def _case_change(name: str, before: Files, after: Files) -> CaseChange | None:
    if before == after:
        return None
    old_model, new_model = _model_or_none(before), _model_or_none(after)
    found = _model_change(old_model, new_model) if before.get(MODEL) != after.get(MODEL) else {}
    if deleted := sorted(before.keys() - after.keys()):
        found["files-deleted"] = f"deleted {', '.join(file.rpartition('/')[2] for file in deleted)}"
    tensors = worst(list(_tensor_changes(before, after, old_model, new_model)))
    noise = tensors is not None and tensors.is_noise
    if tensors:
        found["tensors"] = f"{tensors}{' (noise)' if noise else ''}"
    if len(found) > 1:
        found.pop("restamped", None)
    found = found or {"bytes-only": "the same tensors in other bytes"}
    # A function body is inlined anew with each change of its op, and its results are what counts.
    routine_graph = "_expanded" in name and new_model is not None
    matters = bool(deleted or (tensors and not noise) or ("graph" in found and not routine_graph))
    changes = tuple(change for change in CHANGES if change in found)
    why = "; ".join(found[change] for change in changes if change != "bytes-only" or len(changes) == 1)
    moved = opset_change(old_model, new_model) if old_model and new_model else ""
    return CaseChange(name=name, changes=changes, matters=matters, why=why, noise=noise, new_opset=moved)


def _model_change(old: onnx.ModelProto | None, new: onnx.ModelProto | None) -> dict[Change, str]:
    if old is None or new is None:
        return {"graph": f"the {'old' if new else 'new'} model cannot be read"}
    if graph := graph_change(old, new):
        return {"graph": graph}
    if stamp := stamp_change(old, new):
        return {"restamped": stamp}
    return {"bytes-only": "the same model in other bytes"}


def _model_or_none(files: Files) -> onnx.ModelProto | None:
    try:
        return parse_model(files.get(MODEL))
    except UnreadableError:
        return None


def _tensor_changes(
    before: Files, after: Files, old_model: onnx.ModelProto | None, new_model: onnx.ModelProto | None
) -> Iterator[Difference]:
    for path, content in after.items():
        file = DataFile.named(path)
        if file is None or before.get(path) == content:
            continue
        where = f"{file.side} {file.number}"
        if path not in before:
            yield Difference("shape", where, "is new")
            continue
        try:
            old, new = _stored(before[path], old_model, file), _stored(content, new_model, file)
            differences = compare(to_datum(new, path), to_datum(old, path), Tolerance(), where)
        except UnreadableError as error:
            yield Difference("type", where, f"changed, and cannot be compared: {error}")
            continue
        yield from differences
        # A runner may feed a tensor by its name.
        if old.name != new.name and not differences:
            yield Difference("type", where, f"is named '{new.name}' instead of '{old.name}'")


def _stored(content: bytes, model: onnx.ModelProto | None, file: DataFile) -> Stored:
    value = needed_files(model, [file.data_set]).get(file) if model else None
    return parse_stored(content, value, file.path)
