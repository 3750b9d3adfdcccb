"""ONNX Runtime's resolver byte array: a flatbuffer that says which arguments each type string stands for.

Root {0: [op]}; op {0: id, 1: [entry]}; entry {0: type string, 1: [argument]}; argument {0: kind, 1: index}.
"""

import re
import struct
from collections.abc import Iterable, Mapping

from flatbuffers import Builder, Table, number_types, packer
from flatbuffers.encode import Get

from orchestrator.generate.model import CannotGenerate, Draft
from orchestrator.generate.op_list import read_rows
from orchestrator.generate.revisions import History, Revision
from orchestrator.generate.rules import FileRule
from orchestrator.playbook.ops import OpsRules
from orchestrator.runtime.matching import constraint_name
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, SchemaKey, Schemas
from orchestrator.words import counted, listing

Arguments = dict[str, list[tuple[int, int]]]
"""By type string: 0 for an input or 1 for an output, and its index."""
Resolver = dict[str, Arguments]
"""By `domain:Op:version`. Equal resolvers mean the same, in whatever order their bytes were written."""

_IDENTIFIER = b"ktsr"
_BYTES_PER_LINE = 16
_ARRAY = re.compile(r"\{[ \t]*\n([ \t]*)(0x[0-9a-fA-F]{2}(?:\s*,\s*0x[0-9a-fA-F]{2})*+,?)\s*\}")


def draft(history: History, path: str, rule: FileRule) -> Draft:
    file = history.tip.read([path])[path]
    array, data = find_array(file.code)
    saved = decode(data)

    def make(revision: Revision) -> Resolver:
        domains = history.playbook.table(OpsRules).domains
        rows = (row.key for source in revision.matching(rule.inputs) for row in read_rows(source, domains))
        return resolver_for(rows, revision.built_schemas, saved)

    wanted = make(history.tip)
    if wanted == saved:  # its bytes are in hash order, so writing them again would change nearly every line
        return Draft(file.text)
    history.require_reproduced(path, saved, make, lambda *sides: f"it differs at {_differing(*sides)}")
    text = file.text[: array.start(2)] + as_text(encode(wanted), array[1]) + file.text[array.end(2) :]
    return Draft(text, f"{counted(len(wanted), 'op')}; changed: {_differing(saved, wanted)}")


def resolver_for(rows: Iterable[SchemaKey], schemas: Schemas, saved: Resolver) -> Resolver:
    """The project's own ops have their schemas in C++ alone, so their entries are those of `saved`."""
    resolver = {}
    for row in rows:
        schema = schemas.newest(*row)
        key = _key(schema.key if schema else row)
        if schema and not schema.deprecated:
            resolver[key] = arguments_of(schema)
        elif key in saved:
            resolver[key] = saved[key]
        else:
            raise CannotGenerate(
                f"{_label(key)} is new in the op list, and onnx's docs have no schema for it"
            )
    return resolver


def arguments_of(schema: Schema) -> Arguments:
    arguments: Arguments = {}
    for kind, parameters in enumerate((schema.inputs, schema.outputs)):
        for index, parameter in enumerate(parameters):
            arguments.setdefault(constraint_name(schema, parameter), []).append((kind, index))
    return arguments


def _key(op: SchemaKey) -> str:
    return f"{'' if op.domain == DEFAULT_DOMAIN else op.domain}:{op.name}:{op.version}"


def _label(key: str) -> str:
    return "-".join(key.rsplit(":", 1)).replace(":", ".").lstrip(".")


def _differing(one: Resolver, other: Resolver) -> str:
    return listing([_label(key) for key in sorted({*one, *other}) if one.get(key) != other.get(key)])


def find_array(code: str) -> tuple[re.Match[str], bytes]:
    arrays = ((found, bytes.fromhex(re.sub(r"0x|,", "", found[2]))) for found in _ARRAY.finditer(code))
    resolvers = [(found, data) for found, data in arrays if data[4:8] == _IDENTIFIER]
    if len(resolvers) != 1:
        raise CannotGenerate("it does not hold exactly one byte array with the identifier ktsr")
    return resolvers[0]


def as_text(data: bytes, indent: str) -> str:
    lines = (data[start : start + _BYTES_PER_LINE] for start in range(0, len(data), _BYTES_PER_LINE))
    return f"\n{indent}".join(" ".join(f"0x{byte:02x}," for byte in line) for line in lines)


def decode(data: bytes) -> Resolver:
    resolver: Resolver = {}
    try:
        root = Table(data, Get(packer.uoffset, data, 0))
        for op in _tables(root, 0):
            arguments = resolver[_string(op)] = {}
            for entry in _tables(op, 1):
                arguments[_string(entry)] = [_argument(table) for table in _tables(entry, 1)]
    except (struct.error, TypeError, ValueError) as error:
        raise CannotGenerate("its byte array is damaged") from error
    return resolver


def _slot(field: int) -> int:
    return 4 + 2 * field


def _string(table: Table) -> str:
    return str(table.String(table.Pos + table.Offset(_slot(0))), "utf-8")


def _tables(table: Table, field: int) -> Iterable[Table]:
    if offset := table.Offset(_slot(field)):
        for index in range(table.VectorLen(offset)):
            yield Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index))


def _argument(table: Table) -> tuple[int, int]:
    kind = table.GetSlot(_slot(0), 0, number_types.Int8Flags)
    return kind, table.GetSlot(_slot(1), 0, number_types.Uint32Flags)


def encode(resolver: Resolver) -> bytes:
    """Always the same bytes for the same meaning."""
    builder = Builder()

    def vector(offsets: list[int]) -> int:
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())

    def table(*offsets: int) -> int:
        builder.StartObject(len(offsets))
        for field, offset in reversed(list(enumerate(offsets))):
            builder.PrependUOffsetTRelativeSlot(field, offset, 0)
        return int(builder.EndObject())

    def argument(kind: int, index: int) -> int:
        builder.StartObject(2)
        builder.PrependUint32Slot(1, index, 0)
        builder.PrependInt8Slot(0, kind, 0)
        return int(builder.EndObject())

    def keyed(children: Mapping[str, list[int]]) -> list[int]:
        """Sorted as bytes, since the reader may search by key."""
        keys = sorted(children, key=str.encode)
        return [table(builder.CreateSharedString(key), vector(children[key])) for key in keys]

    def entries(arguments: Arguments) -> list[int]:
        return keyed(
            {name: [argument(kind, index) for kind, index in arguments[name]] for name in sorted(arguments)}
        )

    builder.Finish(table(vector(keyed({op: entries(resolver[op]) for op in sorted(resolver)}))), _IDENTIFIER)
    return bytes(builder.Output())
