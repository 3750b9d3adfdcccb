"""The runtime's macros that define a kernel, and the kernels that one call of a macro expands to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from orchestrator.cpp.constraints import BuilderConstraints, read_constraints
from orchestrator.cpp.entries import VERSION
from orchestrator.cpp.macros import MAX_MACRO_DEPTH, Macros, Tokens, joined, read_call, spelling

MAX_CALLS_IN_A_MACRO = 2000

_DEFINING = re.compile(
    r"ONNX_(?P<cpu>CPU_)?OPERATOR_(?P<versioned>VERSIONED_)?(?P<typed>(?:TWO_|THREE_)?TYPED_)?"
    r"(?(cpu)(?P<domain>ML_|MS_)?KERNEL|KERNEL_EX)"
)
_TYPE_COUNT = {None: 0, "TYPED_": 1, "TWO_TYPED_": 2, "THREE_TYPED_": 3}
_CPU_DOMAIN = {None: "kOnnxDomain", "ML_": "kMLDomain", "MS_": "kMSDomain"}
_CPU = "kCpuExecutionProvider"


class Symbol(NamedTuple):
    """The parts of a kernel's class name, apart from its provider."""

    domain: str
    name: str
    start: int
    end: int | None
    types: str

    def __str__(self) -> str:
        versions = f"{self.start}+" if self.end is None else f"{self.start}-{self.end}"
        if self.types:
            return f"{self.name} {versions} ({self.types})"
        return f"{self.name} {versions}"

    def is_open_at(self, version: int) -> bool:
        return (self.start, self.end) == (version, None)

    def closed_before(self, version: int) -> "Symbol":
        return self._replace(end=version - 1)

    def opened_at(self, version: int) -> "Symbol":
        return self._replace(start=version, end=None)


@dataclass(frozen=True)
class Kernel:
    """What one defining macro says."""

    provider: str
    symbol: Symbol
    builder: str
    implementation: str
    version_offset: int = field(compare=False)
    """Where the file spells the start of the range: in a call, or in the body of a macro."""
    macro: str = field(default="", compare=False)
    arguments: tuple[str, ...] = field(default=(), compare=False)
    """Those of `macro`, the runtime's own, after the file's macros are expanded."""

    @property
    def constraints(self) -> BuilderConstraints:
        return read_constraints(self.builder)

    def closed_before(self, version: int) -> "Kernel":
        return replace(self, symbol=self.symbol.closed_before(version))

    def opened_at(self, version: int) -> "Kernel":
        return replace(self, symbol=self.symbol.opened_at(version))


@dataclass
class Expansion:
    kernels: list[Kernel] = field(default_factory=list)
    other_code: list[str] = field(default_factory=list)
    """The tokens that register nothing, such as those of an explicit specialisation."""
    calls: int = 0


def is_defining_macro(name: str) -> bool:
    return _DEFINING.fullmatch(name) is not None


def versioned(macro: str) -> str:
    """The name of the runtime's own macro that takes an end after the start."""
    return macro.replace("_OPERATOR_", "_OPERATOR_VERSIONED_", 1)


def expand(name: str, arguments: Sequence[Tokens], macros: Macros) -> Expansion:
    """Follows a call through the file's own macros, down to the runtime's."""
    expansion = Expansion()
    _expand_into(expansion, name, arguments, macros, ())
    return expansion if expansion.calls <= MAX_CALLS_IN_A_MACRO else Expansion()


def _expand_into(
    expansion: Expansion, name: str, arguments: Sequence[Tokens], macros: Macros, within: tuple[str, ...]
) -> None:
    expansion.calls += 1
    if kernel := _kernel(name, arguments):
        expansion.kernels.append(kernel)
        return
    body = None
    is_within_limits = len(within) < MAX_MACRO_DEPTH and expansion.calls <= MAX_CALLS_IN_A_MACRO
    if name in macros and name not in within and is_within_limits:
        body = macros[name].substitute(arguments)
    if body is None:
        expansion.other_code += [name, spelling(joined(arguments))]
        return
    tokens = iter(body)
    for token in tokens:
        if (token.text in macros or is_defining_macro(token.text)) and (call := read_call(token, tokens)):
            _expand_into(expansion, call.name, call.arguments, macros, (*within, name))
        elif token.text != ";":
            expansion.other_code.append(token.text)


def _kernel(macro: str, arguments: Sequence[Tokens]) -> Kernel | None:
    shape = _DEFINING.fullmatch(macro)
    if shape is None:
        return None
    versions_at = 1 if shape["cpu"] else 2
    types_at = versions_at + (2 if shape["versioned"] else 1)
    types_end = types_at + _TYPE_COUNT[shape["typed"]]
    builder_at = types_end if shape["cpu"] else types_end + 1
    texts = [spelling(argument) for argument in arguments]
    versions = texts[versions_at:types_at]
    if len(texts) < builder_at + 2 or not all(map(VERSION.fullmatch, versions)):
        return None
    if shape["cpu"]:
        domain, provider = _CPU_DOMAIN[shape["domain"]], _CPU
    else:
        domain, provider = texts[1], texts[types_end]
    end = int(versions[1]) if shape["versioned"] else None
    symbol = Symbol(domain, texts[0], int(versions[0]), end, "_".join(texts[types_at:types_end]))
    implementation = ", ".join(texts[builder_at + 1 :])
    offset = arguments[versions_at][0].offset
    return Kernel(provider, symbol, texts[builder_at], implementation, offset, macro, tuple(texts))
