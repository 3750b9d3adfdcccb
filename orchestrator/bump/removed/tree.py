"""One commit of onnx, with the files and names that its build generates from .proto files."""

import re
from collections.abc import Iterator
from functools import cached_property

from orchestrator.bump.source_file import decoded
from orchestrator.cpp.comments import blank_comments
from orchestrator.git import Snapshot

_PROTO_TOKEN = re.compile(r"\b(message|enum|oneof)\s+(\w+)\s*\{|(\w+)\s*=\s*\w+\s*(?:\[[^\]]*\]\s*)?;|([{}])")


class OnnxTree:
    def __init__(self, files: Snapshot) -> None:
        self.files = files
        self.commit = files.commit

    @cached_property
    def paths(self) -> frozenset[str]:
        """Files and folders."""
        paths = set(self.files.entries)
        for path in self.files.entries:
            while (path := path.rpartition("/")[0]) and path not in paths:
                paths.add(path)
        return frozenset(paths)

    def source_of(self, path: str) -> str | None:
        """The path itself if it is in git, else the file that the build makes it from."""
        return next(
            (source for source in (path, f"{path}.in", *_protos_for(path)) if source in self.paths), None
        )

    def text(self, path: str) -> str:
        return decoded(self.files.read(path) or b"")


def proto_names(proto: str) -> Iterator[tuple[str, ...]]:
    """Each message, enum, value and field, after the names around it. A value is also beside its enum."""
    blocks: list[tuple[str, str]] = []
    for keyword, block, member, brace in _PROTO_TOKEN.findall(blank_comments(proto)):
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


def _protos_for(generated: str) -> tuple[str, ...]:
    """The files from which one such as `onnx/onnx_ml_pb2` or `onnx/onnx-ml.pb.h` may be generated."""
    found = re.fullmatch(r"(.*/)(.+?)(?:_pb2?|\.pb\.h)", generated)
    if not found:
        return ()
    stem = found[1] + found[2].replace("_", "-")
    return (f"{stem}.proto", f"{stem}.in.proto", f"{stem.removesuffix('-ml')}.in.proto")
