"""The names that protoc generates from onnx's .proto files, whose output is not in git."""

import re
from collections.abc import Iterator

from orchestrator.cpp.comments import blank_comments

_TOKEN = re.compile(r"\b(message|enum|oneof)\s+(\w+)\s*\{|(\w+)\s*=\s*\w+\s*(?:\[[^\]]*\]\s*)?;|([{}])")


def proto_names(proto: str) -> Iterator[tuple[str, ...]]:
    """Each message, enum, value and field, after the names around it. A value is also beside its enum."""
    blocks: list[tuple[str, str]] = []
    for keyword, block, member, brace in _TOKEN.findall(blank_comments(proto)):
        messages = tuple(name for kind, name in blocks if kind == "message")
        if brace == "}":
            del blocks[-1:]
        elif not member:
            blocks.append((keyword, block))
            if keyword in ("message", "enum"):
                yield (*messages, block)
        elif blocks:
            yield (*messages, member)
            if blocks[-1][0] == "enum":
                yield (*messages, blocks[-1][1], member)


def protos_for(generated: str) -> tuple[str, ...]:
    """The files from which one such as `onnx/onnx_ml_pb2` or `onnx/onnx-ml.pb.h` may be generated."""
    found = re.fullmatch(r"(.*/)(.+?)(?:_pb2?|\.pb\.h)", generated)
    if not found:
        return ()
    stem = found[1] + found[2].replace("_", "-")
    return (f"{stem}.proto", f"{stem}.in.proto", f"{stem.removesuffix('-ml')}.in.proto")
