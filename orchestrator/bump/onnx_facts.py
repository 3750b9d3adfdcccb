"""The few facts about onnx's tree that decide on caps and to-dos."""

import re
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import UsageError
from orchestrator.upstream.cases.versions import data_version, stores_node_tests
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schemas, read_schemas
from orchestrator.upstream.source import Upstream


@dataclass(frozen=True)
class OnnxFacts:
    upstream: Upstream
    commit: str

    def _text(self, path: str) -> str:
        """Empty if there is no such file."""
        found = self.upstream.repository.recall(
            "cat-file", "blob", f"{self.commit}:{path}", about=[self.commit]
        )
        if found.status and self.object_at(path):
            raise UsageError(
                f"{self.upstream.location} lacks the content of {path} at {self.commit[:10]}.",
                "Fetch it, or use a full clone.",
            )
        return found.text

    def object_at(self, path: str) -> str | None:
        """The id of a file or folder, which is equal in two commits if its content is."""
        return self.upstream.repository.object_at(self.commit, path)

    @property
    def stores_node_tests(self) -> bool:
        return stores_node_tests(self.upstream, self.commit)

    @cached_property
    def _schema_header(self) -> str:
        return _without_comments(self._text("onnx/defs/schema.h"))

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
        """None if they cannot be read, which is for `integrate ops` to explain and no reason not to bump."""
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
        return re.findall(r"\w+|\S", _without_comments(self._text("onnx/onnx.in.proto")))


def _without_comments(code: str) -> str:
    return re.sub(r"//[^\n]*|/\*.*?\*/", "", code, flags=re.DOTALL)
