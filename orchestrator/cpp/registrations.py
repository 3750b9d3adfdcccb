"""The three places that name a kernel: its definition, its forward declaration and its table entry."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

from orchestrator.cpp.constraints import BuilderConstraints, read_constraints
from orchestrator.cpp.entries import (
    CLASS_NAME,
    FACTORY_CALL,
    VERSION,
    ClassName,
    EntryAlias,
    builders_of,
    entry_aliases,
    opening,
    read_class_name,
    table_entries,
)
from orchestrator.cpp.macros import (
    MAX_MACRO_DEPTH,
    Call,
    Define,
    Macros,
    Tokens,
    joined,
    read_call,
    spelling,
    tokenise,
)
from orchestrator.cpp.source import CppFile, Guards
from orchestrator.values import Location

MAX_CALLS_IN_A_MACRO = 2000

_DEFINING = re.compile(
    r"ONNX_(?P<cpu>CPU_)?OPERATOR_(?P<versioned>VERSIONED_)?(?P<typed>(?:TWO_|THREE_)?TYPED_)?"
    r"(?(cpu)(?P<domain>ML_|MS_)?KERNEL|KERNEL_EX)"
)
_TYPE_COUNT = {None: 0, "TYPED_": 1, "TWO_TYPED_": 2, "THREE_TYPED_": 3}
_CPU_DOMAIN = {None: "kOnnxDomain", "ML_": "kMLDomain", "MS_": "kMSDomain"}
_CPU = "kCpuExecutionProvider"
_DECLARATION = re.compile(r"class\s+(ONNX_OPERATOR_)\w+\s*\([^()]*\)\s*;")
_OPENING_BRACKET = re.compile(r"\s*\(")

ListingKind = Literal["declaration", "entry", "other"]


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


@dataclass(frozen=True)
class Mention:
    file: "KernelFile"
    start: int
    provider: str
    symbol: Symbol
    factory: str = field(default="", kw_only=True)
    """The function template that stands in for the macros. Its explicit instantiation is the definition."""

    @property
    def guards(self) -> Guards:
        return self.file.guards_at(self.start)

    @property
    def location(self) -> Location:
        return self.file.location(self.start)


@dataclass(frozen=True)
class Definition(Mention):
    kernel: Kernel
    call: Call
    """The outermost call, which may define other kernels too."""


@dataclass(frozen=True)
class Listing(Mention):
    kind: ListingKind
    end: int
    before: str
    """`class ` or `BuildKernelCreateInfo<`."""
    macro: str
    arguments: tuple[str, ...]
    has_alias: bool = False
    """A macro of the file writes the whole entry, and the other fields are what that expands to."""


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


class KernelFile(CppFile):
    def may_name(self, op: str) -> bool:
        """A quick test for the op as the argument of a macro, which spares most files the parsing."""
        is_argument = re.search(rf"{re.escape(op)}(?<!\w{re.escape(op)})[\s\\]*[,)/]", self.text)
        return is_argument is not None or f"Create{op}" in self.text

    @property
    def may_register(self) -> bool:
        return "ONNX_" in self.text or "KernelInfo<" in self.text

    @cached_property
    def registering_macros(self) -> set[str]:
        """The runtime's defining macros that the file uses, and its own macros that lead to them."""
        names = set(filter(is_defining_macro, re.findall(r"ONNX_\w*KERNEL(?:_EX)?\b", self.text)))
        newest = set(names)
        while newest:
            callers = {
                define.name for define in self.defines if any(token.text in newest for token in define.body)
            }
            newest = callers - names
            names |= newest
        return names

    def macros_at(self, offset: int) -> dict[str, Define]:
        defines = self.defines_at(offset)
        return {name: define for name, define in defines.items() if name in self.registering_macros}

    def calls_in(self, define: Define) -> Iterator[Call]:
        """The registering calls in the body of a macro."""
        tokens = iter(define.body)
        for token in tokens:
            if token.text in self.registering_macros and (call := read_call(token, tokens)):
                yield call

    @cached_property
    def expansions(self) -> list[tuple[Call, Expansion]]:
        if not self.registering_macros:
            return []
        found = []
        for name in re.finditer(rf"\b(?:{'|'.join(self.registering_macros)})\b", self.statements):
            tokens = tokenise(self.statements, name.start())
            call = read_call(next(tokens), tokens)
            if call is None:  # the brackets do not pair, so nothing after this can be trusted
                break
            if self.guards_at(call.start) == self.guards_at(call.end):
                macros = {} if is_defining_macro(call.name) else self.macros_at(call.start)
                found.append((call, expand(call.name, call.arguments, macros)))
        return found

    @cached_property
    def definitions(self) -> list[Definition]:
        definitions = []
        for call, expansion in self.expansions:
            for kernel in expansion.kernels:
                definitions.append(Definition(self, call.start, kernel.provider, kernel.symbol, kernel, call))
        return definitions + [call for call in self._factory_calls if isinstance(call, Definition)]

    @cached_property
    def _factory_calls(self) -> list[Definition | Listing]:
        found: list[Definition | Listing] = []
        if "KernelInfo<" not in self.text:
            return found
        for call in FACTORY_CALL.finditer(self.statements):
            at, function = call.start(), call["function"]
            end = int(call["end"]) if call["end"] else None
            symbol = Symbol("kOnnxDomain", call["op"], int(call["start"]), end, "")
            if not self.statements[self.line_start(at) : at].lstrip().startswith("template"):
                found.append(Listing(self, at, "", symbol, "entry", call.end(), "", "", (), factory=function))
            elif builder := next(builders_of(self, function), None):
                kernel = Kernel("", symbol, builder, "", at)
                written = Call(function, (), at, (call.end() - 1,))
                found.append(Definition(self, at, "", symbol, kernel, written, factory=function))
        return found

    @cached_property
    def listings(self) -> list[Listing]:
        """Every use of a kernel's class name, in the file's order."""
        listings = [call for call in self._factory_calls if isinstance(call, Listing)]
        if "_CLASS_NAME" not in self.text:
            return listings
        in_entries = set()
        for span, before, macro, name in table_entries(self):
            # `BuildKernelCreateInfo<...>()` is a call outside the table.
            if name is None or _OPENING_BRACKET.match(self.statements, span[1]):
                continue
            if name.macro == macro:
                listings.append(self._listing(name, "entry", span, opening(before)))
                in_entries.add(self.statements.index(macro, span[0]))
            elif alias := self.entry_aliases.get(macro):
                listings.append(replace(self._listing(name, "entry", span, alias.before), has_alias=True))
        declarations = {match.start(1): match.span() for match in _DECLARATION.finditer(self.statements)}
        for call in CLASS_NAME.finditer(self.code):
            if call.start() in in_entries or (name := read_class_name(call)) is None:
                continue
            if declaration := declarations.get(call.start()):
                listings.append(self._listing(name, "declaration", declaration, "class "))
            else:
                listings.append(self._listing(name, "other", call.span(), ""))
        return sorted(listings, key=lambda listing: listing.start)

    @cached_property
    def entry_aliases(self) -> dict[str, EntryAlias]:
        return entry_aliases(self)

    def _listing(self, name: ClassName, kind: ListingKind, span: tuple[int, int], before: str) -> Listing:
        symbol = Symbol(name.domain, name.op, name.start, name.end, "_".join(name.types))
        return Listing(
            self, span[0], name.provider, symbol, kind, span[1], before, name.macro, name.arguments
        )
