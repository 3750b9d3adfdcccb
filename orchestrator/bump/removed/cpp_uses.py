"""Where a C++ file uses a header, macro, function or type that onnx has lost."""

import re
from collections.abc import Iterator
from functools import cached_property

from orchestrator.bump.removed.cpp_api import LostCpp, LostSymbol
from orchestrator.bump.removed.cpp_declarations import (
    NAMESPACE,
    Scoped,
    What,
    code_of,
    declarations_of,
    macros_of,
    scoped,
)
from orchestrator.bump.removed.model import Kind, Lost, Use
from orchestrator.bump.removed.paths import LostPaths
from orchestrator.bump.source_file import Language, SourceFile, line_at
from orchestrator.cpp.comments import blank_spans

_ROOT = r"(?:ONNX_NAMESPACE|onnx)\b"
_INCLUDE = re.compile(rb"include[ \t]*[<\"](onnx/[^\">\r\n]+)")
_NAMES_ONNX = re.compile(rb"onnx(?:::|/|\s*[;{])")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(if|elif|endif)(?:n?def)?\b((?:.*\\\n)*.*)", re.MULTILINE)
_ASKS_ABOUT_ONNX = re.compile(r"__has_include\s*\(\s*[<\"]onnx/|ONNX(?!RUNTIME)\w*VERSION")
_OPENED = re.compile(rf"namespace\s+(?:::)?({_ROOT}(?:::\w+)*)\s*[;{{]")
_NAMESPACE_ALIAS = re.compile(rf"namespace\s+(\w+)\s*=\s*(?:::)?({_ROOT}(?:::\w+)*)\s*;")
_QUALIFIER = re.compile(r"(?:(?:\w+|>)\s*::\s*)*$")
_TYPE_BEFORE = re.compile(
    r"(?:\b(?!return\b|else\b|case\b|throw\b|new\b|const\b)\w+|[\w>][*&]+|[\w)>]>)\s+$|\w [*&]$"
)
_OVERRIDE = re.compile(r"\s*\([^;{}]*\)[\s\w]*\b(?:override|final)\b")
_WORD_OF_A_NAME = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LOOK_BACK = 120


def header_uses(file: SourceFile, paths: LostPaths) -> Iterator[Use]:
    for header in dict.fromkeys(name.decode("utf-8", "replace") for name in _INCLUDE.findall(file.content)):
        if old := paths.last_with(header):
            lost = Lost(Kind.HEADER, header, old.commit, old.source_of(header) or header, is_file=True)
            code = _unguarded(code_of(file.text), file.text, header)
            for found in re.finditer(rf"#[ \t]*include[ \t]*[<\"]{re.escape(header)}[>\"]", file.text):
                if code[found.start()] == "#":
                    yield Use(lost, line_at(code, found.start()))


def cpp_uses(file: SourceFile, lost: LostCpp) -> Iterator[Use]:
    names_onnx = b"ONNX_NAMESPACE" in file.content or _NAMES_ONNX.search(file.content) is not None
    # Any other file can only mean onnx by a macro that says so.
    words = file.words_among(lost.words if names_onnx else lost.onnx_macros)
    if not words:
        return
    reader = _Reader(file.text)
    for word in sorted(words):
        if word in lost.switches:
            yield from reader.switch_uses(lost.switches[word])
        if word in lost.macros:
            yield from reader.macro_uses(lost.macros[word])
        for symbol in lost.symbols.get(word, ()) if names_onnx else ():
            if reader.may_see(symbol):
                yield from reader.symbol_uses(symbol)


def cpp_definitions(file: SourceFile) -> Iterator[str]:
    """The names that this file gives to other files, as `Use.unless_defined` spells them."""
    code, is_header = code_of(file.text), file.language is Language.HEADER
    if is_header:
        yield from macros_of(code)
    for found in declarations_of(code):
        name = "::".join(found.name)
        if found.name[0] != NAMESPACE:
            if is_header and not found.is_override:  # the name of an override is its base class's
                yield f".{found.name[-1]}" if found.is_member else found.name[-1]
        elif found.what is What.PROTOTYPE:
            if is_header:
                yield f"{name};"
        # A project's class in onnx's namespace is only a stand-in for files that cannot include onnx.
        elif found.what is not What.TYPE and not found.is_member and (is_header or not found.is_local):
            yield name


def _unguarded(code: str, text: str, name: str) -> str:
    """Blanks each `#if` block, with all of its branches, that asks for this name or for onnx's version."""
    spans, depth, guard_depth, start = [], 0, 0, 0
    for directive in _DIRECTIVE.finditer(code):
        if directive[1] == "endif":
            if guard_depth and depth == guard_depth:
                spans.append((start, directive.end()))
                guard_depth = 0
            depth = max(depth - 1, 0)
            continue
        if directive[1] == "if":
            depth += 1
        condition = text[directive.start(2) : directive.end(2)]
        if not guard_depth and (name in condition or _ASKS_ABOUT_ONNX.search(condition)):
            guard_depth, start = depth, directive.start()
    return blank_spans(code, spans)


