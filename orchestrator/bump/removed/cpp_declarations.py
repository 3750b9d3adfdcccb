"""The names that a C++ file declares in its namespaces and classes. Bodies of functions are skipped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

from orchestrator.cpp.comments import blank_disabled, blank_literals

Scoped = tuple[str, ...]

NAMESPACE = "onnx"
_DIRECTIVE = re.compile(r"#(?:[^\\\n]++|\\.)*+", re.DOTALL)
_DEFINE = re.compile(r"#[ \t]*(define|undef)[ \t]+(\w+)")
_END = re.compile(r"[;{}]")
_BRACE = re.compile(r"[{}]")
_NOISE = re.compile(
    r"\[\[.*?\]\]|\b(?:public|protected|private)\s*:(?!:)|\b(?:__attribute__|__declspec|alignas|decltype)\s*"
    r"\((?:[^()]|\([^()]*\))*\)",
)
_MACRO_LINES = re.compile(r"\A(?:[A-Z][A-Z0-9_]+\([^()]*\)[ \t]*\n\s*)+")
_LONGEST_HEAD = 400
_TEMPLATE_ARGUMENTS = re.compile(r"(?:\btemplate\s*)?<[^<>]*>")
_NAMESPACE = re.compile(r"(\binline\s+)?\bnamespace\b\s*([\w:]*)\s*$|\bextern$")
_TYPE = re.compile(
    r"\b(class|struct|union|enum)\b(\s+class\b|\s+struct\b)?(?:\s+[A-Z_]+(?=\s+(?!final)\w))?\s*(\w*)"
    r"(?:\s+final)?\s*(?::(?!:)[^()]*)?$"
)
_ALIAS = re.compile(r"\s*using\s+(?!namespace\b)(?:[\w:]*::)?(\w+)|\s*typedef\b[^(]*\(\s*\*\s*(\w+)")
_NAMED = re.compile(r"[^(=\[]*[\w*&][\s*&]+(\w+)\s*(\(|=|\[|$)")
_NO_DECLARATION = re.compile(
    r"\s*(?:friend|using|namespace|static_assert|(?:class|struct)\s+\w+\s*$)\b|.*\boperator\b"
)


class What(Enum):
    FUNCTION = auto()
    PROTOTYPE = auto()
    """A function without its body."""
    TYPE = auto()
    VALUE = auto()


@dataclass(frozen=True)
class Declaration:
    name: Scoped
    """With its namespaces and classes. `ONNX_NAMESPACE` is spelled `onnx`."""
    what: What
    is_member: bool = False
    is_local: bool = False
    """It is static, or in an unnamed namespace."""
    is_override: bool = False


def code_of(text: str) -> str:
    """Without comments, the content of strings and `#if 0` blocks. Offsets stay."""
    return blank_disabled(blank_literals(text))


def scoped(name: str) -> Scoped:
    return tuple(NAMESPACE if part == "ONNX_NAMESPACE" else part for part in re.findall(r"\w+", name))


def macros_of(code: str) -> set[str]:
    """Those that are still defined at its end."""
    last_directive = {name: directive for directive, name in _DEFINE.findall(code)}
    return {name for name, directive in last_directive.items() if directive == "define"}


def declarations_of(code: str) -> Iterator[Declaration]:
    code = _DIRECTIVE.sub("", code)
    # For each open block, a declaration that lacks only its own name.
    blocks = [Declaration((), What.TYPE)]
    start = position = 0
    while end := _END.search(code, position):
        head, position = code[start : end.start()], end.end()
        if end[0] == "{" and head.count("(") > head.count(")"):  # a default argument, or a lambda in a call
            position = _after_block(code, position)
            continue
        start = position
        if end[0] == "}":
            blocks = blocks[:-1] or blocks
            continue
        outer = blocks[-1]
        head = _simplified(head)
        if end[0] == ";":
            yield from _declared_by(head, outer, What.PROTOTYPE)
        elif "(" not in head and (namespace := _NAMESPACE.search(head)):
            name = () if namespace[1] else scoped(namespace[2] or "")
            blocks.append(
                replace(outer, name=(*outer.name, *name), is_local=outer.is_local or namespace[2] == "")
            )
        elif "(" not in head and (found := _TYPE.search(head)):
            inner = replace(outer, name=(*outer.name, *scoped(found[3])), is_member=True)
            if found[3]:
                yield replace(outer, name=inner.name)
            if found[1] != "enum":
                blocks.append(inner)
                continue
            position = _after_block(code, position)
            values, start = code[start:position], position
            for value in re.findall(r"(?:^|,)\s*(\w+)\s*(?=[=,}])", values):
                for holder in (inner,) if found[2] else (inner, outer):
                    yield replace(holder, name=(*holder.name, value), what=What.VALUE)
        else:
            yield from _declared_by(head, outer, What.FUNCTION)
            start = position = _after_block(code, position)


def _simplified(head: str) -> str:
    one_line = " ".join(_MACRO_LINES.sub("", head.lstrip()).split())[:_LONGEST_HEAD]
    head = _NOISE.sub(" ", one_line)
    while "<" in head and _TEMPLATE_ARGUMENTS.search(head):  # from the innermost outwards
        head = _TEMPLATE_ARGUMENTS.sub(" ", head)
    return " ".join(head.split())


def _declared_by(head: str, outer: Declaration, as_function: What) -> Iterator[Declaration]:
    if alias := _ALIAS.match(head):
        yield replace(outer, name=(*outer.name, alias[1] or alias[2]), what=What.VALUE)
    elif (named := _NAMED.match(head)) and not _NO_DECLARATION.match(head):
        is_static = not outer.is_member and "static" in head[: named.start(1)].split()
        what = as_function if named[2] == "(" else What.VALUE
        is_local, is_override = outer.is_local or is_static, "override" in head[named.end() :].split()
        yield Declaration((*outer.name, named[1]), what, outer.is_member, is_local, is_override)


def _after_block(code: str, position: int) -> int:
    depth = 1
    for brace in _BRACE.finditer(code, position):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.end()
    return len(code)
