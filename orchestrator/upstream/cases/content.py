"""The parsed content of one case: its model, and the values in its data sets."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Literal, NamedTuple

import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import numpy_helper

from orchestrator.upstream.cases.tree import MODEL

Datum = NDArray[Any] | list[Any] | dict[Any, Any] | None
"""A tensor, a sequence, a map, or an optional that is empty."""
Stored = onnx.TensorProto | onnx.SequenceProto | onnx.MapProto | onnx.OptionalProto
Side = Literal["input", "output"]
SIDES: tuple[Side, ...] = ("input", "output")

_DATA_FILE = re.compile(r"(test_data_set_\d+)/(input|output)_(0|[1-9]\d{0,5})\.pb")
_LFS_POINTER = b"version https://git-lfs"
_KNOWN_TYPES = frozenset(onnx.TensorProto.DataType.values())


class UnreadableError(Exception):
    """A file of a case is missing or damaged."""


class UnsupportedError(UnreadableError):
    """A file may be valid, but the tool cannot read it: a type newer than its onnx, or external data."""


class DataFile(NamedTuple):
    data_set: str
    side: str
    number: int

    @staticmethod
    @cache
    def named(file: str) -> "DataFile | None":
        found = _DATA_FILE.fullmatch(file)
        return DataFile(found[1], found[2], int(found[3])) if found else None

    @property
    def path(self) -> str:
        return f"{self.data_set}/{self.side}_{self.number}.pb"


@dataclass(frozen=True)
class DataSet:
    inputs: dict[str, Datum]
    outputs: list[Datum]


def parse_model(content: bytes | None) -> onnx.ModelProto:
    if content is None:
        raise UnreadableError(f"{MODEL} is missing")
    model = onnx.ModelProto()
    _parse_into(model, content, MODEL)
    if not model.HasField("graph"):
        raise UnreadableError(f"{MODEL} holds no graph")
    return model


def declared(model: onnx.ModelProto, side: str) -> list[onnx.ValueInfoProto]:
    """What a data set holds files for. An input with an initializer needs none."""
    if side == "output":
        return list(model.graph.output)
    initialized = {tensor.name for tensor in model.graph.initializer}
    return [value for value in model.graph.input if value.name not in initialized]


def parse_stored(content: bytes, value: onnx.ValueInfoProto | None, file: str) -> Stored:
    """The files do not say which kind of message they hold: only the model does."""
    kinds: dict[str | None, type[Stored]] = {
        "sequence_type": onnx.SequenceProto,
        "map_type": onnx.MapProto,
        "optional_type": onnx.OptionalProto,
    }
    stored = kinds.get(value.type.WhichOneof("value") if value else None, onnx.TensorProto)()
    _parse_into(stored, content, file)
    return stored


def to_datum(stored: Stored, file: str) -> Datum:
    try:
        return _convert(stored)
    except (ValueError, TypeError, KeyError, IndexError, OverflowError, MemoryError) as error:
        raise UnreadableError(f"{file} holds no valid value: {error}") from error


def read_data_sets(model: onnx.ModelProto, files: Mapping[str, bytes]) -> list[DataSet]:
    present = {found for file in files if (found := DataFile.named(file))}
    if not present:
        raise UnreadableError("it has no data set")
    data_sets = {name: DataSet({}, []) for name in sorted({file.data_set for file in present})}
    needed = needed_files(model, data_sets)
    if odd := sorted(present ^ needed.keys()):
        raise UnreadableError(f"{odd[0].path} is {'missing' if odd[0] in needed else 'left over'}")
    for file, value in needed.items():
        path = file.path
        datum = to_datum(parse_stored(files[path], value, path), path)
        if file.side == "input":
            data_sets[file.data_set].inputs[value.name] = datum
        else:
            data_sets[file.data_set].outputs.append(datum)
    return list(data_sets.values())


def needed_files(model: onnx.ModelProto, data_sets: Iterable[str]) -> dict[DataFile, onnx.ValueInfoProto]:
    needed = {}
    for data_set, side in product(sorted(data_sets), SIDES):
        for number, value in enumerate(declared(model, side)):
            needed[DataFile(data_set, side, number)] = value
    return needed


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {entry.domain or "ai.onnx": entry.version for entry in model.opset_import}


def unknown_opset(model: onnx.ModelProto) -> str | None:
    """An opset of the model that came after the tool's own onnx."""
    known = {domain or "ai.onnx": span[1] for domain, span in onnx.defs.C.schema_version_map().items()}
    beyond = (f"opset {n} of {domain}" for domain, n in opsets(model).items() if n > known.get(domain, n))
    return next(beyond, None)


def element_type(declaration: onnx.TypeProto) -> int:
    """That of a tensor, also inside a sequence or an optional."""
    kind = declaration.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return element_type(getattr(declaration, kind).elem_type)
    return declaration.tensor_type.elem_type


def type_name(element: int) -> str:
    return onnx.TensorProto.DataType.Name(element).lower() if element in _KNOWN_TYPES else f"type {element}"


def _parse_into(message: onnx.ModelProto | Stored, content: bytes, file: str) -> None:
    if content.startswith(_LFS_POINTER):
        raise UnreadableError(f"{file} is a Git LFS pointer, not the file itself")
    try:
        message.ParseFromString(content)
    except (DecodeError, UnicodeDecodeError) as error:
        raise UnreadableError(f"{file} is not a valid {type(message).__name__}") from error


def _convert(stored: Stored) -> Datum:
    if isinstance(stored, onnx.TensorProto):
        if stored.data_type not in _KNOWN_TYPES:
            raise UnsupportedError(
                f"onnx {onnx.__version__} does not know the element type {stored.data_type}"
            )
        if stored.data_location == onnx.TensorProto.EXTERNAL:
            raise UnsupportedError("tensors with external data are not read")
        return numpy_helper.to_array(stored)
    if isinstance(stored, onnx.SequenceProto):
        items: list[Stored] = [*stored.tensor_values, *stored.sequence_values, *stored.map_values]
        return [_convert(item) for item in (*items, *stored.optional_values)]
    if isinstance(stored, onnx.MapProto):
        keys = [*(key.decode() for key in stored.string_keys), *stored.keys]
        return dict(zip(keys, _convert(stored.values) or [], strict=True))
    held = (value for field, value in stored.ListFields() if field.name.endswith("_value"))
    return next(map(_convert, held), None)
