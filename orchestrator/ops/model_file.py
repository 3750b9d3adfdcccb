"""Reads the structure of an ONNX model and skips its weights, also those inside the file."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import onnx
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError

from orchestrator.errors import UsageError
from orchestrator.files import MEGABYTE

MAX_NESTING = 96
"""Messages within messages, just below protobuf's own limit. A subgraph takes three."""
MAX_STRUCTURE_BYTES = 512 * MEGABYTE

# Walking a small message costs more than keeping whatever it holds.
_SMALL = 1024
_KEPT_OF_A_TENSOR = {
    onnx.TensorProto.DESCRIPTOR.fields_by_name[name].number for name in ("name", "data_type", "dims")
}
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def read_model(path: Path) -> onnx.ModelProto:
    advice = "Pass an .onnx file in the binary format."
    if not path.is_file():
        raise UsageError(f"{path} is not a file.", advice)
    model = onnx.ModelProto()
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[:23] == b"version https://git-lfs":
                raise UsageError(f"{path} is a Git LFS pointer.", "Fetch the model with `git lfs pull`.")
            model.ParseFromString(_without_weights(data, 0, len(data), cast(Descriptor, model.DESCRIPTOR), 0))
    except _PastLimit as error:
        raise UsageError(f"{path} {error}.", "Check that it is the right file.") from error
    except (DecodeError, ValueError, IndexError) as error:
        raise UsageError(f"{path} is not an ONNX model, or is cut short.", advice) from error
    if not model.HasField("graph") or not model.ir_version:
        raise UsageError(f"{path} is not an ONNX model: it has no graph or IR version.", advice)
    return model


class _PastLimit(Exception):
    pass


def _without_weights(data: mmap.mmap, start: int, end: int, message: Descriptor, depth: int) -> bytes:
    if depth > MAX_NESTING:
        raise _PastLimit(f"has subgraphs nested more than {MAX_NESTING // 3} levels deep")
    kept = bytearray()
    for number, field_start, body, field_end in _fields(data, start, end):
        field = message.fields_by_number.get(number)
        if field is None or (message is onnx.TensorProto.DESCRIPTOR and number not in _KEPT_OF_A_TENSOR):
            continue
        if field.message_type and field_end - body > _SMALL:
            inner = _without_weights(data, body, field_end, field.message_type, depth + 1)
            kept += _encoded(number << 3 | _DELIMITED) + _encoded(len(inner)) + inner
        elif len(kept) + field_end - field_start > MAX_STRUCTURE_BYTES:
            raise _PastLimit(f"holds more than {MAX_STRUCTURE_BYTES // MEGABYTE} MB besides its weights")
        else:
            kept += data[field_start:field_end]
    return bytes(kept)


def _fields(data: mmap.mmap, position: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field's number, and the offsets of its start, its value and its end."""
    while position < end:
        tag, body = _varint(data, position)
        kind = tag & 7
        if kind == _VARINT:
            field_end = _varint(data, body)[1]
        elif kind == _DELIMITED:
            length, body = _varint(data, body)
            field_end = body + length
        elif kind in (_FIXED64, _FIXED32):
            field_end = body + (8 if kind == _FIXED64 else 4)
        else:
            raise DecodeError("unknown wire type")
        if field_end > end or tag >> 3 == 0:
            raise DecodeError("malformed field")
        yield tag >> 3, position, body, field_end
        position = field_end


def _varint(data: mmap.mmap, position: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = data[position + index]
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise DecodeError("number too long")


def _encoded(value: int) -> bytes:
    digits = bytearray()
    while value >= 0x80:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*digits, value])
