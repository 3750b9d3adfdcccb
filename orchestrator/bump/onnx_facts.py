"""The few facts about onnx's tree that decide on caps and to-dos."""

import re
from dataclasses import dataclass
from functools import cached_property

from orchestrator.cpp.comments import blank_comments
from orchestrator.errors import UsageError
from orchestrator.files import Document
from orchestrator.upstream.cases.versions import data_version, stores_node_tests
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schemas, read_schemas
from orchestrator.upstream.source import Upstream


@dataclass(frozen=True)
class OnnxFacts:
    upstream: Upstream
    commit: str

    def _code(self, path: str) -> str:
        """Without comments. Empty if there is no such file."""
        content = self.upstream.snapshot(self.commit).read(path) or b""
        return blank_comments(Document.decode(content).text)

    @property
    def stores_node_tests(self) -> bool:
        return stores_node_tests(self.upstream, self.commit)

    @cached_property
    def _schema_header(self) -> str:
        return self._code("onnx/defs/schema.h")

    @cached_property
    def top_opset(self) -> int | None:
        if found := re.search(r"\bmap_\[ONNX_DOMAIN\]\s*=[^;,]*,\s*(\d{1,9})", self._schema_header):
            return int(found[1])
        return self.schemas.opsets.get(DEFAULT_DOMAIN) if self.schemas else None

    @property
    def top_opset_is_unreleased(self) -> bool:
        found = re.search(r"\blast_release_version_map_\[ONNX_DOMAIN\]\s*=\s*(\d{1,9})", self._schema_header)
        return found is not None and int(found[1]) < (self.top_opset or 0)

    @cached_property
    def schemas(self) -> Schemas | None:
        """None if they cannot be read. The bump then goes on, and `integrate ops` explains the error."""
        try:
            return read_schemas(self.upstream, self.commit)
        except UsageError:
            return None

    @cached_property
    def data_version(self) -> str:
        return data_version(self.upstream, self.commit)

    @cached_property
    def tests_are_as_old_as_the_version(self) -> bool:
        """Whether the test data is as it was in the commit that gave onnx its version."""
        found = self.upstream.repository.recall(
            "rev-list", "-1", "--first-parent", self.commit, "--", "VERSION_NUMBER", about=[self.commit]
        )
        return bool(found.text) and OnnxFacts(self.upstream, found.text).data_version == self.data_version

    @property
    def proto_tokens(self) -> list[str]:
        return re.findall(r"\w+|\S", self._code("onnx/onnx.in.proto"))
