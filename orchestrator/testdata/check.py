"""Whether a copy of the test data is valid."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import onnx

from orchestrator.errors import UsageError
from orchestrator.testdata.model import CheckResult, Problem
from orchestrator.upstream.cases.content import (
    DataFile,
    Stored,
    UnreadableError,
    UnsupportedError,
    declared,
    needed_files,
    opsets,
    parse_model,
    parse_stored,
    to_datum,
    unknown_opset,
)
from orchestrator.upstream.cases.tree import KINDS, MODEL, DataTree, path_in
from orchestrator.words import counted


class _Fault(NamedTuple):
    file: str
    message: str
    is_warning: bool = False


def check_tree(tree: DataTree) -> CheckResult:
    if not tree.cases:
        raise UsageError(
            f"{tree.origin.label} holds no test case: no folder in it has a {MODEL} or a test_data_set_0.",
            "Give the folder of onnx's test data, or make one with `integrate testdata sync REF DIR`.",
        )
    problems: list[Problem] = []
    warnings: list[Problem] = []
    for name, files in zip(tree.cases, tree.read_cases(tree.cases), strict=True):
        for file, message, is_warning in _faults(name, files):
            problem = Problem(path=path_in(name, file) or ".", message=message)
            (warnings if is_warning else problems).append(problem)
    return CheckResult(cases=len(tree.cases), problems=tuple(problems), warnings=tuple(warnings))


def _faults(name: str, files: Mapping[str, bytes]) -> Iterator[_Fault]:
    # Model-zoo cases, which share the folder on build machines, name the model as they like.
    model_file = min((file for file in files if file.endswith(".onnx")), key=MODEL.__ne__, default=MODEL)
    try:
        model = parse_model(files.get(model_file))
    except UnreadableError as error:
        yield _Fault(model_file, str(error))
        return
    for message, is_warning in _model_faults(name, model):
        yield _Fault(model_file, message, is_warning)
    yield from _data_faults(model, files)


def _model_faults(name: str, model: onnx.ModelProto) -> Iterator[tuple[str, bool]]:
    too_new = unknown_opset(model) or (model.ir_version > onnx.IR_VERSION and f"IR {model.ir_version}")
    if too_new:
        yield f"not checked: {too_new} is newer than the tool's onnx {onnx.__version__}", True
        return
    if any(tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in model.graph.initializer):
        yield "not checked: it has external data", True
        return
    try:
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0][:300]
        yield f"the checker of onnx {onnx.__version__} rejects it: {reason}", False
        return
    # Only node tests are meant to be stamped so, and a function body needs the opset of its own ops.
    is_node_test = name.rpartition("/")[0].rpartition("/")[2] not in set(KINDS) - {"node"}
    if is_node_test and len(model.graph.node) == 1 and "_expanded" not in (name or model.graph.name):
        yield from _stamp_faults(model)


def _stamp_faults(model: onnx.ModelProto) -> Iterator[tuple[str, bool]]:
    node = model.graph.node[0]
    stamp = opsets(model).get(node.domain or "ai.onnx", 0)
    try:
        since = onnx.defs.get_schema(node.op_type, stamp, node.domain).since_version
    except onnx.defs.SchemaError:
        return
    if since != stamp:
        yield f"stamped with opset {stamp}, but the since_version of {node.op_type} is {since}", True


def _data_faults(model: onnx.ModelProto, files: Mapping[str, bytes]) -> Iterator[_Fault]:
    in_data_sets = [file for file in files if file.startswith("test_data_set_") and "/" in file]
    if not in_data_sets:
        yield _Fault("", "it has no test_data_set_0")
    needed = needed_files(model, {file.partition("/")[0] for file in in_data_sets})
    stored: dict[DataFile, Stored] = {}
    for path in sorted({*in_data_sets, *(file.path for file in needed)}):
        file = DataFile.named(path)
        if file is None:
            if path.endswith(".pb"):
                yield _Fault(path, "left over: not named like an input or an output")
        elif path not in files:
            yield _Fault(path, f"missing: the model's {file.side} '{needed[file].name}' has no file")
        else:
            if file not in needed:
                count = len(declared(model, file.side))
                yield _Fault(path, f"left over: the model has {counted(count, file.side)}")
            try:
                stored[file] = parse_stored(files[path], needed.get(file), path)
                to_datum(stored[file], path)
            except UnreadableError as error:
                yield _Fault(path, str(error), isinstance(error, UnsupportedError))
    yield from _name_faults(stored, needed)


def _name_faults(
    stored: Mapping[DataFile, Stored], needed: Mapping[DataFile, onnx.ValueInfoProto]
) -> Iterator[_Fault]:
    uses: Counter[tuple[str, str, str]] = Counter()
    for file, value in sorted(stored.items()):
        if not value.name:  # runners then go by the file's number
            continue
        uses[file.data_set, file.side, value.name] += 1
        if uses[file.data_set, file.side, value.name] > 1:
            yield _Fault(file.path, f"duplicate name: an earlier {file.side} is also named '{value.name}'")
        elif file in needed and value.name != needed[file].name:
            yield _Fault(
                file.path,
                f"mismatched name: '{value.name}', but the model's {file.side} is '{needed[file].name}'",
            )
