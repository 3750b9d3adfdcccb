"""The `TypeConstraint` calls in the builder of a kernel definition."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from orchestrator.cpp.macros import joined, read_call, spelling, tokenise

Constraints = Mapping[str, frozenset[str] | None]
"""The types that a kernel takes under each name, in onnx's spelling. `None` where they are not known."""

ELEMENT_TYPES = {
    "MLFloat16": "float16",
    "BFloat16": "bfloat16",
    "Int4x2": "int4",
    "UInt4x2": "uint4",
    "Int2x4": "int2",
    "UInt2x4": "uint2",
    "Float4E2M1x2": "float4e2m1",
    "std::string": "string",
    **{name: name for name in ("float", "double", "bool", "string")},
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{
        f"Float8{form}": f"float8{form.lower()}"
        for form in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0")
    },
}
"""onnx's name for each element type, by its name in C++."""

_PLAIN_BUILDER = re.compile(r"\(?\*?(?:\w+::)*KernelDefBuilder\b")
_QUOTED_NAME = re.compile(r'"(\w+)"')
_LISTED_TYPES = re.compile(r"(?:DataTypeImpl::GetTensorType|BuildKernelDefConstraints)<([\w:, ]+)>\(\)")
_LIST_SYNTAX = re.compile(r"(?:std::vector<MLDataType>)?[{}(), ]*")


class BuilderConstraints(NamedTuple):
    expressions: Mapping[str, str]
    """The C++ that gives each constraint its types, by the constraint's name."""
    is_complete: bool
    """False if the kernel may have more constraints, such as when a helper function makes the builder."""

    @property
    def types(self) -> Constraints:
        """Known where the definition writes the types out, and not where it names a list."""
        return {name: _listed_types(expression) for name, expression in self.expressions.items()}


@lru_cache(maxsize=1024)  # an op's versions, and many ops, share a builder
def read_constraints(builder: str) -> BuilderConstraints:
    """If a name is constrained twice the later call wins, as in the runtime."""
    expressions = {}
    is_complete = _PLAIN_BUILDER.match(builder) is not None
    tokens = tokenise(builder)
    for token in tokens:
        if token.text != "TypeConstraint":
            continue
        call = read_call(token, tokens)
        if call and (name := _QUOTED_NAME.fullmatch(spelling(call.arguments[0]))):
            expressions[name[1]] = spelling(joined(call.arguments[1:]))
        else:
            is_complete = False
    return BuilderConstraints(expressions, is_complete)


def _listed_types(expression: str) -> frozenset[str] | None:
    if not _LIST_SYNTAX.fullmatch(_LISTED_TYPES.sub("", expression)):
        return None
    names = ",".join(_LISTED_TYPES.findall(expression)).replace(" ", "").split(",")
    if not all(name in ELEMENT_TYPES for name in names):
        return None
    return frozenset(f"tensor({ELEMENT_TYPES[name]})" for name in names)
