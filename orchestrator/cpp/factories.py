"""Kernels that a function template builds outside the table, as in `CreateCastKernelInfo<19, 20>(...)`."""

import re
from collections.abc import Iterator

from orchestrator.cpp.macros import spelling, tokenise
from orchestrator.cpp.source import CppFile

FACTORY_CALL = re.compile(
    r"(?P<function>Create(?!Info<)(?P<op>\w+?)(?:Versioned)?KernelInfo)"
    r"<\s*(?P<start>\d{1,9})(?:\s*,\s*(?P<end>\d{1,9}))?\s*>"
)
_BUILDER = re.compile(r"KernelDefBuilder\b[^;]*?\.Build\(\)")


def builders_of(file: CppFile, function: str) -> Iterator[str]:
    """The builders in a template's body, which ends at the first brace that starts a line."""
    body = re.search(rf"\b{function}\s*\([^()]*\)\s*\{{(?s:.*?)\n\}}", file.statements)
    if body is None:
        return
    for builder in _BUILDER.finditer(file.statements, *body.span()):
        yield spelling(tuple(tokenise(file.statements, *builder.span())))
