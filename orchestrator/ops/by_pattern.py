"""Supported ops that a playbook's pattern finds, for a project that registers them in a form of its own."""

import re
from collections.abc import Collection, Mapping
from typing import ClassVar

from orchestrator.cpp.comments import blank
from orchestrator.cpp.source import CppFile
from orchestrator.errors import UsageError
from orchestrator.ops.model import Action, Coverage
from orchestrator.ops.registry import KernelRegistry
from orchestrator.patterns import find_all
from orchestrator.runtime.kernel_types import TypeReader
from orchestrator.runtime.tables import Kernel
from orchestrator.upstream.schemas import DEFAULT_DOMAIN, Schema, Schemas
from orchestrator.words import listing

NO_VERSION = 0
_ANY_DOMAIN = "*"
_SLASH_COMMENTS = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|inc|def|td|mm?|cs|java|kt|go|rs|swift|js|ts)$")
_HASH_COMMENTS = re.compile(r"(\.(py|sh|rb|jl|cmake|toml|ya?ml)|CMakeLists\.txt)$")
_STRING_OR_HASH_COMMENT = re.compile(r"""(["'])(?:(?!\1)[^\\\n]|\\.)*+\1?|#.*""")


def find_registrations(
    provider: str, pattern: str, files: list[CppFile], domains: Mapping[str, str], schemas: Schemas
) -> list[Kernel]:
    rule = f"ops.provider.{provider}"
    by_path = {file.path: file for file in files}
    domain_of = {name: domain for domain, name in reversed(schemas.ops)}
    kernels = []
    for path, match in find_all(rule, pattern, {file.path: _without_comments(file) for file in files}):
        groups = match.groupdict("")
        place = by_path[path].location(max(match.start("op"), match.start()))
        name, first, last = groups["op"], groups.get("first"), groups.get("last")
        if not name or not all(re.fullmatch(r"[0-9]{1,9}", number) for number in (first, last) if number):
            raise UsageError(
                f"The pattern of {rule} finds no op name, or a version that is no number, at {place}.",
                r"Use (?P<op>\w+), (?P<first>\d+) and (?P<last>\d+).",
            )
        written = groups.get("domain", domain_of.get(name, _ANY_DOMAIN))
        domain = domains.get(written, written) or DEFAULT_DOMAIN
        start = int(first or 1) if first or last else NO_VERSION
        # A range of model opsets begins with the version that its first opset uses.
        if start <= schemas.opsets.get(domain, 0) and (in_use := schemas.newest(domain, name, start)):
            start = in_use.version
        kernels.append(Kernel(domain, name, start, int(last) if last else None, path, place.line))
    if not any(schemas.history(kernel.domain, kernel.name) for kernel in kernels):
        found = f"only names such as {kernels[0].name} at {kernels[0].location}" if kernels else "nothing"
        raise UsageError(
            f"The pattern of {rule} finds no ONNX op in {listing(list(by_path), 3)}: it matches {found}.",
            "Correct its 'pattern' or 'files', or [ops.domains], in the playbook.",
        )
    return kernels


def _without_comments(file: CppFile) -> str:
    if _SLASH_COMMENTS.search(file.path):
        return file.code
    if _HASH_COMMENTS.search(file.path):
        return _STRING_OR_HASH_COMMENT.sub(lambda found: found[0] if found[1] else blank(found[0]), file.text)
    return file.text


class PatternRegistry(KernelRegistry):
    remedies: ClassVar[Mapping[Action, str]] = {
        Action.REREGISTER: "check that it takes the new version's types",
        Action.CHANGED_BEHAVIOUR: "check the implementation against the new spec",
        Action.NEW_KERNEL: "implement it",
    }

    def __init__(
        self, kernels: list[Kernel], needs_no_kernel: Collection[str], *, expands_functions: bool
    ) -> None:
        super().__init__(kernels, TypeReader(), needs_no_kernel)
        self._expands_functions = expands_functions

    def serves(self, schema: Schema, opset: int | None = None) -> bool:
        return self._is_unversioned(schema) or super().serves(schema)

    def serves_custom(self, domain: str, name: str, opset: int) -> bool:
        return super().serves_custom(domain, name, opset) or super().serves_custom(_ANY_DOMAIN, name, opset)

    def expands(self, schema: Schema, opset: int | None = None) -> bool:
        return self._expands_functions and super().expands(schema)

    def cover(self, schema: Schema, opset: int | None = None) -> Coverage:
        found = super().cover(schema)
        if self._is_unversioned(schema):
            return found.model_copy(update={"state": "unversioned", "registered": "by name"})
        return found

    def _is_unversioned(self, schema: Schema) -> bool:
        """A registration with versions overrules one without."""
        return {kernel.start for kernel in self._of(schema)} == {NO_VERSION}