def _is_distinctive(word: str, words: int) -> bool:
    """Another library is unlikely to have the same name."""
    return len(_WORD_OF_A_NAME.findall(word)) >= words


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _code(self) -> str:
        return code_of(self._text)

    @cached_property
    def _open_namespaces(self) -> set[Scoped]:
        """Those whose names need no qualifier somewhere in the file."""
        names = {scoped(name) for name in _OPENED.findall(self._code)}
        if (NAMESPACE,) in names:
            inner = re.findall(r"namespace\s+([\w:]+)\s*[;{]", self._code)
            names |= {(NAMESPACE, *scoped(name)) for name in inner}
        return names

    @cached_property
    def _aliases(self) -> dict[str, Scoped]:
        return {alias: scoped(name) for alias, name in _NAMESPACE_ALIAS.findall(self._code)}

    @cached_property
    def _declared(self) -> dict[Scoped, set[What]]:
        declared: dict[Scoped, set[What]] = {}
        for found in declarations_of(self._code):
            declared.setdefault(found.name, set()).add(found.what)
        return declared

    def _places(self, word: str) -> Iterator[tuple[int, str, str]]:
        """Of each unguarded mention: the line, the code before it, and the code after it."""
        code = _unguarded(self._code, self._text, word)
        for found in re.finditer(rf"{word}\b(?<!\w{word})", code):
            before = code[max(found.start() - _LOOK_BACK, 0) : found.start()]
            yield line_at(code, found.start()), before, code[found.end() : found.end() + 1000]

    def switch_uses(self, lost: Lost) -> Iterator[Use]:
        if not re.search(rf"#[ \t]*(?:el)?if.*\b{lost.name}\b", self._code):
            for line, before, _ in self._places(lost.name):
                if before.rstrip().endswith("define"):
                    yield Use(lost, line)

    def macro_uses(self, lost: Lost) -> Iterator[Use]:
        if not re.search(rf"#[ \t]*define[ \t]+{lost.name}\b", self._code):
            for line, before, _ in self._places(lost.name):
                if not before.rstrip().endswith(("undef", "::", ".", "->")):
                    yield Use(lost, line, (lost.name,))

    def may_see(self, symbol: LostSymbol) -> bool:
        """A quick look, before comments are taken out: the file must name what the symbol is in."""
        name = symbol.declaration.name
        if symbol.declaration.is_member:
            return _names_class(name[-2], self._text)
        if len(name) > 2:
            return name[-2] in self._text
        return f"::{name[-1]}" in self._text or _is_distinctive(name[-1], 3) or self._opens_onnx

    @cached_property
    def _opens_onnx(self) -> bool:
        return _OPENED.search(self._text) is not None

    def symbol_uses(self, symbol: LostSymbol) -> Iterator[Use]:
        name, word = symbol.declaration.name, symbol.declaration.name[-1]
        places = list(self._places(word))
        restored = (symbol.lost.name, *([f"{symbol.lost.name};"] if symbol.still_links else []))
        is_own = any(
            _TYPE_BEFORE.search(before) and not _OVERRIDE.match(after) for _, before, after in places
        )
        is_own |= re.search(rf"using\s+(?!{_ROOT})[\w:]+::{word}\s*;", self._code) is not None
        uses = []
        for line, before, after in places:
            qualifier = scoped(found[0]) if (found := _QUALIFIER.search(before)) else ()
            is_on_an_object = before.rstrip().endswith((".", "->"))
            if qualifier or before.endswith("::"):
                if self._may_mean(qualifier, name[:-1]):
                    uses.append(Use(symbol.lost, line, restored))
            elif symbol.declaration.is_member:
                if _names_class(name[-2], self._code):
                    if _OVERRIDE.match(after) and not is_on_an_object:
                        uses.append(Use(symbol.lost, line))
                    elif is_on_an_object and after.lstrip().startswith("(") and not is_own:
                        uses.append(Use(symbol.lost, line, (f".{word}",)))
            elif not is_on_an_object and self._is_visible(name):
                if not is_own:
                    uses.append(Use(symbol.lost, line, (*restored, word)))
                elif What.PROTOTYPE in self._declared.get(name, ()):
                    uses.append(Use(symbol.lost, line, restored))
        if uses and not self._restores(symbol):
            yield from uses

    def _restores(self, symbol: LostSymbol) -> bool:
        declared = self._declared.get(symbol.declaration.name, set())
        return bool(declared if symbol.still_links else declared - {What.PROTOTYPE})

    def _may_mean(self, qualifier: Scoped, scope: Scoped) -> bool:
        if not qualifier:
            return False
        written = (*self._aliases.get(qualifier[0], qualifier[:1]), *qualifier[1:])
        if written == scope or any((*outer, *written) == scope for outer in self._open_namespaces):
            return True
        # A header may have the `using`.
        return (NAMESPACE, *written) == scope and _is_distinctive(written[0], 2)

    def _is_visible(self, name: Scoped) -> bool:
        """Without a `using` in this file, one in a header or the arguments' namespace can still find it."""
        return name[:-1] in self._open_namespaces or (len(name) == 2 and _is_distinctive(name[-1], 3))


def _names_class(name: str, code: str) -> bool:
    """Projects have a `Node` and a `Graph` of their own, so a short name needs its namespace."""
    if _is_distinctive(name, 2):
        return name in code and re.search(rf"{name}\b(?<!\w{name})", code) is not None
    return f"::{name}" in code and re.search(rf"\b{_ROOT}::(?:\w+::)*{name}\b", code) is not None
