"""The three places that name a kernel: its definition, its forward declaration and its table entry."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from orchestrator.cpp.entries import (
    CLASS_NAME,
    FACTORY_CALL,
    ClassName,
    EntryAlias,
    builders_of,
    entry_aliases,
    opening,
    read_class_name,
    table_entries,
)
from orchestrator.cpp.kernel_macros import Expansion, Kernel, Symbol, expand, is_defining_macro
from orchestrator.cpp.macros import (
    Call,
    Define,
    read_call,
    tokenise,
)
from orchestrator.cpp.source import CppFile, Guards
from orchestrator.values import Location

_DECLARATION = re.compile(r"class\s+(ONNX_OPERATOR_)\w+\s*\([^()]*\)\s*;")
_OPENING_BRACKET = re.compile(r"\s*\(")

ListingKind = Literal["declaration", "entry", "other"]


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
